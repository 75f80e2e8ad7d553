"""Small worlds, and agents with a known flaw in each."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

import raccer


class Ridge(gymnasium.Env):
    """Eight steps along a ridge. Wind pushes sideways, and action 0 leans left and 1 right."""

    observation_space, action_space = Box(-9, 9, (3,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.wind, self.steps = 0.0, self.np_random.uniform(-0.2, 0.2), 0
        return self.seen(), {}

    def seen(self):
        return np.float32([self.place, self.wind, self.np_random.normal()])

    def lean(self, action):
        return 0.25 * (2 * action - 1)

    def step(self, action):
        self.place += self.wind + self.lean(action)
        self.steps += 1
        fell = bool(abs(self.place) > 1)
        return self.seen(), 1.0 - fell, fell or self.steps == 8, False, {"is_success": not fell}


class SmoothRidge(Ridge):
    action_space = Box(-1, 1, (2,))

    def lean(self, action):
        return 0.3 * float(action[1])


class LeverRidge(Ridge):
    action_space = MultiDiscrete([2, 3])

    def lean(self, action):
        return 0.25 * (action[1] - 1)


def _scores(right):
    return 5.0 * np.column_stack([~right, right])


def steady(seen):
    return _scores(seen[:, 0] < 0)


def one_sided(seen):
    """In a strong wind from the right, it only ever leans left."""
    return _scores((seen[:, 0] <= 0) & (seen[:, 1] > -0.08))


def limp(seen):
    """It leans with a wind from the right, and not against it."""
    lean = np.where(seen[:, 1] < -0.04, -0.4, np.clip(-3 * seen[:, 0], -1, 1))
    return np.column_stack([np.zeros(len(seen)), lean])


def stiff(seen):
    lever = np.where(seen[:, 1] < -0.04, 0, np.where(seen[:, 0] < 0, 2, 0))
    return np.hstack([np.eye(2)[np.zeros(len(seen), int)], np.eye(3)[lever]]) * 5


class Raffle(gymnasium.Env):
    """A third of the episodes fail, whatever is seen and played."""

    observation_space, action_space = Box(-9, 9, (4,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.np_random.normal(size=4).astype(np.float32), {}

    def step(self, action):
        self.steps += 1
        won = bool(self.np_random.random(2)[action] > 1 / 3)
        seen = self.np_random.normal(size=4).astype(np.float32)
        return seen, float(won and self.steps == 2), self.steps == 2, False, {"is_success": won}


class Shelf(gymnasium.Env):
    """Only the reward says that the top is better than the bottom."""

    observation_space, action_space = Discrete(7), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = int(self.np_random.integers(1, 6))
        return self.level, {}

    def step(self, action):
        self.level += 2 * action - 1
        return self.level, float(self.level == 6), self.level in (0, 6), False, {}


def meek(levels):
    return _scores(np.ravel(levels) >= 4)


def pair(env, policy, **arguments):
    world = raccer.load_world(env())
    return world, raccer.load_agent(policy, world, **arguments)


def own_loop(env, policy, seeds):
    """For each seed, in plain Gymnasium: the first observation, the failure and the return."""
    results = []
    for seed in seeds:
        playing = env()
        first = seen = playing.reset(seed=seed)[0]
        over, total = False, 0.0
        while not over:
            seen, reward, over, _, info = playing.step(policy(seen))
            total += reward
        results.append((first, not info.get("is_success", total > 0), total))
    return results


def greedy(policy):
    return lambda seen: int(policy(np.array([seen])).argmax())
