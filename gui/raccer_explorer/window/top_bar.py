"""The bar along the top: workspaces, the world and the agent, and commands."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QMenu,
    QSizePolicy,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QWidget,
)

from raccer.agents import agent_names, read_agent
from raccer.agents.named import OPTIMAL
from raccer.api.reopening import SavedWorld
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import as_job
from raccer.core.world import World
from raccer.simulate.returns import ENOUGH_EPISODES, ReturnEstimate, estimated_return
from raccer.storage.user_code import is_python_file
from raccer.worlds.builtin import BUILT_IN
from raccer_explorer.shell.controls import (
    GAP,
    button,
    fix_size,
    label,
    menu_button,
    row,
    tip,
    with_role,
)
from raccer_explorer.shell.dialogs import choose_file
from raccer_explorer.shell.jobs import Priority
from raccer_explorer.shell.kept_worlds import title_in
from raccer_explorer.shell.selection import COMMON_WORLDS, ready
from raccer_explorer.shell.workspace import AppState
from raccer_explorer.window.agent_dialogs import AgentDialog, TrainingDialog
from raccer_explorer.window.opening import AGENT_PATTERNS, Opener
from raccer_explorer.window.world_dialogs import (
    PRESETS,
    GymnasiumDialog,
    RulesDialog,
    arguments_text,
    kind_of,
    usual_arguments,
    world_title,
)


class TopBar(QFrame):
    """A tab for each of the `main` workspaces, and one with a menu for the others."""

    chosen = Signal(str)
    help_wanted = Signal()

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
        tabs = row(*self.tabs.values(), gap=0)
        layout = row(tabs, None, (selectors, 20), None, *commands, gap=6)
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
        menu.addSeparator()
        menu.addAction("Keys and glossary\tF1", self.help_wanted.emit)


MORE = "More"
RETURN, FITTING = "return", "fitting agents"
QUICK_SECONDS, THOROUGH_SECONDS = 1.5, 15.0
FEW_EPISODES = 10


class MeanReturn(QObject):
    """By which a user checks that the agent loaded as it should.

    A quick estimate, then a thorough one if it had too few episodes.
    """

    changed = Signal()

    def __init__(self, app: AppState) -> None:
        super().__init__()
        self._app = app
        self.brief = self.text = ""
        app.stage.selection_changed.connect(self._restart)
        self._restart()

    def _restart(self) -> None:
        self._app.jobs.cancel(RETURN)
        if self._app.stage.agent is None:
            self._show("no agent", "")
        else:
            self._show("return …", "It has yet to play some episodes.")
            self._play(QUICK_SECONDS, Priority.LATER)

    def _play(self, seconds: float, priority: Priority) -> None:
        world, agent = self._app.stage.scene[:2]
        assert agent is not None

        def show(estimate: ReturnEstimate) -> None:
            again = priority is Priority.LATER and estimate.episodes < ENOUGH_EPISODES
            # A few episodes mislead, so they are shown only if no more are to come.
            if estimate.episodes >= FEW_EPISODES or not again:
                check = " Check that against your own results." * bool(estimate.episodes)
                way = "Sampling its actions" if agent.sampled else "Playing greedily"
                self._show(_brief(estimate), f"{way}: {estimate.text}.{check}")
            if again:
                self._play(THOROUGH_SECONDS, Priority.IDLE)

        job = estimated_return(world, agent, seconds)
        self._app.jobs.start(RETURN, job, show, on_error=self._failed, priority=priority)

    def _failed(self, error: Exception) -> None:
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
"""The one that is in force has no command."""
SEPARATOR: Entry = ("", None)


class _Menu(QComboBox):
    """A list whose entries are commands. It always shows what is in force, not what was clicked."""

    def __init__(self, name: str) -> None:
        super().__init__(maxVisibleItems=24)
        self.setAccessibleName(name)
        self.setToolTip(name)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.view().setMinimumWidth(250)
        self._commands: list[Callable[[], object] | None] = []
        self._current = 0
        self.activated.connect(self._run)

    def fill(self, entries: list[Entry]) -> None:
        self.clear()
        self._commands = [command for _, command in entries]
        self._current = [bool(text) and not command for text, command in entries].index(True)
        for text, _ in entries:
            if text:
                self.addItem(text)
            else:
                self.insertSeparator(self.count())
        self.setCurrentIndex(self._current)

    def paintEvent(self, event: QPaintEvent) -> None:
        """A long name loses its middle, since its end may be all that tells it from another."""
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        option.currentText = self.fontMetrics().elidedText(
            self.currentText(), Qt.TextElideMode.ElideMiddle, self.width() - 44
        )
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)

    def _run(self, place: int) -> None:
        self.setCurrentIndex(self._current)
        if (command := self._commands[place]) is not None:
            command()


class Selectors(QWidget):
    def __init__(self, app: AppState, opener: Opener) -> None:
        super().__init__()
        self._app, self._opener = app, opener
        self.worlds, self.agents = _Menu("World"), _Menu("Agent")
        self.score = button("", self.show_assumptions, "link")
        self._return, self.loading = MeanReturn(app), ""
        self._return.changed.connect(self._show_score)
        fix_size(self.score, 132, 24)
        lists = (self.worlds, 1), label("with", "muted"), (self.agents, 1)
        self.setLayout(row(*lists, self.score, gap=6))
        app.stage.selection_changed.connect(self._refresh)
        app.stage.agent_wanted.connect(self.agents.showPopup)
        app.stage.kept.changed.connect(self._list_worlds)
        app.loading.connect(self._show_loading)
        self._refresh()

    def show_assumptions(self) -> AgentDialog:
        dialog = AgentDialog(self, self._app, self._opener)
        dialog.open()
        self._app.jobs.set_priority(RETURN, Priority.ANSWER)
        self._show_score()
        return dialog

    def _name_actions(self) -> None:
        field = self.show_assumptions().actions_field
        field.setFocus()
        field.selectAll()

    def _refresh(self) -> None:
        self._list_worlds()
        self._check_agents()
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
        stage, opener = self._app.stage, self._opener
        world, kept = stage.world, stage.kept
        is_loaded, title = not isinstance(world, SavedWorld), title_in(world.arguments)
        is_usual = is_loaded and world.arguments == usual_arguments(world.name)
        is_kept = is_loaded and kept.holds(world)
        presets = {kind: next(iter(names.values())) for kind, names in PRESETS.items()}

        def usual(name: str, choose: Callable[..., object]) -> Callable[[], object] | None:
            return None if is_usual and name == world.name else partial(choose, name, {})

        entries: list[Entry] = [
            *((kind, usual(name, opener.choose_world)) for kind, name in presets.items()),
            *(
                (name, None if is_kept and name == title else partial(opener.open_kept_world, each))
                for name, each in sorted(kept.worlds.items())
            ),
            ("Draw a lake", opener.draw_lake),
            SEPARATOR,
            *((name, usual(name, opener.explore_world)) for name in COMMON_WORLDS),
        ]
        is_listed = world.name in (*presets.values(), *COMMON_WORLDS)
        if not (is_kept or (is_usual and is_listed)):
            is_ambiguous = title in kept.worlds or (is_listed and not title)
            entries.append((world_title(world.name, world.arguments) + " *" * is_ambiguous, None))
        entries.append(SEPARATOR)
        if is_loaded and kind_of(world.name):
            rules = partial(RulesDialog, self, stage, opener.choose_world)
            entries.append(("Rules and name…", lambda: rules().open()))
        if is_loaded and world.name not in BUILT_IN:
            entries.append(("Name the actions…", self._name_actions))
        if kept.holds(world):
            entries.append(("Remove from this list", partial(kept.remove, title)))
        entries += [
            (
                "Gymnasium id…",
                lambda: GymnasiumDialog(self, world, opener.explore_typed_world).open(),
            ),
            ("Python file…", partial(opener.pick_code, "world")),
        ]
        self.worlds.fill(entries)
        self.worlds.setToolTip(tip(f"{world.name}  {arguments_text(world.arguments)}"[:MAX_TIP]))

    def _check_agents(self) -> None:
        """Until this is known, every name is offered."""
        world = self._app.stage.world
        job = as_job(partial(_fitting_agents, world))
        self._app.jobs.start(FITTING, job, self._list_agents, priority=Priority.LATER)
        self._list_agents(agent_names(world))

    def _list_agents(self, names: list[str]) -> None:
        stage, agent = self._app.stage, self._app.stage.agent
        current = agent.name if agent is not None and agent.name == agent.source else None
        entries: list[Entry] = [
            (name, None if name == current else partial(self._opener.choose_agent, name))
            for name in names
        ]
        entries += [
            (name, partial(self._go_back_to, earlier))
            for name, earlier in stage.earlier_agents.items()
            if name not in names and (agent is None or name != agent.name)
        ]
        if current not in names:
            entries.append((agent.name if agent else "none", None))
        entries += [
            SEPARATOR,
            *([("Name and assumptions…", self.show_assumptions)] if agent else []),
            ("Open a file…", self._pick_agent),
            ("Python file…", partial(self._opener.pick_code, "agent")),
            ("Train…", lambda: TrainingDialog(self, self._app, self._opener).open()),
        ]
        self.agents.fill(entries)
        self.agents.setToolTip(tip(agent.source if agent else ""))

    def _go_back_to(self, agent: Agent) -> None:
        stage = self._app.stage
        work = partial(ready, stage.world, agent, stage.state)
        self._opener.select(f"Loading {agent.name}", work)

    def _pick_agent(self) -> None:
        def open_agent(path: Path) -> None:
            if is_python_file(str(path)):
                self._opener.open_code(path)
            else:
                self._opener.open_agent(path)

        choose_file(self, "Open an agent", f"Agents ({AGENT_PATTERNS})", open_agent)


def _fitting_agents(world: World) -> list[str]:
    """An agent that was trained on a board of another size is left out."""
    fitting = []
    for name in agent_names(world):
        with suppress(InputError):
            if name != OPTIMAL:
                read_agent(name, world, {})
            fitting.append(name)
    return fitting
