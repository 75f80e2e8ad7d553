import math
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given

import raccer
from raccer.core.jobs import finish
from raccer.simulate.graph_cache import state_graph
from raccer.whynot.methods import exact
from raccer.whynot.methods.exact import BranchAndBound, bounds_for, search
from raccer.whynot.problem import Problem
from raccer.whynot.tree import SearchTree
from toys import FEW, TableWorld, brute_answers, brute_terms, queries, runs_of, table_agent


def with_settings(query, **changes):
    return replace(query, settings=msgspec.structs.replace(query.settings, **changes))


@pytest.mark.parametrize("first_width", [1, exact.FIRST_WIDTH])
@given(query=queries())
def test_it_equals_brute_force(first_width, query):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact, "FIRST_WIDTH", first_width)
        result, answers = finish(search(query)), brute_answers(query)
    assert result.proved
    if not answers:
        assert result.status == "impossible"
        return
    assert result.loss == pytest.approx(min(answers.values()), abs=1e-6)
    for answer in (result, *result.alternatives):
        assert answer.loss == pytest.approx(answers[answer.actions])
    ends = {}
    for chance, _, end in runs_of(query, result.actions):
        ends[end] = ends.get(end, 0) + chance
    valid = [
        p for end, p in ends.items() if end and query.agent.action(query.world, end) == query.target
    ]
    assert ends[result.counterfactual] == pytest.approx(max(valid))
    assert [ending.chance for ending in result.endings] == pytest.approx(
        sorted(ends.values())[::-1]
    )


@FEW
@given(queries())
def test_no_bound_exceeds_the_loss_of_any_continuation(query):
    graph, answers = (
        finish(state_graph(query.world, query.agent, query.state)),
        brute_answers(query),
    )
    bounds = finish(bounds_for(graph, query))
    searcher = BranchAndBound(graph, query, bounds)
    for progress in searcher.run():
        level = progress.detail
        for prefix, row in zip(level.sequences.tolist(), level.extended.bounds, strict=True):
            for action, bound in enumerate(row):
                start = (*prefix, action)
                longer = [v for a, v in answers.items() if a[: len(start)] == start and a != start]
                assert bound <= min(longer, default=math.inf) + 1e-9
        searcher.best_loss = math.inf  # With nothing cut, far more prefixes get checked.


@FEW
@given(queries())
def test_stopped_early_its_gap_covers_the_best_answer(query):
    answers = brute_answers(query)
    for budget in (1, 3, 6):
        result = finish(search(with_settings(query, budget=budget)))
        if result.status == "found":
            assert result.loss - result.gap <= min(answers.values()) + 1e-6
        else:
            assert (result.status == "impossible") == result.proved
            assert not (result.proved and answers)


@FEW
@given(queries())
def test_watching_changes_nothing_and_the_tree_holds_the_answer(query):
    details = []
    result = finish(search(query, watched=True), lambda progress: details.append(progress.detail))
    assert result == finish(search(query))
    if result.status == "found":
        tree = next(detail for detail in details if isinstance(detail, SearchTree))
        assert tree.terms(tree.log[-1].best).loss == pytest.approx(result.loss)
        for actions, terms in zip(tree.edge_actions, tree.edge_terms, strict=True):
            assert terms == pytest.approx(brute_terms(query, actions)[:4])


def test_never_is_told_from_not_within_k():
    corridor = TableWorld(
        [[[(1, min(state + 1, 3))], [(1, state)], [(1, state)]] for state in range(4)]
    )
    agent = table_agent([[1, 0, 0]] * 3 + [[0, 1, 0]])
    query = Problem(corridor, agent, (0,), 1, raccer.Settings(max_actions=2))
    assert "3 actions away, and the limit is 2" in finish(search(query)).note
    assert "C in none of the 4 states" in finish(search(replace(query, target=2))).note
    assert finish(search(with_settings(query, max_actions=3))).actions == (0, 0, 0)
