"""An answer's path: as a storyboard, and as an animation beside the other methods' answers."""

import math
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise

from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.text import wording
from raccer.text.events import happenings
from raccer.text.headline import question
from raccer_explorer.explain.figures.layouts import (
    NothingToDraw,
    answer_caption,
    answer_panel,
    fact_panel,
    key_of,
    without_failed_first,
    worded,
)
from raccer_explorer.explain.figures.observations import Observations
from raccer_explorer.paint.layout import Figure, FigureOptions, Moment, caption, sheet
from raccer_explorer.paint.panels import Panel, panels

MOST_BOARDS = 23
MOST_PICTURES = 7
"""Steps in a storyboard. A longer path has several actions in a step."""
FRAMES_PER_ACTION = 8
MOST_FRAMES = 160


def path_result(explanation: Explanation) -> Result:
    """A searched path if there is one, and otherwise the way to a generated state."""
    with_actions = [result for result in explanation.results if result.actions]
    if not with_actions:
        raise NothingToDraw("path", explanation)
    return next(filter(wording.is_path, with_actions), with_actions[0])


def step_ends(actions: Sequence[int], most: int) -> list[int]:
    """How many actions are done in each panel. If not all fit, a repeated action is one step."""
    if len(actions) <= most:
        return list(range(1, len(actions) + 1))
    ends = list(accumulate(len(list(run)) for _, run in groupby(actions)))
    if len(ends) > most:
        return [ends[math.ceil(len(ends) * step / most) - 1] for step in range(1, most + 1)]
    # A path of one or two held actions still shows its course.
    while len(ends) < min(3, most):
        start, end = max(pairwise([0, *ends]), key=lambda span: span[1] - span[0])
        ends = sorted([*ends, (start + end) // 2])
    return ends


def storyboard_figure(world: World, explanation: Explanation, options: FigureOptions) -> Figure:
    explanation = worded(explanation)
    result, names = path_result(explanation), explanation.action_names
    states, size = (explanation.state, *result.path), options.size
    is_board = Observations(world, states[:1]).presenter.board is not None
    fewer = size.is_narrow or size.height is not None
    ends = step_ends(result.actions, MOST_BOARDS if is_board else MOST_PICTURES - 2 * fewer)
    seen = Observations(world, [states[done] for done in (0, *ends)])
    shown = [fact_panel(seen, explanation)._replace(title="Start")]
    for start, end in pairwise([0, *ends]):
        actions, single = result.actions[start:end], end == start + 1
        shown.append(
            Panel(
                f"{end if single else f'{start + 1}–{end}'}. {wording.route(names, actions)}",
                seen.journey(states[start : end + 1], actions, len(actions), result.method),
                f"It plays {names[explanation.target]}" if end == ends[-1] and result.valid else "",
                happenings(world, states[start], actions[0], states[end]) if single else "",
                result.method,
                seen.lines(states[end], states[start]),
            )
        )
    least_width = 125 if not is_board else 68 if size.is_narrow and len(shown) > 9 else 84
    return sheet(
        options,
        question(explanation),
        answer_caption(world, explanation, options),
        panels(shown, seen.aspect, least_width),
        caption(seen.key("the step before", paths=True), muted=True),
    )


def path_animation(world: World, explanation: Explanation, options: FigureOptions) -> Figure:
    """Every result has a panel. The paths play together, and the states stand still."""
    explanation = without_failed_first(worded(explanation))
    lead, results = path_result(explanation), explanation.results
    moving = [r for r in results if r is lead or (r.actions and wording.is_path(r))]
    states = [state for r in results for state in (*r.path, r.counterfactual) if state]
    seen = Observations(world, [explanation.state, *states])
    alone = len(results) == 1 and options.size.is_narrow
    fact = [] if alone else [fact_panel(seen, explanation)]
    still = [answer_panel(seen, explanation, result) for result in results]

    def at(position: float) -> list[Panel]:
        return fact + [
            _playing(seen, explanation, result, panel, position) if result in moving else panel
            for result, panel in zip(results, still, strict=True)
        ]

    count = max(len(result.actions) for result in moving)
    # Pieces glide from cell to cell. A world's own pictures exist only at whole steps.
    between = max(1, min(FRAMES_PER_ACTION, MOST_FRAMES // count)) if seen.presenter.board else 1
    moments: list[Moment] = []
    for tick in range(count * between):
        pause = 900 if tick == 0 else 40 if tick % between else 500 if between > 1 else 250
        moments.append((at(tick / between), pause))
    moments.append((at(count), 2500))
    body = panels(at(count), seen.aspect, moments=moments, largest=280)
    return sheet(
        options, question(explanation), body, key_of(seen, [(explanation, r) for r in results])
    )


def _playing(
    seen: Observations, explanation: Explanation, result: Result, final: Panel, position: float
) -> Panel:
    if position >= len(result.actions):
        return final
    states, step = (explanation.state, *result.path), math.ceil(position)
    headline, happened = "Start", ""
    if step:
        action = result.actions[step - 1]
        headline = f"{step} of {len(result.actions)}: {explanation.action_names[action]}"
        happened = happenings(seen.world, states[step - 1], action, states[step])
    return final._replace(
        picture=seen.journey(states, result.actions, position, result.method),
        headline=headline,
        caption=happened,
        lines=seen.lines(states[step], states[0]),
    )
