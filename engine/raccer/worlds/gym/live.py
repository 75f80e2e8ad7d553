"""A copy of an environment or a vector that the user holds, which is never played itself."""

import copy
import io
import pickle
import warnings
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType
from typing import Any, NamedTuple

import cloudpickle
import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle
from gymnasium.wrappers import TransformObservation

from raccer.core.errors import InputError
from raccer.worlds.gym.layers import Env, is_recorder, package_of, parts


class Template:
    """Makes copies attribute by attribute, since a deep copy fails or loses state.

    An attribute that cannot be copied, such as a lock or a Box2D world, comes from a newly
    constructed environment. If none can be constructed, it is shared.
    """

    def __init__(self, env: Env) -> None:
        self.replaced: list[str] = []
        self.shared: list[str] = []
        self._env = env
        self._env = self.make()

    def __reduce__(self) -> tuple[Any, ...]:
        """For a worker. Each part is pickled as its class and attributes, past EzPickle."""
        stream = io.BytesIO()
        _PartPickler(stream, parts(self._env), self.replaced).dump(self._env)
        return _unpickled, (stream.getvalue(),)

    def make(self) -> Env:
        originals = parts(self._env)
        memo: dict[int, Any] = {}
        memo[id(memo)] = []  # Where deepcopy keeps its temporary objects alive.
        inner: Any = None
        for part in reversed(originals):
            if not is_recorder(part):  # Monitor holds an open file.
                inner = object.__new__(type(part))
            memo[id(part)] = inner
        for part in originals:
            if type(twin := memo[id(part)]) is type(part):
                self._fill(twin, part, memo)
        made: Env = memo[id(originals[0])]
        for part in parts(made):
            if vars(part).get("render_mode"):
                part.render_mode = None  # Until a picture is asked for.
        return made

    def _fill(self, twin: Any, part: Any, memo: dict[int, Any]) -> None:
        left_out = []
        for name, value in vars(part).items():
            known = len(memo)
            try:
                vars(twin)[name] = _copied(value, memo)
            except Exception:
                while len(memo) > known:  # A failed copy leaves half-made objects in it.
                    memo.popitem()
                left_out.append(name)
        fresh = _constructed(part) if left_out else None
        for name in left_out:
            if fresh is None:
                vars(twin)[name] = vars(part)[name]
            elif name in vars(fresh):
                vars(twin)[name] = vars(fresh)[name]
            noted = self.shared if fresh is None else self.replaced
            noted += [name] * (name not in noted)


def _copied(value: Any, memo: dict[int, Any]) -> Any:
    """A lambda that refers to the environment must refer to its copy."""
    if package_of(type(value)) == "Box2D":  # A failed copy of one prints an error when it is freed.
        raise TypeError
    if not (isinstance(value, FunctionType) and value.__closure__):
        return copy.deepcopy(value, memo)
    cells = tuple(
        CellType(memo[id(cell.cell_contents)]) if id(cell.cell_contents) in memo else cell
        for cell in value.__closure__
    )
    twin = FunctionType(value.__code__, value.__globals__, None, value.__defaults__, cells)
    twin.__kwdefaults__ = value.__kwdefaults__
    return twin


def _constructed(part: Any) -> Any:
    if isinstance(part, gymnasium.Wrapper):
        return None
    spec = getattr(part, "spec", None)
    given: tuple[Any, ...] = ()
    named = dict(spec.kwargs) if spec else {}
    if isinstance(part, EzPickle):
        given, named = part._ezpickle_args, dict(part._ezpickle_kwargs)
    given = tuple(None if isinstance(value, str) and value == "human" else value for value in given)
    if named.get("render_mode") == "human":
        named["render_mode"] = None
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        return type(part)(*given, **named)
    return None


class _PartPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, own: list[Any], replaced: list[str]) -> None:
        super().__init__(stream)
        self._own, self._replaced = set(map(id, own)), replaced

    def reducer_override(self, value: Any) -> Any:
        if id(value) not in self._own:
            return super().reducer_override(value)
        kept = {name: item for name, item in vars(value).items() if name not in self._replaced}
        state = (kept, len(kept) < len(vars(value)))
        return object.__new__, (type(value),), state, None, None, _set_attributes


def _set_attributes(part: Any, state: tuple[dict[str, Any], bool]) -> None:
    kept, incomplete = state
    vars(part).update(kept)
    if incomplete and (fresh := _constructed(part)) is not None:
        vars(part).update(vars(fresh) | kept)


def _unpickled(pickled: bytes) -> Template:
    return Template(pickle.loads(pickled))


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
        stack = vector.stacked_obs
        by_key = getattr(stack, "sub_stacked_observations", {None: stack})
        axes = {key: 0 if part.channels_first else -1 for key, part in by_key.items()}
        space = stack.stacked_observation_space
        return inside._replace(env=StackedFrames(inside.env, stack.n_stack, space, axes))
    if kind == "VecNormalize" and vector.norm_obs:
        note = "Observations are normalised by the VecNormalize's statistics, as they stand."
        return Unvectored(Normalised(inside.env, vector), True, (*inside.notes, note))
    if kind == "VecTransposeImage" and is_stacked and not vector.skip:
        space = vector.observation_space
        transposed = TransformObservation(inside.env, partial(_channels_first, space), space)
        return inside._replace(env=transposed)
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


def _channels_first(space: spaces.Space[Any], seen: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {
            key: part if np.shape(part) == space[key].shape else _channels_first(space[key], part)
            for key, part in seen.items()
        }
    return np.transpose(seen, (2, 0, 1))


class StackedFrames(gymnasium.Wrapper[Any, Any, Any, Any]):
    """As VecFrameStack: frames are joined along an axis that they have, after zeros at first."""

    def __init__(self, env: Env, size: int, space: spaces.Space[Any], axes: dict[Any, int]) -> None:
        """`axes` are by the keys of a Dict, or under None."""
        super().__init__(env)
        self.stack_size, self.observation_space, self._axes = size, space, axes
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
