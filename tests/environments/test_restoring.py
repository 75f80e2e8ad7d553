"""Each way of restoring, beside unbroken play in Gymnasium."""

import csv
import pickle
import random
import threading

import cloudpickle
import gymnasium
import numpy as np
import pytest

from raccer import InputError, load_agent, load_world, play
from raccer.worlds.gym import luck, replay
from raccer.worlds.gym.runs import Run


def plain_loop(env, seed, actions):
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    steps = [(env.reset(seed=seed)[0], 0.0, False)]
    for action in actions:
        if not steps[-1][2]:
            seen, reward, ended, cut, _ = env.step(action)
            steps.append((seen, reward, ended or cut))
    return [(seen["image"] if isinstance(seen, dict) else seen, *rest) for seen, *rest in steps]


def assert_plays_as(world, make, seeds, length):
    """Several episodes in step, each going on through a fork every few steps."""
    actions = np.random.default_rng(0).integers(len(world.action_names), size=(seeds, length))
    expected = [plain_loop(make(), seed, actions[seed].tolist()) for seed in range(seeds)]
    rollouts = [world.rollout(seed) for seed in range(seeds)]
    for step in range(length):
        for seed, steps in enumerate(expected):
            if step + 1 < len(steps):
                if step % 7 == 2:
                    rollouts[seed], original = rollouts[seed].fork(), rollouts[seed]
                    original.step(0)
                rollout, (seen, reward, is_over) = rollouts[seed], steps[step + 1]
                assert rollout.step(actions[seed, step]) == reward
                assert np.array_equal(rollout.observation, seen)
                assert bool(rollout.ending) == is_over
    world = load_world(world.name, **world.arguments)
    for rollout, steps in zip(rollouts, expected, strict=True):
        state = world.read_state(world.write_state(rollout.state))
        assert np.array_equal(world.observe([state])[0], steps[-1][0])


@pytest.mark.parametrize(
    ("name", "way"),
    [
        ("Greasy", "BySnapshot"),
        ("GlobalDice", "BySnapshot"),
        ("OwnDice", "BySnapshot"),
        ("Sampling", "BySnapshot"),
        ("GreasyLocked", "ByReplay"),
        ("OwnDiceLocked", "ByReplay"),
        ("Wearing", "ByReplay"),
        ("InAModule", "ByTurns"),
        ("ModuleDice", "ByTurns"),
    ],
)
def test_a_user_s_environment(ladders, name, way):
    world = load_world(f"{ladders.__file__}:{name}")
    assert (type(world.restorer).__name__, world.deterministic) == (way, False)
    assert_plays_as(world, getattr(ladders, name), 3, 16)

    start, rng = world.rollout(0), np.random.default_rng(0)
    forks = [start.fork(number) for number in range(16)]
    for fork in forks:
        for action in (1, 0, 1):
            fork.step(action)
    stepped = [world.step((0,), int(name != "Sampling"), rng).state for _ in range(16)]
    spreads = len({int(fork.observation) for fork in forks}), len(set(world.observe(stepped)))
    assert spreads == (1, 1) if name == "ModuleDice" else min(spreads) > 1
    worker = pickle.loads(cloudpickle.dumps(world))
    assert worker.observe([fork.state for fork in forks]).tolist() == [f.observation for f in forks]
    assert worker.observe(stepped).tolist() == world.observe(stepped).tolist()


@pytest.mark.parametrize(
    ("name", "arguments", "seeds", "length"),
    [
        ("LunarLander-v3", {"enable_wind": True}, 3, 150),
        ("Blackjack-v1", {}, 20, 4),
        ("MiniGrid-Dynamic-Obstacles-5x5-v0", {"max_steps": 12}, 4, 14),
        ("highway-fast-v0", {"config": {"vehicles_count": 4, "duration": 4}}, 2, 5),
    ],
)
def test_a_library_s_environment(name, arguments, seeds, length):
    world = load_world(name, **arguments)
    assert_plays_as(world, lambda: gymnasium.make(name, **arguments), seeds, length)
    assert world.picture((0, 1)).std() > 10 and world.summary


def test_released_states_keep_their_meaning():
    """A code's draw seeds that step alone, and then the reset's generator goes on."""
    world = load_world("LunarLander-v3")
    env = gymnasium.make("LunarLander-v3").unwrapped
    env.reset(seed=4)
    env.step(2)
    own, env.np_random = env.np_random, np.random.default_rng(77)
    env.step(3)
    env.np_random = own
    assert np.array_equal(world.observe([world.read_state("4 main 77003 2")])[0], env.step(2)[0])


def test_the_lander_s_pictures_endings_and_legs():
    world = load_world("LunarLander-v3")
    env = gymnasium.make("LunarLander-v3", render_mode="rgb_array")
    env.reset(seed=1)
    rollout, frames, states = world.rollout(1), [], []
    for step in range(40):
        rollout.step(action := 2 * (step % 3 == 0))
        env.step(action)
        frames.append(env.render())
        states.append(rollout.state)
    for step in (36, 37, 39, 12, 30):
        assert np.array_equal(world.picture(states[step]), frames[step])
    first, second = env.unwrapped.legs
    assert first.position[0] > second.position[0] and "right" in world.spaces.names[6]

    from gymnasium.envs.box2d.lunar_lander import heuristic

    falling = rollout.fork()
    for played, policy, ending, last in [
        (falling, lambda seen: 0, "crashed", -100),
        (world.rollout(1), lambda seen: heuristic(env, seen), "landed", 100),
    ]:
        while not played.ending:
            reward = played.step(policy(played.observation))
        assert (played.ending, reward) == (ending, last)


def test_going_on_costs_one_step_each_and_memory_stays_level(ladders, monkeypatch):
    monkeypatch.setattr(replay, "CACHE_BYTES", 50_000)
    world, lander = load_world(ladders.GreasyLocked()), load_world("LunarLander-v3")
    steps, real = [], Run.play
    monkeypatch.setattr(Run, "play", lambda *given: steps.append(given) or real(*given))
    state, rng = (0,), np.random.default_rng(0)
    for _ in range(500):
        state = world.step(state, 0, rng).state
        world.observe([state])
    assert len(steps) == 500 and world._recent._bytes <= 50_000
    for length in range(1, 21):
        lander.picture((0, *[2] * length))
    assert len(steps) == 520


def test_the_caller_s_global_generators_are_left_as_they_were(ladders):
    def next_draws():
        return random.gauss(), np.random.normal()  # noqa: NPY002

    results = []
    for uses_the_world in (False, True):
        random.seed(1)
        np.random.seed(1)  # noqa: NPY002
        next_draws()  # Each keeps a second normal draw for the next call.
        if uses_the_world:
            load_world(ladders.GlobalDice()).rollout(0).step(1)
        results.append([next_draws(), next_draws()])
    assert results[0] == results[1]


@pytest.mark.parametrize("base", ["Ladder", "GlobalDice"])
def test_a_stuck_environment_holds_up_no_other(ladders, base, monkeypatch, capsys):
    armed, stuck, freed = threading.Event(), threading.Event(), threading.Event()

    class Stuck(getattr(ladders, base)):
        def step(self, action):
            if armed.is_set():
                stuck.set()
                freed.wait()
            return super().step(action)

    def step():
        try:
            world.rollout(0).step(1)
        except InputError as error:
            errors.append(str(error))

    world, errors = load_world(Stuck()), []
    monkeypatch.setattr(luck, "STUCK_SECONDS", 0.05)
    armed.set()
    (thread := threading.Thread(target=step, daemon=True)).start()
    try:
        assert stuck.wait(10)
        assert load_world(ladders.GlobalDice()).observe([(0, 0)]).tolist() == [0]
        print("a result")
    finally:
        freed.set()
        thread.join()
    assert capsys.readouterr().out == "a result\n"
    assert bool(errors) == (base == "GlobalDice")  # Its draws can no longer be trusted.


def test_a_search_ignores_only_a_declared_time_limit(ladders):
    rng = np.random.default_rng(0)
    timed = load_world(f"{ladders.__file__}:Ladder-v0")
    assert timed.time_limit == 9 and not timed.step((0, *[0] * 12), 1, rng).ended
    assert timed.identity((0, *[0] * 12)) == timed.identity((3,))
    grid = load_world("MiniGrid-Empty-5x5-v0", max_steps=3)
    assert not grid.step((0, 0, 0, 0), 0, rng).ended
    broken = load_world(ladders.Broken())
    outcome = broken.step((0, 1), 1, rng)
    assert outcome.ended and broken.ending(outcome) == "time limit"


def test_an_episode_that_ends_itself_is_played_to_its_end(ladders):
    rollout = load_world(ladders.Kiosk()).rollout(0)
    while not rollout.ending:
        rollout.step(1)
    assert rollout.steps == 365


def test_a_time_limit_counts_skipped_frames():
    wrapper = "MaxAndSkipObservation(skip=4)"
    assert load_world("MountainCar-v0", wrapper=wrapper).time_limit == 50


def test_minigrid_s_empty_room_has_a_situation_for_each_cell_and_direction():
    world, rng = load_world("MiniGrid-Empty-5x5-v0"), np.random.default_rng(0)
    met, waiting = {world.identity((0,))}, [(0,)]
    while waiting:
        state = waiting.pop()
        for outcome in (world.step(state, action, rng) for action in range(7)):
            if not outcome.ended and world.identity(outcome.state) not in met:
                met.add(world.identity(outcome.state))
                waiting.append(outcome.state)
    assert len(met) == 8 * 4 and world.deterministic


def test_the_zoo_s_lander_crashes_on_the_listed_seeds(shared):
    world = load_world("LunarLander-v3")
    agent = load_agent(shared / "zoo/a2c-LunarLander-v2/LunarLander-v2.zip", world)
    with (shared / "reference/lander-crashes.csv").open() as file:
        listed = {int(row["seed"]) for row in csv.DictReader(file)}
    for seed in range(16, 22):
        assert (play(world, agent, seed).ending == "crashed") == (seed in listed)


@pytest.mark.parametrize("name", ["Greasy", "OwnDice", "Sampling"])
def test_playing_on_from_a_snapshot_moves_no_other_run_s_luck(ladders, name):
    def rungs(rollout):
        return [(rollout.step(step % 2), int(rollout.observation)) for step in range(6)]

    world, rng = load_world(f"{ladders.__file__}:{name}"), np.random.default_rng(0)
    for seed in range(8):
        expected, original = rungs(world.rollout(seed)), world.rollout(seed)
        early, late = original.fork(), original.fork()
        world.step(original.state, 1, rng)
        rungs(original.fork(seed))
        assert rungs(early) == rungs(original) == rungs(late) == expected
