"""The time from an edit of the board to the new path on screen, in the real window.

python benchmarks/editing.py [--edits N]

The pointer drags a piece from cell to cell while a question stands. The baseline is the same
search with no window. Set QT_QPA_PLATFORM=offscreen where there is no display.
"""

import argparse
import asyncio
import os
import random
import tempfile
import time
from statistics import median, quantiles

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtTest import QTest

import raccer
from raccer.reporting.metrics import table_text
from raccer_explorer.window.application import run_window

DRAGS = (
    ("gridworld", "careful", "..T.D/A.W../..W../..W../..T..", "SHOOT", ("agent", "dragon")),
    ("frozen-lake", "trained", "20 4 6 7 11 14 17", "DOWN", ("agent", "goal")),
)
SECONDS_IN_A_CELL = 0.12
HEADER = ["World", "Dragged", "Edits", "Median ms", "90% ms", "Search alone ms", "Blank frames"]


class Frames(QObject):
    """Watches the paints of the leading card."""

    def __init__(self, card, stage, inquiry):
        super().__init__()
        self.stage, self.inquiry = stage, inquiry
        self.answered, self.blank = asyncio.Event(), 0
        self.shown_at = 0.0
        card.canvas.installEventFilter(self)

    def eventFilter(self, _, event):
        if event.type() == QEvent.Type.Paint:
            held = self.inquiry.answer()
            self.blank += held.shown is None
            if held.current is not None and held.current.question.state == self.stage.state:
                # The window's widgets are painted in one pass, which has ended when this fires.
                QTimer.singleShot(0, self.note_frame)
        return False

    def note_frame(self):
        if not self.answered.is_set():
            self.shown_at = time.perf_counter()
            self.answered.set()


async def drag(window, frames, kind, edits):
    """The seconds until each new answer showed, and the states that it was for."""
    stage, board, rng = window.app.stage, window.explain.build.board, random.Random(0)
    world, waits, states = stage.world, [], []

    def point(cell):
        return (board.cell_centre(cell) * board.magnification).toPoint()

    def held_cell():
        return next(cell for cell, other in world.pieces(stage.state) if other == kind)

    pointer = held_cell()
    QTest.mousePress(board, Qt.MouseButton.LeftButton, pos=point(pointer))
    while len(waits) < edits:
        before, pointer = stage.state, world.neighbour(pointer, rng.randrange(4))
        frames.answered.clear()
        started = time.perf_counter()
        QTest.mouseMove(board, point(pointer))
        if stage.state != before:
            await frames.answered.wait()
            if window.explain.answer.result.status != "already":
                waits.append(frames.shown_at - started)
                states.append(stage.state)
            await asyncio.sleep(max(0, started + SECONDS_IN_A_CELL - time.perf_counter()))
    QTest.mouseRelease(board, Qt.MouseButton.LeftButton, pos=point(pointer))
    return waits, states


def searches_alone(world, agent_name, states, target):
    agent, seconds = raccer.load_agent(agent_name, world), []
    for state in states:
        started = time.perf_counter()
        raccer.explain(world, agent, state, target)
        seconds.append(time.perf_counter() - started)
    return seconds


async def measure(window, edits):
    app, rows = window.app, [HEADER]
    frames = Frames(window.explain.answer, app.stage, app.inquiry)

    async def idle():
        while app.jobs.busy():
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.05)

    try:
        for name, agent_name, start, target, kinds in DRAGS:
            world = raccer.load_world(name)
            for kind in kinds:
                agent = raccer.load_agent(agent_name, world)
                app.stage.select(world, agent, world.read_state(start))
                app.inquiry.set_target(world.read_action(target))
                app.inquiry.ask(instant=True)
                await idle()
                frames.blank = 0
                waits, states = await drag(window, frames, kind, edits)
                await idle()
                alone = searches_alone(world, agent_name, states, target)
                times = median(waits), quantiles(waits, n=10)[-1], median(alone)
                milliseconds = [f"{1000 * seconds:.0f}" for seconds in times]
                rows.append([name, kind, str(len(waits)), *milliseconds, str(frames.blank)])
        print(table_text(rows, "markdown"), end="")
    finally:
        window.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--edits", type=int, default=30, help="for each piece that is dragged")
    edits, tasks = parser.parse_args().edits, []
    with tempfile.TemporaryDirectory() as home:
        os.environ["RACCER_HOME"] = home
        world = raccer.load_world("gridworld")
        selection = world, None, world.read_state(DRAGS[0][2])
        run_window(
            selection, lambda window: tasks.append(asyncio.ensure_future(measure(window, edits)))
        )
    tasks[0].result()


if __name__ == "__main__":
    main()
