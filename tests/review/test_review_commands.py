"""`raccer episodes` and `raccer review`."""

import csv
import json
import os
import signal
import subprocess
import sys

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
    assert code == 0 and "It could expect" in text and "Surest" in text
    _, output, _ = raccer_command(*asked, "--goal", "return>=5", "--json")
    document = json.loads(output)
    assert (document["format"], document["version"]) == ("raccer-review", 1)
    assert {"seed", "actions", "return", "ending", "start"} <= document["episode"].keys()
    assert document["episode"]["given"] == 2 and document["rescues"][0]["return"] >= 5
    (tmp_path / "review.json").write_text(output)
    assert raccer.Review.open(tmp_path / "review.json").episode.from_state


def test_all_failures_are_grouped_and_workers_agree(raccer_command):
    code, text, _ = raccer_command("review", *LAKE, "--count", 6)
    assert code == 0 and "into a hole: bad luck, not a mistake" in text
    _, alone, _ = raccer_command("review", *LAKE, "--count", 6, "--json")
    _, together, _ = raccer_command("review", *LAKE, "--count", 6, "--json", "--jobs", 2)
    assert alone == together and len(alone.splitlines()) >= 2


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
        (("review",), "--episode SEED or --count N"),
        (("review", "--count", 3, "--actions", "UP"), "go with --episode"),
        (("review", "--episode", 0, "--goal", "landed"), "no goal in"),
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
    (tmp_path / "run.py").write_text(
        "import time\n"
        "if __name__ != '__main__':\n"
        "    print('starting', flush=True)\n"
        "    time.sleep(30)\n"
        "else:\n"
        "    import raccer.cli\n"
        f"    raccer.cli.main(['episodes', *{LAKE}, '--jobs', '2'])\n"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [sys.executable, tmp_path / "run.py"]
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        assert "starting\n" in iter(process.stdout.readline, "")
        os.killpg(process.pid, signal.SIGINT)
        output, _ = process.communicate(timeout=20)
    assert process.returncode != 0 and "Traceback" not in output
