"""Draws for `raccer study`, which runs this module: `pack DIR` or `ratings OUT FILE...`."""

import sys
from pathlib import Path

from raccer.core.errors import InputError
from raccer.core.jobs import finish
from raccer.study.answers import analysing
from raccer.study.pack import read_pack
from raccer_explorer.export.files import Look, saving
from raccer_explorer.exporting import ensure_application
from raccer_explorer.paint.layout import FigureOptions
from raccer_explorer.papers.study_figures import ratings_figure, saving_pack_figures


def draw(what: str, out: Path, *files: Path) -> None:
    ensure_application()
    if what == "pack":
        finish(saving_pack_figures(read_pack(out), out))
    else:
        finish(saving(ratings_figure(finish(analysing(files)), FigureOptions()), out, Look()))


if __name__ == "__main__":
    try:
        draw(sys.argv[1], *map(Path, sys.argv[2:]))
    except InputError as error:
        sys.exit(str(error))
