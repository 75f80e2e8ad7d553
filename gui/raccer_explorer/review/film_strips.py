"""Both runs of a review as film strips, zoomed in on what moves."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QImage, QPainter

from raccer.core.english import action_name
from raccer.core.world import World
from raccer_explorer.paint.layout import Figure, FigureOptions, Part, Picture
from raccer_explorer.paint.pen import CENTRE, Pen, fitted
from raccer_explorer.paint.pictures import PICTURES
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.review.paint_runs import HEADING, draw_heading, draw_run, ending_colour
from raccer_explorer.review.scene import ReviewScene, Run

GAP = 5
LEAST_CROP = 0.3
"""Of a picture's width and height, so that what moves keeps its surroundings."""
LEAST_ON_SLIDE = 58
STRAY_SHARE = 0.01
"""Of the changed pixels, which may lie outside the crop on each side: sparks and the like."""


def titled_runs(scene: ReviewScene) -> list[tuple[str, Run]]:
    changed = [("With the change", scene.changed)] if scene.changed else []
    return [("What happened", scene.happened), *changed]


def strip_steps(scene: ReviewScene, count: int) -> list[int]:
    """The steps that both strips show, from the first change on. Each then shows its own end."""
    first = scene.changed.changes[0].step if scene.changed else 0
    last = min(run.steps for _, run in titled_runs(scene))
    if scene.review.goal.startswith("plays="):
        last = min(last, int(scene.review.goal.rpartition("@")[2]))
        return sorted(set(np.linspace(min(first, last), last, count).round().astype(int).tolist()))
    first = max(0, min(first, last - count))
    return sorted(set(np.linspace(first, last, count, endpoint=False).astype(int).tolist()))


def moving_region(pictures: Sequence[QImage]) -> QRect:
    """Where the pictures differ, with a margin. All of it, if they do not."""
    whole = pictures[0].rect()
    if any(picture.rect() != whole for picture in pictures):
        return whole
    shape = (whole.height(), whole.width())
    pixels = [np.frombuffer(each.constBits(), np.uint32).reshape(shape) for each in pictures]
    rows, columns = np.nonzero(np.any([each != pixels[0] for each in pixels], axis=0))
    if not len(rows):
        return whole
    (top, bottom), (left, right) = (
        np.quantile(places, [STRAY_SHARE, 1 - STRAY_SHARE]) for places in (rows, columns)
    )
    width = max(1.35 * (right - left), LEAST_CROP * whole.width())
    height = max(1.35 * (bottom - top), LEAST_CROP * whole.height(), width / 2.5)
    width, height = int(min(max(width, height), whole.width())), int(min(height, whole.height()))
    x = int(np.clip((left + right - width) / 2, 0, whole.width() - width))
    y = int(np.clip((top + bottom - height) / 2, 0, whole.height() - height))
    return QRect(x, y, width, height)


def zoomed_picture(world: World, run: Run, step: int, region: QRect) -> Picture:
    """It is loaded only when it is drawn, as an animation has many."""

    def draw(pen: Pen, area: QRectF) -> None:
        sight = PICTURES.get(world, run.states[min(step, run.steps)], pen.painter.device())
        if sight is not None and sight.picture is not None:
            _draw_picture(pen, area, sight.picture.copy(region))

    return draw


def region_of(scene: ReviewScene, steps: Sequence[int]) -> QRect | None:
    """What moves in both runs over these steps, if the world has pictures."""
    runs = [run for _, run in titled_runs(scene)]
    shots = [[min(step, run.steps) for step in steps] for run in runs]
    rows = _pictures(scene.world, runs, shots, zoomed=False)
    return moving_region([picture for row in rows for picture in row]) if rows else None


def strips(scene: ReviewScene, zoomed: bool) -> Part:
    def lay_out(options: FigureOptions) -> Figure:
        width, room, size = options.size
        world, runs = scene.world, titled_runs(scene)
        presenter = presenter_of(world)
        aspect = presenter.aspect(scene.happened.states[0])
        if not presenter.has_picture(scene.happened.states[0]):
            readings = presenter.readings(scene.happened.states[0]) or ()
            aspect = 2.4 if len(readings) <= 3 else aspect
        roomy = aspect > 2.5 or not presenter.has_picture(scene.happened.states[0])
        count = (2 if roomy else 3) if options.size.is_narrow else (3 if roomy else 5)
        shared = strip_steps(scene, count - 1)
        shots = [[*(step for step in shared if step < run.steps), run.steps] for _, run in runs]
        pictures = _pictures(world, [run for _, run in runs], shots, zoomed)
        if pictures:
            aspect = pictures[0][0].width() / pictures[0][0].height()
        cell = (width + GAP) / max(map(len, shots)) - GAP
        words = (HEADING + 1.5) * size + GAP
        tallest = 150 if room is None else max(LEAST_ON_SLIDE, room / len(runs) - words)
        height = min(cell / aspect, tallest)

        def draw(pen: Pen, area: QRectF) -> None:
            for row, (title, run) in enumerate(runs):
                top = area.top() + row * (height + words)
                heading = QRectF(area.left(), top, width, HEADING * size)
                draw_heading(pen, heading, size, title, run, scene.review.endings)
                for place, step in enumerate(shots[row]):
                    left = area.left() + place * (cell + GAP)
                    frame = QRectF(left, heading.bottom(), cell, height)
                    if pictures:
                        _draw_picture(pen, frame, pictures[row][place])
                    else:
                        draw_run(pen, frame, world, run, step)
                    if pictures and step == run.steps:
                        _frame_ending(pen, frame, aspect, run, scene)
                    label = QRectF(left, frame.bottom(), cell, 1.5 * size)
                    _draw_label(pen, label, size - 1, scene, run, step)

        return Figure(width, len(runs) * (height + words) - GAP, draw)

    return Part(lay_out, 2)


def _pictures(
    world: World, runs: Sequence[Run], shots: Sequence[Sequence[int]], zoomed: bool
) -> list[list[QImage]]:
    """Empty unless the world has a picture for every shot."""
    if presenter_of(world).board is not None:
        return []
    rows = []
    for run, steps in zip(runs, shots, strict=True):
        sights = [PICTURES.get(world, run.states[step]) for step in steps]
        rows.append([sight.picture for sight in sights if sight and sight.picture])
        if len(rows[-1]) < len(steps):
            return []
    if not zoomed:
        return rows
    region = moving_region([picture for row in rows for picture in row])
    return [[picture.copy(region) for picture in row] for row in rows]


def _draw_picture(pen: Pen, area: QRectF, picture: QImage) -> None:
    frame = QRectF(0, 0, area.height() * picture.width() / picture.height(), area.height())
    frame.moveCenter(area.center())
    pen.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    pen.painter.drawImage(frame, picture)
    pen.box(frame, line=pen.theme.border, radius=0)


def _frame_ending(pen: Pen, area: QRectF, aspect: float, run: Run, scene: ReviewScene) -> None:
    """A crash can look much like a landing."""
    colour = ending_colour(pen.theme, run.ending, scene.review.endings)
    pen.box(fitted(area, aspect), line=colour, radius=0, width=2.5)


def _draw_label(pen: Pen, area: QRectF, size: int, scene: ReviewScene, run: Run, step: int) -> None:
    review = scene.review
    if step == run.steps:
        what = run.ending
        colour: str | None = ending_colour(pen.theme, run.ending, review.endings)
    else:
        what = action_name(review.action_names, run.actions[step])
        colour = pen.theme.accent if run.is_changed(step) else None
    pen.text(
        area,
        f"step {step}: {what}",
        colour,
        size,
        step < run.steps and run.is_changed(step),
        CENTRE,
    )
