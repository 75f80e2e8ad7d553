"""`raccer study`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from raccer.cli import options
from raccer.cli.console import say, show, show_table, with_progress
from raccer.study.answers import analysing
from raccer.study.building import building
from raccer.study.pack import study_method
from raccer.text.reports import figures

app = Typer(help="Build the paper's user study, and analyse its answers.", no_args_is_help=True)


@app.command()
@options.command()
def build(
    *,
    method: Annotated[str, Option(help="raccer, exact, ganterfactual or prototype.")] = "raccer",
    seed: options.SeedOption = 0,
    out: Annotated[Path, Option(metavar="DIR", help="The pack's folder.")],
) -> None:
    """Make one group's pack: states, figures and key.csv. Give every group the same seed."""
    pack = with_progress(building(study_method(method), seed, out))
    with_progress(figures().saving_study_pack(pack, out))
    say(f"Saved the pack in {out}. To run it, open it in raccer-explorer under More, Study.")


@app.command()
@options.command()
def analyze(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Participants' answers.")],
    plot: Annotated[
        Path | None, Option(help="A .png, .svg or .pdf file for a bar chart of the ratings.")
    ] = None,
) -> None:
    """Give each group's accuracy and ratings, and one-tailed Mann-Whitney U tests."""
    options.check_out(plot)
    analysis = with_progress(analysing(files))
    show_table(analysis.table())
    if analysis.tests:
        show("")
        show_table(analysis.test_table())
    for note in analysis.notes():
        say(note)
    if plot is not None:
        with_progress(figures().saving_study_ratings(analysis, plot))
        say(f"Saved {plot}")
