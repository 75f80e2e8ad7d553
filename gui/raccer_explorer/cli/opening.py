"""The command without --export: the window opens on what was asked."""

from raccer.agents import load_agent
from raccer.agents.arguments import checked_arguments
from raccer.api.methods import DEFAULT_METHOD
from raccer.core.errors import InputError
from raccer_explorer.cli.request import Request
from raccer_explorer.state import loading
from raccer_explorer.state.stage import Origin
from raccer_explorer.window.application import run_window
from raccer_explorer.window.main_window import MainWindow


def open_window(request: Request) -> None:
    if request.file is not None and request.agent and not request.world:
        raise InputError("Beside a file, --agent needs --world. Without both, the window asks.")
    world = request.load_world()
    arguments = checked_arguments(request.agent_arguments)
    agent = (
        load_agent(request.agent, world, **arguments)
        if request.agent
        else loading.first_fitting_agent(world)
    )
    state, targets = request.find_state(world, agent), request.read_targets(world)
    searches = (m for m in request.methods if m.grows_tree and m is not DEFAULT_METHOD)
    watched = next(searches, DEFAULT_METHOD)

    def begin(window: MainWindow) -> None:
        inquiry, named = window.app.inquiry, request.state
        for method in request.methods:
            inquiry.add_method(method)
        inquiry.configure(watched.name, request.settings)
        if targets:
            inquiry.set_target(targets[0])
        if request.file is not None:
            window.open(request.file)
        elif request.is_empty:
            window.documents.restore()
        elif named.episode is not None:
            origin = Origin(named.episode, named.step or 0)
            window.app.take_to_explain(state, next(iter(targets), None), origin=origin)
        elif targets or named.given or agent is None:
            inquiry.ask()
        else:
            window.opener.ask_something()

    run_window((world, agent, state), begin)
