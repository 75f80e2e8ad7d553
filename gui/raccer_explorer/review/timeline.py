"""A review along one time axis: its chances, what it saw and played, and what else would do."""

import math
from collections.abc import Sequence
from functools import partial
from operator import is_

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QComboBox, QMenu, QProgressBar, QSizePolicy

from raccer.core.choices import Actions, Parts, Pushes, action_text
from raccer.documents.reviews import Trial
from raccer.simulate.episodes import Change
from raccer.text import reviews as words
from raccer.text.wording import short_percent
from raccer_explorer.paint.plot_view import PlotView
from raccer_explorer.paint.plots import (
    Band,
    Boxes,
    Curve,
    Dots,
    Lane,
    Mark,
    Plot,
    Span,
    Spot,
    cells,
)
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.review.model import EpisodeReview, Player
from raccer_explorer.review.scene import ReviewScene, Run, outcome_words
from raccer_explorer.shell.controls import (
    Card,
    button,
    fix_size,
    label,
    literal,
    magnification_of,
    menu_button,
    quietly,
    row,
)

CURVES = 2
MOST_CURVES, MOST_OFFERED = 6, 400
CURVE_HEIGHT, LANE_GAP, AXES_HEIGHT = 3.0, 0.75, 3.5
"""In units of the type's size, which is also the least height of a row."""
AFTERMATH = 0.25
"""Of the episode's length: how far the changed run is shown beyond its end, at first."""
LONG_EPISODE, LEAD_IN = 300, 60
"""One with more steps is first shown from at least so many before its rescue."""
NARROW_CELL = 1 / 300
"""Of the episode. A saving cell that is narrower has a dot too, or it would be missed."""
HINT = "Scroll to zoom, drag to pan, point for values"
_KEY = Qt.Key


def differing_inputs(scene: ReviewScene, count: int = CURVES) -> list[int]:
    """Those that differ most between the runs or, in one run, end farthest from their usual value.

    An input of two values, such as a leg's contact, always differs by its whole range, so it is
    taken last.
    """
    seen, changed = scene.happened.inputs, scene.changed
    if seen is None or not seen.size:
        return []
    both, gaps = seen, np.abs(seen[-1:] - np.median(seen, axis=0))
    if changed is not None and changed.inputs is not None:
        both, shared = np.vstack([seen, changed.inputs]), slice(changed.changes[0].step, None)
        steps = min(len(seen), len(changed.inputs))
        gaps = np.abs(seen[:steps] - changed.inputs[:steps])[shared]
    both, gaps = (np.nan_to_num(each, posinf=0, neginf=0) for each in (both, gaps))
    low, high = both.min(axis=0), both.max(axis=0)
    graded = ((low < both) & (both < high)).any(axis=0)
    shares = gaps.mean(axis=0) / np.where(high > low, high - low, 1)
    order = np.lexsort((-shares, ~(graded & (shares > 0))))
    return sorted(int(index) for index in order[high[order] > low[order]][:count])


class Timeline:
    """The lanes of a scene. Where they lack room, what it played is drawn inside the map."""

    def __init__(
        self,
        scene: ReviewScene,
        room: float = math.inf,
        narrow: bool = False,
        most_lanes: int | None = None,
    ) -> None:
        """`room` is the height to fit, in units of the type's size. A `narrow` one says less.

        `most_lanes` limits those above the map, unless the user chose the curves.
        """
        self.scene, self.room, self.steps = scene, room, scene.happened.steps
        self.inputs = scene.happened.input_kinds
        self._first = 0 if isinstance(scene.choices, Actions) else 1
        """The choice in the map's first row. Where choice 0 is the agent's own, it has no row."""
        self.rows = scene.choices.names[self._first :]
        usual = differing_inputs(scene, 1 if narrow else CURVES)
        self.curves = usual if scene.curves is None else scene.curves
        self._trials = self._mapped_trials()
        self._cells = self._cover()
        self._upper = [*self._chance(), *map(self._curve, self.curves), *self._skill()]
        self._played: Lane | None = self._played_lane()
        if (narrow or self.height > room) and not isinstance(scene.choices, Pushes):
            self._played = None
        if most_lanes is not None and scene.curves is None:
            self._played = self._played if len(self._upper) < most_lanes else None
            self._upper = self._upper[:most_lanes]
        self._map = self._map_marks(narrow)

    @property
    def height(self) -> float:
        """What the lanes need, in units of the type's size."""
        lanes = [*self._upper, *filter(None, [self._played])]
        rows = max(CURVE_HEIGHT, len(self.rows))
        return sum(lane.height + LANE_GAP for lane in lanes) + rows + AXES_HEIGHT

    @property
    def first_x(self) -> Span:
        """By the surest rescue, so that the map holds still as other changes are tried."""
        review, end = self.scene.review, self.steps + max(8, int(self.steps * AFTERMATH))
        if review is None or not review.rescues:
            return 0, max(4, self.steps)
        first, end = review.rescues[0].changes[0].step, min(end, len(review.rescues[0].actions))
        start = first - max(LEAD_IN, self.steps - first) if self.steps > LONG_EPISODE else 0
        return max(0, start), max(4, self.steps, end)

    @property
    def map_lane(self) -> int:
        return len(self._upper) + bool(self._played)

    def plot(self, whole: bool = False, pointed: Change | None = None) -> Plot:
        """With `whole`, it goes on to the end of the changed run."""
        scene, review = self.scene, self.scene.review
        changes = scene.changed.changes if scene.changed else ()
        frames = [
            mark
            for change in changes
            for mark in self._frame(change, "accent", saves=scene.rescue is not None)
        ]
        frames += self._frame(pointed, "ink") if pointed else []
        held = scene.hold != 1 and any(trial.steps > 1 for trial in self._trials)
        title = "If held from here" if held else "If played here"
        if isinstance(scene.choices, Pushes):
            title = "If pushed by half its range"
        if review is not None and review.status == "already":
            title = "Nothing was tried"
        height = max(CURVE_HEIGHT, len(self.rows))
        what_if = Lane(title, [*self._map, *frames], rows=self.rows, height=height)
        lanes = [*self._upper, *filter(None, [self._played]), what_if]
        start, end = self.first_x
        start = min([start, *(change.step for change in changes)])
        span = (0, max(scene.steps, end)) if whole else (start, end)
        return Plot(lanes, "Step", span, whole_x=True, describe=self.describe, first_x=self.first_x)

    def _chance(self) -> list[Lane]:
        review, rescue = self.scene.review, self.scene.rescue
        if review is None or not review.curve:
            return []
        points = sorted(review.curve, key=lambda point: point.step)
        steps, chances = [p.step for p in points], [100 * p.chance for p in points]
        low, high = 100 * np.transpose([point.interval for point in points])
        band = Band(steps, low, high, strength=0.12, name="95% interval" * bool((high > low).any()))
        marks: list[Mark] = [band, Curve(steps, chances)]
        marks += [Dots(steps, chances, size=5)] if len(points) == 1 else []
        if rescue is not None and rescue.chance is not None:
            # In the middle of its step, since a dot on the axis would be cut off.
            step, ends = rescue.changes[0].step + 0.5, [rescue.chance_without or 0, rescue.chance]
            marks.append(Curve(step, np.multiply(ends, 100), True, 1.2, colour="good"))
            marks.append(Dots(step, 100 * rescue.chance, size=8, colour="good"))
        title = f"{words.chance_title(review.goal_value)},\N{NO-BREAK SPACE}%"
        return [Lane(title, marks, (-6, 114), height=CURVE_HEIGHT)]

    def _line(self, run: Run, title: str, x: NDArray[np.float64], y: NDArray[np.float64]) -> Curve:
        colour = self.scene.colour_of(run)
        return Curve(x, y, dashed=bool(run.changes), colour=colour, name=title.lower())

    def _curve(self, index: int) -> Lane:
        marks = [
            self._line(run, title, np.arange(first, run.steps + 1.0), run.inputs[first:, index])
            for title, run in self.scene.runs
            if run.inputs is not None
            for first in [run.changes[0].step if run.changes else 0]
        ]
        return Lane(self.inputs.names[index], marks, height=CURVE_HEIGHT)

    def _skill(self) -> list[Lane]:
        """A cost hangs from zero, and bad luck from the cost."""
        review = self.scene.review
        if review is None or review.costs is None or review.luck is None:
            return []
        steps, costs, luck = np.arange(self.steps), np.array(review.costs), np.array(review.luck)
        sides, foot = (steps + 0.1, steps + 0.9), np.where(luck > 0, 0, -costs)
        marks = [
            Curve([0, self.steps], 0, width=1, colour="faint"),
            Boxes(*sides, -costs, 0, colour="orange", name="cost" * bool(costs.any())),
            Boxes(
                *sides,
                foot,
                foot + luck,
                colour="purple",
                strength=0.45,
                name="luck" * bool(luck.any()),
            ),
        ]
        return [Lane("Skill and luck", marks, height=CURVE_HEIGHT)]

    def _played_cells(self) -> NDArray[np.bool_]:
        choices, actions = self.scene.choices, np.array(self.scene.happened.actions)
        if isinstance(choices, Parts):
            return np.array([actions[:, part] == value for part, value in choices.settings])
        return np.array([actions == action for action in range(len(self.rows))])

    def _played_lane(self) -> Lane:
        choices, given = self.scene.choices, np.arange(self.steps) < self.scene.episode.given
        if isinstance(choices, Pushes):
            marks = [self._dimensions(choices, title, run) for title, run in self.scene.runs]
            height = max(CURVE_HEIGHT, 1.4 * len(choices.parts))
            return Lane("It played", marks, rows=choices.parts, height=height)
        played = self._played_cells()
        boxes = [
            Boxes(0, self.steps, -0.5, len(self.rows) - 0.5, colour="cell"),
            cells(played & ~given, "muted"),
            cells(played & given, "teal", name="given" * bool(given.any())),
        ]
        return Lane("It played", boxes, rows=self.rows, height=max(2, len(self.rows)))

    def _dimensions(self, choices: Pushes, title: str, run: Run) -> Curve:
        """Each dimension spans its own row, from its least value at the foot."""
        first = run.changes[0].step if run.changes else 0
        shares = share_of_range(choices, run.actions[first:])
        heights = np.arange(len(choices.parts)) - (shares - 0.5) * 0.84
        x = np.r_[first : run.steps, np.nan] + 0.5
        y = np.vstack([heights, np.full(len(choices.parts), np.nan)])
        return self._line(run, title, np.tile(x, len(choices.parts)), y.T.ravel())

    def _mapped_trials(self) -> list[Trial]:
        """The better one comes later: it meets the goal, is shorter, or returns more."""
        review, hold = self.scene.review, self.scene.hold
        trials = [each for each in (review.trials if review else ()) if hold in (None, each.steps)]
        return sorted(trials, key=lambda trial: (trial.met, -trial.steps, trial.total))

    def _cover(self) -> NDArray[np.int_]:
        """Each cell's trial, or −1. One stretches to the next, but no further than it is held."""
        tried, steps = np.full((len(self.rows), self.steps), -1), np.arange(self.steps)
        for index, trial in enumerate(self._trials):
            tried[trial.action - self._first, trial.step] = index
        latest = np.maximum.accumulate(np.where(tried >= 0, steps, 0), axis=1)
        covering = np.take_along_axis(tried, latest, axis=1)
        ends = np.array([*(trial.step + trial.steps for trial in self._trials), 0])
        return np.where(steps < ends[covering], covering, -1)

    def _map_marks(self, narrow: bool) -> list[Mark]:
        review, marks = self.scene.review, list[Mark]()
        met = np.array([*(trial.met for trial in self._trials), False])[self._cells]
        if review is not None and met.any():
            goal = words.goal_words(review.goal_value)
            saving = cells(met, "good", name=goal[:1].lower() + goal[1:])
            left, right, bottom, _ = saving.sides
            slight = right - left < self.steps * NARROW_CELL
            middles = (left + right)[slight] / 2, bottom[slight] + 0.5
            marks += [saving, Dots(*middles, "square", 4, colour="good")]
        if (unmet := (self._cells >= 0) & ~met).any():
            marks.insert(1, cells(unmet, "bad", 0.17, "does not" if marks else "misses the goal"))
        if self._played is None and not isinstance(self.scene.choices, Pushes):
            left, right, bottom, top = cells(self._played_cells(), "ink").sides
            marks.append(Boxes(left, right, bottom + 0.36, top - 0.36, name="played"))
        if review is not None and not narrow and words.no_return_sentence(review):
            ends = [-0.5, len(self.rows) - 0.5]
            # A saving cell may stretch beyond the step that was tried.
            step = max([review.no_return or 0, *(np.flatnonzero(met.any(axis=0)) + 1)])
            marks.append(Curve(step, ends, True, 1.2, name="too late"))
        return marks

    def _frame(self, change: Change, colour: str, saves: bool = False) -> list[Mark]:
        """An offset has no cell of its own, so one that `saves` covers the cells in its frame."""
        choice, marks = change.choice(self.scene.choices), list[Mark]()
        if isinstance(choice, tuple):
            rows = [2 * part + (amount < 0) for part, amount in enumerate(choice) if amount]
        else:
            rows = [choice - self._first]
        if saves and isinstance(self.scene.choices, Pushes):
            sides = np.subtract(rows, 0.45), np.add(rows, 0.45)
            marks.append(Boxes(change.step, change.end, *sides, colour="good"))
        x = [change.step, change.end, change.end, change.step, change.step, np.nan]
        y = np.add.outer(rows, [-0.45, -0.45, 0.45, 0.45, -0.45, np.nan])
        outline = partial(Curve, np.tile(x, len(rows)), y.ravel())
        return [*marks, outline(width=4, colour="card"), outline(width=2, colour=colour)]

    def trial_at(self, step: int, row: int) -> Trial | None:
        index = self._cells[row, step]
        return self._trials[index] if index >= 0 else None

    def change_at(self, step: int, row: int) -> Change | None:
        """Of a cell of the map, unless it only repeats what was played."""
        if not (0 <= step < self.steps and 0 <= row < len(self.rows)):
            return None
        choices, trial = self.scene.choices, self.trial_at(step, row)
        untried = Change.of(choices, step, row + self._first, self.scene.hold or 1)
        change = trial.change(choices) if trial else untried
        repeats = set(self.scene.happened.actions[change.step : change.end]) == {change.action}
        return None if repeats and not (trial and trial.met) else change

    def cell_of(self, spot: Spot) -> tuple[int, int]:
        x, y = spot.x, spot.y
        if isinstance(spot.mark, Dots):
            x, y = (float(each[spot.item]) for each in spot.mark.points)
        return math.floor(x), round(y)

    def change_under(self, spot: Spot | None) -> Change | None:
        return self.change_at(*self.cell_of(spot)) if spot and spot.lane == self.map_lane else None

    def describe(self, spot: Spot) -> str:
        scene, review = self.scene, self.scene.review
        if (change := self.change_under(spot)) is not None:
            trial = self.trial_at(*self.cell_of(spot))
            outcome = (
                outcome_words(trial, scene.endings) if trial else "Not tried. Click to try it."
            )
            if trial is not None and not trial.ending:
                outcome = "✓ meets the goal" if trial.met else "✕ misses the goal"
            return f"{change.label(scene.choices)}\n{outcome}"
        step = self.step_of(spot)
        lines = [f"Step {step}"]
        if review is not None and review.curve and step < self.steps:
            point = min(review.curve, key=lambda point: abs(point.step - step))
            source = f"of {point.runs:,} runs" if point.runs else "exactly"
            source += f", from step {point.step}" * (point.step != step)
            lines.append(
                f"{words.chance_title(review.goal_value)}: {short_percent(point.chance)} {source}"
            )
        runs = [run for _, run in scene.runs if not run.changes or run.changes[0].step <= step]
        for index in self.curves:
            seen = [(run, run.inputs[step : step + 1]) for run in runs if run.inputs is not None]
            values = [
                (run, self.inputs.text(index, each[0, index])) for run, each in seen if len(each)
            ]
            lines.append(_both(self.inputs.names[index], values))
        if review is not None and review.costs and review.luck and step < self.steps:
            cost, luck = words.number(review.costs[step]), words.number(review.luck[step])
            lines.append(f"Cost of its choice: {cost}. Luck: {luck}")
        played = [(r, action_text(scene.choices, r.actions[step])) for r in runs if step < r.steps]
        return "\n".join(filter(None, [*lines, _both("Played", played)]))

    def step_of(self, spot: Spot) -> int:
        """A curve has a point at each step, where a box spans it."""
        on_curve = spot.lane < len(self._upper) and isinstance(spot.mark, Curve | Dots)
        return max(0, round(spot.x) if on_curve else math.floor(spot.x))


def _both(name: str, values: Sequence[tuple[Run, str]]) -> str:
    """A value in each run, unless they are alike."""
    texts = {text: f"{text} with the change" if run.changes else text for run, text in values[::-1]}
    listed = [texts[text] for text in dict.fromkeys(text for _, text in values)]
    joint = ", " if sum(map(len, listed)) < 50 else "\n"
    return f"{name}: {joint.join(listed)}" if listed else ""


def share_of_range(choices: Pushes, actions: Sequence[object]) -> NDArray[np.float64]:
    """From 0 to 1, for each action and dimension."""
    sides = zip(choices.low, choices.half_ranges, strict=True)
    low = [-half if bound is None else bound for bound, half in sides]
    shares = (np.array(actions, float) - low) / np.multiply(choices.half_ranges, 2)
    return np.asarray(shares.clip(0, 1))


class TimelineView(PlotView):
    """A click on the map plays that change, and elsewhere goes to that step."""

    def __init__(self, player: Player) -> None:
        super().__init__(
            "Timeline. Left and right step, up and down pick a row, and Enter plays it here."
        )
        self._player = player
        self.timeline: Timeline | None = None
        self._row: int | None = None
        """Of the map, if the keyboard has picked one."""
        self.clicked.connect(self._click)
        self.pointed.connect(self._point)
        self.scrubbed.connect(lambda x: player.seek(round(x)))
        player.playhead.moved.connect(lambda: self.show_cursor(player.playhead.position))

    def show_scene(self) -> None:
        """The axes are those of the chosen run, so the map holds still under the pointer."""
        scene, earlier = self._player.scene, self.timeline
        afresh = not (scene and earlier and scene.happened is earlier.scene.happened)
        room = self.height() / (SMALL * magnification_of(self))
        if scene and earlier and room == earlier.room and all(map(is_, scene, earlier.scene)):
            return
        self.timeline = scene and Timeline(scene, room)
        self._row = None if afresh else self._row
        self._show(afresh)

    def _show(self, afresh: bool = False) -> None:
        self.show_plot(self.timeline.plot(True, self._picked()) if self.timeline else None, afresh)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().height() != event.oldSize().height():
            self.show_scene()

    def _picked(self) -> Change | None:
        if self.timeline is None or self._row is None:
            return None
        return self.timeline.change_at(min(self._player.step, self.timeline.steps - 1), self._row)

    def _point(self, spot: Spot | None) -> None:
        change = self.timeline.change_under(spot) if self.timeline else None
        self._player.hover(change)
        if self.graphics is not None:
            shape = Qt.CursorShape.PointingHandCursor if change else Qt.CursorShape.ArrowCursor
            self.graphics.viewport().setCursor(shape)

    def _click(self, spot: Spot) -> None:
        if self.timeline is not None and (change := self.timeline.change_under(spot)):
            self._player.play((change,))
        elif self.timeline is not None:
            self._player.seek(self.timeline.step_of(spot))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        player, key = self._player, event.key()
        moves: dict[int, int] = {_KEY.Key_Left: -1, _KEY.Key_Right: 1}
        moves |= {_KEY.Key_PageUp: -10, _KEY.Key_PageDown: 10}
        moves |= {_KEY.Key_Home: -player.step, _KEY.Key_End: player.playhead.last}
        if self.timeline is None:
            event.ignore()
        elif key in moves:
            player.seek(player.step + moves[key])
            low, high = self.span
            if shift := min(0, player.step - low) + max(0, player.step - high):
                self.look_at((low + shift, high + shift))
            if self._row is not None:
                self._show()
        elif key in (_KEY.Key_Up, _KEY.Key_Down):
            turn = 1 if key == _KEY.Key_Down else -1
            row = min(0, turn) if self._row is None else self._row + turn
            self._row = row % len(self.timeline.rows)
            self._show()
        elif key in (_KEY.Key_Return, _KEY.Key_Enter) and (change := self._picked()):
            player.play((change,))
        else:
            super().keyPressEvent(event)


class TimelineCard(Card):
    def __init__(self, subject: EpisodeReview, player: Player) -> None:
        super().__init__(gap=2)
        self._subject, self._player = subject, player
        self.view, self.status = TimelineView(player), label(role="muted")
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._bar = QProgressBar(textVisible=False)
        self.stop = button("", lambda: subject.stop() if subject.busy else subject.resume(), "link")
        self.curves = menu_button("", self._offer_curves, "Which inputs to plot")
        self.curves.menu().setStyleSheet("QMenu { menu-scrollable: 1; }")
        self.holds = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.holds.setAccessibleName("The length of the changes in the map")
        self.holds.activated.connect(lambda: player.show_hold(self.holds.currentData()))
        self.play = button("Play", player.toggle, hint="Play or pause (K). Step with , and .")
        fix_size(self.play, 66)
        fix_size(self._bar, 70)
        progress = row((self.status, 1), self._bar, self.stop)
        title = label("Timeline", "title")
        self.body.addLayout(row(title, (progress, 1), self.holds, self.curves, self.play))
        self.body.addWidget(self.view, 1)
        player.changed.connect(self._show)
        player.playhead.moved.connect(self._show_playing)
        subject.progressed.connect(self._show_progress)
        self._show()

    def _show_playing(self) -> None:
        self.play.setText("Pause" if self._player.playhead.playing else "Play")

    def _show(self) -> None:
        self.view.show_scene()
        timeline, review = self.view.timeline, self._subject.review
        names = timeline.inputs.names if timeline else ()
        self.curves.setVisible(bool(names))
        self.curves.setText(f"Curves: {len(timeline.curves) if timeline else 0} of {len(names)}")
        self.play.setEnabled(timeline is not None)
        lengths = {trial.steps for trial in review.trials} if review else {1}
        self.holds.setVisible(offered := len(lengths) > 1 and not self._subject.busy)
        if offered and review is not None and timeline is not None:
            with quietly(self.holds):
                self.holds.clear()
                for hold in review.holds:
                    self.holds.addItem("One step" if hold == 1 else f"Held for {hold}", hold)
                self.holds.addItem("All that was tried", None)
                self.holds.setCurrentIndex([*review.holds, None].index(timeline.scene.hold))
        self._show_progress()

    def _offer_curves(self, menu: QMenu) -> None:
        if (timeline := self.view.timeline) is None:
            return
        shown = set(timeline.curves)
        for index, name in enumerate(timeline.inputs.names):
            if index < MOST_OFFERED or index in shown:
                show = partial(self._player.show_curves, sorted(shown ^ {index}))
                entry = menu.addAction(literal(name), show)
                entry.setCheckable(True)
                entry.setChecked(index in shown)
                entry.setEnabled(index in shown or len(shown) < MOST_CURVES)

    def _show_progress(self) -> None:
        subject, progress = self._subject, self._subject.progress
        self.stop.setVisible(subject.busy or subject.can_resume)
        resume = "Search longer" if subject.review else "Search"
        self.stop.setText("Stop" if subject.busy else resume)
        self.status.setText(
            f"{progress.label if progress else 'Playing'}…" if subject.busy else HINT
        )
        self._bar.setVisible(subject.busy)
        self._bar.setRange(0, max(1, progress.total) if progress else 1)
        self._bar.setValue(progress.done if progress else 0)
