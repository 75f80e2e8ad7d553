"""The playhead, undo and autosave that every feature shares."""

import asyncio
import os
import random
import time

import pytest

from raccer.core.errors import InputError
from raccer.storage.disk import data_folder, make_folder
from raccer_explorer.shell.edits import Autosave, History, remove_abandoned_writes
from raccer_explorer.shell.playhead import Playhead


@pytest.mark.parametrize("seed", range(5))
def test_undo_and_redo_agree_with_two_lists(qapp, seed):
    rng, shown = random.Random(seed), [0]
    history, past, future = History(shown.append), [], []
    for value in range(1, 150):
        act, present = rng.choice(["edit", "edit", "drag", "undo", "redo", "trim"]), shown[-1]
        if act == "edit" or (act == "drag" and not future):
            history.record(present, value, continued=act == "drag")
            past, future = past + [present] * (act == "edit"), []
            shown.append(value)
        elif act == "undo" and past:
            history.undo()
            future.append(present)
            assert shown[-1] == past.pop()
        elif act == "redo" and future:
            history.redo()
            past.append(present)
            assert shown[-1] == future.pop()
        elif act == "trim" and len(past) > 3:
            history.keep_latest(3)
            past, future = past[-3:], []
        assert history.past() == past[::-1] and history.canRedo() == bool(future)


def test_typing_in_one_field_is_undone_at_once(qapp):
    history = History(print)
    for before, after, field in [("", "a", "title"), ("a", "ab", "title"), ("ab", "c", "caption")]:
        history.record(before, after, merge=field)
    assert history.past() == ["ab", ""]


def test_steady_editing_is_saved_as_it_goes_and_a_failure_is_told_once(loop):
    edits, saved, told = [], [], []

    def write(count):
        saved.append(count)
        raise InputError("The disk is full.")

    async def scenario():
        autosave = Autosave(lambda: lambda count=len(edits): write(count))  # noqa: B008
        autosave.failed.connect(told.append)
        deadline = time.monotonic() + 30
        while len(saved) < 2 and time.monotonic() < deadline:
            edits.append(1)
            autosave.note_edit()
            await asyncio.sleep(0.02)
        edits.append(1)
        autosave.flush()

    loop.run_until_complete(scenario())
    assert len(saved) >= 3 and saved[-1] == len(edits) and told == ["The disk is full."]


def test_only_unfinished_files_from_before_this_start_are_removed():
    folder = make_folder(data_folder() / "demos")
    for name in (".old.part", ".new.part", "mine.json"):
        (folder / name).touch()
    for name in (".old.part", "mine.json"):
        os.utime(folder / name, (0, 0))
    remove_abandoned_writes()
    assert {path.name for path in folder.iterdir()} == {".new.part", "mine.json"}


def test_a_playhead_takes_its_seconds_and_then_stops_or_loops(qapp):
    playhead, arrivals = Playhead(), []
    playhead.arrived.connect(lambda: arrivals.append(playhead.position))
    playhead.span(100, seconds=4, easing=2)
    playhead.play(delay=1)
    playhead.advance(3)
    assert playhead.position == pytest.approx(25)
    playhead.advance(2.1)
    assert arrivals == [100] and not playhead.playing
    playhead.span(100, seconds=4, loop_after=1)
    playhead.play(until=40)
    positions = [playhead.advance(seconds) or playhead.position for seconds in (5, 0.5, 0.6, 1)]
    assert positions == pytest.approx([40, 40, 0, 10]) and playhead.playing
    playhead.step(1, long=True)
    assert playhead.position == 20 and not playhead.playing
