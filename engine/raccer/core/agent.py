"""An agent maps a batch of observations to a batch of scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Bools, Floats
from raccer.core.rollouts import Rollout
from raccer.core.world import State, World

Policy = Callable[[NDArray[Any]], Floats]


class _Cache(dict[Any, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return _Cache, ()  # A copy, such as a worker's, starts empty.


@dataclass(frozen=True, eq=False)
class Agent:
    name: str
    source: str
    """What `load_agent` takes to load it again: a name, a path or FILE.py:name. Empty if live."""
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
    options: Mapping[str, Any] = field(default_factory=dict)
    """Each argument of `load_agent` that would change how it plays, with the value in use."""
    state_policy: Callable[[Sequence[State]], Floats] | None = None
    """Takes the place of `policy` in an agent that sees whole states, as `optimal` does."""
    cache: dict[Any, Any] = field(default_factory=_Cache, init=False, repr=False)
    """What questions about this agent have worked out so far."""

    def scores(self, world: World, states: Sequence[State]) -> Floats:
        """The Q-values or logits of some states, as an array of shape (states, actions)."""
        masks = world.action_masks(states) if self.obeys_masks else None
        if self.state_policy is not None:
            return self.state_policy(states)
        return self._masked_scores(world.observe(states), masks)

    def scores_in(self, rollouts: Sequence[Rollout]) -> Floats:
        """The same for episodes in progress, without working out their states if it can."""
        if self.state_policy is not None:
            return self.state_policy([rollout.state for rollout in rollouts])
        masks = None
        if self.obeys_masks and rollouts[0].action_mask is not None:
            masks = np.array([rollout.action_mask for rollout in rollouts])
        return self._masked_scores(np.array([rollout.observation for rollout in rollouts]), masks)

    def _masked_scores(self, observations: NDArray[Any], masks: Bools | None) -> Floats:
        """From observations alone, which may not be enough if there is a `state_policy`."""
        scores = self.policy(observations)
        if masks is None or not self.obeys_masks:
            return scores
        # Where nothing is allowed, as after the end, MaskablePPO falls back on every action.
        return np.where(masks | ~masks.any(axis=1, keepdims=True), scores, -np.inf)

    def action(self, world: World, state: State) -> int:
        """The greedy action."""
        return int(self.scores(world, [state])[0].argmax())


def softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares
