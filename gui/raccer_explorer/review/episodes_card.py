"""The first card: many episodes, worst first, and their failures grouped by rescue."""

from time import monotonic

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QProgressBar

from raccer.core.english import counted
from raccer.simulate.episodes import EpisodeRecord
from raccer.text.reviews import tally
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.review.episode_list import BATCH, EpisodeList
from raccer_explorer.review.episode_table import EpisodeTable
from raccer_explorer.review.group_list import GroupList
from raccer_explorer.review.model import EpisodeReview
from raccer_explorer.review.paint_returns import draw_histogram
from raccer_explorer.review.seed_dialog import SeedDialog
from raccer_explorer.shell.controls import Canvas, Card, button, fix_size, label, row, tip
from raccer_explorer.shell.workspace import AppState

WIDTH = 252
FIRST_PICK_SECONDS = 4.0
"""In a slow world, the worst failure so far opens after this long."""


class PickingCard(Card):
    def __init__(self, app: AppState, listing: EpisodeList, subject: EpisodeReview) -> None:
        super().__init__(gap=5)
        self._app, self._listing, self._subject = app, listing, subject
        self._group: str | None = None
        """The remedy of the group that the table is narrowed to."""
        self.tally, self.table = label(role="muted", wrap=True), EpisodeTable()
        self._histogram, self._bar = Canvas(self._draw_histogram), QProgressBar(textVisible=False)
        self._histogram.setToolTip(tip("The episodes' returns. The dark part ended badly."))
        self.groups = GroupList()
        self.more = button("Play more", self._play_more, hint=f"{BATCH} more seeds")
        self.seed = button("Seed…", self._ask, hint="Your own seed, actions or start (S)")
        self.review_all = button("", self._review_all, hint="And group them by their rescue")
        fix_size(self, width=WIDTH)
        fix_size(self._histogram, height=68)
        for widget in (label("1  Pick an episode", "title"), self.tally, self._histogram):
            self.body.addWidget(widget)
        self.body.addWidget(self.groups)
        self.body.addWidget(self.table, 1)
        self.body.addWidget(self._bar)
        self.body.addWidget(self.review_all)
        self.body.addLayout(row(self.more, self.seed, gap=5))
        self.table.chosen.connect(self.open)
        self.groups.currentRowChanged.connect(self._narrow)
        listing.changed.connect(self._show)
        listing.changed.connect(self._open_worst)
        listing.progressed.connect(self._show_progress)
        subject.opened.connect(self._show)
        subject.changed.connect(lambda: listing.drop_reviews_unless_for(subject.goal))
        subject.changed.connect(self._show_buttons)
        self._show()

    def open(self, episode: EpisodeRecord) -> None:
        known = self._listing.review_of(episode.record(), self._subject.goal)
        self._subject.show_episode(episode, known)

    def _open_worst(self) -> None:
        listing = self._listing
        if self._subject.episode is None and listing.episodes:
            failed = self._app.stage.world.endings.get(listing.episodes[0].ending) is False
            if not listing.playing or (failed and monotonic() > listing.began + FIRST_PICK_SECONDS):
                self.open(listing.episodes[0])

    def _ask(self) -> None:
        def take(episode: EpisodeRecord) -> None:
            self._group = None
            self.open(episode)
            self._listing.add(episode)
            self.table.scrollTo(self.table.currentIndex())

        SeedDialog(self, self._app, self._subject.episode, take).open()

    def _play_more(self) -> None:
        self._listing.stop() if self._listing.playing else self._listing.play_more()

    def _review_all(self) -> None:
        listing = self._listing
        listing.stop() if listing.reviewing else listing.review_all(self._subject.goal)

    def _narrow(self, entry: int) -> None:
        """The first entry stands for all episodes."""
        groups, place = self._listing.groups, entry - 1
        self._group = _remedy(groups[place].sentence) if 0 <= place < len(groups) else None
        self._show_table()
        if self._group is not None and self._subject.episode not in self.table.episodes:
            self.open(self.table.episodes[0])

    def _show(self) -> None:
        listing = self._listing
        own, sentences = listing.own, [group.sentence for group in listing.groups]
        counts = (each.replace(" ", "\N{NO-BREAK SPACE}") for each in tally(own).split(" · "))
        self.tally.setText(" · ".join(counts) if own else "")
        self._histogram.setVisible(len(own) > 1 or listing.playing)
        self._histogram.update()
        self.groups.setVisible(bool(sentences))
        remedies = list(map(_remedy, sentences))
        if self._group not in remedies:
            self._group = None
        self.groups.show_groups(sentences, remedies.index(self._group) if self._group else None)
        self._show_table()
        self._show_buttons()
        self._show_progress()

    def _show_table(self) -> None:
        listing, episodes = self._listing, self._listing.episodes
        for group in listing.groups:
            if _remedy(group.sentence) == self._group:
                episodes = [episode for episode in listing.own if episode.seed in group.seeds]
        self.table.show_episodes(episodes, self._app.stage.world.endings, self._subject.episode)

    def _show_buttons(self) -> None:
        listing, goal = self._listing, self._subject.goal
        has_agent = self._app.stage.agent is not None
        failures, waiting = (
            (len(listing.failures(goal)), len(listing.unreviewed(goal))) if has_agent else (0, 0)
        )
        text = f"Review {counted(failures, 'failure')}" if failures else "No failures"
        if not listing.own:
            text = "Review the failures"
        if waiting < failures:
            text = f"Review the other {waiting}" if waiting else "All failures are reviewed"
        self.review_all.setText("Stop reviewing" if listing.reviewing else text)
        self.review_all.setEnabled(listing.reviewing or waiting > 0)
        self.more.setText("Stop playing" if listing.playing else "Play more")
        self.more.setEnabled(has_agent)
        self.seed.setEnabled(has_agent)

    def _show_progress(self) -> None:
        listing = self._listing
        self._bar.setVisible(listing.playing or listing.reviewing)
        done, total = listing.progress[1:3] if listing.progress else (0, 1)
        self._bar.setRange(0, max(1, total))
        self._bar.setValue(done)

    def _draw_histogram(self, pen: Pen, area: QRectF) -> None:
        episode, endings = self._subject.episode, self._app.stage.world.endings
        total = None if episode is None else episode.total
        draw_histogram(pen, area, SMALL - 1, self._listing.own, endings, total)


def _remedy(sentence: str) -> str:
    """A group's sentence without its numbers, which change while reviews come in."""
    return "".join(letter for letter in sentence if not letter.isdigit())
