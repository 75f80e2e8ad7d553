"""The agent at play, its policy map, and a review, as slides."""

import math
from collections import Counter

from PySide6.QtCore import QRectF

from raccer.core.agent import Agent
from raccer.core.english import counted
from raccer.core.world import World
from raccer.diagnosis.policy_map import Choice
from raccer.simulate.episodes import Episode
from raccer.text import reviews
from raccer_explorer.diagnose.paint_policy_map import MapScene, draw_map
from raccer_explorer.paint.decisions import draw_scores, score_name
from raccer_explorer.paint.layout import Moment, Slide
from raccer_explorer.paint.pen import CENTRE, RIGHT, Pen
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import BODY, LARGE, SMALL
from raccer_explorer.review.paint_rescues import draw_chances
from raccer_explorer.review.paint_runs import draw_run, step_words
from raccer_explorer.review.scene import ReviewScene, Run, outcome_words
from raccer_explorer.review.timeline import draw_timeline

GAP, LINE = 20, 22
SIDE_WIDTH = 300
SECONDS_A_STEP, LONGEST_PLAY = 0.9, 9.0
BOTH_RUNNING = 0.5
"""The least share of a review's playing time in which neither run has ended."""
BOARDS_SHARE, PICTURES_SHARE = 0.5, 0.66
"""Of the width, for both runs of a review."""
CHANCES_HEIGHT = 66


def game_slide(world: World, agent: Agent, episode: Episode) -> Slide:
    run = Run.of(episode)

    def draw(pen: Pen, area: QRectF, moment: Moment) -> None:
        draw_run(pen, area.adjusted(0, 0, -SIDE_WIDTH - GAP, 0), world, run, moment.position)
        side = area.adjusted(area.width() - SIDE_WIDTH, 0, 0, 0)
        line = QRectF(side.x(), side.y(), side.width(), 30)
        step = min(int(moment.position), run.steps - 1)
        words = step_words(run, step, world.action_names, episode.given)
        if moment.position >= run.steps:
            words = outcome_words(run, world.endings)
        pen.text(line, words, pen.theme.accent, LARGE, True)
        if episode.scores is not None:
            choice = Choice(episode.states[step], episode.scores[step])
            side.setTop(line.bottom())
            draw_scores(pen, side, world, choice, score_name(agent.has_values))

    return Slide(f"How {agent.name} plays", draw, run.steps, _seconds(run.steps), loops=True)


def map_slide(scene: MapScene, agent_name: str) -> Slide:
    names = scene.world.action_names
    counts = Counter(choice.action for choice in scene.choices.values())

    def draw(pen: Pen, area: QRectF, _: Moment) -> None:
        draw_map(pen, area.adjusted(0, 0, -SIDE_WIDTH * 0.8 - GAP, 0), scene, SMALL)
        height = min(36, area.height() / (len(names) + 2))
        line = QRectF(area.right() - SIDE_WIDTH * 0.8, area.y(), SIDE_WIDTH * 0.7, height)
        pen.text(line.adjusted(8, 0, 0, 0), "It plays", pen.theme.muted, BODY + 1)
        for action, name in enumerate(names):
            line.translate(0, height)
            if lit := action == scene.lit:
                pen.box(line, pen.theme.tint(pen.theme.accent), pen.theme.accent)
            inner, cells = line.adjusted(8, 0, -8, 0), f"in {counted(counts[action], 'cell')}"
            pen.text(inner, name, None, BODY + 2, lit)
            pen.text(inner, cells if counts[action] else "nowhere", None, BODY + 2, lit, RIGHT)

    if scene.lit is None:
        return Slide(f"What {agent_name} plays in each cell", draw)
    return Slide(f"When does {agent_name} play {names[scene.lit]}?", draw)


def review_slide(scene: ReviewScene) -> Slide:
    review, rescue = scene.review, scene.rescue
    runs = [("What happened", scene.happened)]
    if scene.changed is not None:
        runs.append((reviews.changes_label(review.choices, scene.changed.changes), scene.changed))
    changes = scene.changed.changes if scene.changed else ()
    share = BOARDS_SHARE if presenter_of(scene.world).board else PICTURES_SHARE

    def draw(pen: Pen, area: QRectF, moment: Moment) -> None:
        left = area.adjusted(0, 0, -area.width() * (1 - share), 0)
        if rescue is not None:
            left.setBottom(area.bottom() - CHANCES_HEIGHT - 8)
            bars = QRectF(left.x(), area.bottom() - CHANCES_HEIGHT, left.width(), CHANCES_HEIGHT)
            draw_chances(pen, bars, BODY, review, rescue)
        width = (left.width() + 10) / len(runs) - 10
        for place, (title, run) in enumerate(runs):
            box = QRectF(left.x() + place * (width + 10), left.y(), width, left.height())
            _draw_titled_run(pen, box, scene, title, run, moment.position)
        right = area.adjusted(left.width() + GAP, 0, 0, 0)
        timeline = scene.timeline._replace(map_title=scene.timeline.map_title.partition(",")[0])
        draw_timeline(pen, right, SMALL, timeline, changes, moment.position)

    shorter = min(run.steps for _, run in runs)
    easing = max(1.0, math.log(shorter / scene.steps, BOTH_RUNNING))
    return Slide(reviews.headline(review), draw, scene.steps, _seconds(scene.steps), easing)


def _draw_titled_run(
    pen: Pen, area: QRectF, scene: ReviewScene, title: str, run: Run, position: float
) -> None:
    review, height = scene.review, area.height() - 2 * LINE - 4
    if run.states:
        height = min(height, area.width() / presenter_of(scene.world).aspect(run.states[0]))
    line = QRectF(area.x(), area.center().y() - height / 2 - LINE - 2, area.width(), LINE)
    pen.text(line, title, pen.theme.accent if run.changes else None, BODY + 1, True, CENTRE)
    picture = QRectF(area.x(), line.bottom() + 2, area.width(), height)
    draw_run(pen, picture, scene.world, run, position)
    line.moveTop(picture.bottom() + 2)
    if position >= run.steps:
        good = {True: pen.theme.good, False: pen.theme.bad, None: None}
        colour = good[review.endings.get(run.ending)]
        pen.text(line, outcome_words(run, review.endings), colour, BODY + 1, True, CENTRE)
    else:
        step = int(position)
        words = step_words(run, step, review.action_names, review.episode.given)
        pen.text(line, words, None, BODY, run.is_changed(step), CENTRE)


def _seconds(steps: int) -> float:
    return min(LONGEST_PLAY, SECONDS_A_STEP * steps)
