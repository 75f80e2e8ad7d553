import pickle
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cloudpickle
import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from raccer import InputError, load_world
from raccer.worlds import imports_code
from raccer.worlds.gym import replay

WORLDS = [
    ("FrozenLake8x8-v1", {"wrapper": "FlattenObservation"}),
    ("CliffWalkingSlippery-v1", {}),
    ("Taxi-v4", {"is_rainy": True, "fickle_passenger": True}),
    ("CartPole-v1", {}),
    ("Acrobot-v1", {}),
    ("Blackjack-v1", {}),
    ("MiniGrid-Dynamic-Obstacles-5x5-v0", {"wrapper": "minigrid.wrappers.FlatObsWrapper"}),
]


@pytest.fixture(scope="module", params=WORLDS, ids=[name for name, _ in WORLDS])
def world(request):
    return load_world(request.param[0], **request.param[1])


def walk(world, seed, steps=20):
    rng = np.random.default_rng(seed)
    states = [state := world.start(rng)]
    for action in rng.integers(len(world.action_names), size=steps).tolist():
        outcome = world.step(state, action, rng)
        states.append(outcome.state)
        state = world.start(rng) if outcome.ended else outcome.state
    return states


def test_every_state_reopens_in_a_new_world(world):
    states, again = walk(world, 0), load_world(world.name, **world.arguments)
    assert [again.read_state(world.write_state(state)) for state in states[::-1]] == states[::-1]
    assert np.array_equal(again.observe(states), world.observe(states))


def test_threads_and_copies_play_alike(world):
    sent = pickle.loads(cloudpickle.dumps(world))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(lambda seed: walk(world, seed), range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert together == [walk(sent, seed) for seed in range(4)]


@settings(max_examples=25)
@given(text=st.text("0123456789 ,.-eLEFThit", max_size=14))
def test_any_text_is_a_state_or_is_refused(world, text):
    try:
        state = world.read_state(text)
    except InputError:
        return
    world.step(state, 0, np.random.default_rng(0))


@pytest.mark.parametrize("name", ["CartPole-v1", "MountainCar-v0", "MiniGrid-Empty-5x5-v0"])
def test_a_picture_is_the_renderer_s_and_disturbs_nothing(name):
    world, env = load_world(name), gymnasium.make(name, render_mode="rgb_array")
    env.reset(seed=5)
    env.step(1)
    state = world.read_state("5 right" if "Grid" in name else env.unwrapped.state)
    before = walk(world, 0)
    assert np.array_equal(world.picture(state), env.render())
    assert walk(world, 0) == before


def test_acrobot_reads_an_observation():
    env = gymnasium.make("Acrobot-v1")
    seen, _ = env.reset(seed=0)
    assert load_world("Acrobot-v1").read_state(seen) == pytest.approx(env.unwrapped.state, abs=1e-6)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"])
def test_a_board_moves_as_its_table_does(name):
    world = load_world(name, **({"is_slippery": False} if "Lake" in name else {}))
    for state in filter(world.realistic, walk(world, 1, 300)):
        assert world.from_features(world.features(state).astype(int).tolist()) == state
        for move in range(4):
            cell = world.agent_cell(state)
            ahead = world.neighbour(cell, move)
            expected = cell if tuple(sorted((cell, ahead))) in world.fences else ahead
            if (ahead, "cliff") not in world.pieces(state):
                assert world.agent_cell(world.outcomes(state, move)[0].state) == expected


def test_editing_taxi():
    world, encode = load_world("Taxi-v4"), gymnasium.make("Taxi-v4").unwrapped.encode
    state = world.read_state("2 1 0 3")
    assert state == (encode(2, 1, 0, 3),)
    assert world.place(state, "passenger", 11) == (encode(2, 1, 4, 3),)
    assert world.place(state, "destination", 20) == (encode(2, 1, 0, 2),)
    assert world.describe_change(state, (encode(1, 1, 4, 3),)) == (
        "the taxi were 1 up and the passenger were aboard"
    )
    for tool, cell, reason in [("passenger", 7, "four stops"), ("destination", 0, "already")]:
        with pytest.raises(InputError, match=reason):
            world.place(state, tool, cell)


def test_minigrid_tells_situations_apart_by_more_than_the_view():
    world = load_world("minigrid-empty-5x5-v0")
    same = ["1", "2 left right", "1 left left left left", "1 done"]
    assert len({world.identity(world.read_state(text)) for text in same}) == 1
    assert world.identity((1, 2, 0, 0, 2, 0, 0)) == world.identity((1,)) != world.identity((1, 2))
    with pytest.raises(InputError, match="over after 5 actions"):
        world.read_state("1 forward forward right forward forward left")


def test_forgetting_snapshots_changes_nothing(monkeypatch):
    expected = walk(load_world("MiniGrid-Dynamic-Obstacles-5x5-v0"), 0)
    monkeypatch.setattr(replay, "CACHE_BYTES", 20_000)
    world = load_world("MiniGrid-Dynamic-Obstacles-5x5-v0")
    assert walk(world, 0) == expected
    assert len(world._recent._situations) < 10


def test_a_live_environment_keeps_its_changes_and_is_left_alone():
    env = gymnasium.make("CartPole-v1", max_episode_steps=77)
    env.unwrapped.gravity = 1.6
    env.reset(seed=0)
    state, world = tuple(env.unwrapped.state), load_world(env)
    reached = world.step(state, 1, np.random.default_rng(0)).state
    assert env.step(1)[0] == pytest.approx(reached) and world.time_limit == 77
    with pytest.raises(InputError, match="object in Python"):
        load_world(world.name, **world.arguments)


def test_a_wrapper_with_a_memory_is_saved_too():
    env = gymnasium.wrappers.FrameStackObservation(gymnasium.make("CartPole-v1"), 2)
    world = load_world(env)
    env.reset(seed=3)
    seen = [env.step(action)[0] for action in (1, 0, 0)][-1]
    assert np.array_equal(world.observe([world.read_state("3 1 0 0")])[0], seen)


class Counter(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Discrete(2, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.total = 0.0
        return np.array([self.total]), {}

    def step(self, action):
        self.total += action + self.noise()
        return np.array([self.total]), 0.0, False, False, {}

    def noise(self):
        return self.np_random.random()


class OwnGenerator(Counter):
    def __init__(self):
        self.rng = np.random.default_rng()

    def noise(self):
        return self.rng.random()


class GlobalNoise(Counter):
    def noise(self):
        return np.random.random()  # noqa: NPY002


class SharedState(Counter):
    calls = 0

    def noise(self):
        SharedState.calls += 1
        return SharedState.calls


class Unsaveable(Counter):
    def reset(self, **given):
        self.engine = threading.Lock()
        return super().reset(**given)


@pytest.mark.parametrize("kind", [Counter, OwnGenerator, GlobalNoise, Unsaveable])
def test_each_run_has_fresh_randomness(kind):
    world, rng = load_world(kind()), np.random.default_rng(0)
    totals = world.observe([world.step((0,), 1, rng).state for _ in range(80)])
    assert len(np.unique(totals)) == 80 and totals.mean() == pytest.approx(2.5, abs=0.12)
    assert walk(world, 0) == walk(load_world(kind()), 0)


def test_the_check_on_loading_names_the_cause():
    with pytest.raises(InputError, match="outside its own attributes"):
        load_world(SharedState())


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("Taxi-v3", {}, "Did you mean Taxi-v4"),
        ("Hopper-v3", {}, "no longer has Hopper-v3. Did you mean Hopper-v5"),
        ("FrozenLake-v1", {"deterministic": True}, "go differently under other luck"),
        ("CartPole-v1", {"deterministic": "yes"}, "true or false"),
        ("CartPole-v1", {"wrapper": "atari"}, "is for Atari games"),
        ("highway-v0", {"config": [["other_vehicles_type", "this.Car"]]}, "is a dict"),
        ("no_such_module:Thing-v0", {}, "PYTHONPATH"),
        ("CartPole-v1", {"colour": 1}, "colour"),
        ("CartPole-v1", {"wrapper": "HumanRendering"}, "no ObservationWrapper"),
        ("CartPole-v1", {"max_episode_steps": 10**9}, "from 1 to 10,000"),
        ("FrozenLake-v1", {"is_slippery": "no"}, "true or false"),
        ("FrozenLake-v1", {"success_rate": 2}, "a chance of"),
        ("FrozenLake-v1", {"desc": ["SF", "F"]}, "rows of one length"),
        ("FrozenLake-v1", {"desc": ["S" * 33]}, "32×32"),
        ("MiniGrid-Empty-5x5-v0", {"size": 10**6}, "limited to"),
        ("MiniGrid-Fetch-5x5-N2-v0", {"numObjs": 30}, "no room"),
    ],
)
def test_unusable_worlds(name, arguments, cause):
    with pytest.raises(InputError, match=cause):
        load_world(name, **arguments)


def test_a_random_map_is_saved_with_its_world():
    world = load_world("FrozenLake-v1", map_name=None)
    assert load_world(world.name, **world.arguments).pieces((0,)) == world.pieces((0,))


@pytest.mark.parametrize(
    ("name", "wrapper", "expected"),
    [
        ("CartPole-v1", None, False),
        (
            "MiniGrid-Empty-5x5-v0",
            ["ImgObsWrapper", "gymnasium.wrappers.FlattenObservation"],
            False,
        ),
        ("mine:CartPole-v1", None, True),
        ("CartPole-v1", "FlattenObservation,mine:Wrapper", True),
        ("CartPole-v1", "gymnasium.wrappers_of_mine.Wrapper", True),
    ],
)
def test_imports_code(name, wrapper, expected):
    assert imports_code(name, {"wrapper": wrapper}) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"config": {"other_vehicles_type": "this.Car"}}, True),
        ({"config": {"other_vehicles_type": "highway_env.__main__.Vehicle"}}, True),
        ({"config": {"lanes": [{"class_path": "this.Lane"}]}}, True),
        ({"config": {"other_vehicles_type": "highway_env.vehicle.behavior.IDMVehicle"}}, False),
        ({"config": {"observation": {"type": "Kinematics"}}}, False),
        ({"env_id": "this:Env-v0"}, True),
        ({"xml_file": "robot.xml"}, True),
        ({"wrapper": "atari, TimeFeatureWrapper"}, False),
    ],
)
def test_an_argument_that_a_library_would_import_needs_consent(arguments, expected):
    assert imports_code("highway-v0", arguments) == expected


def test_a_module_registers_an_id(tmp_path, monkeypatch):
    entry = "gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv"
    (tmp_path / "ponds.py").write_text(
        f"import gymnasium\ngymnasium.register('Pond-v0', '{entry}')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    world = load_world("ponds:Pond-v0", desc="SF/HG")
    assert (world.name, world.rows, world.lists_outcomes) == ("ponds:Pond-v0", 2, True)


def test_the_documented_examples_run(tmp_path, monkeypatch, raccer_command):
    page = (Path(__file__).parents[2] / "docs/own-environments.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names := {"__name__": "__main__"})
        assert names["result"].status == "found"
    (tmp_path / "corridor.py").write_text(example)
    np.save("q.npy", [[0, 1]] * 7 + [[1, 0]] * 3)
    question = [
        "--world",
        "corridor:Corridor",
        "--agent",
        "q.npy",
        "--state",
        5,
        "--target",
        "left",
    ]
    code, output, _ = raccer_command("explain", *question)
    assert code == 0 and "RIGHT ×2" in output


def test_a_worker_s_world_keeps_its_title():
    sent = pickle.loads(cloudpickle.dumps(load_world("FrozenLake-v1", world_title="My lake")))
    assert sent.arguments == {"world_title": "My lake"}
