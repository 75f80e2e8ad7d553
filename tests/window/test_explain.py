"""Building a state and asking about it, through real clicks and keys."""

import asyncio
import subprocess
import sys
import time
from unittest import mock

import pytest
from msgspec.structs import replace
from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

import raccer
from asking import (
    AGENT,
    CHOP,
    DOWN,
    ERASE,
    LEFT,
    RISKY,
    SHOOT,
    TREE,
    UP,
    answered,
    ask,
    board_text,
    column,
    headline,
    timeless,
    use,
)
from raccer.api.explaining import second_opinion_for
from raccer.core.jobs import Progress
from raccer.core.settings import SETTINGS
from raccer_explorer.explain import inquiry, searches
from raccer_explorer.explain.inquiry import BEFORE
from raccer_explorer.export.dialog import ExportDialog
from raccer_explorer.paint.board import Grid
from raccer_explorer.shell import jobs

KEY, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier
quick = pytest.mark.usefixtures("no_training")


def board_widths(explain):
    """Of the boards that the cards in view draw, in pixels."""
    grids = []
    with mock.patch.object(Grid, "draw_ground", lambda grid, _: grids.append(grid)):
        for card in explain.answers.shown_cards():
            assert card.visibleRegion().boundingRect() == card.rect()
            card.canvas.grab()
    return [grid.area.width() for grid in grids]


def test_one_still_tells_the_game_the_question_the_answer_and_the_risk(in_window):
    async def scenario(user):
        explain, stage = user.window.explain, user.stage
        use(user, ERASE, 2)
        use(user, AGENT, 10)
        assert board_text(user) == RISKY
        await ask(user, SHOOT)
        await user.idle()
        assert "Shoot the dragon" in explain.build.rules
        assert headline(user) == (
            "careful plays UP. Why not SHOOT? "
            "It would after UP ×2, unless a tree grows between it and the dragon (36%)."
        )
        assert explain.answer.scene().journey.may_grow == (2,)
        methods = ["raccer", "ganterfactual", "prototype"]
        expected = raccer.explain(stage.world, stage.agent, RISKY, SHOOT, methods)
        shown = [card.result for card in (explain.answer, *explain.rivals)]
        assert list(map(timeless, shown)) == list(map(timeless, expected.results))
        plain = column(explain.answers.metrics, 0)
        assert (plain["Actions"], plain["Certainty"], plain["Cells changed"]) == (
            "2",
            "64%",
            "2",
        )

        # The GAN moves the dragon: a legal board, to which no path leads.
        assert explain.rivals[0].mark()[0] == "✕ cannot be reached"
        metrics, tabs = explain.answers.metrics, explain.watch.tabs
        assert column(metrics, 1)["Actions"] == "no way"
        user.click(tabs, tabs.tabRect(2).center())
        user.click(explain.answers.unfold)
        await asyncio.sleep(0.02)
        rows = metrics.rows()
        assert (rows[1].label, rows[1].texts[1]) == ("Legal (realistic)", "yes")
        assert "no way to it" in rows[1].meaning and len(rows) == 8
        assert explain.answers.geometry().top() > explain.watch.geometry().bottom()
        assert explain.answer.isVisible() and not explain.rivals[0].isVisible()
        user.press(explain.answers.unfold, KEY.Key_Escape)
        assert len(metrics.rows()) == 5 and explain.rivals[0].isVisible()

        # Four cards leave each board its room, and fewer take that of the closed ones.
        use(user, TREE, 2)
        await user.idle()
        before = explain.answers.others[BEFORE]
        assert before.isVisible() and before.scene().journey.actions == (UP, UP)
        assert column(metrics, 1)["Loss"] == plain["Loss"] != column(metrics, 0)["Loss"]
        assert len(narrow := board_widths(explain)) == 4 and min(narrow) >= 140
        for card in (before, explain.rivals[1]):
            user.click(card.close_button)
        await asyncio.sleep(0.02)
        assert len(wide := board_widths(explain)) == 2 and min(wide) > max(narrow)
        assert "prototype" not in [result.method for result in user.inquiry.explanation().results]
        user.click(explain.answers.reopen["prototype"])
        await user.idle()
        assert explain.rivals[1].isVisible() and explain.rivals[1].result.method == "prototype"

    in_window(scenario)


def test_a_fifth_card_waits_behind_a_button_so_that_nothing_scrolls(in_window):
    async def scenario(user):
        explain, answers = user.window.explain, user.window.explain.answers

        async def in_view():
            await asyncio.sleep(0.05)
            assert min(board_widths(explain)) >= 140
            return [card.method for card in answers.shown_cards()]

        await answered(user, RISKY, SHOOT)
        await answered(user, "....D/..W../..W../.AW../..T..", SHOOT)
        assert await in_view() == ["raccer", "exact", BEFORE, "ganterfactual"]
        result = user.inquiry.results["prototype"]
        assert answers.metrics.table().header[-1].text == "Prototype"
        user.click(answers.reopen["prototype"])
        assert await in_view() == ["raccer", "exact", BEFORE, "prototype"]
        assert list(answers.reopen) == ["ganterfactual"]
        assert user.inquiry.results["prototype"] is result
        user.window.resize(1480, 720)
        assert len(await in_view()) == 5 and not answers.reopen

    in_window(scenario)


class Frames(QObject):
    """What each paint of the leading card had to show."""

    def __init__(self, user):
        super().__init__()
        self.user, self.seen = user, []
        user.window.explain.answer.cover.installEventFilter(self)

    def eventFilter(self, _, event):
        if event.type() == QEvent.Type.Paint:
            scene = self.user.window.explain.answer.scene()
            self.seen.append((scene is not None, self.user.inquiry.playback.replay is not None))
        return False


@quick
def test_the_answer_follows_a_drag_without_a_blank_frame(in_window, monkeypatch):
    monkeypatch.setattr(jobs, "DIM_MS", 60_000)

    async def scenario(user):
        await answered(user, RISKY, SHOOT)
        board, stage, frames = user.window.explain.build.board, user.stage, Frames(user)
        QTest.mousePress(board, Qt.MouseButton.LeftButton, pos=board.cell_centre(10).toPoint())
        for cell in (15, 10, 5):
            user.hover(board, board.cell_centre(cell))
            assert user.window.explain.answer.result is None and not user.inquiry.results
            await user.idle()
            [expected] = raccer.explain(stage.world, stage.agent, stage.state, SHOOT).results
            assert timeless(user.window.explain.answer.result) == timeless(expected)
            assert user.inquiry.playback.at_end
            assert user.inquiry.playback.replay.tree.state(0) == stage.state
        assert set(frames.seen) == {(True, True)}
        user.hover(board, board.cell_centre(0))
        await user.idle()
        assert headline(user).startswith("careful plays SHOOT. That is the action you asked")
        user.hover(board, board.cell_centre(5))
        QTest.mouseRelease(board, Qt.MouseButton.LeftButton, pos=board.cell_centre(5).toPoint())
        await user.idle()
        assert "Why not SHOOT? It would after UP, unless" in headline(user)

    in_window(scenario)


@quick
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
            assert reason in build.message and build.board.refused_cell == cell
        user.drag(build.board, *map(build.board.cell_centre, (7, 12, 17)))
        assert board_text(user) == "..T../A..../....D/...../..T.."
        user.click(build.undo)
        user.press(build.board, KEY.Key_Z, CONTROL)
        assert board_text(user) == start
        user.click(build.redo)
        assert board_text(user) == "..T../A.W../..W.D/..W../..T.."

    in_window(scenario)


@quick
def test_a_refusal_goes_with_the_next_question_tab_or_key(in_window):
    async def scenario(user):
        explain = user.window.explain
        build, tabs = explain.build, explain.watch.tabs
        for next_move in (
            lambda: user.inquiry.ask(instant=True),
            lambda: user.click(tabs, tabs.tabRect(1).center()),
            lambda: user.press(user.window, KEY.Key_Control),
            build.hide,
        ):
            use(user, TREE, 0)
            assert build.message and build.board.refused_cell == 0
            next_move()
            assert (build.message, build.board.refused_cell) == ("", None)

    in_window(scenario)


@quick
def test_a_click_that_can_only_move_ice_shows_where_it_came_from(in_window):
    async def scenario(user):
        world, build = raccer.load_world("frozen-lake"), user.window.explain.build
        user.stage.select(world, None, world.read_state("0 24 3 7 11 17 20"))
        await user.idle()
        use(user, world.tools.index("ice"), 4)
        assert board_text(user) == "0 24 4 7 11 17 20" and build.board.moved == (3, 4)
        assert build.message == "There are always 5 cells of ice, so one moved here."
        user.drag(build.board, *map(build.board.cell_centre, (4, 9)))
        assert (build.message, build.board.moved) == ("", None)

    in_window(scenario)


@quick
def test_a_drawn_lake_is_answered_after_each_stroke_beside_the_answer_before(in_window):
    async def scenario(user):
        explain, stage = user.window.explain, user.stage
        world = raccer.load_world(
            "FrozenLake-v1", desc=["SFFF"] + ["FFFF"] * 2 + ["FFFG"], is_slippery=False
        )
        user.inquiry.configure("raccer", raccer.Settings(max_actions=5, iterations=60))
        stage.select(world, raccer.load_agent("optimal", world), (0,))
        await ask(user, world.read_action("right"))
        await user.idle()
        first, board = explain.answer.result, explain.build.board
        QTest.mousePress(board, Qt.MouseButton.LeftButton, pos=board.cell_centre(8).toPoint())
        for cell in (9, 10):
            await user.idle()
            user.hover(board, board.cell_centre(cell))
        QTest.mouseRelease(board, Qt.MouseButton.LeftButton, pos=board.cell_centre(10).toPoint())
        await user.idle()
        before = explain.answers.others[BEFORE]
        assert list(stage.map) == ["SFFF", "FFFF", "HHHF", "FFFG"]
        assert before.isVisible() and (before.answer.world, before.answer.result) == (world, first)
        second = explain.answer.result
        assert second.actions != first.actions
        user.click(explain.build.lake.slippery, QPointF(8, 8))
        await user.idle()
        assert before.answer.result is second and explain.answer.result not in (None, second)
        user.click(explain.build.lake.larger)
        await user.idle()
        user.window.grab()
        assert (before.answer.world.rows, explain.answer.answer.world.rows) == (4, 5)
        for _ in range(3):
            user.click(explain.build.undo)
        assert stage.world is world
        await ask(user, world.read_action("up"))
        await user.idle()
        assert not before.isVisible()

    in_window(scenario)


@quick
def test_terms_are_explained_where_they_stand_and_the_growing_tree_is_one_click(in_window):
    async def scenario(user):
        explain = user.window.explain
        await answered(user, RISKY, SHOOT)
        user.inquiry.playback.seek(4 * 5 + 1)

        def meanings(canvas):
            found = (
                canvas.meaning_at(QPointF(x, y))
                for x in range(30, canvas.width(), 90)
                for y in range(8, canvas.height(), 14)
            )
            return " ".join(found)

        assert "Counterfactual: A state in which" in meanings(explain.headline)
        beside_the_tree = meanings(explain.watch.inspector)
        assert "Bonus: What makes" in beside_the_tree and "Select: Walk" in beside_the_tree
        user.click(explain.watch.export)
        dialog = user.dialog(ExportDialog)
        await user.until(lambda: dialog.figure)
        assert len(dialog.figure.frames) > 20 and dialog.file.formats.currentText() == "GIF"
        dialog.close()

    in_window(scenario)


def test_stopped_training_offers_to_go_on(in_window, monkeypatch):
    def endless(*_):
        while True:
            time.sleep(0.005)
            yield Progress("Training", 0, 1)

    monkeypatch.setattr(searches, "stored_model", lambda *_: None)
    monkeypatch.setattr(searches, "train_model", endless)
    monkeypatch.setattr(searches, "after_torch", lambda job: job)

    async def scenario(user):
        explain, training = user.window.explain, user.inquiry.training
        await ask(user, SHOOT)
        await user.until(lambda: len(training.progress) == 2 and user.inquiry.decided)
        gan, prototype = explain.rivals[-2:]
        user.click(prototype.close_button)
        assert list(training.progress) == ["ganterfactual"]
        user.press(explain.ask.bars, KEY.Key_Escape)
        assert not training.progress and gan.cover.next_step.text() == "Train it"
        user.click(gan.cover.next_step)
        assert list(training.progress) == ["ganterfactual"] and gan.cover.next_step.isHidden()

        # Each change of the rules brings another agent, which may not be the last.
        user.window.opener.choose_world("gridworld", {"tree_regrowth": 0.1})
        await user.until(lambda: user.stage.revised and gan.cover.next_step.isVisible())
        assert not training.progress and gan.cover.next_step.text() == "Train it"
        user.click(gan.cover.next_step)
        assert list(training.progress) == ["ganterfactual"]

    in_window(scenario)


@quick
def test_everything_by_keyboard(in_window):
    async def scenario(user):
        explain = user.window.explain
        board, bars = explain.build.board, explain.ask.bars
        for key in ("Right", "Return", "Right", "Delete", "3", "Space"):
            user.press(board, getattr(KEY, f"Key_{key}"))
        assert board_text(user) == ".AT.D/..W../..W../..W../..T.."
        await user.idle()
        for _ in range(6):
            user.press(bars, KEY.Key_Down)
            if user.inquiry.target == SHOOT:
                break
        await user.idle()
        assert explain.answer.result.actions == (CHOP,)

    in_window(scenario)


@quick
def test_an_empty_card_offers_the_question_and_a_long_search_can_be_stopped(in_window):
    async def scenario(user):
        explain = user.window.explain
        user.inquiry.configure("raccer", raccer.Settings(iterations=20_000))
        await user.idle()
        assert headline(user).startswith("careful plays RIGHT. Click another action")
        offer = explain.answer.cover.next_step
        assert offer.text() == f"Why not {user.stage.world.action_names[user.inquiry.target]}?"
        user.click(offer)
        await user.until(lambda: user.inquiry.playback.replay)
        tree = user.inquiry.playback.replay.tree
        user.press(explain.ask.bars, KEY.Key_Escape)
        await user.idle()
        await asyncio.sleep(0.05)
        assert len(tree.log) < 20_000 and offer.isVisible()
        assert (user.inquiry.results, user.inquiry.playback.replay) == ({}, None)

    in_window(scenario)


@quick
def test_an_impossible_action_keeps_its_bar_and_says_why(in_window):
    async def scenario(user):
        explain = user.window.explain
        await user.idle()
        rows = explain.ask.bars.rows()
        assert [action for action, row in enumerate(rows) if row.note] == [LEFT]
        assert rows[LEFT].note == "no path makes this its choice" and rows[LEFT].share > 0.05
        assert "none of the 688 states" in explain.ask.bars.meaning(LEFT)
        await answered(user, board_text(user), LEFT)
        assert "No path of up to 20 actions" in headline(user)
        assert explain.answer.message()[0] == "Impossible" and explain.rivals == []
        use(user, ERASE, 2)
        await user.idle()
        assert explain.answers.others[BEFORE].scene().title == "Impossible"

    in_window(scenario)


@quick
def test_a_failed_search_that_awaits_its_second_opinion_is_no_answer_before_an_edit(
    in_window, monkeypatch
):
    def choosing(*_):
        while True:
            time.sleep(0.005)
            yield Progress("Choosing", 0, 1)

    async def scenario(user):
        monkeypatch.setattr(inquiry, "second_opinion_for", choosing)
        await ask(user, LEFT)
        await user.until(lambda: user.inquiry.revealed)
        assert user.inquiry.results["raccer"].status == "not-found"
        monkeypatch.setattr(inquiry, "second_opinion_for", second_opinion_for)
        use(user, ERASE, 2)
        await user.idle()
        assert BEFORE not in user.inquiry.shown_cards

    in_window(scenario)


@quick
def test_a_better_answer_stands_beside_the_first_with_its_gain(in_window):
    async def scenario(user):
        explain = user.window.explain
        user.inquiry.show_card(BEFORE, False)
        await answered(user, RISKY, SHOOT)
        assert explain.answer.mark()[0] == "✓ proved best" and explain.rivals == []
        first = await answered(user, "....D/..W../..W../.AW../..T..", SHOOT)
        [better] = explain.rivals
        assert explain.answer.result.method == "raccer" and better.isVisible()
        assert (len(first.actions), len(better.result.actions)) == (5, 4)
        assert better.mark()[0] == f"✓ best: loss −{first.loss - better.result.loss:.2f}"
        assert better.scene().caption == "is 1 action shorter."
        assert explain.answers.metrics.rows()[0].texts == ("5", "4")
        await answered(user, RISKY, SHOOT)
        assert not better.isVisible()

    in_window(scenario)


@quick
def test_alternatives_weights_and_risk(in_window):
    async def scenario(user):
        watch, card = user.window.explain.watch, user.window.explain.answer
        result = await answered(user, RISKY, SHOOT)
        user.click(watch.tabs, watch.tabs.tabRect(2).center())
        for _ in range(12):
            user.click(watch.trial.try_it)
            await user.idle()
            played = user.stage.agent.action(user.stage.world, card.run.path[-1])
            assert card.run.caption.startswith("✓") == (played == SHOOT)
        assert watch.trial.tally.text().endswith("of 12")
        user.click(watch.tabs, watch.tabs.tabRect(1).center())
        user.hover(watch.alternatives, watch.alternatives.row_area(1).center())
        assert card.run.actions == result.alternatives[0].actions
        chart, other = watch.alternatives.chart, result.alternatives[0]
        user.hover(watch.alternatives, watch.alternatives.row_area(0).center())
        await user.until(lambda: chart.graphics)
        at = chart.place_of(len(other.actions), 100 * (1 - other.uncertainty))
        user.hover(chart.graphics.viewport(), at)
        assert card.run.actions == other.actions
        user.press(watch.weights.sliders[2], KEY.Key_End)
        await user.idle()
        assert user.inquiry.settings.weights == (1, 1, 5)
        assert card.result.uncertainty < result.uncertainty

    in_window(scenario)


@quick
def test_editing_one_setting_leaves_every_other_as_it_was(in_window):
    async def scenario(user):
        exact = {"min_certainty": 0.995, "weights": (0.125, 1, 1), "temperature": 0.0375}
        user.inquiry.configure("raccer", raccer.Settings(**exact))
        user.click(user.window.explain.ask.open_settings)
        form = user.window.explain.ask.settings
        *weights, certainty = user.window.explain.watch.weights.fields
        assert {*form.fields, "weights", "min_certainty"} == set(SETTINGS)
        assert "weights" not in form.fields
        assert (weights[0].text(), certainty.text()) == ("0.125", "99.5%")
        user.type(form.fields["iterations"], "1,200")
        user.type(form.fields["seconds"], "2,5")
        assert user.inquiry.settings == raccer.Settings(**exact, iterations=1200, seconds=2.5)
        kept = user.inquiry.settings
        for name, text, reason in (
            ("temperature", "nan", "must be a number"),
            ("seed", "seven", "whole number"),
        ):
            user.type(form.fields[name], text)
            assert reason in form.message.text() and user.inquiry.settings == kept
        form.hide()
        user.window.explain.watch.tabs.setCurrentIndex(1)
        for field, text in zip((*weights, certainty), ("0", "0", "0", "99.9%"), strict=True):
            user.type(field, text)
        user.type(weights[0], "many")
        assert user.inquiry.settings == replace(kept, weights=(0, 0, 1), min_certainty=0.999)
        assert [field.text() for field in weights] == ["0", "0", "1"]

    in_window(scenario)


@quick
def test_a_fault_in_a_job_is_shown_with_details_and_the_window_lives_on(in_window, monkeypatch):
    def broken(*_, **__):
        yield 1 / 0

    async def scenario(user):
        with monkeypatch.context() as patch:
            patch.setattr(searches, "answering", broken)
            assert (await answered(user, board_text(user), DOWN)).status == "error"
        user.click(user.window.notice.remedy)
        assert "ZeroDivisionError" in user.message
        assert "in broken" in QGuiApplication.clipboard().text()
        user.faults.clear()
        assert (await answered(user, RISKY, SHOOT)).actions == (UP, UP)

    in_window(scenario)


CLOSE_IN_MID_SEARCH = """
import sys
from raccer_explorer.cli import main
from raccer_explorer.shell.jobs import Jobs
from raccer_explorer.window.main_window import MainWindow

original = MainWindow.paintEvent

def paint(window, event):
    MainWindow.paintEvent = original
    print("torch" in sys.modules)
    playback = window.inquiry.playback
    playback.replaced.connect(lambda: playback.replay and trees.append(playback.replay.tree))
    playback.replaced.connect(window.close)

trees = []
MainWindow.paintEvent = paint
Jobs.close.__defaults__ = (60,)  # On a busy machine the window would give up on its jobs.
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
