"""A painter with a theme, and the few marks that every drawing is made of."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFontMetricsF, QPainter, QPainterPath, QPen, QPolygonF

from raccer_explorer.paint.theme import BODY, SMALL, Theme, font

_ALIGN = Qt.AlignmentFlag
LEFT = _ALIGN.AlignLeft | _ALIGN.AlignVCenter
RIGHT = _ALIGN.AlignRight | _ALIGN.AlignVCenter
CENTRE = _ALIGN.AlignCenter
TOP_LEFT = _ALIGN.AlignLeft | _ALIGN.AlignTop
TOP_CENTRE = _ALIGN.AlignHCenter | _ALIGN.AlignTop
SMALLEST_TYPE = 10
CHIP_HEIGHT = 21
DIMMED_OPACITY = 0.35
_WRAP = Qt.TextFlag.TextWordWrap.value
_ONE_LINE = Qt.TextFlag.TextSingleLine.value | Qt.TextFlag.TextDontClip.value


@cache
def _metrics(size: int, bold: bool) -> QFontMetricsF:
    return QFontMetricsF(font(size, bold))


@lru_cache(maxsize=512)
def _brush(colour: str | None) -> QBrush:
    return QBrush(QColor(colour)) if colour else QBrush()


@lru_cache(maxsize=512)
def _stroke(colour: str | None, width: float = 1, dashed: bool = False) -> QPen:
    if colour is None:
        return QPen(Qt.PenStyle.NoPen)
    style = Qt.PenStyle.DotLine if dashed else Qt.PenStyle.SolidLine
    return QPen(_brush(colour), width, style, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin)


@lru_cache(maxsize=4096)
def text_width(text: str, size: int = BODY, bold: bool = False) -> float:
    return _metrics(size, bold).horizontalAdvance(text)


@lru_cache(maxsize=1024)
def text_height(text: str, width: float, size: int = BODY, bold: bool = False) -> float:
    """Of wrapped text."""
    if not text:
        return 0.0
    room = QRectF(0, 0, width, 1e6)
    return _metrics(size, bold).boundingRect(room, _WRAP, _unbroken_counts(text)).height()


def _unbroken_counts(text: str) -> str:
    """No line may break between an action and its count."""
    return text.replace(" ×", "\N{NO-BREAK SPACE}×")


def fitted(area: QRectF, aspect: float) -> QRectF:
    """The largest centred rectangle of this width over height."""
    width = max(0.0, min(area.width(), area.height() * aspect))
    inner = QRectF(0, 0, width, width / aspect)
    inner.moveCenter(area.center())
    return inner


def inset(area: QRectF, margin: float) -> QRectF:
    return area.adjusted(margin, margin, -margin, -margin)


class Pen:
    """Text is always drawn as plain text, so a name stays as it was typed."""

    def __init__(self, painter: QPainter, theme: Theme) -> None:
        self.painter, self.theme = painter, theme
        self.marks: set[str] = set()
        """The kinds of mark drawn so far that a key would have to explain."""
        hint = QPainter.RenderHint
        painter.setRenderHints(hint.Antialiasing | hint.TextAntialiasing)

    @contextmanager
    def moved(self, origin: QPointF, scale: float = 1.0) -> Iterator[None]:
        self.painter.save()
        self.painter.translate(origin)
        self.painter.scale(scale, scale)
        try:
            yield
        finally:
            self.painter.restore()

    def _style(
        self, fill: str | None, line: str | None, width: float, dashed: bool = False
    ) -> None:
        self.painter.setBrush(_brush(fill))
        self.painter.setPen(_stroke(line, width, dashed))

    def box(
        self,
        area: QRectF,
        fill: str | None = None,
        line: str | None = None,
        radius: float = 5,
        width: float = 1,
    ) -> None:
        self._style(fill, line, width)
        self.painter.drawRoundedRect(area, radius, radius)

    def dot(
        self,
        at: QPointF,
        radius: float,
        fill: str | None,
        line: str | None = None,
        width: float = 1,
    ) -> None:
        self._style(fill, line, width)
        self.painter.drawEllipse(at, radius, radius)

    def polygon(self, points: Sequence[QPointF], fill: str) -> None:
        self._style(fill, None, 1)
        self.painter.drawPolygon(QPolygonF(points))

    def diamond(self, at: QPointF, radius: float, fill: str) -> None:
        corners = ((radius, 0), (0, radius), (-radius, 0), (0, -radius))
        self.polygon([at + QPointF(x, y) for x, y in corners], fill)

    def line(
        self, points: Sequence[QPointF], colour: str, width: float = 1, dashed: bool = False
    ) -> None:
        self._style(None, colour, width, dashed)
        self.painter.drawPolyline(QPolygonF(points))

    def curve(self, path: QPainterPath, colour: str, width: float) -> None:
        self._style(None, colour, width)
        self.painter.drawPath(path)

    def text(
        self,
        area: QRectF,
        text: str,
        colour: str | None = None,
        size: int = BODY,
        bold: bool = False,
        align: Qt.AlignmentFlag = LEFT,
    ) -> None:
        """One line. To fit, it shrinks a little, and then ends in an ellipsis."""
        least = min(size, max(SMALLEST_TYPE, size - 3))
        while text_width(text, size, bold) > area.width() and size > least:
            size -= 1
        if text_width(text, size, bold) > area.width() + 0.5:
            text = _metrics(size, bold).elidedText(text, Qt.TextElideMode.ElideRight, area.width())
        self._write(area, text, colour, size, bold, align.value | _ONE_LINE)

    def paragraph(
        self,
        area: QRectF,
        text: str,
        colour: str | None = None,
        size: int = BODY,
        bold: bool = False,
        align: Qt.AlignmentFlag = TOP_LEFT,
    ) -> float:
        """Wrapped text, made to fit as `text` does. Returns its height."""

        def height() -> float:
            return text_height(text, area.width(), size, bold)

        if not text:
            return 0.0
        is_one_line = height() <= min(area.height() + 1, 1.5 * size)
        if is_one_line and text_width(text, size, bold) <= area.width():
            self._write(area, text, colour, size, bold, align.value | _ONE_LINE)
            return height()
        while height() > area.height() + 1 and size > SMALLEST_TYPE:
            size -= 1
        while height() > area.height() + 1 and " " in text:
            text = text[: len(text) * 9 // 10].rsplit(" ", 1)[0] + "…"
        if any(text_width(word, size, bold) > area.width() for word in text.split()):
            flags = align.value | Qt.TextFlag.TextWrapAnywhere.value
        else:
            flags = align.value | _WRAP | Qt.TextFlag.TextDontClip.value
        self._write(area, _unbroken_counts(text), colour, size, bold, flags)
        return height()

    def _write(
        self, area: QRectF, text: str, colour: str | None, size: int, bold: bool, flags: int
    ) -> None:
        self.painter.setFont(font(size, bold))
        self.painter.setPen(_stroke(colour or self.theme.ink))
        self.painter.drawText(area, flags, text)

    def chips(self, area: QRectF, chips: Sequence[tuple[str, str]], size: int = SMALL) -> None:
        """A row of (text, colour) pills from the left, scaled down if they would not fit."""
        widths = [text_width(text, size, True) + 16 for text, _ in chips]
        scale = min(1.0, area.width() / max(1.0, sum(widths) + 5 * (len(chips) - 1)))
        with self.moved(area.topLeft(), scale):
            left = 0.0
            for (text, colour), width in zip(chips, widths, strict=True):
                pill = QRectF(left, 0, width, CHIP_HEIGHT)
                self.box(pill, self.theme.tint(colour), radius=CHIP_HEIGHT / 2)
                self.text(pill, text, colour, size, True, CENTRE)
                left += width + 5


def dim(pen: Pen, outdated: bool) -> None:
    """Whatever the pen draws next looks outdated, if it is."""
    pen.painter.setOpacity(DIMMED_OPACITY if outdated else 1.0)


def draw_message(
    pen: Pen,
    area: QRectF,
    title: str,
    text: str,
    colour: str | None = None,
    room_below: float = 0,
) -> None:
    """What stands in for a result: a heading and some advice, centred on a quiet ground."""
    pen.box(area, pen.theme.tint(pen.theme.faint, 0.12), radius=8)
    inner = area.adjusted(10, 8, -10, -8 - room_below)
    title_height = text_height(title, inner.width(), BODY + 1, True) + (6 if title and text else 0)
    height = min(inner.height(), title_height + text_height(text, inner.width(), SMALL))
    inner.adjust(0, (inner.height() - height) / 2, 0, 0)
    pen.paragraph(inner, title, colour, BODY + 1, True, TOP_CENTRE)
    below = inner.adjusted(0, title_height, 0, 0)
    pen.paragraph(below, text, pen.theme.muted, SMALL, align=TOP_CENTRE)
