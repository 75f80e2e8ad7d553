"""An agent maps a batch of observations, and its memories, to a batch of decisions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Bools, Floats
from raccer.core.choices import Action, Choices, Pushes
from raccer.core.errors import InputError
from raccer.core.world import EpisodeState, State, World

Policy = Callable[[NDArray[Any]], Floats]
Memory: TypeAlias = NDArray[Any] | tuple[NDArray[Any], ...] | None
"""None at an episode's start. Each array has a row for each observation."""


class Decisions(NamedTuple):
    actions: Sequence[Action]
    scores: Floats
    """(rows, choices): Q-values or logits, and −inf for a masked action."""
    memories: Sequence[Memory]
    """For each row, what the agent remembers after it has seen the observation."""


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
    policy: Callable[..., Any]
    """Observations to (rows, `Choices.outputs`): scores or, in a Box, actions.

    If it `remembers`, it also takes the memory, and returns its outputs with the next memory.
    If it is `sampled` in a Box, it also takes `noise`, a standard normal draw for each output.
    """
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
    remembers: bool = False
    can_sample: bool = False
    """Whether its policy is a distribution that actions can be drawn from."""
    sampled: bool = False
    """Whether it draws its actions in an episode, rather than playing the likeliest."""
    tie_breaker: Callable[[NDArray[Any], Floats], int] | None = None
    """From an observation and its scores to the action that the agent's library would play.

    Where two scores nearly tie, that hangs on the library's rounding, which is slow to get.
    """
    cache: dict[Any, Any] = field(default_factory=_Cache, init=False, repr=False)
    """What questions about this agent have worked out so far."""

    def act(
        self,
        choices: Choices,
        observations: NDArray[Any],
        memories: Sequence[Memory],
        masks: Bools | None = None,
        noise: Floats | None = None,
    ) -> Decisions:
        """Greedy without `noise`, which is Gumbel for scores and normal for a Box."""
        named = {"noise": noise} if noise is not None and isinstance(choices, Pushes) else {}
        if self.remembers:
            outputs, memories = self._recalling(observations, memories, named)
        else:
            outputs = self.policy(observations, **named)
        if masks is not None and self.obeys_masks:
            # Where nothing is allowed, as after the end, MaskablePPO falls back on every action.
            outputs = np.where(masks | ~masks.any(axis=1, keepdims=True), outputs, -np.inf)
        return Decisions(*choices.decided(outputs, noise), memories)

    def _recalling(
        self, observations: NDArray[Any], memories: Sequence[Memory], named: dict[str, Floats]
    ) -> tuple[Floats, list[Memory]]:
        """Rows at an episode's start are asked apart, since they have no memory to join."""
        outputs: list[Any] = [None] * len(memories)
        later = list(memories)
        for fresh in (True, False):
            if rows := [row for row, each in enumerate(memories) if (each is None) == fresh]:
                joined = None if fresh else _joined([memories[row] for row in rows])
                noise = {name: draws[rows] for name, draws in named.items()}
                given, kept = self.policy(observations[rows], joined, **noise)
                for place, row in enumerate(rows):
                    outputs[row], later[row] = given[place], _row_of(kept, place)
        return np.array(outputs), later

    def decisions(self, world: World, states: Sequence[State]) -> Decisions:
        """What it would play greedily in each state."""
        memories = list(map(self.memory_in, states)) if self.remembers else [None] * len(states)
        if self.state_policy is not None:
            return Decisions(*world.choices.decided(self.state_policy(states), None), memories)
        masks = world.action_masks(states) if self.obeys_masks else None
        return self.act(world.choices, world.observe(states), memories, masks)

    def memory_in(self, state: State) -> Memory:
        if not self.remembers:
            return None
        if not isinstance(state, EpisodeState) or state.agent != self.checksum:
            raise InputError(
                f"{self.name} has a memory, so ask about a step of one of its episodes: "
                "--episode SEED --step N, or one of the states that raccer.play gives."
            )
        memory: Memory = state.memory
        return memory

    def scores(self, world: World, states: Sequence[State]) -> Floats:
        """The Q-values or logits of some states, as an array of shape (states, actions)."""
        return self.decisions(world, states).scores

    def action(self, world: World, state: State) -> Action:
        """The greedy action."""
        return self.decisions(world, [state]).actions[0]


def _joined(memories: Sequence[Any]) -> Any:
    if isinstance(memories[0], tuple):
        return tuple(map(np.concatenate, zip(*memories, strict=True)))
    return np.concatenate(memories)


def _row_of(memory: Memory, row: int) -> Memory:
    if isinstance(memory, tuple):
        return tuple(part[row : row + 1] for part in memory)
    return None if memory is None else memory[row : row + 1]


def memory_key(memory: Memory) -> bytes:
    """Equal for equal memories."""
    parts = memory if isinstance(memory, tuple) else () if memory is None else (memory,)
    return b"".join(part.tobytes() for part in parts)


def softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares
