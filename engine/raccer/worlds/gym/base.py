"""What all worlds made from an environment share, and those whose state can simply be set."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import gymnasium
import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Floats
from raccer.core.choices import Action, Choices
from raccer.core.errors import InputError
from raccer.core.rollouts import Rollout
from raccer.core.world import Inputs, Outcome, Spaces, State, SteppedRollout, Traits, World, failure
from raccer.worlds.gym.adapter import Adapter
from raccer.worlds.gym.layers import Env, wrappers
from raccer.worlds.gym.luck import copied
from raccer.worlds.gym.making import Factory
from raccer.worlds.gym.runs import QUIET
from raccer.worlds.gym.spaces import (
    ACTION_NAMES,
    OBSERVATION_NAMES,
    UNBOUNDED,
    ActionLayout,
    Layout,
    action_names,
    given_names,
    observation_names,
)

SEEDS = 2**31
SPREAD_STEPS = 400
TRANSPARENT = (
    *("FlattenObservation", "DtypeObservation", "RescaleObservation", "NormalizeObservation"),
    *("Normalised", "FrameStackObservation", "StackedFrames", "TimeAwareObservation"),
    *("TimeFeatureWrapper", "ClipAction", "RescaleAction"),
)
"""These wrappers hide nothing from the agent."""


class GymWorld(World):
    remake: tuple[Callable[..., World], tuple[Any, ...]]
    """How a worker makes this world again."""

    def __init__(self, factory: Factory, env: Env, adapter: Adapter, limit: int | None) -> None:
        self.name, self.arguments, self.time_limit = factory.name, factory.arguments, limit
        self.fingerprint = "".join(project.fingerprint for project in factory.projects)
        self._env, self._adapter = env, adapter
        self._core: Any = env.unwrapped
        self._layout = Layout(env.observation_space)
        self._actions = ActionLayout(self.name, env.action_space)

        names = action_names(env, self._actions, adapter.actions)
        self._choices = self._actions.choices(self._named(ACTION_NAMES, names))
        self.action_names = self._choices.names
        names = observation_names(env, self._layout, adapter.observations)
        self.spaces = Spaces(
            self._layout.space,
            self._layout.categories,
            self._layout.read,
            self._named(OBSERVATION_NAMES, names),
            self._actions.start if self._actions.is_discrete else 0,
            factory.normalises,
        )

        self._hides_nothing = all(
            type(wrapper).__name__ in TRANSPARENT or isinstance(wrapper, gymnasium.RewardWrapper)
            for wrapper in wrappers(env)
        )
        if adapter.names_endings:
            self.endings = adapter.endings
        self.setback = adapter.setback
        is_known = adapter.hidden_draws == "kept" or (adapter.is_library and self._hides_nothing)
        self.traits = Traits(
            samples_per_action=adapter.samples_per_action,
            step_cost=adapter.step_cost,
            survival=adapter.survival and adapter.names_endings,
            hidden_draws=adapter.hidden_draws if is_known else "unknown",
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return *self.remake, {"arguments": self.arguments}  # They may have gained a title since.

    def _named(self, argument: str, names: tuple[str, ...]) -> tuple[str, ...]:
        given = self.arguments.get(argument)
        return names if given is None else given_names(given, len(names), argument)

    @property
    def choices(self) -> Choices:
        return self._choices

    @cached_property
    def inputs(self) -> Inputs:
        layout, names = Layout(self._env.observation_space), self.spaces.names
        outermost = next(iter(wrappers(self._env)), None)
        if isinstance(outermost, gymnasium.wrappers.FlattenObservation):
            layout = Layout(outermost.env.observation_space, is_flattened=True)
            if len(layout.names) != len(names) or names == self._layout.names:
                names = observation_names(outermost.env, layout, self._adapter.observations)
        layout.names = names
        return self._adapter.inputs(layout) if self._hides_nothing else layout

    def _ranges(self, widths: Floats) -> Floats:
        """The distance between each feature's bounds, or its spread in random play."""
        if (widths >= UNBOUNDED).any():
            rng = np.random.default_rng(0)
            features = [self.features(state := self.start(rng))]
            for action in [self._actions.random(rng) for _ in range(SPREAD_STEPS)]:
                if (masks := self.action_masks([state])) is not None:
                    action = self._actions.random(rng, masks[0])
                outcome = self.step(state, action, rng)
                state = self.start(rng) if outcome.ended else outcome.state
                features.append(self.features(state))
            finite = np.nan_to_num(features, posinf=0.0, neginf=0.0)
            widths = np.where(widths < UNBOUNDED, widths, np.ptp(finite, axis=0))
        return np.where(widths > 0, widths, 1.0)


def not_deterministic(name: str) -> InputError:
    return InputError(
        f"{name} is declared deterministic, but its steps go differently under other luck. Leave "
        "out the argument deterministic."
    )


class FieldWorld(GymWorld):
    """A known environment, whose state is a few fields that can be read and set.

    Its `step` takes exactly the draws that the environment would, so a rollout is its episode.
    """

    def __init__(self, factory: Factory, env: Env, adapter: Adapter, limit: int | None) -> None:
        super().__init__(factory, env, adapter, limit)
        self._wrappers: list[Any] = wrappers(env)[::-1]
        self._lock = threading.RLock()
        """There is one environment, and every use of it starts by setting its state."""

    @abstractmethod
    def _read(self, core: Any) -> State: ...

    @abstractmethod
    def _write(self, state: State) -> None: ...

    @abstractmethod
    def _unwrapped_observations(self, states: Sequence[State]) -> NDArray[Any]: ...

    def start(self, rng: np.random.Generator) -> State:
        with self._lock:
            self._core.reset(seed=int(rng.integers(SEEDS)))
            return self._read(self._core)

    def rollout(self, seed: int, state: State | None = None) -> Rollout:
        return FieldRollout(self, seed, state)

    def observe(self, states: Sequence[State]) -> NDArray[Any]:
        plain = self._unwrapped_observations(states)
        if not self._wrappers:
            return plain
        rows = []
        with self._lock, QUIET:
            for state, observation in zip(states, plain, strict=True):
                self._write(state)
                for wrapper in self._wrappers:
                    try:
                        observation = wrapper.observation(observation)
                    except Exception as error:
                        raise failure(type(wrapper).__name__, "observation", error) from error
                rows.append(self._layout.row(observation))
        return np.array(rows)

    def restores_faithfully(self, real: Env) -> bool:
        """Whether setting the fields gives what a second environment gives in unbroken play."""
        rng = np.random.default_rng(0)
        real.reset(seed=0)
        steps = []
        for _ in range(30):
            before, action = self._read(real.unwrapped), self._actions.random(rng)
            seen, _, ended, cut, _ = real.step(self._actions.given(action))
            steps.append((before, action, self._read(real.unwrapped), self._layout.row(seen)))
            if ended or cut:
                real.reset()
        # Backwards, which shows up a wrapper that remembers what it has seen.
        for before, action, after, seen in reversed(steps):
            reached = self.step(before, action, rng).state if self.deterministic else after
            same_view = np.allclose(self.observe([after])[0], seen, atol=1e-5)
            if not (same_view and np.allclose(reached, after, atol=1e-5)):
                return False
        return True


class FieldRollout(SteppedRollout):
    """Draws from the generator that `reset` left, in the order that the environment would."""

    _world: FieldWorld

    def __init__(self, world: FieldWorld, seed: int, state: State | None) -> None:
        with world._lock:
            first_seen, _ = world._env.reset(seed=seed)
            self._rng = copied(world._core.np_random)
            super().__init__(world, seed, world._read(world._core) if state is None else state)
        # Acrobot computes its first observation in single precision, and the others in double.
        self._first_seen = world._layout.row(first_seen) if state is None else None

    @property
    def observation(self) -> NDArray[Any]:
        if self.steps == 0 and self._first_seen is not None:
            return self._first_seen
        return super().observation

    def _outcome(self, action: Action) -> Outcome:
        world = self._world
        self.drew = not world.deterministic
        return world.step(self._state, world._actions.checked(action), self._rng)

    def fork(self, luck: int | None = None) -> Self:
        twin = super().fork(luck)
        if not self._world.deterministic:
            # Its draws are not those of any episode's seed.
            twin._rng = copied(self._rng) if luck is None else np.random.default_rng([luck, 0, 2])
        return twin
