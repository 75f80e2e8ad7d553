"""`raccer episodes` and `raccer review`."""

import csv
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import raccer

LAKE = ("--world", "FrozenLake-v1", "--agent", "optimal")
GRID = ("--world", "gridworld", "--agent", "novice")


def test_episodes_lists_the_worst_first_and_writes_them_in_order(raccer_command, tmp_path):
    code, output, _ = raccer_command("episodes", *LAKE, "--count", 8, "--out", tmp_path / "e.csv")
    world = raccer.load_world("FrozenLake-v1")
    agent = raccer.load_agent("optimal", world)
    played = [raccer.play(world, agent, seed) for seed in range(8)]
    with (tmp_path / "e.csv").open() as stream:
        header, *rows = csv.reader(stream)
    assert (code, header) == (0, ["seed", "steps", "return", "ending"])
    assert rows == [[str(e.seed), str(e.steps), str(e.total), e.ending] for e in played]
    assert output.index("hole") < output.index("goal") and "8 played" in output


def test_a_review_as_text_and_as_a_document(raccer_command, tmp_path):
    start = "....D/...../.AT../...../....."
    asked = ("review", *GRID, "--episode", 2, "--state", start, "--actions", "LEFT LEFT")
    code, text, _ = raccer_command(*asked, "--goal", "RETURN >= 5")
    assert code == 0 and "The best play could expect" in text and "Surest" in text
    _, output, _ = raccer_command(*asked, "--goal", "return>=5", "--json")
    document = json.loads(output)
    assert (document["format"], document["version"]) == ("raccer-review", 2)
    assert {"seed", "actions", "return", "ending", "start"} <= document["episode"].keys()
    assert document["episode"]["given"] == 2 and document["rescues"][0]["return"] >= 5
    (tmp_path / "review.json").write_text(output)
    assert raccer.Review.open(tmp_path / "review.json").episode.from_state


def test_all_failures_are_listed_and_workers_agree(raccer_command):
    code, text, _ = raccer_command("review", *LAKE, "--count", 6)
    assert code == 0 and text.count("only luck") == 3
    _, alone, _ = raccer_command("review", *LAKE, "--count", 6, "--json")
    _, together, _ = raccer_command("review", *LAKE, "--seeds", "0-5", "--json", "--jobs", 2)
    assert alone == together and len(alone.splitlines()) >= 2


def test_reviews_are_saved_as_a_table_documents_or_steps(raccer_command, tmp_path):
    for name in ("r.CSV", "r.jsonl", "r.npz"):
        assert raccer_command("review", *GRID, "--seeds", "1-2", "--out", tmp_path / name)[0] == 0
    reviews = raccer.Review.open_all(tmp_path / "r.jsonl")
    with (tmp_path / "r.CSV").open() as stream:
        rows = list(csv.DictReader(stream))
    saved, world = np.load(tmp_path / "r.npz"), raccer.load_world("gridworld")
    assert len(rows) == len(reviews) == 2 and len(saved["steps"]) >= 2
    for row, review in zip(rows, reviews, strict=True):
        rescue, seed = review.rescues[0], review.episode.seed
        assert (row["seed"], row["runs"]) == (str(seed), "0")
        assert (
            float(row["chance_low"]) == rescue.chance
            and float(row["rescue_return"]) == rescue.total
        )
        states = raccer.play(
            world, raccer.load_agent("novice", world), seed, None, rescue.actions
        ).states
        steps = saved["steps"][own := saved["seeds"] == seed]
        assert steps.tolist() == list(range(rescue.changes[0].step, rescue.changes[0].end))
        assert set(saved["actions"][own]) == {rescue.changes[0].action}
        assert np.array_equal(saved["observations"][own], world.observe([states[t] for t in steps]))


FRAIL = """
import gymnasium, numpy as np

class Frail(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, np.inf, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, fault):
        self.fault = fault

    def reset(self, *, seed=None, options=None):
        self.number = seed
        return np.float32([0, np.inf]), {}

    def step(self, action):
        if action == 1 and self.number == (7 if self.fault == "error" else 700):
            raise {"error": ValueError("it broke"), "interrupt": KeyboardInterrupt()}[self.fault]
        return np.float32([0, np.inf]), 0.0, True, False, {"is_success": action == 1}

def idle(seen):
    return np.tile([1.0, 0.0], (len(seen), 1))
"""


@pytest.mark.parametrize(
    ("fault", "seeds", "kept"), [("error", "5-8", [5, 6, 8]), ("interrupt", "698-701", [698, 699])]
)
def test_finished_reviews_outlive_an_error_or_ctrl_c(fault, seeds, kept, raccer_command, tmp_path):
    (path := tmp_path / "frail.py").write_text(FRAIL)
    asked = ["review", "--world", path, "--world-arg", f"fault={fault}", "--agent", f"{path}:idle"]
    asked += ["--seeds", seeds, "--json", "--jobs", 1, "--simulations", 8]
    code, output, messages = raccer_command(*asked, "--out", tmp_path / "r.jsonl")
    assert [json.loads(line)["episode"]["seed"] for line in output.splitlines()] == kept
    assert [each.episode.seed for each in raccer.Review.open_all(tmp_path / "r.jsonl")] == kept
    assert (code, "Seed 7" in messages and "it broke" in messages) == (
        (2, True) if fault == "error" else (130, False)
    )


def test_a_closed_pipe_does_not_lose_the_table(tmp_path):
    command = [sys.executable, "-m", "raccer", "episodes", *GRID, "--out", tmp_path / "e.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.close()
    assert len((tmp_path / "e.csv").read_text().splitlines()) == 21


def test_a_huge_review_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as stream:
        stream.truncate(60 * 2**20)
    with pytest.raises(raccer.InputError, match="MB"):
        raccer.Review.open_all(tmp_path / "huge.json")


def test_a_dask_cluster_gives_the_same_reviews(raccer_command):
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "dashboard_address": None, "host": "tcp://127.0.0.1"}
    _, alone, _ = raccer_command("review", *LAKE, "--count", 4, "--json")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        address = cluster.scheduler_address
        _, there, _ = raccer_command(
            "review", *LAKE, "--count", 4, "--json", "--scheduler", address
        )
    assert alone == there != ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("review",), "--episode SEED, --count N and --seeds A-B"),
        (("review", "--seeds", "5-2"), "--seeds is A-B"),
        (("episodes", "--seeds", "1-2", "--count", 2), "either"),
        (("review", "--episode", 0, "--step", 3), "has none"),
        (("review", "--count", 2, "--out", "reviews.txt"), ".csv, .jsonl, .npz"),
        (("review", "--count", 3, "--actions", "UP"), "go with --episode"),
        (("review", "--episode", 0, "--goal", "landed"), "no goal here"),
        (("review", "--episode", 0, "--goal", "plays=UP@999"), "past the end"),
        (("review", "--count", 2, "--goal", "plays=UP@999"), "past the end"),
        (("review", "--episode", 0, "--actions", "UP " * 101), "outlast"),
        (("episodes", "--out", "nowhere/e.csv"), "no folder"),
    ],
)
def test_bad_input_names_its_cause(raccer_command, arguments, cause):
    code, output, messages = raccer_command(*arguments, *GRID)
    assert (code, output) == (2, "") and cause in messages


@pytest.mark.skipif(sys.platform == "win32", reason="it signals a process group")
def test_ctrl_c_while_workers_start_prints_no_traceback(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys, time\n"
        "if '--multiprocessing-fork' in sys.argv:\n"
        "    print('starting', flush=True)\n"
        "    time.sleep(30)\n"
    )
    path = os.pathsep.join([str(tmp_path), *sys.path])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    pipes["env"] = os.environ | {"PYTHONPATH": path}
    command = [sys.executable, "-m", "raccer", "episodes", *LAKE, "--jobs", "2"]
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        assert "starting\n" in iter(process.stdout.readline, "")
        os.killpg(process.pid, signal.SIGINT)
        output, _ = process.communicate(timeout=20)
    assert process.returncode != 0 and "Traceback" not in output
