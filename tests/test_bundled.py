"""The shipped agents and generators."""

import shlex

import numpy as np
import pytest

import raccer
from raccer.agents.named import named_agents
from raccer.api.models import stored_model
from raccer.core.jobs import finish
from raccer.simulate.graph_cache import state_graph
from raccer.simulate.values import greedy_performance, optimal_action_values
from raccer.storage.weights import read_weights
from toys import TableWorld, table_agent

BUNDLED = [("gridworld", name) for name in ("careful", "hasty", "novice")]
BUNDLED += [("frozen-lake", name) for name in ("trained", "novice")]


def performance(world, name):
    """The optimal return, the agent's, and its chance to finish, over random starts."""
    agent, rng, values, rows = raccer.load_agent(name, world), np.random.default_rng(0), {}, []
    for _ in range(400):
        state = world.start(rng)
        graph = finish(state_graph(world, agent, state))
        if graph not in values:
            best = optimal_action_values(graph, world.time_limit).max(axis=1)
            values[graph] = np.array([best, *greedy_performance(graph, world.time_limit)])
        rows.append(values[graph][:, graph.number(state)])
    return np.mean(rows, axis=0)


def test_value_iteration_by_hand():
    world = raccer.load_world("frozen-lake")
    state = world.read_state("0 2 1 5 6 7 24")
    graph = finish(state_graph(world, raccer.load_agent("trained", world), state))
    # One step on to the ice, two on average to leave it, and the exit.
    assert optimal_action_values(graph, 200)[graph.number(state)].max() == pytest.approx(10 - 1 - 2)
    coin = finish(state_graph(TableWorld([[[(0.5, 0), (0.5, None)]]]), table_agent([[0]]), (0,)))
    assert greedy_performance(coin, 3).finishes[coin.number((0,))] == 0.875


@pytest.mark.parametrize(
    ("world", "rules", "name"),
    [
        ("gridworld", {}, "careful"),
        ("gridworld", {"wall_reward": -1}, "hasty"),
        ("frozen-lake", {}, "trained"),
    ],
)
def test_trained_agents_are_near_optimal(world, rules, name):
    best, earned, finished = performance(raccer.load_world(world, **rules), name)
    assert finished >= 0.99
    assert best - 0.2 <= earned <= best + 1e-9


def test_careful_walks_round_a_wall_that_hasty_chops():
    world = raccer.load_world("gridworld", tree_regrowth=0, wall_regrowth=0)

    def moves(name):
        agent, state = (
            raccer.load_agent(name, world),
            world.read_state("...../...../.AW.D/...../....."),
        )
        for _ in range(10):
            yield world.action_names[action := agent.action(world, state)]
            state, _, ended, _ = world.step(state, action, np.random.default_rng(0))
            if ended:
                return

    assert list(moves("hasty")) == ["CHOP", "SHOOT"]
    careful = list(moves("careful"))
    assert "CHOP" not in careful and careful[-1] == "SHOOT"


@pytest.mark.parametrize(("world", "name"), BUNDLED)
def test_each_ships_with_its_models_and_the_commands_that_made_them(world, name):
    place = raccer.load_world(world)
    agent = raccer.load_agent(name, place)
    models = [stored_model(method, place, agent) for method in ("ganterfactual", "prototype")]
    for weights in (read_weights(named_agents(place)[name], "agent"), *models):
        command = shlex.split(weights.notes["command"])
        assert command[:5] == ["raccer", "train", weights.kind, "--world", world]
        assert command[-2:] == ["--seed", weights.notes["seed"]]


@pytest.mark.parametrize(("world", "name"), [("gridworld", "careful"), ("frozen-lake", "trained")])
def test_the_gan_is_a_fair_rival_and_is_reported_truly(world, name):
    place, rng = raccer.load_world(world), np.random.default_rng(1)
    agent, verdicts = raccer.load_agent(name, place), []
    for state in (place.start(rng) for _ in range(25)):
        for target in set(range(len(place.action_names))) - {agent.action(place, state)}:
            [result] = raccer.explain(place, agent, state, target, "ganterfactual").results
            assert result.valid == (agent.action(place, result.counterfactual) == target)
            verdicts.append(result.valid)
    assert np.mean(verdicts) > 0.75
