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


def test_the_map_follows_edits_lights_cells_and_leads_to_explain(in_window, tmp_path):
    async def scenario(user):
        page, world, agent = await turn_to(user, "Policy map"), user.stage.world, user.stage.agent
        assert page.view.scene.choices[1].action == CHOP
        board = page.build.board
        user.click(board, board.cell_centre(2), Qt.MouseButton.RightButton)
        await user.until(lambda: page.view.map.current)
        scene = page.view.scene
        assert (scene.choices[1].action, scene.audits) == (SHOOT, {})
        assert all(agent.action(world, c.state) == c.action for c in scene.choices.values())
        await user.idle()
        assert page.view.scene.audits.keys() == scene.choices.keys()
        user.click(page.actions_asked[SHOOT])
        assert "SHOOT in 8 of the 20 cells" in page.answer.text()
        assert export_all(user, tmp_path) == 1
        for key in (Qt.Key.Key_Right, Qt.Key.Key_Right):
            user.press(page.view, key)
        assert page.cell_title.text() == "Row 2, column 4"
        user.click(page.view, page.view.cell_centre(20))
        assert asked(user) == (world.read_state("....D/..W../..W../..W../A.T.."), SHOOT)

    in_window(scenario)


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


def test_compare_opens_on_the_wall(in_window, tmp_path):
    async def scenario(user):
        page = await turn_to(user, "Compare")
        careful, hasty = page.sides
        assert hasty.title.text() == "hasty plays CHOP: wall chopped"
        assert careful.title.text() in ("careful plays UP", "careful plays DOWN")
        assert careful.labels() == ("Where it is now", "Where it would play SHOOT")
        assert careful.result.valid
        assert hasty.result.valid
        assert export_all(user, tmp_path) == 2
        user.click(page.gallery, page.gallery.areas()[1].center())
        state = page.shown[1].state
        user.click(hasty.explain)
        assert (asked(user), user.stage.agent.name) == ((state, SHOOT), "hasty")
        await turn_to(user, "Compare")
        assert [(s.query.agent.name, s.query.state) for s in page.sides] == [
            ("hasty", state),
            ("careful", state),
        ]
        user.pick(page.rivals, "novice")
        await user.idle()
        assert page.sides[1].query.agent.name == "novice"

    in_window(scenario)


def test_the_scoreboard_agrees_with_evaluate_and_opens_the_worst_case(in_window, tmp_path):
    async def scenario(user):
        page = await turn_to(user, "Scoreboard")
        assert page.methods["beam"].isEnabled() and not page.methods["beam"].isChecked()
        for name in ("exact", "prototype"):
            user.press(page.methods[name], Qt.Key.Key_Space)
        user.type(page.count, "2")
        user.click(page.run)
        await turn_to(user, "Policy map")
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
        await turn_to(user, "Compare", wait=False)
        page = await turn_to(user, "Highlights", wait=False)
        assert not jobs.busy("compare")
        user.stage.select(world, hasty, user.stage.state)
        assert not jobs.busy("scoreboard", "compare", "map audit")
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


@pytest.mark.parametrize(
    ("name", "arguments", "verdict"),
    [("Taxi-v4", {}, "stuck"), ("gridworld", {"size": 12}, "Not checked"), ("CartPole-v1", {}, "")],
)
def test_every_page_copes_with_other_worlds(in_window, tmp_path, name, arguments, verdict):
    async def scenario(user):
        world = raccer.load_world(name, **arguments)
        phases = np.arange(len(world.action_names))

        def policy(rows):
            return np.sin(np.reshape(rows, (len(rows), -1)).sum(axis=1, keepdims=True) + phases)

        user.stage.select(world, raccer.load_agent(policy, world), first_state(world))
        page = await turn_to(user, "Policy map")
        assert verdict in page.verdict.text()
        assert page.cover.title == ("" if verdict else "The map needs a board")
        if not verdict:
            user.click(page.cover.next_step)
            assert user.window.workspace is user.window.workspaces["Highlights"]
        counts = []
        for title in PAGES:
            await turn_to(user, title)
            counts.append(export_all(user, tmp_path))
        compared_with_optimal = 2 if name == "Taxi-v4" else 0
        assert counts == [bool(verdict), 1, compared_with_optimal, 0]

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
