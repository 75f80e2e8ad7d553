import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import raccer
from raccer.core.jobs import finish
from raccer.simulate.graph_cache import state_graph
from raccer.simulate.intervals import wilson_interval
from raccer.simulate.space import SimulatedSpace
from raccer.whynot.judging import judging_state
from raccer.whynot.problem import Problem
from raccer.whynot.scoring import NOTICEABLE, SHORT_LIST, ExactScorer, SimulatedScorer, short_list
from toys import FEW, TableWorld, all_sequences, brute_terms, queries, runs_of, table_agent


def graph_of(query):
    return finish(state_graph(query.world, query.agent, query.state))


@pytest.mark.parametrize(("fidelity", "expected"), [("product", 0.9375), ("mean", 0.625)])
def test_a_case_by_hand(fidelity, expected):
    # A leads to 1 or ends the episode. From there it leads to 2, where the agent plays B, or ends.
    world = TableWorld([[[(0.5, state), (0.5, None)], [(1, 0)]] for state in (1, 2, 2)])
    agent = table_agent([[1e-9, 0], [1e-9, 0], [0, 1]])
    query = Problem(
        world, agent, (0,), 1, raccer.Settings(fidelity=fidelity, max_actions=4, temperature=1)
    )
    terms = ExactScorer(query, graph_of(query)).terms((0, 0))
    assert terms == pytest.approx((0.5, expected, 0.75, 1.25 + expected))


@FEW
@given(queries())
def test_exact_scores_equal_a_sum_over_all_runs(query):
    scorer = ExactScorer(query, graph_of(query))
    for actions in list(all_sequences(query))[::7]:
        assert scorer.terms(actions) == pytest.approx(brute_terms(query, actions)[:4], abs=1e-9)


@FEW
@given(queries(), st.booleans())
def test_simulated_scores_approach_the_exact_ones(query, on_graph):
    space = (
        graph_of(query) if on_graph else SimulatedSpace(query.world, query.agent, query.choices, 1)
    )
    runs = 20_000 if on_graph else 300
    scorer = SimulatedScorer(query, space, runs, np.random.default_rng(0))
    actions = (1, 0, 1)[: query.settings.max_actions]
    assert scorer.terms(actions)[:3] == pytest.approx(
        brute_terms(query, actions)[:3], abs=2.3 / runs**0.5
    )


@FEW
@given(queries())
def test_a_state_is_judged_by_its_shortest_then_likeliest_then_best_sequence(query):
    for state in [(number,) for number in range(1, len(query.world.table))]:
        result, ranks = finish(judging_state(query, "any", state)), []
        for actions in all_sequences(query) if result.valid else ():
            if ranks and len(actions) > ranks[0][0]:
                break
            chance = sum(p for p, _, end in runs_of(query, actions) if end == state)
            if chance:
                ranks.append((len(actions), -round(chance, 9), brute_terms(query, actions)[3]))
        if ranks:
            assert (len(result.actions), result.loss) == pytest.approx(min(ranks)[::2])
            assert result.path[-1] == state
        else:
            assert (result.reachability, result.fidelity, result.uncertainty) == (1, 1, 1)


def test_proximity_and_sparsity_by_hand():
    world = raccer.load_world("gridworld")
    fact = world.read_state("..T.D/A.W../..W../..W../..T..")
    query = Problem(world, raccer.load_agent("careful", world), fact, 5, raccer.Settings())
    result = finish(judging_state(query, "any", world.read_state(".A..D/..W../..W../..W../..T..")))
    assert (result.proximity, result.sparsity) == pytest.approx((1 - 5 / (26 * 24), 3 / 26))
    assert (result.valid, result.realistic, result.reachability) == (True, True, 0.15)


@given(st.integers(0, 10_000))
def test_the_short_list_is_pareto_optimal_and_starts_with_the_best(seed):
    points = np.random.default_rng(seed).random((60, 3)).round(1)
    terms = np.column_stack([points, points @ (1, 2, 0)])
    rows = short_list(terms)
    assert len(set(rows)) == len(rows) <= SHORT_LIST
    assert terms[rows[0], 3] == terms[:, 3].min()
    assert points[rows].min(axis=0) == pytest.approx(points.min(axis=0), abs=NOTICEABLE)
    for row in rows:
        assert not ((points <= points[row]).all(axis=1) & (points < points[row]).any(axis=1)).any()


def test_the_interval_matches_a_textbook_value():
    assert wilson_interval(0.2, 10) == pytest.approx((0.0567, 0.5098), abs=1e-4)
