"""Environments as they lie in people's projects."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import cloudpickle
import gymnasium
import numpy as np
import pytest

from raccer import InputError, load_world

WALK = """import gymnasium
{imports}

class Walk(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(99), gymnasium.spaces.Discrete(2)

    def __init__(self):
        {made}

    def reset(self, seed=None, options=None):
        self.place = 0
        {reset}
        return 0, {{}}

    def step(self, action):
        {step}
        self.place += action * {stride}
        return min(self.place, 98), 0.0, False, False, {{}}
"""


def walk(stride="STRIDE", **lines):
    return WALK.format(
        stride=stride, **dict.fromkeys(("imports", "made", "reset", "step"), "pass") | lines
    )


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def stride(world):
    (rollout := world.rollout(77)).step(1)
    return int(rollout.observation)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("entry", ["hills.envs.walk:Walk", "hills.envs:Walk"])
@pytest.mark.parametrize(
    "source", ["hills/envs/walk.py", "hills/__init__.py", "hills.envs.walk:Walk"]
)
def test_a_file_in_a_package_has_its_registration(source, entry):
    registers = f"gymnasium.register('Hill-v0', {entry!r}, max_episode_steps=30)"
    write(
        {
            "hills/__init__.py": f"import gymnasium\n{registers}",
            "hills/sizes.py": "STRIDE = 4",
            "hills/envs/__init__.py": "from hills.envs.walk import Walk",
            "hills/envs/walk.py": walk(imports="from ..sizes import STRIDE"),
        }
    )
    world = load_world(source)
    assert (stride(world), world.time_limit) == (4, 30)


@pytest.mark.parametrize("line", ["from .sizes import STRIDE", "from tools.sizes import STRIDE"])
def test_a_project_without_init_files(line):
    write({"p/envs/walk.py": walk(imports=line), "p/envs/sizes.py": "STRIDE = 5"})
    write({"p/tools/sizes.py": "STRIDE = 5"})
    assert stride(load_world("p/envs/walk.py")) == 5


@pytest.mark.parametrize("place", ["imports", "step"])
def test_each_project_has_its_own_modules(place):
    for folder, length in (("short", 1), ("long", 3)):
        write({f"{folder}/env.py": walk(**{place: "from config import STRIDE"})})
        write({f"{folder}/config.py": "from sizes import STRIDE"})
        write({f"{folder}/sizes.py": f"STRIDE = {length}"})
    worlds = [load_world(f"{folder}/env.py") for folder in ("short", "long", "short")]
    assert list(map(stride, worlds)) == [1, 3, 1]


def test_the_caller_s_module_of_the_same_name_is_left_to_it(monkeypatch):
    write({"a/env.py": walk(imports="from knobs import STRIDE"), "a/knobs.py": "STRIDE = 2"})
    write({"mine/knobs.py": "STRIDE = 9"})
    monkeypatch.syspath_prepend("mine")
    knobs = __import__("knobs")
    assert stride(load_world("a/env.py")) == 2 and sys.modules.pop("knobs") is knobs


def test_any_edit_changes_the_world_and_its_fingerprint():
    reads = "from config import STRIDE\nSTRIDE += int(open('extra.txt').read())"
    write({"a/env.py": walk(imports=reads), "a/config.py": "STRIDE = 1", "a/extra.txt": "0"})
    worlds = [load_world("a/env.py")]
    for edit in ({"a/config.py": "STRIDE = 2"}, {"a/extra.txt": "1"}, {"a/agent.py": "x = 1"}):
        write(edit)
        worlds.append(load_world("a/env.py"))
    shutil.copytree("a", "b")
    worlds.append(load_world("b/env.py"))
    prints = [world.fingerprint for world in worlds]
    assert list(map(stride, worlds)) == [1, 2, 3, 3, 3]
    assert len(set(prints[:3])) == 3 and len(set(prints[2:])) == 1
    assert load_world("CartPole-v1").fingerprint == ""


@pytest.mark.parametrize("place", ["made", "reset", "step"])
def test_data_beside_the_file_is_found(place, tmp_path):
    reads = {place: "self.far = int(numpy.loadtxt('data/far.txt'))"}
    write({"a/env.py": walk("self.far", imports="import numpy", **reads), "a/data/far.txt": "6"})
    assert stride(load_world("a/env.py")) == 6 and Path.cwd() == tmp_path
    Path("a/data/far.txt").unlink()
    with pytest.raises(InputError, match=r"far\.txt not found"):
        load_world("a/env.py")


def test_a_worker_needs_none_of_the_files():
    write({"a/env.py": walk("config.stride()", imports="import config")})
    write({"a/config.py": "def stride():\n    return 7"})
    sent = cloudpickle.dumps(load_world("a/env.py"))
    shutil.rmtree("a")
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).observe([(0, 1)]))"
    printed = subprocess.run([sys.executable, "-c", code], input=sent, capture_output=True)
    assert printed.stdout.strip() == b"[7]", printed.stderr


OLD = """import gym
import gym.utils.seeding

class Walk(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(99), gym.spaces.Discrete(2)

    def __init__(self):
        self.seed()

    def reset(self):
        self.place = self.np_random.randint(50)
        return self.place

    def step(self, action):
        self.place = min(98, self.place + action)
        return self.place, 1.0, False, {}
"""
OLD_WRAPPERS = """import gym
from old import Walk

class Doubled(gym.Wrapper):
    def step(self, action):
        seen, reward, done, info = self.env.step(action)
        return seen, 2 * reward, done, info

class Same(gym.ObservationWrapper):
    def observation(self, seen):
        return seen

def make():
    return Doubled(Same(Walk()))

def pole():
    return Doubled(gym.make("CartPole-v1"))
"""


@pytest.mark.parametrize(
    ("source", "reward"), [("a/old.py", 1), ("a/wrapped.py:make", 2), ("olden:Walk", 1)]
)
def test_old_gym(source, reward):
    write({"a/old.py": OLD, "a/wrapped.py": OLD_WRAPPERS, "path/olden.py": OLD})
    sys.path.append("path")
    world = pickle.loads(cloudpickle.dumps(load_world(source)))
    for seed in range(4):
        rollout = world.rollout(seed)
        assert rollout.step(1) == reward
        assert rollout.observation == np.random.default_rng(seed).integers(50) + 1
    assert "gym" not in sys.modules


@pytest.mark.parametrize(
    ("source", "wrapper"), [("a/wrapped.py:pole", None), ("CartPole-v1", "a/wrapped.py:Doubled")]
)
def test_a_four_value_wrapper_around_an_environment_of_today(source, wrapper):
    write({"a/old.py": OLD, "a/wrapped.py": OLD_WRAPPERS})
    world, env = load_world(source, wrapper=wrapper), gymnasium.make("CartPole-v1")
    rollout, (seen, _) = world.rollout(3), env.reset(seed=3)
    while not rollout.ending:
        assert np.array_equal(rollout.observation, seen) and rollout.step(1) == 2
        seen = env.step(1)[0]
    assert (rollout.ending, world.time_limit) == ("fell", 500)


def test_the_lines_that_a_refusal_shows_give_a_class_its_spaces():
    bare = (
        "class Game:\n    def reset(self):\n        return [0.0] * 4\n"
        "    def step(self, action):\n        return [float(action)] * 4, 0.0, False, {}\n"
    )
    write({"game.py": bare})
    with pytest.raises(InputError, match="needs an observation_space") as refusal:
        load_world("game.py")
    write({"game.py": bare + str(refusal.value).partition("\n")[2]})
    assert load_world("game.py").observe([(0, 1)]).tolist() == [[1, 1, 1, 1]]
