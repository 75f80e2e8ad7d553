"""A why-not question, with its live world and agent, and the temperature to answer it at."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from time import thread_time

import msgspec
import numpy as np

from raccer.core.agent import Agent
from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.choices import Actions, Choices, Parts, Pushes
from raccer.core.errors import InputError
from raccer.core.goals import Plays, Target, read_target
from raccer.core.jobs import Job, Pace, Progress, finish
from raccer.core.settings import AUTO, Settings
from raccer.core.world import EpisodeState, State, World
from raccer.documents.questions import goal_of, target_text
from raccer.simulate.branches import Simulator
from raccer.simulate.graph import StateGraph, why_not_listed
from raccer.simulate.graph_cache import Dynamics, state_graph
from raccer.simulate.space import SimulatedSpace, StateSpace

FLAT_GAP = 0.5
"""Scores are flat if the best and the worst typically differ by less."""
EPISODES, STEPS, SECONDS = 20, 2_000, 1.0
"""The play that measures that stops at whichever comes first. The seconds are the processor's."""


@dataclass(frozen=True)
class Problem:
    """Why does this agent not play `target` in `state`?"""

    world: World
    agent: Agent
    state: State
    """An `EpisodeState` brings its clock, and the agent's memory."""
    target: int | str
    """An action's index or, where an action has parts, text such as "main>0.5"."""
    settings: Settings
    _graphs: list[StateGraph | None] = field(
        default_factory=list, init=False, repr=False, compare=False
    )

    @cached_property
    def choices(self) -> Choices:
        return Simulator(self.world, self.agent).choices

    @cached_property
    def goal(self) -> Target:
        return goal_of(self.choices, self.target)

    @property
    def target_name(self) -> str:
        return target_text(self.choices, self.goal)

    @property
    def how_surely(self) -> str:
        """To follow the target in a sentence: " at least 99.5% of the time", or empty."""
        certainty = self.settings.min_certainty
        return f" at least {100 * certainty:.10g}% of the time" if certainty else ""

    @cached_property
    def longest(self) -> int:
        return longest_path(self.world, self.state, self.settings.max_actions)

    @cached_property
    def temperature(self) -> float:
        """The number in use. For `auto` the agent plays a little, the first time."""
        return finish(finding_temperature(self.world, self.agent, self.settings))

    @property
    def settings_in_use(self) -> Settings:
        return msgspec.structs.replace(self.settings, temperature=self.temperature)

    def with_settings(self, settings: Settings) -> "Problem":
        return replace(self, settings=settings)

    def is_met(self, space: StateSpace, numbers: Ints | list[int] | None = None) -> Bools:
        """Whether the agent plays the target in each of these states, or in all of a graph's."""
        own = space.greedy if numbers is None else space.greedy.take(numbers, axis=0)
        if isinstance(self.goal, Plays):
            return self.goal.met(own)
        return self.goal.met(own.reshape(-1, own.shape[-1])).reshape(own.shape[:-1])

    def margins(self, space: StateSpace, numbers: Ints) -> Floats:
        """How near the agent is to playing the target in each state. Higher is nearer."""
        goal, choices, scores = self.goal, self.choices, space.scores[numbers]
        if isinstance(goal, Plays):
            gaps: Floats = scores[..., goal.action] - scores.max(axis=-1)
        elif isinstance(choices, Parts):
            parts, values = np.transpose(choices.settings)
            wanted = (parts == goal.part) & goal.met(np.tile(values[:, None], len(choices.parts)))
            gaps = scores[..., 1:][..., wanted].max(axis=-1, initial=-np.inf)
        else:
            excess = space.greedy[numbers][..., goal.part] - goal.value
            gaps = {">": excess, "<": -excess, "=": -np.abs(excess)}[goal.op]
        return gaps

    def settling_temperature(self) -> Job[None]:
        """As a job, so that reading `temperature` holds nothing up."""
        if "temperature" not in vars(self):
            found = yield from finding_temperature(self.world, self.agent, self.settings)
            vars(self)["temperature"] = found

    def graph(self) -> Job[StateGraph | None]:
        """The states that can be reached, or None if they cannot all be listed."""
        if not self._graphs:
            world, agent, graph = self.world, self.agent, None
            yield from self.settling_temperature()
            if not needs_plain_play(world, agent):
                graph = yield from state_graph(world, agent, tuple(self.state))
            self._graphs.append(graph and graph.at_temperature(self.temperature))
        return self._graphs[0]

    def space(self) -> Job[StateSpace]:
        """The graph, or else a new simulation, which is for one thread."""
        graph = yield from self.graph()
        return graph or SimulatedSpace(self.world, self.agent, self.choices, self.temperature)

    @property
    def why_not_listed(self) -> str:
        return needs_plain_play(self.world, self.agent) or why_not_listed(self.world)


def stored_target(world: World, given: str | int) -> int | str:
    """As `Problem` and documents hold it, from what a user typed."""
    goal = read_target(world.choices, given)
    return goal.action if isinstance(goal, Plays) else goal.text


def needs_plain_play(world: World, agent: Agent | None) -> str:
    """A clause on what stands against treating the agent as a table of actions, or ""."""
    if not isinstance(world.choices, Actions):
        kind = "are continuous" if isinstance(world.choices, Pushes) else "have several parts"
        return f"the actions of {world.name} {kind}"
    return f"{agent.name} has a memory" if agent is not None and agent.remembers else ""


def longest_path(world: World, state: State, max_actions: int) -> int:
    """After a path, the episode must have time left for the step at which the agent chooses."""
    if not isinstance(state, EpisodeState):
        return max_actions
    return max(0, min(max_actions, world.horizon - state.step - 1))


def finding_temperature(world: World, agent: Agent, settings: Settings) -> Job[float]:
    """For `auto`: 1, unless the scores in the agent's own play are flat. Then half their gap."""
    if settings.temperature != AUTO:
        return settings.temperature
    if isinstance(world.choices, Pushes):
        return 1.0
    dynamics = Dynamics.of(world, agent)
    if (known := dynamics.temperature) is not None:
        temperature, first, scores = known
        # A live agent may have learnt since.
        if agent.source or not first or np.allclose(agent.scores(world, first), scores):
            return temperature
    gaps, first = yield from _gaps_in_play(world, agent)
    median = float(np.median(gaps)) if gaps else np.inf
    temperature = 1.0 if median >= FLAT_GAP else max(1e-9, float(f"{median / 2:.2g}"))
    dynamics.temperature = temperature, first, agent.scores(world, first) if first else np.zeros(0)
    return temperature


def _gaps_in_play(world: World, agent: Agent) -> Job[tuple[list[float], list[State]]]:
    """The best allowed score minus the worst at each step, unless it is 0; and the first state."""
    simulator = Simulator(world, agent, breaks_ties=False)
    pace, deadline = Pace(), thread_time() + SECONDS
    episodes: dict[int, list[float]] = defaultdict(list)
    first: list[State] = []
    # Where episodes are cheap they go in lockstep. Either way, the first steps by seed count.
    together, wide = world.lists_outcomes and world.horizon <= STEPS / 10, 0
    starts = map(simulator.start, range(EPISODES))
    # A fault in a state that nobody asked about must not keep the question from its answer.
    with suppress(InputError):
        groups = [list(starts)] if together else ([branch] for branch in starts)
        for steps, branch in enumerate(chain.from_iterable(map(simulator.to_the_end, groups)), 1):
            assert branch.decision.scores is not None
            allowed = [score for score in branch.decision.scores.tolist() if score > -np.inf]
            episodes[branch.seed].append(gap := max(allowed, default=0) - min(allowed, default=0))
            first, wide = first or [branch.state], wide + (gap >= FLAT_GAP)
            is_settled = not together and (steps == STEPS or wide > STEPS / 2)
            if is_settled or thread_time() > deadline:
                break
            if pace.due():
                yield Progress("Comparing the agent's scores", min(steps, STEPS), STEPS)
    gaps = [gap for episode in episodes.values() for gap in episode][:STEPS]
    return [gap for gap in gaps if gap > 0], first
