import subprocess
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from raccer.cli import options
from raccer.cli.console import say, show, show_table, with_progress
from raccer.core.errors import InputError
from raccer.storage.disk import check_writable
from raccer.study.answers import analysing
from raccer.study.building import building
from raccer.study.pack import study_method

app = Typer(help="Build the paper's user study, and analyse its answers.", no_args_is_help=True)


@app.command()
def build(
    *,
    method: Annotated[str, Option(help="raccer, exact, ganterfactual or prototype.")] = "raccer",
    seed: options.SeedOption = 0,
    out: Annotated[Path, Option(metavar="DIR", help="The pack's folder.")],
) -> None:
    """Make one group's pack: states, figures and key.csv. Give every group the same seed."""
    with_progress(building(study_method(method), seed, out))
    _draw("pack", out)
    say(f"Saved the pack in {out}. To run it, open it in raccer-explorer under Agent, Study.")


@app.command()
def analyze(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Participants' answers.")],
    plot: Annotated[
        Path | None, Option(help="A .png, .svg or .pdf file for a bar chart of the ratings.")
    ] = None,
) -> None:
    """Give each group's accuracy and ratings, and one-tailed Mann-Whitney U tests."""
    if plot is not None:
        check_writable(plot)
    analysis = with_progress(analysing(files))
    header, *rows = analysis.table()
    show_table(header, rows)
    if analysis.tests:
        header, *rows = analysis.test_table()
        show("")
        show_table(header, rows)
    for note in analysis.notes():
        say(note)
    if plot is not None:
        _draw("ratings", plot, *files)
        say(f"Saved {plot}")


def _draw(what: str, *paths: Path) -> None:
    """In another process, because figures need Qt and the engine never imports it."""
    # -P keeps the working folder, which may be a pack from elsewhere, off the import path.
    command = [sys.executable, "-P", "-m", "raccer_explorer.study_figures", what, *map(str, paths)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        raise InputError(f"The drawing failed. {reason}")
