"""Answers side by side: those of the methods, the alternatives, and the ways that one can end."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF

from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.documents.results import Alternative, Result
from raccer.text import wording
from raccer.text.explanations import verdict
from raccer.text.headline import question
from raccer.text.metrics import plain_table
from raccer_explorer.explain.painting import badge, draw_endings, method_title
from raccer_explorer.explain.searches import Answer
from raccer_explorer.paint.layout import Moment, Slide, message_slide
from raccer_explorer.paint.pen import CENTRE, CHIP_HEIGHT, TOP_CENTRE, Pen, draw_message, text_width
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import BODY, LARGE, SMALL

KEY_METRICS = (0, 1, 3)
"""The rows of the plain table for the actions needed, the chance and the size of the change."""
MOST_COLUMNS, MOST_ENDINGS = 4, 4
HEADING, WORDS, ROW, GAP = 22, 36, 22, 14
WIDEST_COLUMN, FIGURES_WIDTH = 270, 150
SECONDS_AN_ACTION, LONGEST_WALK = 0.7, 9.0


class Column(NamedTuple):
    title: str
    picture: Callable[[Pen, QRectF, float], object]
    words: str
    cells: Sequence[str]
    method: str = ""
    """Whose colour it takes."""
    mark: Callable[[Pen], tuple[str, str] | None] = lambda _: None


def methods_slide(world: World, explanation: Explanation, answers: Sequence[Answer]) -> Slide:
    answers, presenter = answers[:MOST_COLUMNS], presenter_of(world)
    table = plain_table(world, [answer.values for answer in answers])
    rows = [table[place] for place in KEY_METRICS]

    def column(place: int, answer: Answer) -> Column:
        result, is_path = answer.result, wording.is_path(answer.result)
        ruling = verdict(explanation, result) if is_path else None

        def draw(pen: Pen, area: QRectF, position: float) -> None:
            if result.counterfactual is None:
                draw_message(pen, area, answer.title, answer.caption)
            elif is_path:
                _draw_way(
                    world, explanation, result, result.method, pen, area, position, answer.may_grow
                )
            else:
                colour = pen.theme.method(result.method)
                presenter.draw(pen, area, result.counterfactual, [explanation.state], colour)

        words = "" if result.counterfactual is None else answer.title if is_path else answer.caption
        cells = [row.texts[place] for row in rows]
        title = method_title(result.method)
        return Column(
            title, draw, words, cells, result.method, lambda pen: badge(pen.theme, result, ruling)
        )

    columns = [column(*each) for each in enumerate(answers)]
    paths = [answer.result for answer in answers if wording.is_path(answer.result)]
    return _side_by_side(world, explanation, [row.label for row in rows], columns, paths)


def alternatives_slide(world: World, explanation: Explanation, result: Result) -> Slide:
    if not result.actions:
        return _without_path(explanation, result, "alternatives")
    ways: list[Result | Alternative] = [result, *result.alternatives[: MOST_COLUMNS - 1]]
    columns = [
        Column(
            f"Alternative {place}" if place else "The answer",
            partial(_draw_way, world, explanation, way, result.method),
            wording.route(explanation.action_names, way.actions),
            [
                str(len(way.actions)),
                wording.short_percent(1 - (way.uncertainty or 0)),
                wording.short_percent(1 - (way.fidelity or 0)),
                f"{way.loss or 0:.2f}",
            ],
            result.method,
        )
        for place, way in enumerate(ways)
    ]
    labels = ("Actions needed", "Works", "Agent's own way", "Loss")
    return _side_by_side(world, explanation, labels, columns, ways)


def risk_slide(world: World, explanation: Explanation, result: Result) -> Slide:
    if not (result.actions and result.endings):
        return _without_path(explanation, result, "risk")
    endings = result.endings[:MOST_ENDINGS]
    aspect = presenter_of(world).aspect(explanation.state)

    def draw(pen: Pen, area: QRectF, moment: Moment) -> None:
        count = max(2, len(endings)) + 1
        width = min((area.width() - 30 * count) / count, (area.height() - 72) * aspect)
        band = QRectF(area.x(), 0, area.width(), width / aspect + 72)
        band.moveCenter(area.center())
        plan = QRectF(band.x(), band.y() + 26, width, width / aspect)
        above = QRectF(plan.x(), plan.top() - 24, width, 22)
        pen.text(above, "The path", pen.theme.method(result.method), BODY + 2, True, CENTRE)
        _draw_way(world, explanation, result, result.method, pen, plan, moment.position)
        route = wording.route(explanation.action_names, result.actions)
        pen.paragraph(
            QRectF(plan.x(), plan.bottom() + 5, width, 40), route, bold=True, align=TOP_CENTRE
        )
        divider = plan.right() + 30
        pen.line([QPointF(divider, band.top()), QPointF(divider, band.bottom())], pen.theme.border)
        band.setLeft(divider + 30)
        draw_endings(pen, band, world, explanation.state, explanation.target, endings)

    return _walking(explanation, draw, [result])


def _without_path(explanation: Explanation, result: Result, view: str) -> Slide:
    heading = f"There is no path, so there is no {view.removesuffix('s')} to show"
    return message_slide(heading, result.note)._replace(title=question(explanation))


def _draw_way(
    world: World,
    explanation: Explanation,
    way: Result | Alternative,
    method: str,
    pen: Pen,
    area: QRectF,
    position: float,
    may_grow: Sequence[int] = (),
) -> None:
    states, colour = (explanation.state, *way.path), pen.theme.method(method)
    position = min(position, len(way.path))
    presenter_of(world).draw_journey(
        pen, area, states, position, colour, way.actions, may_grow=may_grow
    )


def _walking(
    explanation: Explanation,
    draw: Callable[[Pen, QRectF, Moment], object],
    ways: Sequence[Result | Alternative],
) -> Slide:
    last = max((len(way.path) for way in ways), default=0)
    seconds = min(LONGEST_WALK, SECONDS_AN_ACTION * last)
    return Slide(question(explanation), draw, last, seconds, loops=True)


def _side_by_side(
    world: World,
    explanation: Explanation,
    labels: Sequence[str],
    columns: Sequence[Column],
    ways: Sequence[Result | Alternative],
) -> Slide:
    """The state that was asked about stands first, above the names of the metrics."""
    presenter = presenter_of(world)
    now = Column(
        "Now",
        lambda pen, area, _: presenter.draw(pen, area, explanation.state),
        f"It plays {explanation.action_names[explanation.chosen]}",
        labels,
    )

    def draw(pen: Pen, area: QRectF, moment: Moment) -> None:
        if len(columns) == 1:
            _draw_single(pen, area, now, columns[0], moment.position)
            return
        count = len(columns) + 1
        pitch = min(WIDEST_COLUMN, (area.width() + GAP) / count)
        left, width = area.center().x() - (count * pitch - GAP) / 2, count * pitch - GAP
        for row in range(len(labels)):
            y = area.bottom() - (row + 1) * ROW
            pen.line([QPointF(left, y), QPointF(left + width, y)], pen.theme.border)
        marked = any(column.mark(pen) for column in columns)
        for place, column in enumerate([now, *columns]):
            box = QRectF(left + place * pitch, area.y(), pitch - GAP, area.height())
            _draw_column(pen, box, column, moment.position, marked)

    return _walking(explanation, draw, ways)


def _draw_single(pen: Pen, area: QRectF, now: Column, column: Column, position: float) -> None:
    """With only one answer, its metrics stand beside it, and the pictures take the height."""
    width = (area.width() - FIGURES_WIDTH) / 2
    for place, each in enumerate((now, column)):
        box = QRectF(area.x() + place * width, area.y(), width - GAP, area.height())
        _draw_column(pen, box, each._replace(cells=(), mark=now.mark), position, marked=False)
    pitch = min(70.0, (area.height() - 2 * WORDS - HEADING) / len(column.cells))
    line = QRectF(area.right() - FIGURES_WIDTH, area.y() + HEADING + 8, FIGURES_WIDTH, 18)
    for label, cell in zip(now.cells, column.cells, strict=True):
        pen.text(line, label, pen.theme.muted, BODY + 1)
        pen.text(line.translated(0, 24), cell, None, LARGE + 7, True)
        line.translate(0, pitch)
    if mark := column.mark(pen):
        pen.chips(line, [mark])


def _draw_column(pen: Pen, area: QRectF, column: Column, position: float, marked: bool) -> None:
    colour = pen.theme.method(column.method) if column.method else None
    line = QRectF(area.x(), area.y(), area.width(), HEADING)
    pen.text(line, column.title, colour, BODY + 2, True, CENTRE)
    table_top = area.bottom() - ROW * len(column.cells)
    words = QRectF(area.x(), table_top - WORDS - marked * (CHIP_HEIGHT + 4), area.width(), WORDS)
    picture = QRectF(area.x(), line.bottom() + 2, area.width(), words.top() - line.bottom() - 6)
    column.picture(pen, picture, position)
    pen.paragraph(words, column.words, None, BODY + 2 * (not column.cells), align=TOP_CENTRE)
    if mark := column.mark(pen):
        width = min(area.width(), text_width(mark[0], SMALL, True) + 16)
        pen.chips(QRectF(area.center().x() - width / 2, words.bottom(), width, CHIP_HEIGHT), [mark])
    for row, cell in enumerate(column.cells):
        line = QRectF(area.x(), table_top + row * ROW, area.width(), ROW)
        ink = None if column.method else pen.theme.muted
        pen.text(line, cell, ink, BODY + 1, bool(column.method), CENTRE)
