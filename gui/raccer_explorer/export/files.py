"""Figures as PNG, SVG, PDF and GIF."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QColor, QImage, QPageSize, QPaintDevice, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.storage.disk import write_bytes
from raccer_explorer.paint.layout import MARGIN, Figure, Frame, check_among
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.theme import STYLES, Theme

FORMATS = ("png", "svg", "pdf", "gif")
BASE_DPI = 96
METRES_AN_INCH = 0.0254
DEFAULT_DPI = {"png": 300, "gif": 144}
WIDTHS, DPIS = range(50, 10_001), range(24, 1_201)
MAX_PIXELS = 100_000_000
MAX_GIF_PIXELS = 500_000_000
"""Over all frames."""
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")
"""Characters that XML cannot hold, even escaped. Qt writes them as they are."""


class Look(NamedTuple):
    style: str = "light"
    width: int | None = None
    """Of a PNG or a GIF, in pixels. Without it, the DPI sets the size."""
    dpi: int | None = None

    def check(self, extension: str) -> None:
        check_among("style", self.style.lower(), STYLES)
        if extension not in DEFAULT_DPI:
            return
        for name, value, allowed in (("width", self.width, WIDTHS), ("DPI", self.dpi, DPIS)):
            if value is not None and not allowed[0] <= value <= allowed[-1]:
                raise InputError(
                    f"A figure's {name} is from {allowed[0]} to {allowed[-1]:,}, not {value}."
                )

    @property
    def theme(self) -> Theme:
        check_among("style", self.style.lower(), STYLES)
        return STYLES[self.style.lower()]


def format_of(path: Path) -> str:
    extension = path.suffix.lower().removeprefix(".")
    if extension not in FORMATS:
        raise InputError(f"{path.name} must end in .png, .svg, .pdf or .gif.")
    return extension


def outer_size(figure: Figure) -> QSizeF:
    return QSizeF(figure.width + 2 * MARGIN, figure.height + 2 * MARGIN)


def _pixel_size(figure: Figure, look: Look, extension: str) -> QSize:
    look.check(extension)
    size = outer_size(figure)
    width = look.width or round(size.width() * (look.dpi or DEFAULT_DPI[extension]) / BASE_DPI)
    height = max(1, round(width * size.height() / size.width()))
    frames = max(1, len(figure.frames)) if extension == "gif" else 1
    if width * height > MAX_PIXELS or width * height * frames > MAX_GIF_PIXELS:
        raise InputError(f"{width} × {height} pixels is too large. Lower the width or the DPI.")
    return QSize(width, height)


def draw_figure(pen: Pen, figure: Figure) -> None:
    """At the origin, with its margin and its ground."""
    if not pen.theme.transparent:
        size = outer_size(figure)
        pen.painter.fillRect(QRectF(0, 0, size.width(), size.height()), QColor(pen.theme.card))
    figure.draw(pen, QRectF(MARGIN, MARGIN, figure.width, figure.height))


def _paint(device: QPaintDevice, figure: Figure, theme: Theme, scale: float = 1.0) -> None:
    with QPainter(device) as painter:
        painter.scale(scale, scale)
        draw_figure(Pen(painter, theme), figure)


def image_of(figure: Figure, look: Look, extension: str = "png") -> QImage:
    theme = look.theme
    image = QImage(_pixel_size(figure, look, extension), QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(Qt.GlobalColor.transparent if theme.transparent else QColor(theme.card))
    _paint(image, figure, theme, scale := image.width() / outer_size(figure).width())
    per_metre = round((look.dpi or scale * BASE_DPI) / METRES_AN_INCH)
    image.setDotsPerMeterX(per_metre)
    image.setDotsPerMeterY(per_metre)
    return image


def _in_pillow(image: QImage) -> Image.Image:
    plain = image.convertToFormat(QImage.Format.Format_RGBA8888)
    return Image.frombytes("RGBA", (plain.width(), plain.height()), bytes(plain.constBits()))


def png_of(figure: Figure, look: Look) -> bytes:
    stream, image = io.BytesIO(), image_of(figure, look)
    dpi = image.dotsPerMeterX() * METRES_AN_INCH
    _in_pillow(image).save(stream, "PNG", dpi=(dpi, dpi), compress_level=3)
    return stream.getvalue()


def _svg(figure: Figure, look: Look) -> bytes:
    buffer, size = QBuffer(), outer_size(figure)
    # Only version 1.1 keeps clipping.
    device = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)
    device.setOutputDevice(buffer)
    device.setResolution(BASE_DPI)
    device.setSize(size.toSize())
    device.setViewBox(QRectF(0, 0, size.width(), size.height()))
    device.setTitle("RACCER Explorer figure")
    _paint(device, figure, look.theme)
    return _NOT_XML.sub(b" ", bytes(buffer.data().data()))


def _page_size(figure: Figure) -> QPageSize:
    inches = outer_size(figure) / BASE_DPI
    return QPageSize(inches, QPageSize.Unit.Inch, "", QPageSize.SizeMatchPolicy.ExactMatch)


def _pdf(figures: Sequence[Figure], look: Look) -> Job[bytes]:
    theme, buffer = look.theme, QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    device = QPdfWriter(buffer)
    device.setResolution(BASE_DPI)
    device.setCreator("RACCER Explorer")
    device.setPageSize(_page_size(figures[0]))
    device.setPageMargins(QMarginsF())
    with QPainter(device) as painter:
        for done, figure in enumerate(figures):
            yield Progress("Drawing pages", done, len(figures))
            if done:
                device.setPageSize(_page_size(figure))
                device.newPage()
            if not theme.transparent:
                # Qt rounds a page to whole points, which would leave a white edge on a dark one.
                size = outer_size(figure)
                painter.fillRect(QRectF(-2, -2, size.width() + 4, size.height() + 4), theme.card)
            draw_figure(Pen(painter, theme), figure)
    return bytes(buffer.data().data())


def gif_of(figure: Figure, look: Look) -> Job[bytes]:
    frames = figure.frames or [Frame(figure.draw, 1000)]
    if look.theme.transparent:
        # A GIF's transparency is all or nothing, which frays every edge.
        look = look._replace(style="light")
    pictures = []
    for done, frame in enumerate(frames):
        yield Progress("Drawing frames", done, len(frames))
        picture = _in_pillow(image_of(figure._replace(draw=frame.draw), look, "gif"))
        pictures.append(picture.convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE))
    stream, durations = io.BytesIO(), [frame.milliseconds for frame in frames]
    pictures[0].save(
        stream, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0
    )
    return stream.getvalue()


def saving(figure: Figure, path: Path, look: Look) -> Job[Path]:
    extension = format_of(path)
    yield Progress("Drawing", 0, 1)
    if extension == "gif":
        content = yield from gif_of(figure, look)
    elif extension == "pdf":
        content = yield from _pdf([figure], look)
    else:
        content = {"png": png_of, "svg": _svg}[extension](figure, look)
    write_bytes(path, content)
    return path


def numbered(path: Path, number: int, count: int) -> Path:
    """Such as `figure-07.png`, with enough digits for the names to sort."""
    return path.with_stem(f"{path.stem}-{number:0{len(str(count))}}")


def saving_pages(figures: Sequence[Figure], path: Path, look: Look) -> Job[list[Path]]:
    """One PDF with a page for each figure, or in any other format, numbered files."""
    if not figures:
        raise InputError("There is no page to save.")
    if format_of(path) == "pdf":
        write_bytes(path, (yield from _pdf(figures, look)))
        return [path]
    saved = []
    for number, figure in enumerate(figures, 1):
        saved.append((yield from saving(figure, numbered(path, number, len(figures)), look)))
    return saved
