"""The World and Agent lists."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import asdict
from PySide6.QtCore import Qt
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QComboBox, QStyle, QStyleOptionComboBox, QStylePainter, QWidget

from raccer.agents import READERS, agent_names, runs_code
from raccer.api.reopening import SavedWorld
from raccer.worlds.builtin import BUILT_IN
from raccer_explorer.shell.agent_dialog import AgentDialog
from raccer_explorer.shell.app_state import AppState
from raccer_explorer.shell.controls import button, fix_size, label, row, tip
from raccer_explorer.shell.dialogs import choose_file
from raccer_explorer.shell.loading import COMMON_WORLDS
from raccer_explorer.shell.mean_return import MeanReturn
from raccer_explorer.shell.training_dialog import TrainingDialog
from raccer_explorer.shell.world_dialogs import GymnasiumDialog, RulesDialog, world_title
from raccer_explorer.window.opener import Opener

AGENT_PATTERNS = " ".join(f"*{suffix}" for suffix in READERS)
MAX_TIP = 500

Entry = tuple[str, Callable[[], object] | None]
SEPARATOR: Entry = ("", None)


class _Menu(QComboBox):
    """A list whose entries are commands. It always shows what is in force, not what was clicked."""

    def __init__(self, name: str, width: int) -> None:
        super().__init__(maxVisibleItems=24)
        self.setAccessibleName(name)
        self.setToolTip(name)
        fix_size(self, width)
        self.view().setMinimumWidth(250)
        self._commands: list[Callable[[], object] | None] = []
        self._current = 0
        self.activated.connect(self._run)

    def fill(self, entries: list[Entry], current: int) -> None:
        self.clear()
        self._commands, self._current = [command for _, command in entries], current
        for text, _ in entries:
            if text:
                self.addItem(text)
            else:
                self.insertSeparator(self.count())
        self.setCurrentIndex(current)

    def paintEvent(self, event: QPaintEvent) -> None:
        """A long name ends in an ellipsis, where Qt would cut it off."""
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        option.currentText = self.fontMetrics().elidedText(
            self.currentText(), Qt.TextElideMode.ElideRight, self.width() - 44
        )
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)

    def _run(self, place: int) -> None:
        command, moved = self._commands[place], place != self._current
        self.setCurrentIndex(self._current)
        if command is not None and moved:
            command()


class Selectors(QWidget):
    def __init__(self, app: AppState, opener: Opener) -> None:
        super().__init__()
        self._app, self._opener = app, opener
        self.choose_world, self.choose_agent = opener.choose_world, opener.choose_agent
        self.worlds, self.agents = _Menu("World", 180), _Menu("Agent", 156)
        self.score = button("", self.show_assumptions, "link")
        self._return, self.loading = MeanReturn(app), ""
        self._return.changed.connect(self._show_score)
        fix_size(self.score, 132, 24)
        self.setLayout(row(self.worlds, label("with", "muted"), self.agents, self.score, gap=6))
        app.stage.selection_changed.connect(self._refresh)
        app.inquiry.agent_wanted.connect(self.agents.showPopup)
        app.loading.connect(self._show_loading)
        self._refresh()

    def show_assumptions(self) -> AgentDialog:
        dialog = AgentDialog(self, self._app, self._opener)
        dialog.open()
        self._return.play_more()
        self._show_score()
        return dialog

    def _name_actions(self) -> None:
        field = self.show_assumptions().actions_field
        field.setFocus()
        field.selectAll()

    def _refresh(self) -> None:
        self._list_worlds()
        self._list_agents()
        self._show_score()

    def _show_loading(self, what: str) -> None:
        self.loading = what
        self._show_score()

    def _show_score(self) -> None:
        self.score.setText("loading…" if self.loading else self._return.brief)
        hint = f"{self._return.text} Click for names, and for what was assumed."
        self.score.setToolTip(tip(self.loading or hint))
        for dialog in self.findChildren(AgentDialog):
            dialog.score.setText(self._return.text)

    def _list_worlds(self) -> None:
        world, opener = self._app.stage.world, self._opener
        entries: list[Entry] = [
            *((each.title, partial(opener.choose_world, n, {})) for n, each in BUILT_IN.items()),
            SEPARATOR,
            *((name, partial(opener.explore_world, name, {})) for name in COMMON_WORLDS),
        ]
        titles, title = [text for text, _ in entries], world_title(world.name)
        known = None if isinstance(world, SavedWorld) else BUILT_IN.get(world.name)
        if title in titles and world.arguments == (asdict(known.rules) if known else {}):
            current = titles.index(title)
        else:
            current = len(entries)
            entries.append((f"{title} *" if title in titles else title, None))
        entries.append(SEPARATOR)
        if known is not None:
            entries.append(
                ("Edit the rules…", lambda: RulesDialog(self, world, opener.choose_world).open())
            )
        elif not isinstance(world, SavedWorld):
            entries.append(("Name the actions…", self._name_actions))
        entries += [
            ("Gymnasium id…", lambda: GymnasiumDialog(self, world, opener.explore_world).open()),
            ("Python file…", partial(opener.pick_code, "world")),
        ]
        self.worlds.fill(entries, current)
        arguments = ", ".join(f"{key}={value}" for key, value in world.arguments.items())
        self.worlds.setToolTip(tip(f"{world.name}  {arguments}"[:MAX_TIP]))

    def _list_agents(self) -> None:
        world, agent = self._app.stage.scene[:2]
        names = agent_names(world)
        entries: list[Entry] = [(name, partial(self.choose_agent, name)) for name in names]
        if agent is not None and agent.name == agent.source and agent.name in names:
            current = names.index(agent.name)
        else:
            current = len(entries)
            entries.append((agent.name if agent else "none", None))
        entries += [
            SEPARATOR,
            *([("Name and assumptions…", self.show_assumptions)] if agent else []),
            ("Open a file…", self.pick_agent),
            ("Python file…", partial(self._opener.pick_code, "agent")),
            ("Train…", lambda: TrainingDialog(self, self._app, self.choose_agent).open()),
        ]
        self.agents.fill(entries, current)
        self.agents.setToolTip(tip(agent.source if agent else ""))

    def pick_agent(self) -> None:
        def open_agent(path: Path) -> None:
            if runs_code(str(path)):
                self._opener.open_code(path)
            else:
                self._opener.open_agent(path)

        choose_file(self, "Open an agent", f"Agents ({AGENT_PATTERNS})", open_agent)
