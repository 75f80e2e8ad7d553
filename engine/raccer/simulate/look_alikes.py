"""Look-alikes: other seeds that show the agent the same observations under the same actions.

They differ from an episode only in what the agent has not seen, so they make that fresh.
"""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress

import numpy as np

from raccer.core.choices import Action
from raccer.core.errors import InputError
from raccer.core.jobs import Pace, Work
from raccer.core.rollouts import Rollout
from raccer.core.world import World

ENOUGH = 32
RAREST = 200
"""The search gives up at a step where fewer than one seed in this many is a look-alike."""
RAREST_IF_CONTINUOUS = 8
"""Continuous observations match in nearly every seed, if they were not drawn, or in none."""
MOST_COST = 100_000
RESET_STEPS = 15
"""What trying a seed costs, besides its steps."""
FIRST_SEED = 1 << 30


def sees_all(world: World) -> bool:
    return world.traits.hidden_draws == "none" or type(world).observe is World.observe


def may_hide_draws(world: World) -> bool:
    """Whether look-alikes are worth looking for."""
    return world.traits.hidden_draws == "unknown" and not sees_all(world)


def _look(rollout: Rollout) -> bytes:
    """All that the agent is shown."""
    mask = rollout.action_mask
    shown = rollout.observation.tobytes() + (b"" if mask is None else mask.tobytes())
    return hashlib.blake2b(shown, digest_size=8).digest()


class LookAlikes:
    """Those of one episode, at any of its steps. The search is bounded by counts."""

    def __init__(self, world: World, actions: Sequence[Action], seed: int) -> None:
        self._world, self._actions, self._pace = world, actions, Pace()
        self._first_seed = FIRST_SEED + (seed << 16) % FIRST_SEED
        self._looks: list[bytes] = []
        self._rarest, self._cost = RAREST, 0
        self._matched: dict[int, int] = defaultdict(int)
        """For each seed, how many of its observations are known to match."""
        self._differs: set[int] = set()
        """The seeds whose next observation does not."""
        self._found: dict[int, list[int]] = defaultdict(list)
        self._tried: dict[int, int] = defaultdict(int)
        self._situations: dict[int, set[Hashable]] = defaultdict(set)

    def see(self, rollout: Rollout) -> None:
        """Each step of the episode, in order."""
        seen = rollout.observation
        if not self._looks and seen.dtype.kind == "f" and (seen != np.round(seen, 3)).any():
            self._rarest = RAREST_IF_CONTINUOUS
        self._looks.append(_look(rollout))

    def differing(self, own: Rollout) -> Work[bool | None]:
        """Whether those at the step of `own` are in other situations. None if they are too few."""
        if len((yield from self.finding(own.steps, ENOUGH))) < ENOUGH:
            return None
        return self._situations[own.steps] != {self._world.identity(own.state)}

    def finding(self, step: int, count: int) -> Work[list[int]]:
        """Their seeds: at least this many, if so many are to be had."""
        found = self._found[step]
        while len(found) < count and self._tried[step] < self._rarest * (len(found) + 1):
            seed, is_compared = self._first_seed + self._tried[step], len(found) < ENOUGH
            is_known = self._matched[seed] > step
            if is_compared if is_known else seed not in self._differs:
                if self._cost > MOST_COST:
                    break
                yield from self._matching(seed, step, is_compared)
            if self._matched[seed] > step:
                found.append(seed)
            self._tried[step] += 1
        return found

    def _matching(self, seed: int, step: int, is_compared: bool) -> Work[None]:
        matched = 0
        with suppress(InputError):  # The environment may raise with another seed.
            rollout = self._world.rollout(seed)
            while not rollout.ending and _look(rollout) == self._looks[matched]:
                if (matched := matched + 1) > step:
                    if is_compared:
                        self._situations[step].add(self._world.identity(rollout.state))
                    break
                rollout.step(self._actions[matched - 1])
                if self._pace.due():
                    yield
        self._matched[seed] = max(self._matched[seed], matched)
        if matched <= step:
            self._differs.add(seed)
        self._cost += (RESET_STEPS + matched) * self._world.traits.step_cost
        if self._pace.due():
            yield


def played_to(world: World, seed: int, actions: Sequence[Action], pace: Pace) -> Work[Rollout]:
    rollout = world.rollout(seed)
    for action in actions:
        rollout.step(action)
        if pace.due():
            yield
    return rollout
