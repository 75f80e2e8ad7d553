"""Figures as PNG, SVG, PDF and GIF."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QColor, QImage, QPageSize, QPaintDevice, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.storage.disk import write_bytes
from raccer_explorer.drawing.pen import Pen
from raccer_explorer.figures.figure import MARGIN, Figure, Frame
from raccer_explorer.theme import STYLES, Theme

FORMATS = ("png", "svg", "pdf", "gif")
BASE_DPI = 96
DEFAULT_DPI = {"png": 300, "gif": 144}
MAX_PIXELS = 50_000_000
MAX_GIF_PIXELS = 500_000_000
"""Over all frames."""


class Look(NamedTuple):
    style: str = "light"
    width: int | None = None
    """Of a PNG or a GIF, in pixels. Without it, the DPI sets the size."""
    dpi: int | None = None

    @property
    def theme(self) -> Theme:
        if self.style.lower() not in STYLES:
            raise InputError(f"A figure's style is {', '.join(STYLES)}, not {self.style!r}.")
        return STYLES[self.style.lower()]


def format_of(path: Path) -> str:
    extension = path.suffix.lower().removeprefix(".")
    if extension not in FORMATS:
        raise InputError(f"{path.name} must end in .png, .svg, .pdf or .gif.")
    return extension


def outer_size(figure: Figure) -> QSize:
    return QSize(round(figure.width) + 2 * MARGIN, round(figure.height) + 2 * MARGIN)


def pixel_size(figure: Figure, look: Look, extension: str = "png") -> QSize:
    for name, value, least, most in (
        ("width", look.width, 50, 10_000),
        ("DPI", look.dpi, 24, 1_200),
    ):
        if value is not None and not least <= value <= most:
            raise InputError(f"A figure's {name} is from {least} to {most:,}, not {value}.")
    size = outer_size(figure)
    width = look.width or round(size.width() * (look.dpi or DEFAULT_DPI[extension]) / BASE_DPI)
    height = round(width * size.height() / size.width())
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
    image = QImage(pixel_size(figure, look, extension), QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(Qt.GlobalColor.transparent if theme.transparent else QColor(theme.card))
    _paint(image, figure, theme, image.width() / outer_size(figure).width())
    per_metre = round((look.dpi or DEFAULT_DPI[extension]) / 0.0254)
    image.setDotsPerMeterX(per_metre)
    image.setDotsPerMeterY(per_metre)
    return image


def _in_pillow(image: QImage) -> Image.Image:
    plain = image.convertToFormat(QImage.Format.Format_RGBA8888)
    return Image.frombytes("RGBA", (plain.width(), plain.height()), bytes(plain.constBits()))


def _written_by_qt(write: Callable[[QBuffer], None]) -> bytes:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    write(buffer)
    return bytes(buffer.data().data())


def _png(figure: Figure, look: Look) -> bytes:
    stream, dpi = io.BytesIO(), look.dpi or DEFAULT_DPI["png"]
    _in_pillow(image_of(figure, look)).save(stream, "PNG", dpi=(dpi, dpi), compress_level=3)
    return stream.getvalue()


def _svg(figure: Figure, look: Look) -> bytes:
    def write(buffer: QBuffer) -> None:
        # Only version 1.1 keeps clipping.
        device, size = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11), outer_size(figure)
        device.setOutputDevice(buffer)
        device.setResolution(BASE_DPI)
        device.setSize(size)
        device.setViewBox(QRectF(0, 0, size.width(), size.height()))
        device.setTitle("RACCER Explorer figure")
        _paint(device, figure, look.theme)

    return _written_by_qt(write)


def _pdf(figure: Figure, look: Look) -> bytes:
    def write(buffer: QBuffer) -> None:
        device, inches = QPdfWriter(buffer), QSizeF(outer_size(figure)) / BASE_DPI
        device.setResolution(BASE_DPI)
        device.setPageSize(
            QPageSize(inches, QPageSize.Unit.Inch, "", QPageSize.SizeMatchPolicy.ExactMatch)
        )
        device.setPageMargins(QMarginsF())
        _paint(device, figure, look.theme)

    return _written_by_qt(write)


def _gif(figure: Figure, look: Look) -> Job[bytes]:
    frames = figure.frames or [Frame(figure.draw, 1000)]
    if look.theme.transparent:
        # A GIF's transparency is all or nothing, which frays every edge.
        look = look._replace(style="light")
    pictures = []
    for done, frame in enumerate(frames):
        yield Progress("Drawing frames", done, len(frames))
        picture = _in_pillow(image_of(figure._replace(draw=frame.draw), look, "gif"))
        pictures.append(picture.convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE))
        pictures[-1].info["duration"] = frame.milliseconds
    stream = io.BytesIO()
    pictures[0].save(stream, "GIF", append_images=pictures[1:], loop=0)
    return stream.getvalue()


def saving(figure: Figure, path: Path, look: Look) -> Job[Path]:
    extension = format_of(path)
    yield Progress("Drawing", 0, 1)
    if extension == "gif":
        content = yield from _gif(figure, look)
    else:
        content = {"png": _png, "svg": _svg, "pdf": _pdf}[extension](figure, look)
    write_bytes(path, content)
    return path
