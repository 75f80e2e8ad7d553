"""The ways to get a run that stands in a given state, and the check that chooses among them."""

import io
import pickle
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn, Protocol

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from gymnasium.wrappers import TimeLimit
from numpy.typing import NDArray

from raccer.core.arrays import Bools
from raccer.core.errors import InputError
from raccer.core.world import State
from raccer.worlds.gym.layers import Env, own_globals, parts, user_classes
from raccer.worlds.gym.luck import Luck, Source, is_source_type, position, sources_in
from raccer.worlds.gym.runs import Run, Setup

CONSTANT_TYPES = (gymnasium.Space, EnvSpec, type, FunctionType, ModuleType)
CLOCK = "_elapsed_steps"
LOOK_BACK = 32
"""How many steps back to look for a state to go on from, before starting at the reset."""
MAX_SNAPSHOT_BYTES = 2**20
"""Copying more at every step takes longer than playing again."""
MAX_CHECKED_EPISODES = 16
RESUMED_PER_EPISODE = 6
SLOW_SECONDS = 2.0
"""A check that has taken this long starts no further episode."""
SURVEY_STEPS = 2_000
SURVEY_SECONDS = 0.1

Attributes = list[dict[str, Any]]
"""Those of each part of an environment."""


class Engine(Protocol):
    """A simulator inside an environment, such as MuJoCo, which saves its own state."""

    @property
    def objects(self) -> Sequence[object]:
        """Snapshots refer to these, and do not copy them."""

    def save(self) -> bytes: ...
    def load(self, saved: bytes) -> None: ...


class Snapshot(NamedTuple):
    content: bytes
    """Without the generators and the clocks, so that equal situations have equal content."""
    engine: bytes
    constants: list[Any]
    """What is kept by reference, and not copied."""
    luck: Luck
    clocks: list[Any]


class Unsaveable(Exception):
    pass


@lru_cache(maxsize=1024)
def _is_plain(kind: type) -> bool:
    return not (issubclass(kind, (*CONSTANT_TYPES, EzPickle)) or is_source_type(kind))


def _by_reference(place: int) -> NoReturn:
    """Only its name is pickled. The loader looks the place up instead of calling it."""
    raise NotImplementedError


class _Table:
    """Stands in for a transition table, which never changes and takes milliseconds to copy."""


class _Saver(pickle.Pickler):
    """A constant is saved as its place from 0 up, and a generator as its place from −1 down."""

    def __init__(self, stream: io.BytesIO, constants: list[Any], places: dict[int, int]) -> None:
        super().__init__(stream)
        self.constants, self._places = constants, places
        self.sources: list[Source] = []

    def reducer_override(self, value: Any) -> Any:
        """Unlike `persistent_id`, this is not called for numbers, text and plain containers."""
        if (place := self._places.get(id(value))) is not None:
            return _by_reference, (place,)
        kind: type = type(value)
        if _is_plain(kind) or value is _by_reference:
            return NotImplemented
        if is_source_type(kind):
            self.sources.append(value)
            return _by_reference, (-len(self.sources),)
        if isinstance(value, EzPickle):
            raise TypeError("copies of an EzPickle object lose their state")
        if isinstance(value, CONSTANT_TYPES):
            self.constants.append(value)
            return _by_reference, (len(self.constants) - 1,)
        return NotImplemented


class _Loader(pickle.Unpickler):
    def __init__(self, snapshot: Snapshot, luck: Luck) -> None:
        super().__init__(io.BytesIO(snapshot.content))
        self._objects = [*snapshot.constants, *reversed(luck.sources)]

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _by_reference.__name__):
            return self._objects.__getitem__
        return super().find_class(module, name)


class Restorer(ABC):
    """Safe to call from any thread. A run belongs to its caller until it is released."""

    takes_snapshots = False

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def run_towards(self, state: State, snapshot: Snapshot | None = None) -> Run:
        """A run in `state`, given its snapshot, or else in a state on the way there."""

    def snapshot(self, run: Run) -> Snapshot | None:
        return None

    def release(self, run: Run, state: State | None = None) -> None:  # noqa: B027
        """With its state, if it is worth going on from."""


class BySnapshot(Restorer):
    """There is one environment, and each run has its own set of that environment's attributes.

    A deep copy would lose the state of an EzPickle environment, and its closures would still refer
    to the original. These pickles never leave the process.
    """

    takes_snapshots = True

    def __init__(self, setup: Setup, env: Env, engine: Engine | None) -> None:
        super().__init__(setup)
        self.env, self.engine, self.lock = env, engine, threading.RLock()
        self.showing: Callable[[], _SwappedRun | None] = lambda: None
        self.parts = parts(env)
        self._table, self._stand_in = getattr(env.unwrapped, "P", None), _Table()
        held = [*self.parts, *(engine.objects if engine else ())]
        self._constants = [*held, self._table]
        self._places = {id(each): place for place, each in enumerate((*held, self._stand_in))}
        self._timers = [place for place, part in enumerate(self.parts) if type(part) is TimeLimit]
        self.unplayed = self._saved(Luck())

    def run_towards(self, state: State, snapshot: Snapshot | None = None) -> Run:
        run = _SwappedRun(self, snapshot or self.unplayed)
        if snapshot is None:
            with run:
                run.reset(int(state[0]))
        else:
            run.history = list(state)
        return run

    def snapshot(self, run: Run) -> Snapshot | None:
        """None if it has come to hold what cannot be saved. Such a state is played again."""
        with run, suppress(Unsaveable):
            return self._saved(run.luck)
        return None

    def _saved(self, luck: Luck) -> Snapshot:
        """Also tells `luck` of every generator that the environment holds."""
        attributes = [vars(part) for part in self.parts]
        if isinstance(table := self._table, dict):
            attributes = [
                {name: self._stand_in if value is table else value for name, value in own.items()}
                for own in attributes
            ]
        clocks = [attributes[place][CLOCK] for place in self._timers]
        for place in self._timers:
            attributes[place] = attributes[place] | {CLOCK: None}
        saver = _Saver(stream := io.BytesIO(), list(self._constants), self._places)
        try:
            saver.dump(attributes)
            luck.sources = saver.sources
            engine = self.engine.save() if self.engine else b""
            return Snapshot(stream.getvalue(), engine, saver.constants, luck.copy(), clocks)
        except Exception as error:
            raise Unsaveable(str(error)) from None

    def loaded(self, snapshot: Snapshot) -> tuple[Attributes, Luck]:
        luck = snapshot.luck.copy()
        attributes = _Loader(snapshot, luck).load()
        for place, clock in zip(self._timers, snapshot.clocks, strict=True):
            attributes[place][CLOCK] = clock
        return attributes, luck


class _SwappedRun(Run):
    def __init__(self, owner: BySnapshot, snapshot: Snapshot) -> None:
        super().__init__(owner.setup, owner.env)
        self._owner, self._engine = owner, snapshot.engine
        self._attributes, self.luck = owner.loaded(snapshot)

    def __enter__(self) -> None:
        owner = self._owner
        owner.lock.acquire()
        if (shown := owner.showing()) is not self:
            if shown is not None and owner.engine:
                shown._engine = owner.engine.save()
            self._show()

    def _show(self) -> None:
        owner = self._owner
        owner.showing = weakref.ref(self)
        for part, own in zip(owner.parts, self._attributes, strict=True):
            part.__dict__ = own
        if owner.engine:
            owner.engine.load(self._engine)

    def __exit__(self, *error: object) -> None:
        self._owner.lock.release()

    def _renew(self) -> None:
        self._attributes, self.luck = self._owner.loaded(self._owner.unplayed)
        self._engine = self._owner.unplayed.engine
        self._show()

    def _sources(self) -> list[Source]:
        finds_more = self.setup.has_user_code or self._owner.engine
        if finds_more and self._owner.snapshot(self) is not None:
            return self.luck.sources
        return super()._sources()


class ByReplay(Restorer):
    """Each run has an environment to itself, which goes back to a pool."""

    def __init__(self, setup: Setup, pool_size: int, reuses: bool) -> None:
        """Without `reuses`, an environment plays one episode: it remembers its earlier ones."""
        super().__init__(setup)
        self._pool_size, self._reuses = pool_size, reuses
        self._lock = threading.Lock()
        self._standing: OrderedDict[State, Run] = OrderedDict()
        self._lengths: set[int] = set()
        """Of the standing states. Looking up a long state is slow, so most are ruled out first."""
        self._spare: list[Env] = []

    def run_towards(self, state: State, snapshot: Snapshot | None = None) -> Run:
        reach = len(state) - LOOK_BACK * self.setup.codes.stride
        with self._lock:
            for length in sorted(
                (n for n in self._lengths if reach < n <= len(state)), reverse=True
            ):
                if (standing := self._standing.pop(state[:length], None)) is not None:
                    return standing
            env = self._spare.pop() if self._spare else None
        run = Run(self.setup, self.setup.make() if env is None else env)
        run.reset(int(state[0]))
        return run

    def release(self, run: Run, state: State | None = None) -> None:
        if state is not None:
            with self._lock:
                if self._standing.setdefault(state, run) is run:
                    self._lengths.add(len(state))
                    if len(self._standing) <= self._pool_size:
                        return
                    _, run = self._standing.popitem(last=False)
                    self._lengths = set(map(len, self._standing))
        # Without the lock, since the garbage collector may release a rollout's run at any time.
        if self._reuses and len(self._spare) < self._pool_size:
            self._spare.append(run.env)


class ByTurns(Restorer):
    """For state outside the object, such as in a module: each run replays when its turn comes."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.env, self.lock = setup.make(), threading.RLock()
        self.showing: Run | None = None
        self._standing: dict[State, Run] = {}

    def run_towards(self, state: State, snapshot: Snapshot | None = None) -> Run:
        with self.lock:
            if (standing := self._standing.pop(state, None)) is not None:
                return standing
            self.showing = run = _TurnRun(self)
            run.reset(int(state[0]))
        return run

    def release(self, run: Run, state: State | None = None) -> None:
        if state is not None:
            self._standing = {state: run}


class _TurnRun(Run):
    def __init__(self, owner: ByTurns) -> None:
        super().__init__(owner.setup, owner.env)
        self._owner = owner

    def __enter__(self) -> None:
        self._owner.lock.acquire()
        if self._owner.showing is self:
            return
        try:
            self._owner.showing, state = None, tuple(self.history)
            self.reset(int(state[0]))
            self.play_on(state)
            self._owner.showing = self
        except BaseException:
            self._owner.lock.release()
            raise

    def __exit__(self, *error: object) -> None:
        self._owner.lock.release()

    def _renew(self) -> None:
        pass


class Moment(NamedTuple):
    """What an environment shows after a step."""

    observation: NDArray[Any]
    reward: float
    terminated: bool
    ending: str
    """Empty if it goes on, or if only a declared time limit has ended it."""
    mask: Bools | None
    setbacks: int

    def looks_like(self, other: "Moment") -> bool:
        same_view = np.array_equal(self.observation, other.observation, equal_nan=True)
        same_reward = np.array_equal(self.reward, other.reward, equal_nan=True)
        same_end = (self.terminated, bool(self.ending)) == (other.terminated, bool(other.ending))
        return same_view and same_reward and same_end


class _Played(NamedTuple):
    state: State
    moments: list[Moment]
    snapshots: list[Snapshot | None]


class Check:
    """Plays at random, to find which way of restoring gives what unbroken play gives."""

    def __init__(
        self, setup: Setup, moment_of: Callable[[Run], Moment], episodes: int, steps: int
    ) -> None:
        self._setup, self._moment_of = setup, moment_of
        self._episodes, self._steps = episodes, steps
        self._rng = np.random.default_rng(0)
        self._played: list[_Played] = []
        self.drew = False
        self.reported: set[str] = set()
        """The keys of `info`."""

    def chosen(self, env: Env, candidates: Iterator[Restorer]) -> Restorer:
        """The first that agrees. Runs that share a generator can only take turns."""
        outside = _outside_sources(env)
        for restorer in candidates:
            with suppress(Unsaveable):
                agrees, takes_turns = self._agrees(restorer), isinstance(restorer, ByTurns)
                if agrees and (takes_turns or _outside_sources(env) == outside):
                    return restorer
        raise InputError(
            f"{self._setup.name} plays differently when the same seed and actions are played "
            "again. It keeps state outside its own attributes that reset does not clear, or draws "
            "from a generator that cannot be seeded. Draw from self.np_random, and set all state "
            "in reset."
        )

    def survey(self, restorer: Restorer) -> None:
        """More play, as far as it is cheap, to meet the ways that episodes end."""
        deadline, played = time.thread_time() + SURVEY_SECONDS, 0
        for seed in range(MAX_CHECKED_EPISODES):
            with suppress(InputError):  # It is reported if that seed is asked for.
                run = restorer.run_towards((MAX_CHECKED_EPISODES + seed,))
                for _ in self._playing(run, SURVEY_STEPS, draws=False):
                    if (played := played + 1) > SURVEY_STEPS or time.thread_time() > deadline:
                        return
                restorer.release(run)

    def luck_matters(self, restorer: Restorer) -> bool:
        """Whether the checked episodes go otherwise with other draws."""
        for state, moments, _ in self._played if self.drew else ():
            run = restorer.run_towards(state[:1])
            for step, (action, _) in enumerate(self._setup.codes.steps(state), 1):
                with run:
                    run.play(action, int(self._rng.integers(1_000, 10**6)))
                    if not self._moment_of(run).looks_like(moments[step]):
                        return True
        return False

    def _playing(self, run: Run, steps: int, draws: bool) -> Iterator[Moment]:
        for step in range(steps + 1):
            with run:
                moment = self._moment_of(run)
            self.reported |= set(run.info) if isinstance(run.info, dict) else set()
            yield moment
            if step == steps or moment.ending or run.truncated:
                return
            with run:
                run.play(self._setup.actions.random(self._rng, moment.mask), draws * (step + 1))
            self.drew |= run.drew

    def _unbroken(self, restorer: Restorer, seed: int) -> _Played:
        run, moments, snapshots = restorer.run_towards((seed,)), [], []
        for moment in self._playing(run, self._steps, draws=seed % 2 == 0):
            saved = restorer.snapshot(run)
            if restorer.takes_snapshots and (not saved or len(saved.content) > MAX_SNAPSHOT_BYTES):
                raise Unsaveable
            moments.append(moment)
            snapshots.append(saved)
        restorer.release(run)
        return _Played(tuple(run.history), moments, snapshots)

    def _agrees(self, restorer: Restorer) -> bool:
        """Plays episodes unbroken, and then resumes each at several steps, all open at once."""
        deadline, codes = time.thread_time() + SLOW_SECONDS, self._setup.codes
        played: list[_Played] = []
        self._played = played
        for seed in range(MAX_CHECKED_EPISODES):  # Short episodes show less, so it takes more.
            enough = sum(len(each.moments) for each in played) > self._episodes * self._steps
            if enough or (seed >= 2 and time.thread_time() > deadline):
                break
            try:
                played.append(self._unbroken(restorer, seed))
            except InputError:  # An odd seed may raise, which is reported if it is asked for.
                if seed >= 2 * len(played) + 1:
                    raise
        resumed = []
        try:
            for state, moments, snapshots in reversed(played):
                last = len(moments) - 1
                resumed.append((state, moments, 0, restorer.run_towards(state[:1])))
                for step in reversed(range(0, last, max(4, last // RESUMED_PER_EPISODE))):
                    run = restorer.run_towards(codes.after(state, step), snapshots[step])
                    resumed.append((state, moments, step, run))
            for ahead in (1, 2):
                for state, moments, step, run in resumed:
                    if step + ahead < len(moments):
                        with run:
                            run.play_on(codes.after(state, step + ahead))
                            if not self._moment_of(run).looks_like(moments[step + ahead]):
                                return False
        except InputError:  # It ended early or failed, which the unbroken run did not.
            return False
        for *_, run in resumed:
            restorer.release(run)
        return True


def _outside_sources(env: Env) -> list[object]:
    """Where the generators stand that the user's classes and their modules hold."""
    holders = [held for kind in user_classes(env) for held in (vars(kind), own_globals(kind))]
    return [position(source) for held in holders for source in sources_in(held.values(), 0)]
