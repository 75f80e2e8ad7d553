"""What the agent does in every cell of one layout, and how good that is."""

from contextlib import suppress
from typing import NamedTuple

from raccer.core.agent import Agent, softmax
from raccer.core.arrays import Floats
from raccer.core.board import BoardWorld
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.world import State
from raccer.simulate.graph_cache import state_graph
from raccer.simulate.values import greedy_performance, optimal_action_values

LEAST_REGRET = 0.05
"""An action that loses less return than this counts as optimal."""
LEAST_FINISH = 0.5
"""With a lower chance to end the episode in time, the agent is stuck."""


class Choice(NamedTuple):
    state: State
    scores: Floats

    @property
    def action(self) -> int:
        return int(self.scores.argmax())

    @property
    def confidence(self) -> float:
        return float(softmax(self.scores).max())

    @property
    def value(self) -> float:
        return float(self.scores.max())


class Audit(NamedTuple):
    best: int
    """An optimal action."""
    regret: float
    """The return lost by playing the agent's action once, and optimally after it."""
    finish: float
    """The chance that the agent ends the episode within the time limit."""

    @property
    def worse(self) -> bool:
        return self.regret >= LEAST_REGRET

    @property
    def stuck(self) -> bool:
        return self.finish < LEAST_FINISH


PolicyMap = dict[int, Choice]
"""The agent's choice in each cell where it can stand."""


def policy_map(world: BoardWorld, agent: Agent, layout: State) -> PolicyMap:
    states = {}
    for cell in range(world.rows * world.columns):
        with suppress(InputError):
            states[cell] = world.place(layout, world.mover, cell)
    scores = agent.scores(world, list(states.values())) if states else ()
    return {cell: Choice(states[cell], row) for cell, row in zip(states, scores, strict=True)}


def auditing(world: BoardWorld, agent: Agent, choices: PolicyMap) -> Job[dict[int, Audit] | None]:
    """Each cell's action against optimal play, or None if the states cannot be listed."""
    audits: dict[int, Audit] = {}
    for cell, choice in choices.items():
        if cell in audits:
            continue
        # One graph usually holds every cell, but a layout may have parts that are cut off.
        graph = yield from state_graph(world, agent, choice.state)
        if graph is None:
            return None
        yield Progress("Finding the optimal actions", len(audits), len(choices))
        values = optimal_action_values(graph, world.horizon)
        yield Progress("Following the agent", len(audits), len(choices))
        finishes = greedy_performance(graph, world.horizon).finishes
        for other, there in choices.items():
            if (number := graph.numbers.get(there.state)) is not None:
                row = values[number]
                regret = float(row.max() - row[there.action])
                audits[other] = Audit(int(row.argmax()), regret, float(finishes[number]))
    return audits
