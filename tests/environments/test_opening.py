"""Environments from files, from Python, and inside wrappers."""

import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import cloudpickle
import gymnasium
import numpy as np
import pytest

import raccer
from raccer import InputError, load_agent, load_world
from raccer.worlds import environments_in, imports_code

CLIMB = ("--agent", "climber.npy", "--state", 0, "--target", 0)
pytestmark = pytest.mark.usefixtures("in_a_user_s_folder")


def answer(raccer_command, world, *options):
    options = (*options, "--world-arg", "max_episode_steps=4", "--temperature", 1)
    code, output, messages = raccer_command("explain", "--world", world, *CLIMB, "--json", *options)
    assert code == 0, messages
    return json.loads(output)["results"][0]


@pytest.mark.parametrize(
    "world",
    [
        *("ladders.py:Ladder", "ladders.py:Ladder-v0", "ladders:Ladder", "ladders:Ladder-v0"),
        *("ladders.py:Locked", "ladders.py:Old", "ladders.py:Talkative"),
    ],
)
def test_the_answer_is_three_rungs_up(raccer_command, world):
    result = answer(raccer_command, world, "--world-arg", "deterministic=true", "--iterations", 20)
    assert result["actions"] == [1, 1, 1] and result["observation"] == [3]
    assert result["uncertainty"] == 0 and result["uncertainty_interval"] is None
    assert (result["sparsity"], result["proximity"]) == (1, pytest.approx(1 - 3 / 5))


def test_the_text_shows_what_the_agent_sees(raccer_command):
    names = ("--world-arg", "action_names=DOWN,UP", "--world-arg", "max_episode_steps=6")
    _, output, _ = raccer_command("explain", "--world", "ladders.py:Ladder", *CLIMB, *names)
    assert "UP ×3" in output and "Counterfactual: 3\n" in output and "0 1 1 1" not in output


def test_global_dice_give_the_same_answer_on_every_run(raccer_command):
    options = ("--method", "beam", "--max-actions", 3, "--simulations", 8)
    first, second = (answer(raccer_command, "ladders.py:GlobalDice", *options) for _ in range(2))
    assert set(first["actions"]) == {1} and first["observation"] == [3]
    assert first | {"seconds": 0} == second | {"seconds": 0}


def test_no_path_leads_through_an_episode_s_own_end(raccer_command):
    assert answer(raccer_command, "ladders.py:Broken")["status"] in ("not-found", "impossible")


def test_a_file_with_several_environments_lists_them(raccer_command):
    code, _, messages = raccer_command("explain", "--world", "ladders.py", *CLIMB)
    assert code == 2 and "Locked" in messages and "Kiosk" in messages
    assert environments_in("ladders.py")[:2] == ["Ladder", "Locked"]
    with pytest.raises(InputError, match=r"no environment 'Lader'.*Ladder"):
        load_world("ladders.py:Lader")


FOR_GYM = """
import gym
from gym import spaces
from gym.utils import seeding

class Noise:
    def reset(self): ...
    def step(self): ...

class Coin(gym.Env):
    metadata = {"render.modes": ["rgb_array"]}
    action_space, observation_space = spaces.Discrete(2), spaces.Discrete(2)

    def seed(self, seed=None):
        self.np_random, _ = seeding.np_random(seed)

    def reset(self):
        return int(self.np_random.integers(2))

    def step(self, action):
        return int(self.np_random.integers(2)), 1.0, bool(action), {"TimeLimit.truncated": True}

    def render(self, mode="human"):
        import numpy
        return numpy.ones((2, 3, 3)) if mode == "rgb_array" else None
"""
DUCK = """
import random

class Discrete:
    def __init__(self, n):
        self.n = n

class Coin:
    def __init__(self):
        self.action_space = self.observation_space = Discrete(2)

    def reset(self):
        return random.randrange(2)

    def step(self, action):
        return random.randrange(2), 1.0, bool(action), {}
"""


@pytest.mark.parametrize("text", [FOR_GYM, DUCK], ids=["gym", "duck"])
def test_a_file_written_for_gym_with_one_environment(text):
    Path("coin.py").write_text(text)
    world = load_world("coin.py")
    assert world.name == "coin.py:Coin" and "gym" not in sys.modules
    for seed in range(8):
        rollout, dice = world.rollout(seed), (np.random.default_rng(seed), random.Random(seed))
        for _ in range(3):
            side = dice[0].integers(2) if text is FOR_GYM else dice[1].randrange(2)
            assert rollout.observation == side and rollout.step(0) == 1
    rollout.step(1)
    assert rollout.ending == ("time limit" if text is FOR_GYM else "ended")
    assert np.shape(world.picture((0,))) == ((2, 3, 3) if text is FOR_GYM else ())


def test_a_function_makes_the_environment_and_a_file_has_the_wrapper():
    Path("mine.py").write_text(
        "import gymnasium\n"
        "def make(size='4x4'):\n    return gymnasium.make('FrozenLake-v1', map_name=size)\n"
        "class Scaled(gymnasium.RewardWrapper):\n"
        "    def __init__(self, env, by):\n        super().__init__(env)\n        self.by = by\n"
        "    def reward(self, reward):\n        return reward * self.by\n"
    )
    lake = load_world("mine.py:make", size="8x8")
    assert (lake.rows, lake.time_limit) == (8, 100)
    arguments = {"wrapper": "mine.py:Scaled(by=-2.5), FlattenObservation"}
    world = load_world("CartPole-v1", **arguments)
    assert world.rollout(0).step(0) == -2.5 and world.action_names == ("LEFT", "RIGHT")
    assert imports_code("CartPole-v1", arguments) and imports_code("mine.py", {})


def test_a_frame_stack_with_arguments():
    text = "FrameStackObservation(stack_size=4, padding_type='zero')"
    world = load_world("CartPole-v1", wrapper=text)
    env = gymnasium.make("CartPole-v1")
    env = gymnasium.wrappers.FrameStackObservation(env, 4, padding_type="zero")
    env.reset(seed=0)
    assert np.array_equal(world.observe([(0, 1)])[0], env.step(1)[0])
    assert world.spaces.names[2::12] == ("pole angle (t−3)", "pole angle")
    assert world.endings["fell"] is False and not imports_code(world.name, world.arguments)


def test_wrappers_with_a_memory():
    timed = load_world("CartPole-v1", wrapper="TimeAwareObservation")
    assert timed.readings((0, 1, 0))[-1] == ("time", "2") and timed.time_limit == 500
    for name in ("CartPole-v1", "LunarLander-v3"):
        world = load_world(name, wrapper="NormalizeObservation")
        env = gymnasium.wrappers.NormalizeObservation(gymnasium.make(name))
        env.reset(seed=2)
        assert np.array_equal(world.observe([(2, 1)])[0], env.step(1)[0])
        assert "start afresh in each episode" in world.notes[0]


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("CartPole-v1", {"wrapper": "FrameStackObservation(open('x', 'w'))"}, "plain numbers"),
        ("CartPole-v1", {"wrapper": "FrameStackObservation(1000000000)"}, "over the limit"),
        ("CartPole-v1", {"wrapper": "FrameStackObservation"}, "stack_size"),
        ("CartPole-v1", {"wrapper": "RecordVideo('x')"}, "no ObservationWrapper"),
        ("CartPole-v1", {"action_names": "A,B,C"}, "needs 2 names"),
        ("CartPole-v1", {"action_names": "1,0"}, "not be numbers"),
        ("LunarLander-v2", {}, "LunarLander-v3, its current version"),
        ("missing.py", {}, "Cannot read"),
    ],
)
def test_refusals(name, arguments, cause):
    with pytest.raises(InputError, match=cause):
        load_world(name, **arguments)
    assert not Path("x").exists()


def test_actions_of_mixed_kinds_are_refused(ladders):
    env = ladders.Ladder()
    env.action_space = gymnasium.spaces.Tuple([env.action_space] * 2)
    with pytest.raises(InputError, match="are a Tuple"):
        load_world(env)


@pytest.mark.parametrize(
    ("name", "module", "command"),
    [
        ("LunarLander-v3", "gymnasium.envs.box2d.lunar_lander", "pip install box2d pygame-ce"),
        ("Hopper-v5", "gymnasium.envs.mujoco.hopper_v5", "pip install mujoco imageio"),
        ("ALE/Unknown-v5", "ale_py", "pip install ale-py opencv-python-headless"),
        ("highway-v99", "highway_env", "pip install highway-env"),
        ("MiniGrid-Unknown-v0", "minigrid", "pip install minigrid"),
    ],
)
def test_a_missing_extra_names_its_command(name, module, command, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"{command}$"):
        load_world(name)


def test_a_module_that_is_there_but_broken_is_not_called_missing(tmp_path, monkeypatch):
    (tmp_path / "highway_env.py").write_text("import its_own_dependency")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "highway_env", raising=False)
    with pytest.raises(InputError, match=r"No module named 'its_own_dependency'\.$"):
        load_world("highway-v99")


def test_monitor_is_seen_through():
    from stable_baselines3.common.monitor import Monitor

    with Monitor(gymnasium.make("FrozenLake-v1"), "log") as env:
        world = load_world(env)
    assert world.agent_cell(world.read_state(14)) == 14 and world.time_limit == 100
    assert world.lists_outcomes and world.action_names == ("LEFT", "DOWN", "RIGHT", "UP")


@pytest.mark.parametrize("order", ["", "n", "s", "ns", "sn"])
def test_a_vec_env_shows_what_it_shows_its_agent(order):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

    vector = make_vec_env("CartPole-v1")
    for letter in order:
        vector = VecNormalize(vector) if letter == "n" else VecFrameStack(vector, 3)
        if letter == "n":
            vector.obs_rms.update(
                np.random.default_rng(0).normal(0.1, 0.2, (9, 1)) + vector.reset()
            )
            vector.training = False
    world = pickle.loads(cloudpickle.dumps(load_world(vector)))
    vector.seed(5)
    rollout, seen = world.rollout(5), vector.reset()
    for action in (0, 1, 1, 0):
        assert rollout.observation == pytest.approx(seen[0], abs=1e-6)
        rollout.step(action)
        seen = vector.step([action])[0]
    assert world.spaces.is_normalised == ("n" in order) and world.time_limit == 500


def test_what_was_set_after_construction_is_kept(ladders):
    env = ladders.Tuned()
    env.stride = 2
    world = load_world(env)
    env.stride = 0
    assert world.observe([(0, 1), (0, 1, 1)]).tolist() == [2, 5]

    load_world("LunarLander-v3")  # Imports Box2D without its warnings.
    lander = gymnasium.make("LunarLander-v3")
    lander.unwrapped.gravity = -3.0
    lander.reset(seed=1)
    world = load_world(lander)
    sent = pickle.loads(cloudpickle.dumps(world))
    seen = [place.observe([(1, 2)])[0] for place in (world, sent)]
    assert np.array_equal(seen, [lander.step(2)[0]] * 2)


def test_stable_baselines3_makes_a_built_in_world():
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    assert PPO("MlpPolicy", "raccer/GridWorld-v0", device="cpu").env.reset().shape == (1, 26)
    assert make_vec_env("raccer/FrozenLake-v0", 2).reset().shape == (2, 7)


def test_an_error_names_the_method_that_failed(ladders):
    class Blind(raccer.World):
        name, action_names = "blind", ("A", "B")
        start = checked = lambda self, *given: (0,)

        def step(self, state, action, rng):
            return raccer.Outcome(state, 0.0, False)

        def observe(self, states):
            raise KeyError("eyes")

    class Rotten(ladders.Ladder):
        def climb(self, action):
            return 1 + 0 // (2 - self.rung)

    with pytest.raises(InputError, match=r"^The method observe of blind fails. KeyError"):
        load_agent(lambda seen: np.zeros((len(seen), 2)), Blind())
    with pytest.raises(InputError, match=r"^The method step of Rotten fails. ZeroDivisionError"):
        load_world(Rotten())


def test_a_file_s_worlds_reach_a_process_that_never_ran_it():
    page = (Path(__file__).parents[2] / "docs/own-environments.md").read_text(encoding="utf-8")
    Path("corridor.py").write_text(page.split("```python")[-1].split("```")[0])
    Path("coin.py").write_text(DUCK)
    worlds = [load_world(name) for name in ("corridor.py", "coin.py", "ladders.py:GreasyLocked")]
    play = (
        "[[(r := w.rollout(s)).step(1), int(r.observation.sum())] for w in worlds for s in (1, 5)]"
    )
    code = f"import pickle, sys; worlds = pickle.load(sys.stdin.buffer); print({play})"
    for file in Path().glob("*.py"):
        file.unlink()
    sent = cloudpickle.dumps(worlds)
    printed = subprocess.run([sys.executable, "-c", code], input=sent, capture_output=True)
    assert printed.stdout.decode().strip() == str(eval(play, {"worlds": worlds})), printed.stderr


def test_an_environment_that_has_drawn_loses_only_what_cannot_be_copied():
    class Pole(type(gymnasium.make("CartPole-v1").unwrapped)):
        pass

    env = Pole(render_mode="rgb_array")
    env.reset(seed=0)
    frame = env.render()
    world = load_world(env)
    assert world.notes[0].startswith("clock of Pole cannot be copied")
    assert np.array_equal(world.picture((0,)), frame)
