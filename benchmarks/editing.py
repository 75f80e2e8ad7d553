"""The time from an edit of the board to the new path on screen, in the real window.

python benchmarks/editing.py [--drags N]

The pointer drags a piece from cell to cell while a question stands. Edits after which the agent
plays the action need no search, and are left out. Each drag starts once the window is idle, by when
it has listed the graphs of the piece's other cells. The baseline is the same search with no window,
and with nothing listed ahead. On a busy machine, read the processor time.
Set QT_QPA_PLATFORM=offscreen where there is no display.
"""

import argparse
import asyncio
import os
import tempfile
import time
from functools import partial
from statistics import median, quantiles

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtTest import QTest

import raccer
from raccer.text.metrics import table_text
from raccer_explorer.window.application import run_window

DRAGS = (
    ("gridworld", "careful", ("agent", "dragon")),
    ("frozen-lake", "trained", ("agent", "goal")),
)
MOVES_IN_A_DRAG = 6
SECONDS_IN_A_CELL = 0.12
HEADER = ["World", "Dragged", "Edits", "Median ms", "90% ms", "Processor ms", "Search alone ms"]


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


class Frames(QObject):
    """Watches the paints of the leading card."""

    def __init__(self, card, stage, inquiry):
        super().__init__()
        self.stage, self.inquiry = stage, inquiry
        self.answered, self.blank = asyncio.Event(), 0
        self.shown_at, self.watching = clocks(), False
        card.cover.installEventFilter(self)

    def eventFilter(self, _, event):
        if event.type() == QEvent.Type.Paint:
            held = self.inquiry.answer()
            self.blank += self.watching and held.shown is None
            if held.current is not None and held.current.question.state == self.stage.state:
                # The window's widgets are painted in one pass, which has ended when this fires.
                QTimer.singleShot(0, partial(self.note_frame, self.stage.state))
        return False

    def note_frame(self, state):
        if state == self.stage.state and not self.answered.is_set():
            self.shown_at = clocks()
            self.answered.set()


async def drag(window, frames, kind, rng):
    """The wall and processor seconds until each new answer showed, and the states it was for."""
    stage, board = window.app.stage, window.explain.build.board
    world, waits, states = stage.world, [], []

    def point(cell):
        return (board.cell_centre(cell) * board.magnification).toPoint()

    pointer = next(cell for cell, other in world.pieces(stage.state) if other == kind)
    QTest.mousePress(board, Qt.MouseButton.LeftButton, pos=point(pointer))
    for _ in range(MOVES_IN_A_DRAG):
        before, pointer = stage.state, world.neighbour(pointer, rng.integers(4))
        frames.answered.clear()
        started = clocks()
        QTest.mouseMove(board, point(pointer))
        if stage.state != before:
            await frames.answered.wait()
            if window.explain.answer.result.status != "already":
                waits.append(frames.shown_at - started)
                states.append(stage.state)
            await asyncio.sleep(max(0, started[0] + SECONDS_IN_A_CELL - time.perf_counter()))
    QTest.mouseRelease(board, Qt.MouseButton.LeftButton, pos=point(pointer))
    return waits, states


async def idle(window):
    while window.app.jobs.busy():
        await asyncio.sleep(0.02)
    await asyncio.sleep(0.03)


def searches_alone(world, agent_name, start, states, target):
    agent, seconds = raccer.load_agent(agent_name, world), []
    raccer.explain(world, agent, start, target)
    for state in states:
        started = time.perf_counter()
        raccer.explain(world, agent, state, target)
        seconds.append(time.perf_counter() - started)
    return seconds


async def measure_piece(window, frames, world, agent_name, kind, drags):
    """Each drag has a random state and a random question of its own."""
    app, rng, waits, alone = window.app, np.random.default_rng(0), [], []
    for _ in range(drags):
        agent, state = raccer.load_agent(agent_name, world), world.start(rng)
        others = [a for a in range(len(world.action_names)) if a != agent.action(world, state)]
        target = int(rng.choice(others))
        app.stage.select(world, agent, state)
        window.inquiry.set_target(target)
        window.inquiry.ask(instant=True)
        await idle(window)
        frames.watching = True
        seconds, states = await drag(window, frames, kind, rng)
        await idle(window)
        frames.watching = False
        waits += seconds
        alone += searches_alone(world, agent_name, state, states, target)
    return waits, alone


async def measure(window, drags):
    frames, rows = Frames(window.explain.answer, window.app.stage, window.inquiry), [HEADER]

    def add_row(name, kind, waits, alone):
        wall, processor = np.transpose(waits)
        times = median(wall), quantiles(wall, n=10)[-1], median(processor), median(alone)
        rows.append([name, kind, str(len(waits)), *(f"{1000 * each:.0f}" for each in times)])

    try:
        for name, agent_name, kinds in DRAGS:
            world, all_waits, all_alone = raccer.load_world(name), [], []
            for kind in kinds:
                waits, alone = await measure_piece(window, frames, world, agent_name, kind, drags)
                add_row(name, kind, waits, alone)
                all_waits += waits
                all_alone += alone
            add_row(name, "either", all_waits, all_alone)
        print(table_text(rows, "markdown"))
        print(f"Frames in which the answer's card was blank: {frames.blank}")
    finally:
        window.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--drags", type=int, default=6, help="for each kind of piece")
    drags, tasks = parser.parse_args().drags, []
    with tempfile.TemporaryDirectory() as home:
        os.environ["RACCER_HOME"] = home
        world = raccer.load_world("gridworld")
        selection = world, None, world.start(np.random.default_rng(0))
        run_window(
            selection, lambda window: tasks.append(asyncio.ensure_future(measure(window, drags)))
        )
    tasks[0].result()


if __name__ == "__main__":
    main()
