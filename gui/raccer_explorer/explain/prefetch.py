"""Lists, while nothing else runs, the state graphs that dragging a piece would need."""

from collections import Counter
from contextlib import suppress
from time import perf_counter

from raccer.core.agent import Agent
from raccer.core.board import BoardWorld
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.world import State
from raccer.simulate.graph_cache import CACHED_LISTINGS, CACHED_STATES, state_graph

SECONDS = 5.0
LARGEST_GRAPH = 2_000
"""In states. With larger ones, too few fit the cache to be of use."""


def dragged_states(world: BoardWorld, state: State) -> list[State]:
    """With each piece that is the only one of its kind in each other cell, the nearest first."""
    pieces = world.pieces(state)
    counts, moves = Counter(kind for _, kind in pieces), []
    for origin, kind in pieces:
        if counts[kind] == 1 and kind in world.tools:
            row, column = divmod(origin, world.columns)
            for cell in range(world.rows * world.columns):
                distance = abs(cell // world.columns - row) + abs(cell % world.columns - column)
                with suppress(InputError):
                    moves.append((distance, world.place(state, kind, cell, origin)))
    return [moved for _, moved in sorted(moves)]


def listing_ahead(world: BoardWorld, agent: Agent, state: State) -> Job[None]:
    """It stops before the cache would drop one of these graphs to hold the next."""
    deadline = perf_counter() + SECONDS
    present = yield from state_graph(world, agent, state)
    if present is None or len(present.states) > LARGEST_GRAPH:
        return
    graphs = [present]
    for done, moved in enumerate(states := dragged_states(world, state)):
        yield Progress("Listing ahead", done, len(states))
        held = sum(len(graph.states) for graph in graphs) + LARGEST_GRAPH
        if held >= CACHED_STATES or len(graphs) >= CACHED_LISTINGS or perf_counter() > deadline:
            return
        if not any(moved in graph.numbers for graph in graphs):
            if (graph := (yield from state_graph(world, agent, moved))) is None:
                return
            graphs.append(graph)
