"""A method's answer as a card, and several answers' metrics as a table."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF

from raccer.api.methods import METHODS
from raccer.core.results import Result
from raccer.core.world import World
from raccer.formats.documents import Explanation
from raccer.reporting import wording
from raccer.reporting.metrics import METRICS
from raccer.reporting.verdict import verdict
from raccer_explorer.drawing.pen import CENTRE, RIGHT, TOP_CENTRE, Pen, text_height, text_width
from raccer_explorer.drawing.states import draw_journey, draw_state
from raccer_explorer.theme import BODY, SMALL, Theme

NO_AGENT = ("No agent yet", "Open or train one from the Agent list above.")


def method_title(method: str, short: bool = False) -> str:
    """A document may name a method that this release does not know."""
    known = METHODS.get(method)
    return method if known is None else known.short_title if short else known.title


def draw_counterfactual(
    pen: Pen, area: QRectF, world: World, explanation: Explanation, result: Result
) -> None:
    """The state that a method found, with the way there if it searched for one."""
    colour = pen.theme.method(result.method)
    if result.counterfactual is None:
        draw_message(pen, area, wording.headline(explanation, result), "", pen.theme.muted)
    elif wording.is_path(result):
        states = (explanation.state, *result.path)
        draw_journey(pen, area, world, states, len(result.path), colour)
    else:
        draw_state(pen, area, world, result.counterfactual, [explanation.state], colour)


def draw_message(pen: Pen, area: QRectF, title: str, text: str, colour: str | None = None) -> None:
    """What stands in for a result: a heading and some advice, centred on a quiet ground."""
    pen.box(area, pen.theme.tint(pen.theme.faint, 0.12), radius=8)
    inner = area.adjusted(10, 8, -10, -8)
    title_height = text_height(title, inner.width(), BODY + 1, True) + (6 if title and text else 0)
    height = min(inner.height(), title_height + text_height(text, inner.width(), SMALL))
    inner.adjust(0, (inner.height() - height) / 2, 0, 0)
    pen.paragraph(inner, title, colour, BODY + 1, True, TOP_CENTRE)
    below = inner.adjusted(0, title_height, 0, 0)
    pen.paragraph(below, text, pen.theme.muted, SMALL, align=TOP_CENTRE)


def badges(theme: Theme, explanation: Explanation, result: Result) -> list[tuple[str, str]]:
    """(text, colour) of what a reader should know at a glance."""

    def badge(good: bool | None, yes: str, no: str) -> tuple[str, str]:
        return (f"✓ {yes}", theme.good) if good else (f"✕ {no}", theme.bad)

    if result.status != "found":
        return []
    marks = [badge(result.valid, "valid", "not valid")]
    if wording.is_path(result):
        ruling = verdict(explanation, result)
        if ruling is not None and ruling.kind == "best":
            marks.append((f"✓ {ruling.label}", theme.good))
        elif ruling is not None and ruling.kind == "open":
            marks.append((ruling.label, theme.muted))
    elif result.realistic and result.valid and result.reachability and not result.actions:
        marks.append(badge(False, "", "unreachable"))
    elif result.realistic is not None:
        marks.append(badge(result.realistic, "realistic", "unrealistic"))
    return marks


def metric_row(area: QRectF, row: int) -> QRectF:
    """Row 0 is the header."""
    height = area.height() / (len(METRICS) + 1)
    return QRectF(area.left(), area.top() + row * height, area.width(), height)


def draw_metrics(
    pen: Pen, area: QRectF, methods: Sequence[str], results: Sequence[Result | None]
) -> None:
    """A narrow table with a header, for the window."""
    titles = [method_title(method, short=True) for method in methods]
    labels = max(text_width(metric.label, SMALL) for metric in METRICS) + 2
    needs = [max(text_width(title, SMALL, True), 30) + 7 for title in titles]
    scale = min(1.0, area.width() / (labels + sum(needs)))
    area_in_scale = QRectF(0, 0, area.width() / scale, area.height() / scale)
    spare = (area_in_scale.width() - labels - sum(needs)) / max(1, len(needs))
    edges = [labels + sum(needs[:count]) + spare * count for count in range(len(needs) + 1)]
    with pen.moved(area.topLeft(), scale):
        header = metric_row(area_in_scale, 0)
        for column, (method, title) in enumerate(zip(methods, titles, strict=True)):
            cell = QRectF(edges[column], 0, edges[column + 1] - edges[column], header.height())
            pen.text(cell, title, pen.theme.method(method), SMALL, True, RIGHT)
        draw_metric_rows(pen, area_in_scale.adjusted(0, header.height(), 0, 0), results, edges)


def draw_metric_rows(
    pen: Pen,
    area: QRectF,
    results: Sequence[Result | None],
    edges: Sequence[float],
    size: int = SMALL,
    centred: bool = False,
) -> None:
    """`edges` are where the results' columns start and end. The best of a row is bold."""
    height = area.height() / len(METRICS)
    for row, metric in enumerate(METRICS):
        top = area.top() + row * height
        pen.line([QPointF(area.left(), top), QPointF(area.right(), top)], pen.theme.border)
        label = QRectF(area.left(), top, edges[0] - area.left(), height)
        pen.text(label, metric.label, pen.theme.muted, size)
        for column, (result, leads) in enumerate(
            zip(results, metric.leaders(results), strict=True)
        ):
            cell = QRectF(edges[column], top, edges[column + 1] - edges[column], height)
            text = metric.text(result)
            colour = pen.theme.bad if text == "no" else None
            pen.text(cell, text, colour, size, leads, CENTRE if centred else RIGHT)
