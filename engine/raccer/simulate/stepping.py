"""A world and an agent stepped in batches, with the same draws for every sequence."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.core.agent import Agent
from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.jobs import Job, Progress
from raccer.core.world import Outcome, State, World
from raccer.simulate.graph import StateGraph
from raccer.simulate.space import ENDED

YIELD_SECONDS = 0.005
STEPPING = Progress("Stepping", 0, 1)


class Nodes(NamedTuple):
    """Where each run of each sequence is."""

    places: NDArray[Any]
    """(sequences, runs): states, or their numbers in a graph."""
    alive: Bools
    """(sequences, runs): whether the episode goes on."""
    scores: Floats
    """(sequences, runs, actions): the agent's, and zeros after the end."""

    def only(self, sequences: Ints | Bools | slice) -> "Nodes":
        return Nodes(self.places[sequences], self.alive[sequences], self.scores[sequences])


class Stepper(ABC):
    random: bool
    """Whether chance has been seen to play a part."""

    @abstractmethod
    def start(self, state: State, runs: int) -> Nodes: ...

    @abstractmethod
    def step(self, nodes: Nodes, actions: Ints, luck: Sequence[int]) -> Job[Nodes]:
        """Each sequence plays its action. `luck` seeds the draws, one set for each run."""

    @abstractmethod
    def situations(self, nodes: Nodes) -> list[Hashable]:
        """Equal for two sequences if each run of one is where that of the other is."""

    @abstractmethod
    def state(self, place: Any) -> State: ...


class GraphStepper(Stepper):
    def __init__(self, graph: StateGraph) -> None:
        self._graph = graph
        self.random = graph.transitions.nnz > graph.transitions.shape[0]

    def _nodes(self, numbers: Ints) -> Nodes:
        return Nodes(numbers, numbers != ENDED, self._graph.scores[numbers])

    def start(self, state: State, runs: int) -> Nodes:
        return self._nodes(np.full((1, runs), self._graph.number(state)))

    def step(self, nodes: Nodes, actions: Ints, luck: Sequence[int]) -> Job[Nodes]:
        yield STEPPING
        draws = np.random.default_rng(luck).random(int(nodes.places.shape[1]))
        return self._nodes(self._graph.successors(nodes.places, actions[:, None], draws))

    def situations(self, nodes: Nodes) -> list[Hashable]:
        return list(map(tuple, nodes.places.tolist()))

    def state(self, place: Any) -> State:
        return self._graph.states[int(place)]


class WorldStepper(Stepper):
    def __init__(self, world: World, agent: Agent) -> None:
        self._world, self._agent, self.random = world, agent, False
        self._rng = np.random.default_rng(0)
        self._draws: dict[tuple[int, ...], Any] = {}
        self._steps_at_once = 1
        self._yielded = perf_counter()

    def start(self, state: State, runs: int) -> Nodes:
        places = np.empty((1, runs), dtype=object)
        places.fill(state)
        scores = np.tile(self._agent.scores(self._world, [state]), (1, runs, 1))
        return Nodes(places, np.ones((1, runs), dtype=bool), scores)

    def step(self, nodes: Nodes, actions: Ints, luck: Sequence[int]) -> Job[Nodes]:
        sequences, runs = np.nonzero(nodes.alive)
        states, played = nodes.places[nodes.alive].tolist(), actions[sequences].tolist()
        if self._world.deterministic:
            outcomes = yield from self._step_together(states, played)
        else:
            draws = [self._draws_of((*luck, run)) for run in range(nodes.alive.shape[1])]
            outcomes = yield from self._step_each(states, played, [draws[run] for run in runs])
        going = np.array([not outcome.ended for outcome in outcomes], dtype=bool)
        reached = [outcome.state for outcome in outcomes if not outcome.ended]
        after = Nodes(
            np.empty_like(nodes.places), np.zeros_like(nodes.alive), np.zeros_like(nodes.scores)
        )
        after.alive[sequences[going], runs[going]] = True
        if reached:
            after.places[after.alive] = np.fromiter(reached, dtype=object, count=len(reached))
            after.scores[after.alive] = self._agent.scores(self._world, reached)
        return after

    def _draws_of(self, seed: tuple[int, ...]) -> Any:
        if seed not in self._draws:
            self._draws[seed] = np.random.default_rng(seed).bit_generator.state
        return self._draws[seed]

    def _step_together(self, states: list[State], actions: list[int]) -> Job[list[Outcome]]:
        """In slices that are sized to take a few milliseconds, however slow the world is."""
        outcomes: list[Outcome] = []
        while (done := len(outcomes)) < len(states):
            part, started = slice(done, done + self._steps_at_once), perf_counter()
            outcomes += self._world.step_many(states[part], actions[part], self._rng)
            rate = (len(outcomes) - done) / max(perf_counter() - started, 1e-6)
            self._steps_at_once = max(1, int(rate * YIELD_SECONDS))
            yield STEPPING
        self.random |= not self._world.deterministic
        return outcomes

    def _step_each(
        self, states: list[State], actions: list[int], draws: list[Any]
    ) -> Job[list[Outcome]]:
        outcomes, generator = [], self._rng.bit_generator
        for state, action, unused in zip(states, actions, draws, strict=True):
            generator.state = unused
            outcomes.append(self._world.step(state, action, self._rng))
            self.random = self.random or generator.state != unused
            if perf_counter() - self._yielded > YIELD_SECONDS:
                yield STEPPING
                self._yielded = perf_counter()
        return outcomes

    def situations(self, nodes: Nodes) -> list[Hashable]:
        identity = self._world.identity
        return [
            tuple(None if state is None else identity(state) for state in runs)
            for runs in nodes.places.tolist()
        ]

    def state(self, place: Any) -> State:
        state: State = place
        return state
