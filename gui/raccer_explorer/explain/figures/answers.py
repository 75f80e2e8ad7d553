"""Answers side by side, as figures, animations and slides.

They are those of several methods or targets, a path's alternatives, its endings, or its steps.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, groupby, pairwise

from msgspec.structs import replace
from PySide6.QtCore import QRectF

from raccer.core.board import BoardWorld
from raccer.core.choices import action_text
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.documents.questions import own_text
from raccer.documents.results import EndState, Result
from raccer.text import headline, wording
from raccer.text.events import happenings
from raccer.text.explanations import NOTICEABLE_GAIN, verdict
from raccer.text.headline import player, question
from raccer.text.metrics import Row, paper_rows, plain_table, temperature_note
from raccer.whynot.registry import described_method
from raccer_explorer.explain.painting import Way, badge, step_words, way_numbers
from raccer_explorer.explain.searches import Answer, worded
from raccer_explorer.paint.board import Journey
from raccer_explorer.paint.layout import (
    Composed,
    Figure,
    FigureOptions,
    Moment,
    Part,
    Picture,
    Slide,
    beside,
    caption,
    message_slide,
    sheet,
    stack,
)
from raccer_explorer.paint.panels import Line, Observations, Panel, TimedPanels, panels
from raccer_explorer.paint.pen import CENTRE, Pen, draw_message
from raccer_explorer.paint.tables import Cell, metrics_table, table

ORIGINAL = "the original state"
KEY_ROWS = (0, 1, 3)
"""The rows of the plain table that a slide has room for."""
MOST_WAYS = 4
"""On a slide: methods, alternatives or endings."""
MOST_BOARDS, MOST_PICTURES = 23, 7
"""Steps in a storyboard. A longer path has several actions in a step."""
FRAMES_PER_ACTION, MOST_FRAMES = 8, 160
SECONDS_AN_ACTION, LONGEST_WALK = 0.7, 9.0


class NothingToDraw(InputError):
    def __init__(self, what: str, explanation: Explanation) -> None:
        reasons = [result.note for result in explanation.results[:1]]
        super().__init__(" ".join([f"There is no {what} to draw.", *reasons]))


def leading_result(explanation: Explanation) -> Result | None:
    """The first search that settles the question, which may be the second opinion."""
    paths = [r for r in explanation.results if wording.is_path(r)]
    settled = [r for r in paths if r.status in ("found", "impossible")]
    return next(iter([*settled, *explanation.results]), None)


def path_result(explanation: Explanation) -> Result:
    """A searched path if there is one, and otherwise the way to a generated state."""
    with_actions = [result for result in explanation.results if result.actions]
    if not with_actions:
        raise NothingToDraw("path", explanation)
    return next(filter(wording.is_path, with_actions), with_actions[0])


def _failed_first(explanation: Explanation) -> Result | None:
    """The first search's result, if it found nothing and a second opinion settled the question."""
    lead = leading_result(explanation)
    if lead is None or lead is (first := explanation.results[0]):
        return None
    return first if first.status == "not-found" and described_method(lead.method).proves else None


def answer_caption(world: World, explanation: Explanation, options: FigureOptions) -> Part:
    """Says whose answer it is, if the first search found none."""
    lead, failed = leading_result(explanation), _failed_first(explanation)
    sentence = headline.answer(world, explanation, lead) if lead else ""
    if lead and failed:
        first, second = (described_method(result.method).title for result in (failed, lead))
        sentence = f"{first} found no answer. {second}: {sentence}"
    return caption(f"{sentence} {options.remarks}".strip())


def _answers(world: World, explanation: Explanation) -> list[Answer]:
    """The second opinion takes the place of a search that found nothing."""
    results = explanation.results[_failed_first(explanation) is not None :]
    return [worded(world, explanation, result) for result in results]


def _seen(world: World, explanation: Explanation, results: Sequence[Result]) -> Observations:
    found = [result.counterfactual for result in results if result.counterfactual]
    return Observations(world, [explanation.state, *found])


def _original(seen: Observations, explanation: Explanation) -> Panel:
    state, chosen = explanation.state, explanation.chosen_name
    return Panel("Original", seen.picture(state), f"It plays {chosen}", lines=seen.lines(state))


def _message(title: str, text: str = "") -> Picture:
    def draw(pen: Pen, area: QRectF) -> None:
        draw_message(pen, area, title, text, pen.theme.muted)

    return draw


def _way_panel(
    seen: Observations,
    explanation: Explanation,
    way: Way,
    colour: str,
    position: float,
    may_grow: Sequence[int] = (),
) -> Panel:
    states, position = (explanation.state, *way.path), min(position, len(way.path))
    picture = seen.journey(Journey(states, position, way.actions, may_grow), colour)
    route, lines = (
        wording.way(explanation, way.actions),
        seen.lines(states[round(position)], states[0]),
    )
    # A route alone would read as what the agent plays there.
    return Panel("", picture, route, wording.promise(explanation, way), colour, lines)


def _answer_panel(seen: Observations, answer: Answer, position: float = math.inf) -> Panel:
    result, start = answer.result, answer.question.state
    method, found = described_method(result.method), result.counterfactual
    if found is None:
        # In an older document, the note of a failed search ends in advice for its user.
        reason = answer.sentence if result.status == "not-found" else result.note
        title = answer.title if seen.aspect is None else ""
        return Panel(method.title, _message(answer.title), title, reason, method.colour)
    if wording.is_path(result):
        way = _way_panel(seen, answer.question, result, method.colour, position, answer.may_grow)
        return way._replace(title=method.title)
    picture, lines = seen.picture(found, start, method.colour), seen.lines(found, start)
    return Panel(method.title, picture, answer.title, answer.caption, method.colour, lines)


def _detailed(seen: Observations, answer: Answer) -> Panel:
    """With its whole sentence."""
    panel, result = _answer_panel(seen, answer), answer.result
    if result.counterfactual is None:
        return panel
    words = wording.sentence(seen.world, answer.question, result)
    unfinished = wording.BEST_SO_FAR if result.unfinished else ""
    return panel._replace(caption=f"{words} {unfinished}".strip())


def _brief(seen: Observations, answer: Answer, position: float = math.inf) -> Panel:
    """For a slide, whose title says already what a generated state would make the agent play."""
    panel, result = _answer_panel(seen, answer, position), answer.result
    return panel._replace(headline="") if result.valid and result.gives == "state" else panel


def _least_width(seen: Observations, shown: Sequence[Panel]) -> float:
    """Three boards fill one row of a column, where two and one would leave a hole."""
    return 90 if len(shown) == 3 and seen.is_board else 125


def _compared(
    seen: Observations, shown: Sequence[Panel], results: Sequence[Result], rows: Sequence[Row]
) -> Part:
    """The original and the answers, with a column of `rows` for each answer."""
    numbers = metrics_table([described_method(result.method) for result in results], rows)

    def lay_out(options: FigureOptions) -> Figure:
        size, least = options.size, _least_width(seen, shown)
        if not rows:
            body = panels(shown, seen.aspect, least)
        elif len(shown) == 2 and not size.is_narrow and (seen.aspect or 1) < 2:
            body = beside(panels(shown, seen.aspect, least), table(numbers), 0.72)
        elif len(shown) > 3 and seen.is_board and size.height is not None:
            body = _large_boards(seen, shown, rows if options.keeps("table") else ())
        elif len(shown) == 4 and seen.is_board and size.is_narrow:
            # Two rows of boards, each above its words, would fill most of a paper's column.
            titles = ["Original", *(described_method(r.method).short_title for r in results)]
            bare = [
                Panel(t, p.picture, colour=p.colour) for t, p in zip(titles, shown, strict=True)
            ]
            words = [
                caption(f"{title}: {panel.headline} {panel.caption}".replace(":  ", ": "))
                for title, panel in zip(titles, shown, strict=True)
                if panel.caption
            ]
            body = stack(panels(bare, seen.aspect, 65, numbers=numbers), *words, gap=4)
        else:
            body = panels(shown, seen.aspect, least, numbers=numbers)
        return body.lay_out(options)

    return Part(lay_out, 1)


def _large_boards(seen: Observations, shown: Sequence[Panel], rows: Sequence[Row]) -> Part:
    """No more than three fit across a slide at half its height, so three answers stand alone."""
    original, *answers = shown
    listed = [
        panel._replace(lines=[Line(row.label, row.texts[place]) for row in rows])
        for place, panel in enumerate(answers)
    ]
    return panels(listed if len(listed) == 3 else [original, *listed], seen.aspect)


def _filled(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if set(row.texts) - {"–"}]


def methods_figure(world: World, explanation: Explanation, options: FigureOptions) -> Figure:
    answers, size = _answers(world, explanation), options.size
    results = [answer.result for answer in answers]
    seen, on_paper = _seen(world, explanation, results), size.height is None
    shown = [_original(seen, explanation)]
    for answer in answers:
        is_brief = not on_paper and answer.result.gives == "state"
        shown.append(_brief(seen, answer) if is_brief else _detailed(seen, answer))
    rows = plain_table(world, [answer.values for answer in answers])
    rows = _filled(paper_rows(results) if options.paper_metrics else rows)
    notes = []
    if options.table and rows:
        ruling = verdict(replace(explanation, results=tuple(results)), results[0])
        if ruling and ruling.kind == "open" and (ruling.gain or 0) > NOTICEABLE_GAIN:
            notes.append(ruling.reason)
        if on_paper and not size.is_narrow:
            notes += [f"{row.label}: {row.meaning[0].lower()}{row.meaning[1:]}" for row in rows]
        if on_paper and any(result.actions for result in results):
            notes.append(temperature_note(explanation.settings.temperature))
    body = seen.keyed(_compared(seen, shown, results, rows), ORIGINAL, " ".join(notes))
    return sheet(options, question(explanation), answer_caption(world, explanation, options), body)


def targets_figure(
    world: World, explanations: Sequence[Explanation], options: FigureOptions
) -> Figure:
    """One state, and the leading result of each explanation of it."""
    first = explanations[0]
    leads = [(each, result) for each in explanations if (result := leading_result(each))]
    seen = _seen(world, first, [result for _, result in leads])
    shown = [_original(seen, first)]
    for each, result in leads:
        panel = _detailed(seen, worded(world, each, result))
        words = panel.caption if result is each.results[0] else f"{panel.caption} ({panel.title})"
        heading = f"Why not {each.target_name}?"
        shown.append(panel._replace(title=heading, caption=words))
    title = (
        f"{player(first)} plays {action_text(first.choices, first.action)}. Why not another action?"
    )
    body = panels(shown, seen.aspect, _least_width(seen, shown))
    return sheet(options, title, seen.keyed(body, ORIGINAL))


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
    result = path_result(explanation)
    states, size = (explanation.state, *result.path), options.size
    is_board, colour = isinstance(world, BoardWorld), described_method(result.method).colour
    fewer = size.is_narrow or size.height is not None
    ends = step_ends(result.actions, MOST_BOARDS if is_board else MOST_PICTURES - 2 * fewer)
    seen = Observations(world, [states[done] for done in (0, *ends)])
    shown = [_original(seen, explanation)._replace(title="Start")]
    plays = f"It plays {explanation.target_name}" if result.valid else ""
    for start, end in pairwise([0, *ends]):
        actions, single = result.actions[start:end], end == start + 1
        shown.append(
            Panel(
                f"{end if single else f'{start + 1}–{end}'}. {wording.way(explanation, actions)}",
                seen.journey(Journey(states[start : end + 1], len(actions), actions), colour),
                plays if end == ends[-1] else "",
                happenings(world, states[start], actions[0], states[end]) if single else "",
                colour,
                seen.lines(states[end], states[start]),
            )
        )
    least_width = 125 if not is_board else 68 if size.is_narrow and len(shown) > 9 else 84
    body = seen.keyed(panels(shown, seen.aspect, least_width), "the step before")
    return sheet(options, question(explanation), answer_caption(world, explanation, options), body)


def path_animation(world: World, explanation: Explanation, options: FigureOptions) -> Figure:
    """Every result has a panel. The paths play together, and the states stand still."""
    answers, lead = _answers(world, explanation), path_result(explanation)
    results = [answer.result for answer in answers]
    moving = [r for r in results if r is lead or (r.actions and wording.is_path(r))]
    states = [state for r in results for state in (*r.path, r.counterfactual) if state]
    seen = Observations(world, [explanation.state, *states])
    alone = len(results) == 1 and options.size.is_narrow
    original = [] if alone else [_original(seen, explanation)]
    still = [_detailed(seen, answer) for answer in answers]

    def at(position: float) -> list[Panel]:
        return original + [
            _playing(seen, explanation, result, panel, position) if result in moving else panel
            for result, panel in zip(results, still, strict=True)
        ]

    count = max(len(result.actions) for result in moving)
    # Pieces glide from cell to cell. A world's own pictures exist only at whole steps.
    between = max(1, min(FRAMES_PER_ACTION, MOST_FRAMES // count)) if seen.is_board else 1
    moments: list[TimedPanels] = []
    for tick in range(count * between):
        pause = 900 if tick == 0 else 40 if tick % between else 500 if between > 1 else 250
        moments.append((at(tick / between), pause))
    moments.append((at(count), 2500))
    body = panels(at(count), seen.aspect, moments=moments, largest=280)
    return sheet(options, question(explanation), seen.keyed(body, ORIGINAL))


def _playing(
    seen: Observations, explanation: Explanation, result: Result, final: Panel, position: float
) -> Panel:
    if position >= len(result.actions):
        return final
    journey = Journey((explanation.state, *result.path), position, result.actions)
    step = math.ceil(position)
    words, happened = step_words(seen.world, explanation, journey, step) if step else ("Start", "")
    way = _way_panel(seen, explanation, result, final.colour, position)
    return way._replace(title=final.title, headline=words, caption=happened)


def methods_slide(world: World, explanation: Explanation, answers: Sequence[Answer]) -> Slide:
    """It never calls the world."""
    answers = answers[:MOST_WAYS]
    results = [answer.result for answer in answers]
    plain = plain_table(world, [answer.values for answer in answers])
    rows = _filled([plain[place] for place in KEY_ROWS])
    marks = [badge(r, verdict(explanation, r) if wording.is_path(r) else None) for r in results]

    def at(moment: Moment) -> Part:
        seen = _seen(world, explanation, results)
        shown = [
            _brief(seen, answer, moment.position)._replace(badge=mark and Cell(*mark))
            for answer, mark in zip(answers, marks, strict=True)
        ]
        return _compared(seen, [_original(seen, explanation), *shown], results, rows)

    return _walking(explanation, at, [result for result in results if wording.is_path(result)])


def alternatives_slide(world: World, explanation: Explanation, result: Result) -> Slide:
    if not result.actions:
        return _without_path(explanation, result, "alternative")
    ways: list[Way] = [result, *result.alternatives[: MOST_WAYS - 1]]
    colour = described_method(result.method).colour

    def at(moment: Moment) -> Part:
        seen = Observations(world, [explanation.state, *(way.path[-1] for way in ways)])
        shown = [
            _way_panel(seen, explanation, way, colour, moment.position)._replace(
                title=f"Alternative {place}" if place else "The answer",
                caption=wording.advantages(way, result) or wording.promise(explanation, way),
                lines=[Line(*each) for each in way_numbers(way).items()],
            )
            for place, way in enumerate(ways)
        ]
        return panels(shown, seen.aspect)

    return _walking(explanation, at, ways)


def risk_slide(world: World, explanation: Explanation, result: Result) -> Slide:
    if not (result.actions and result.endings):
        return _without_path(explanation, result, "risk")
    return _walking(explanation, partial(endings, world, explanation, result), [result])


def endings(world: World, explanation: Explanation, result: Result, moment: Moment | None) -> Part:
    """The likeliest ways that a path turns out. At a `moment`, they stand beside it as it plays."""
    likeliest = result.endings[: MOST_WAYS + (moment is None)]
    seen = Observations(world, [explanation.state, *(end.state for end in likeliest if end.state)])
    shown = [_ending(seen, explanation, ending) for ending in likeliest]
    if moment is not None:
        colour = described_method(result.method).colour
        path = _way_panel(seen, explanation, result, colour, moment.position)
        shown.insert(0, path._replace(title="The path", caption=""))
    others = "No other ending was found." if len(likeliest) == 1 else ""
    if (rest := 1 - sum(ending.chance for ending in likeliest)) > 1e-6:
        others = f"All other endings: {wording.percent(rest)}"
    return stack(panels(shown, seen.aspect), caption(others, True, CENTRE))


def _ending(seen: Observations, explanation: Explanation, ending: EndState) -> Panel:
    chance, start = f"{wording.percent(ending.chance)} of the time", explanation.state
    if ending.state is None or ending.action is None:
        return Panel(chance, _message("", "The episode ends on the way."), "✕ no action", "", "bad")
    sign, colour = ("✓", "good") if explanation.is_met(ending.action) else ("✕", "bad")
    plays = f"{sign} plays {own_text(explanation.choices, ending.action, explanation.goal)}"
    picture = seen.picture(ending.state, start, colour)
    return Panel(chance, picture, plays, "", colour, seen.lines(ending.state, start))


def _without_path(explanation: Explanation, result: Result, what: str) -> Slide:
    heading = f"There is no path, so there is no {what} to show"
    return message_slide(heading, result.note)._replace(title=question(explanation))


def _walking(
    explanation: Explanation, parts: Callable[[Moment], Part], ways: Sequence[Way]
) -> Slide:
    last = max((len(way.path) for way in ways), default=0)
    seconds = min(LONGEST_WALK, SECONDS_AN_ACTION * last)
    return Slide(question(explanation), Composed(parts), last, seconds, loops=True)
