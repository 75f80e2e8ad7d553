"""The command without --export: the window opens on what was asked."""

import threading
from concurrent.futures import Future, wait
from functools import partial

from raccer.agents import code_in_agent, load_agent
from raccer.agents.arguments import checked_arguments
from raccer.core.errors import InputError
from raccer.whynot.registry import DEFAULT_METHOD
from raccer.worlds import imports_code, load_world
from raccer_explorer.cli.request import Request
from raccer_explorer.shell.selection import EXAMPLE_STATE, Origin, Selection, first_fitting_agent
from raccer_explorer.window.application import run_window
from raccer_explorer.window.main_window import MainWindow

PATIENCE_SECONDS = 3.0
"""A user's code may never return. After this long the window opens, and waits for it there."""


def open_window(request: Request) -> None:
    if request.file is not None and request.agent and not request.world:
        raise InputError("Beside a file, --agent needs --world. Without both, the window asks.")
    begin = partial(_begin, request)
    world_is_code = imports_code(request.world or "", request.world_arguments)
    if not (world_is_code or code_in_agent(request.agent or "", request.agent_arguments)):
        run_window(_selection(request), begin)
        return
    selection = _selection_in_background(request)
    if wait([selection], PATIENCE_SECONDS).done:
        run_window(selection.result(), begin)
        return

    def begin_later(window: MainWindow) -> None:
        label = f"Loading {request.world or request.agent}"
        window.opener.select(label, selection.result, partial(begin, window), None)

    example = load_world("gridworld")
    state = example.read_state(EXAMPLE_STATE)
    run_window((example, first_fitting_agent(example), state), begin_later)


def _selection(request: Request) -> Selection:
    world = request.load_world()
    arguments = checked_arguments(request.agent_arguments)
    agent = (
        load_agent(request.agent, world, **arguments)
        if request.agent
        else first_fitting_agent(world)
    )
    request.read_targets(world)  # A wrong one is refused before the window opens.
    return world, agent, request.find_state(world, agent)


def _selection_in_background(request: Request) -> Future[Selection]:
    future: Future[Selection] = Future()

    def load() -> None:
        try:
            future.set_result(_selection(request))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=load, daemon=True).start()
    return future


def _begin(request: Request, window: MainWindow) -> None:
    world, _, state, _ = window.app.stage.scene
    inquiry, named, targets = window.inquiry, request.state, request.read_targets(world)
    searches = (m for m in request.methods if m.grows_tree and m is not DEFAULT_METHOD)
    for method in request.methods:
        inquiry.catalogue.add(method)
    inquiry.configure(next(searches, DEFAULT_METHOD).name, request.settings)
    if targets:
        inquiry.set_target(targets[0])
    if request.file is not None:
        window.open(request.file)
    elif request.is_empty:
        window.documents.restore()
    elif not (targets or named.given):
        window.opener.ask_something()
    else:
        if named.episode is not None:
            window.app.stage.edit(state, origin=Origin(named.episode, named.step or 0))
        if targets:
            inquiry.set_target(targets[0])
            inquiry.ask()
        else:
            window.opener.ask_here()
