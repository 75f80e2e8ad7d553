"""The Scoreboard's jobs."""

from collections.abc import Sequence
from time import monotonic
from typing import NamedTuple

from raccer.api.evaluating import evaluating
from raccer.api.explaining import second_opinion_for
from raccer.api.models import stored_model
from raccer.batch.sampling import sampling_states
from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress, relayed
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.documents.rows import Row
from raccer.text.metrics import Summary, summarize
from raccer.whynot.problem import Problem
from raccer.whynot.registry import Method
from raccer_explorer.paint.decisions import tile_aspect
from raccer_explorer.shell.jobs import after_torch

WORST = 5
REDRAW_SECONDS = 0.5
"""The table and the plots take several frames to draw, so they do not follow every row."""


class Standings(NamedTuple):
    """All the rows so far, since the window sees only a job's latest progress."""

    rows: tuple[Row, ...]
    summaries: dict[str, Summary]
    aspect: float


def left_unticked(problem: Problem, methods: Sequence[Method]) -> Job[dict[str, str]]:
    """By name, why a method that applies is not run unless the user asks for it."""
    second, reasons = (yield from second_opinion_for(problem)), {}
    for method in methods:
        if method.unsupported(problem.world):
            continue
        if method.learned and not stored_model(method.name, problem.world, problem.agent):
            reasons[method.name] = "It trains a model first."
        elif method.proves and method is not second:
            reasons[method.name] = f"{second.title} suits this world better."
    return reasons


def scoring(
    world: World, agent: Agent, count: int, methods: Sequence[Method], settings: Settings
) -> Job[Standings]:
    """Each event's detail is the latest `Standings`, or None before the first row."""
    states = yield from sampling_states(world, agent, count, settings.seed)
    aspect = tile_aspect(world, states[0])
    rows: list[Row] = []
    standings: Standings | None = None
    due = 0.0

    def with_standings(progress: Progress) -> Progress:
        nonlocal standings, due
        if isinstance(progress.detail, Row):
            rows.append(progress.detail)
        if len(rows) > len(standings.rows if standings else ()) and monotonic() >= due:
            standings = Standings(tuple(rows), summarize(rows), aspect)
            due = monotonic() + REDRAW_SECONDS
        return progress._replace(detail=standings)

    job = relayed(evaluating(world, agent, states, methods, settings), with_standings)
    trains = any(m.learned and not stored_model(m.name, world, agent) for m in methods)
    yield from after_torch(job) if trains or any(m.needs_torch for m in methods) else job
    return Standings(tuple(rows), summarize(rows), aspect)


def worst_cases(rows: Sequence[Row], method: str) -> list[Row]:
    """A method's failures, then its highest losses. Questions proved impossible are left out."""
    hopeless = {(each.state, each.target) for each in rows if each.result.status == "impossible"}
    own = [
        each
        for each in rows
        if each.result.method == method
        and each.result.status in ("found", "not-found", "error")
        and (each.state, each.target) not in hopeless
    ]
    return sorted(own, key=lambda each: (bool(each.result.valid), -(each.result.loss or 0)))[:WORST]
