"""What "Export" offers for an explanation."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from raccer.api.methods import Method, described_method
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.core.replay import Replay
from raccer.core.world import World
from raccer.formats.documents import Explanation
from raccer.reporting import wording
from raccer.reporting.metrics import metric_rows
from raccer_explorer.figures.figure import Figure, FigureChoice, FigureOptions, offer
from raccer_explorer.figures.layouts import targets_figure
from raccer_explorer.figures.making import for_target, making_figure
from raccer_explorer.figures.paths import path_result, storyboard_figure
from raccer_explorer.figures.tree import tree_figure


def explanation_choices(
    world: World,
    agent: Agent | None,
    explanation: Explanation,
    replay: Replay | None,
    methods: Sequence[Method] = (),
) -> list[FigureChoice]:
    """`replay` is the search on show, and `methods` are the user's own."""
    results, names = explanation.results, explanation.action_names
    titles = [described_method(result.method).title for result in results]
    others = [action for action in range(len(names)) if action != explanation.chosen]
    # A new size or title must not search again.
    answered: dict[int, Explanation] = {}

    def side_by_side(options: FigureOptions) -> Job[Figure]:
        chosen = replace(explanation, results=tuple(results[place] for place in options.ticked))
        return making_figure(world, agent, chosen, "methods", options=options)

    def targets(options: FigureOptions) -> Job[Figure]:
        chosen = [others[place] for place in options.ticked]
        if not chosen:
            raise InputError("Tick at least one action.")
        for target in chosen:
            if target not in answered:
                answered[target] = yield from for_target(world, agent, explanation, target, methods)
        return targets_figure(world, [answered[target] for target in chosen], options)

    rest = (action for action in others if action != explanation.target)
    likeliest = max(rest, key=explanation.policy.__getitem__, default=None)
    ticked = {explanation.target, likeliest if agent else None}
    choices = [
        FigureChoice(
            "Methods side by side",
            side_by_side,
            list(zip(titles, _ticked_at_first(explanation), strict=True)),
            [["Metric", *titles], *metric_rows(results)],
        ),
        FigureChoice("Several targets", targets, [(names[a], a in ticked) for a in others]),
    ]
    if any(result.actions for result in results):
        storyboard = partial(storyboard_figure, world, explanation)
        choices += [offer("Storyboard of the path", storyboard), _animation(world, explanation)]
    if replay is not None:
        tree = partial(tree_figure, world, explanation, replay.tree, replay.step)
        choices.append(offer("The search tree", tree))
    return choices


def _ticked_at_first(explanation: Explanation) -> list[bool]:
    """Every result but a second opinion that only repeats the first answer."""
    first = next(iter(explanation.results), None)
    return [
        result is first
        or not described_method(result.method).proves
        or (first is not None and (result.status, result.actions) != (first.status, first.actions))
        for result in explanation.results
    ]


def _animation(world: World, explanation: Explanation) -> FigureChoice:
    lead = path_result(explanation)
    others = [result for result in explanation.results if result is not lead]
    rival = next((r for r in others if r.counterfactual and not wording.is_path(r)), None)

    def make(options: FigureOptions) -> Job[Figure]:
        shown = replace(explanation, results=(lead, *(others[place] for place in options.ticked)))
        return making_figure(world, None, shown, "methods", animated=True, options=options)

    beside = [(f"Beside {described_method(r.method).title}", r is rival) for r in others]
    return FigureChoice("The path, animated", make, beside, animated=True)
