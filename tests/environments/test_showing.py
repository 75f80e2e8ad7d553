"""States by what the agent sees: shown, compared and looked for."""

import json

import gymnasium
import numpy as np
import pytest

from raccer import InputError, Settings, explain, load_agent, load_world
from raccer.api import locating
from raccer.api.locating import state_in_episode, state_of_observation
from raccer.core.jobs import finish
from raccer.core.world import describe_state, observed_numbers


def always(action, world):
    scores = np.eye(len(world.action_names))[action]
    return load_agent(lambda seen: np.tile(scores, (len(seen), 1)), world)


def sticks_from_17(hands):
    return np.column_stack([hands[:, 0] - 16.5, 16.5 - hands[:, 0]])


def test_nested_observations_have_names(ladders):
    world, env = load_world(ladders.Named()), ladders.Named()
    env.reset()
    row = gymnasium.spaces.flatten(env.observation_space, env.step(1)[0])
    assert np.array_equal(world.observe([(0, 1)])[0], row)
    assert dict(world.readings((0, 1))) == {
        "hands[0]": "2",
        "rung": "1",
        "wind[0]": "0.1",
        "wind[1]": "-0.5",
    }
    assert world.describe_change((0,), (0, 1, 1)) == "rung were 2"
    assert describe_state(world, (7, 1, 1, 0)).startswith(
        "This state is the reset with seed 7, then UP ×2, DOWN. The agent sees "
    )
    assert dict(zip(world.spaces.names, world.feature_ranges, strict=True))["rung"] == 5


@pytest.mark.parametrize(
    "offer",
    [
        {"get_action_meanings": lambda self: ["FALL", "RISE"]},
        {"action_names": ("FALL", "RISE")},
        {"ACTIONS": {1: "RISE", 0: "FALL"}},
        {"actions": {"RISE": 1, "FALL": 0}},
        {"actions": [(0, -1), (0, 1)], "metadata": {"action_names": ["FALL", "RISE"]}},
    ],
)
def test_action_names_wherever_they_are_offered(ladders, offer):
    world = load_world(type("Offering", (ladders.Ladder,), offer)())
    assert world.action_names == ("FALL", "RISE") and world.read_action(1) == 1


def test_the_user_s_names_are_kept_with_the_world(ladders):
    world = load_world(f"{ladders.__file__}:Ladder", action_names="a b", observation_names="rung")
    again = load_world(world.name, **world.arguments)
    assert again.action_names == ("a", "b") and again.show_state((0, 1)) == "rung 1"


def test_masks_and_shifted_actions(ladders):
    world = load_world(ladders.Guarded())
    assert world.action_masks([(0,), (0, 1)]).tolist() == [[False, True], [True, True]]
    assert world.rollout(0).action_mask.tolist() == [False, True]
    env = ladders.Ladder()
    env.action_space, env.climb = gymnasium.spaces.Discrete(3, start=-1), int
    world = load_world(env)
    assert world.spaces.first_action == -1 and world.observe([(0, 2, 2, 1, 0)]).tolist() == [1]


@pytest.mark.parametrize(
    "text", ["14,10,0", "(14, 10, False)", "usable ace no, hand 14 (9 + 5), dealer shows=10"]
)
def test_a_hand_of_blackjack(text):
    world, env = load_world("Blackjack-v1"), gymnasium.make("Blackjack-v1")
    agent = load_agent(sticks_from_17, world)
    seed, *actions = state = finish(state_of_observation(world, agent, text))
    seen = [env.reset(seed=seed)[0], *(env.step(action)[0] for action in actions)][-1]
    assert seen == (14, 10, 0) and observed_numbers(world, state) == seen
    cards = " + ".join(map(str, env.unwrapped.player)).replace("1 ", "A ")
    assert world.readings(state)[:2] == (("hand", f"14 ({cards})"), ("dealer shows", "10"))


def test_after_one_hit_on_14_it_sticks_5_times_in_13():
    world = load_world("Blackjack-v1")
    agent = load_agent(sticks_from_17, world)
    state = finish(state_of_observation(world, agent, "14,10,0"))
    (result,) = explain(world, agent, state, "stick", settings=Settings(iterations=5)).results
    low, high = result.uncertainty_interval
    assert result.actions == (1,) and low < 8 / 13 < high


@pytest.mark.usefixtures("in_a_user_s_folder")
def test_a_typed_state_says_what_it_stood_for(raccer_command):
    np.save("cards.npy", np.tile([0.0, 1.0], (32, 11, 2, 1)))
    env = gymnasium.make("Blackjack-v1")
    env.reset(seed=18)
    total, *_ = [env.step(1)[0] for _ in range(2)][-1]
    question = ("explain", "--world", "Blackjack-v1", "--agent", "cards.npy", "--target", "hit")
    code, *texts = raccer_command(*question, "--state", "18,1,1")
    assert code == 0 and "seed 18, then HIT ×2" in " ".join("".join(texts).split())
    assert f"hand {total} (" in "".join(texts)
    code, output, _ = raccer_command(*question, "--observation", "14,10,0", "--json")
    assert json.loads(output)["observation"] == [14, 10, 0]
    code, _, messages = raccer_command(*question, "--state", "14,10,0")
    assert code == 2 and "--observation" in messages


@pytest.mark.parametrize("text", ["3 5", "weekday=5, papers=3", "{'papers': 3, 'weekday': 5}"])
def test_a_named_observation_is_found_by_playing(ladders, text):
    world = load_world(ladders.Kiosk())
    state = finish(state_of_observation(world, always(1, world), text))
    assert world.show_state(state) == "papers 3, weekday 5"


def test_an_observation_that_is_never_met_is_refused_with_the_nearest(monkeypatch):
    monkeypatch.setattr(locating, "MAX_STEPS_PLAYED", 300)
    world = load_world("LunarLander-v3")
    agent = always(0, world)
    with pytest.raises(InputError, match="nearest") as refusal:
        finish(state_of_observation(world, agent, "0,0.5,0,0,0,0,0,0"))
    nearest = str(refusal.value).split("met is ")[1].split(". Give")[0]
    state = finish(state_of_observation(world, agent, nearest))
    assert observed_numbers(world, state) == pytest.approx(json.loads(f"[{nearest}]"), rel=1e-5)
    printed = repr(world.observe([state])[0])
    assert finish(state_of_observation(world, agent, printed)) == state


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("CartPole-v1", "[0 0 0.1 0]", (0, 0, 0.1, 0)),
        ("MountainCar-v0", "velocity=0.01, position=-0.5", (-0.5, 0.01)),
        ("Taxi-v4", "241", (241,)),
        ("CartPole-v1", "0,0,9,0", "pole angle is from"),
        ("Blackjack-v1", "14,10", "has 3 numbers"),
        ("Blackjack-v1", "14,ten,0", "'ten' is none"),
        ("MiniGrid-Empty-5x5-v0", "1", "an episode and a step"),
    ],
)
def test_reading_an_observation(name, text, expected):
    job = state_of_observation(world := load_world(name), always(0, world), text)
    if isinstance(expected, tuple):
        assert finish(job) == expected
    else:
        with pytest.raises(InputError, match=expected):
            finish(job)


def test_a_step_of_an_episode():
    world, env = load_world("CartPole-v1"), gymnasium.make("CartPole-v1")
    env.reset(seed=3)
    states = [tuple(env.unwrapped.state)]
    while not env.step(1)[2]:
        states.append(tuple(env.unwrapped.state))
    agent, last = always(1, world), len(states) - 1
    assert [finish(state_in_episode(world, agent, 3, n)) for n in range(last + 1)] == states
    with pytest.raises(InputError, match=f"steps are 0 to {last}, not {last + 1}"):
        finish(state_in_episode(world, agent, 3, last + 1))


def test_highway_s_vehicles_are_read_in_metres():
    arguments = {"config": {"vehicles_count": 3}}
    world = load_world("highway-fast-v0", **arguments)
    env = gymnasium.make("highway-fast-v0", **arguments).unwrapped
    env.reset(seed=0)
    own, nearest = env.road.vehicles[:2]
    readings = dict(world.readings((0,)))
    assert readings["own car"] == f"lane {own.lane_index[2] + 1} at 25 m/s"
    assert readings["car 1"].startswith(f"{nearest.position[0] - own.position[0]:.0f} m ahead")
    assert readings["car 4"] == "none" and world.action_names[3] == "FASTER"
    assert world.deterministic and world.endings["crashed"] is False


def test_a_taxi_state_is_shown_decoded():
    world = load_world("Taxi-v4")
    assert world.show_state(world.read_state([3, 1, 2, 0])) == (
        "state 328 (taxi at row 4, column 2; passenger bottom left; destination top left)"
    )


@pytest.mark.parametrize("wrapper", [None, "FlattenObservation", "ClipReward(0, 1)"])
def test_taxi_s_inputs_are_decoded(wrapper):
    world, env = load_world("Taxi-v4", wrapper=wrapper), gymnasium.make("Taxi-v4").unwrapped
    row, column, passenger, destination = env.decode(env.reset(seed=5)[0])
    inputs, seen = world.inputs, world.rollout(5).observation
    assert inputs.names == ("row", "column", "passenger", "destination")
    assert inputs.read(seen).tolist() == [row + 1, column + 1, passenger, destination]
    aboard = inputs.changed(seen, 2, 4)
    assert (aboard.argmax() if aboard.ndim else aboard) == env.encode(row, column, 4, destination)
    assert inputs.text(2, 4) == "aboard" and inputs.changed(seen, 0, 6) is None


@pytest.mark.parametrize("flattened", [False, True])
def test_a_one_hot_input_is_one_number(ladders, flattened):
    env = gymnasium.wrappers.FlattenObservation(ladders.Named()) if flattened else ladders.Named()
    world = load_world(env)
    inputs, (start, higher) = world.inputs, world.observe([(0,), (0, 1, 1)])
    rung = inputs.names.index("rung")
    assert inputs.read(higher)[rung] == 2 and inputs.changed(start, rung, 6) is None
    assert np.array_equal(inputs.changed(start, rung, 2), higher)


def test_a_board_s_inputs_are_its_pieces():
    world = load_world("gridworld")
    boards = ("..T../A..../..W../...../....D", "...../A..../..W../...../....D")
    seen, cleared = world.observe(list(map(world.read_state, boards)))
    inputs = world.inputs
    assert inputs.names[:5] == (
        "agent row",
        "agent column",
        "dragon row",
        "dragon column",
        "hedge row 1",
    )
    assert inputs.read(seen).tolist() == [2, 1, 5, 5, 1, 0, 2, 0, 0]
    assert np.array_equal(inputs.changed(seen, 4, 0), cleared) and inputs.text(6, 2) == "a wall"
    assert inputs.changed(inputs.changed(seen, 0, 3), 1, 3) is None
    lake = load_world("frozen-lake").inputs
    assert lake.read(lake.changed(np.array([0.0, 24, 3, 5, 6, 7, 8]), 1, 4)).tolist() == [
        1,
        4,
        5,
        5,
        1,
    ]


def test_a_mask_in_info_is_the_world_s(ladders):
    class Telling(ladders.Ladder):
        def reset(self, **given):
            return super().reset(**given)[0], {"action_mask": np.int8([0, 1])}

        def step(self, action):
            return *super().step(action)[:4], {"action_mask": [self.rung > 0, self.rung < 2]}

    masks = load_world(Telling()).action_masks([(0,), (0, 1), (0, 1, 1)])
    assert masks.tolist() == [[False, True], [True, True], [True, False]]


def showing(ladders, space, view, **attributes):
    env = type("Shown", (ladders.Ladder,), {"view": view, **attributes})()
    env.observation_space = space
    return load_world(env)


@pytest.mark.parametrize(
    ("space", "place"),
    [
        (gymnasium.spaces.Box(0, 1, (6, 4, 3)), lambda rung: (rung, 1, 2)),
        (gymnasium.spaces.Box(0, 1, (2, 6, 4)), lambda rung: (1, rung, 1)),
        (gymnasium.spaces.Box(0, 9, (6, 4), int), lambda rung: (rung, 1)),
    ],
)
def test_a_small_board_is_drawn_where_there_is_no_picture(ladders, space, place):
    def view(env):
        board = np.zeros(space.shape, space.dtype)
        board[place(env.rung)] = 1
        return board

    centres = showing(ladders, space, view).picture((0, 1, 1))[32::64, 32::64]
    assert centres.shape == (6, 4, 3)
    assert np.argwhere((centres != centres[0, 0]).any(axis=2)).tolist() == [[2, 1]]


def test_a_table_of_measurements_is_no_board(ladders):
    space = gymnasium.spaces.Box(-9, 9, (4, 4))
    assert showing(ladders, space, lambda env: np.full((4, 4), 0.3)).picture((0,)) is None


@pytest.mark.parametrize("modes", [["rgb_array"], ["rgb_array", "ansi"], ["ansi"]])
def test_a_failing_render_gives_its_text_or_its_reason(ladders, modes):
    def render(env):
        if env.render_mode != "ansi":
            raise RuntimeError("no video device")
        return "\n".join("#" * (rung == env.rung) + "|" for rung in range(6))

    space, metadata = gymnasium.spaces.Discrete(6), {"render_modes": modes}
    world = showing(ladders, space, lambda env: env.rung, render=render, metadata=metadata)
    if "ansi" in modes:
        assert not np.array_equal(world.picture((0,)), world.picture((0, 1)))
    else:
        with pytest.raises(InputError, match=r"render of Shown fails. RuntimeError: no video"):
            world.picture((0,))
