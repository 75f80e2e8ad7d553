from functools import cache

import numpy as np
import pytest

import raccer
from raccer.batch.sampling import importance, watching
from raccer.core.jobs import finish
from raccer.diagnosis.comparing import disagreeing
from raccer.diagnosis.policy_map import Choice, auditing, policy_map
from raccer.study.highlights import highlighting, summarising

GRID = raccer.load_world("gridworld")
EXAMPLE = GRID.read_state("..T.D/A.W../..W../..W../..T..")
RIGHT, DOWN, LEFT, UP, CHOP, SHOOT = range(6)


@cache
def bundled(name):
    return raccer.load_agent(name, GRID)


def always(action, world):
    scores = np.eye(len(world.action_names))[action]
    return raccer.load_agent(lambda rows: np.tile(scores, (len(rows), 1)), world)


@pytest.mark.parametrize("name", ["careful", "novice"])
def test_the_map_is_what_the_agent_does_in_each_free_cell(name):
    agent, letters = bundled(name), "..T.D..W....W....W....T.."
    choices = policy_map(GRID, agent, EXAMPLE)
    assert set(choices) == {cell for cell, letter in enumerate(letters) if letter == "."}
    for cell, choice in choices.items():
        board = [".ADTW".index(letter) for letter in f"{letters[:cell]}A{letters[cell + 1 :]}"]
        [scores] = agent.policy(np.array([[*board, 0]], dtype=float))
        assert choice.action == scores.argmax()
        assert choice.value == pytest.approx(scores.max(), abs=1e-4)
        assert choice.confidence == pytest.approx(1 / np.exp(scores - scores.max()).sum(), abs=1e-4)


def test_a_hand_worked_audit():
    """With no ice to slip on, walking right for ever is right only left of the goal."""
    world = raccer.load_world("frozen-lake", slip_chance=0)
    agent = always(RIGHT, world)
    choices = policy_map(world, agent, world.read_state("0 12 0 1 2 3 4"))
    audits = finish(auditing(world, agent, choices))
    for cell, audit in audits.items():
        # A step away costs itself and the step back. A step into the edge costs only itself.
        assert audit.regret == pytest.approx([0, 0, 2, 2, 1][cell % 5])
        assert audit.worse == (cell % 5 >= 2)
        assert audit.stuck
    assert len(audits) == 25


def test_the_audit_agrees_with_plain_value_iteration():
    world = raccer.load_world("gridworld", size=3)
    weights = np.random.default_rng(5).normal(size=(10, 6))
    agent = raccer.load_agent(lambda rows: np.sin(rows @ weights), world)
    choices = policy_map(world, agent, world.read_state("AT./.W./..D"))
    outcomes, waiting = {}, [choice.state for choice in choices.values()]
    while waiting:
        if (state := waiting.pop()) not in outcomes:
            outcomes[state] = [world.outcomes(state, action) for action in range(6)]
            waiting += [each.state for row in outcomes[state] for each in row]
    greedy = {state: agent.action(world, state) for state in outcomes}
    best, ends = dict.fromkeys(outcomes, 0.0), dict.fromkeys(outcomes, 0.0)
    for _ in range(world.time_limit):
        q = {
            state: [
                sum(p * (r + (0 if over else best[s])) for s, r, over, p in row) for row in rows
            ]
            for state, rows in outcomes.items()
        }
        best = {state: max(row) for state, row in q.items()}
        ends = {
            state: sum(p * (1 if over else ends[s]) for s, _, over, p in rows[greedy[state]])
            for state, rows in outcomes.items()
        }
    audits = finish(auditing(world, agent, choices))
    for cell, (state, _) in choices.items():
        assert audits[cell].regret == pytest.approx(best[state] - q[state][greedy[state]], abs=1e-6)
        assert audits[cell].finish == pytest.approx(ends[state], abs=1e-6)
    assert {audit.worse for audit in audits.values()} == {True, False}


def test_a_huge_board_has_a_map_but_no_audit():
    world = raccer.load_world("gridworld", size=12)
    agent = always(UP, world)
    choices = policy_map(world, agent, world.start(np.random.default_rng(0)))
    assert len(choices) > 130
    assert finish(auditing(world, agent, choices)) is None


def test_watching_gives_each_state_once_with_its_scores_and_stops_at_the_time_limit():
    play = finish(watching(GRID, agent := bundled("careful"), 10, 1_000, 0))
    assert len(set(play.states)) == len(play.states) > 10 and play.last_actions == [SHOOT] * 10
    assert np.array(play.scores) == pytest.approx(agent.scores(GRID, play.states), abs=1e-4)
    stuck = finish(watching(GRID, always(LEFT, GRID), 10, 150, 0))
    assert (stuck.lengths, stuck.returns, stuck.last_actions) == ([100] * 2, [-100] * 2, [])


def test_a_state_replaces_only_its_nearest_and_only_if_more_important():
    scores = np.array([[1, 0], [0, 5], [2, 0], [0, 4], [0.5, 0]])
    choices = [Choice((place,), row) for place, row in enumerate(scores)]
    assert [c.state for c in finish(summarising(choices, scores, 2))] == [(1,), (2,)]
    assert importance(np.array([3, -np.inf, 1])) == 2


def test_the_summary_by_q_vectors_holds_more_distinct_actions():
    def distinct(name, seed, likeness):
        summary = finish(highlighting(GRID, bundled(name), 20, seed, likeness))
        return len({choice.action for choice in summary})

    gains = {
        name: [distinct(name, seed, "scores") - distinct(name, seed, "states") for seed in range(3)]
        for name in ("careful", "hasty")
    }
    assert min(gains["hasty"]) > 0
    assert sum(gains["careful"]) > 0


def test_disagreements_by_hand():
    careful, hasty = bundled("careful"), bundled("hasty")
    found = finish(disagreeing(GRID, careful, hasty, range(24), most=6))
    assert len({each.state for each in found}) == 6
    for each in found:
        assert raccer.play(GRID, careful, each.seed).states[each.step] == each.state
        mine, theirs = (agent.scores(GRID, [each.state])[0] for agent in (careful, hasty))
        assert each.actions == (mine.argmax(), theirs.argmax())
        losses = (mine.max() - mine[each.actions[1]]) * (theirs.max() - theirs[each.actions[0]])
        assert each.stakes == pytest.approx(losses**0.5)
    assert found == sorted(found, key=lambda each: -each.stakes)
    assert any(each.actions[1] == CHOP for each in found)
