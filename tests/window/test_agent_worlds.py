"""The Agent workspace with users' own worlds, agents and methods."""

import asyncio
import threading
import time

import numpy as np
import pytest
from PySide6.QtCore import Qt

import raccer
from agent_pages import export_all, turn_to
from asking import RISKY, SHOOT, UP, answered, column
from raccer.core.jobs import finish
from raccer.core.world import Outcome
from raccer.study import highlights
from raccer.whynot.registry import find_method
from raccer_explorer.export.files import Look, saving
from raccer_explorer.paint.layout import FigureOptions

pytestmark = pytest.mark.usefixtures("no_training")
BACK, WAIT, FORWARD = range(3)
METHODS = """
import raccer

def climb(*_):
    return ["UP", "UP"]

def teleport(*_):
    return raccer.At("A...D/..W../..W../..W../..T..")
"""


def tick_only(user, page, names):
    for name, box in page.methods.items():
        if box.isChecked() != (name in names):
            user.press(box, Qt.Key.Key_Space)


def test_own_methods_reach_cards_a_figure_the_scoreboard_and_an_evaluation(in_window, tmp_path):
    (tmp_path / "mine.py").write_text(METHODS)
    names = ["climb", "teleport"]
    sources = [f"{tmp_path / 'mine.py'}:{name}" for name in names]

    def a_figure_names_both(user):
        choice = user.window.workspace.figures()[0]
        ticked = [place for place, (_, is_ticked) in enumerate(choice.options) if is_ticked]
        figure = finish(choice.make(FigureOptions(ticked=ticked)))
        text = finish(saving(figure, tmp_path / "figure.svg", Look())).read_text()
        return all(name in text for name in names)

    async def scenario(user):
        explain, world, agent = user.window.explain, user.stage.world, user.stage.agent
        user.inquiry.catalogue.add(find_method(sources[0]))
        page = await turn_to(user, "Scoreboard")
        user.inquiry.catalogue.add(find_method(sources[1]))
        assert all(page.methods[name].isChecked() for name in names)
        tick_only(user, page, names)
        user.type(page.count, "2")
        user.click(page.waiting.next_step)
        await user.idle()
        rows = raccer.evaluate(world, agent, 2, sources)
        assert len(rows) == 2 * 5 * 2
        assert [(*row[:2], row.result.method, row.result.loss) for row in page.rows] == [
            (*row[:2], row.result.method, row.result.loss) for row in rows
        ]
        assert page.table()[0] == ["", *names]
        assert a_figure_names_both(user)
        user.pick(page.worst_of, "teleport")
        user.click(page.gallery, page.gallery.areas()[0].center())
        assert user.window.workspace is explain

        await answered(user, RISKY, SHOOT)
        await user.idle()
        await asyncio.sleep(0.02)
        climb, teleport = explain.rivals
        assert climb.isVisible() and climb.scene().journey.actions == (UP, UP)
        assert teleport.isVisible() and teleport.mark()[0] == "✓ can be reached"
        table = explain.answers.metrics
        assert [cell.text for cell in table.table().header[1:]] == ["RACCER", *names]
        assert column(table, 1)["Certainty"] == "64%"
        assert a_figure_names_both(user)

    in_window(scenario)


class Corridor(raccer.World):
    """It has no picture, lists no transitions, and notes the threads that call it."""

    name, action_names, field_names = "corridor", ("BACK", "WAIT", "FORWARD"), ("cell",)
    deterministic, time_limit = True, 30

    def __init__(self):
        self.callers = set()

    def called(self):
        self.callers.add(threading.current_thread())

    def start(self, rng):
        return (0,)

    def checked(self, numbers):
        return (int(numbers[0]),)

    def step(self, state, action, rng):
        self.called()
        return Outcome((max(0, state[0] + action - 1),), -1.0, False)

    def readings(self, state):
        self.called()
        return super().readings(state)

    def picture(self, state):
        self.called()

    @property
    def feature_ranges(self):
        self.called()
        return np.array([30.0])


def test_no_page_calls_a_users_world_or_agent_on_the_windows_thread(
    in_window, tmp_path, monkeypatch
):
    monkeypatch.setattr(highlights, "EPISODES", 2)

    async def scenario(user):
        world = Corridor()

        def scores(seen):
            world.called()
            return np.where(seen[:, :1] >= 15, [3.0, 0, 0], [0, 3.0, 0])

        user.inquiry.configure("raccer", raccer.Settings(iterations=10, max_actions=20))
        user.stage.select(world, raccer.Agent("walker", "", "", scores), (0,))
        assert (await turn_to(user, "Highlights")).choices
        user.window.grab()
        page = await turn_to(user, "Scoreboard")
        assert page.methods["beam"].isChecked() and not page.methods["exact"].isEnabled()
        user.type(page.count, "1")
        user.click(page.run)
        await user.idle()
        assert list(page.summaries) == ["raccer", "beam"]
        user.window.grab()
        await user.idle()
        assert threading.main_thread() not in world.callers
        assert export_all(user, tmp_path) >= 2

    in_window(scenario)


def test_play_in_a_slow_world_is_cut_short(monkeypatch):
    class Slow(Corridor):
        steps = 0

        def step(self, state, action, rng):
            self.steps += 1
            time.sleep(0.02)
            return super().step(state, action, rng)

    monkeypatch.setattr(highlights, "SECONDS", 0.1)
    world = Slow()
    walker = raccer.Agent("", "", "", lambda seen: np.tile(np.eye(3)[2], (len(seen), 1)))
    assert finish(highlights.highlighting(world, walker, 12, 0))
    assert world.steps <= 7
