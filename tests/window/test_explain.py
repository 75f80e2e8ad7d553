import asyncio
import subprocess
import sys

import msgspec
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QGuiApplication, QHelpEvent
from PySide6.QtWidgets import QApplication, QToolTip

import raccer
from raccer.core.tree import Phase
from raccer_explorer.state import inquiry as inquiry_module
from raccer_explorer.state.narration import narrate
from raccer_explorer.state.playback import INSTANT

KEY, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier
RIGHT, DOWN, LEFT, UP, CHOP, SHOOT = range(6)
AGENT, DRAGON, TREE, WALL, ERASE = range(5)


def board_text(user):
    return user.stage.world.write_state(user.stage.state)


def use(user, tool, cell):
    build = user.window.explain.build
    user.click(build.tools.button(tool))
    user.click(build.board, build.board.cell_centre(cell))


def ask(user, action):
    bars = user.window.explain.ask.bars
    user.click(bars, bars.row_area(action).center())


async def answered(user, state, action):
    user.stage.edit(user.stage.world.read_state(state))
    user.window.explain.watch.transport.speed.setValue(INSTANT)
    ask(user, action)
    await user.idle()
    return user.window.explain.answer.result


def timeless(result):
    return msgspec.structs.replace(result, seconds=0)


def test_build_a_state_ask_and_watch_the_tree_grow(in_window):
    async def scenario(user):
        explain, policy = user.window.explain, user.inquiry.policy
        use(user, ERASE, 2)
        use(user, AGENT, 10)
        assert board_text(user) == "....D/..W../A.W../..W../..T.."
        assert user.inquiry.policy != policy
        drawn = set()
        ask(user, SHOOT)
        while explain.answer.result is None:
            await asyncio.sleep(0.005)
            if (replay := user.inquiry.playback.replay) and explain.watch.tree.drawing:
                drawn.add((replay.nodes, len(explain.watch.tree.drawing.nodes)))
        assert len({nodes for nodes, _ in drawn}) > 3 and len({shown for _, shown in drawn}) > 1
        await user.idle()
        methods = ["raccer", "ganterfactual", "prototype"]
        expected = raccer.explain(
            user.stage.world, user.stage.agent, board_text(user), SHOOT, methods
        )
        shown = [card.result for card in (explain.answer, *explain.rivals)]
        assert list(map(timeless, shown)) == list(map(timeless, expected.results))
        assert (shown[0].actions, shown[0].uncertainty) == ((UP, UP), pytest.approx(1 - 0.8**2))

    in_window(scenario)


def test_dragging_refusals_and_undo(in_window):
    async def scenario(user):
        build, start = user.window.explain.build, board_text(user)
        user.drag(build.board, *map(build.board.cell_centre, (4, 9, 14)))
        assert board_text(user) == "..T../A.W../..W.D/..W../..T.."
        for tool, cell, reason in (
            (TREE, 0, "middle column"),
            (AGENT, 7, "in the way"),
            (ERASE, 5, "needs it"),
        ):
            use(user, tool, cell)
            assert reason in build.hint.text()
        user.drag(build.board, *map(build.board.cell_centre, (7, 12, 17)))
        assert board_text(user) == "..T../A..../....D/...../..T.."
        user.click(build.undo)
        user.press(build.board, KEY.Key_Z, CONTROL)
        assert board_text(user) == start
        user.click(build.redo)
        assert board_text(user) == "..T../A.W../..W.D/..W../..T.."

    in_window(scenario)


def test_everything_by_keyboard(in_window):
    async def scenario(user):
        explain = user.window.explain
        board, bars, tree = explain.build.board, explain.ask.bars, explain.watch.tree
        for key in (
            KEY.Key_Right,
            KEY.Key_Return,
            KEY.Key_Right,
            KEY.Key_Delete,
            KEY.Key_3,
            KEY.Key_Space,
        ):
            user.press(board, key)
        assert board_text(user) == ".AT.D/..W../..W../..W../..T.."
        while user.inquiry.target != SHOOT:
            user.press(bars, KEY.Key_Down)
        user.press(bars, KEY.Key_Return)
        await user.idle()
        assert explain.answer.result.actions == (CHOP,)
        for key in (KEY.Key_Right, KEY.Key_Right, KEY.Key_Down):
            user.press(tree, key)
        assert user.inquiry.playback.replay.tree.actions(explain.watch.inspector.node) == (DOWN,)

    in_window(scenario)


def test_an_edit_cancels_the_search_and_nothing_stale_shows(in_window):
    async def scenario(user):
        user.inquiry.configure("raccer", raccer.Settings(iterations=20_000))
        ask(user, DOWN)
        await user.until(lambda: user.inquiry.playback.replay)
        tree = user.inquiry.playback.replay.tree
        use(user, ERASE, 2)
        await user.idle()
        await asyncio.sleep(0.1)
        assert len(tree.log) < 20_000
        assert (user.inquiry.results, user.inquiry.playback.replay) == ({}, None)
        ask(user, DOWN)
        user.click(user.window.explain.ask.explain)
        await user.idle()
        assert user.window.explain.answer.result is None

    in_window(scenario)


def test_stepping_is_narrated_with_the_real_numbers(in_window):
    async def scenario(user):
        result = await answered(user, board_text(user), SHOOT)
        watch, replay = user.window.explain.watch, user.inquiry.playback.replay
        names = user.stage.world.action_names
        user.click(watch.timeline, QPointF(0, 10))
        assert (replay.step, replay.nodes) == (0, 1)
        for _ in range(5):
            user.click(watch.transport.forward)
        told = narrate(replay, names, SHOOT)
        # After one iteration N = 2 and each N(a) = 1, so each bonus is 0.7·√(ln 2).
        assert (replay.phase, {row[3] for row in told.rows}) == (Phase.SELECT, {"0.58"})
        assert told.rows[told.lit_row][0] == names[user.inquiry.chosen]
        user.click(watch.transport.better)
        assert f"{replay.tree.terms(replay.best).loss:.3f}" in narrate(replay, names, SHOOT).text
        user.click(watch.transport.back)
        assert (replay.phase, replay.best) == (Phase.EXPAND, None)
        user.press(watch.timeline, KEY.Key_End)
        assert replay.tree.terms(replay.best).loss == result.loss
        for method in ("raccer", "exact"):
            user.inquiry.configure(method, raccer.Settings(iterations=30))
            await user.idle()
            user.inquiry.playback.seek(0)
            while not user.inquiry.playback.at_end:
                user.press(watch.timeline, KEY.Key_Right)
                assert narrate(user.inquiry.playback.replay, names, SHOOT).text
                watch.repaint()

    in_window(scenario)


def test_hover_open_and_zoom(in_window):
    async def scenario(user):
        await answered(user, "....D/A..../..W../...../..T..", CHOP)
        watch, replay = user.window.explain.watch, user.inquiry.playback.replay
        view = watch.tree
        view.repaint()
        places = dict(view.drawing.nodes)
        folded = next(
            n
            for n in places
            if replay.descendants[n]
            and replay.tree.edge_nodes[replay.tree.node_edges[n][0]][0] not in places
            and n not in replay.tree.path(replay.best)
        )
        user.hover(view.viewport(), places[folded])
        assert watch.inspector.node == folded
        user.inquiry.playback.seek(40, pause=False)
        user.inquiry.playback.toggle()
        view.viewport().repaint()
        assert view.drawing.nodes.items() <= places.items(), "nodes keep their places as it grows"
        user.inquiry.playback.skip_to_end()
        view.viewport().repaint()
        user.click(view.viewport(), places[folded])
        view.viewport().repaint()
        assert any(node and replay.tree.parent(node) == folded for node in view.drawing.nodes)
        user.press(view, KEY.Key_Plus)
        assert view.box.viewRect().width() == pytest.approx(0.8)

    in_window(scenario)


def test_verdicts_and_impossible_targets(in_window):
    async def scenario(user):
        card = user.window.explain.answer
        await user.idle()
        assert "none of the 688 states" in user.inquiry.impossible[LEFT]
        assert not user.inquiry.asked and list(user.inquiry.impossible) == [LEFT]
        await answered(user, board_text(user), SHOOT)
        assert card.ruling.kind == "best" and not card.better.isVisible()
        await answered(user, board_text(user), LEFT)
        assert (card.result.status, card.ruling.kind) == ("not-found", "impossible")
        first = await answered(user, "....D/..W../..W../.AW../..T..", SHOOT)
        user.click(card.better)
        await user.idle()
        assert card.result.proved and card.result.loss < first.loss
        assert user.inquiry.playback.replay.tree.method == "exact"

    in_window(scenario)


def test_alternatives_weights_and_risk(in_window):
    async def scenario(user):
        watch, card = user.window.explain.watch, user.window.explain.answer
        result = await answered(user, "....D/..W../A.W../..W../..T..", SHOOT)
        user.click(watch.tabs, watch.tabs.tabRect(2).center())
        for _ in range(12):
            user.click(watch.trial.try_it)
            played = user.stage.agent.action(user.stage.world, card.run.path[-1])
            assert card.run.caption.startswith("✓") == (played == SHOOT)
        assert watch.trial.tally.text().endswith("of 12")
        user.click(watch.tabs, watch.tabs.tabRect(1).center())
        watch.alternatives.repaint()
        user.hover(watch.alternatives, watch.alternatives.row_area(1).center())
        assert card.run.actions == result.alternatives[0].actions
        user.press(watch.weights.sliders[2], KEY.Key_End)
        await user.idle()
        assert user.inquiry.settings.weights == (1, 1, 5)
        assert card.result.uncertainty < result.uncertainty

    in_window(scenario)


def test_settings_tooltips_and_bad_input(in_window, tmp_path):
    async def scenario(user):
        explain, form = user.window.explain, user.window.explain.ask.settings
        user.click(explain.ask.open_settings)
        user.type(form.whole["iterations"], "12")
        assert user.inquiry.settings.iterations == 12
        for field in form.weights:
            user.type(field, "0")
        assert "above 0" in form.message.text()
        form.hide()
        spot = QPoint(20, explain.metrics.height() * 15 // 18)
        QApplication.sendEvent(explain.metrics, QHelpEvent(QEvent.Type.ToolTip, spot, spot))
        assert "chance that the actions fail" in QToolTip.text()
        QToolTip.hideText()
        (bad := tmp_path / "agent.zip").write_text("not a zip")
        user.pick(user.window.selectors.agents, "Open a file")
        user.choose_file(bad)
        await user.idle()
        assert "agent.zip" in user.message and user.stage.agent.name == "careful"

    in_window(scenario)


def test_a_fault_in_a_job_is_shown_with_details_and_the_window_lives_on(in_window, monkeypatch):
    def broken(*_, **__):
        yield 1 / 0

    async def scenario(user):
        with monkeypatch.context() as patch:
            patch.setattr(inquiry_module, "answering", broken)
            assert (await answered(user, board_text(user), SHOOT)).status == "error"
        user.click(user.window.notice.copy)
        assert "ZeroDivisionError" in user.message
        assert "in broken" in QGuiApplication.clipboard().text()
        user.faults.clear()
        assert (await answered(user, board_text(user), SHOOT)).status == "found"

    in_window(scenario)


CLOSE_IN_MID_SEARCH = """
import sys
from raccer_explorer.cli import main
from raccer_explorer.window.main_window import MainWindow

original = MainWindow.paintEvent

def paint(window, event):
    MainWindow.paintEvent = original
    print("torch" in sys.modules)
    playback = window.app.inquiry.playback
    playback.replaced.connect(lambda: playback.replay and trees.append(playback.replay.tree))
    playback.replaced.connect(window.close)

trees = []
MainWindow.paintEvent = paint
try:
    main(["--iterations", "20000", "--target", "down"])
finally:
    print(len(trees[0].log))
"""


def test_it_paints_before_torch_and_closes_cleanly_in_mid_search():
    done = subprocess.run(
        [sys.executable, "-c", CLOSE_IN_MID_SEARCH], capture_output=True, text=True, timeout=120
    )
    torch_imported, *_, iterations = done.stdout.split()
    assert (done.returncode, torch_imported, "Traceback" in done.stderr) == (0, "False", False)
    assert int(iterations) < 20_000
