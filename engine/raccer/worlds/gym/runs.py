"""One episode of a real environment, played from a seed and a list of step codes.

A step's code is its draw × 1,000 + its action. With a draw of 0 the environment's generators go
on as they stand. A draw under `DRAWS` seeds them for that step alone, and a greater one from that
step on.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.world import State, failure
from raccer.worlds.gym.layers import Env, parts
from raccer.worlds.gym.luck import SOURCE_TYPES, Luck, Source, rewire
from raccer.worlds.gym.quiet import QUIET

MAX_ACTIONS = 1_000
DRAWS = 10**9
CODES = 2 * DRAWS * MAX_ACTIONS
SEARCH_DEPTH = 3
"""How deep among an environment's attributes its generators are looked for."""


class Setup(NamedTuple):
    name: str
    make: Callable[[], Env]
    has_user_code: bool
    uses_globals: bool


class Run:
    """Use it inside `with run:`, which makes `env` show this run where runs share one."""

    seen: Any = None
    reward: Any = 0.0
    terminated = truncated = False
    info: Any = None
    drew = False
    """Whether the last step had a draw of its own, and took random numbers from it."""

    def __init__(self, setup: Setup, env: Env) -> None:
        self.setup, self.env = setup, env
        self.core: Any = env.unwrapped
        self.history: list[int] = []
        """The seed, then the codes."""
        self.luck = Luck(setup.uses_globals)
        self._first_action = int(getattr(env.action_space, "start", 0))

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        pass

    def reset(self, seed: int) -> None:
        # Generators that the environment never seeds must not differ from one run to the next.
        unseeded = np.random.PCG64([seed, 1])
        self.luck.sources = self._sources()
        self.luck.seed(seed, unseeded)
        if self.setup.has_user_code:
            self.core.observation_space.seed(seed)
            self.core.action_space._np_random = np.random.default_rng([seed, 2])
        with QUIET:  # BabyAI prints while it lays out a level.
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
        found = (s for part in parts(self.env) for s in _sources_in(vars(part).values(), depth))
        return list({id(source): source for source in found}.values())

    def play(self, code: int) -> None:
        """A draw that the step did not use is left out of the history, and changes nothing."""
        draw, action = divmod(code, MAX_ACTIONS)
        self.drew = False
        if not draw:
            self._step(action)
        else:
            lasting = self.luck.saved()
            self.luck.seed(draw, np.random.PCG64(draw))
            unused = self.luck.position()
            self._step(action)
            self.drew = self.luck.position() != unused
            if draw < DRAWS or not self.drew:
                self.luck.restore(lasting)
        self.history.append(code if self.drew else action)

    def _step(self, action: int) -> None:
        if self.setup.has_user_code:
            # A slip is often written as action_space.sample(), and runs may share the space.
            self.core.action_space._np_random = self.core._raccer_sampler
        step = self.call("step", self.env.step, self._first_action + action)
        self.seen, self.reward, self.terminated, self.truncated, self.info = step

    def play_on(self, state: State) -> None:
        """To a state that begins with the history so far."""
        for code in state[len(self.history) :]:
            if self.terminated:
                played = counted(len(self.history) - 1, "action")
                raise InputError(f"The episode is over after {played}.")
            self.play(int(code))
            self.history[-1] = int(code)

    def call(self, method: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls into the environment, which neither prints nor moves the caller's generators."""
        try:
            if not self.setup.has_user_code:
                return function(*arguments)
            with QUIET:
                if not self.setup.uses_globals:
                    return function(*arguments)
                with self.luck.in_globals():
                    return function(*arguments)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise failure(self.setup.name, method, error) from error


def _sources_in(values: Iterable[Any], depth: int) -> Iterator[Source]:
    for value in values:
        if isinstance(value, SOURCE_TYPES):
            yield value
        elif not depth or callable(value) or isinstance(value, ModuleType | Space):
            continue
        elif isinstance(value, list | tuple | deque):
            yield from _sources_in(value, depth - 1)
        elif isinstance(value, dict):
            yield from _sources_in(value.values(), depth - 1)
        elif hasattr(value, "__dict__"):
            yield from _sources_in(vars(value).values(), depth - 1)
