"""The `raccer-explorer` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from raccer.agents import load_agent
from raccer.api.explaining import explaining
from raccer.api.methods import METHODS, find_methods
from raccer.api.models import stored_model
from raccer.api.reopening import reopen
from raccer.cli import options
from raccer.cli.console import run_app, say, with_progress
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.dynamics.problem import Problem
from raccer.formats.documents import Explanation
from raccer.formats.states import read_states
from raccer_explorer.exporting import Export, exporting
from raccer_explorer.figures.figure import FigureOptions
from raccer_explorer.figures.files import Look, format_of
from raccer_explorer.figures.layouts import NothingToDraw
from raccer_explorer.state import loading

if TYPE_CHECKING:
    from raccer_explorer.window.main_window import MainWindow

# Plain help, because preparing the rich kind delays the window.
app = Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _figure(text: str, metavar: str | None = None) -> object:
    return Option(help=text, metavar=metavar)


@app.command()
@options.with_search_options
def explore(
    file: Annotated[Path | None, Argument(help="A saved explanation, or a demo.")] = None,
    *,
    world: Annotated[str | None, Option(help=options.WORLD_HELP)] = None,
    world_arguments: options.WorldArguments = None,
    agent: Annotated[str | None, Option(help=options.AGENT_HELP)] = None,
    state: Annotated[str | None, Option(help=options.STATE_HELP)] = None,
    targets: Annotated[
        list[str] | None,
        Option("--target", help=f"{options.TARGET_HELP} Repeat it for the layout targets."),
    ] = None,
    methods: options.MethodsOption = None,
    export: Annotated[
        Path | None, _figure("Write a .png, .svg, .pdf or .gif, and exit.", "OUT")
    ] = None,
    states: Annotated[
        Path | None, _figure("A file of states: one numbered figure for each.")
    ] = None,
    layout: Annotated[str, _figure("methods, targets, storyboard or tree.")] = "methods",
    style: Annotated[str, _figure("light, dark or transparent.")] = "light",
    width: Annotated[int | None, _figure("Of a PNG or a GIF, in pixels.")] = None,
    dpi: Annotated[int | None, _figure("Of a PNG (300) or a GIF (144).")] = None,
    settings: Settings,
) -> None:
    """Open the explorer's window, or export a figure with no display."""
    wanted, names = targets or [], [each.name for each in find_methods(methods)] if methods else []
    if file is not None and (agent or state or states or names or settings != Settings()):
        raise InputError("A file holds its own question. Give a file or a question, not both.")
    if states is not None and (export is None or state is not None):
        raise InputError("--states goes with --export, and in place of --state.")
    if export is not None:
        format_of(export)
    chosen = options.world_from_options(world or "gridworld", world_arguments)
    is_example = not (world or world_arguments or state or states)
    look = Look(style, width, dpi)

    if file is not None and export is not None:
        opened = reopen(Explanation.open(file), file.parent, chosen)
        if opened.warning:
            say(opened.warning)
        with_progress(
            exporting(
                opened.world,
                opened.agent,
                opened.explanation,
                Export(export, layout, wanted, FigureOptions(), look),
            )
        )
        return

    player = load_agent(agent, chosen) if agent else loading.first_fitting_agent(chosen)
    given = loading.EXAMPLE_STATE if is_example else state
    fact = chosen.read_state(given) if given else loading.first_state(chosen)
    actions = [
        chosen.read_action(t) for t in wanted or ([loading.EXAMPLE_TARGET] if is_example else [])
    ]
    if export is None:
        is_fresh = is_example and not (agent or wanted or names or settings != Settings())
        _open_window((chosen, player, fact), file, actions, names, settings, is_fresh)
        return
    if player is None:
        raise InputError(f"{chosen.name} has no bundled agent. Give one with --agent.")
    facts = [fact] if states is None else read_states(states, chosen)
    for number, each in enumerate(facts, 1):
        target = actions[0] if actions else _second_choice(chosen, player, each)
        query = Problem(chosen, player, each, target, settings)
        ready = _ready_methods(chosen, player) if layout == "methods" else ["raccer"]
        explanation = with_progress(explaining(query, names or ready))
        path = (
            export
            if states is None
            else export.with_stem(f"{export.stem}-{number:0{len(str(len(facts)))}}")
        )
        try:
            with_progress(
                exporting(
                    chosen,
                    player,
                    explanation,
                    Export(path, layout, actions, FigureOptions(), look),
                )
            )
        except NothingToDraw as error:
            if states is None:
                raise
            say(f"No figure for state {number}. {error}")


def _second_choice(world: World, agent: Agent, state: State) -> int:
    return int((-agent.scores(world, [state])[0]).argsort(kind="stable")[:2][-1])


def _ready_methods(world: World, agent: Agent) -> list[str]:
    """RACCER, and the rivals that need no training first."""
    learned = [name for name, method in METHODS.items() if method.learned]
    ready = [
        n for n in learned if not METHODS[n].unsupported(world) and stored_model(n, world, agent)
    ]
    return ["raccer", *ready]


def _open_window(
    selection: loading.Selection,
    file: Path | None,
    targets: Sequence[int],
    methods: Sequence[str],
    settings: Settings,
    is_fresh: bool,
) -> None:
    from raccer_explorer.window.application import run_window

    def begin(window: "MainWindow") -> None:
        inquiry = window.app.inquiry
        inquiry.configure("exact" if "exact" in methods else "raccer", settings)
        if targets:
            inquiry.set_target(targets[0])
        if file is not None:
            window.open(file)
        elif is_fresh:
            window.documents.restore()
        else:
            inquiry.ask()

    run_window(selection, begin)


def main(arguments: Sequence[str] | None = None) -> None:
    run_app(app, "raccer-explorer", arguments)
