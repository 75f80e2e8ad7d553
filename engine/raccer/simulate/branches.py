"""The simulator. Whatever plays an agent in a world steps its branches."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from raccer.core.agent import Agent, Decisions, Memory, memory_key
from raccer.core.arrays import Floats
from raccer.core.choices import JITTER, Action, Actions, Choice, Choices, Pushes
from raccer.core.rollouts import Rollout
from raccer.core.world import EpisodeState, State, World

SPREAD_STEPS = 1_000
"""Of the agent's play, to measure the range of an unbounded dimension."""
BLOCK_STEPS = 32
POLICY_DRAWS, JITTER_DRAWS = 3, 4


class Decision(NamedTuple):
    action: Action
    scores: Floats | None
    """None where it was looked up in a listed policy."""
    memory: Memory


class Step(NamedTuple):
    action: Action
    """What the world was given."""
    reward: float


class Branch:
    """An episode in progress: the world's state, the agent's memory and the clock."""

    __slots__ = ("_decision", "luck", "memory", "rollout", "seed", "simulator")

    def __init__(self, simulator: "Simulator", rollout: Rollout, seed: int, memory: Memory) -> None:
        self.simulator, self.rollout, self.seed, self.memory = simulator, rollout, seed, memory
        self.luck: int | None = None
        """The seed of its other luck, or None while it has the episode's own."""
        self._decision: Decision | None = None

    @property
    def decision(self) -> Decision:
        """The agent's own, at this step."""
        if self._decision is None:
            self.simulator.decide([self])
            assert self._decision is not None
        return self._decision

    @property
    def state(self) -> EpisodeState:
        rollout, agent = self.rollout, self.simulator.agent
        return EpisodeState(rollout.state, self.seed, rollout.steps, agent.checksum, self.memory)

    @property
    def key(self) -> Hashable | None:
        """Equal for forks under the same luck that have the same future. None if unknown."""
        key = self.rollout.key
        return key if key is None or self.memory is None else (key, memory_key(self.memory))

    def allows(self, choice: Choice) -> bool:
        """Whether the world's mask allows it, for an agent that obeys masks."""
        simulator = self.simulator
        mask = self.rollout.action_mask if simulator.agent.obeys_masks else None
        if mask is None or not isinstance(choice, int):
            return True
        return bool(mask[choice] if simulator.is_discrete else not choice or mask[choice - 1])

    def fork(self, luck: int | None = None) -> "Branch":
        """A copy that goes on under the same luck, or with fresh draws seeded by `luck`."""
        twin = Branch(self.simulator, self.rollout.fork(luck), self.seed, self.memory)
        twin.luck = self.luck if luck is None else luck
        if luck is None or not self.simulator.agent.sampled:
            twin._decision = self._decision
        return twin

    def step(self, choice: Choice | None = None) -> Step:
        """Play a choice, or with None the agent's own action."""
        simulator = self.simulator
        if simulator.is_discrete:
            return self.play(self.decision.action if choice is None else choice)
        choices, action = simulator.choices, self.decision.action
        if choice is not None:
            action = choices.action(choice, action)
        if self.luck is not None and isinstance(choices, Pushes):
            noise = JITTER * self._draws(JITTER_DRAWS, "normal") * choices.half_ranges
            action = choices.action(tuple(noise.tolist()), action)
        return self.play(action)

    def play(self, action: Action) -> Step:
        """Play exactly this action. The agent still sees the step, and remembers it."""
        if self.simulator.agent.remembers:
            self.memory = self.decision.memory
        self._decision = None
        return Step(action, self.rollout.step(action))

    def _draws(self, purpose: int, kind: Literal["normal", "gumbel"]) -> Floats:
        """Each step has its own, so that no change shifts the later ones."""
        luck = (0, self.seed) if self.luck is None else (1, self.luck)
        block, row = divmod(self.rollout.steps, BLOCK_STEPS)
        draws: Floats = _block((*luck, purpose, block), kind, self.simulator.choices.outputs)[row]
        return draws


@lru_cache(maxsize=256)
def _block(seed: tuple[int, ...], kind: str, width: int) -> Floats:
    draws: Floats = getattr(np.random.default_rng(seed), kind)(size=(BLOCK_STEPS, width))
    return draws


class Simulator:
    """A world and an agent. It asks the agent about many branches in one call."""

    def __init__(self, world: World, agent: Agent, breaks_ties: bool = True) -> None:
        """`Agent.tie_breaker` is slow, and needed only to get a seed's very episode."""
        self.world, self.agent, self._space = world, agent, world.choices
        self._tie_breaker = agent.tie_breaker if breaks_ties and not agent.sampled else None
        self.is_discrete = isinstance(self._space, Actions)
        self.listed_policy: Mapping[State, int] | None = None
        """The agent's action in every state, which spares asking it."""

    @cached_property
    def choices(self) -> Choices:
        """The world's. An unbounded dimension's range is four deviations of the agent's play."""
        choices = self._space
        if not isinstance(choices, Pushes) or None not in (*choices.low, *choices.high):
            return choices
        played: list[Action] = []
        while len(played) < SPREAD_STEPS:
            rollout = self.world.rollout(len(played))
            memories: Sequence[Memory] = [None]
            while not rollout.ending and len(played) < SPREAD_STEPS:
                decided = self.agent.act(choices, rollout.observation[None], memories)
                played.append(decided.actions[0])
                memories = decided.memories
                rollout.step(played[-1])
        spread, (low, high) = 2 * np.std(np.array(played), axis=0), choices.bounds
        halves = np.where(np.isinf(high - low) & (spread > 0), spread, choices.half_ranges)
        return replace(choices, half_ranges=tuple(halves.tolist()))

    def start(self, seed: int, state: State | None = None) -> Branch:
        """The episode of a seed, or one that begins in `state` with the seed for its draws."""
        memory = self.agent.memory_in(state) if isinstance(state, EpisodeState) else None
        rollout = self.world.rollout(seed, None if state is None else tuple(state))
        return Branch(self, rollout, seed, memory)

    def resume(self, state: State, luck: int) -> Branch:
        """From a state, under other luck. One that was taken from an episode keeps its clock."""
        rollout = self.world.rollout(luck, tuple(state))
        if isinstance(state, EpisodeState):
            rollout.steps = state.step
        return Branch(self, rollout, luck, self.agent.memory_in(state)).fork(luck)

    def decide(self, branches: Sequence[Branch]) -> None:
        """Ask the agent about those that have no decision yet."""
        waiting = [branch for branch in branches if branch._decision is None]
        if self.listed_policy is not None:
            for branch in waiting:
                branch._decision = Decision(self.listed_policy[branch.rollout.state], None, None)
            return
        # A batch rounds differently, which changes a chaotic episode. Under other luck it may.
        alone = isinstance(self._space, Pushes) or self.agent.remembers
        groups = [[branch] for branch in waiting if alone and branch.luck is None]
        groups.append([branch for branch in waiting if not alone or branch.luck is not None])
        for group in filter(None, groups):
            for branch, action, scores, memory in zip(group, *self._ask(group), strict=True):
                if self._tie_breaker is not None and branch.luck is None:
                    action = self._tie_breaker(branch.rollout.observation, scores)
                branch._decision = Decision(action, scores, memory)

    def _ask(self, branches: Sequence[Branch]) -> Decisions:
        agent, rollouts, masks, noise = self.agent, [each.rollout for each in branches], None, None
        if agent.state_policy is not None:
            return agent.decisions(self.world, [rollout.state for rollout in rollouts])
        if agent.obeys_masks and rollouts[0].action_mask is not None:
            masks = np.array([rollout.action_mask for rollout in rollouts])
        if agent.sampled:
            is_box = isinstance(self._space, Pushes)
            noise = np.array(
                [each._draws(POLICY_DRAWS, "normal" if is_box else "gumbel") for each in branches]
            )
        observations = np.array([rollout.observation for rollout in rollouts])
        return agent.act(self._space, observations, [b.memory for b in branches], masks, noise)

    def to_the_end(self, branches: Sequence[Branch]) -> Iterator[Branch]:
        """The agent plays them all in lockstep. Gives each branch just before each of its steps."""
        going = list(branches)
        while going := [branch for branch in going if not branch.rollout.ending]:
            self.decide(going)
            for branch in going:
                yield branch
                branch.step()
