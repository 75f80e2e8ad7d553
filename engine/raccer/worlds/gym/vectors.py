"""The one environment inside a vector of them, with what the vector's wrappers do to it."""

import copy
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from raccer.core.errors import InputError
from raccer.worlds.gym.layers import Env

PASSIVE = ("VecMonitor", "VecCheckNan", "VecVideoRecorder")


class Unvectored(NamedTuple):
    env: Env
    normalises: bool = False
    notes: tuple[str, ...] = ()


def is_vector(source: Any) -> bool:
    return any(kind.__name__ in ("VecEnv", "VectorEnv") for kind in type(source).__mro__)


def unvectored(vector: Any, is_stacked: bool = False) -> Unvectored:
    kind = type(vector).__name__
    if "venv" not in vars(vector):
        if "envs" not in vars(vector):
            raise InputError(
                f"The environments in a {kind} cannot be reached. Pass one environment, or a "
                "DummyVecEnv of one."
            )
        several = (f"The first of the {len(vector.envs)} environments is used.",)
        return Unvectored(vector.envs[0], notes=several if len(vector.envs) > 1 else ())
    inside = unvectored(vector.venv, is_stacked or kind == "VecFrameStack")
    if kind == "VecFrameStack":
        return inside._replace(env=StackedFrames(inside.env, vector.stacked_obs))
    if kind == "VecNormalize" and vector.norm_obs:
        note = "Observations are normalised by the VecNormalize's statistics, as they stand."
        return Unvectored(Normalised(inside.env, vector), True, (*inside.notes, note))
    if kind == "VecTransposeImage" and is_stacked and not vector.skip:
        return inside._replace(env=ChannelsFirst(inside.env, vector.observation_space))
    if kind in (*PASSIVE, "VecNormalize", "VecTransposeImage"):  # Agents transpose for themselves.
        return inside
    raise InputError(
        f"{kind} is not handled. Pass the environment inside it, with a Gymnasium wrapper that "
        "does the same."
    )


class Normalised(gymnasium.ObservationWrapper[Any, Any, Any]):
    def __init__(self, env: Env, vector: Any) -> None:
        super().__init__(env)
        statistics = copy.deepcopy(vector.obs_rms)
        by_key = statistics if isinstance(statistics, dict) else {None: statistics}
        self._scales = {k: (s.mean, np.sqrt(s.var + vector.epsilon)) for k, s in by_key.items()}
        self._clip = vector.clip_obs
        self.observation_space = vector.observation_space

    def observation(self, observation: Any) -> Any:
        if None in self._scales:
            return self._scaled(observation, None)
        return {**observation, **{k: self._scaled(observation[k], k) for k in self._scales}}

    def _scaled(self, values: Any, key: str | None) -> Any:
        mean, deviation = self._scales[key]
        return np.clip((values - mean) / deviation, -self._clip, self._clip).astype(np.float32)


class ChannelsFirst(gymnasium.ObservationWrapper[Any, Any, Any]):
    def __init__(self, env: Env, space: spaces.Space[Any]) -> None:
        super().__init__(env)
        self.observation_space = space

    def observation(self, observation: Any) -> Any:
        if not isinstance(self.observation_space, spaces.Dict):
            return np.transpose(observation, (2, 0, 1))
        return {
            key: part
            if np.shape(part) == self.observation_space[key].shape
            else np.transpose(part, (2, 0, 1))
            for key, part in observation.items()
        }


class StackedFrames(gymnasium.Wrapper[Any, Any, Any, Any]):
    """As VecFrameStack: frames are joined along an axis that they have, after zeros at first."""

    def __init__(self, env: Env, stack: Any) -> None:
        super().__init__(env)
        self.stack_size = stack.n_stack
        self.observation_space = stack.stacked_observation_space
        by_key = getattr(stack, "sub_stacked_observations", {None: stack})
        self._axes = {key: 0 if part.channels_first else -1 for key, part in by_key.items()}
        self._frames: list[dict[Any, Any]] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        blank = {key: np.zeros_like(part) for key, part in self._by_key(observation).items()}
        self._frames = [blank] * self.stack_size
        return self._stacked(observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self._stacked(observation), *rest

    def _by_key(self, observation: Any) -> dict[Any, Any]:
        return {
            key: np.array(observation if key is None else observation[key]) for key in self._axes
        }

    def _stacked(self, observation: Any) -> Any:
        self._frames = [*self._frames[1:], self._by_key(observation)]
        stacked = {
            key: np.concatenate([frame[key] for frame in self._frames], axis)
            for key, axis in self._axes.items()
        }
        return stacked.get(None, stacked)
