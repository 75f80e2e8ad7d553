import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

import raccer
from agent_pages import PAGES, export_all, turn_to
from raccer.documents.rows import Row
from raccer_explorer.papers.scoreboard import compared
from raccer_explorer.shell.selection import first_state

RIGHT, DOWN, LEFT, UP, CHOP, SHOOT = range(6)


def asked(user):
    assert user.window.workspace is user.window.explain
    assert user.inquiry.asked
    user.inquiry.cancel()
    return user.stage.state, user.inquiry.target


def test_a_highlight_opens_from_the_keyboard(in_window, tmp_path):
    async def scenario(user):
        page = await turn_to(user, "Highlights")
        by_scores = [choice.state for choice in page.choices]
        user.pick(page.likeness, "Their own")
        await user.idle()
        assert len(page.choices) == 12
        assert [choice.state for choice in page.choices] != by_scores
        assert export_all(user, tmp_path) == 1
        user.press(page.gallery, Qt.Key.Key_Right)
        user.press(page.gallery, Qt.Key.Key_Return)
        assert asked(user)[0] == page.choices[1].state

    in_window(scenario)


def test_the_scoreboard_agrees_with_evaluate_and_opens_the_worst_case(in_window, tmp_path):
    async def scenario(user):
        page = await turn_to(user, "Scoreboard")
        assert page.methods["beam"].isEnabled() and not page.methods["beam"].isChecked()
        for name in ("exact", "prototype"):
            user.press(page.methods[name], Qt.Key.Key_Space)
        user.type(page.count, "2")
        user.click(page.run)
        await turn_to(user, "Highlights", wait=False)
        await turn_to(user, "Scoreboard")
        rows = raccer.evaluate(user.stage.world, user.stage.agent, 2)
        failed = {row[:2] for row in page.rows if row.result.status != "found"}
        found = [row for row in rows if row[:2] not in failed]
        loss = np.mean([row.result.loss for row in found])
        assert list(page.summaries) == ["raccer", "ganterfactual"]
        assert page.summaries["raccer"].means["loss"] == pytest.approx(loss)
        assert export_all(user, tmp_path) == 3
        user.click(page.gallery, page.gallery.areas()[0].center())
        assert asked(user) == max(rows, key=lambda row: row.result.loss or np.inf)[:2]

    in_window(scenario)


def test_a_change_in_mid_job_shows_nothing_stale_and_hidden_pages_rest(in_window):
    async def scenario(user):
        world, jobs = user.stage.world, user.app.jobs
        hasty = raccer.load_agent("hasty", world)
        scoreboard = await turn_to(user, "Scoreboard")
        user.click(scoreboard.run)
        await user.until(lambda: scoreboard.rows)
        page = await turn_to(user, "Highlights", wait=False)
        user.stage.select(world, hasty, user.stage.state)
        assert not jobs.busy("scoreboard")
        await user.idle()
        assert not scoreboard.rows
        scores = hasty.scores(world, [choice.state for choice in page.choices])
        assert np.allclose(scores, [choice.scores for choice in page.choices], atol=1e-4)
        user.stage.select(world, None, user.stage.state)
        for title in PAGES:
            page = await turn_to(user, title)
            assert page.cover.title == "No agent yet"
            user.click(page.cover.next_step)
            QApplication.activePopupWidget().close()
            assert not user.window.workspace.figures()

    in_window(scenario)


@pytest.mark.parametrize("name", ["Taxi-v4", "CartPole-v1"])
def test_highlights_cope_with_other_worlds(in_window, tmp_path, name):
    async def scenario(user):
        world = raccer.load_world(name)
        phases = np.arange(len(world.action_names))

        def policy(rows):
            return np.sin(np.reshape(rows, (len(rows), -1)).sum(axis=1, keepdims=True) + phases)

        user.stage.select(world, raccer.load_agent(policy, world), first_state(world))
        await turn_to(user, "Highlights")
        assert export_all(user, tmp_path) == 1

    in_window(scenario)


def test_a_method_gains_nothing_by_giving_up_on_hard_questions():
    def rows(method, *losses):
        for target, loss in enumerate(losses):
            status = "not-found" if loss is None else "found"
            yield Row((0,), target, raccer.Result(method=method, status=status, loss=loss))

    everything = [*rows("thorough", 1, 2, 9), *rows("lazy", 1.5, 2.5, None), *rows("idle", None)]
    summaries, shared = compared(everything)
    assert shared == 2
    assert [each.means["loss"] for each in summaries.values()] == [1.5, 2, None]
    assert [each.statuses["found"] for each in summaries.values()] == [3, 2, 0]
