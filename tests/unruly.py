"""A user's file of environments and agents: sound, slow, raising and stuck ones.

The stress test opens a copy of it in the window, and reads `faults`.
"""

import threading
import time
import traceback

import gymnasium
import numpy as np

import raccer
from raccer.core.world import Outcome

HANG_SECONDS = 60
faults = []
jammed = threading.Event()
"""While it is set, whatever can stick does."""
broken = threading.Event()
"""While it is set, whatever can raise does."""


def called():
    if threading.current_thread() is threading.main_thread():
        stack = "".join(traceback.format_stack(limit=14))
        faults.append(AssertionError(f"The window's thread called a user's code:\n{stack}"))


def slow():
    time.sleep(0.004)


def raising():
    if broken.is_set():
        raise RuntimeError("<b>The cable snapped</b> {0} %s")


def stuck():
    deadline = time.monotonic() + HANG_SECONDS
    while jammed.is_set() and threading.current_thread() is not threading.main_thread():
        time.sleep(0.05)
        if time.monotonic() > deadline:
            faults.append(AssertionError("The window waited for a stuck world or agent."))
            jammed.clear()


class Ledge(gymnasium.Env):
    """Seven places and a gust. Falling off the near end is bad, and the far end is good."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = gymnasium.spaces.Discrete(7)
    action_space = gymnasium.spaces.Discrete(2)
    trouble = staticmethod(lambda: None)

    def __init__(self, render_mode=None):
        called()
        self.render_mode = render_mode

    def reset(self, seed=None, options=None):
        called()
        super().reset(seed=seed)
        self.place, self.steps = int(self.np_random.integers(1, 4)), 0
        return self.place, {}

    def step(self, action):
        called()
        self.trouble()
        gust = self.np_random.random() < 0.1
        self.place += 1 if action and not gust else -1
        self.steps += 1
        reward = {0: -1.0, 6: 1.0}.get(self.place, 0.0)
        return self.place, reward, self.place in (0, 6), self.steps == 12, {}

    def render(self):
        called()
        self.trouble()
        picture = np.zeros((120, 280, 3), np.uint8)
        picture[:, 40 * self.place : 40 * self.place + 40] = 200
        return picture


class SlowLedge(Ledge):
    trouble = staticmethod(slow)


class RaisingLedge(Ledge):
    trouble = staticmethod(raising)


class StuckLedge(Ledge):
    trouble = staticmethod(stuck)


class LedgeWorld(raccer.World):
    """The same as a World, which may raise or stick in any of its methods."""

    name, action_names, time_limit = "ledge", ("BACK", "<i>ON</i>"), 12
    deterministic = True

    def start(self, rng):
        return (int(rng.integers(1, 4)),)

    def step(self, state, action, rng):
        place = state[0] + 2 * action - 1
        return Outcome((place,), {0: -1.0, 6: 1.0}.get(place, 0.0), place in (0, 6))

    def checked(self, numbers):
        if len(numbers) != 1 or numbers[0] not in range(7):
            raise raccer.InputError("A place is one number from 0 to 6.")
        return (int(numbers[0]),)


def _troubled(method):
    def call(self, *arguments):
        called()
        raising()
        stuck()
        return method(self, *arguments)

    return call


UnrulyWorld = type(
    "UnrulyWorld",
    (LedgeWorld,),
    {
        name: _troubled(getattr(LedgeWorld, name))
        for name in (
            *("start", "step", "checked", "observe", "features", "realistic", "picture"),
            *("readings", "describe_change", "write_state", "show_state", "ending"),
        )
    }
    | {"__module__": __name__},
)
del LedgeWorld


def timid(seen):
    called()
    return np.where(np.reshape(seen, (-1, 1)) < 4, [0.0, 2.0], [2.0, 0.0])


def slow_agent(seen):
    slow()
    return timid(seen)


def raising_agent(seen):
    raising()
    return timid(seen)


def stuck_agent(seen):
    stuck()
    return timid(seen)


def swinging(seen):
    called()
    return np.clip(seen[:, 2:], -2, 2)


def counting(seen, memory):
    """It turns back after three steps."""
    called()
    steps = np.zeros((len(seen), 1)) if memory is None else memory + 1
    return np.hstack([steps - 2.5, 2.5 - steps]), steps
