from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import raccer
from raccer.worlds.builtin import BUILT_IN

RIGHT, DOWN, LEFT, UP, CHOP, SHOOT = range(6)
EXIT = 4
FULL = "..T.D/A.W../..W../..W../..T.."


def chances(world, state, action):
    totals = Counter()
    for outcome in world.outcomes(world.read_state(state), action):
        end = "ended" if outcome.ended else world.write_state(outcome.state)
        totals[end, outcome.reward] += outcome.probability
    return dict(totals)


@pytest.mark.parametrize(
    ("state", "action", "expected"),
    [
        (FULL, LEFT, {(FULL, -1): 1}),
        (".AT.D/..W../..W../..W../..T..", RIGHT, {(".AT.D/..W../..W../..W../..T..", -1): 1}),
        (".AT.D/..W../..W../..W../..T..", CHOP, {(".A..D/..W../..W../..W../..T..", -1): 1}),
        ("..T.D/.AW../..W../..W../..T..", CHOP, {("..T.D/.A.../..W../..W../..T..", -5): 1}),
        ("..T.D/..A../..W../..W../..T..", CHOP, {("....D/..A../..W../..W../..T..", -1): 1}),
        (".A..D/..W../..W../..W../..T..", SHOOT, {("ended", 10): 1}),
        ("..T.D/..W../..W../..W../..T.A", SHOOT, {("ended", 10): 1}),
        (".AT.D/..W../..W../..W../..T..", SHOOT, {(".AT.D/..W../..W../..W../..T..", -1): 1}),
        (
            "....D/..A../..W../..W../..T..",
            RIGHT,
            {
                ("....D/...A./..W../..W../..T..", -1): 0.8 * 0.9,
                ("..T.D/...A./..W../..W../..T..", -1): 0.2 * 0.9,
                ("....D/..WA./..W../..W../..T..", -1): 0.8 * 0.1,
                ("..T.D/..WA./..W../..W../..T..", -1): 0.2 * 0.1,
            },
        ),
    ],
)
def test_gridworld_by_hand(state, action, expected):
    assert chances(raccer.load_world("gridworld"), state, action) == pytest.approx(expected)


def test_slipping_by_hand():
    plain, published = map(raccer.load_world, ("frozen-lake", "frozen-lake-published"))
    assert chances(plain, "12 12 2 12 14 15 23", EXIT) == {
        ("ended", 10): 0.5,
        ("12 12 2 12 14 15 23", -1): 0.5,
    }
    ice = "2 12 23 15 14"
    assert chances(published, f"2 9 {ice}", EXIT) == {
        (f"2 9 {ice}", -3): 0.5,
        **{(f"{cell} 9 {ice}", -1): 0.125 for cell in (1, 2, 3, 7)},
    }


@pytest.mark.parametrize("name", BUILT_IN)
def test_steps_follow_the_listed_chances(name):
    world, rng = raccer.load_world(name), np.random.default_rng(0)
    for _ in range(12):
        state, action = world.start(rng), int(rng.integers(len(world.action_names)))
        seen = Counter(world.step(state, action, rng)[:3] for _ in range(2000))
        listed = Counter()
        for outcome in world.outcomes(state, action):
            listed[outcome[:3]] += outcome.probability
        assert set(seen) <= set(listed)
        assert all(abs(seen[key] / 2000 - chance) < 0.045 for key, chance in listed.items())


@pytest.mark.parametrize("size", [3, 4, 5, 7, 12])
@pytest.mark.parametrize("name", BUILT_IN)
def test_starts_are_legal_and_survive_text(name, size):
    world, rng = raccer.load_world(name, size=size), np.random.default_rng(0)
    for _ in range(30):
        state = world.start(rng)
        assert world.realistic(state)
        assert world.read_state(world.write_state(state)) == state


@pytest.mark.parametrize("entry", BUILT_IN.values(), ids=BUILT_IN)
def test_registered_with_gymnasium(entry):
    env = gymnasium.make(entry.gymnasium_id, size=6)
    check_env(env.unwrapped, skip_render_check=True)
    assert len(env.reset(seed=0)[0]) in (37, 8)


@pytest.mark.parametrize(
    "text",
    [
        FULL.lower(),
        FULL.replace("/", "\r\n"),
        f" {FULL} ",
        "[0,0,3.0,0,2, 1 0 4 0 0;0 0 4 0 0 0 0 4 0 0 0 0 3 0 0]",
    ],
)
def test_a_state_as_people_type_it(text):
    world = raccer.load_world("gridworld")
    assert world.read_state(text) == world.read_state(FULL)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("gridworld", FULL.replace("A", "."), "exactly one agent"),
        ("gridworld", FULL.replace("A.", "AD"), "exactly one dragon"),
        ("gridworld", FULL.replace("A.", "AT"), "row 2, column 2"),
        ("gridworld", FULL.replace("A", "X"), "not 'X'"),
        ("gridworld", FULL[:-1], "5 rows of 5"),
        ("gridworld", "1 2 3", "26 numbers"),
        ("frozen-lake", "0 25 1 2 3 4 5", "0 to 24, not 25"),
        ("frozen-lake", "0 1.5 1 2 3 4 5", "not 1.5"),
        ("frozen-lake", "0 1 2 2 3 4 5", "must all differ"),
        ("frozen-lake", "0 nan 1 2 3 4 5", "finite"),
        ("frozen-lake", "0 one 1 2 3 4 5", "'one'"),
    ],
)
def test_a_bad_state_names_its_fault(name, text, cause):
    with pytest.raises(raccer.InputError, match=cause):
        raccer.load_world(name).read_state(text)


@pytest.mark.parametrize(
    ("before", "after", "clause"),
    [
        ("A../.../..D", "AT./.../..D", "there were a tree"),
        ("A../.../..D", "AT./.T./..D", "there were 2 trees"),
        ("AT./.../..D", "AT./.T./..D", "there were another tree"),
        ("AT./.../..D", "AT./.T./.TD", "there were 2 more trees"),
    ],
)
def test_a_new_piece_is_another_only_if_there_was_one(before, after, clause):
    world = raccer.load_world("gridworld", size=3)
    assert world.describe_change(world.read_state(before), world.read_state(after)) == clause
