"""A review's timeline, figures and full-screen drawing."""

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image
from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QColor, QImage, QPainter

import raccer
from printing import check_every_size, printed_pages
from raccer.core.choices import Actions
from raccer.core.jobs import finish
from raccer.documents.reviews import Trial
from raccer.simulate.episodes import Change
from raccer_explorer.export.files import Look, saving
from raccer_explorer.paint.layout import SIZES, FigureOptions, Moment
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.plot_view import draw_plot
from raccer_explorer.paint.theme import LIGHT
from raccer_explorer.review.figures import (
    making_review_figure,
    moving_region,
    review_figures,
    review_slide,
)
from raccer_explorer.review.model import with_move
from raccer_explorer.review.scene import Run, loading_scene
from raccer_explorer.review.timeline import Timeline, differing_inputs


def reviewed(name, agent, seed):
    world = raccer.load_world(name)
    agent = raccer.load_agent(agent, world)
    review = raccer.review(world, agent, raccer.play(world, agent, seed))
    return finish(loading_scene(world, review))


@pytest.fixture(scope="module")
def novice(qapp):
    return reviewed("gridworld", "novice", 1)


@pytest.fixture(scope="module")
def pole(qapp):
    world = raccer.load_world("CartPole-v1", max_episode_steps=60)
    agent = raccer.load_agent(lambda rows: np.stack([-rows[:, 2], rows[:, 2]], axis=1), world)
    review = raccer.review(world, agent, raccer.play(world, agent, 0))
    return finish(loading_scene(world, review))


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
    choices = review_figures(scene)
    assert len(choices) == (5 if name == "novice" else 4)
    # Boards are slow to read back from a PDF, and the first layout holds the others' parts.
    check_every_size(choices[:1] if name == "novice" else choices, tmp_path)
    assert printed_pages(tmp_path / "Both runs and the timeline-column.pdf")[0].height < 5
    [page] = printed_pages(tmp_path / "Both runs and the timeline-page.pdf")
    change = review.rescues[0].changes[0]
    facts = (f"atstep{review.episode.steps}.", f"step{change.step}", f"seed{review.episode.seed}")
    for words in (*facts, "Whathappened", "Withthechange", "underotherluck", review.world.name):
        assert words in page.text
    curves = differing_inputs(scene)
    assert len(curves) == 2 and "Chance" in page.text
    assert all(
        scene.happened.input_kinds.names[each].replace(" ", "") in page.text for each in curves
    )


def test_on_a_slide_the_boards_take_half_of_the_height(novice):
    options = FigureOptions(SIZES["slide"])
    figure = finish(making_review_figure(novice.world, novice.review, "review", options))
    image = picture(1280, 720, figure.draw)
    pixels = np.frombuffer(image.constBits(), np.uint32).reshape(720, 1280)[:, :400]
    rows = np.flatnonzero((pixels == QColor(LIGHT.cell).rgb()).sum(axis=1) > 100)
    assert np.ptp(rows) >= 360


def test_the_gif_moves_and_needs_no_agent(pole, tmp_path):
    job = making_review_figure(pole.world, pole.review, "review", FigureOptions(), True)
    with Image.open(finish(saving(finish(job), tmp_path / "a.gif", Look(width=200)))) as gif:
        assert gif.n_frames > 10
    with pytest.raises(raccer.InputError, match="strips"):
        finish(making_review_figure(pole.world, pole.review, "tree", FigureOptions()))


def test_the_full_screen_drawing_follows_its_playhead(novice):
    first, last = (
        picture(960, 540, lambda pen, area, at=at: review_slide(novice).draw(pen, area, Moment(at)))
        for at in (0, novice.steps)
    )
    assert first != last


def test_one_saving_step_in_a_thousand_is_seen_where_it_lies(novice):
    trials = [
        Trial(step, action, 1, (step, action) == (700, 2), 0.0, "")
        for step, action in np.ndindex(1000, 6)
    ]
    episode = replace(novice.review.episode, actions=(0, 1) * 500, rewards=(0,) * 1000)
    review = replace(
        novice.review, episode=episode, trials=trials, curve=(), costs=None, no_return=None
    )
    plot = Timeline(novice._replace(happened=Run(episode), changed=None, review=review)).plot()
    image = picture(600, 260, lambda pen, area: draw_plot(pen, area, plot))
    pixels = np.frombuffer(image.constBits(), np.uint32).reshape(260, 600)[130:]
    rows, columns = np.nonzero(pixels == QColor(LIGHT.tint(LIGHT.bad, 0.17)).rgb())
    down, across = np.nonzero(pixels == QColor(LIGHT.good).rgb())
    assert len(across) >= 6
    assert np.allclose((across - columns.min()) / np.ptp(columns), 0.7, atol=0.01)
    assert np.allclose((down - rows.min()) / np.ptp(rows), 2.5 / 6, atol=0.1)


def test_a_sparse_map_claims_no_more_than_was_tried(novice):
    trials = [(0, 4, False), (2, 4, True), (2, 1, False), (20, 4, True), (99, 4, False)]
    review = replace(novice.review, trials=tuple(Trial(s, 0, n, m, 0, "") for s, n, m in trials))

    def cells(hold):
        timeline = Timeline(novice._replace(review=review, hold=hold))
        return {step: trial.met for step in range(100) if (trial := timeline.trial_at(step, 0))}

    saving = dict.fromkeys([2, 3, 4, 5, 20, 21, 22, 23], True)
    assert cells(None) == {0: False, 1: False, 99: False} | saving
    assert cells(1) == {2: False}


def test_the_default_curves_are_those_that_differ_most_for_their_range(pole):
    steps = np.linspace(0, 1, pole.happened.steps + 1)[:, None]
    seen = np.hstack([1000 * steps, steps, steps > 2, steps / 100, steps * 0])
    shifted = np.add(seen, [50, 0.3, 1, 0.004, 0])
    runs = [
        Run(replace(pole.episode, inputs=inputs), changes)
        for inputs, changes in ((seen, ()), (shifted, (Change(0, 1),)))
    ]
    assert differing_inputs(pole._replace(happened=runs[0], changed=runs[1])) == [1, 3]


def test_a_move_keeps_the_changes_before_it():
    choices, line = Actions(("A", "B", "C")), (Change(3, 1, 5), Change(12, 0))
    assert with_move(choices, line, 5, 2) == (Change(3, 1, 2), Change(5, 2))
    assert with_move(choices, line, 8, 1) == (Change(3, 1, 6),)
    assert with_move(choices, line, 2, 0) == (Change(2, 0),)


def test_a_strip_zooms_in_on_what_moves(qapp):
    def with_block(x):
        return picture(600, 400, lambda pen, _: pen.box(QRectF(x, 300, 20, 20), "#000000"))

    region = moving_region([with_block(400), with_block(450)])
    assert region.contains(QRect(400, 300, 70, 20)) and region.width() <= 200
    assert moving_region([with_block(400)] * 2) == QRect(0, 0, 600, 400)
