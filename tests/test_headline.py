"""The one-sentence answer, against boards worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

import raccer
from raccer.text import headline
from raccer.text.metrics import plain_rows
from raccer.text.wording import route


def told(world_name, agent_name, state, target, actions):
    world = raccer.load_world(world_name)
    agent = raccer.load_agent(agent_name, world)
    explanation = raccer.explain(
        world, agent, state, target, settings=raccer.Settings(iterations=1)
    )
    result = raccer.score(world, agent, state, target, actions)
    return headline.answer(world, explanation, result), plain_rows(
        world, explanation.state, [result]
    )


@pytest.mark.parametrize(
    ("board", "actions", "ending"),
    [
        (
            "....D/..W../A.W../..W../..T..",
            "UP UP",
            "UP ×2, unless a tree grows between it and the dragon (36%).",
        ),
        (
            "....D/A.W../..W../..W../..T..",
            "UP",
            "UP, unless a tree grows between it and the dragon (20%).",
        ),
        (".AT.D/..W../..W../..W../..T..", "CHOP", "CHOP, every time."),
    ],
)
def test_the_sentence_names_what_can_spoil_a_shot(board, actions, ending):
    sentence, _ = told("gridworld", "careful", board, "SHOOT", actions.split())
    assert sentence == f"It would after {ending}"


def test_a_slip_on_the_lake():
    sentence, rows = told("frozen-lake", "trained", "0 1 0 7 12 18 20", "EXIT", ["RIGHT"])
    assert sentence == "It would after RIGHT, unless it slips on the ice (50%)."
    assert [row.texts[0] for row in rows[:2]] == ["1", "50%"]


def test_an_event_that_is_named_with_unless_accounts_for_every_failure():
    world, rng, checked = raccer.load_world("gridworld"), np.random.default_rng(0), 0
    agent = raccer.load_agent("careful", world)
    state = world.read_state("....D/..W../A.W../..W../..T..")
    for cell in (0, 1, 5, 6, 10, 11, 15, 16):
        start = world.place(state, "agent", cell)
        explanation = raccer.explain(world, agent, start, "SHOOT")
        [result] = explanation.results
        if "unless a tree grows between" not in headline.answer(world, explanation, result):
            continue
        checked += 1
        for _ in range(60):
            end = start
            for action in result.actions:
                end = world.step(end, action, rng).state
            assert (agent.action(world, end) == 5) == ((2, "tree") not in world.pieces(end))
    assert checked >= 3


@pytest.mark.parametrize(
    ("own", "asked", "words"),
    [
        ((5, 0.05), (4, 1.0), "be riskier: 100% bad endings, against 5%."),
        ((-97, 1.0), (129, 0.0), "be safer: 0% bad endings, against 100%."),
        ((-97, None), (129, None), "return more: 129 against −97.0."),
        ((7.3, 0.0), (3.0, 0.1), "return less: 3.0 against 7.3."),
        ((7.3, 0.0), (6.9, 0.1), ""),
        ((0.0, 1.0), (0.001, 1.0), ""),
        ((10, 0.25, (2, 18), (0.05, 0.7)), (5, 0.75, (1, 9), (0.3, 0.95)), ""),
    ],
)
def test_only_a_clear_difference_in_consequences_is_told(own, asked, words):
    question = SimpleNamespace(chosen=0, target=1, target_name="MAIN")
    both = [raccer.Consequence("IDLE", *own), raccer.Consequence("MAIN", *asked)]
    assert headline.would_it_help(question, both) == (words and f"Playing MAIN now would {words}")


def test_names_that_end_in_numbers_do_not_run_into_counts():
    names = ("order 0", "order 1", "WAIT")
    assert route(names, (1, 0, 0)) == "order 1, then order 0 twice"
    assert route(names, (2, 2, 2, 1)) == "WAIT (3 times), then order 1"
    assert route(names, (2, 2)) == "WAIT ×2"


def test_a_second_agent_is_counted():
    world = raccer.load_world("gridworld")
    before = world.read_state("A...D/...../...../...../.....")
    after = (0, 1, 0, 0, 2, 1, *before[6:])
    assert world.describe_change(before, after) == "there were 2 agents, in other places"


def test_a_note_calls_an_unnamed_action_an_action():
    world = raccer.load_world("CartPole-v1", action_names=["0", "1"])
    agent = raccer.load_agent(lambda seen: [[2.0, 0.0]] * len(seen), world)
    [result] = raccer.explain(world, agent, "0 0 0 0", 0).results
    assert result.note == "The agent already plays action 0 here."
