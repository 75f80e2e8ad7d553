"""One of two compared agents: its action in the state, and its counterfactual."""

from functools import partial

import numpy as np
from PySide6.QtCore import QRectF

from raccer.api.explaining import answering, explanation_of
from raccer.behaviour.episodes import Episode, playing_on
from raccer.core.board import BoardWorld
from raccer.core.jobs import Job
from raccer.core.results import Result
from raccer.dynamics.problem import Problem
from raccer.reporting import wording
from raccer.reporting.events import happenings
from raccer_explorer.controls import Canvas, Card, button, label, row
from raccer_explorer.drawing.agent.choices import Tile, draw_move, signed
from raccer_explorer.drawing.answers import draw_counterfactual, draw_message
from raccer_explorer.drawing.pen import Pen, fitted, text_height
from raccer_explorer.drawing.states import aspect_of
from raccer_explorer.state.app_state import AppState
from raccer_explorer.theme import BODY, SMALL, TITLE

ACTIONS_NAMED = 6
LEAST_WORDS = 220
"""The width kept for the text beside the pictures."""


def _asking(query: Problem) -> Job[tuple[Result, str]]:
    """RACCER's answer, and in words, how the agent plays on when it is left alone."""
    world, agent, rng = query.world, query.agent, np.random.default_rng(query.settings.seed)
    episode = yield from playing_on(world, agent, Episode.begun(world, agent, query.state), rng)
    actions = [move.action for move in episode.moves]
    way = wording.route(world.action_names, actions[:ACTIONS_NAMED])
    way += " → …" if len(actions) > ACTIONS_NAMED else ""
    return (
        yield from answering(query, "raccer")
    ), f"{way}, for a return of {signed(episode.total)}"


class Side(Card):
    def __init__(self, app: AppState, channel: str) -> None:
        self._app, self._channel = app, channel
        self.query: Problem | None = None
        self.result: Result | None = None
        self._fact: Tile | None = None
        self._own_way = ""
        self.title, self._canvas = label(role="title"), Canvas(self._draw)
        self.explain = button("Explain", self._explain, "link", "Watch this agent's search.")
        super().__init__(row(self.title, None, self.explain), (self._canvas, 1))

    def forget(self) -> None:
        self.query = self.result = None

    def ask(self, query: Problem) -> None:
        self.query, self.result = query, None
        world, state = query.world, query.state
        action = query.agent.action(world, state)
        plays = f"plays {world.action_names[action]}"
        if isinstance(world, BoardWorld) and world.lists_outcomes:
            likeliest = max(world.outcomes(state, action), key=lambda each: each.probability)
            effect = happenings(world, state, action, likeliest.state)
            plays += f": {effect}" if effect else ""
        picture = partial(draw_move, world=world, state=state, action=action)
        self._fact = Tile(query.agent.name, picture, plays)
        self.title.setText(f"{query.agent.name} {plays}")
        self._canvas.update()
        self._app.jobs.start(self._channel, _asking(query), self._answered, None, self._failed)

    def _answered(self, answer: tuple[Result, str]) -> None:
        self.result, self._own_way = answer
        self._canvas.update()

    def _failed(self, error: Exception) -> None:
        self._answered((Result(method="raccer", status="error", note=str(error)), ""))
        self._app.jobs.failed.emit(error)

    def _explain(self) -> None:
        if (query := self.query) is not None:
            self._app.take_to_explain(query.state, query.target, query.agent)

    def _words(self) -> tuple[str, str]:
        assert self.query is not None and self.result is not None
        explanation = explanation_of(self.query, [self.result])
        sentence = wording.sentence(self.query.world, explanation, self.result)
        return wording.headline(explanation, self.result), sentence

    def tiles(self) -> list[Tile]:
        """The fact, and the answer once it is there."""
        query, result = self.query, self.result
        assert query is not None and self._fact is not None
        title = f"Why not {query.target_name}?"
        if result is None:
            return [self._fact, Tile(title, partial(draw_message, title="Searching…", text=""))]
        explanation = explanation_of(query, [result])
        picture = partial(
            draw_counterfactual, world=query.world, explanation=explanation, result=result
        )
        headline, sentence = self._words()
        caption = f"{headline}, {sentence}" if result.status == "found" else sentence
        return [self._fact, Tile(title, picture, caption)]

    def _draw(self, pen: Pen, area: QRectF) -> None:
        if self.query is None:
            return
        aspect, tiles = aspect_of(self.query.world, self.query.state), self.tiles()
        width = min(area.height() * aspect, (area.width() - LEAST_WORDS) / 2 - 16)
        for place, tile in enumerate(tiles):
            tile.picture(pen, fitted(QRectF(place * (width + 16), 0, width, area.height()), aspect))
        if self.result is None:
            return
        words = area.adjusted(2 * (width + 16), 0, 0, 0)
        headline, sentence = self._words()
        if self.result.fidelity is not None and self.result.loss is not None:
            sentence += f" Fidelity {self.result.fidelity:.2f}, loss {self.result.loss:.2f}."
        muted = pen.theme.muted
        lines = (
            ("One run of its own from here", muted, SMALL, False, 2),
            (self._own_way, None, BODY, False, 14),
            (tiles[1].title, muted, SMALL, False, 2),
            (headline, None, TITLE, True, 2),
            (sentence, None, BODY, False, 0),
        )
        needed = sum(
            text_height(t, words.width(), size, bold) + gap for t, _, size, bold, gap in lines
        )
        words.setTop(max(0.0, (area.height() - needed) / 2))
        for text, colour, size, bold, gap in lines:
            words.setTop(words.top() + pen.paragraph(words, text, colour, size, bold) + gap)
