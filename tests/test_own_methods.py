import json
from importlib.metadata import EntryPoint

import pytest
from hypothesis import given
from hypothesis import strategies as st

import raccer
from raccer.whynot import registry as methods
from toys import brute_terms, queries

BOARD = "....D/..W../A.W../..W../..T.."
TOP_ROW = "A...D/..W../..W../..W../..T.."
FILE = f'''
import raccer

def climb(world, agent, state, target, settings):
    print("thinking")
    return ["up", 3]

def teleport(world, agent, state, target, settings):
    return raccer.At("{TOP_ROW}")
'''


@pytest.fixture
def grid():
    world = raccer.load_world("gridworld")
    return world, raccer.load_agent("careful", world)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.py").write_text(FILE)
    return tmp_path / "mine.py"


@given(queries(), st.data())
def test_score_equals_brute_force(query, data):
    action = st.integers(0, len(query.world.action_names) - 1)
    actions = data.draw(st.lists(action, min_size=1, max_size=query.settings.max_actions))
    result = raccer.score(query.world, query.agent, [0], query.target, actions, query.settings)
    *terms, success = brute_terms(query, actions)
    assert [result.reachability, result.fidelity, result.uncertainty, result.loss] == pytest.approx(
        terms
    )
    assert result.valid == (success > 0) and len(result.path) == len(actions)


def test_simulated_scores_agree_with_exact_ones(grid):
    exact = raccer.score(*grid, BOARD, "shoot", "UP UP")
    simulated = raccer.score(*grid, BOARD, "shoot", "UP UP", raccer.Settings(simulations=10))
    low, high = simulated.uncertainty_interval
    assert exact.uncertainty == pytest.approx(1 - 0.8**2)
    assert abs(simulated.uncertainty - exact.uncertainty) < high - low < 0.1
    assert simulated.fidelity == pytest.approx(exact.fidelity, abs=0.03)
    assert simulated.path == exact.path


def test_a_path_method_and_a_state_method_are_scored_by_the_engine(grid, file):
    def lazy(world, agent, state, target, settings):
        return ["LEFT"]

    chosen = ["raccer", f"{file}:climb", f"{file}:teleport", lazy]
    explanation = raccer.explain(*grid, BOARD, "shoot", chosen)
    ours, climb, teleport, wrong = explanation.results
    assert [each.method for each in explanation.results] == ["raccer", "climb", "teleport", "lazy"]
    assert climb.loss == teleport.loss == ours.loss and not climb.proved
    assert (climb.gives, teleport.gives) == ("path", "state")
    assert (wrong.valid, wrong.uncertainty) == (False, 1)
    explanation.save(file.with_suffix(".json"))
    assert raccer.Explanation.open(file.with_suffix(".json")) == explanation


def test_a_state_that_breaks_the_rules_is_scored_as_unrealistic(grid):
    result = raccer.score(*grid, BOARD, "shoot", raccer.At([1, 1, 0, 0, 2, *[0] * 21]))
    assert (result.realistic, result.uncertainty) == (False, 1)


@pytest.mark.parametrize(
    ("function", "status", "words"),
    [
        (lambda *_: None, "not-found", "no answer"),
        (lambda *_: ["JUMP"], "error", "no action 'JUMP'"),
        (lambda *_: [0] * 21, "error", "from 1 to 20 actions"),
        (lambda *_: raccer.At([1, 2]), "error", "26 numbers"),
        (lambda *_: 3, "error", "a list of actions"),
        (lambda *_: 1 / 0, "error", "of test_own_methods.py. ZeroDivisionError"),
        (lambda state: [], "error", "must take the arguments"),
    ],
)
def test_a_faulty_method_is_named_and_loses_no_other_result(grid, function, status, words):
    ours, theirs = raccer.explain(*grid, BOARD, "shoot", ["raccer", function]).results
    assert (ours.status, theirs.status) == ("found", status)
    assert words in theirs.note


def test_names_may_not_clash(grid):
    def beam(*_):
        return None

    for clashing in ([beam], [lambda *_: None, lambda *_: [0]]):
        with pytest.raises(raccer.InputError, match=r"built-in|Rename"):
            raccer.explain(*grid, BOARD, "shoot", clashing)


def test_a_plug_in_is_found_by_its_entry_point(grid, file, monkeypatch):
    monkeypatch.syspath_prepend(file.parent)
    point = EntryPoint("Climber", "mine:climb", methods.PLUG_IN_GROUP)
    monkeypatch.setattr("importlib.metadata.entry_points", lambda group: [point])
    monkeypatch.setattr(methods, "_plug_ins", methods._plug_ins.__wrapped__)
    [result] = raccer.explain(*grid, BOARD, "shoot", "climber").results
    assert (result.method, result.actions) == ("Climber", (3, 3))


def test_on_the_command_line_its_printing_stays_out_of_the_json(raccer_command, file):
    question = ["--world", "gridworld", "--agent", "careful", "--state", BOARD, "--target", "shoot"]
    code, output, _ = raccer_command("explain", *question, "--method", f"{file}:climb", "--json")
    assert (code, json.loads(output)["results"][0]["actions"]) == (0, [3, 3])


def test_workers_give_the_same_rows_and_an_edited_method_does_not_resume(grid, file):
    chosen, out = [f"{file}:climb", f"{file}:teleport"], file.with_suffix(".csv")
    here = raccer.evaluate(*grid, [BOARD], chosen).records()
    there = raccer.evaluate(*grid, [BOARD], chosen, out=out, jobs=2).records()
    assert [row | {"seconds": 0} for row in here] == [row | {"seconds": 0} for row in there]
    assert len(raccer.evaluate(*grid, [BOARD], chosen, out=out)) == 10
    file.write_text(FILE.replace('"up", 3', '"down"'))
    with pytest.raises(raccer.InputError, match="another climb"):
        raccer.evaluate(*grid, [BOARD], chosen, out=out)
