import numpy as np
import pytest

import raccer
from raccer.text.events import events, happenings, in_brief, spoiling_cells

RIGHT, DOWN, LEFT, UP, CHOP, SHOOT = range(6)
HEDGE = "..T../.AW../..W.D/..W../....."


@pytest.mark.parametrize(
    ("name", "before", "action", "after", "words"),
    [
        ("gridworld", HEDGE, RIGHT, HEDGE, "blocked"),
        ("gridworld", HEDGE, SHOOT, HEDGE, "no effect"),
        ("gridworld", HEDGE, CHOP, "..T../.A.../..W.D/..W../..T..", "wall chopped, tree grew"),
        ("gridworld", HEDGE, UP, ".AT../..W../..W.D/..W../.....", "moved"),
        (
            "gridworld",
            "A..../...../....D/...../.....",
            UP,
            "A.T../...../....D/...../..T..",
            "blocked, 2 trees grew",
        ),
        ("frozen-lake", "0 24 0 1 2 7 12", RIGHT, "0 24 0 1 2 7 12", "slipped"),
        ("frozen-lake", "0 24 0 1 2 7 12", LEFT, "0 24 0 1 2 7 12", "blocked"),
        ("frozen-lake-published", "12 24 2 12 23 15 14", RIGHT, "7 24 2 12 23 15 14", "slipped"),
        ("Taxi-v4", "0 0 0 3", 4, "0 0 4 3", "passenger picked up"),
        ("Taxi-v4", "0 4 4 3", 5, "0 4 1 3", "passenger dropped off"),
        ("Taxi-v4", "0 0 4 3", 0, "1 0 4 3", "moved"),
        ("Taxi-v4", "1 0 0 3", 1, "0 0 0 3", "moved"),
        ("Taxi-v4", "0 1 0 3", 2, "0 1 0 3", "blocked"),
        ("CliffWalking-v1", "26", 2, "36", "fell"),
        ("CliffWalking-v1", "36", 1, "36", "fell"),
    ],
)
def test_an_action_is_worded_by_what_it_did(name, before, action, after, words):
    world = raccer.load_world(name)
    before, after = world.read_state(before), world.read_state(after)
    assert in_brief(events(world, before, action, after)) == words
    ordinary = words in ("moved", "no effect")
    assert happenings(world, before, action, after) == ("" if ordinary else words)


def test_events_account_for_every_changed_cell():
    world, rng = raccer.load_world("gridworld"), np.random.default_rng(0)
    for _ in range(400):
        before, action = world.start(rng), int(rng.integers(5))
        after = world.step(before, action, rng).state
        board = list(before)
        for event in events(world, before, action, after):
            if event.kind == "moved":
                down, right = event.direction
                board[event.cell], board[event.cell + 5 * down + right] = 0, 1
            elif event.kind in ("chopped", "grew"):
                grown = {"tree": 3, "wall": 4}[event.piece]
                board[event.cell] = grown if event.kind == "grew" else 0
        assert tuple(board) == after


def test_only_growth_in_the_line_of_fire_spoils_a_shot():
    world = raccer.load_world("gridworld")
    state = world.read_state("....D/..W../A.W../..W../.....")
    agent = raccer.load_agent("careful", world)
    [result] = raccer.explain(world, agent, state, SHOOT, ["raccer"]).results
    assert result.actions == (UP, UP)
    assert spoiling_cells(world, result.counterfactual, result.endings, SHOOT) == [2]
