"""Step 2: ask "why not?"."""

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QSizePolicy

from raccer.core.settings import Settings
from raccer_explorer.controls import Card, button, label, literal, row
from raccer_explorer.state.inquiry import Inquiry
from raccer_explorer.state.stage import Stage
from raccer_explorer.views.action_bars import ActionBars
from raccer_explorer.views.settings_form import SettingsForm


class AskCard(Card):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        self._stage, self._inquiry = stage, inquiry
        self.bars, self._lead = ActionBars(stage, inquiry), label(role="muted", wrap=True)
        self.explain = button("", self._explain_or_cancel, "primary", "Ctrl+Enter")
        self.explain.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.explain.setMinimumHeight(32)
        self.open_settings = button("Settings", self._open_settings, "link")
        heading = row(label("2  Ask “why not …?”", "title"), None, self.open_settings, gap=2)
        super().__init__(heading, self._lead, (self.bars, 1), self.explain, gap=4)
        self.settings = SettingsForm(self)
        self.settings.edited.connect(inquiry.configure)
        self.bars.picked.connect(inquiry.set_target)
        self.bars.activated.connect(self._ask_about)
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _ask_about(self, target: int) -> None:
        if self._stage.agent is not None:
            self._inquiry.set_target(target)
            self._inquiry.ask()

    def _explain_or_cancel(self) -> None:
        if self._inquiry.running:
            self._inquiry.stop()
        else:
            self._inquiry.ask()

    def _open_settings(self) -> None:
        self.settings.resize(self.settings.sizeHint().expandedTo(self.size()))
        corner = QPoint(0, self.height() - self.settings.height())
        self.settings.move(self.mapToGlobal(corner))
        self.settings.show()

    def _refresh(self) -> None:
        inquiry, names = self._inquiry, self._stage.world.action_names
        lead = "" if inquiry.chosen is None else f"Here it plays {names[inquiry.chosen]}."
        if lead and self._stage.agent is not None:
            lead += " Click another."
        self._lead.setText(lead)
        self.explain.setText(
            "Cancel" if inquiry.running else literal(f"Explain {names[inquiry.target]}")
        )
        self.explain.setEnabled(self._stage.agent is not None)
        changed = (inquiry.method, inquiry.settings) != ("raccer", Settings())
        self.open_settings.setText("Settings •" if changed else "Settings")
        self.settings.show_settings(self._stage.world, inquiry.method, inquiry.settings)
