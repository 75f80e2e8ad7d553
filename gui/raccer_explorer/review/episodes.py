"""The episodes played so far, worst first, and the goal by which they fail."""

import re
from collections.abc import Callable, Sequence
from time import monotonic

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QLineEdit,
    QProgressBar,
    QSizePolicy,
    QTreeView,
    QWidget,
)

from raccer.api.reviewing import read_actions
from raccer.batch.many import Pool
from raccer.core.choices import Actions
from raccer.core.errors import InputError
from raccer.core.goals import Endings, EndsIn, Goal, Lasts, PlaysAt, Returns, read_target
from raccer.core.jobs import Job, Progress, relayed
from raccer.core.rollouts import GOAL
from raccer.reviews.goals import failures, worst_first
from raccer.reviews.many import Broken, playing_many
from raccer.simulate.episodes import LASTING_STEPS, Episode, EpisodeRecord, playing
from raccer.text.reviews import number, tally
from raccer_explorer.paint import theme
from raccer_explorer.paint.plot_view import PlotView
from raccer_explorer.paint.plots import Curve, Lane, Mark, Plot, Spot, histogram
from raccer_explorer.review.model import REPORT_SECONDS, WORKSPACE, EpisodeReview
from raccer_explorer.review.scene import ending_colour, marked
from raccer_explorer.shell.controls import (
    Card,
    button,
    column,
    fix_size,
    form,
    label,
    quietly,
    row,
    tip,
    whole_field,
)
from raccer_explorer.shell.dialogs import Dialog
from raccer_explorer.shell.entries import Index
from raccer_explorer.shell.jobs import Priority
from raccer_explorer.shell.workspace import AppState

PLAYING, PLAYING_OWN = "review play many", "review seed"
BATCH, LEAST_BATCH = 60, 10
"""The seeds that are played at a time. They are fewer where a step is slow."""
BINS, WIDTH = 14, 224
COLUMNS = {"Seed": 0.22, "Ending": 0.51, "Return": 0.27}
"""With each one's share of the width."""
DEFAULT_GOAL = "(default)"
REACH_GOAL = "reach the goal"
"""For the ending named goal, which would read "Goal: goal"."""
GOAL_FORMS = {
    REACH_GOAL: GOAL,
    "last to step (.*)": r"lasts>=\1",
    "return at least (.*)": r"return>=\1",
    "return more than (.*)": r"return>\1",
    "play (.*) at step (.*)": r"plays=\1@\2",
}
"""What the user may type or edit, as a pattern, and how the command line says it."""
GOAL_HINT = "Choose one, or edit its numbers. The command line's forms work too."
MAX_CHARACTERS = 10_000_000
"""A field's usual limit would cut a long list of actions short, silently."""

Role = Qt.ItemDataRole
_ROOT = QModelIndex()


def _is_own(episode: EpisodeRecord) -> bool:
    """Whether it is the episode of a seed alone: without a given start or given actions."""
    return not episode.given and not episode.from_state


def goal_in_words(goal: Goal) -> str:
    """In a form that `typed_goal` takes."""
    match goal:
        case Lasts():
            return f"last to step {goal.step}"
        case Returns():
            bar = number(goal.bar).replace(",", "")
            return f"return {'more than' if goal.strictly else 'at least'} {bar}"
        case PlaysAt():
            return f"play {goal.target.text} at step {goal.step}"
    return REACH_GOAL if goal.text == GOAL else goal.text


def typed_goal(text: str) -> str | None:
    """As the engine reads it, or None for the default."""
    text = " ".join(text.split())
    for pattern, short in GOAL_FORMS.items():
        if match := re.fullmatch(pattern, text, re.IGNORECASE):
            return match.expand(short)
    return None if text.casefold() in ("", DEFAULT_GOAL) else text


def _alignment(section: int) -> Qt.AlignmentFlag:
    flag = Qt.AlignmentFlag
    return flag.AlignVCenter | (flag.AlignLeft if section < 2 else flag.AlignRight)


class _Model(QAbstractTableModel):
    episodes: Sequence[EpisodeRecord] = ()
    endings: Endings
    decimals = 0

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.episodes)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if role == Role.TextAlignmentRole:
            return _alignment(section)
        return list(COLUMNS)[section] if role == Role.DisplayRole else None

    def data(self, index: Index, role: int = 0) -> object:
        episode, column = self.episodes[index.row()], index.column()
        if role == Role.DisplayRole:
            seed = f"{episode.seed}{'' if _is_own(episode) else '*'}"
            total = f"{episode.total:z,.{self.decimals}f}".replace("-", "−")
            return (seed, marked(episode.ending, self.endings), total)[column]
        if role == Role.ToolTipRole:
            return tip(repr(episode))
        if role == Role.ForegroundRole and column == 1:
            return QColor(getattr(theme.current(), ending_colour(episode.ending, self.endings)))
        return _alignment(column) if role == Role.TextAlignmentRole else None


class EpisodeTable(QTreeView):
    chosen = Signal(object)
    """An EpisodeRecord that the user went to."""

    def __init__(self) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True, allColumnsShowFocus=True)
        self._model, self._filling = _Model(self), False
        self.setModel(self._model)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName("Episodes, worst first")
        self.header().setMinimumSectionSize(20)
        self.header().setSectionsMovable(False)
        self.setStyleSheet(
            "QTreeView { border: none; } QTreeView::item { padding: 3px 0; }"
            "QHeaderView { border: none; }"
            "QHeaderView::section { background: transparent; border: none; padding: 2px 3px;"
            " color: palette(placeholder-text); }"
        )

    @property
    def episodes(self) -> Sequence[EpisodeRecord]:
        return self._model.episodes

    def show_episodes(
        self, episodes: Sequence[EpisodeRecord], endings: Endings, current: EpisodeRecord | None
    ) -> None:
        self._filling, scrolled = True, self.verticalScrollBar().value()
        if episodes != self._model.episodes:
            self._model.beginResetModel()
            self._model.episodes, self._model.endings = episodes, endings
            totals = [abs(episode.total) for episode in episodes]
            is_fine = max(totals, default=0) < 100 and any(total % 1 for total in totals)
            self._model.decimals = 2 if is_fine else 0
            self._model.endResetModel()
        self.setAutoScroll(False)
        listed = current in episodes
        self.setCurrentIndex(self._model.index(episodes.index(current), 0) if listed else _ROOT)
        self.setAutoScroll(True)
        self.verticalScrollBar().setValue(scrolled)
        self._filling = False

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if current.isValid() and not self._filling and current.row() != previous.row():
            self.chosen.emit(self.episodes[current.row()])

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        for section, share in enumerate(COLUMNS.values()):
            self.setColumnWidth(section, int(share * self.viewport().width()))


class EpisodesCard(Card):
    """The first episode shows at once. The first failure, or in the end the worst, is reviewed."""

    def __init__(self, app: AppState, subject: EpisodeReview) -> None:
        super().__init__(gap=5)
        self._app, self._subject = app, subject
        self.episodes: list[EpisodeRecord] = []
        self._picked = False
        """Whether an episode has been chosen, so that a worse one no longer replaces it."""
        self._shown_goal: object = ()
        self.tally, self.table = label(role="muted", wrap=True), EpisodeTable()
        self.histogram, self._bar = PlotView("The returns"), QProgressBar(textVisible=False)
        self.goal = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.goal.setAccessibleName("Goal")
        self.goal.setToolTip(tip(GOAL_HINT))
        self.goal.setCompleter(None)  # type: ignore[arg-type]
        self.refusal = label(role="bad", wrap=True)
        for widget in (self.goal, self.refusal):
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        self.more = button("Play more", self._play_or_stop, hint="The next seeds")
        self.seed = button("Seed…", self._ask, hint="Your own seed, actions or start (S)")
        fix_size(self, width=WIDTH)
        fix_size(self.histogram, height=84)
        for part in (label("Episodes", "title"), self.tally, self.histogram):
            self.body.addWidget(part)
        self.body.addWidget(self.table, 1)
        self.body.addWidget(self._bar)
        self.body.addLayout(row(self.more, self.seed, gap=5))
        self.body.addLayout(column(label("Goal", "muted"), self.goal, self.refusal, gap=2))
        field = self.goal.lineEdit()
        assert field is not None
        field.returnPressed.connect(lambda: self._set_goal(self.goal.currentText()))
        field.textEdited.connect(lambda: self._refuse(""))
        self.goal.textActivated.connect(self._set_goal)
        self.table.chosen.connect(self.pick)
        self.histogram.clicked.connect(self._pick_nearest)
        subject.opened.connect(self._show_opened)
        subject.changed.connect(self._show_goal)
        subject.refused.connect(self._refuse)
        self._show()
        self._show_goal()

    @property
    def playing(self) -> bool:
        return self._app.jobs.busy(PLAYING)

    @property
    def own(self) -> list[EpisodeRecord]:
        """One for each seed. A game may be listed whole, and up to a setback too."""
        shortest_first = sorted(filter(_is_own, self.episodes), key=lambda each: each.steps)
        return list({episode.seed: episode for episode in shortest_first}.values())

    def forget(self) -> None:
        self._app.jobs.cancel(PLAYING)
        self.episodes, self._picked = [], False
        self._show()

    def add(self, *episodes: EpisodeRecord) -> None:
        records = dict.fromkeys([*self.episodes, *(episode.record() for episode in episodes)])
        self.episodes = worst_first(self._app.stage.world, records)
        self._show()

    def pick(self, episode: EpisodeRecord | int) -> None:
        self.open(episode, self._subject.shared_goal)

    def open(self, episode: EpisodeRecord | int, goal: Goal | None) -> None:
        self._picked = True
        self._app.jobs.set_priority(PLAYING, Priority.LATER)
        self._subject.open(episode, goal)

    def _pick_nearest(self, spot: Spot) -> None:
        self.pick(min(self.own, key=lambda episode: abs(episode.total - spot.x)))

    def _pick_for_the_user(self) -> None:
        if self._picked or not self.episodes:
            return
        worst, endings = self.episodes[0], self._app.stage.world.possible_endings
        if not self.playing or worst.setbacks or endings.get(worst.ending) is False:
            self.pick(worst)

    def play_more(self) -> None:
        app, played = self._app, {episode.seed for episode in self.own}
        world, agent = app.stage.world, app.stage.agent
        if agent is None:
            return
        count = min(BATCH, max(LEAST_BATCH, BATCH // world.traits.step_cost))
        seeds = [seed for seed in range(len(played) + count) if seed not in played][:count]
        arrived: list[object] = []
        due = 0.0

        def gather(progress: Progress) -> Progress:
            """The window hears only of a job's latest event, so its thread keeps the details."""
            arrived.extend(filter(None, [progress.detail]))
            return progress

        def job() -> Job[object]:
            with Pool((world, agent)) as pool:
                return (yield from relayed(playing_many(pool, seeds), gather))

        def show(_: object) -> None:
            nonlocal due
            if self.playing and monotonic() < due:
                return
            due = monotonic() + REPORT_SECONDS
            fresh = [arrived.pop(0) for _ in range(len(arrived))]
            self._bar.setValue(self._bar.value() + len(fresh))
            for broken in (each for each in fresh if isinstance(each, Broken)):
                app.warned.emit(f"Seed {broken.seed} could not be played. {broken.error}")
            if fresh or not self.playing:
                self.add(*(each for each in fresh if isinstance(each, EpisodeRecord)))
                self._pick_for_the_user()

        def fail(error: Exception) -> None:
            show(None)
            app.jobs.failed.emit(error)

        priority = Priority.LATER if self._picked else Priority.ANSWER
        app.jobs.start(PLAYING, job(), show, show, fail, priority=priority, workspace=WORKSPACE)
        self._bar.setRange(0, len(seeds))
        self._bar.setValue(0)
        self._show()
        if world.setback and not self._picked:  # A whole game takes long.
            self.pick(seeds[0])
        elif not self._picked:
            self._subject.open(seeds[0], None, search=False)

    def _play_or_stop(self) -> None:
        if self.playing:
            self._app.jobs.cancel(PLAYING)
            self._show()
            self._pick_for_the_user()
        else:
            self.play_more()

    def _ask(self) -> None:
        SeedDialog(self, self._app, self._subject.listed, self.pick).open()

    def _show_opened(self) -> None:
        self.add(*filter(None, [self._subject.listed]))
        self._pick_for_the_user()
        self.table.scrollTo(self.table.currentIndex())

    def _show(self) -> None:
        world, own, listed = self._app.stage.world, self.own, self._subject.listed
        counts = (each.replace(" ", "\N{NO-BREAK SPACE}") for each in tally(own).split(" · "))
        self.tally.setText(" · ".join(counts) if own else "")
        self.histogram.setVisible(len(own) > 1 or self.playing)
        self.histogram.show_plot(self._returns(own) if own else None)
        self.table.show_episodes(self.episodes, world.possible_endings, listed)
        self._bar.setVisible(self.playing)
        self.more.setText("Stop playing" if self.playing else "Play more")
        for control in (self.more, self.seed):
            control.setEnabled(self._app.stage.agent is not None)

    def _returns(self, own: Sequence[EpisodeRecord]) -> Plot:
        """The failures are the dark foot of each bar."""
        totals, listed = [episode.total for episode in own], self._subject.listed
        failed = failures(self._app.stage.world, own, self._subject.shared_goal)
        edges = np.histogram_bin_edges(totals, BINS)
        every, bad = histogram(totals, edges), histogram([e.total for e in failed], edges, "bad")
        marks: list[Mark] = [every, bad]
        if listed is not None and listed in own:
            marks.append(Curve(listed.total, [0, every.sides[3].max()], colour="accent"))

        def describe(spot: Spot) -> str:
            place = int(np.clip(np.searchsorted(edges, spot.x) - 1, 0, BINS - 1))
            return f"Return {every.notes[place]}\n{bad.sides[3][place]:.0f} of them fail"

        return Plot([Lane("", marks)], describe=describe)

    def _set_goal(self, text: str) -> None:
        self._refuse("")
        self._subject.set_goal(typed_goal(text))

    def _refuse(self, reason: str) -> None:
        self.refusal.setText(reason)
        self.refusal.setVisible(bool(reason))

    def _show_goal(self) -> None:
        """Only when it changes, so that a search does not overwrite what is being typed."""
        subject, world = self._subject, self._app.stage.world
        episode = subject.review.episode if subject.review else subject.listed
        goal = subject.review.goal_value if subject.review else subject.goal
        self.goal.setEnabled(episode is not None and self._app.stage.agent is not None)
        if (episode, goal) == self._shown_goal:
            return
        self._shown_goal = episode, goal
        self._refuse("")
        good_first = sorted(world.endings, key=lambda name: not world.endings[name])
        offers: list[Goal] = [EndsIn((name,)) for name in good_first]
        if episode is not None:
            better, last = episode.total + max(1.0, abs(episode.total) / 10), episode.actions[-1]
            offers += [Returns(round(better)), Lasts(episode.steps + LASTING_STEPS)]
            if isinstance(last, int):
                other = read_target(world.choices, (last + 1) % len(world.action_names))
                offers.append(PlaysAt(other, episode.steps - 1))
        with quietly(self.goal):
            self.goal.clear()
            self.goal.addItems([DEFAULT_GOAL, *map(goal_in_words, offers)])
            self.goal.setEditText(goal_in_words(goal) if goal else "")
        if (field := self.goal.lineEdit()) is not None:
            field.setCursorPosition(0)


class SeedDialog(Dialog):
    """An episode of the user's own: its seed, the actions to play first, and where it starts."""

    def __init__(
        self,
        parent: QWidget,
        app: AppState,
        present: EpisodeRecord | None,
        take: Callable[[Episode], object],
    ) -> None:
        super().__init__(parent, "Review your own episode")
        self._app, self._take, world = app, take, app.stage.world
        first, last = world.action_names[0], world.action_names[-1]
        example = f"{first} {last} 0" if isinstance(world.choices, Actions) else f"{first}, {last}"
        self.seed = QLineEdit(str(present.seed if present else 0))
        self.seed.selectAll()
        self.given = QLineEdit(placeholderText=f"None, or such as {example}")
        self.given.setMaxLength(MAX_CHARACTERS)
        self.from_step = whole_field(0, world.horizon)
        self.from_step.setToolTip(tip(f"Review the first time that it {world.setback} from there."))
        self.from_explain = QCheckBox("Start from the state in Explain")
        self.go = self.main_button("Review", self._play)
        how = (
            "The seed is the one that your loop gives env.reset. Your actions, as names or "
            "numbers, are played first, and then the agent takes over."
        )
        fields = form(("Seed", self.seed), ("Actions", self.given), ("From step", self.from_step))
        fields.setRowVisible(self.from_step, bool(world.setback))
        hint = label(how, "muted", wrap=True)
        self.lay_out(hint, fields, self.from_explain, main=self.go, width=440)
        self.finished.connect(lambda: app.jobs.cancel(PLAYING_OWN))

    def _play(self) -> None:
        stage, seed, given = self._app.stage, self.seed.text().strip(), self.given.text()
        world, agent, from_step = stage.world, stage.agent, self.from_step.value()
        state = stage.state if self.from_explain.isChecked() else None

        def job() -> Job[Episode]:
            assert agent is not None
            try:
                whole = int(seed)
            except ValueError:
                raise InputError(f"A seed is a whole number, such as 18, not {seed!r}.") from None
            actions = read_actions(world, given)
            return (
                yield from playing(world, agent, whole, state, actions, to_setback_from=from_step)
            )

        def take(episode: Episode) -> None:
            self.accept()
            self._take(episode)

        self.wait("Playing…")
        jobs = self._app.jobs
        jobs.start(PLAYING_OWN, job(), take, on_error=self.show_error, priority=Priority.NOW)
