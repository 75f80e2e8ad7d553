"""From an explanation to its figures and slides, searching again for what it does not hold."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from raccer.api.demos import question_page
from raccer.api.explaining import answering, asking_again, explaining, growing, second_opinion_for
from raccer.api.reopening import Subject
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, as_job
from raccer.core.world import World
from raccer.documents.demos import QUESTION_VIEWS, View
from raccer.documents.explanations import Explanation
from raccer.text import wording
from raccer.text.metrics import metric_rows
from raccer.whynot.problem import Problem
from raccer.whynot.registry import DEFAULT_METHOD, Method, available_methods, described_method
from raccer.whynot.tree import Replay, SearchTree
from raccer_explorer.explain.figures.answers import (
    NothingToDraw,
    alternatives_slide,
    methods_figure,
    methods_slide,
    path_animation,
    path_result,
    risk_slide,
    storyboard_figure,
    targets_figure,
)
from raccer_explorer.explain.figures.tree import search_slide, tree_figure
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.searches import Answer
from raccer_explorer.paint.layout import (
    Figure,
    FigureChoice,
    FigureOptions,
    Layout,
    Slide,
    offer,
)
from raccer_explorer.shell.workspace import AppState, Shown

GROWING_TREE = "The search tree, growing"
LAYOUTS = ("methods", "targets", "storyboard", "tree")


def making_figure(
    world: World,
    agent: Agent | None,
    explanation: Explanation,
    layout: str,
    targets: Sequence[int | str],
    animated: bool,
    options: FigureOptions,
    methods: Sequence[Method] = (),
) -> Job[Figure]:
    """`agent` is None if it is missing. `methods` are the user's own, to search again with.

    An animation shows the tree growing, or the path: with the layout `methods` beside the other
    answers, and otherwise alone.
    """
    if layout == "tree":
        method = next((m for m in _used(explanation, methods) if m.grows_tree), DEFAULT_METHOD)
        tree = yield from growing((yield from _asking(world, agent, explanation)), method)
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
    others = _other_targets(explanation) if agent else [explanation.target]
    explanations = []
    for target in dict.fromkeys(targets or others):
        explanations.append((yield from _for_target(world, agent, explanation, target, methods)))
    return targets_figure(world, explanations or [explanation], options)


def _other_targets(explanation: Explanation) -> list[int | str]:
    """Every action but the agent's. Conditions on parts cannot be listed, so only the one asked."""
    if explanation.parts is not None:
        return [explanation.target]
    return [each for each in range(len(explanation.action_names)) if each != explanation.chosen]


def _for_target(
    world: World,
    agent: Agent | None,
    explanation: Explanation,
    target: int | str,
    methods: Sequence[Method],
) -> Job[Explanation]:
    """The same question about another action, answered by the explanation's first method."""
    if target != explanation.target or not explanation.results:
        problem = yield from _asking(world, agent, replace(explanation, target=target))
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
    problem = yield from _asking(world, agent, explanation)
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


def _asking(world: World, agent: Agent | None, explanation: Explanation) -> Job[Problem]:
    if agent is None or agent.checksum != explanation.agent.checksum:
        raise InputError(
            f"This figure needs a new search, and the agent {explanation.agent.name} is missing "
            "or has changed."
        )
    return asking_again(world, agent, explanation)


PAPER = "The paper's eight metrics"


def explanation_choices(
    world: World,
    agent: Agent | None,
    explanation: Explanation,
    replay: Replay | None,
    methods: Sequence[Method],
    on_screen: Collection[str],
    remarks: str,
) -> list[FigureChoice]:
    """`replay` is the search on show, and `methods` are the user's own.

    The methods `on_screen` start ticked. `remarks` follow the answer's sentence.
    """
    results, names = explanation.results, explanation.action_names
    titles = [described_method(result.method).title for result in results]
    others = [action for action in range(len(names)) if action != explanation.chosen]
    # A new size or title must not search again.
    answered: dict[int | str, Explanation] = {}

    def side_by_side(options: FigureOptions) -> Job[Figure]:
        ticked = (result for place, result in enumerate(results) if place in options.ticked)
        chosen = replace(explanation, results=tuple(ticked))
        options = options._replace(paper_metrics=len(results) in options.ticked, remarks=remarks)
        return as_job(partial(methods_figure, world, chosen, options))

    def targets(options: FigureOptions) -> Job[Figure]:
        chosen = [others[place] for place in options.ticked]
        if not chosen:
            raise InputError("Tick at least one action.")
        for target in chosen:
            if target not in answered:
                answered[target] = yield from _for_target(
                    world, agent, explanation, target, methods
                )
        return targets_figure(world, [answered[target] for target in chosen], options)

    def with_remarks(layout: Layout) -> Layout:
        return lambda options: layout(options._replace(remarks=remarks))

    rest = (action for action in others if action != explanation.target)
    likeliest = max(rest, key=explanation.policy.__getitem__, default=None)
    ticked = {explanation.target, likeliest if agent else None}
    # A proof that there is no answer has no card, but is told on that of the failed search.
    shown = [
        result.method in on_screen
        or (result.status, results[0].status) == ("impossible", "not-found")
        for result in results
    ]
    choices = [
        FigureChoice(
            "Methods side by side",
            side_by_side,
            [*zip(titles, shown, strict=True), (PAPER, False)],
            [["Metric", *titles], *metric_rows(results)],
        ),
    ]
    if explanation.parts is None:
        listed = [(names[action], action in ticked) for action in others]
        choices.append(FigureChoice("Several targets", targets, listed))
    if any(result.actions for result in results):
        storyboard = with_remarks(partial(storyboard_figure, world, explanation))
        choices += [offer("Storyboard of the path", storyboard), _animation(world, explanation)]
    if replay is not None:
        tree = partial(tree_figure, world, explanation, replay.tree, replay.step)
        growing_tree = partial(tree_figure, world, explanation, replay.tree, None)
        choices.append(offer("The search tree", with_remarks(tree)))
        choices.append(offer(GROWING_TREE, with_remarks(growing_tree), animated=True))
    return choices


def _animation(world: World, explanation: Explanation) -> FigureChoice:
    lead = path_result(explanation)
    others = [result for result in explanation.results if result is not lead]
    rival = next((r for r in others if r.counterfactual and not wording.is_path(r)), None)

    def make(options: FigureOptions) -> Job[Figure]:
        shown = replace(explanation, results=(lead, *(others[place] for place in options.ticked)))
        return as_job(partial(path_animation, world, shown, options))

    beside = [(f"Beside {described_method(r.method).title}", r is rival) for r in others]
    return FigureChoice("The path, animated", make, beside, animated=True)


def question_slide(
    view: View,
    world: World,
    explanation: Explanation,
    answers: Sequence[Answer],
    tree: SearchTree | None,
) -> Slide:
    """`answers` are those to show, the leading one first. They stand in for a missing tree."""
    if view == "search" and tree is not None:
        return search_slide(world, explanation, tree)
    if view in ("search", "methods") or not answers:
        return methods_slide(world, explanation, answers)
    paths = [answer.result for answer in answers if answer.result.gives == "path"]
    result = next((each for each in paths if each.actions), answers[0].result)
    slide = alternatives_slide if view == "alternatives" else risk_slide
    return slide(world, explanation, result)


def shown_question(app: AppState, inquiry: Inquiry, wanted: str) -> Shown | None:
    """`wanted` is one of the views of a question."""
    stage, playback = app.stage, inquiry.playback
    explanation, replay = inquiry.explanation(), inquiry.current_replay
    answers = [each for name in inquiry.shown_methods if (each := inquiry.answer(name).current)]
    if explanation is None or not (answers or replay):
        return None
    views = [view for view in QUESTION_VIEWS if view != "search" or replay is not None]
    view = next((each for each in views if each == wanted), views[0])
    tree, stepping = replay.tree if replay else None, view == "search" and playback.stepping
    step = replay.step if replay and stepping else None
    playing = view != "search" or (playback.playing and playback.finished and not stepping)
    page = None
    if inquiry.revealed:
        methods = [name for name in inquiry.shown_methods if name in inquiry.results]
        page = question_page(view, explanation, methods)
        page = replace(page, step=step, playing=playing, caption="" if stepping else "$answer")
    told = inquiry.headline_answer().current or next(iter(answers), None)
    return Shown(
        question_slide(view, stage.world, explanation, answers, tree),
        page,
        told.sentence if told and view != "search" else "",
        step,
        playing,
        Subject(stage.world, stage.agent),
        tree if inquiry.revealed else None,
        [*views[views.index(view) :], *views[: views.index(view)]],
        playback.seek if view == "search" else None,
        "Methods that are still at work are not on it." * inquiry.running,
    )
