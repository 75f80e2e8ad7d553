"""The pictures of pieces, in the theme's colours."""

import threading
from functools import cache

from PySide6.QtCore import QRectF
from PySide6.QtSvg import QSvgRenderer

from raccer_assets import SPRITES
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.theme import LIGHT

# Figures are also drawn in worker threads, and a renderer is not safe to share.
_rendering = threading.Lock()


@cache
def _renderer(kind: str, agent: str, ice: str) -> QSvgRenderer:
    drawing = (SPRITES / f"{kind}.svg").read_text("utf-8")
    return QSvgRenderer(drawing.replace(LIGHT.agent, agent).replace(LIGHT.ice, ice).encode())


def draw_sprite(pen: Pen, area: QRectF, kind: str) -> None:
    if area.width() >= 1:
        with _rendering:
            _renderer(kind, pen.theme.agent, pen.theme.ice).render(pen.painter, area)
