"""From an explanation to a figure, searching again for what the explanation does not hold."""

from collections.abc import Sequence
from dataclasses import replace

from raccer.api.explaining import answering, explaining
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.core.tree import SearchTree
from raccer.core.world import World
from raccer.dynamics.problem import Problem
from raccer.formats.documents import Explanation
from raccer.reporting import wording
from raccer_explorer.figures import layouts
from raccer_explorer.figures.figure import Figure

LAYOUTS = ("methods", "targets", "storyboard", "tree")


def making_figure(
    world: World,
    agent: Agent | None,
    explanation: Explanation,
    layout: str,
    targets: Sequence[int] = (),
    animated: bool = False,
) -> Job[Figure]:
    """`agent` is None if it is missing. An animation shows the tree or else the path."""
    if layout not in LAYOUTS:
        raise InputError(f"A figure's layout is one of {', '.join(LAYOUTS)}, not {layout!r}.")
    if layout == "tree":
        tree = yield from _searched_again(_query(world, agent, explanation), explanation)
        return layouts.tree_figure(explanation, tree)
    if animated:
        return layouts.path_animation(world, explanation)
    if layout == "storyboard":
        return layouts.storyboard_figure(world, explanation)
    if layout == "methods":
        return layouts.methods_figure(world, explanation)
    method = [result.method for result in explanation.results[:1]] or ["raccer"]
    explanations = []
    others = [a for a in range(len(explanation.action_names)) if a != explanation.chosen]
    for target in targets or (others if agent else [explanation.target]):
        if target == explanation.target and explanation.results:
            explanations.append(explanation)
        else:
            query = replace(_query(world, agent, explanation), target=target)
            explanations.append((yield from explaining(query, method)))
    return layouts.targets_figure(world, explanations)


def _query(world: World, agent: Agent | None, explanation: Explanation) -> Problem:
    if agent is None or agent.checksum != explanation.agent.checksum:
        raise InputError(
            f"This figure needs a new search, and the agent {explanation.agent.name} is missing "
            "or has changed."
        )
    return Problem(world, agent, explanation.state, explanation.target, explanation.settings)


def _searched_again(query: Problem, explanation: Explanation) -> Job[SearchTree]:
    method = next((r.method for r in explanation.results if wording.is_path(r)), "raccer")
    tree = None
    for progress in answering(query, method, watched=True):
        if isinstance(progress.detail, SearchTree):
            tree = progress.detail
        yield progress
    if tree is None:
        raise layouts.NothingToDraw("search tree", explanation)
    return tree
