"""A copy of an environment that the user holds, which is never played itself."""

import copy
import io
import pickle
from contextlib import suppress
from types import CellType, FunctionType
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.utils import EzPickle

from raccer.worlds.gym.layers import Env, is_passive, parts
from raccer.worlds.gym.registry import ignoring_warnings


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
            # The time limit stays, for wrappers that read it. Monitor holds an open file.
            if not is_passive(part) or "_max_episode_steps" in vars(part):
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
    with suppress(Exception), ignoring_warnings():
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
