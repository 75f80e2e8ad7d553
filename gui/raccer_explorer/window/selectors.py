"""The World and Agent lists."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import asdict
from PySide6.QtCore import Qt
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QComboBox, QStyle, QStyleOptionComboBox, QStylePainter, QWidget

from raccer.agents import READERS, load_agent
from raccer.agents.trained import named_agents
from raccer.core.agent import Agent
from raccer.core.jobs import as_job
from raccer.dynamics.returns import mean_return
from raccer.worlds.builtin import BUILT_IN
from raccer_explorer.controls import fix_size, label, row, tip
from raccer_explorer.dialogs import choose_file
from raccer_explorer.state.app_state import LOADING, AppState
from raccer_explorer.state.loading import Selection, selection_for
from raccer_explorer.window.training_dialog import TrainingDialog
from raccer_explorer.window.world_dialogs import GymnasiumDialog, RulesDialog

EPISODES = {True: 200, False: 5}
"""For the mean return, by whether the world lists its outcomes. Simulators are far slower."""
RETURN = "return"


class _Menu(QComboBox):
    """A list whose entries are commands. It always shows what is in force, not what was clicked."""

    def __init__(self, name: str, width: int) -> None:
        super().__init__(maxVisibleItems=20)
        self.setAccessibleName(name)
        fix_size(self, width)
        self.view().setMinimumWidth(250)
        self._commands: list[Callable[[], object] | None] = []
        self._current = 0
        self.activated.connect(self._run)

    def fill(self, entries: list[tuple[str, Callable[[], object] | None]], current: int) -> None:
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
    def __init__(self, app: AppState) -> None:
        super().__init__()
        self._app = app
        self.worlds, self.agents = _Menu("World", 190), _Menu("Agent", 152)
        self.score = label(role="muted")
        self.score.setMinimumWidth(80)
        self.setLayout(
            row(
                label("World", "muted"),
                self.worlds,
                label(" Agent", "muted"),
                self.agents,
                self.score,
                gap=6,
            )
        )
        app.stage.selection_changed.connect(self._refresh)
        self._refresh()

    def choose_world(
        self,
        name: str,
        arguments: Mapping[str, Any],
        then: Callable[[], object] | None = None,
        on_error: Callable[[Exception], object] | None = None,
    ) -> None:
        stage = self._app.stage
        job = as_job(
            partial(selection_for, name, arguments, (stage.world, stage.agent, stage.state))
        )

        def show(selection: Selection) -> None:
            stage.select(*selection)
            if then is not None:
                then()

        self._app.jobs.start(LOADING, job, show, on_error=on_error)

    def choose_agent(self, source: str | Path) -> None:
        stage, inquiry = self._app.stage, self._app.inquiry
        world = stage.world

        def show(agent: Agent) -> None:
            asked, target = inquiry.asked, inquiry.target
            stage.select(world, agent, stage.state)
            if asked and inquiry.target == target:
                inquiry.ask()

        def fail(error: Exception) -> None:
            self._refresh()
            self._app.jobs.failed.emit(error)

        self._app.jobs.cancel(RETURN)
        self.score.setText("loading…")
        self._app.jobs.start(
            LOADING, as_job(partial(load_agent, source, world)), show, on_error=fail
        )

    def _refresh(self) -> None:
        self._list_worlds()
        self._list_agents()
        stage, jobs = self._app.stage, self._app.jobs
        self.score.clear()
        jobs.cancel(RETURN)
        if stage.agent is not None:
            episodes = EPISODES[stage.world.lists_outcomes]
            self.score.setToolTip(tip(f"The agent's mean return in {episodes} greedy episodes."))
            job = mean_return(stage.world, stage.agent, episodes, seed=0)
            jobs.start(
                RETURN, job, lambda mean: self.score.setText(f"return {mean:.1f}".replace("-", "−"))
            )

    def _list_worlds(self) -> None:
        world = self._app.stage.world
        entries: list[tuple[str, Callable[[], object] | None]] = [
            (entry.title, partial(self.choose_world, name, {})) for name, entry in BUILT_IN.items()
        ]
        known = BUILT_IN.get(world.name)
        if known is not None and world.arguments == asdict(known.rules):
            current = list(BUILT_IN).index(world.name)
        else:
            current = len(entries)
            entries.append((f"{world.name}, your rules" if known else world.name, None))
        entries.append(("", None))
        if known is not None:
            entries.append(
                ("Edit the rules…", lambda: RulesDialog(self, world, self.choose_world).open())
            )
        entries.append(
            (
                "Gymnasium environment…",
                lambda: GymnasiumDialog(self, world, self.choose_world).open(),
            )
        )
        self.worlds.fill(entries, current)
        self.worlds.setToolTip(tip(entries[current][0]))

    def _list_agents(self) -> None:
        world, agent = self._app.stage.world, self._app.stage.agent
        names = list(named_agents(world))
        entries: list[tuple[str, Callable[[], object] | None]] = [
            (name, partial(self.choose_agent, name)) for name in names
        ]
        if agent is not None and agent.source in names:
            current = names.index(agent.source)
        else:
            current = len(entries)
            entries.append((agent.name if agent else "none", None))
        entries += [("", None), ("Open a file…", self._open_agent), ("Train…", self._train)]
        self.agents.fill(entries, current)
        self.agents.setToolTip(tip(agent.source if agent else ""))

    def _open_agent(self) -> None:
        kinds = f"Agents ({' '.join(f'*{suffix}' for suffix in READERS)})"
        choose_file(self, "Open an agent", kinds, self.choose_agent)

    def _train(self) -> None:
        TrainingDialog(self, self._app, self.choose_agent).open()
