"""Box, MultiDiscrete and MultiBinary actions, MuJoCo and Atari, beside plain Gymnasium."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, MultiBinary, MultiDiscrete

from raccer import InputError, load_world
from raccer.worlds.gym import mujoco, replay

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")


def ours(action):
    return int(action) if np.ndim(action) == 0 else tuple(action.tolist())


def assert_plays_as(world, env, seed, steps):
    """It goes on through a fork every few steps, while the original is played otherwise."""
    env.action_space.seed(seed)
    rollout, (seen, _) = world.rollout(seed), env.reset(seed=seed)
    while rollout.steps < steps and not rollout.ending:
        assert np.array_equal(rollout.observation, seen)
        if rollout.steps % 9 == 4:
            rollout, original = rollout.fork(), rollout
            original.step(ours(env.action_space.sample()))
        seen, reward, ended, cut, _ = env.step(action := env.action_space.sample())
        assert rollout.step(ours(action)) == reward and bool(rollout.ending) == (ended or cut)
    return rollout


@pytest.mark.parametrize(
    ("name", "first_part", "way"),
    [
        ("Pendulum-v1", "torque", None),
        ("MountainCarContinuous-v0", "force", None),
        ("LunarLanderContinuous-v3", "main", "ByTape"),
        ("BipedalWalker-v3", "left hip", "ByTape"),
        ("Walker2d-v4", "right hip", "BySnapshot"),
        ("Ant-v5", "hip 4", "BySnapshot"),
        ("Humanoid-v5", "abdomen y", "BySnapshot"),
        ("Reacher-v4", "shoulder", "BySnapshot"),
    ],
)
def test_a_continuous_world_plays_as_a_new_environment_does(name, first_part, way):
    world = load_world(name)
    assert world.choices.parts[0] == first_part and world.summary
    assert way is None or type(world.restorer).__name__ == way
    assert not world.inputs.names[0].startswith("observation")
    for seed in (1, 2):
        rollout = assert_plays_as(world, gymnasium.make(name), seed, 50)
    again = load_world(name)
    state = again.read_state(world.write_state(rollout.state))
    assert state == rollout.state and np.array_equal(again.observe([state])[0], rollout.observation)


@pytest.mark.parametrize(
    "name", ["BipedalWalker-v3", "Hopper-v5", "InvertedPendulum-v5", "InvertedDoublePendulum-v5"]
)
def test_a_walker_falls(name):
    world = load_world(name)
    rollout = world.rollout(0)
    while not rollout.ending:
        rollout.step((0.0,) * len(world.choices.parts))
    assert rollout.ending == "fell" and world.traits.survival
    assert [ending for ending, good in world.endings.items() if not good] == ["fell"]


def test_a_robot_that_cannot_fall_has_no_good_ending():
    world = load_world("Hopper-v5", terminate_when_unhealthy=False)
    assert not world.traits.survival and world.endings == {"time limit": None}


def test_a_robot_s_numbers_are_named_after_its_joints():
    env = gymnasium.make("Walker2d-v5").unwrapped
    env.reset(seed=0)
    world = load_world("Walker2d-v5")
    seen = dict(zip(world.inputs.names, world.rollout(0).observation, strict=True))
    knee = env.data.joint("leg_left_joint")
    assert (seen["left knee angle"], seen["left knee speed"]) == (knee.qpos, knee.qvel)
    assert seen["height"] == env.data.joint("rootz").qpos


def test_without_opengl_only_the_picture_fails(monkeypatch):
    monkeypatch.setattr(mujoco, "_CAMERA", mujoco._Camera())
    monkeypatch.setattr(mujoco, "_backends", lambda: ["no_opengl"])
    world = load_world("Hopper-v5")
    with pytest.raises(InputError, match=r"need OpenGL.*apt install"):
        world.picture((0,))
    assert world.rollout(0).step((0.0, 0.0, 0.0)) > 0 and world.readings((0,))


def test_a_robot_s_picture_follows_its_state():
    world = load_world("Hopper-v5")
    try:
        first = world.picture((0,))
    except InputError:
        pytest.skip("there is no OpenGL")
    later = world.picture((0, *(0, -1.0, -1.0, 1.0) * 6))
    assert first.std() > 10 and np.abs(later.astype(int) - first).mean() > 1


class Echo(gymnasium.Env):
    observation_space = Box(-9, 9, (4,))

    def __init__(self, space):
        self.action_space = space

    def reset(self, *, seed=None, options=None):
        return np.zeros(4, np.float32), {"action_mask": (np.ones(3), [1, 0], [1, 1], [1, 1])}

    def step(self, action):
        assert self.action_space.contains(action) and action.dtype == self.action_space.dtype
        return np.float32(action).ravel(), 0.0, False, False, {}


@pytest.mark.parametrize(
    ("space", "action", "seen"),
    [
        (Box(-1, 1, (2, 2), np.float64), (0.5, 0, -1, 1), [0.5, 0, -1, 1]),
        (Box(0, 5, (4,), np.int32), (0.9, 2.2, 5, 0), [1, 2, 5, 0]),
        (MultiDiscrete([3, 2, 2, 2], start=[-1, 0, 5, 0]), (0, 1, 1, 0), [-1, 1, 6, 0]),
        (MultiBinary([2, 2]), [1, 0, 0, 1], [1, 0, 0, 1]),
    ],
)
def test_an_action_arrives_in_its_space_s_form(space, action, seen):
    world = load_world(Echo(space), action_names="a,b,c,d")
    reached = world.step((0,), action, np.random.default_rng(0)).state
    assert world.observe([reached])[0].tolist() == seen and world.choices.parts == tuple("abcd")
    assert world.history(reached) == (0, [tuple(action)])
    masks = world.action_masks([(0,)])
    assert masks is None or masks[0].tolist() == [1, 1, 1, 1, 0, 1, 1, 1, 1]
    assert (masks is not None) == isinstance(space, MultiDiscrete)


@pytest.mark.parametrize(
    ("source", "action", "cause"),
    [
        ("Pendulum-v1", (0.0, 0.0), "has 1 number, not 2"),
        ("Pendulum-v1", (np.nan,), "must be finite"),
        ("LunarLanderContinuous-v3", (np.inf, -np.inf), "must be finite"),
        ("LunarLanderContinuous-v3", "up", "no action"),
        ("CartPole-v1", (0, 1), "no action"),
        ("Blackjack-v1", 2, "from 0 to 1, not 2"),
        (Echo(MultiBinary(4)), (0, 0, 2, 0), "Part 2"),
    ],
)
def test_a_bad_action_is_named(source, action, cause):
    rollout = (world := load_world(source)).rollout(0)
    with pytest.raises(InputError, match=cause):
        rollout.step(action)
    with pytest.raises(InputError, match=cause):
        world.step(rollout.state, action, np.random.default_rng(0))


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", ["BipedalWalker-v3", "Hopper-v5"])
def test_a_live_environment_is_copied(name):
    load_world(name)  # Imports Box2D without its warnings.
    (used := gymnasium.make(name)).reset(seed=0)
    assert_plays_as(load_world(used), gymnasium.make(name), 1, 15)


def test_pendulum_reads_an_observation():
    assert load_world("Pendulum-v1").read_state("0, 1, 2") == pytest.approx((np.pi / 2, 2))


@pytest.fixture(scope="module")
def breakout():
    return load_world("ALE/Breakout-v5")


def test_atari_s_snapshots_keep_the_action_that_sticks(breakout, monkeypatch):
    monkeypatch.setattr(replay, "CACHE_BYTES", 2**21)
    env = gymnasium.make("ALE/Breakout-v5")
    rollout = assert_plays_as(breakout, env, 3, 150)
    assert (
        type(breakout.restorer).__name__ == "BySnapshot"
        and rollout.drew
        and not breakout.deterministic
    )
    assert rollout.setbacks == 5 - env.unwrapped.ale.lives() > 0
    assert np.array_equal(breakout.picture(rollout.state), rollout.observation)
    assert np.array_equal(breakout.picture((3,)), env.reset(seed=3)[0])
    assert (breakout.setback, breakout.time_limit) == ("lost a life", 27_000)
    assert not breakout.inputs.names


def test_under_other_luck_a_quarter_of_the_frames_stick(breakout):
    start = breakout.rollout(3)
    forks = [start.fork(luck) for luck in range(200)]
    for fork in forks:
        fork.step(breakout.read_action("right"))
    screens = [fork.observation.tobytes() for fork in forks]
    assert max(map(screens.count, set(screens))) / 200 == pytest.approx(0.75, abs=0.1)


def test_the_wrapper_atari_shows_what_stable_baselines3_does():
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    world = load_world("PongNoFrameskip-v4", wrapper="atari")
    whole = {"terminal_on_life_loss": False, "clip_reward": False}
    vector = VecFrameStack(make_atari_env("PongNoFrameskip-v4", seed=4, wrapper_kwargs=whole), 4)
    rollout, seen = world.rollout(4), vector.reset()
    while not rollout.setbacks:
        assert np.array_equal(rollout.observation, seen[0])
        rollout = rollout if rollout.steps % 5 else rollout.fork()
        seen, reward, *_ = vector.step([action := rollout.steps % 6])
        assert rollout.step(action) == reward
    assert (reward, world.setback, rollout.drew) == (-1, "lost a point", False)
    assert not world.deterministic
