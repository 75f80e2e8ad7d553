"""The Review workspace: why an episode failed, and what would have saved it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import MappingProxyType

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QSizePolicy

from raccer.api.demos import review_page
from raccer.api.reopening import Subject, with_weights
from raccer.core.choices import Actions
from raccer.core.goals import Satisfies
from raccer.documents.questions import goal_of, target_text
from raccer.documents.reviews import Rescue, Review
from raccer.reviews.goals import given_goal
from raccer.text import reviews as words
from raccer_explorer.explain.painting import NO_AGENT
from raccer_explorer.paint.decisions import score_name
from raccer_explorer.paint.layout import FigureChoice
from raccer_explorer.review.episodes import EpisodesCard
from raccer_explorer.review.figures import answer_words, review_figures, review_slide, title_words
from raccer_explorer.review.model import EpisodeReview, Player
from raccer_explorer.review.runs import RunCard
from raccer_explorer.review.scene import (
    Changes,
    OpenedReviews,
    ReviewScene,
    opening_reviews,
    stopped,
)
from raccer_explorer.review.timeline import TimelineCard
from raccer_explorer.shell.controls import (
    Card,
    Headline,
    NextStep,
    Placeholder,
    button,
    column,
    fix_size,
    label,
    literal,
    panel,
    row,
    scrolling,
    tip,
)
from raccer_explorer.shell.entries import Entry, EntryButton
from raccer_explorer.shell.first_question import next_target, target_between
from raccer_explorer.shell.selection import Origin
from raccer_explorer.shell.workspace import (
    LOADING,
    AppState,
    Document,
    ReviewRequest,
    Shown,
    Workspace,
)

RESCUES_WIDTH = 300
LEAST_PUSH = 0.05
"""Of half a range. A change that moves the action by less is not worth a question."""
ADVICE = {
    "already": "To ask more of this episode, choose or type another goal.",
    "impossible": "Another goal may be within reach.",
    "not-found": "Another goal may be within reach. Explain's settings set the longest change.",
}


def for_the_window(text: str) -> str:
    """A review's note names a flag of the command line."""
    return text.replace("(--seconds)", "(in Explain's settings)")


def why_not(scene: ReviewScene, step: int) -> int | str | None:
    """What to ask about a step: the change there or, failing that, another likely action."""
    choices, happened = scene.choices, scene.happened
    if happened.scores is None or step >= happened.steps:
        return None
    change, own = scene.changed and scene.changed.change_at(step), happened.actions[step]
    if isinstance(choices, Actions):
        best, *others = np.argsort(-happened.scores[step], kind="stable").tolist()
        offers = (*([change.action] if change else []), own, *others)
        return next((each for each in offers if isinstance(each, int) and each != best), None)
    changed = choices.action(change.choice(choices), own) if change else own
    target = target_between(choices, own, changed, LEAST_PUSH)
    return target or next_target(choices, own, happened.scores[step])


class RescueButton(EntryButton):
    """A rescue with its chances. It is checked while it plays."""

    changes: Changes = ()

    def show_rescue(self, review: Review, rescue: Rescue, is_current: bool) -> None:
        """Only the current one gives its evidence, which leaves room for the rest."""
        kind = rescue.kind.capitalize()
        kind = "" if rescue is review.rescues[0] else f"{kind}: "
        sentences = [
            words.chances_sentence(review, rescue) if review.complete or rescue.verdict else "",
            words.verdict_sentence(review, rescue),
            words.details_sentence(review, rescue),
        ]
        evidence, self.changes = " ".join(filter(None, sentences)), rescue.changes
        title = kind + words.changes_label(review.choices, rescue.changes)
        self.show_entry(Entry(title, evidence if is_current else ""), is_current)
        self.setToolTip(tip(f"{evidence} {words.OTHER_LUCK}"))


class RescuesCard(Card):
    """The rescues, the input that misled it, and the way to Explain."""

    def __init__(self, app: AppState, subject: EpisodeReview, player: Player) -> None:
        super().__init__(gap=4)
        self._app, self._subject, self._player = app, subject, player
        self.title, self.rescues = label(role="title"), (RescueButton(), RescueButton())
        self.flip_heading, self.flip = label(role="title", wrap=True), label(wrap=True)
        self.note = label(role="muted", wrap=True)
        self.explain = button("", self.take_to_explain, hint="Ask it in Explain (E)")
        self.explain.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        texts = self.flip_heading, self.flip, self.note
        for text in texts:
            text.setMinimumWidth(1)
        parts = self.rescues[0], self.flip_heading, self.flip, self.rescues[1], self.note
        fix_size(self, width=RESCUES_WIDTH)
        self.body.addWidget(self.title)
        self.body.addWidget(scrolling(panel(column(*parts, None, gap=4))), 1)
        self.body.addWidget(self.explain)
        for each in self.rescues:
            each.clicked.connect(partial(self._play, each))
        player.changed.connect(self._show)
        player.playhead.moved.connect(self._show_question)
        self._show()

    def _play(self, pressed: RescueButton) -> None:
        self._player.play(pressed.changes)

    def _show(self) -> None:
        review, chosen = self._subject.review, self._player.chosen
        playing = chosen.changes if chosen else ()
        rescues = list({r.changes: r for r in reversed(review.rescues)}.values()) if review else []
        for widget in self.rescues:
            widget.setVisible(bool(rescues))
            if review is not None and rescues:
                rescue = rescues.pop()
                widget.show_rescue(review, rescue, rescue.changes == playing)
        title, heading, flip, notes = "What would have saved it", "", "", [""]
        if review is not None:
            heading, flip = words.flip_heading(review), words.flip_sentence(review)
            if review.rescues and words.gains_nothing(review.rescues[0]):
                title = "What would have worked by luck"
            elif not words.is_about_saving(review):
                title = "What would have met the goal"
            notes = [review.note] if review.rescues else [ADVICE.get(review.status, "")]
            notes = notes * (not self._subject.busy) + [words.skill_sentence(review)]
        self.title.setText(title)
        note = for_the_window(" ".join(filter(None, notes)))
        for part, text in ((self.flip_heading, heading), (self.flip, flip), (self.note, note)):
            part.setText(text)
            part.setVisible(bool(text))
        self._show_question()

    def _question(self) -> tuple[int, int | str | None]:
        """About the step that the user went to. Otherwise, about the one that mattered."""
        player, scene = self._player, self._player.shown
        if scene is None:
            return 0, None
        step = player.step
        if player.playhead.playing or not player.steered or step >= scene.happened.steps:
            step = scene.decisive_step
        return step, why_not(scene, step)

    def _show_question(self) -> None:
        step, target = self._question()
        self.explain.setVisible(target is not None)
        if target is not None:
            choices = self._app.stage.world.choices
            name = target_text(choices, goal_of(choices, target))
            where = "here" if step == self._player.step else f"at step {step}"
            self.explain.setText(literal(f"Why not {name} {where}?"))

    def take_to_explain(self) -> None:
        (step, target), scene = self._question(), self._player.shown
        if scene is None or target is None:
            return
        episode = scene.episode
        given = tuple(each for each in episode.actions[: episode.given] if isinstance(each, int))
        # Looking back plays the episode again from its choices, which only an index tells.
        known = len(given) == episode.given
        origin = Origin(episode.seed, step, episode.given_start, given) if known else None
        self._app.take_to_explain(scene.happened.states[step], target, origin=origin)


class ReviewWorkspace(Workspace):
    keys = MappingProxyType(
        {
            "K": "Play or pause",
            ", .": "One step back or on",
            "S": "Your own seed, actions or start",
            "E": "Ask why not, in Explain",
            "1 to 9": "Take over with that row of the map",
            "← → Home End": "On the timeline: go to another step",
            "↑ ↓ Enter": "On the timeline: pick a cell of the map, and play it",
            "+ − 0": "On a plot: zoom in, zoom out, show all",
        }
    )

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.subject = subject = EpisodeReview(app)
        self.player = player = Player(app, subject)
        self.episodes = EpisodesCard(app, subject)
        self.adopt = button("Review this run", self._adopt, "link", "As an episode of its own")
        self.happened, self.changed = RunCard(player, False), RunCard(player, True, self.adopt)
        self.rescues = RescuesCard(app, subject, player)
        self.timeline = TimelineCard(subject, player)
        self.headline = Headline()
        self._outdated = True
        runs = row((self.happened, 1), (self.changed, 1), self.rescues)
        body = row(self.episodes, (column((runs, 44), (self.timeline, 56)), 1))
        self.cover = Placeholder(panel(column(self.headline, (body, 1), gap=2)))
        self.setLayout(column(self.cover))
        player.changed.connect(self._show)
        app.stage.selection_changed.connect(self._start_afresh)
        app.loading.connect(self._start_soon)
        shortcuts: dict[str, Callable[[], object]] = {
            "K": player.toggle,
            "E": self.rescues.take_to_explain,
            "S": self.episodes.seed.click,
            ",": lambda: player.seek(player.step - 1),
            ".": lambda: player.seek(player.step + 1),
        }
        shortcuts |= {str(choice + 1): partial(self._press, choice) for choice in range(9)}
        for key, act in shortcuts.items():
            QShortcut(QKeySequence(key), self).activated.connect(act)

    def _press(self, choice: int) -> None:
        """A digit counts the rows of the map, and goes on with the user's moves if they show."""
        skipped = not isinstance(self.app.stage.world.choices, Actions)
        self.player.take_over(choice + skipped, afresh=not self.player.by_user)

    def _answer(self) -> tuple[str, str]:
        """What happened, and the answer."""
        scene, review = self.player.scene, self.subject.review
        if review is not None:
            return title_words(review), for_the_window(words.rescue_sentence(review))
        if scene is not None:
            looking = self.episodes.playing and not self.subject.busy
            happened = words.what_happened(scene.episode, scene.endings)
            return happened, "More seeds are being played, to find a failure." * looking
        return "Where does it fail?", ""

    def _show(self) -> None:
        player, scene = self.player, self.player.shown
        self.headline.say(*self._answer())
        agent, scores = self.app.stage.agent, "Values played"
        if agent is not None and isinstance(self.app.stage.world.choices, Actions):
            scores = f"{score_name(agent.has_values)}s"
        self.happened.show_scene(scene, "What happened", "Playing…", scores)
        waiting = "To try something, click a cell of the map, or an action under what happened."
        if player.wanted or self.subject.busy:
            waiting = "Playing…" if player.wanted else "No rescue yet."
        elif scene is None or agent is None:
            waiting = ""
        title = "With your moves" if player.by_user and not player.hovered else "With the change"
        self.changed.show_scene(scene, title, waiting, scores)
        self.adopt.setVisible(player.as_episode() is not None)

    def _adopt(self) -> None:
        if (episode := self.player.as_episode()) is not None:
            self.episodes.pick(episode)

    def _start_afresh(self) -> None:
        """Episodes are played only once the workspace is on show."""
        self.subject.forget()
        self.episodes.forget()
        self._outdated = not self.isVisible()
        if self.app.stage.agent is None:
            step = NextStep("Choose an agent", self.app.stage.agent_wanted.emit)
            self.cover.say(*NO_AGENT, step=step)
            return
        self.cover.show_content()
        if not self._outdated:
            self.episodes.play_more()

    def showEvent(self, event: QShowEvent) -> None:
        self._start_soon()

    def _start_soon(self) -> None:
        """Not while a file is opening, which may bring reviews of its own."""

        def start() -> None:
            if self._outdated and self.isVisible() and not self.app.jobs.busy(LOADING):
                self._start_afresh()

        QTimer.singleShot(0, self, start)

    def hideEvent(self, event: QHideEvent) -> None:
        if self.player.playhead.playing:
            self.player.playhead.pause()

    def receive(self, request: object) -> None:
        assert isinstance(request, ReviewRequest)
        if self._outdated:
            self._start_afresh()
        self._outdated = False
        goal = given_goal(self.app.stage.world, request.goal)
        self.episodes.open(request.episode, None if isinstance(goal, Satisfies) else goal)

    def open_document(self, path: Path, trusted: bool) -> None:
        stage = self.app.stage
        job = opening_reviews(path, stage.world, stage.agent, trusted)
        self.app.load(f"Opening {path.name}", job, self._show_opened)

    def _show_opened(self, opened: OpenedReviews) -> None:
        stage = self.app.stage
        if opened.world is not stage.world or opened.agent is not stage.agent:
            stage.select(opened.world, opened.agent, opened.state)
        self._outdated = False
        self.cover.show_content()
        self.subject.keep_saved(opened.reviews)
        self.episodes.forget()
        self.episodes.add(*(review.episode for review in opened.reviews))
        self.episodes.pick(opened.reviews[0].episode)
        if opened.warning:
            self.app.warned.emit(opened.warning)

    def document(self) -> Document | None:
        if (review := self.subject.review) is None:
            return None
        world, name = self.app.stage.world, f"review-{review.episode.seed}.json"

        def save(path: Path) -> None:
            replace(stopped(review), agent=with_weights(review.agent, world)).save(path)

        return Document("the review", name, save)

    def figures(self) -> list[FigureChoice]:
        scene = self.player.scene
        return review_figures(scene) if scene and scene.review else []

    def shown(self, view: str = "") -> Shown | None:
        player, scene = self.player, self.player.scene
        if scene is None or scene.review is None:
            return None
        playing, review = player.playhead.playing, stopped(scene.review)
        step = player.step if player.steered and not (playing or player.playhead.at_end) else None
        if scene.rescue is not None:
            # A page plays its first rescue. The flip belongs to the surest.
            others = [each for each in review.rescues if each is not scene.rescue]
            flip = review.flip if scene.rescue is review.rescues[0] else None
            review = replace(review, rescues=(scene.rescue, *others), flip=flip)
        page = replace(review_page(review), caption="$answer", step=step, playing=step is None)
        subject, caption = Subject(scene.world, self.app.stage.agent), answer_words(scene)
        slide = review_slide(scene)
        return Shown(slide, page, for_the_window(caption), step, playing, subject, seek=player.seek)
