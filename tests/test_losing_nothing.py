"""Long work checks where it will write, keeps what it cannot save, and can stop early."""

import os
import signal
import sys
from pathlib import Path

import pytest
import torch

import raccer
from raccer.api import models
from raccer.cli.console import stopping_on_interrupt
from raccer.core.jobs import Progress, finish
from raccer.storage.commands import command_line
from raccer.storage.disk import write_bytes
from raccer.storage.weights import read_weights
from raccer.text.wording import TimeLeft

LAKE = ["--world", "frozen-lake"]


@pytest.fixture
def locked(tmp_path, monkeypatch):
    """A folder that refuses new files, even those of the superuser."""
    folder, opened = tmp_path / "locked", os.open
    folder.mkdir()

    def refuse(path, *arguments, **keywords):
        if Path(path).parent == folder:
            raise PermissionError(13, "Permission denied")
        return opened(path, *arguments, **keywords)

    monkeypatch.setattr(os, "open", refuse)
    return folder


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["train", "agent", *LAKE, "--out"], "a.safetensors"),
        (["train", "ganterfactual", *LAKE, "--agent", "trained", "--out"], "a.safetensors"),
        (["train", "digits", "--out"], "a.safetensors"),
        (["evaluate", *LAKE, "--agent", "trained", "--sample", "1", "--out"], "rows.csv"),
        (["study", "build", "--out"], ""),
    ],
)
def test_a_destination_is_checked_before_the_work(raccer_command, locked, words, name):
    code, _, messages = raccer_command(*words, locked / name)
    assert code == 2 and "Permission denied" in messages and "kept" not in messages


def test_a_model_that_cannot_be_saved_is_kept_elsewhere(tmp_path):
    world, out = raccer.load_world("frozen-lake", size=3), tmp_path / "gone" / "a.safetensors"
    with pytest.raises(raccer.InputError, match="kept as") as error:
        finish(
            models.train_agent(world, out, 200),
            lambda _: out.parent.exists() and out.parent.rmdir(),
        )
    assert raccer.load_agent(str(error.value).partition("kept as ")[2], world).name == "a"


@pytest.mark.parametrize("kind", ["agent", "prototype"])
def test_training_stops_early_keeps_what_it_has_and_leaves_torch_as_it_was(kind, tmp_path):
    world, out = raccer.load_world("frozen-lake", size=3), tmp_path / "a.safetensors"
    events, threads = [], torch.get_num_threads()

    def stop():
        return sum(event.best is not None for event in events[-3:]) == 3

    torch.set_num_threads(2)
    if kind == "agent":
        job = models.train_agent(world, out, stop=stop)
    else:
        job = models.train_model(kind, world, raccer.load_agent("optimal", world), 0, out, stop)
    finish(job, events.append)
    assert torch.get_num_threads() == 2
    torch.set_num_threads(threads)
    assert events[-1].done < events[-1].total / 100
    assert read_weights(out, kind).notes["stopped"] == "early"


def test_the_first_interrupt_asks_to_stop_and_the_second_interrupts():
    with stopping_on_interrupt() as stop:
        assert not stop()
        signal.raise_signal(signal.SIGINT)
        assert stop()
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_the_time_left_follows_the_pace(monkeypatch):
    clock, left = iter([0, 1, 10, 20]), TimeLeft()
    monkeypatch.setattr("raccer.text.wording.monotonic", lambda: next(clock))
    texts = [left.text(Progress("Training", done, 100)) for done in (0, 1, 5, 80)]
    assert texts == ["", "", "About 3 min left", "About 5 s left"]


@pytest.mark.parametrize("name", ["CON", "nul", "Com1", "lpt9", "optimal"])
def test_an_agent_cannot_take_a_reserved_name(name):
    with pytest.raises(raccer.InputError, match="another name"):
        models.new_agent_path(name, raccer.load_world("gridworld"))


def test_commands_are_quoted_for_the_shell_of_the_system(monkeypatch):
    words = ["raccer", "--agent", "my agent.zip"]
    assert command_line(words) == "raccer --agent 'my agent.zip'"
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line(words) == 'raccer --agent "my agent.zip"'


def test_a_draft_stays_writable_so_that_a_failed_write_can_remove_it(tmp_path, monkeypatch):
    (path := tmp_path / "kept.txt").write_text("old")
    path.chmod(0o444)
    write_bytes(path, b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o444)

    def refuse_as_windows_does(draft, target):
        assert draft.stat().st_mode & 0o200
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse_as_windows_does)
    with pytest.raises(raccer.InputError, match="denied"):
        write_bytes(path, b"newer")
    assert list(tmp_path.iterdir()) == [path]


def test_bundled_models_work_when_the_data_folder_cannot_be_entered(
    raccer_command, data_folder, monkeypatch
):
    def denying(function):
        def denied(path, *arguments, **keywords):
            if str(path).startswith(str(data_folder)):
                raise PermissionError(13, "Permission denied")
            return function(path, *arguments, **keywords)

        return denied

    for name in ("stat", "scandir", "mkdir", "open"):
        monkeypatch.setattr(os, name, denying(getattr(os, name)))
    question = ["--agent", "trained", "--state", "10 13 3 7 11 17 20", "--target", "exit"]
    assert raccer_command("explain", *LAKE, *question, "--method", "ganterfactual")[0] == 0
    code, _, messages = raccer_command("train", "agent", *LAKE, "--name", "mine")
    assert code == 2 and "Permission denied" in messages
