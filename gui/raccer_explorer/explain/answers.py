"""Results with their words. They are made in jobs, because making them calls the world."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from raccer.api.explaining import answering, explanation_of
from raccer.api.methods import Method
from raccer.core.jobs import Job, Progress, relayed
from raccer.core.world import Reading, World
from raccer.documents.explanations import Explanation
from raccer.documents.results import EndState, Result
from raccer.simulate.space import ENDED
from raccer.text import headline, wording
from raccer.text.events import spoiling_cells
from raccer.text.metrics import Value, plain_values
from raccer.whynot.problem import Problem
from raccer.whynot.scoring import ExactScorer
from raccer.whynot.tree import SearchTree
from raccer_explorer.shell.warm_up import after_torch

ENDINGS_WEIGHED = 64
"""A result keeps five endings, which are often too few to tell why its path fails."""


class Answer(NamedTuple):
    """All that the views show of one method's result."""

    question: Explanation
    result: Result
    sentence: str
    """What follows the question in the headline."""
    title: str
    caption: str
    values: tuple[Value, ...] = ()
    readings: tuple[Reading, ...] = ()
    """Of the counterfactual."""
    may_grow: tuple[int, ...] = ()
    """The cells where growth would spoil the path."""


class Watched(NamedTuple):
    """The detail of a search's progress. The window sees only the latest, so each has it all."""

    tree: SearchTree | None = None
    best: Answer | None = None


class Finished(NamedTuple):
    answer: Answer
    tree: SearchTree | None


def worded(
    world: World, question: Explanation, result: Result, endings: tuple[EndState, ...] = ()
) -> Answer:
    informed = replace(result, endings=endings or result.endings)
    sentence, title = headline.answer(world, question, informed), wording.headline(question, result)
    if result.counterfactual is None:
        return Answer(question, result, sentence, title, result.note)
    if wording.is_path(result) and (result.uncertainty or result.uncertainty_interval):
        caption = wording.sentence(world, question, result)
    elif wording.is_path(result):
        caption = f"then it plays {question.action_names[question.target]}."
    else:
        caption = f"if {world.describe_change(question.state, result.counterfactual)}."
    return Answer(
        question,
        result,
        sentence,
        title,
        caption,
        plain_values(world, question.state, result),
        world.readings(result.counterfactual),
        tuple(spoiling_cells(world, result.counterfactual, informed.endings, question.target)),
    )


def searching(problem: Problem, method: Method, watched: bool = False) -> Job[Finished]:
    world, question, seen = problem.world, explanation_of(problem, ()), Watched()

    def gather(progress: Progress) -> Progress:
        nonlocal seen
        detail, best = progress.detail, progress.best
        if isinstance(detail, SearchTree) and detail is not seen.tree:
            seen = seen._replace(tree=detail)
        if isinstance(best, Result) and (seen.best is None or best is not seen.best.result):
            seen = seen._replace(best=worded(world, question, best))
        return Progress(progress.label, progress.done, progress.total, None, seen)

    job = answering(problem, method, watched)
    result = yield from relayed(after_torch(job) if method.needs_torch else job, gather)
    endings = yield from _likeliest_endings(problem, result)
    return Finished(worded(world, question, result, endings), seen.tree)


def _likeliest_endings(problem: Problem, result: Result) -> Job[tuple[EndState, ...]]:
    if not (result.actions and result.uncertainty) or result.uncertainty_interval is not None:
        return ()
    if (graph := (yield from problem.graph())) is None:
        return ()
    chances = ExactScorer(problem, graph).end_chances(result.actions)
    return tuple(
        EndState(float(chances[number]), None, None)
        if number == ENDED
        else EndState(float(chances[number]), graph.states[number], int(graph.greedy[number]))
        for number in np.argsort(-chances, kind="stable")[:ENDINGS_WEIGHED].tolist()
        if chances[number] > 0
    )
