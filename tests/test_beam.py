import csv
from dataclasses import replace

import gymnasium
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import raccer
from raccer.core.jobs import finish
from raccer.whynot.methods.beam import search
from raccer.whynot.problem import Problem
from raccer.whynot.tree import Replay, SearchTree
from toys import FEW, TableWorld, brute_answers, brute_terms, queries, table_agent


def changed(problem, **settings):
    return replace(problem, settings=msgspec.structs.replace(problem.settings, **settings))


class Unlisted(TableWorld):
    """Known only by its steps, which draw nothing where there is one outcome."""

    lists_outcomes = False

    def step(self, state, action, rng):
        outcomes = self.outcomes(state, action)
        return outcomes[0] if len(outcomes) == 1 else super().step(state, action, rng)


def without_chance(problem, kind):
    table = [[[(1.0, listed[0][1])] for listed in row] for row in problem.world.table]
    world = kind(table)
    world.deterministic = kind is Unlisted
    return replace(problem, world=world)


@FEW
@given(queries(), st.sampled_from([TableWorld, Unlisted]), st.sampled_from([1, 3, 8, 20_000]))
def test_what_it_proves_equals_brute_force(query, kind, budget):
    query = changed(without_chance(query, kind), budget=budget)
    result, answers = finish(search(query)), brute_answers(query)
    assert result.proved or budget < 20_000
    if result.status == "found":
        assert result.loss == pytest.approx(answers[result.actions])
        assert result.loss - result.gap <= min(answers.values()) + 1e-9
        assert result.uncertainty_interval is None
    if result.proved:
        assert result.loss == (pytest.approx(min(answers.values())) if answers else None)
        assert result.status == ("found" if answers else "impossible")


@FEW
@given(queries())
def test_in_a_listed_random_world_its_scores_are_exact(query):
    query = changed(query, max_actions=min(4, query.settings.max_actions))
    result, answers = finish(search(query)), brute_answers(query)
    if result.status == "found":
        assert result.loss == pytest.approx(answers[result.actions])
    if result.proved:
        assert result.loss == (pytest.approx(min(answers.values())) if answers else None)
    # Fifty runs can miss only an answer that rarely works, or that is barely certain enough.
    sure = max(0.3, query.settings.min_certainty + 0.15)
    if any(brute_terms(query, actions)[4] > sure for actions in answers):
        assert result.status == "found"


def slippery_corridor(**settings):
    """Cell 3 is the goal. B moves on four times in five, and A ends the episode half the time."""
    table = [[[(0.5, None), (0.5, n)], [(0.8, min(n + 1, 3)), (0.2, n)]] for n in range(4)]
    scores = [[0, 1.0]] * 3 + [[1.0, 0]]
    return Problem(Unlisted(table), table_agent(scores), (0,), 0, raccer.Settings(**settings))


def test_in_a_simulated_random_world_it_proves_nothing_and_gives_an_interval():
    query = slippery_corridor(max_actions=6)
    result = finish(search(query))
    assert not result.proved and result.runs == 400
    given = (query.world, query.agent, query.state, query.target, result.actions)
    intervals = [
        raccer.score(*given, raccer.Settings(seed=n)).uncertainty_interval for n in range(20)
    ]
    truth = brute_terms(query, result.actions)[2]
    assert sum(low <= truth <= high for low, high in intervals) >= 17
    assert brute_answers(query)[result.actions] <= min(brute_answers(query).values()) + 0.1
    assert result == finish(search(query))


def test_it_gives_an_answer_early_and_its_tree_ends_on_the_last():
    events = []
    result = finish(search(slippery_corridor(max_actions=6), watched=True), events.append)
    first = next(event for event in events if event.best is not None)
    assert first.best.valid and first.done < events[-1].done
    tree = events[-1].detail
    assert isinstance(tree, SearchTree)
    replay = Replay(tree)
    replay.seek(replay.last_step)
    assert tree.actions(replay.best) == result.actions
    assert tree.terms(replay.best).loss == result.loss


def test_seconds_stop_it_and_the_note_says_so(monkeypatch):
    clock = iter(range(10**9))
    monkeypatch.setattr("raccer.whynot.judging.perf_counter", lambda: next(clock))
    result = finish(search(slippery_corridor(seconds=3)))
    assert result.status == "not-found" and "stopped after 3 s" in result.note
    assert "seconds" in result.advice


def test_it_proves_impossible_in_an_empty_minigrid_room():
    world = raccer.load_world("MiniGrid-Empty-5x5-v0")
    agent = raccer.load_agent(lambda seen: np.tile(np.eye(7)[2], (len(seen), 1)), world)
    [result] = raccer.explain(world, agent, [0], "left", "beam").results
    assert (result.status, result.proved) == ("impossible", True)
    assert "none of the 32 states" in result.note  # Eight cells, less the goal, facing four ways.


def replayed(name, state, actions):
    env = gymnasium.make(name).unwrapped
    env.reset(seed=0)
    env.state = np.array(state)
    for action in actions:
        seen, _, ended, _, _ = env.step(action)
        assert not ended
    return seen


def test_it_finds_a_long_hold_in_mountain_car():
    world = raccer.load_world("MountainCar-v0")
    agent = raccer.load_agent(lambda seen: np.outer(seen[:, 1] - 0.0, [-30, 0, 30]), world)
    [result] = raccer.explain(world, agent, [-0.5, 0.012], "left", "beam").results
    assert replayed("MountainCar-v0", [-0.5, 0.012], result.actions)[1] < 0
    fewest = next(
        n for n in range(1, 20) if replayed("MountainCar-v0", [-0.5, 0.012], [0] * n)[1] < 0
    )
    assert len(result.actions) == fewest > 7


def test_a_board_too_large_to_list_is_searched_and_no_advice_goes_in_a_circle():
    world = raccer.load_world("gridworld", size=12)
    # It shoots once the agent stands in the fourth cell.
    agent = raccer.load_agent(lambda seen: np.outer(seen[:, 3] - 0.5, np.eye(6)[5]), world)
    state = "/".join(["A..........D", *["." * 12] * 11])
    settings = raccer.Settings(iterations=1)
    tree, exact, beam = raccer.explain(
        world, agent, state, "SHOOT", ["raccer", "exact", "beam"], settings
    ).results
    assert "beam" in tree.advice and "beam" in exact.note and "exact" not in tree.advice
    assert beam.actions == (0, 0, 0)


def test_it_matches_a_sample_of_the_reference_answers(shared):
    with (shared / "reference/classic/queries.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["best_loss"]][::59]
    for row in rows:
        world = raccer.load_world(row["world"])
        agent = raccer.load_agent(shared / row["agent"], world)
        explanation = raccer.explain(world, agent, row["state"], row["target"], "beam")
        [result] = explanation.results
        assert result.loss <= float(row["best_loss"]) + 0.051
        seen = replayed(row["world"], explanation.state, result.actions)
        assert agent.policy(seen[None]).argmax() == explanation.target
