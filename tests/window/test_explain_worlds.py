"""Explain with users' own worlds, agents and methods."""

import asyncio
import threading

import numpy as np
import pytest
from PySide6.QtCore import Qt

import raccer
from asking import (
    RISKY,
    SHOOT,
    UP,
    answered,
    ask,
    column,
    headline,
)
from corridors import BACK, FORWARD, Corridor, walker
from raccer.whynot.registry import find_method
from raccer_explorer.shell import jobs
from toys import TableWorld, table_agent

pytestmark = pytest.mark.usefixtures("no_training")


def test_the_beam_answers_where_raccer_finds_nothing_and_no_call_is_on_the_windows_thread(
    in_window,
):
    async def scenario(user):
        explain, world = user.window.explain, Corridor(extra_readings=119)
        user.inquiry.catalogue.add(find_method(lambda *_: raccer.At((25,))))
        user.inquiry.configure("raccer", raccer.Settings(iterations=30))
        user.stage.select(world, walker(turning_at=20), (0,))
        await ask(user, BACK)
        await user.idle()
        second, own = explain.rivals
        assert explain.answer.result.status == "not-found"
        assert (second.result.method, second.result.actions) == ("beam", (FORWARD,) * 20)
        assert headline(user).endswith("It would after FORWARD ×20, every time.")
        assert own.scene().caption == "if cell were 25."
        rows = [[cell.text for cell in row] for row in explain.answers.changes.table.rows]
        assert explain.answers.changes.isVisible() and len(rows) == 120
        assert rows[:2] == [["cell", "0", "20", "25"], ["sensor 0", "0", "same", "same"]]
        user.click(explain.watch.tabs, explain.watch.tabs.tabRect(2).center())
        user.click(explain.watch.trial.try_it)
        await user.idle()
        assert second.run.caption == "✓ This time it plays BACK."
        user.window.grab()
        assert world.callers and threading.main_thread() not in world.callers

    in_window(scenario)


def test_each_action_shows_its_consequence(in_window):
    async def scenario(user):
        user.stage.select(Corridor(), walker(turning_at=20), (0,))
        await user.idle()
        bars = user.window.explain.ask.bars
        shown = [
            (row.consequence.expected_return, row.consequence.bad_ending) for row in bars.rows()
        ]
        assert shown == [(-1, 1), (-30, 0), (-30, 0)]
        assert "end badly 100% of the time" in bars.meaning(BACK)
        user.stage.edit((1,))
        await user.idle()
        assert bars.rows()[BACK].consequence.bad_ending == 0

    in_window(scenario)


def test_nan_from_the_agent_takes_the_old_answer_off_the_screen_and_out_of_save(
    in_window, tmp_path
):
    async def scenario(user):
        explain = user.window.explain
        user.stage.select(Corridor(), walker(turning_at=2, broken_at=50), (0,))
        await ask(user, BACK)
        await user.idle()
        assert explain.answer.result.actions == (FORWARD, FORWARD)
        user.type(explain.build.fields.fields[0], "50")
        await user.idle()
        assert "NaN" in headline(user) and "FORWARD" not in headline(user)
        assert explain.answer.scene() is None and explain.ask.bars.rows() == []
        assert user.inquiry.playback.replay is None and explain.figures() == []
        user.click(user.window.save_button)
        assert "nothing to save" in user.message
        user.click(explain.answer.cover.next_step)
        await user.idle()
        assert explain.answer.result.actions == (FORWARD, FORWARD)

    in_window(scenario)


def test_a_stuck_world_leaves_the_window_live_and_its_old_answer_fades(in_window, monkeypatch):
    monkeypatch.setattr(jobs, "DIM_MS", 10)
    monkeypatch.setattr(jobs, "DROP_MS", 10)

    async def scenario(user):
        explain, world = user.window.explain, Corridor()
        user.stage.select(world, walker(turning_at=2), (0,))
        await ask(user, BACK)
        await user.idle()
        world.unstuck.clear()
        try:
            user.stage.edit((1,))
            await user.until(lambda: explain.answer.scene() is None and explain.stop.isVisible())
            assert user.inquiry.explanation() is None
            user.click(explain.stop)
            assert not user.inquiry.running
        finally:
            world.unstuck.set()
        await ask(user, BACK)
        await user.idle()
        assert explain.answer.result.actions == (FORWARD,)

    in_window(scenario)


def test_ties_are_noted_and_flat_scores_get_a_temperature(in_window):
    async def scenario(user):
        explain, stay = user.window.explain, [(1.0, 0)]
        world = TableWorld([[stay] * 3])
        world.time_limit = 3
        user.stage.select(world, table_agent([[0.5, 0.5, 0.4]]), (0,))
        await user.idle()
        assert [row.note for row in explain.ask.bars.rows()][:2] == [
            "",
            "ties with A, which comes first",
        ]
        assert explain.answers.temperature.text() == "Temperature 0.05"
        assert user.inquiry.policy[2] == pytest.approx(np.exp(-2) / (2 + np.exp(-2)))

    in_window(scenario)


def test_a_path_method_from_a_file_and_a_state_method_get_a_card_and_a_column(in_window, tmp_path):
    def teleport(world, agent, state, target, settings):
        return raccer.At(world.read_state("A...D/..W../..W../..W../..T.."))

    (tmp_path / "mine.py").write_text("def climb(*_):\n    return ['UP', 'UP']\n")

    async def scenario(user):
        explain = user.window.explain
        await answered(user, RISKY, SHOOT)
        user.click(explain.ask.open_settings)
        form = explain.ask.settings
        user.type(form.own_method, f"{tmp_path / 'mine.py'}:clamber")
        user.click(form.add)
        await user.idle()
        assert "clamber" in form.message.text()
        user.type(form.own_method, f"{tmp_path / 'mine.py'}:climb")
        user.press(form.own_method, Qt.Key.Key_Return)
        await user.idle()
        user.inquiry.catalogue.add(find_method(teleport))
        await user.idle()
        await asyncio.sleep(0.02)
        climb, jump = explain.rivals
        assert climb.isVisible() and climb.scene().journey.actions == (UP, UP)
        assert jump.isVisible() and jump.mark()[0] == "✓ can be reached"
        table = explain.answers.metrics
        assert [cell.text for cell in table.table().header[1:]] == ["RACCER", "climb", "teleport"]
        assert column(table, 1)["Certainty"] == "64%"
        assert [result.method for result in user.inquiry.explanation().results][:3] == [
            "raccer",
            "climb",
            "teleport",
        ]

    in_window(scenario)
