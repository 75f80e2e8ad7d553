"""What is known about a kind of environment: its names, endings, luck and snapshots."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from types import MappingProxyType
from typing import Any

from raccer.core.arrays import Floats
from raccer.core.goals import Endings
from raccer.core.rollouts import ENDED_UNNAMED, GOAL, TIME_LIMIT
from raccer.core.world import HiddenDraws, Inputs, Reading, State, World
from raccer.worlds.gym.layers import LIBRARIES, Env, package_of
from raccer.worlds.gym.pictures import Picture, rgb_picture
from raccer.worlds.gym.restoring import ByReplay, BySnapshot, ByTurns, Engine, Restorer, Unsaveable
from raccer.worlds.gym.runs import Run, Setup

FELL, FAILED, CRASHED = "fell", "failed", "crashed"
REACHING: Endings = MappingProxyType({GOAL: True, TIME_LIMIT: False})
STAYING_UP: Endings = MappingProxyType({TIME_LIMIT: True, FELL: False})
UNJUDGED: Endings = MappingProxyType({TIME_LIMIT: None})


class Adapter:
    """This one knows nothing. A subclass says what one library's environment adds.

    Names and pictures also serve a user's subclass of that environment. Its endings and its
    randomness may differ, so there they are used only if it `is_library`.
    """

    actions: tuple[str, ...] = ()
    """A name for each action or, where an action has several parts, for each part."""
    observations: tuple[str, ...] = ()
    endings: Endings = World.endings
    deterministic = False
    setback = ""
    hidden_draws: HiddenDraws = "unknown"
    survival = False
    samples_per_action, step_cost = 10, 1
    checked_episodes, checked_steps = 4, 24
    pool_size = 32
    """Environments that are kept for replaying in."""
    reuses = True
    """Whether an environment that has been played gives the episodes of a new one."""
    redraw: Callable[[Any, int], None] | None = None
    """Draws afresh, from a seed, what the unwrapped environment has hidden from the agent."""
    steps_before_picture = 0
    """The last steps before a picture that must really be played, rather than restored."""
    readings_in_a_line = 12
    reads_core = False
    """Whether `readings` needs the environment to stand in the state."""
    has_distances = True
    """Whether the numbers of an observation are quantities, rather than codes."""
    subject = ""
    """Stands before the clauses of a change, where they have none."""

    def __init__(self, env: Env) -> None:
        self.core: Any = env.unwrapped
        self.is_library = package_of(type(self.core)) in LIBRARIES
        self.names_endings = self.is_library

    def prepare(self, env: Env) -> None:
        """Each environment, before its first reset."""

    def engine(self) -> Engine | None:
        return None

    def fast_restorer(self, setup: Setup, env: Env) -> Restorer | None:
        with suppress(Unsaveable):
            return BySnapshot(setup, env, self.engine())
        return None

    def restorers(self, setup: Setup, env: Env) -> Iterator[Restorer]:
        """The fastest first."""
        if (fast := self.fast_restorer(setup, env)) is not None:
            yield fast
        if self.reuses:
            yield ByReplay(setup, self.pool_size, reuses=True)
        yield ByReplay(setup, self.pool_size, reuses=False)
        yield ByTurns(setup)

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        return ()

    def ending(self, core: Any, reward: float) -> str:
        """Once the environment itself has terminated, with its own last reward."""
        return next((name for name in (GOAL, FELL) if name in self.endings), ENDED_UNNAMED)

    def clock(self, core: Any) -> tuple[float, float] | None:
        """The time gone and the time allowed, in an environment that keeps its own."""
        return None

    def setbacks(self, core: Any) -> int:
        return 0

    def fingerprint(self, run: Run) -> bytes | None:
        """All that tells the present situation from another, if less than its snapshot does."""
        return None

    def widths(self, of_space: Floats) -> Floats:
        """The distance between the bounds of each number of an observation."""
        return of_space

    def inputs(self, plain: Inputs) -> Inputs:
        return plain

    def readings(self, core: Any, numbers: Floats) -> tuple[Reading, ...] | None:
        """None to show the observation's numbers by their names."""
        return None

    def clause(self, reading: Reading) -> str | None:
        return None

    def play_to_picture(self, run: Run, state: State) -> None:
        """Play on to a state that is about to be drawn."""
        run.play_on(state)

    def rendered(self, core: Any) -> Picture | None:
        return rgb_picture(core)
