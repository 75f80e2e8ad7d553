from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from raccer.whynot.tree import PHASES, ROOT, Phase, Replay
from raccer_explorer.explain.tree import view as tree_view
from raccer_explorer.explain.tree.branches import Tip
from raccer_explorer.explain.tree.playback import Playback
from raccer_explorer.shell.jobs import Jobs
from raccer_explorer.shell.playhead import DEFAULT_SPEED, INSTANT
from trees import Corridor, searched

KEY = Qt.Key
RIGHT, DOWN, LEFT, UP, CHOP, SHOOT = range(6)
REGROWTH = "....D/..W../A.W../..W../..T.."


async def watching(user, board=REGROWTH, target=SHOOT):
    """The card, once the search has ended."""
    user.inquiry.playback.set_speed(INSTANT)
    user.stage.edit(user.stage.world.read_state(board))
    await user.until(lambda: user.inquiry.policy)
    user.inquiry.set_target(target)
    user.inquiry.ask(instant=True)
    await user.until(lambda: user.inquiry.revealed)
    await user.idle()
    watch = user.window.explain.watch
    watch.repaint()
    return watch


def test_stepping_shows_each_phase_beside_its_node(in_window):
    async def scenario(user):
        watch = await watching(user)
        replay, transport = user.inquiry.playback.replay, watch.transport
        assert watch.inspector.narration().node is None and transport.play.text() == "Replay"
        for phase in (*Phase, Phase.SELECT):
            user.click(transport.forward)
            watch.repaint()
            assert replay.phase == phase
            assert watch.tree.place_of(watch.inspector.narration().node) is not None
        assert replay.iteration_number == 2 and "√" in watch.inspector.narration().formula
        user.click(transport.back)
        assert replay.step == PHASES
        for _ in range(12):
            nodes = replay.nodes
            user.click(watch.expansion)
            assert replay.phase == Phase.SELECT and replay.nodes == nodes
            assert "bonus" in watch.inspector.narration().formula
            user.click(transport.forward)
            assert replay.phase == Phase.EXPAND and replay.nodes > nodes
        assert replay.iteration_number > 13
        for _ in range(3):
            iteration = replay.iteration_number
            user.click(watch.expansion)
            assert replay.iteration_number > iteration and replay.expands
        user.press(watch.timeline, KEY.Key_Home)
        user.press(watch.timeline, KEY.Key_B)
        told = watch.inspector.narration()
        assert told.rows[told.lit_row][-1] == f"{replay.best_loss:.2f}"
        user.drag(watch.timeline, QPointF(20, 10), QPointF(watch.timeline.width(), 10))
        assert user.inquiry.playback.at_end

    in_window(scenario)


def test_a_step_on_to_back_up_fills_in_its_numbers_one_by_one(in_window, monkeypatch):
    monkeypatch.setattr(tree_view, "CARRY_SECONDS", 0.1)

    async def scenario(user):
        watch = await watching(user)
        user.inquiry.playback.seek(6 * PHASES - 1)
        user.click(watch.transport.forward)

        def after():
            return [row[-1] for row in watch.inspector.narration().rows]

        assert after() == ["1.28", "", ""]
        await user.until(lambda: after() == ["1.28", "1.25", "1.24"])
        user.click(watch.transport.forward)
        watch.repaint()
        for fork in user.inquiry.playback.replay.iteration.path[:-1]:
            user.hover(watch.tree, watch.tree.place_of(fork))
            told = watch.inspector.narration()
            assert told.node == fork and "bonus" in told.formula

    in_window(scenario)


def test_hovering_describes_and_clicking_opens_a_folded_branch(in_window):
    async def scenario(user):
        watch = await watching(user)
        view, tree = watch.tree, user.inquiry.playback.replay.tree
        wedges = [b for b in view.drawing.branches if b.tip is Tip.WEDGE and "tree grew" in b.label]
        [node] = max(wedges, key=view.drawing.folded).nodes
        user.hover(view, view.place_of(node) + QPointF(12, 0))
        told = watch.inspector.narration()
        assert told.node == node and "chance: tree grew 20%" in told.facts
        user.click(view, view.place_of(node))
        view.repaint()
        assert node in view.drawing.boards
        assert any(tree.parent(b.nodes[0]) == node for b in view.drawing.branches)
        view.setFocus()
        user.press(view, KEY.Key_Escape)
        view.repaint()
        assert view.selected is None and node not in view.drawing.boards

    in_window(scenario)


def test_keys_walk_the_tree_and_the_wheel_opens_detail(in_window):
    async def scenario(user):
        watch = await watching(user)
        view, replay = watch.tree, user.inquiry.playback.replay
        view.setFocus()
        walked = []
        for key in (KEY.Key_Right,) * 3 + (KEY.Key_Left, KEY.Key_Down):
            user.press(view, key)
            view.repaint()
            walked.append(watch.inspector.node)
            assert view.place_of(view.selected) is not None
        best = replay.tree.path(replay.best)
        assert walked == [*best, best[1], best[1] + 1]
        user.press(view, KEY.Key_Escape)
        view.repaint()

        lines, at = len(view.drawing.branches), view.place_of(best[1])
        no_button, no_key = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
        turn = QPoint(), QPoint(0, 720), no_button, no_key, Qt.ScrollPhase.NoScrollPhase, False
        QApplication.sendEvent(view, QWheelEvent(at, view.mapToGlobal(at), *turn))
        view.repaint()
        assert len(view.drawing.branches) > 1.5 * lines
        assert (view.place_of(best[1]) - at).manhattanLength() < 1
        user.drag(view, QPointF(100, 20), QPointF(160, 20))
        assert abs(view.place_of(best[1]).x() - at.x() - 60) < 1 and view.selected is None
        user.click(watch.fit)
        view.repaint()
        assert len(view.drawing.branches) == lines and view.place_of(ROOT).x() > 0

    in_window(scenario)


def test_an_empty_panel_offers_the_next_step(in_window):
    async def scenario(user):
        watch = user.window.explain.watch
        user.inquiry.cancel()
        await user.until(watch.no_tree.next_step.isVisible)
        user.inquiry.playback.set_speed(INSTANT)
        user.click(watch.no_tree.next_step)
        assert user.inquiry.asked
        await watching(user)
        assert LEFT in user.inquiry.preferences.impossible.current
        user.inquiry.configure("exact", user.inquiry.settings)
        await watching(user, target=LEFT)
        assert user.inquiry.results["exact"].status == "impossible"
        before = user.stage.state
        user.click(watch.no_tree.next_step)
        await user.until(lambda: user.stage.state != before)

    in_window(scenario)


def test_the_first_iterations_play_slowly_and_the_rest_quickly(qapp):
    world = Corridor(("GO", "WAIT"))
    tree = searched(world, world.agent(3), (0, 0), 1).tree
    now = 0.0
    playback = Playback(Jobs())
    playback.set_speed(DEFAULT_SPEED)
    playback.show(Replay(tree))
    playback.finish()
    began = {}
    while playback.playing:
        now += 0.016
        playback.advance(0.016)
        began.setdefault(playback.replay.iteration_number, now)
    assert began[4] - began[1] > 1.2
    assert began[300] < 7


def test_a_zoomed_tree_keeps_the_node_of_each_step_in_view(in_window):
    async def scenario(user):
        watch = await watching(user)
        for _ in range(7):
            user.press(watch.tree, KEY.Key_Plus)
        user.inquiry.playback.seek(200 * PHASES)
        for _ in range(3 * PHASES):
            user.click(watch.transport.forward)
            watch.repaint()
            at = watch.tree.place_of(watch.inspector.narration().node)
            assert watch.tree.zoom > 5 and watch.tree.rect().contains(at.toPoint())

    in_window(scenario)
