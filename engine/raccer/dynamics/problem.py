"""A question to solve, and the work that questions about one world and agent share."""

import threading
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from raccer.core.agent import Agent
from raccer.core.arrays import Bools, Ints
from raccer.core.goals import Goal, Plays, Transitions
from raccer.core.jobs import Job
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.dynamics.changes import attribute_digest, probe, probed_states
from raccer.dynamics.graph import StateGraph, scoring
from raccer.dynamics.transitions import TooManyStates, listing
from raccer.english import action_name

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
        """A proof needs more than a refusal, which at worst leads to a search by simulation."""
        world, agent = self.world, self.agent
        if world.sealed and agent.source:
            return None
        states = probed_states([state for state in entry.states if state])
        outcomes = None if world.sealed else probe(world, states)
        if entry.graph is None:
            return outcomes
        attributes = None if world.sealed else attribute_digest(world)
        return outcomes, attributes, agent.scores(world, states).round(9).tobytes()


def state_graph(world: World, agent: Agent, state: State) -> Job[StateGraph | None]:
    """Its policy is at temperature 1."""
    return Dynamics.of(world, agent).graph(state)


@dataclass(frozen=True)
class Problem:
    """Why does this agent not play `target` in `state`?"""

    world: World
    agent: Agent
    state: State
    target: int
    settings: Settings
    _graphs: list[StateGraph | None] = field(
        default_factory=list, init=False, repr=False, compare=False
    )

    @property
    def target_name(self) -> str:
        return action_name(self.world.action_names, self.target)

    @cached_property
    def goal(self) -> Goal:
        return Plays(self.target)

    def with_settings(self, settings: Settings) -> "Problem":
        return replace(self, settings=settings)

    def is_goal(self, greedy: Ints) -> Bools:
        """For states in which the agent plays these actions."""
        return self.goal.met(Transitions(np.asarray(greedy)))

    def graph(self) -> Job[StateGraph | None]:
        """The states that can be reached, or None if they cannot all be listed."""
        if not self._graphs:
            graph = yield from state_graph(self.world, self.agent, self.state)
            self._graphs.append(graph and graph.at_temperature(self.settings.temperature))
        return self._graphs[0]
