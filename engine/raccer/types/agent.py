"""An agent maps a batch of observations to a batch of scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.types.arrays import Floats
from raccer.types.world import State, World

Policy = Callable[[NDArray[Any]], Floats]


@dataclass(frozen=True, eq=False)
class Agent:
    name: str
    source: str
    """What `load_agent` takes to load it again: a bundled name or a path. Empty for a live one."""
    checksum: str
    """Changes when the agent's behaviour does. Keys the models that are trained for it."""
    policy: Policy
    """Observations to (rows, actions) Q-values or logits; −inf for a masked action."""
    has_values: bool = True
    """Whether the scores are Q-values, rather than logits."""

    def scores(self, world: World, states: Sequence[State]) -> Floats:
        return self.policy(world.observe(states))

    def action(self, world: World, state: State) -> int:
        """The greedy action."""
        return int(self.scores(world, [state])[0].argmax())


def softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares
