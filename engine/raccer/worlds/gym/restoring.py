"""The ways to get a run of an environment that stands in a given state."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress

from raccer.core.world import State
from raccer.worlds.gym.layers import Env
from raccer.worlds.gym.luck import Luck, Source
from raccer.worlds.gym.runs import Run, Setup
from raccer.worlds.gym.snapshots import Snapshot, Snapshots, Unsaveable

LOOK_BACK = 32
"""How many steps back to look for a state to go on from, before starting at the reset."""


def beginnings(state: State) -> Iterator[State]:
    """The state itself, and then those before it."""
    return (state[:length] for length in range(len(state), max(0, len(state) - LOOK_BACK), -1))


class Restorer(ABC):
    """Safe to call from any thread. A run belongs to its caller until it is released."""

    name: str
    takes_snapshots = False

    @abstractmethod
    def run_towards(self, state: State, snapshot: Snapshot | None = None) -> Run:
        """A run in `state`, given its snapshot, or else in a state on the way there."""

    def snapshot(self, run: Run) -> Snapshot | None:
        return None

    def release(self, run: Run, state: State | None = None) -> None:  # noqa: B027
        """With its state, if it is worth going on from."""


class BySnapshot(Restorer):
    """There is one environment, and each run has its own set of that environment's attributes."""

    name = "snapshot"
    takes_snapshots = True

    def __init__(self, setup: Setup, env: Env) -> None:
        self.setup, self.env, self.lock = setup, env, threading.RLock()
        self.snapshots = Snapshots(env)
        self.unplayed = self.snapshots.save(Luck(setup.uses_globals))

    def run_towards(self, state: State, snapshot: Snapshot | None = None) -> Run:
        run = _SwappedRun(self, snapshot or self.unplayed)
        if snapshot is None:
            with run:
                run.reset(int(state[0]))
        else:
            run.history = list(map(int, state))
        return run

    def snapshot(self, run: Run) -> Snapshot | None:
        """None if it has come to hold what cannot be saved. Such a state is played again."""
        with run, suppress(Unsaveable):
            return self.snapshots.save(run.luck)
        return None


class _SwappedRun(Run):
    def __init__(self, owner: BySnapshot, snapshot: Snapshot) -> None:
        super().__init__(owner.setup, owner.env)
        self._owner = owner
        self._attributes, self.luck = owner.snapshots.load(snapshot)

    def __enter__(self) -> None:
        self._owner.lock.acquire()
        self._owner.snapshots.install(self._attributes)

    def __exit__(self, *error: object) -> None:
        self._owner.lock.release()

    def _sources(self) -> list[Source]:
        if self.setup.has_user_code and self._owner.snapshot(self) is not None:
            return self.luck.sources
        return super()._sources()


class ByReplay(Restorer):
    """Each run has an environment to itself, which goes back to a pool."""

    name = "replay"

    def __init__(self, setup: Setup, pool_size: int, reuses: bool = True) -> None:
        """Without `reuses`, an environment plays one episode: it remembers its earlier ones."""
        self._setup, self._pool_size, self._reuses = setup, pool_size, reuses
        self._lock = threading.Lock()
        self._standing: OrderedDict[State, Run] = OrderedDict()
        self._spare: list[Env] = []

    def run_towards(self, state: State, snapshot: Snapshot | None = None) -> Run:
        with self._lock:
            for earlier in beginnings(state) if self._standing else ():
                if (standing := self._standing.pop(earlier, None)) is not None:
                    return standing
            env = self._spare.pop() if self._spare else None
        run = Run(self._setup, self._setup.make() if env is None else env)
        run.reset(int(state[0]))
        return run

    def release(self, run: Run, state: State | None = None) -> None:
        if state is not None:
            with self._lock:
                if self._standing.setdefault(state, run) is run:
                    if len(self._standing) <= self._pool_size:
                        return
                    _, run = self._standing.popitem(last=False)
        # Without the lock, since the garbage collector may release a rollout's run at any time.
        if self._reuses and len(self._spare) < self._pool_size:
            self._spare.append(run.env)


class ByTurns(Restorer):
    """For state outside the object, such as in a module: each run replays when its turn comes."""

    name = "replay in turns"

    def __init__(self, setup: Setup) -> None:
        self.setup, self.env, self.lock = setup, setup.make(), threading.RLock()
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
            self.reset(state[0])
            self.play_on(state)
            self._owner.showing = self
        except BaseException:
            self._owner.lock.release()
            raise

    def __exit__(self, *error: object) -> None:
        self._owner.lock.release()
