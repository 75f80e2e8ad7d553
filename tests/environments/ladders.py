"""Environments as people write them. Most are a ladder of six rungs, with the roof at the top."""

import enum
import random
import threading

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from gymnasium.utils import EzPickle

ROOF = 5


class Ladder(gymnasium.Env):
    def __init__(self):
        self.action_space = Discrete(2)
        self.observation_space = Discrete(ROOF + 1)

    def view(self):
        return self.rung

    def climb(self, action):
        return 1 if action else -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rung = 0
        return self.view(), {}

    def step(self, action):
        self.rung = int(np.clip(self.rung + self.climb(action), 0, ROOF))
        on_roof = self.rung == ROOF
        return self.view(), float(on_roof), on_roof, False, {}


class Locked(Ladder):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class Talkative(Ladder):
    def climb(self, action):
        print("on rung", self.rung)
        return super().climb(action)


class Old(Ladder):
    def reset(self):
        return super().reset()[0]

    def step(self, action):
        rung, reward, done, _, info = super().step(action)
        return rung, reward, done, info


class Broken(Ladder):
    """Rung 2 is missing."""

    def step(self, action):
        rung, reward, done, _, info = super().step(action)
        return rung, reward, done, rung == 2, info


class Greasy(Ladder):
    def slips(self):
        return self.np_random.random() < 0.3

    def climb(self, action):
        return 0 if self.slips() else super().climb(action)


class GreasyLocked(Greasy, Locked):
    pass


class GlobalDice(Greasy):
    def slips(self):
        return np.random.rand() * random.random() < 0.1  # noqa: NPY002


class OwnDice(Greasy):
    def reset(self, *, seed=None, options=None):
        self.tools = {"die": np.random.RandomState(seed), "coin": random.Random(seed)}
        return super().reset()

    def slips(self):
        return self.tools["die"].rand() * self.tools["coin"].random() < 0.1


class OwnDiceLocked(OwnDice, Locked):
    pass


class Sampling(Ladder):
    def reset(self, *, seed=None, options=None):
        self.action_space.seed(seed)
        return super().reset(seed=seed)

    def climb(self, action):
        return super().climb(action or self.action_space.sample())


class Wearing(GreasyLocked):
    """Its reset forgets to clear the wear."""

    wear = 0

    def climb(self, action):
        self.wear += 1
        return super().climb(action) * (self.wear % 3 > 0)


GAME = {"rung": 0}


class InAModule(Greasy):
    rung = property(lambda self: GAME["rung"], lambda self, rung: GAME.update(rung=rung))


DICE = np.random.default_rng()


class ModuleDice(Greasy):
    """It seldom slips, by a generator that it does not hold."""

    def reset(self, *, seed=None, options=None):
        global DICE
        DICE = np.random.default_rng(seed)
        return super().reset()

    def slips(self):
        return DICE.random() < 0.02


class Guarded(Ladder):
    def action_masks(self):
        return [self.rung > 0, True]


class Move(enum.Enum):
    down = 0
    up = 1


class Named(Ladder):
    Actions = Move

    def __init__(self):
        super().__init__()
        self.observation_space = Dict(
            rung=Discrete(6), wind=Box(-1, 1, (2,)), hands=Tuple([Discrete(2, start=1)])
        )

    def view(self):
        return {"rung": self.rung, "wind": np.array([0.1, -0.5], np.float32), "hands": (2,)}


class Tuned(Ladder, EzPickle):
    def __init__(self):
        EzPickle.__init__(self)
        Ladder.__init__(self)
        self.stride = 1
        self.climb = lambda action: self.stride * action * (1 + self.rung // 2)


class Kiosk(gymnasium.Env):
    """Buy up to two papers a day, for a year. It ends its own episodes."""

    action_space = Discrete(3)
    observation_space = Dict(papers=Discrete(5), weekday=Discrete(7))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.papers, self.day = int(self.np_random.integers(5)), 0
        return {"papers": self.papers, "weekday": 0}, {}

    def step(self, action):
        stock = min(4, self.papers + action)
        self.papers = max(0, stock - int(self.np_random.integers(3)))
        self.day += 1
        view = {"papers": self.papers, "weekday": self.day % 7}
        return view, stock - self.papers - action / 2, False, self.day == 365, {}


gymnasium.register("Ladder-v0", "ladders:Ladder", max_episode_steps=9)
