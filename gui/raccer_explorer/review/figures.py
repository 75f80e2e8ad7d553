"""A review as a figure: both runs, the timeline, an animation, or many episodes by rescue."""

from collections.abc import Mapping
from functools import partial
from pathlib import PurePath

import numpy as np
from PySide6.QtCore import QRectF

from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, as_job
from raccer.core.world import World
from raccer.documents.reviews import Review
from raccer.storage.user_code import is_python_file
from raccer.text import reviews as words
from raccer_explorer.paint.layout import (
    Figure,
    FigureChoice,
    FigureOptions,
    Part,
    Picture,
    beside,
    caption,
    offer,
    sheet,
)
from raccer_explorer.paint.panels import Panel, panels
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.review.film_strips import region_of, strips, titled_runs, zoomed_picture
from raccer_explorer.review.loading import staging
from raccer_explorer.review.paint_returns import draw_groups, groups_height
from raccer_explorer.review.paint_runs import draw_run, step_words
from raccer_explorer.review.scene import ReviewScene, Run, outcome_words
from raccer_explorer.review.timeline import draw_timeline

REVIEW_LAYOUTS = ("review", "strips", "paths", "timeline")
ANIMATION = "animation"
LEAD_IN = 25
"""Steps before the first change with which an animation begins."""
MOST_FRAMES = 45
"""While both runs go on. Half as many more show the rest of the longer one."""
MOST_GROUPED = 24
"""Episodes that get a row. A slide holds fewer."""


def review_figures(scene: ReviewScene) -> list[FigureChoice]:
    timeline = offer("The timeline", partial(timeline_figure, scene), _step_table(scene.review))
    if not scene.happened.states:
        return [timeline]
    is_board = presenter_of(scene.world).board is not None

    def choice(title: str, layout: str) -> FigureChoice:
        def make(options: FigureOptions) -> Job[Figure]:
            return as_job(lambda: _figure(scene, layout, options, 0 in options.ticked))

        return FigureChoice(title, make, [] if is_board else [("Zoom in on what moves", True)])

    return [
        choice("Both runs and the timeline", "review"),
        choice("Film strips", "strips"),
        *[offer("Paths", partial(paths_figure, scene))] * is_board,
        timeline,
        choice("Side by side, animated", ANIMATION)._replace(animated=True),
    ]


def making_review_figure(
    world: World,
    agent: Agent | None,
    review: Review,
    layout: str,
    options: FigureOptions,
    animated: bool = False,
) -> Job[Figure]:
    """From a saved review, with its surest rescue. It needs no agent."""
    if layout not in REVIEW_LAYOUTS:
        raise InputError(f"A review's layout is {', '.join(REVIEW_LAYOUTS)}, not {layout!r}.")
    scene = yield from staging(world, None, review)
    if not scene.happened.states and (animated or layout in ("strips", "paths")):
        raise InputError(f"{world.name} is not loaded, so only the timeline can be drawn.")
    return _figure(scene, ANIMATION if animated else layout, options, zoomed=True)


def _figure(scene: ReviewScene, layout: str, options: FigureOptions, zoomed: bool) -> Figure:
    if layout == "timeline" or not scene.happened.states:
        return timeline_figure(scene, options)
    if layout == ANIMATION:
        return _sheet(scene, options, _side_by_side(scene, animated=True, zoomed=zoomed))
    if layout == "paths":
        return paths_figure(scene, options)
    if layout == "strips":
        return _sheet(scene, options, strips(scene, zoomed))
    is_board = presenter_of(scene.world).board is not None
    if is_board and options.size.height is not None:
        return _sheet(scene, options, beside(_side_by_side(scene), _timeline(scene), 0.42))
    runs = _side_by_side(scene) if is_board else strips(scene, zoomed)
    return _sheet(scene, options, runs, _timeline(scene))


def paths_figure(scene: ReviewScene, options: FigureOptions) -> Figure:
    return _sheet(scene, options, _side_by_side(scene))


def timeline_figure(scene: ReviewScene, options: FigureOptions) -> Figure:
    return _sheet(scene, options, _timeline(scene))


def _sheet(scene: ReviewScene, options: FigureOptions, *parts: Part) -> Figure:
    """The answer above the parts, and below them the evidence and whose episode it was."""
    review, rescue = scene.review, scene.rescue
    if rescue is not None:
        answer = words.answer(review) if rescue == review.rescues[0] else ""
        label = words.changes_label(review.choices, rescue.changes)
        answer = answer or f"{label}. {words.verdict_sentence(review, rescue)}"
    elif scene.changed is not None:
        answer = f"Tried: {words.changes_label(review.choices, scene.changed.changes)}."
    else:
        answer = words.answer(review)
    notes = [
        words.skill_sentence(review),
        words.chances_sentence(review, rescue) if rescue else "",
        words.OTHER_LUCK if rescue and rescue.verdict else "",
        f"Agent {review.agent.name} in {_world_name(review)}, seed {review.episode.seed}.",
        "The two runs shown have the same draws." if scene.changed else "",
    ]
    footnote = caption(" ".join(filter(None, notes)), muted=True)
    return sheet(options, words.headline(review), caption(answer), *parts, footnote)


def _world_name(review: Review) -> str:
    """Without the folder of a user's file."""
    name = review.world.name
    return PurePath(name).name if is_python_file(name) else name


def _timeline(scene: ReviewScene) -> Part:
    timeline, changes = scene.timeline, scene.changed.changes if scene.changed else ()
    rows, skill = len(timeline.action_names), 6.5 * bool(timeline.costs)

    def lay_out(options: FigureOptions) -> Figure:
        width, room, size = options.size
        small = size - 1
        full, least = (
            (6.4 + 1.3 * min(rows, 12) + 1.3 * min(rows, 6) + skill),
            (4.8 + 1.15 * min(rows, 12) + skill * 0.7),
        )
        height = full * small if room is None else max(least * small, room)
        shown = timeline
        if options.size.is_narrow:
            shown = shown._replace(map_title=shown.map_title.partition(",")[0])
        draw = partial(draw_timeline, size=small, timeline=shown, changes=changes)
        return Figure(width, height, draw)

    return Part(lay_out, 1.6 if skill else 1)


def _side_by_side(scene: ReviewScene, animated: bool = False, zoomed: bool = False) -> Part:
    review, timing = scene.review, _timing(scene) if animated else []
    sample = [*(int(position) for position, _ in timing[::6]), scene.steps]
    region = region_of(scene, sample) if zoomed else None
    aspect = presenter_of(scene.world).aspect(scene.happened.states[0])
    if region is not None:
        aspect = region.width() / region.height()

    def panel(title: str, run: Run, position: float) -> Panel:
        picture: Picture = partial(draw_run, world=scene.world, run=run, position=position)
        if region is not None:
            picture = zoomed_picture(scene.world, run, int(position), region)
        if position >= run.steps:
            return Panel(title, picture, outcome_words(run, review.endings))
        step = step_words(run, int(position), review.action_names, review.episode.given)
        return Panel(title, picture, *((step, "") if run.is_changed(int(position)) else ("", step)))

    def at(position: float) -> list[Panel]:
        return [panel(title, run, position) for title, run in titled_runs(scene)]

    moments = [(at(position), ms) for position, ms in timing]
    return panels(at(scene.steps), aspect, moments=moments)


def _timing(scene: ReviewScene) -> list[tuple[float, int]]:
    """The position and the milliseconds of each frame."""
    is_board = presenter_of(scene.world).board is not None
    first = scene.changed.changes[0].step if scene.changed else 0
    both = min(run.steps for _, run in titled_runs(scene))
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


def _step_table(review: Review) -> list[list[str]]:
    episode = review.episode
    columns = {"reward": episode.rewards, "cost": review.costs, "luck": review.luck}
    known = {name: values for name, values in columns.items() if values}
    rows = [
        [str(step), review.action_names[action], *(f"{each[step]:.6g}" for each in known.values())]
        for step, action in enumerate(episode.actions)
    ]
    return [["step", "action", *known], *rows]


def groups_choice(reviews: Mapping[int, Review]) -> FigureChoice:
    table = [["seed", "ending", "steps", "rescue", "verdict", "chance", "chance without"]]
    for seed, review in sorted(reviews.items()):
        table.append([str(seed), review.episode.ending, str(review.episode.steps)] + [""] * 4)
        for rescue in review.rescues[:1]:
            chances = (rescue.chance, rescue.chance_without)
            table[-1][3:] = [
                words.changes_label(review.choices, rescue.changes),
                words.verdict_word(rescue),
                *("" if chance is None else f"{chance:.3g}" for chance in chances),
            ]
    return offer("All failures, by rescue", partial(groups_figure, dict(reviews)), table)


def _shortened(group: "words.Group", most: int) -> "words.Group":
    if len(group.seeds) <= most:
        return group
    return words.Group(f"{group.sentence} ({most} shown)", group.seeds[:most])


def groups_figure(reviews: Mapping[int, Review], options: FigureOptions) -> Figure:
    groups, first = words.groups(reviews.values()), next(iter(reviews.values()))

    def lay_out(options: FigureOptions) -> Figure:
        width, room, size = options.size
        for most in range(MOST_GROUPED, -1, -1):
            shown = [_shortened(group, max(1, most)) for group in groups]
            height = groups_height(width, size - 1, shown)
            rows = sum(len(group.seeds) for group in shown)
            if rows <= MOST_GROUPED and (room is None or (height <= room or most <= 6)):
                break

        def draw(pen: Pen, area: QRectF) -> None:
            draw_groups(pen, area, size - 1, shown, reviews)

        return Figure(width, height, draw)

    title = f"What would have saved {first.agent.name} in {_world_name(first)}?"
    note = (
        "Each bar is an episode. The tall mark is its surest rescue, and pale ones are other steps "
        "from which that action was seen to save it. Chances are with fresh random draws."
    )
    return sheet(options, title, Part(lay_out, 1), caption(note, muted=True))
