"""Random use while jobs run.

`RACCER_STRESS=20000 pytest -s tests/window/test_stress.py` makes the long form, which also opens
every listed world, trains agents and prints its memory. RACCER_STRESS_SEED chooses other events.
RACCER_STRESS_LEARNED=1 adds the learned methods, which are slow.
"""

import asyncio
import faulthandler
import os
import pickle
import shutil
import sys
import threading
import time
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from msgspec.structs import replace
from PySide6.QtWidgets import QApplication
from safetensors.numpy import save_file

import raccer
from monkey import Monkey
from raccer.core.agent import Agent
from raccer.documents.questions import WorldName
from raccer.storage.user_code import load_file
from raccer_assets import DEMOS
from raccer_explorer.diagnose import workspace as diagnose
from raccer_explorer.window.application import tune_process

LONG = "RACCER_STRESS" in os.environ
EVENTS = int(os.environ.get("RACCER_STRESS", 600))
SEED = int(os.environ.get("RACCER_STRESS_SEED", 0))
TESTS = Path(__file__).parents[1]
HANG_SECONDS = 90
TROUBLE_EVENTS = 100
"""Worlds and agents break, stick or recover this often."""
SLOW_TO_START = ("Train", "Train…", "LunarLander-v3", "BipedalWalker-v3", "highway-fast-v0")


def users_files(folder):
    """The files to drop, the worlds with an agent for each, and the module of the user's code."""
    code = Path(shutil.copy(TESTS / "unruly.py", folder))
    np.save(table := folder / "ledge.npy", np.eye(2)[[1, 1, 1, 1, 0, 0, 0]])
    course = {"env_id": "FrozenLake-v1", "qtable": np.random.default_rng(0).random((16, 4))}
    (lake := folder / "lake.pkl").write_bytes(pickle.dumps(course))
    dice = np.random.default_rng(0)
    layers = {"0.weight": dice.normal(size=(3, 4)), "2.weight": dice.normal(size=(2, 3))}
    save_file(layers | {"0.bias": np.zeros(3), "2.bias": np.zeros(2)}, folder / "pole.safetensors")
    (folder / "cut.json").write_text('{"format": "raccer-review", "version": 1, "wor')
    (folder / "noise.zip").write_bytes(bytes(range(256)))
    for stored in (TESTS / "stored").glob("*-?.json"):
        shutil.copy(stored, folder)
    files = [code, *sorted(folder.iterdir()), *sorted(DEMOS.glob("*.json"))]
    pairs = [("gridworld", "careful"), ("gridworld", "hasty"), ("frozen-lake", "novice")] * 2
    pairs += [("FrozenLake-v1", str(lake)), (f"{code}:UnrulyWorld", f"{code}:timid")]
    pairs += [("Pendulum-v1", f"{code}:swinging"), (f"{code}:Ledge", f"{code}:counting")]
    for kind in ("", "Slow", "Raising", "Stuck"):
        agent = f"{kind.lower()}_agent" if kind else "timid"
        pairs += [(f"{code}:{kind}Ledge", str(table)), (f"{code}:Ledge", f"{code}:{agent}")]
    return files, pairs, load_file(str(code))


class Inspector:
    """Compares what the window holds with what is on the stage, and with the library's answer."""

    def __init__(self, user, code):
        self.user, self.code, self.compared = user, code, Counter()
        self._last = {}

    def _is_due(self, kind, value):
        """Once for each value, and not while its world or agent may stick or raise."""
        if self._last.get(kind) is value or self.code.jammed.is_set() or self.code.broken.is_set():
            return False
        self._last[kind] = value
        self.compared[kind] += 1
        return True

    def _is_about_the_stage(self, document):
        stage = self.user.stage
        same_agent = stage.agent is None or document.agent.checksum == stage.agent.checksum
        return same_agent and document.action_names == stage.world.action_names

    async def check_explain(self):
        inquiry, (world, agent, state, _) = self.user.inquiry, self.user.stage.scene
        for answer in filter(None, (each.current for each in inquiry.searches.answers.values())):
            question = answer.question
            assert self._is_about_the_stage(question)
            assert (question.state, question.target) == (tuple(state), inquiry.target)
            in_use = question.settings.temperature
            assert inquiry.settings.temperature in ("auto", in_use)
            assert question.settings == replace(inquiry.settings, temperature=in_use)
        shown = inquiry.results.get("raccer")
        if agent is None or shown is None or shown.status == "error" or "stopped" in shown.note:
            return
        is_quick = world.lists_outcomes and inquiry.settings.iterations <= 300
        if is_quick and self._is_due("answers", shown):
            question = (world, agent, state, inquiry.target, "raccer", inquiry.settings)
            [fresh] = (await asyncio.to_thread(raccer.explain, *question)).results
            assert (shown.status, shown.actions) == (fresh.status, fresh.actions)

    async def check_review(self):
        page, (world, agent, *_) = self.user.window.workspaces.get("Review"), self.user.stage.scene
        if page is None or (review := page.subject.review) is None:
            return
        episode, line = page.player.scene.episode.record(), page.player.shown.changed
        assert self._is_about_the_stage(review) and review.episode == episode
        if line is not None:
            first = line.changes[0].step
            assert tuple(line.actions[:first]) == episode.actions[:first]
        if agent is not None and episode.steps < 50 and self._is_due("episodes", episode):
            start = episode.start if episode.from_state else None
            given = episode.actions[: episode.given]
            fresh = await asyncio.to_thread(raccer.play, world, agent, episode.seed, start, given)
            assert fresh.actions == episode.actions

    def check_diagnose(self):
        page = self.user.window.workspaces.get("Diagnose")
        if page is not None and page.isVisible() and page.diagnosis is not None:
            self.compared["diagnoses"] += 1
            agent = self.user.stage.agent
            assert agent is None or page.diagnosis.agent.checksum == agent.checksum

    def check_demos(self):
        page = self.user.window.workspaces.get("Demos")
        if page is None or page.opened.page is None:
            return
        for view in (page.editor, page.presentation()):
            if view.isVisible():
                self.compared["slides"] += 1
                assert view.slide is page.preparer.prepared(page.opened.place).slide


def place_of(fault):
    frames = traceback.extract_tb(fault.__traceback__)
    return type(fault), (frames[-1][:2] if frames else str(fault)[-600:])


def vitals():
    resident = psutil.Process().memory_info().rss / 2**20
    widgets, threads = len(QApplication.allWidgets()), threading.active_count()
    used = f"{time.process_time():.0f} CPU s"
    counts = f"{widgets} widgets, {threads} threads, {len(sys.modules)} modules"
    return f"{used}, {resident:.0f} MB resident, {counts}"


@pytest.fixture
def watched_agents(monkeypatch):
    """Any agent, and not only one in a Python file, must be asked off the window's thread."""

    def watch(code):
        act = Agent.act
        monkeypatch.setattr(Agent, "act", lambda *given: code.called() or act(*given))

    return watch


def test_random_use_raises_nothing_hangs_nowhere_and_shows_nothing_stale(
    in_window, tmp_path, monkeypatch, request, watched_agents
):
    if "RACCER_STRESS_LEARNED" not in os.environ:
        request.getfixturevalue("no_training")
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    tune_process()
    monkeypatch.setattr(diagnose, "SEEDS", range(12))
    monkeypatch.chdir(tmp_path)
    files, pairs, code = users_files(tmp_path)
    faults, seen, kinds, began = {}, Counter(), Counter(), time.monotonic()

    def note(found):
        while found:
            if place_of(fault := found.pop()) not in faults:
                faults[place_of(fault)] = text = "".join(traceback.format_exception(fault))
                print(f"Fault at event {seen.total()}:\n{text}", flush=True)

    async def one_event(monkey, inspector):
        if seen.total() % TROUBLE_EVENTS == 0:
            for trouble in (code.jammed, code.broken):
                trouble.clear()
            await asyncio.sleep(0.06)
            if trouble := monkey.random.choice([code.jammed, code.broken, None, None]):
                trouble.set()
        window = monkey.window
        seen["Present" if window.presenting else type(window.workspace).__name__] += 1
        kinds[await monkey.act()] += 1
        await inspector.check_explain()
        await inspector.check_review()
        inspector.check_diagnose()
        inspector.check_demos()

    async def scenario(user):
        watched_agents(code)
        monkeypatch.setattr(sys, "excepthook", lambda _, error, __: user.faults.append(error))
        monkey = Monkey(user, SEED, tmp_path, files, pairs, () if LONG else SLOW_TO_START)
        inspector = Inspector(user, code)
        for event in range(1, EVENTS + 1):
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=LONG, file=sys.__stderr__)
            try:
                await one_event(monkey, inspector)
            except Exception as fault:
                user.faults.append(fault)
            note(user.faults)
            note(code.faults)
            if LONG and (event == 1 or event % 500 == 0):
                print(f"{event} events, {time.monotonic() - began:.0f} s, {vitals()}", flush=True)
        code.jammed.clear()
        code.broken.clear()
        monkey.close_dialogs()
        await ends_by_answering(user, inspector)
        print(f"Events {dict(kinds)}, in {dict(seen)}. Compared {dict(inspector.compared)}.")

    try:
        in_window(scenario)
    finally:
        faulthandler.cancel_dump_traceback_later()
        code.jammed.clear()
    note(code.faults)
    assert not faults, "\n".join(faults.values())


async def ends_by_answering(user, inspector):
    user.window.show_workspace("Explain")
    user.window.opener.choose_world("gridworld", {})
    await user.until(lambda: not user.app.jobs.busy("loading"))
    user.inquiry.configure("raccer", raccer.Settings())
    user.inquiry.ask(instant=True)
    await user.until(lambda: user.inquiry.revealed and user.inquiry.explanation())
    assert user.inquiry.explanation().world == WorldName.of(user.stage.world)
    await inspector.check_explain()
