"""The Review workspace: why an episode failed, and what would have saved it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QRectF
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut, QShowEvent

from raccer.api.demos import Subject, review_page
from raccer.text import reviews as words
from raccer_explorer.explain.painting import NO_AGENT
from raccer_explorer.paint.layout import FigureChoice
from raccer_explorer.paint.pen import LEFT, Pen, text_width
from raccer_explorer.paint.theme import LARGE, TITLE
from raccer_explorer.review.changed_run import Lines
from raccer_explorer.review.episode_list import EpisodeList
from raccer_explorer.review.episodes_card import PickingCard
from raccer_explorer.review.figures import groups_choice, review_figures
from raccer_explorer.review.loading import (
    OpenedReview,
    for_the_window,
    opening_review,
    stopped,
)
from raccer_explorer.review.model import EpisodeReview
from raccer_explorer.review.rescues_card import RescuingCard
from raccer_explorer.review.runs_area import Watching
from raccer_explorer.review.slides import review_slide
from raccer_explorer.shell.controls import Canvas, Placeholder, column, fix_size, panel, row, tip
from raccer_explorer.shell.workspace import AppState, Document, ReviewRequest, Shown, Workspace


class ReviewWorkspace(Workspace):
    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.subject = EpisodeReview(app)
        self.listing = EpisodeList(app, self.subject.is_awaited)
        self.lines = Lines(app, self.subject)
        self.picking = PickingCard(app, self.listing, self.subject)
        self.watching = watching = Watching(app, self.subject, self.lines)
        self.rescuing = RescuingCard(app, self.subject, self.lines)
        self._heading = Canvas(self._draw_heading)
        self._outdated = True
        fix_size(self._heading, height=30)
        runs = row((watching.happened, 1), (watching.changed, 1), self.rescuing)
        body = row(self.picking, (column((runs, 27), (watching.timeline_card, 23)), 1))
        self.cover = Placeholder(panel(column(self._heading, (body, 1), gap=4)))
        self.setLayout(column(self.cover))
        self.subject.changed.connect(self._show_heading)
        app.stage.selection_changed.connect(self._start_afresh)
        playhead = self.lines.playhead
        keys: dict[str, Callable[[], object]] = {
            "K": playhead.toggle,
            "E": watching.take_to_explain,
        }
        keys |= {",": partial(playhead.step, -1), ".": partial(playhead.step, 1)}
        keys |= {str(action + 1): partial(watching.press, action) for action in range(9)}
        for key, act in (keys | {"S": self.picking.seed.click}).items():
            QShortcut(QKeySequence(key), self).activated.connect(act)

    @property
    def heading(self) -> tuple[str, str]:
        """The question, and its answer."""
        subject, stage = self.subject, self.app.stage
        if subject.review is not None:
            return words.headline(subject.review), for_the_window(words.answer(subject.review))
        if subject.episode is not None:
            return words.what_happened(subject.episode, stage.world.endings), ""
        return "Where does it fail?", ""

    def _show_heading(self) -> None:
        self._heading.setToolTip(tip(" ".join(self.heading)))
        self._heading.setAccessibleName(" ".join(self.heading))
        self._heading.update()

    def _draw_heading(self, pen: Pen, area: QRectF) -> None:
        question, answer = self.heading
        area = area.adjusted(12, 0, -6, 0)
        width = min(text_width(question, LARGE + 1, True), area.width() * (0.6 if answer else 1))
        pen.text(area.adjusted(0, 0, width - area.width(), 0), question, None, LARGE + 1, True)
        rest = area.adjusted(width + 14, 1, 0, 0)
        pen.paragraph(rest, answer, pen.theme.muted, TITLE + 1, align=LEFT)

    def _start_afresh(self) -> None:
        """Episodes are played only while the workspace is on show."""
        self.subject.forget()
        self.listing.forget()
        self._outdated = not self.isVisible()
        if self.app.stage.agent is None:
            self.cover.say(*NO_AGENT)
            return
        self.cover.show_content()
        if not self._outdated:
            self.listing.play_more()

    def showEvent(self, event: QShowEvent) -> None:
        if self._outdated:
            self._start_afresh()

    def hideEvent(self, event: QHideEvent) -> None:
        if self.lines.playhead.playing:
            self.lines.playhead.pause()

    def receive(self, request: object) -> None:
        assert isinstance(request, ReviewRequest)
        if self._outdated:
            self._start_afresh()
        self._outdated = False
        self.subject.show_request(request)
        self.listing.add(request.episode)

    def open_document(self, path: Path, trusted: bool) -> None:
        stage = self.app.stage
        job = opening_review(path, stage.world, stage.agent, trusted)
        self.app.load(f"Opening {path.name}", job, self.show_opened)

    def show_opened(self, opened: OpenedReview) -> None:
        stage, scene = self.app.stage, opened.scene
        if scene.world is not stage.world or opened.agent is not stage.agent:
            stage.select(scene.world, opened.agent, opened.state)
        self._outdated = False
        self.cover.show_content()
        self.subject.show_saved(scene)
        self.listing.add(scene.review.episode)
        if opened.warning:
            self.app.warned.emit(opened.warning)

    def document(self) -> Document | None:
        if (review := self.subject.review) is None:
            return None
        return Document("the review", f"review-{review.episode.seed}.json", stopped(review).save)

    def figures(self) -> list[FigureChoice]:
        scene, reviews = self.lines.scene(), self.listing.reviews
        return [
            *(review_figures(scene) if scene else ()),
            *([groups_choice(reviews)] if reviews else ()),
        ]

    def shown(self, view: str = "") -> Shown | None:
        if (scene := self.lines.scene()) is None:
            return None
        playhead, review = self.lines.playhead, stopped(scene.review)
        ended = playhead.resting or playhead.at_end
        step = None if playhead.playing or ended else int(playhead.position)
        if scene.rescue is not None:
            # A page plays its first rescue.
            others = [each for each in review.rescues if each is not scene.rescue]
            review = replace(review, rescues=(scene.rescue, *others))
        caption = for_the_window(words.answer(review))
        if scene.changed is not None and scene.rescue is None:
            caption = f"Tried: {words.changes_label(review.choices, scene.changed.changes)}."
        page = replace(review_page(review), caption="$answer", step=step, playing=step is None)
        subject = Subject(scene.world, self.app.stage.agent)
        slide = review_slide(scene)
        return Shown(slide, page, caption, step, playhead.playing, subject, seek=playhead.seek)
