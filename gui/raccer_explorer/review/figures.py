"""A review as figures, as an animation and as a slide."""

import math
from collections.abc import Sequence
from functools import cache, partial
from pathlib import PurePath

import numpy as np
from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QImage, QPainter

from raccer.core.agent import Agent
from raccer.core.choices import Actions, action_text
from raccer.core.errors import InputError
from raccer.core.goals import PlaysAt
from raccer.core.jobs import Job, as_job
from raccer.core.world import World
from raccer.documents.reviews import Review
from raccer.simulate.episodes import Episode
from raccer.storage.user_code import is_python_file
from raccer.text import reviews as words
from raccer_explorer.paint.decisions import score_name
from raccer_explorer.paint.layout import (
    MARGIN,
    Composed,
    Figure,
    FigureChoice,
    FigureOptions,
    Moment,
    Part,
    Picture,
    Slide,
    beside,
    caption,
    offer,
    sheet,
)
from raccer_explorer.paint.panels import LARGEST_ON_PAPER, Panel, panels
from raccer_explorer.paint.pen import CENTRE, Pen, fitted
from raccer_explorer.paint.pictures import PICTURES
from raccer_explorer.paint.plot_view import draw_plot
from raccer_explorer.paint.plots import Plot
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.tables import Cell, Table, table
from raccer_explorer.review.runs import draw_heading, draw_run, step_words, tiles_of
from raccer_explorer.review.scene import (
    ReviewScene,
    Run,
    ending_colour,
    loading_scene,
    outcome_words,
)
from raccer_explorer.review.timeline import Timeline

REVIEW_LAYOUTS = ("review", "strips", "paths", "timeline")
ANIMATION = "animation"
LEAD_IN = 25
"""Steps before the first change with which an animation begins."""
MOST_FRAMES = 45
"""While both runs go on. Half as many more show the rest of the longer one."""
SECONDS_A_STEP, LONGEST_PLAY = 0.9, 9.0
BOTH_RUNNING = 0.5
"""The least share of a slide's playing time in which neither run has ended."""
GAP, HEADING = 5, 1.6
BOARD_SHARE = 0.88
"""Of its panel's height. The key to its marks has the rest."""
LEAST_CROP = 0.3
"""Of a picture's width and height, so that what moves keeps its surroundings."""
WIDEST_CROP = 2.2
LEAST_ON_SLIDE = 58
RUNS_ON_SLIDE, STACKED_ON_SLIDE = 0.7, 0.48
"""Shares of its width: for two boards or strips, and for one picture above the other."""
LANES_ON_SLIDE = 2
TALLEST_COLUMN = 4.95 * 96 - 2 * MARGIN
"""Half a page. Below the runs, the timeline gives up lanes to keep to it."""
STRAY_SHARE = 0.01
"""Of the changed pixels, which may lie outside the crop on each side: sparks and the like."""


def review_figures(scene: ReviewScene) -> list[FigureChoice]:
    timeline = offer("The timeline", partial(_figure, scene, "timeline"), _step_table(scene))
    if not scene.happened.states:
        return [timeline]
    is_board = _is_board(scene)

    def choice(title: str, layout: str) -> FigureChoice:
        def make(options: FigureOptions) -> Job[Figure]:
            return as_job(lambda: _figure(scene, layout, options, 0 in options.ticked))

        return FigureChoice(title, make, [] if is_board else [("Zoom in on what moves", True)])

    return [
        choice("Both runs and the timeline", "review"),
        choice("Film strips", "strips"),
        *[choice("Paths", "paths")] * is_board,
        timeline,
        choice("Side by side, animated", ANIMATION)._replace(animated=True),
    ]


def making_review_figure(
    world: World, review: Review, layout: str, options: FigureOptions, animated: bool = False
) -> Job[Figure]:
    """From a saved review, with its surest rescue. It needs no agent."""
    if layout not in REVIEW_LAYOUTS:
        raise InputError(f"A review's layout is {', '.join(REVIEW_LAYOUTS)}, not {layout!r}.")
    scene = yield from loading_scene(world, review)
    if not scene.happened.states and (animated or layout in ("strips", "paths")):
        raise InputError(f"{world.name} is not loaded, so only the timeline can be drawn.")
    return _figure(scene, ANIMATION if animated else layout, options, zoomed=True)


def _is_board(scene: ReviewScene) -> bool:
    return presenter_of(scene.world).board is not None


def _figure(
    scene: ReviewScene, layout: str, options: FigureOptions, zoomed: bool = False
) -> Figure:
    captioned = partial(_sheet, scene, options)
    if layout == "timeline" or not scene.happened.states:
        return captioned(_timeline(scene))
    if layout == ANIMATION:
        return captioned(animation(scene, scene.first_change, zoomed))
    if layout == "paths":
        return captioned(_side_by_side(scene))
    if layout == "strips":
        return captioned(_strips(scene, zoomed))
    runs = _side_by_side(scene) if _is_board(scene) else _strips(scene, zoomed)
    if options.size.height is not None:
        return captioned(beside(runs, _timeline(scene, LANES_ON_SLIDE), RUNS_ON_SLIDE))
    for most_lanes in (None, 2, 1, 0):
        figure = captioned(runs, _timeline(scene, most_lanes))
        if figure.height <= TALLEST_COLUMN or not options.size.is_narrow:
            break
    return figure


def _sheet(scene: ReviewScene, options: FigureOptions, *parts: Part) -> Figure:
    """The answer above the parts, and below them the evidence and whose episode it was."""
    review, rescue = scene.review, scene.rescue
    assert review is not None
    name, leads = review.world.name, rescue is not None and rescue is review.rescues[0]
    evidence = [words.chances_sentence, words.details_sentence] if rescue else []
    notes = [sentence(review, rescue) for sentence in evidence if rescue]
    if options.size.height is None and not options.size.is_narrow:
        notes += [words.OTHER_LUCK] * bool(rescue and rescue.verdict)
        notes += ["The two runs shown have the same draws."] * bool(scene.changed)
        notes += [f"{words.flip_heading(review)}: {words.flip_sentence(review)}"] * bool(
            leads and review.flip
        )
        notes += [words.skill_sentence(review)]
    name = PurePath(name).name if is_python_file(name) else name
    notes += [f"Agent {review.agent.name} in {name}, seed {review.episode.seed}."]
    footnote = caption(" ".join(filter(None, notes)), muted=True)
    title = title_words(review) if review.rescues else words.headline(review)
    return sheet(options, title, caption(answer_words(scene)), *parts, footnote)


def title_words(review: Review) -> str:
    """What happened, unless the review is about one choice."""
    return words.question(review) if isinstance(review.goal_value, PlaysAt) else words.lead(review)


def answer_words(scene: ReviewScene) -> str:
    """About the run that the scene shows."""
    review, rescue = scene.review, scene.rescue
    assert review is not None
    if scene.changed is None or (rescue is not None and rescue is review.rescues[0]):
        return words.answer(review)
    label = words.changes_label(review.choices, scene.changed.changes)
    return (
        f"With {label}. {words.verdict_sentence(review, rescue)}" if rescue else f"Tried: {label}."
    )


class _Timelines:
    """A plot for each room, since a slide asks for the same one in every frame."""

    def __init__(self, scene: ReviewScene, most_lanes: int | None) -> None:
        self._scene, self._most_lanes, self._fitted = scene, most_lanes, cache(self._fit)

    def _fit(self, room: float, narrow: bool) -> tuple[Plot, float]:
        timeline = Timeline(self._scene, room, narrow, self._most_lanes)
        return timeline.plot(), timeline.height

    def part(self, cursor: float | None = None) -> Part:
        def lay_out(options: FigureOptions) -> Figure:
            width, room, size = options.size
            small, narrow = size - 1, options.size.is_narrow
            plot, needed = self._fitted(math.inf if room is None else room / small, narrow)
            needed += narrow * len(plot.lanes)  # The titles stand above the lanes.
            height = 1.05 * needed * small if room is None else max(0.75 * needed * small, room)
            return Figure(width, height, partial(draw_plot, plot=plot, size=small, cursor=cursor))

        return Part(lay_out, 1)


def _timeline(scene: ReviewScene, most_lanes: int | None = None) -> Part:
    return _Timelines(scene, most_lanes).part()


def _step_table(scene: ReviewScene) -> list[list[str]]:
    episode, review, inputs = scene.episode, scene.review, scene.happened.inputs
    columns = {"reward": episode.rewards, "cost": review and review.costs}
    columns |= {"luck": review and review.luck}
    known = [(name, values) for name, values in columns.items() if values]
    if inputs is not None:
        known += [
            (scene.happened.input_kinds.names[at], tuple(inputs[:, at]))
            for at in Timeline(scene).curves
        ]
    rows = [
        [str(step), action_text(scene.choices, action), *(f"{each[step]:.6g}" for _, each in known)]
        for step, action in enumerate(episode.actions)
    ]
    return [["step", "action", *(name for name, _ in known)], *rows]


def _panels_at(scene: ReviewScene, position: float, region: QRect | None = None) -> list[Panel]:
    def panel(title: str, run: Run) -> Panel:
        picture: Picture = partial(draw_run, world=scene.world, run=run, position=position)
        if region is not None:
            picture = partial(_draw_zoomed, scene.world, run, int(position), region)
        if position >= run.steps:
            return Panel(title, picture, outcome_words(run.played, scene.endings))
        step = step_words(scene.choices, run, int(position), scene.episode.given)
        return Panel(title, picture, *((step, "") if run.change_at(int(position)) else ("", step)))

    return [panel(title, run) for title, run in scene.runs]


def _aspect(scene: ReviewScene) -> float:
    states = scene.happened.states
    aspect = presenter_of(scene.world).aspect(states[0]) if states else 4 / 3
    return aspect * (BOARD_SHARE if _is_board(scene) else 1)


def _side_by_side(scene: ReviewScene) -> Part:
    return panels(_panels_at(scene, scene.steps), _aspect(scene))


def animation(
    scene: ReviewScene, first: int, zoomed: bool = False, largest: float = LARGEST_ON_PAPER
) -> Part:
    """The runs side by side, from shortly before the step `first`."""
    timing, region = _timing(scene, first), None
    sample = [*(int(position) for position, _ in timing[::6]), scene.steps]
    shots = [[min(step, run.steps) for step in sample] for _, run in scene.runs]
    if zoomed and (rows := _pictures(scene, shots)):
        region = moving_region([picture for row in rows for picture in row])
    aspect = region.width() / region.height() if region else _aspect(scene)
    moments = [(_panels_at(scene, position, region), ms) for position, ms in timing]
    return panels(moments[-1][0], aspect, moments=moments, largest=largest)


def _timing(scene: ReviewScene, first: int) -> list[tuple[float, int]]:
    """The position and the milliseconds of each frame."""
    is_board = _is_board(scene)
    both = min(run.steps for _, run in scene.runs)
    start, per_step = (max(0, first - 3), 4) if is_board else (max(0, first - LEAD_IN), 1)
    stretches = ((start, both, MOST_FRAMES), (both, scene.steps, MOST_FRAMES // 2))
    positions = [
        position
        for low, high, most in stretches
        for position in np.linspace(low, high, min(most, (high - low) * per_step), endpoint=False)
    ]
    pace = int(np.clip(5_000 / max(1, len(positions)), 70, 110 if is_board else 400))
    timing = [(float(position if is_board else int(position)), pace) for position in positions]
    return [*timing, (scene.steps, 2_000)]


def _strip_steps(scene: ReviewScene, count: int) -> list[int]:
    """The steps that both strips show, from the first change on. Each then shows its own end."""
    first, last = scene.first_change, scene.resting_step
    to_the_goal = scene.review is not None and isinstance(scene.review.goal_value, PlaysAt)
    first = min(first, last) if to_the_goal else max(0, min(first, last - count))
    return sorted(set(np.linspace(first, last, count, to_the_goal).astype(int).tolist()))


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
    height = max(1.35 * (bottom - top), LEAST_CROP * whole.height(), width / WIDEST_CROP)
    width, height = int(min(max(width, height), whole.width())), int(min(height, whole.height()))
    x = int(np.clip((left + right - width) / 2, 0, whole.width() - width))
    y = int(np.clip((top + bottom - height) / 2, 0, whole.height() - height))
    return QRect(x, y, width, height)


def _pictures(scene: ReviewScene, shots: Sequence[Sequence[int]]) -> list[list[QImage]]:
    """For these steps of each run. Empty unless the world has a picture for all."""
    if _is_board(scene):
        return []
    rows = []
    for (_, run), steps in zip(scene.runs, shots, strict=True):
        renderings = [PICTURES.get(scene.world, run.states[step]) for step in steps]
        rows.append([each.picture for each in renderings if each and each.picture])
        if len(rows[-1]) < len(steps):
            return []
    return rows


def _draw_zoomed(world: World, run: Run, step: int, region: QRect, pen: Pen, area: QRectF) -> None:
    rendering = PICTURES.get(world, run.states[min(step, run.steps)], pen.painter.device())
    if rendering is not None and rendering.picture is not None:
        frame = fitted(area, region.width() / region.height())
        pen.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        pen.painter.drawImage(frame, rendering.picture.copy(region))
        pen.box(frame, line=pen.theme.border, radius=0)


def _strips(scene: ReviewScene, zoomed: bool) -> Part:
    def lay_out(options: FigureOptions) -> Figure:
        (width, room, size), runs = options.size, scene.runs
        presenter, start = presenter_of(scene.world), scene.happened.states[0]
        aspect = _aspect(scene)
        if not (pictured := presenter.has_picture(start)):
            aspect = 2.4 if len(presenter.readings(start) or ()) <= 3 else aspect
        roomy = aspect > 2.5 or not pictured
        most = (2 if roomy else 3) if options.size.is_narrow else (3 if roomy else 5)
        least_height = options.least_pictures / len(runs) if pictured else 0
        for count in range(most, 0, -1):  # A slide has fewer pictures before it has small ones.
            shared = _strip_steps(scene, count - 1)
            shots = [[*(step for step in shared if step < run.steps), run.steps] for _, run in runs]
            region = None
            if rows := _pictures(scene, shots):
                pictures = [picture for row in rows for picture in row]
                region = moving_region(pictures) if zoomed else pictures[0].rect()
                aspect = region.width() / region.height()
            cell = (width + GAP) / max(map(len, shots)) - GAP
            if cell / aspect >= least_height:
                break
        around = (HEADING + 1.5) * size + GAP
        tallest = (
            150 if room is None else max(LEAST_ON_SLIDE, least_height, room / len(runs) - around)
        )
        height = min(cell / aspect, tallest)

        def draw(pen: Pen, area: QRectF) -> None:
            for row, (title, run) in enumerate(runs):
                top = area.top() + row * (height + around)
                heading = QRectF(area.left(), top, width, HEADING * size)
                draw_heading(pen, heading, size, title, run, scene.endings)
                for place, step in enumerate(shots[row]):
                    frame = QRectF(
                        area.left() + place * (cell + GAP), heading.bottom(), cell, height
                    )
                    if region is None:
                        draw_run(pen, frame, scene.world, run, step)
                    else:
                        _draw_zoomed(scene.world, run, step, region, pen, frame)
                    text, name = _shot_label(scene, run, step)
                    colour = getattr(pen.theme, name)
                    if region is not None and step == run.steps:  # A crash can look like a landing.
                        pen.box(fitted(frame, aspect), line=colour, radius=0, width=2.5)
                    below = QRectF(frame.left(), frame.bottom(), cell, 1.5 * size)
                    pen.text(below, text, colour, size - 1, name == "accent", CENTRE)

        return Figure(width, len(runs) * (height + around) - GAP, draw)

    return Part(lay_out, 2)


def _shot_label(scene: ReviewScene, run: Run, step: int) -> tuple[str, str]:
    """With the name of its colour."""
    if step == run.steps:
        ending = run.played.ending
        return f"step {step}: {ending or 'goes on'}", ending_colour(ending, scene.endings)
    what = ": changed" if run.change_at(step) else ""
    if isinstance(scene.choices, Actions):
        what = f": {action_text(scene.choices, run.actions[step])}"
    return f"step {step}{what}", "accent" if run.change_at(step) else "ink"


def review_slide(scene: ReviewScene) -> Slide:
    assert scene.review is not None
    timelines = _Timelines(scene, LANES_ON_SLIDE if _is_board(scene) else None)
    share = RUNS_ON_SLIDE if _is_board(scene) else STACKED_ON_SLIDE

    def parts(moment: Moment) -> Part:
        runs = panels(_panels_at(scene, moment.position), _aspect(scene))
        return beside(runs, timelines.part(moment.position), share)

    shorter = min(run.steps for _, run in scene.runs)
    easing = max(1.0, math.log(shorter / scene.steps, BOTH_RUNNING))
    title = words.headline(scene.review)
    return Slide(title, Composed(parts), scene.steps, _seconds(scene.steps), easing)


def game_slide(world: World, agent: Agent, episode: Episode) -> Slide:
    """The agent at play, beside its scores or the parts of its action."""
    scene = ReviewScene(world, run := Run(episode))

    def parts(moment: Moment) -> Part:
        [shown] = _panels_at(scene, moment.position)
        tiles = tiles_of(world.choices, run, min(int(moment.position), run.steps - 1))
        numbers = Table(
            [[tile.title, Cell(tile.text, bar=tile.bar[1])] for tile in tiles],
            ["", score_name(agent.has_values)] if isinstance(world.choices, Actions) else (),
            lit={place for place, tile in enumerate(tiles) if tile.played},
            least_column=120,
        )
        return beside(panels([shown._replace(title="")], _aspect(scene)), table(numbers), 0.6)

    title = f"How {agent.name} plays"
    return Slide(title, Composed(parts), run.steps, _seconds(run.steps), loops=True)


def _seconds(steps: int) -> float:
    return min(LONGEST_PLAY, SECONDS_A_STEP * steps)
