"""Drawing the states of any world, and moving between them, without waiting for the world."""

import itertools
import random
import threading
import weakref

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QGuiApplication, QImage, QPainter

import raccer
from raccer.core.world import Outcome, Reading, World
from raccer.documents import demos
from raccer_explorer.paint import theme
from raccer_explorer.paint.decisions import draw_move
from raccer_explorer.paint.pen import SMALLEST_TYPE, Pen, text_width
from raccer_explorer.paint.pictures import PICTURES, PictureCache
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.shell.controls import Canvas
from raccer_explorer.shell.selection import UNDO_AGENTS, Origin, ready


class Dial(World):
    """Its picture is as red as its one number. It notes who calls it, and can be held up."""

    name, action_names = "dial", ("DOWN", "UP")
    deterministic, time_limit = True, 8

    def __init__(self, count=1, shape=(30, 40)):
        self.count, self.shape = count, shape
        self.threads, self.drawn, self.free = set(), [], threading.Event()
        self.free.set()

    def _called(self):
        self.threads.add(threading.current_thread())

    def start(self, rng):
        self._called()
        return (int(rng.integers(100, 200)),)

    def step(self, state, action, rng):
        self._called()
        return Outcome((state[0] + 2 * action - 1,), 0.0, state[0] + action == 0)

    def checked(self, numbers):
        self._called()
        return (int(numbers[0]),)

    def readings(self, state):
        self._called()
        values = [state[0], *range(1, self.count)][::-1]
        return tuple(Reading(f"part {place}", str(value)) for place, value in enumerate(values))

    def picture(self, state):
        self._called()
        self.drawn.append(state[0])
        self.free.wait(60)
        return self.shape and np.full((*self.shape, 3), (state[0], 0, 0), np.uint8)


def written(world, width, height, state, before=None):
    """Each text that is drawn, as (text, its ink's box, size, bold)."""
    texts = []

    class Recorder(Pen):
        def _write(self, area, text, colour, size, bold, flags):
            super()._write(area, text, colour, size, bold, flags)
            wide = text_width(text, size, bold)
            share = 1 if flags & 2 else 0.5 if flags & 4 else 0
            left = area.x() + (area.width() - wide) * share
            box, placed = (
                QRectF(left, area.center().y() - size / 2, wide, size),
                self.painter.transform(),
            )
            texts.append((text, placed.mapRect(box), round(size * placed.m11()), bold))

    image = QImage(width, height, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        pen, area = Recorder(painter, theme.LIGHT), QRectF(image.rect())
        if before is None:
            draw_move(pen, area, world, state, None)
        else:
            presenter_of(world).draw(pen, area, state, before)
    return [each for each in texts if each[0]]


def test_what_changed_is_bold_and_is_shown_even_when_most_readings_have_no_room(qapp):
    texts = written(Dial(200, None), 300, 220, (250,), (249,))
    assert [text for text, _, _, bold in texts if bold] == ["250"]
    assert any(text.endswith("more") for text, *_ in texts)
    assert any(text.endswith("more") for text, *_ in written(Dial(200), 300, 220, (250,)))
    assert written(Dial(200, None), 70, 60, (250,))[-1][0].strip().endswith("more")


def test_readings_stay_legible_apart_and_inside_at_any_size(qapp):
    dice = random.Random(0)
    for _ in range(150):
        world = Dial(dice.choice([1, 2, 4, 8, 25]), dice.choice([None, (30, 40), (10, 40)]))
        width, height = dice.randrange(30, 700), dice.randrange(30, 400)
        texts = written(world, width, height, (250,), None if world.shape else (3,))
        for _, box, size, _ in texts:
            assert size >= SMALLEST_TYPE and QRectF(-1, -1, width + 2, height + 2).contains(box)
        for (_, first, *_), (_, second, *_) in itertools.combinations(texts, 2):
            assert not first.intersects(second)


def test_the_cache_is_bounded_in_bytes_and_drops_the_least_recently_used(qapp):
    world, sights = Dial(shape=(100, 100)), PictureCache(capacity=130_000)
    for number in (1, 2, 3, 1, 4):
        sights.get(world, (number,))
        assert sights.bytes <= sights.capacity
    assert [n for n in range(5) if sights.loaded(world, (n,))] == [1, 3, 4]


def test_the_cache_keeps_no_world_alive_and_drops_the_pictures_of_one_that_is_gone(qapp):
    sights, kept, dropped = PictureCache(), Dial(), Dial(shape=(100, 100))
    sights.get(dropped, (1,))
    gone = weakref.ref(dropped)
    del dropped
    sights.get(kept, (1,))
    assert gone() is None and sights.loaded(kept, (1,)) and sights.bytes < 100 * 100


def test_the_window_says_why_a_world_has_no_picture(in_window):
    async def scenario(user):
        world = Dial()
        world.picture = lambda state: 1 / 0
        user.stage.select(*ready(world, None, (7,)))
        await user.idle()
        assert user.window.explain.build.rules == "No picture. division by zero"

    in_window(scenario)


def test_a_world_that_cannot_draw_still_shows_its_readings(qapp):
    world = Dial()
    world.picture = lambda state: 1 / 0
    assert "7" in [text for text, *_ in written(world, 200, 150, (7,))]


def test_a_placeholder_gives_way_to_the_picture_and_the_latest_request_loads_first(in_window):
    async def scenario(user):
        world, reds = Dial(), []
        presenter = presenter_of(world)

        def draw(pen, area):
            presenter.draw(pen, area, (200,))
            reds.append(PICTURES.loaded(world, (200,)) is not None)

        world.free.clear()
        assert presenter.readings((1,)) is None
        await user.until(lambda: world.drawn)
        presenter.readings((2,))
        canvas = Canvas(draw)
        canvas.setParent(user.window)
        canvas.show()
        await user.until(lambda: reds)
        PICTURES.prefetch(world, [(10,), (11,)])
        assert canvas.grab().toImage().pixelColor(canvas.rect().center()).name() != "#c80000"
        assert presenter_of(Dial()).readings((5,)) is None
        world.free.set()
        await user.until(lambda: reds[-1] and not PICTURES.busy)
        assert canvas.grab().toImage().pixelColor(canvas.rect().center()).name() == "#c80000"
        assert world.drawn == [1, 200, 2, 10, 11]
        assert threading.main_thread() not in world.threads

    in_window(scenario)


def test_the_windows_thread_calls_neither_the_world_nor_the_agent(in_window):
    world = Dial()

    def policy(seen):
        world._called()
        return (seen - 104.5) * [1, -1]

    agent = raccer.load_agent(policy, world)
    world.threads.clear()

    async def scenario(user):
        user.stage.select(world, agent, (100,))
        fields = user.window.explain.build.fields
        for action in (1, 1, 1, 0):
            user.click(fields.action_buttons[action])
        await user.idle()
        assert user.stage.state == (102,)
        user.inquiry.ask(instant=True)
        await user.idle()
        assert user.inquiry.explanation().results[0].actions == (1, 1, 1)
        user.inquiry.cancel()
        for act in (user.stage.randomise, lambda: user.stage.read("0")):
            before = user.stage.state
            act()
            await user.idle()
            user.window.grab()
            assert user.stage.state != before
        world.write_state = lambda state: world._called() or "written"
        fields.clipboard.menu().actions()[0].trigger()
        await user.until(lambda: QGuiApplication.clipboard().text() == "written")
        refusals = []
        user.stage.refused.connect(refusals.append)
        user.click(fields.action_buttons[0])
        await user.idle()
        assert user.stage.state == (0,) and "ends the episode" in refusals[0]

    in_window(scenario)
    assert threading.main_thread() not in world.threads


def test_undo_leads_back_through_a_demo_a_document_and_another_world(in_window, tmp_path):
    async def scenario(user):
        stage, explain = user.stage, user.window.explain
        await user.idle()
        user.save(tmp_path / "why.json")
        scenes = [stage.scene]
        stage.edit(stage.world.read_state("..T../A..../..W.D/...../....."))
        scenes.append(stage.scene)
        user.drop(tmp_path / "why.json")
        await user.idle()
        scenes.append(stage.scene)
        user.pick(user.window.selectors.worlds, "Frozen Lake")
        await user.idle()
        scenes.append(stage.scene)
        user.window.open(demos.demo_files()[0])
        user.window.demos.opened.turn(1)
        assert stage.scene == scenes[-1]
        user.click(user.window.demos.card.explore)
        await user.until(explain.isVisible)
        for scene in reversed(scenes):
            user.click(explain.build.undo)
            assert stage.scene == scene
        assert not stage.can_undo
        user.click(explain.build.redo)
        assert stage.scene == scenes[1]

    in_window(scenario)


def test_a_step_taken_to_explain_ends_redo_and_keeps_its_origin_until_an_edit(in_window):
    async def scenario(user):
        stage = user.stage
        abandoned, step = map(
            stage.world.read_state,
            ("A...D/...../...../...../.....", "....D/A..../...../...../....."),
        )
        stage.edit(abandoned)
        stage.undo()
        user.app.take_to_explain(step, origin=Origin(3, 7))
        stage.redo()
        assert (stage.state, user.stage.origin) == (step, Origin(3, 7))
        stage.edit(abandoned)
        assert user.stage.origin is None
        stage.undo()
        assert user.stage.origin == Origin(3, 7)

    in_window(scenario)


def test_undo_keeps_only_so_many_agents_alive(in_window):
    async def scenario(user):
        stage = user.stage
        for _ in range(UNDO_AGENTS + 3):
            stage.select(stage.world, raccer.load_agent("hasty", stage.world), stage.state)
        steps = 0
        while stage.can_undo:
            stage.undo()
            steps += 1
        assert steps == UNDO_AGENTS

    in_window(scenario)
