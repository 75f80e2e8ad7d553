"""One episode of a real environment, played from a seed and the steps since.

A step's code is its draw × 1,000 + its action or, where an action has several parts, its draw and
then those numbers. With a draw of 0 the environment's generators go on as they stand. A draw under
`DRAWS` seeds them for that step alone, and a greater one from that step on.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from raccer.core.choices import Action
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.world import State, failure
from raccer.storage.user_code import Project, inside
from raccer.worlds.gym.layers import Env, package_of, parts, user_classes, wrappers
from raccer.worlds.gym.luck import Luck, Source, global_sources, position, rewire, sources_in
from raccer.worlds.gym.spaces import MAX_ACTIONS, ActionLayout

T = TypeVar("T")
DRAWS = 10**9
SEARCH_DEPTH = 3
"""How deep among the attributes of a user's environment its generators are looked for."""


class Codes:
    """Between states and the steps that they list."""

    def __init__(self, actions: ActionLayout) -> None:
        self.stride = 1 if actions.is_discrete else 1 + actions.width
        """The numbers for one step."""

    def of(self, action: Action, draw: int = 0) -> State:
        return (draw * MAX_ACTIONS + action,) if isinstance(action, int) else (draw, *action)

    def steps(self, state: State, start: int = 1) -> Iterator[tuple[Action, int]]:
        """The action and the draw of each step, from a place among the state's numbers."""
        for at in range(start, len(state), self.stride):
            if self.stride == 1:
                draw, action = divmod(int(state[at]), MAX_ACTIONS)
                yield action, draw
            else:
                yield state[at + 1 : at + self.stride], int(state[at])

    def count(self, state: State | list[float]) -> int:
        return (len(state) - 1) // self.stride

    def after(self, state: State, steps: int) -> State:
        """The state after only so many of its steps."""
        return state[: 1 + max(0, steps) * self.stride]


class StartAgain(Exception):
    """A call turned out to need the global generators or another folder, and will now get them.

    The environment that made the call is in an unknown state, so its episode is played again.
    """


class Caller:
    """Calls into an environment, which neither prints nor moves the caller's generators."""

    def __init__(self, name: str, projects: Sequence[Project]) -> None:
        self.name, self._projects = name, projects
        self._globals_used: frozenset[str] = frozenset()
        """Only these global generators are swapped, which is slow. The others are watched."""
        self._folders: dict[str, Path] = {}
        """Where each method is run that reads files beside its own."""

    def call(self, method: str, luck: Luck, function: Callable[..., T], *arguments: Any) -> T:
        for project in self._projects:
            project.activate()
        used, folder = self._globals_used, self._folders.get(method)
        sources = global_sources()
        watched = {name: sources[name] for name in sources.keys() - used} if used else sources
        before = list(map(position, watched.values()))
        try:
            with QUIET:
                if not (used or folder):
                    return function(*arguments)
                with (
                    inside(folder) if folder else nullcontext(),
                    luck.in_globals(used) if used else nullcontext(),
                ):
                    return function(*arguments)
        except Exception as error:
            self._try_next_folder(method, error)
            raise
        finally:
            if (after := list(map(position, watched.values()))) != before:
                changes = zip(watched, before, after, strict=True)
                self._globals_used |= {name for name, old, new in changes if old != new}
                raise StartAgain

    def _try_next_folder(self, method: str, error: Exception) -> None:
        if isinstance(error, FileNotFoundError) or isinstance(error.__cause__, FileNotFoundError):
            folders = [None, *dict.fromkeys(f for each in self._projects for f in each.folders)]
            tried = folders.index(self._folders.pop(method, None))
            if folder := next(iter(folders[tried + 1 :]), None):
                self._folders[method] = folder
                raise StartAgain

    def constructed(self, make: Callable[[], Env]) -> Env:
        """A constructor that draws a map from the global generators draws the same each time."""
        try:
            return self.call("__init__", Luck(), make)
        except StartAgain:
            return self.constructed(make)


class Setup:
    """What all runs of one world share."""

    def __init__(
        self,
        caller: Caller,
        make: Callable[[], Env],
        env: Env,
        redraw: Callable[[Any, int], None] | None,
    ) -> None:
        self.name, self.caller, self.make, self.redraw = caller.name, caller, make, redraw
        self.actions = ActionLayout(caller.name, env.action_space)
        self.codes = Codes(self.actions)
        self.has_user_code = bool(user_classes(env))
        is_known = package_of(type(env.unwrapped)) in ("gymnasium", "ale_py")
        self.is_watched = self.has_user_code or not is_known or bool(wrappers(env))


def record_own_results(core: Any) -> None:
    """Lets a run see the environment's own reward and end, whatever wrappers make of them."""
    step = core.step

    def recording(action: Any) -> Any:
        result = step(action)
        vars(recording)["last"] = result[1:3]
        return result

    core.step = recording


class Run:
    """Use it inside `with run:`, which makes `env` show this run where runs share one."""

    seen: Any = None
    reward: Any = 0.0
    terminated = truncated = False
    info: Any = None
    drew = False
    """Whether the last step had a draw of its own, and took random numbers from it."""
    _unused: tuple[int, np.random.PCG64] | None = None
    """A draw that the last step left untouched, with its stream, which is slow to seed again."""

    def __init__(self, setup: Setup, env: Env) -> None:
        self.setup, self.env = setup, env
        self.core: Any = env.unwrapped
        self.history: list[float] = []
        """The seed, then the codes."""
        self.luck = Luck()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        pass

    def own_result(self) -> tuple[float, bool]:
        """The reward and `terminated` of the step just played, from inside the wrappers."""
        return getattr(self.core.step, "last", (self.reward, self.terminated))

    def reset(self, seed: int) -> None:
        try:
            self._reset(seed)
        except StartAgain:
            self._renew()
            self.reset(seed)

    def _renew(self) -> None:
        """Back to an environment that was never played."""
        self.env = self.setup.make()
        self.core = self.env.unwrapped

    def _reset(self, seed: int) -> None:
        # Generators that the environment never seeds must not differ from one run to the next.
        unseeded = np.random.PCG64([seed, 1])
        self.luck.sources = self._sources()
        self.luck.seed(seed, unseeded)
        if self.setup.has_user_code:
            self.core.observation_space.seed(seed)
            self.core.action_space._np_random = np.random.default_rng([seed, 2])
        self.seen, self.info = self.call("reset", lambda: self.env.reset(seed=seed))
        # Setting it forgets the seed, which would tell equal situations apart.
        own = self.core.np_random = self.core.np_random
        if self.setup.has_user_code:
            self.core._raccer_sampler = self.core.action_space.np_random
        self.luck.sources = self._sources()
        for source in self.luck.sources:
            if isinstance(source, np.random.Generator) and source.bit_generator is unseeded:
                rewire(source, own.bit_generator)
        self.history = [seed]
        self.reward, self.terminated, self.truncated = 0.0, False, False

    def _sources(self) -> list[Source]:
        depth = SEARCH_DEPTH if self.setup.has_user_code else 0
        found = (s for part in parts(self.env) for s in sources_in(vars(part).values(), depth))
        return list({id(source): source for source in found}.values())

    def play(self, action: Action, draw: int = 0) -> None:
        """A draw that the step did not use is left out of the history, and changes nothing."""
        self.drew = False
        try:
            if draw:
                self._step_with(action, draw)
            else:
                self._step(action)
        except StartAgain:
            state = tuple(self.history)
            self._renew()
            self.reset(int(state[0]))
            self.play_on(state)
            self.play(action, draw)
        else:
            self.history += self.setup.codes.of(action, draw * self.drew)

    def _step_with(self, action: Action, draw: int) -> None:
        lasting = self.luck.saved()
        unused, self._unused = self._unused, None
        bits = unused[1] if unused and unused[0] == draw else np.random.PCG64(draw)
        self.luck.seed(draw, bits)
        before = self.luck.position()
        if self.setup.redraw:
            self.setup.redraw(self.core, draw)
        self._step(action)
        moved = self.luck.position() != before
        self.drew = moved or bool(self.setup.redraw)
        if not self.drew:
            self._unused = draw, bits
        if draw < DRAWS or not self.drew:
            self.luck.restore(lasting)

    def _step(self, action: Action) -> None:
        if self.setup.has_user_code:
            # A slip is often written as action_space.sample(), and runs may share the space.
            self.core.action_space._np_random = self.core._raccer_sampler
        step = self.call("step", self.env.step, self.setup.actions.given(action))
        self.seen, self.reward, self.terminated, self.truncated, self.info = step

    def play_on(self, state: State) -> None:
        """To a state that begins with the history so far."""
        codes = self.setup.codes
        for action, draw in codes.steps(state, len(self.history)):
            if self.terminated:
                played = counted(codes.count(self.history), "action")
                raise InputError(f"The episode is over after {played}.")
            self.play(action, draw)
            if draw:
                self.history[-codes.stride :] = codes.of(action, draw)

    def call(self, method: str, function: Callable[..., T], *arguments: Any) -> T:
        self.luck.unshare()
        try:
            if not self.setup.is_watched:
                return function(*arguments)
            try:
                return self.setup.caller.call(method, self.luck, function, *arguments)
            except StartAgain:
                if method in ("reset", "step"):
                    raise
                return self.call(method, function, *arguments)
        except (InputError, StartAgain):
            raise
        except (Exception, SystemExit) as error:
            raise failure(self.setup.name, method, error) from error


class _Filter:
    """Stands in for sys.stdout, and drops only what the quiet threads write."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        if threading.get_ident() in _depths or self.stream is None:
            return len(text)
        return int(self.stream.write(text) or 0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


class _Quiet:
    """Keeps prints off standard output. Unlike redirect_stdout it leaves other threads alone."""

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with _lock:
            _depths[thread] = _depths.get(thread, 0) + 1
            if not isinstance(sys.stdout, _Filter):
                sys.stdout = _filter_for(sys.stdout)

    def __exit__(self, *error: object) -> None:
        thread = threading.get_ident()
        with _lock:
            if depth := _depths.pop(thread) - 1:
                _depths[thread] = depth
            elif not _depths and isinstance(sys.stdout, _Filter):
                sys.stdout = sys.stdout.stream


@lru_cache(maxsize=8)
def _filter_for(stream: Any) -> Any:
    """Kept alive, because `print` in another thread may still be writing to it."""
    return _Filter(stream)


_lock = threading.Lock()
_depths: dict[int, int] = {}
QUIET = _Quiet()
