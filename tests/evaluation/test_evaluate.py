import csv
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from msgspec.structs import replace

import raccer
from raccer import InputError, Settings, evaluate, explain, load_agent, load_world
from raccer.api import evaluating
from raccer.api.models import model_path
from raccer.batch.sampling import sampling_states
from raccer.core.jobs import finish
from raccer.documents.states import read_states
from raccer.text.metrics import summarize

STORED = Path(__file__).parents[1] / "stored"
SETTINGS = Settings(iterations=30, seed=3)
COMMAND = ["evaluate", "--world", "frozen-lake", "--agent", "trained", "--sample", "12"]
COMMAND += ["--method", "raccer", "--method", "exact", "--iterations", "30", "--seed", "3"]


@pytest.fixture(scope="module")
def lake():
    world = load_world("frozen-lake")
    return world, load_agent("trained", world)


@pytest.fixture(scope="module")
def expected(lake, tmp_path_factory):
    path = tmp_path_factory.mktemp("expected") / "rows.csv"
    evaluate(*lake, 12, ["raccer", "exact"], SETTINGS, out=path)
    return path


def sample_states(*arguments):
    return finish(sampling_states(*arguments))


def untimed(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return [row | {"seconds": ""} for row in csv.DictReader(stream)]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("Taxi-v4", {"is_rainy": True}), ("Taxi-v4", {"fickle_passenger": True})],
)
def test_each_row_is_what_explain_gives(name, arguments):
    table = np.random.default_rng(0).normal(size=(500, 6))
    world = load_world(name, **arguments)
    rows = evaluate(world, load_agent(table, world), [241, 17], ["raccer", "exact"], SETTINGS)
    assert len(rows) == 2 * 5 * 2
    for state, target, result in rows:
        assert target != table[state[0]].argmax()
        fresh = load_agent(table, world)
        (alone,) = explain(world, fresh, state, target, result.method, SETTINGS).results
        assert replace(result, seconds=0) == replace(alone, seconds=0)


def test_the_file_and_the_summary(lake, expected, raccer_command):
    rows = untimed(expected)
    assert " ".join(rows[0]) == (
        "state target method status proved actions counterfactual valid realistic proximity "
        "sparsity reachability fidelity uncertainty loss seconds note run"
    )
    found = [row for row in rows if (row["method"], row["status"]) == ("exact", "found")]
    assert {(row["valid"], row["proved"]) for row in found} == {("true", "true")}
    assert all(set(row["actions"].split()) <= set(lake[0].action_names) for row in found)
    assert read_states(expected, lake[0]) == sample_states(*lake, 12, 3)
    code, output, _ = raccer_command(*COMMAND)
    assert code == 0
    assert re.search(rf"Loss.*{fmean(float(row['loss']) for row in found):.3f}\s*\n", output)


def test_two_processes_give_the_same_rows(expected, raccer_command, tmp_path):
    assert raccer_command(*COMMAND, "--jobs", 2, "--out", tmp_path / "rows.csv")[0] == 0
    assert untimed(tmp_path / "rows.csv") == untimed(expected)


def test_a_dask_cluster_gives_the_same_rows(expected, raccer_command, tmp_path):
    # In a process of its own, as a real scheduler is.
    script = (
        "from distributed import LocalCluster\n"
        "with LocalCluster(n_workers=2, threads_per_worker=1, host='127.0.0.1', "
        "dashboard_address=None) as cluster:\n"
        "    print(cluster.scheduler_address, flush=True)\n"
        "    input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as cluster:
        address = cluster.stdout.readline().strip()
        try:
            code, _, _ = raccer_command(
                *COMMAND, "--scheduler", address, "--out", tmp_path / "r.csv"
            )
        finally:
            cluster.communicate("\n")
    assert code == 0 and untimed(tmp_path / "r.csv") == untimed(expected)


def test_a_killed_run_resumes(expected, raccer_command, tmp_path):
    path = tmp_path / "rows.csv"
    # The run stalls before its eleventh row, so that the kill cannot come too late.
    script = (
        "import itertools, sys, time, raccer.cli, raccer.documents.rows as rows\n"
        "append, count = rows.RowFile.append, itertools.count()\n"
        "rows.RowFile.append = lambda *a: append(*a) if next(count) < 10 else time.sleep(60)\n"
        "raccer.cli.main(sys.argv[1:])"
    )
    with subprocess.Popen([sys.executable, "-c", script, *COMMAND, "--out", path]) as run:
        while run.poll() is None and not (path.exists() and path.read_bytes().count(b"\n") == 11):
            time.sleep(0.02)
        run.kill()
    *kept, last = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(kept) + last[:-5])
    assert raccer_command(*COMMAND, "--out", path)[0] == 0
    assert untimed(path) == untimed(expected)
    assert path.read_bytes().startswith(b"".join(kept)) and len(kept) == 10


def test_a_finished_file_gives_its_rows_again_and_keeps_others(lake, tmp_path):
    path = tmp_path / "rows.csv"
    first, second = sample_states(*lake, 2, 0)
    rows = evaluate(*lake, [first, first], settings=SETTINGS, out=path)
    content = path.read_bytes()
    again = evaluate(*lake, [first, first], settings=SETTINGS, out=path)
    assert path.read_bytes() == content and len(again) == 8
    assert summarize(again)["raccer"].means == pytest.approx(summarize(rows)["raccer"].means)
    evaluate(*lake, [second], "exact", SETTINGS, out=path)
    assert path.read_bytes().startswith(content) and len(untimed(path)) == 12


@pytest.mark.parametrize(
    ("change", "damage", "message"),
    [
        (["--seed", 4], bytes, "other settings"),
        (["--agent", "novice"], bytes, "another world or agent"),
        (["--world-arg", "slip_chance=0.1"], bytes, "another world or agent"),
        ([], lambda _: b"my thesis", "not as `raccer evaluate` wrote it"),
        ([], lambda content: content.replace(b",found,", b",", 1), "damaged on line"),
    ],
)
def test_another_file_is_left_as_it_is(change, damage, message, expected, raccer_command, tmp_path):
    (path := tmp_path / "rows.csv").write_bytes(content := damage(expected.read_bytes()))
    code, _, messages = raccer_command(*COMMAND, *change, "--out", path)
    assert code == 2 and message in messages and path.read_bytes() == content


@pytest.mark.parametrize("edited", ["rope.py", "rope_rules.py"])
def test_no_row_outlives_an_edit_of_the_worlds_files(edited, raccer_command, tmp_path):
    (tmp_path / "rope_rules.py").write_text("TOP = 3\n")
    (tmp_path / "rope.py").write_text(
        "import gymnasium\nfrom rope_rules import TOP\n"
        "class Rope(gymnasium.Env):\n"
        "    observation_space, action_space = map(gymnasium.spaces.Discrete, (9, 2))\n"
        "    def reset(self, *, seed=None, options=None):\n"
        "        self.at = 0\n"
        "        return 0, {}\n"
        "    def step(self, action):\n"
        "        self.at += 1\n"
        "        return self.at, 0.0, self.at == TOP, False, {}\n"
    )
    np.save(tmp_path / "table.npy", np.eye(2)[[0] + [1] * 8])
    command = ["evaluate", "--world", tmp_path / "rope.py", "--agent", tmp_path / "table.npy"]
    command += ["--sample", 2, "--iterations", 5, "--out", path := tmp_path / "rows.csv"]
    assert raccer_command(*command)[0] == raccer_command(*command)[0] == 0
    content, file = path.read_bytes(), tmp_path / edited
    file.write_text(file.read_text().replace("= 3", "= 4").replace("+= 1", "+= 3"))
    code, _, messages = raccer_command(*command)
    assert code == 2 and "earlier version" in messages and path.read_bytes() == content


def test_rows_show_an_automatic_temperature_and_resume_with_it(tmp_path):
    world = load_world("frozen-lake")
    given = (world, load_agent("novice", world), 2, "exact")
    rows = evaluate(*given, out=(path := tmp_path / "rows.csv"))
    content = path.read_bytes()
    assert rows.temperature < 1 and untimed(path)[0]["run"].endswith(f"-T{rows.temperature}")
    for settings in (Settings(), Settings(temperature=rows.temperature)):
        assert len(evaluate(*given, settings, out=path)) == 8 and path.read_bytes() == content
    with pytest.raises(InputError, match="temperature"):
        evaluate(*given, Settings(temperature=1), out=path)


def brittle_world(fail):
    class Brittle(raccer.World):
        name, action_names = "brittle", ("=STAY", "GO ON")

        def start(self, rng):
            return (0,)

        def step(self, state, action, rng):
            if state == (13,):
                fail()
            return raccer.Outcome((action,), 0.0, False)

        def checked(self, numbers):
            return (int(numbers[0]),)

    world = Brittle()
    return world, load_agent(lambda seen: np.hstack([seen != 1, seen == 1]), world)


def test_a_failure_is_recorded_and_tried_again(tmp_path):
    failures = [RuntimeError("bad luck")]

    def fail():
        if failures:
            raise failures.pop()

    pair, path = brittle_world(fail), tmp_path / "rows.csv"
    rows = evaluate(*pair, [0, 13, 1], settings=SETTINGS, out=path)
    assert [row.result.status for row in rows] == ["found", "error", "found"]
    assert untimed(path)[1]["note"] == "The method step of brittle fails. RuntimeError: bad luck"
    evaluate(*pair, [0, 13, 1], settings=SETTINGS, out=path)
    assert [(row["status"], row["target"]) for row in untimed(path)] == [
        ("found", "GO_ON"),
        ("found", "GO_ON"),
        ("found", "'=STAY"),
    ]


def test_a_query_that_kills_its_worker_spares_the_rest():
    rows = evaluate(*brittle_world(lambda: os._exit(1)), [0, 13, 1, 2], settings=SETTINGS, jobs=2)
    assert [row.result.status for row in rows] == ["found", "error", "found", "found"]


def test_a_model_that_cannot_be_trained_is_tried_once(lake, monkeypatch):
    world, agent = lake[0], load_agent(lambda seen: seen[:, :5], lake[0])
    attempts = []
    monkeypatch.setattr(evaluating, "model_for", lambda *given: attempts.append(given) or 1 / 0)
    rows = evaluate(world, agent, 2, "ganterfactual")
    assert len(attempts) == 1 and {row.result.status for row in rows} == {"error"}


def test_a_model_travels_to_the_workers(tmp_path):
    world = load_world("frozen-lake", size=3)
    agent = load_agent(STORED / "agent-1.safetensors", world)
    (path := model_path("ganterfactual", world, agent)).parent.mkdir(parents=True)
    shutil.copy(STORED / "ganterfactual-1.safetensors", path)
    here = evaluate(world, agent, 2, "ganterfactual", jobs=1)
    job = evaluating.evaluating(
        world, agent, [here[0].state], ["ganterfactual"], Settings(), jobs=2
    )
    next(progress for progress in job if progress.label == evaluating.LABEL)
    path.unlink()
    there = [row.result.counterfactual for row in finish(job)]
    assert there == [row.result.counterfactual for row in here[:4]] and not path.exists()


def test_each_row_is_the_detail_of_one_event(lake):
    events, states = [], sample_states(*lake, 2, 0)
    rows = finish(evaluating.evaluating(*lake, states, ["raccer"], SETTINGS), events.append)
    assert [event.detail for event in events if event.detail is not None] == rows
    assert len(events) > 10 * len(rows)


def test_a_sample_is_distinct_and_no_larger_than_the_world():
    world = load_world("FrozenLake-v1", desc="SF/FG")
    assert sorted(sample_states(world, load_agent(np.eye(4), world), 50, 0)) == [(0,), (1,), (2,)]


def test_unusable_options(lake, raccer_command, monkeypatch):
    assert "either --states" in raccer_command(*COMMAND[:5])[2]
    assert "no folder" in raccer_command(*COMMAND, "--out", "absent/rows.csv")[2]
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"raccer-explorer\[dask\]"):
        evaluate(*lake, 1, scheduler="unused")


def test_the_documented_example_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/evaluate.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    example, *_ = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, names := {})
    assert len(names["rows"]) == len(untimed(tmp_path / "lake.csv")) == 40
