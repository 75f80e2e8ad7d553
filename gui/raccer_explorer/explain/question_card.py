"""Step 2: ask "why not?"."""

from functools import cached_property

from PySide6.QtCore import QPoint

from raccer.api.methods import DEFAULT_METHOD
from raccer.core.settings import Settings
from raccer_explorer.explain.action_bars import ActionBars
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.settings_form import SettingsForm
from raccer_explorer.shell.controls import Card, button, label, row, scrolling
from raccer_explorer.shell.stage import Stage


class AskCard(Card):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        self._stage, self._inquiry = stage, inquiry
        self.bars = ActionBars(stage, inquiry)
        self._scroller = scrolling(self.bars)
        self.open_settings = button("Settings", self._open_settings, "link")
        heading = row(label("2  Ask “why not …?”", "title"), None, self.open_settings, gap=2)
        super().__init__(heading, (self._scroller, 1), gap=4)
        self.bars.picked.connect(lambda target: self._ask_about(target, instant=True))
        self.bars.activated.connect(self._ask_about)
        inquiry.changed.connect(self._refresh)

    @cached_property
    def settings(self) -> SettingsForm:
        return SettingsForm(self, self._stage, self._inquiry)

    def _ask_about(self, target: int, instant: bool = False) -> None:
        if self._stage.agent is not None:
            self._inquiry.set_target(target)
            self._inquiry.ask(instant)
            middle = self.bars.row_area(target).center() * self.bars.magnification
            self._scroller.ensureVisible(0, round(middle.y()), 0, 20)

    def _open_settings(self) -> None:
        self.settings.refresh()
        self.settings.resize(self.settings.sizeHint().expandedTo(self.size()))
        corner = QPoint(0, self.height() - self.settings.height())
        self.settings.move(self.mapToGlobal(corner))
        self.settings.show()

    def _refresh(self) -> None:
        usual = (self._inquiry.method, self._inquiry.settings) == (DEFAULT_METHOD.name, Settings())
        self.open_settings.setText("Settings" if usual else "Settings •")
