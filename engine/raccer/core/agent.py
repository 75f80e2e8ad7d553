"""An agent maps a batch of observations to a batch of scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Bools, Floats
from raccer.core.world import State, World

Policy = Callable[[NDArray[Any]], Floats]


class _Cache(dict[Any, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return _Cache, ()  # A copy, such as a worker's, starts empty.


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
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """With `source`, all that `load_agent` needs to load it again. JSON values only."""
    notes: tuple[str, ...] = ()
    """What had to be assumed to load it, in sentences for the user."""
    obeys_masks: bool = False
    """Whether it plays only what the world's `action_masks` allow."""
    cache: dict[Any, Any] = field(default_factory=_Cache, init=False, repr=False)
    """What questions about this agent have worked out so far."""

    def scores(self, world: World, states: Sequence[State]) -> Floats:
        """The Q-values or logits of some states, as an array of shape (states, actions)."""
        masks = world.action_masks(states) if self.obeys_masks else None
        return self.scores_of(world.observe(states), masks)

    def scores_of(self, observations: NDArray[Any], masks: Bools | None) -> Floats:
        scores = self.policy(observations)
        return (
            np.where(masks, scores, -np.inf) if self.obeys_masks and masks is not None else scores
        )

    def action(self, world: World, state: State) -> int:
        """The greedy action."""
        return int(self.scores(world, [state])[0].argmax())


def softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares
