"""A why-not question, with its live world and agent."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from raccer.core.agent import Agent
from raccer.core.arrays import Bools, Ints
from raccer.core.english import action_name
from raccer.core.goals import Plays
from raccer.core.jobs import Job
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.simulate.graph import StateGraph
from raccer.simulate.graph_cache import state_graph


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
    def goal(self) -> Plays:
        return Plays(self.target, self.world.action_names[self.target])

    def with_settings(self, settings: Settings) -> "Problem":
        return replace(self, settings=settings)

    def is_goal(self, greedy: Ints) -> Bools:
        """For states in which the agent plays these actions."""
        return self.goal.met(np.asarray(greedy))

    def graph(self) -> Job[StateGraph | None]:
        """The states that can be reached, or None if they cannot all be listed."""
        if not self._graphs:
            graph = yield from state_graph(self.world, self.agent, self.state)
            self._graphs.append(graph and graph.at_temperature(self.settings.temperature))
        return self._graphs[0]
