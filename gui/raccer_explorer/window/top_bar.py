"""The bar along the top: workspaces, the world and the agent, and commands."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import asdict
from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QMenu,
    QPushButton,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QWidget,
)

from raccer.agents import agent_names, runs_code
from raccer.api.reopening import SavedWorld
from raccer.simulate.returns import ENOUGH_EPISODES, ReturnEstimate, estimated_return
from raccer.worlds.builtin import BUILT_IN
from raccer_explorer.shell.controls import GAP, button, fix_size, label, row, tip, with_role
from raccer_explorer.shell.dialogs import choose_file
from raccer_explorer.shell.selection import COMMON_WORLDS
from raccer_explorer.shell.workspace import AppState
from raccer_explorer.window.agent_dialogs import AgentDialog, TrainingDialog
from raccer_explorer.window.opening import AGENT_PATTERNS, Opener
from raccer_explorer.window.world_dialogs import GymnasiumDialog, RulesDialog, world_title


def menu_button(text: str, fill: Callable[[QMenu], None]) -> QPushButton:
    """Its menu is filled each time that it opens."""
    widget = button(text, lambda: None, "menu")
    menu = QMenu(widget)
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(lambda: fill(menu))
    widget.setMenu(menu)
    return widget


class TopBar(QFrame):
    """A tab for each of the `main` workspaces, and one with a menu for the others."""

    chosen = Signal(str)

    def __init__(
        self,
        main: Sequence[str],
        more: Sequence[str],
        selectors: QWidget,
        commands: Sequence[QWidget],
    ) -> None:
        super().__init__()
        self._more = more
        self.tabs = {name: button(name, partial(self.chosen.emit, name), "tab") for name in main}
        self.tabs[MORE] = menu_button(MORE, self._list_more)
        self.tabs[MORE].setProperty("role", "tab")
        self.tabs[MORE].setObjectName("more")
        for tab in self.tabs.values():
            tab.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        layout = row(row(*self.tabs.values(), gap=0), None, selectors, None, *commands, gap=6)
        layout.setContentsMargins(GAP, 6, GAP, 6)
        self.setObjectName("bar")
        self.setLayout(layout)

    def mark(self, workspace: str) -> None:
        front = MORE if workspace in self._more else workspace
        self.tabs[MORE].setText(workspace if front == MORE else MORE)
        for name, tab in self.tabs.items():
            tab.setProperty("front", name == front)
            with_role(tab, "tab")

    def _list_more(self, menu: QMenu) -> None:
        for name in self._more:
            menu.addAction(name, partial(self.chosen.emit, name))


MORE = "More"
RETURN = "return"
QUICK_SECONDS, THOROUGH_SECONDS = 1.5, 15.0
PATIENCE_MS = 10_000
FEW_EPISODES = 10


class MeanReturn(QObject):
    """A quick estimate, then a thorough one if it had too few episodes.

    Playing slows a search down, so both wait until none runs: the first for a while at most.
    """

    changed = Signal()

    def __init__(self, app: AppState) -> None:
        super().__init__()
        self._app = app
        self.brief = self.text = ""
        self._budgets: list[float] = []
        self._patience = QTimer(self, singleShot=True, interval=PATIENCE_MS)
        self._patience.timeout.connect(self.play_more)
        # Whatever chose the agent may be about to ask it something, so look a moment later.
        self._look = QTimer(self, singleShot=True)
        self._look.timeout.connect(self._play_if_free)
        app.stage.selection_changed.connect(self._restart)
        app.inquiry.changed.connect(self._look.start)
        self._restart()

    def play_more(self) -> None:
        (world, agent), jobs = self._app.stage.scene[:2], self._app.jobs
        if agent is not None and self._budgets and not jobs.busy(RETURN):
            self._patience.stop()
            job = estimated_return(world, agent, self._budgets.pop(0))
            jobs.start(RETURN, job, self._estimated, on_error=self._failed)

    def _restart(self) -> None:
        self._app.jobs.cancel(RETURN)
        self._budgets = [QUICK_SECONDS, THOROUGH_SECONDS]
        self._patience.start()
        self._look.start()
        if self._app.stage.agent is None:
            self._show("no agent", "")
        else:
            self._show("return …", "It has yet to play some episodes.")

    def _play_if_free(self) -> None:
        if not (self._app.inquiry.running or self._app.stage.moving):
            self.play_more()

    def _estimated(self, estimate: ReturnEstimate) -> None:
        if estimate.episodes >= ENOUGH_EPISODES:
            self._budgets = []
        if estimate.episodes or not self._budgets:
            check = " Check that against your own results." * bool(estimate.episodes)
            self._show(_brief(estimate), f"Playing greedily: {estimate.text}.{check}")
        self._play_if_free()

    def _failed(self, error: Exception) -> None:
        self._budgets = []
        self._show("return unknown", f"It could not play whole episodes. {error}")
        self._app.jobs.failed.emit(error)

    def _show(self, brief: str, text: str) -> None:
        self.brief, self.text = brief, text
        self.changed.emit()


def _brief(estimate: ReturnEstimate) -> str:
    """The mean, with the standard deviation of one episode's return or how few there were."""
    if not estimate.episodes:
        return "return unknown"
    few = estimate.episodes < FEW_EPISODES
    figures = [estimate.mean] if few else [estimate.mean, estimate.deviation]
    largest = max(map(abs, figures))
    form = "z.2f" if largest < 2 else "z.1f" if largest < 20 else "z.0f" if largest < 1e5 else ".0e"
    text = " ± ".join(format(figure, form) for figure in figures).replace("-", "−")
    return f"return {text}" + f" (n = {estimate.episodes})" * few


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
