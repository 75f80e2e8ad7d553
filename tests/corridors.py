"""A small world that lists no transitions, and an agent for it."""

import threading

import numpy as np

import raccer
from raccer.core.world import Outcome, Reading

BACK, WAIT, FORWARD = range(3)


class Corridor(raccer.World):
    """Each step costs 1, and cell −1 is a pit. It does not list its transitions."""

    name, action_names, field_names = "corridor", ("BACK", "WAIT", "FORWARD"), ("cell",)
    deterministic, time_limit, endings = True, 30, {"pit": False, "time limit": None}

    def __init__(self, extra_readings=0):
        self.extra_readings, self.callers = extra_readings, set()
        self.unstuck = threading.Event()
        self.unstuck.set()

    def called(self):
        self.callers.add(threading.current_thread())
        self.unstuck.wait(30)

    def start(self, rng):
        return (0,)

    def checked(self, numbers):
        return (int(numbers[0]),)

    def step(self, state, action, rng):
        self.called()
        return Outcome((state[0] + action - 1,), -1.0, state[0] + action < 1)

    def ending(self, outcome):
        return "pit"

    def observe(self, states):
        self.called()
        return super().observe(states)

    def describe_change(self, before, after):
        self.called()
        return super().describe_change(before, after)

    def readings(self, state):
        self.called()
        constant = (Reading(f"sensor {number}", "0") for number in range(self.extra_readings))
        return (*constant, Reading("cell", str(state[0])))


def walker(turning_at, broken_at=None):
    """It waits, but from one cell on it goes back."""

    def scores(seen):
        cells = seen[:, :1]
        values = np.where(cells >= turning_at, [3.0, 0, 0], [0, 3.0, 0])
        return np.where(cells == broken_at, np.nan, values)

    return raccer.Agent("walker", "", "", scores)
