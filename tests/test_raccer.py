import math
from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given

import raccer
from raccer.core.jobs import finish
from raccer.whynot.methods.raccer import search
from raccer.whynot.problem import Problem
from raccer.whynot.tree import Phase, Replay, SearchTree, improvements
from toys import FEW, brute_answers, brute_terms, queries

BOARD = "....D/A..../..W../...../..T.."


def gridworld_query(**settings):
    world = raccer.load_world("gridworld")
    agent = raccer.load_agent("careful", world)
    return Problem(world, agent, world.read_state(BOARD), 4, raccer.Settings(**settings))


def steps_of(query):
    """The live tree after each step."""
    return (p.detail for p in search(query) if isinstance(p.detail, SearchTree))


@FEW
@given(queries())
def test_answers_are_valid_reachable_and_scored_rightly(query):
    result = finish(search(query))
    answers = brute_answers(query)
    if result.status == "not-found":
        assert "Try" in result.advice and "Try" not in result.note
        return
    assert query.agent.action(query.world, result.counterfactual) == query.target
    for answer in (result, *result.alternatives):
        assert answer.loss == pytest.approx(answers[answer.actions])
        states = (query.state, *answer.path)
        for state, action, after in zip(states, answer.actions, answer.path, strict=False):
            assert after in [o.state for o in query.world.outcomes(state, action) if not o.ended]


@FEW
@given(queries())
def test_the_tree_follows_algorithm_1(query):
    *_, tree = steps_of(query)
    replay = Replay(tree)
    for number, iteration in enumerate(tree.log):
        replay.seek(number * 4)
        for parent, child in zip(iteration.path, iteration.path[1:], strict=False):
            promise = {
                edge: replay.edge_value[edge]
                + 0.7 * math.sqrt(math.log(replay.node_visits[parent]) / replay.edge_visits[edge])
                for edge in tree.node_edges[parent]
            }
            assert promise[tree.node_edge[child]] == max(promise.values())
    assert tree.node_visits[0] == query.settings.iterations + 1
    for node, edges in enumerate(tree.node_edges):
        if edges:
            assert not tree.node_valid[node]
            assert len(tree.actions(node)) < query.settings.max_actions
            assert tree.node_value[node] == max(tree.edge_value[edge] for edge in edges)
        elif node:
            assert -tree.node_value[node] == pytest.approx(
                brute_terms(query, tree.actions(node))[3]
            )
    for edge, nodes in enumerate(tree.edge_nodes):
        assert len({tree.state(node) for node in nodes}) == len(nodes)
        assert tree.edge_value[edge] == pytest.approx(
            sum(tree.node_value[n] for n in nodes) / len(nodes)
        )


@pytest.mark.parametrize("simulations", [None, 10])
def test_every_step_there_and_back_equals_a_fresh_run_stopped_there(simulations):
    query = gridworld_query(iterations=25, simulations=simulations)

    def picture(tree):
        return [
            list(getattr(tree, f"{part}_{field}"))
            for part in ("node", "edge")
            for field in ("value", "visits")
        ]

    def fresh_run_stopped_at(step):
        for done, tree in enumerate(steps_of(query), 1):
            if done == step:
                return picture(tree), [tree.state(node) for node in range(len(tree.node_number))]
        return [[0.0], [1], [], []], [query.state]

    *_, tree = steps_of(query)
    replay, fresh = Replay(tree), [fresh_run_stopped_at(step) for step in range(101)]
    for step in [*range(101), *range(100, -1, -1), 77, 3]:
        replay.seek(step)
        assert (picture(replay), [tree.state(n) for n in range(replay.nodes)]) == fresh[step]
        assert replay.descendants[0] == replay.nodes - 1


def test_each_improvement_is_an_evaluation_that_lowers_the_loss():
    *_, tree = steps_of(gridworld_query(fidelity="mean"))
    replay, losses = Replay(tree), []
    for step, node in improvements(tree):
        replay.seek(step)
        assert (replay.phase, replay.best) == (Phase.EVALUATE, node)
        losses.append(tree.terms(node).loss)
    assert losses == sorted(set(losses), reverse=True)
    assert losses[-1] == finish(search(gridworld_query(fidelity="mean"))).loss


def test_the_result_does_not_depend_on_what_was_asked_before():
    query = gridworld_query(seed=3)
    alone = finish(search(query))
    again = gridworld_query(seed=3)
    larger = again.world.read_state("..W.D/A.T../..T../...../..W..")
    finish(search(replace(again, state=larger)))
    after = finish(search(again))
    assert (after.actions, after.path) == (alone.actions, alone.path)
    assert after.loss == pytest.approx(alone.loss, abs=1e-10)


def test_a_simulated_answer_is_scored_on_fresh_runs():
    covered = 0
    for seed in range(20):
        query = gridworld_query(simulations=2, iterations=60, seed=seed)
        result = finish(search(query))
        low, high = result.uncertainty_interval
        exact = replace(query, settings=msgspec.structs.replace(query.settings, simulations=None))
        covered += low <= brute_terms(exact, result.actions)[2] <= high
    assert covered >= 17


def test_a_world_too_large_to_list_is_simulated_and_refused_by_exact():
    world = raccer.load_world("gridworld", size=10)
    agent = raccer.load_agent(lambda seen: seen[:, :6] * [0, 0, 0, 0, 0, 1.0], world)
    state = "....A....D/" + "/".join(["." * 10] * 9)
    settings = raccer.Settings(iterations=3)
    found, exact = raccer.explain(
        world, agent, state, "SHOOT", ["raccer", "exact"], settings
    ).results
    assert (found.status, found.uncertainty_interval is None) == ("found", False)
    assert exact.status == "unsupported"
    assert "20,000 states" in exact.note and "beam" in exact.note


def test_in_a_simulated_world_its_progress_carries_the_best_so_far():
    world = raccer.load_world("CartPole-v1")
    agent = raccer.load_agent(lambda seen: seen[:, 3:] * [-1, 1], world)
    events = []
    problem = Problem(world, agent, (0, 0, 0, 0.5), 0, raccer.Settings(iterations=20))
    result = finish(search(problem), events.append)
    assert events[0].best is None and events[-1].best.actions == result.actions == (1, 1)


def test_the_path_is_the_likeliest_way_to_the_counterfactual():
    world, rng = raccer.load_world("frozen-lake-published"), np.random.default_rng(0)
    agent, checked = raccer.load_agent("trained", world), 0
    for state in [world.start(rng) for _ in range(12)]:
        [result] = raccer.explain(world, agent, state, "EXIT").results
        chances = {(state,): 1.0}
        for action in result.actions:
            earlier, chances = chances, Counter()
            for run, chance in earlier.items():
                for outcome in world.outcomes(run[-1], action):
                    chances[*run, outcome.state] += chance * outcome.probability
        ways = [chance for run, chance in chances.items() if run[-1] == result.counterfactual]
        if len(ways) > 1:
            checked += 1
            assert chances[state, *result.path] == pytest.approx(max(ways))
    assert checked
