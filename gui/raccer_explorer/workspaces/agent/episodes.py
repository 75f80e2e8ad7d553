"""Watch an episode, scrub through it, or take over."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, QTimer
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QGridLayout, QPushButton

from raccer.behaviour.episodes import Episode, playing_on, stepped
from raccer.core.agent import Agent
from raccer.core.board import BoardWorld
from raccer.core.world import State
from raccer.english import counted
from raccer_explorer.controls import Canvas, Card, GlyphButton, button, clear, column, label, row
from raccer_explorer.drawing.agent.choices import draw_move, draw_scores, score_name, signed
from raccer_explorer.drawing.agent.timeline import draw_timeline
from raccer_explorer.drawing.pen import Pen
from raccer_explorer.figures.agent.layouts import steps_figure, timeline_figure
from raccer_explorer.figures.figure import FigureChoice
from raccer_explorer.state.app_state import AppState
from raccer_explorer.views.agent.episode_views import PlayBoard, StepTimeline
from raccer_explorer.workspaces.agent.page import Page, offer

PLAYING = "episode"
STEP_MS = 450
LONGEST_SHOW_MS = 20_000
MOST_BUTTONS = 18
STEPS_IN_FIGURE = 12


class EpisodesPage(Page):
    title = "Episodes"
    purpose = "Watch the agent play, or take over at any step."
    channels = (PLAYING,)

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.episode: Episode | None = None
        self.place = 0
        self._rng = np.random.default_rng(0)
        self._clock = QTimer(self)
        self._clock.timeout.connect(self._tick)
        self.board, self.timeline = PlayBoard(self._draw_board), StepTimeline(self._draw_timeline)
        self._scores = Canvas(self._draw_scores)
        self.step_title, self.tally = label(role="title"), label(role="muted")
        self.play = GlyphButton("play", "Play or pause (K)", self._toggle)
        back = GlyphButton("back", "One step back ( , )", partial(self._move, -1))
        forward = GlyphButton("forward", "One step on ( . )", partial(self._move, 1))
        self.built = button("From Explain's state", lambda: self._begin(app.stage.state))
        self.random = button("Random start", self._begin_at_random, hint="A new episode (R)")
        self.explain = button("Explain this step", self._explain, "primary")
        self.action_buttons: list[QPushButton] = []
        self._action_grid = QGridLayout()
        self._action_grid.setSpacing(4)
        self._hint = label(role="muted")
        watch = Card(
            row(label("Episode", "title"), None, self.built, self.random, gap=4),
            (self.board, 1),
            self._action_grid,
            self._hint,
        )
        step = Card(row(self.step_title, None, self.explain), (self._scores, 1))
        heading = row(label("Timeline", "title"), self.tally, None, back, self.play, forward, gap=6)
        right = column((step, 2), (Card(heading, (self.timeline, 1), gap=2), 3))
        self.lay_out(row((watch, 42), (right, 58)))
        self.board.steered.connect(self._steer)
        self.timeline.sought.connect(self._seek)
        self.timeline.stepped.connect(self._move)
        keys: dict[str, Callable[[], object]] = {"K": self._toggle, "R": self._begin_at_random}
        keys |= {",": partial(self._move, -1), ".": partial(self._move, 1)}
        keys |= {str(action + 1): partial(self._take_over, action) for action in range(9)}
        for key, act in keys.items():
            QShortcut(QKeySequence(key), self).activated.connect(act)

    def forget(self) -> None:
        self._pause()
        self.episode = self.timeline.episode = None

    def refresh(self, agent: Agent) -> None:
        world = self.app.stage.world
        names = world.action_names[:MOST_BUTTONS]
        clear(self._action_grid)
        self.action_buttons = [
            button(name, partial(self._take_over, action), hint=f"Key {action + 1}" * (action < 9))
            for action, name in enumerate(names)
        ]
        rows = math.ceil(len(names) / (6 if max(map(len, names)) <= 5 else 4))
        columns = math.ceil(len(names) / rows)
        for action, widget in enumerate(self.action_buttons):
            self._action_grid.addWidget(widget, *divmod(action, columns))
        arrows = ", or click the board and use the arrows" if isinstance(world, BoardWorld) else ""
        keys = "1 or 2" if len(names) == 2 else f"1 to {min(9, len(names))}"
        self._hint.setText(f"To take over, press {keys}{arrows}.")
        self._begin(self.app.stage.state)

    def _begin_at_random(self) -> None:
        self._begin(self.app.stage.world.start(self._rng))

    def _begin(self, state: State) -> None:
        if (agent := self.app.stage.agent) is not None:
            self._pause()
            self._show(Episode.begun(self.app.stage.world, agent, state), 0)
            self._play_on()

    def _play_on(self) -> None:
        world, agent = self.app.stage.world, self.app.stage.agent
        assert agent is not None and self.episode is not None
        job = playing_on(world, agent, self.episode, self._rng.spawn(1)[0])
        self.app.jobs.start(PLAYING, job, lambda episode: self._show(episode, self.place))

    def _show(self, episode: Episode, place: int) -> None:
        world = self.app.stage.world
        self.episode = self.timeline.episode = episode
        self.place = max(0, min(place, len(episode.choices) - 1))
        self._clock.setInterval(min(STEP_MS, LONGEST_SHOW_MS // len(episode.choices)))
        words = f"it would play {world.action_names[episode.choices[self.place].action]}"
        if self.place < len(episode.moves):
            move = episode.moves[self.place]
            who = "you play" if move.by_user else "it plays"
            reward = f"{move.reward:+.3g}".replace("-", "−")
            words = f"{who} {world.action_names[move.action]}, for {reward}"
        self.step_title.setText(f"Step {self.place + 1}: {words}")
        ending = "out of time" if episode.is_over(world) else "so far"
        self.tally.setText(
            f"{counted(len(episode.moves), 'step')}, return {signed(episode.total)}, "
            f"{'ended' if episode.ended else ending}"
        )
        for view in (self.board, self.timeline, self._scores):
            view.update()

    def _seek(self, place: int) -> None:
        self._pause()
        if self.episode is not None:
            self._show(self.episode, place)

    def _move(self, steps: int) -> None:
        self._seek(self.place + steps)

    def _pause(self) -> None:
        self._clock.stop()
        self.play.show_glyph("play")

    def _toggle(self) -> None:
        if self._clock.isActive() or (episode := self.episode) is None:
            self._pause()
            return
        if not episode.is_over(self.app.stage.world):
            self._play_on()
        elif self.place == len(episode.choices) - 1:
            self._show(episode, 0)
        self._clock.start()
        self.play.show_glyph("pause")

    def _tick(self) -> None:
        if self.episode is not None and not self.app.jobs.busy(PLAYING):
            self._show(self.episode, self.place + 1)
            if self.place == len(self.episode.choices) - 1:
                self._pause()

    def _steer(self, direction: str) -> None:
        world = self.app.stage.world
        if isinstance(world, BoardWorld):
            self._take_over(world.moves.index(direction))
        elif direction.upper() in world.action_names:
            self._take_over(world.read_action(direction))

    def _take_over(self, action: int) -> None:
        world, agent, episode = self.app.stage.world, self.app.stage.agent, self.episode
        if agent is None or episode is None or action >= len(world.action_names):
            return
        if self.place == len(episode.moves) and episode.is_over(world):
            return
        self._pause()
        self.app.jobs.cancel(PLAYING)
        self._show(stepped(world, agent, episode, self.place, action, self._rng), self.place + 1)

    def _action(self) -> int | None:
        moves = self.episode.moves if self.episode else ()
        return moves[self.place].action if self.place < len(moves) else None

    def _explain(self) -> None:
        """Where the user played something else, asks why the agent would not."""
        if self.episode is not None:
            choice, played = self.episode.choices[self.place], self._action()
            self.app.take_to_explain(choice.state, None if played == choice.action else played)

    def _draw_board(self, pen: Pen, area: QRectF) -> None:
        if self.episode is not None:
            state = self.episode.choices[self.place].state
            draw_move(pen, area, self.app.stage.world, state, self._action())

    def _draw_scores(self, pen: Pen, area: QRectF) -> None:
        world, agent = self.app.stage.world, self.app.stage.agent
        if self.episode is not None and agent is not None:
            choice = self.episode.choices[self.place]
            draw_scores(pen, area, world, choice, score_name(agent.has_values))

    def _draw_timeline(self, pen: Pen, area: QRectF) -> None:
        world, agent = self.app.stage.world, self.app.stage.agent
        if self.episode is not None and agent is not None:
            draw_timeline(pen, area, world, self.episode, agent.has_values, self.place)

    def hideEvent(self, event: QHideEvent) -> None:
        self._pause()
        super().hideEvent(event)

    def figures(self) -> list[FigureChoice]:
        world, agent, episode = self.app.stage.world, self.app.stage.agent, self.episode
        if agent is None or episode is None or not episode.moves:
            return []
        heading = f"An episode of {agent.name}: {self.tally.text()}"
        first = max(0, min(self.place, len(episode.moves) - STEPS_IN_FIGURE))
        return [
            offer(
                "The timeline", partial(timeline_figure, heading, world, episode, agent.has_values)
            ),
            offer(
                "Step by step",
                partial(steps_figure, heading, world, episode, first, STEPS_IN_FIGURE),
            ),
        ]
