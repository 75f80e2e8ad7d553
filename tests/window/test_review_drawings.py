"""A review's timeline, figures and full-screen drawing."""

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image
from PySide6.QtCore import QPointF, QRect, QRectF
from PySide6.QtGui import QColor, QImage, QPainter

import raccer
from printing import check_every_size, printed_pages
from raccer.core.jobs import finish
from raccer.documents.reviews import Trial
from raccer.simulate.episodes import Change
from raccer_explorer.export.files import Look, saving
from raccer_explorer.paint.layout import FigureOptions, Moment
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.theme import LIGHT
from raccer_explorer.review.changed_run import with_move
from raccer_explorer.review.figures import groups_choice, making_review_figure, review_figures
from raccer_explorer.review.film_strips import moving_region
from raccer_explorer.review.lanes import Lanes
from raccer_explorer.review.loading import staging
from raccer_explorer.review.scene import Cell, Timeline, timeline_of
from raccer_explorer.review.slides import review_slide
from raccer_explorer.review.timeline import draw_timeline


def reviewed(name, agent, seed):
    world = raccer.load_world(name)
    agent = raccer.load_agent(agent, world)
    review = raccer.review(world, agent, raccer.play(world, agent, seed))
    return finish(staging(world, None, review))


@pytest.fixture(scope="module")
def novice(qapp):
    return reviewed("gridworld", "novice", 1)


@pytest.fixture(scope="module")
def pole(qapp):
    world = raccer.load_world("CartPole-v1", max_episode_steps=60)
    agent = raccer.load_agent(lambda rows: np.stack([-rows[:, 2], rows[:, 2]], axis=1), world)
    review = raccer.review(world, agent, raccer.play(world, agent, 0))
    return finish(staging(world, None, review))


def picture(width, height, draw=lambda pen, area: None):
    image = QImage(width, height, QImage.Format.Format_RGB32)
    image.fill(QColor("white"))
    with QPainter(image) as painter:
        draw(Pen(painter, LIGHT), QRectF(0, 0, width, height))
    return image


@pytest.mark.parametrize("name", ["novice", "pole"])
def test_every_figure_prints_at_every_size_and_tells_the_story(request, tmp_path, name):
    scene = request.getfixturevalue(name)
    review = scene.review
    choices = [*review_figures(scene), groups_choice({review.episode.seed: review})]
    assert len(choices) == (6 if name == "novice" else 5)
    # Boards are slow to read back from a PDF, and the first layout holds the others' parts.
    check_every_size([choices[0], choices[-1]] if name == "novice" else choices, tmp_path)
    [page] = printed_pages(tmp_path / "Both runs and the timeline-page.pdf")
    change = review.rescues[0].changes[0]
    facts = (f"atstep{review.episode.steps}.", f"step{change.step}", f"seed{review.episode.seed}")
    for words in (*facts, "Whathappened", "Withthechange", "underotherluck", review.world.name):
        assert words in page.text


def test_the_gif_moves_and_needs_no_agent(pole, tmp_path):
    job = making_review_figure(pole.world, None, pole.review, "review", FigureOptions(), True)
    with Image.open(finish(saving(finish(job), tmp_path / "a.gif", Look(width=200)))) as gif:
        assert gif.n_frames > 10
    with pytest.raises(raccer.InputError, match="strips"):
        finish(making_review_figure(pole.world, None, pole.review, "tree", FigureOptions()))


def test_the_full_screen_drawing_follows_its_playhead(novice):
    first, last = (
        picture(960, 540, lambda pen, area, at=at: review_slide(novice).draw(pen, area, Moment(at)))
        for at in (0, novice.steps)
    )
    assert first != last


def test_one_saving_step_in_a_thousand_is_seen_where_it_lies(qapp):
    trials = [
        Trial(step, action, 1, (step, action) == (700, 2), 0.0, "")
        for step, action in np.ndindex(1000, 4)
    ]
    timeline = Timeline("ABCD", [0, 1] * 500, cells=[Cell(trial, 1) for trial in trials])
    image = picture(600, 260, lambda pen, area: draw_timeline(pen, area, 12, timeline))
    lanes = Lanes(QRectF(0, 0, 600, 260), timeline, 12)
    for action in range(4):
        y = round(lanes.row(lanes.map, action).center().y())
        green = [x for x in range(600) if image.pixelColor(x, y).name() == LIGHT.good]
        assert len(green) >= 2 if action == 2 else not green
        assert all(abs(x - (lanes.left + 0.7 * lanes.width)) < 3 for x in green)


def test_lanes_fit_and_find_the_cell_under_a_point(qapp):
    rng = np.random.default_rng(0)
    for _ in range(200):
        rows, steps = int(rng.integers(2, 19)), int(rng.integers(1, 1200))
        skill = [0.0] * steps * int(rng.integers(2))
        timeline = Timeline([f"A{n}" for n in range(rows)], [0] * steps, costs=skill, luck=skill)
        area = QRectF(5, 9, rng.uniform(280, 1400), rng.uniform(180, 500))
        lanes, step, action = Lanes(area, timeline, 12), rng.integers(steps), rng.integers(rows)
        point = QPointF(lanes.x(step + 0.5), lanes.row(lanes.map, action).center().y())
        assert (int(lanes.position_at(point)), lanes.action_at(point)) == (step, action)
        assert lanes.key.bottom() <= area.bottom() + 1e-6


def test_a_sparse_map_claims_no_more_than_was_tried(novice):
    trials = [(0, 4, False), (2, 4, True), (2, 1, False), (20, 4, True), (99, 4, False)]
    review = replace(novice.review, trials=tuple(Trial(s, 0, n, m, 0, "") for s, n, m in trials))

    def cells(hold):
        found = timeline_of(review, hold).cells
        return sorted((cell.trial.step, cell.width, cell.trial.met) for cell in found)

    assert cells(None) == [(0, 2, False), (2, 4, True), (20, 4, True), (99, 1, False)]
    assert cells(1) == [(2, 1, False)]


def test_a_move_keeps_the_changes_before_it():
    line = (Change(3, 1, 5), Change(12, 0))
    assert with_move(line, 5, 2) == (Change(3, 1, 2), Change(5, 2))
    assert with_move(line, 8, 1) == (Change(3, 1, 6),)
    assert with_move(line, 2, 0) == (Change(2, 0),)


def test_a_strip_zooms_in_on_what_moves(qapp):
    def with_block(x):
        return picture(600, 400, lambda pen, _: pen.box(QRectF(x, 300, 20, 20), "#000000"))

    region = moving_region([with_block(400), with_block(450)])
    assert region.contains(QRect(400, 300, 70, 20)) and region.width() <= 200
    assert moving_region([with_block(400)] * 2) == QRect(0, 0, 600, 400)
