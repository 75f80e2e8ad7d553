"""The plain data from which a review is drawn, and the jobs that load it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from raccer.api.reopening import SavedWorld, check_fit, reload
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.choices import Action, Choices
from raccer.core.errors import InputError
from raccer.core.goals import Endings, PlaysAt
from raccer.core.jobs import Job, Progress
from raccer.core.world import Inputs, State, World
from raccer.documents.reviews import Rescue, Review, Trial
from raccer.reviews.reviewer import to_first_setback
from raccer.simulate.episodes import (
    Change,
    Episode,
    EpisodeRecord,
    played_differently,
    playing,
    playing_changed,
    replaying,
)
from raccer.text import reviews as words
from raccer.text.diagnoses import ending_label
from raccer_explorer.paint.states import presenter_of

Changes = tuple[Change, ...]


class Run(NamedTuple):
    """An episode as it was, or with changes."""

    played: EpisodeRecord | Rescue
    """An `Episode`, unless its world is not loaded."""
    changes: Changes = ()
    input_kinds: Inputs = Inputs(())
    """The names of its `inputs`, and how their values are written."""

    @property
    def actions(self) -> Sequence[Action]:
        return self.played.actions

    @property
    def steps(self) -> int:
        return len(self.actions)

    @property
    def states(self) -> Sequence[State]:
        return self.played.states if isinstance(self.played, Episode) else ()

    @property
    def scores(self) -> Floats | None:
        return self.played.scores if isinstance(self.played, Episode) else None

    @property
    def inputs(self) -> Floats | None:
        return self.played.inputs if isinstance(self.played, Episode) else None

    def change_at(self, step: int) -> Change | None:
        return next((each for each in self.changes if each.step <= step < each.end), None)


class ReviewScene(NamedTuple):
    """All that it takes to draw an episode, and its review as far as that has got."""

    world: World
    happened: Run
    changed: Run | None = None
    """A rescue, or another change."""
    review: Review | None = None
    curves: Sequence[int] | None = None
    """The inputs that the timeline plots. By default, those that differ most."""
    hold: int | None = None
    """The length of the changes in the map, or None for the best of any length."""
    titles: Sequence[str] = ("What happened", "With the change")

    @property
    def episode(self) -> EpisodeRecord:
        assert isinstance(self.happened.played, EpisodeRecord)
        return self.happened.played

    @property
    def choices(self) -> Choices:
        return self.review.choices if self.review else self.world.choices

    @property
    def endings(self) -> Endings:
        return self.review.endings if self.review else self.world.possible_endings

    @property
    def runs(self) -> list[tuple[str, Run]]:
        return list(zip(self.titles, filter(None, [self.happened, self.changed]), strict=False))

    @property
    def first_change(self) -> int:
        return self.changed.changes[0].step if self.changed else 0

    @property
    def steps(self) -> int:
        """The last position of a playhead."""
        return max(run.steps for _, run in self.runs)

    @property
    def resting_step(self) -> int:
        """Where the runs show best how they differ: at the goal's step, or as the first ends."""
        goal = self.review.goal_value if self.review else None
        ends = [run.steps for _, run in self.runs]
        return min(*ends, goal.step) if isinstance(goal, PlaysAt) else min(ends)

    @property
    def decisive_step(self) -> int:
        """The first step at which the runs play differently, or else the episode's last."""
        changed = self.changed.actions if self.changed else ()
        pairs = enumerate(zip(self.happened.actions, changed, strict=False))
        return next((step for step, (own, other) in pairs if own != other), self.happened.steps - 1)

    @property
    def rescue(self) -> Rescue | None:
        """The one that `changed` plays."""
        changes = self.changed.changes if self.changed else None
        rescues = self.review.rescues if self.review else ()
        return next((each for each in rescues if each.changes == changes), None)

    def colour_of(self, run: Run) -> str:
        if run is self.happened:
            return "bad" if self.endings.get(run.played.ending) is False else "ink"
        return "good" if self.rescue or self.endings.get(run.played.ending) else "accent"


def marked(ending: str, endings: Endings) -> str:
    """A run with no ending was played only as far as it had to last."""
    return ending_label(ending, endings) if ending else "✓ goes on"


def ending_colour(ending: str, endings: Endings) -> str:
    return {True: "good", False: "bad", None: "muted"}[endings.get(ending) if ending else True]


def outcome_words(played: EpisodeRecord | Rescue | Trial, endings: Endings) -> str:
    """As in "✕ crashed · return 53"."""
    total = round(played.total) if abs(played.total) >= 10 else played.total
    return f"{marked(played.ending, endings)} · return {words.number(total)}"


def first_hold(review: Review) -> int | None:
    """The map to show first: that of the surest rescue's length, once it is half covered."""
    length = review.rescues[0].changes[0].steps if review.rescues else None
    if length is None or length not in review.holds:
        return None
    covered = length * sum(trial.steps == length for trial in review.trials)
    return length if 2 * covered >= (len(review.action_names) - 1) * review.episode.steps else None


def loading_episode(world: World, agent: Agent | None, episode: EpisodeRecord | int) -> Job[Run]:
    """From a record or a seed. Of a game, only the part up to its first setback is played."""
    if isinstance(episode, int):
        assert agent is not None
        episode = yield from playing(world, agent, episode, to_setback_from=0)
    if isinstance(world, SavedWorld):
        return Run(episode)
    episode = to_first_setback(world, episode)
    if not isinstance(episode, Episode):
        episode = yield from replaying(world, agent, episode)
    presenter_of(world).load(episode.states[-1])
    return Run(episode, (), world.inputs)


def loading_changed(scene: ReviewScene, agent: Agent | None, changes: Changes) -> Job[Run]:
    """A rescue replays from its own actions. Any other change needs the agent."""
    world, rescues = scene.world, scene.review.rescues if scene.review else ()
    rescue = next((each for each in rescues if each.changes == changes), None)
    if rescue is None:
        assert agent is not None
        return Run((yield from playing_changed(world, agent, scene.episode, changes)), changes)
    if isinstance(world, SavedWorld):
        return Run(rescue, changes)
    again = yield from replaying(world, agent, scene.episode, rescue.actions)
    same_return = math.isclose(again.total, rescue.total, rel_tol=1e-4, abs_tol=1e-4)
    if not same_return or rescue.ending not in ("", again.ending):
        raise played_differently(world)
    return Run(again, changes)


def loading_scene(world: World, review: Review) -> Job[ReviewScene]:
    """A review with its surest rescue, ready to draw. It needs no agent."""
    happened = yield from loading_episode(world, None, review.episode)
    scene = ReviewScene(world, happened, None, review, hold=first_hold(review))
    if not review.rescues:
        return scene
    changed = yield from loading_changed(scene, None, review.rescues[0].changes)
    return scene._replace(changed=changed)


class OpenedReviews(NamedTuple):
    reviews: list[Review]
    world: World
    agent: Agent | None
    state: State
    warning: str


def opening_reviews(
    path: Path, world: World | None, agent: Agent | None, trusted: bool
) -> Job[OpenedReviews]:
    """`world` and `agent` are those already loaded. What cannot be had is left out, and said."""
    yield Progress("Opening", 0, 1)
    reviews = Review.open_all(path)
    first = reviews[0]
    # Consent to run code is asked for the first alone.
    if any((each.world, each.agent) != (first.world, first.agent) for each in reviews):
        raise InputError(f"The reviews in {path.name} are not all of one world and one agent.")
    loaded = reload(first.world, first.agent, path.parent, world, agent, trusted)
    world, agent, warning = loaded.world, loaded.agent, loaded.warning
    if not isinstance(world, SavedWorld):
        try:
            check_fit(first, world)
            scene = yield from loading_scene(world, first)
            state = scene.happened.states[0] if scene.happened.states else first.episode.start
            return OpenedReviews(reviews, world, agent, state, warning)
        except InputError as error:
            warning = f"This shows what was saved, without pictures. {error}"
    return OpenedReviews(
        reviews, SavedWorld(first.world, first), None, first.episode.start, warning
    )


def stopped(review: Review) -> Review:
    """An unfinished review, with a note that says so."""
    if review.complete or review.note:
        return review
    found = "This is its best so far." if review.rescues else "It had found no rescue yet."
    return replace(review, note=f"The search was stopped early. {found}")
