"""State graphs are kept between questions, until the user's world or agent changes."""

import hashlib
import math
import pickle
import threading
from itertools import product
from typing import Any, NamedTuple

from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.board import BoardWorld
from raccer.core.jobs import Job
from raccer.core.world import State, World
from raccer.simulate.graph import StateGraph, TooManyStates, listing, scoring

PROBED_STATES = 200
CACHED_STATES = 20_000
CACHED_LISTINGS = 64
CACHED_WORLDS = 4


class _Listing(NamedTuple):
    graph: StateGraph | None
    """None if there were too many states."""
    states: set[State] | dict[State, int]
    evidence: object
    """What the world and the agent were like when it was made."""


class Dynamics:
    """A world and an agent, with the state graphs that have been listed for them."""

    def __init__(self, world: World, agent: Agent) -> None:
        self.world, self.agent = world, agent
        self.temperature: tuple[float, list[State], Floats] | None = None
        """The automatic one, with some states and their scores at the time."""
        self._recent: list[_Listing] = []
        self._lock = threading.Lock()

    @staticmethod
    def of(world: World, agent: Agent) -> "Dynamics":
        """It is kept by the agent, and so lives as long as the user keeps that."""
        dynamics: Dynamics = agent.cache.setdefault(id(world), Dynamics(world, agent))
        for oldest in list(agent.cache)[:-CACHED_WORLDS]:
            agent.cache.pop(oldest, None)
        return dynamics

    def graph(self, state: State) -> Job[StateGraph | None]:
        """A graph that holds `state`, or None if the world lists no transitions or is too large."""
        if not self.world.lists_outcomes:
            return None
        with self._lock:
            known = next((entry for entry in self._recent if state in entry.states), None)
        if known is not None and known.evidence != self._evidence(known):
            with self._lock:
                self._recent, known = [], None
        if known is None:
            table = yield from listing(self.world, state)
            if isinstance(table, TooManyStates):
                known = _Listing(None, set(table.expanded), None)
            else:
                graph = yield from scoring(table, self.world, self.agent)
                known = _Listing(graph, graph.numbers, None)
            known = known._replace(evidence=self._evidence(known))
        self._put_first(known)
        return known.graph

    def _put_first(self, entry: _Listing) -> None:
        with self._lock:
            self._recent = [entry, *(other for other in self._recent if other is not entry)]
            held = 0
            for count, each in enumerate(self._recent):
                held += len(each.states)
                if count and (held >= CACHED_STATES or count == CACHED_LISTINGS):
                    del self._recent[count:]
                    break

    def _evidence(self, entry: _Listing) -> object:
        """A fingerprint of the user's world and agent, either of which they may change in place.

        Boards and agents from files cannot change. A listing that was too large proves nothing, so
        a few transitions are enough for it.
        """
        world, agent, is_board = self.world, self.agent, isinstance(self.world, BoardWorld)
        if is_board and agent.source:
            return None
        states = [state for state in entry.states if state]
        states = states[:: math.ceil(len(states) / PROBED_STATES)]
        # Transitions also show a change in a global or a closure.
        pairs = product(() if is_board else states, range(len(world.action_names)))
        outcomes = [tuple(world.outcomes(state, action)) for state, action in pairs]
        if entry.graph is None:
            return outcomes
        attributes = None if is_board else _attribute_digest(world)
        return outcomes, attributes, agent.scores(world, states).round(9).tobytes()


def state_graph(world: World, agent: Agent, state: State) -> Job[StateGraph | None]:
    """Its policy is at temperature 1."""
    return Dynamics.of(world, agent).graph(state)


def _attribute_digest(world: World) -> bytes:
    """Of the data on the world and on its classes. What cannot be pickled counts by identity."""
    digest = hashlib.sha256()
    for owner in (world, *type(world).__mro__):
        if owner is World:
            break
        for name, value in vars(owner).items():
            if not name.startswith("__"):
                digest.update(name.encode() + _content(value))
    return digest.digest()


def _content(value: Any) -> bytes:
    try:
        return str(id(value)).encode() if callable(value) else pickle.dumps(value)
    except Exception:
        return str(id(value)).encode()
