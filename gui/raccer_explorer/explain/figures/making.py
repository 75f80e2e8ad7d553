"""From an explanation to a figure, searching again for what the explanation does not hold."""

from collections.abc import Sequence

from msgspec.structs import replace

from raccer.api.explaining import answering, explaining, growing, second_opinion_for
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.text import wording
from raccer.whynot.problem import Problem
from raccer.whynot.registry import DEFAULT_METHOD, Method, available_methods
from raccer_explorer.explain.figures.layouts import NothingToDraw, methods_figure, targets_figure
from raccer_explorer.explain.figures.paths import path_animation, path_result, storyboard_figure
from raccer_explorer.explain.figures.tree import tree_figure
from raccer_explorer.paint.layout import Figure, FigureOptions, check_among

LAYOUTS = ("methods", "targets", "storyboard", "tree")
_DEFAULT_OPTIONS = FigureOptions()


def making_figure(
    world: World,
    agent: Agent | None,
    explanation: Explanation,
    layout: str,
    targets: Sequence[int] = (),
    animated: bool = False,
    options: FigureOptions = _DEFAULT_OPTIONS,
    methods: Sequence[Method] = (),
) -> Job[Figure]:
    """`agent` is None if it is missing. `methods` are the user's own, to search again with.

    An animation shows the tree growing, or the path: with the layout `methods` beside the other
    answers, and otherwise alone.
    """
    check_among("layout", layout, LAYOUTS)
    if layout == "tree":
        method = next((m for m in _used(explanation, methods) if m.grows_tree), DEFAULT_METHOD)
        tree = yield from growing(_problem(world, agent, explanation), method)
        if tree is None:
            raise NothingToDraw("search tree", explanation)
        return tree_figure(world, explanation, tree, None, options)
    if animated:
        results = explanation.results if layout == "methods" else (path_result(explanation),)
        return path_animation(world, replace(explanation, results=results), options)
    if layout == "storyboard":
        return storyboard_figure(world, explanation, options)
    if layout == "methods":
        return methods_figure(world, explanation, options)
    others = [a for a in range(len(explanation.action_names)) if a != explanation.chosen]
    explanations = []
    for target in dict.fromkeys(targets or (others if agent else [explanation.target])):
        explanations.append((yield from for_target(world, agent, explanation, target, methods)))
    return targets_figure(world, explanations or [explanation], options)


def for_target(
    world: World,
    agent: Agent | None,
    explanation: Explanation,
    target: int,
    methods: Sequence[Method],
) -> Job[Explanation]:
    """The same question about another action, answered by the explanation's first method."""
    if target != explanation.target or not explanation.results:
        problem = _problem(world, agent, replace(explanation, target=target))
        explanation = yield from explaining(problem, [_first_method(explanation, methods)])
    return (yield from with_second_opinion(world, agent, explanation))


def with_second_opinion(
    world: World, agent: Agent | None, explanation: Explanation
) -> Job[Explanation]:
    """Adds the second opinion's result, if it settles a question that no other search did."""
    statuses = {result.status for result in explanation.results if wording.is_path(result)}
    if "not-found" not in statuses or statuses & {"found", "impossible"}:
        return explanation
    if agent is None or agent.checksum != explanation.agent.checksum:
        return explanation
    problem = _problem(world, agent, explanation)
    method = yield from second_opinion_for(problem)
    if any(result.method == method.name for result in explanation.results):
        return explanation
    second = yield from answering(problem, method)
    if second.status not in ("found", "impossible"):
        return explanation
    first, *others = explanation.results
    return replace(explanation, results=(first, second, *others))


def _used(explanation: Explanation, given: Sequence[Method]) -> list[Method]:
    """The explanation's methods that can run here. A name in a document never loads code."""
    known = {method.name: method for method in (*available_methods(), *given)}
    return [known[result.method] for result in explanation.results if result.method in known]


def _first_method(explanation: Explanation, given: Sequence[Method]) -> Method:
    if not explanation.results:
        return DEFAULT_METHOD
    used, first = _used(explanation, given), explanation.results[0].method
    if not used or used[0].name != first:
        raise InputError(
            f"Other targets need a new search by the method {first}, which is not installed. "
            "The layout methods needs none."
        )
    return used[0]


def _problem(world: World, agent: Agent | None, explanation: Explanation) -> Problem:
    if agent is None or agent.checksum != explanation.agent.checksum:
        raise InputError(
            f"This figure needs a new search, and the agent {explanation.agent.name} is missing "
            "or has changed."
        )
    return Problem(world, agent, explanation.state, explanation.target, explanation.settings)
