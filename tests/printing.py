"""What a PDF shows when it is printed, as read by pdfminer and not by Qt."""

import math
from typing import NamedTuple
from xml.etree import ElementTree

from pdfminer.converter import PDFPageAggregator
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage

from raccer.core.jobs import finish
from raccer_explorer.export.files import Look, saving
from raccer_explorer.paint.layout import SIZES, FigureOptions

INCHES = {"column": 3.3, "page": 6.9, "slide": 40 / 3}


class Printed(NamedTuple):
    width: float
    height: float
    """In inches."""
    smallest_type: float
    """In points."""
    text: str
    """Without spaces."""
    overflow: float
    """How far any letter reaches past the page's edge, in points."""


class _Letters(PDFPageAggregator):
    def begin_page(self, page, ctm):
        super().begin_page(page, ctm)
        self.letters = []

    def paint_path(self, *path):
        """Shapes are most of a page, and no test reads them."""

    def render_char(self, matrix, font, fontsize, *rest):
        advance = super().render_char(matrix, font, fontsize, *rest)
        self.letters.append((self.cur_item._objs[-1], fontsize * math.hypot(*matrix[2:4])))
        return advance


def printed_pages(path):
    resources, pages = PDFResourceManager(), []
    device = _Letters(resources)
    with path.open("rb") as stream:
        for page in PDFPage.get_pages(stream):
            PDFPageInterpreter(resources, device).process_page(page)
            _, _, width, height = page.mediabox
            letters = [each for each in device.letters if each[0].get_text().strip()]
            beyond = [max(-c.x0, -c.y0, c.x1 - width, c.y1 - height) for c, _ in letters]
            pages.append(
                Printed(
                    width / 72,
                    height / 72,
                    min((size for _, size in letters), default=math.inf),
                    "".join(letter.get_text() for letter, _ in letters),
                    max(beyond, default=0),
                )
            )
    return pages


def check_printed(path, size):
    """The PDF has the size's width, type of at least 7 pt, and no text cut short or off."""
    [page] = printed_pages(path)
    assert abs(page.width - INCHES[size]) < 0.01, page
    assert size != "slide" or abs(page.width / page.height - 16 / 9) < 1e-3
    assert 7 <= page.smallest_type < 30, page
    assert page.overflow <= 0, page
    assert "…" not in page.text, page
    return page


def check_every_size(choices, folder):
    """For what a workspace's `figures()` offers."""
    for choice in choices:
        ticked = [place for place, (_, is_ticked) in enumerate(choice.options) if is_ticked]
        for name, size in SIZES.items():
            figure = finish(choice.make(FigureOptions(size, ticked=ticked)))
            check_printed(
                finish(saving(figure, folder / f"{choice.title}-{name}.pdf", Look())), name
            )
    return len(choices)


def svg_text(path):
    return " ".join(" ".join(ElementTree.parse(path).getroot().itertext()).split())
