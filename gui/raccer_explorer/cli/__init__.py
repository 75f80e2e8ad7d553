"""The `raccer-explorer` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from raccer.cli import options
from raccer.cli.console import run_app
from raccer.core.errors import InputError
from raccer.core.settings import SETTINGS, Settings
from raccer.whynot.registry import find_methods
from raccer_explorer.cli.request import Request

# Plain help, because preparing the rich kind delays the window.
app = Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

FILE_HELP = "A saved explanation or review, a demo, or an agent's file."
TARGETS_HELP = f"{options.TARGET_HELP} Repeat it for the layout targets."
EXPORT_HELP = (
    "Write a .png, .svg, .pdf or .gif, and exit. It needs no display. A demo gives one PDF, or "
    "numbered images."
)
LAYOUT_HELP = (
    "Of an explanation: methods (the default), targets, storyboard or tree. Of a review: review "
    "(the default), strips, paths or timeline."
)
SIZE_HELP = "column (3.3 in), page (6.9 in, the default) or slide (16:9)."
METRICS_HELP = "Put the paper's eight metrics in the table, in place of the plain rows."
TITLE_HELP = 'In place of the layout\'s own title. "" leaves it out.'


@app.command()
@options.command(*SETTINGS, prints_results=False)
def explore(
    file: Annotated[Path | None, Argument(help=FILE_HELP)] = None,
    *,
    world: Annotated[str | None, Option(help=options.WORLD_HELP)] = None,
    world_arguments: options.WorldArguments = None,
    agent: Annotated[str | None, Option(help=options.AGENT_HELP)] = None,
    agent_arguments: options.AgentArguments = None,
    named: options.NamedState,
    targets: Annotated[list[str] | None, Option("--target", help=TARGETS_HELP)] = None,
    methods: options.MethodsOption = None,
    export: Annotated[Path | None, Option(help=EXPORT_HELP, metavar="OUT")] = None,
    states: Annotated[Path | None, Option(help="A file of states: a figure for each.")] = None,
    layout: Annotated[str | None, Option(help=LAYOUT_HELP)] = None,
    size: Annotated[str | None, Option(help=SIZE_HELP)] = None,
    title: Annotated[str | None, Option(help=TITLE_HELP)] = None,
    no_captions: Annotated[bool, Option("--no-captions", help="Leave out the sentences.")] = False,
    no_table: Annotated[bool, Option("--no-table", help="Leave out the table.")] = False,
    paper_metrics: Annotated[bool, Option("--paper-metrics", help=METRICS_HELP)] = False,
    style: Annotated[str, Option(help="light, dark or transparent.")] = "light",
    width: Annotated[int | None, Option(help="Of a PNG or a GIF, in pixels.")] = None,
    dpi: Annotated[int | None, Option(help="Of a PNG (300) or a GIF (144).")] = None,
    settings: Settings,
) -> None:
    """Open the explorer's window, or export a figure with no display."""
    named.check(required=False)
    if states is not None and (export is None or named.given):
        raise InputError("--states goes with --export, and in place of --state.")
    request = Request(
        file=file,
        world=world,
        world_arguments=options.keys_and_values(world_arguments),
        agent=agent,
        agent_arguments=options.keys_and_values(agent_arguments),
        state=named,
        states=states,
        targets=targets or [],
        methods=find_methods(methods) if methods else [],
        settings=settings,
    )
    if export is None:
        if size is not None or title is not None or no_captions or no_table or paper_metrics:
            flags = "--size, --title, --no-captions, --no-table and --paper-metrics"
            raise InputError(f"{flags} go with --export OUT.")
        from raccer_explorer.cli.opening import open_window

        open_window(request.resolved(in_window=True))
        return

    from raccer.text.headline import place_in_episode
    from raccer_explorer.cli.figures import export_figures
    from raccer_explorer.export.files import Look
    from raccer_explorer.exporting import Export
    from raccer_explorer.paint.layout import FigureOptions, size_named

    chosen = FigureOptions(size_named(size or "page"), title, not no_captions, not no_table)
    place = "" if named.episode is None else place_in_episode(named.episode, named.step or 0)
    chosen = chosen._replace(paper_metrics=paper_metrics, remarks=place)
    wanted = Export(export, layout, request.targets, chosen, Look(style, width, dpi)).checked()
    export_figures(request.resolved(in_window=False), wanted)


def main(arguments: Sequence[str] | None = None) -> None:
    run_app(app, "raccer-explorer", arguments)
