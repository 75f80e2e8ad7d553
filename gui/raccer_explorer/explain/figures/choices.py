"""What "Export" offers for an explanation."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.text import wording
from raccer.text.metrics import metric_rows
from raccer.whynot.registry import Method, described_method
from raccer.whynot.tree import Replay
from raccer_explorer.explain.figures.layouts import targets_figure
from raccer_explorer.explain.figures.making import for_target, making_figure
from raccer_explorer.explain.figures.paths import path_result, storyboard_figure
from raccer_explorer.explain.figures.tree import tree_figure
from raccer_explorer.paint.layout import Figure, FigureChoice, FigureOptions, Layout, offer

PAPER = "The paper's eight metrics"


def explanation_choices(
    world: World,
    agent: Agent | None,
    explanation: Explanation,
    replay: Replay | None,
    methods: Sequence[Method] = (),
    on_screen: Collection[str] | None = None,
    remarks: str = "",
) -> list[FigureChoice]:
    """`replay` is the search on show, and `methods` are the user's own.

    The methods `on_screen` start ticked. `remarks` follow the answer's sentence.
    """
    results, names = explanation.results, explanation.action_names
    titles = [described_method(result.method).title for result in results]
    others = [action for action in range(len(names)) if action != explanation.chosen]
    # A new size or title must not search again.
    answered: dict[int, Explanation] = {}

    def side_by_side(options: FigureOptions) -> Job[Figure]:
        ticked = (result for place, result in enumerate(results) if place in options.ticked)
        chosen = replace(explanation, results=tuple(ticked))
        options = options._replace(paper_metrics=len(results) in options.ticked, remarks=remarks)
        return making_figure(world, agent, chosen, "methods", options=options)

    def targets(options: FigureOptions) -> Job[Figure]:
        chosen = [others[place] for place in options.ticked]
        if not chosen:
            raise InputError("Tick at least one action.")
        for target in chosen:
            if target not in answered:
                answered[target] = yield from for_target(world, agent, explanation, target, methods)
        return targets_figure(world, [answered[target] for target in chosen], options)

    def with_remarks(layout: Layout) -> Layout:
        return lambda options: layout(options._replace(remarks=remarks))

    rest = (action for action in others if action != explanation.target)
    likeliest = max(rest, key=explanation.policy.__getitem__, default=None)
    ticked = {explanation.target, likeliest if agent else None}
    choices = [
        FigureChoice(
            "Methods side by side",
            side_by_side,
            [*zip(titles, _ticked_at_first(results, on_screen), strict=True), (PAPER, False)],
            [["Metric", *titles], *metric_rows(results)],
        ),
        FigureChoice("Several targets", targets, [(names[a], a in ticked) for a in others]),
    ]
    if any(result.actions for result in results):
        storyboard = with_remarks(partial(storyboard_figure, world, explanation))
        choices += [offer("Storyboard of the path", storyboard), _animation(world, explanation)]
    if replay is not None:
        tree = partial(tree_figure, world, explanation, replay.tree, replay.step)
        choices.append(offer("The search tree", with_remarks(tree)))
    return choices


def _ticked_at_first(results: Sequence[Result], on_screen: Collection[str] | None) -> list[bool]:
    """A proof that there is no answer has no card, but is told on that of the failed search."""
    return [
        on_screen is None
        or result.method in on_screen
        or (result.status, results[0].status) == ("impossible", "not-found")
        for result in results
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
