"""A user's world is checked, not believed."""

import json
import sys
import types

import numpy as np
import pytest

import raccer
from toys import TableWorld, table_agent

SCORES = [[1.0, 0], [1.0, 0], [0, 1.0]]


def corridor():
    return TableWorld([[[(1.0, n)], [(1.0, min(n + 1, 2))]] for n in range(3)])


@pytest.mark.parametrize("method", ["exact", "raccer", "beam"])
@pytest.mark.parametrize(
    ("outcomes", "words"),
    [
        ([(1.0, 1), (1.0, 2)], "sum to 2"),
        ([(0.5, 2)], "sum to 0.5"),
        ([], "sum to 0"),
        ([(1.5, 1), (-0.5, 2)], "from 0 to 1"),
        ([(float("nan"), 2)], "from 0 to 1"),
    ],
)
def test_chances_must_sum_to_one(method, outcomes, words):
    world = corridor()
    world.table[1][1] = outcomes
    with pytest.raises(raccer.InputError, match=rf"B in the state 1, the method outcomes.*{words}"):
        raccer.explain(world, table_agent(SCORES), [0], "B", method)


def status(world, agent):
    return raccer.explain(world, agent, [0], "B", "exact").results[0].status


def test_a_changed_attribute_gives_a_new_proof():
    world, agent = corridor(), table_agent(SCORES)
    assert status(world, agent) == "found"
    world.table[1][1] = [(1.0, 1)]
    assert status(world, agent) == "impossible"


def test_a_change_outside_the_world_or_in_the_agent_gives_a_new_proof():
    blocked, scores = [], [list(row) for row in SCORES]

    class Gated(TableWorld):
        def outcomes(self, state, action):
            return super().outcomes(state, 0 if blocked else action)

    world, agent = Gated(corridor().table), table_agent(scores)
    assert status(world, agent) == "found"
    blocked.append(True)
    assert status(world, agent) == "impossible"
    blocked.clear()
    assert status(world, agent) == "found"
    scores[2] = [1.0, 0]
    assert status(world, agent) == "impossible"


def test_too_many_states_are_found_once():
    calls = []

    class Endless(TableWorld):
        def outcomes(self, state, action):
            calls.append(state)
            return [raccer.Outcome((state[0] + action,), 0.0, False)]

    world = Endless(corridor().table)
    agent = raccer.load_agent(lambda seen: np.tile([1.0, 0], (len(seen), 1)), world)
    assert status(world, agent) == "unsupported"
    first = len(calls)
    assert raccer.explain(world, agent, [7], "B", "exact").results[0].status == "unsupported"
    assert len(calls) - first < first / 50


@pytest.mark.parametrize("method", ["raccer", "exact", "beam"])
def test_states_of_numpy_integers_are_saved(method, tmp_path):
    class Numpy(TableWorld):
        def checked(self, numbers):
            return (np.int64(numbers[0]),)

        def outcomes(self, state, action):
            return [
                raccer.Outcome((np.int32(min(state[0] + action, 2)),), np.float32(0), np.False_)
            ]

    world, agent = Numpy(corridor().table), table_agent(SCORES)
    raccer.explain(world, agent, [0], "B", method).save(tmp_path / "saved.json")
    assert json.loads((tmp_path / "saved.json").read_text())["results"][0]["path"] == [[1], [2]]
    raccer.evaluate(world, agent, [[0]], method, out=tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text().splitlines()[1].startswith("0,B,")


def test_an_agent_that_fails_after_loading_is_named():
    world, scores = corridor(), list(SCORES)
    agent = raccer.load_agent(lambda seen: [scores[int(row[0])] for row in seen], world)
    scores.clear()
    with pytest.raises(raccer.InputError, match=r"The agent <lambda> fails\. IndexError"):
        status(world, agent)


def test_a_function_loads_while_another_thread_is_importing_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", types.ModuleType("torch"))
    agent = raccer.load_agent(lambda seen: [[0.0, 1.0]] * len(seen), world := corridor())
    assert agent.action(world, (0,)) == 1
