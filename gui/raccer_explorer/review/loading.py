"""The jobs that turn a review, or a file of one, into something to draw."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from raccer.api.reopening import SavedWorld, reload
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Events, Job, Progress
from raccer.core.world import State, World
from raccer.documents.reviews import Review
from raccer.simulate.episodes import Change, EpisodeRecord, playing_changed, replaying
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.review.scene import ReviewScene, Run, first_hold, timeline_of

T = TypeVar("T")
WAIT_SECONDS = 0.02


class OpenedReview(NamedTuple):
    scene: ReviewScene
    agent: Agent | None
    state: State
    warning: str


def giving_way(job: Job[T], must_wait: Callable[[], bool]) -> Job[T]:
    """The same job, which rests at a yield for as long as something more urgent runs."""
    with closing(Events(job)) as events:
        for progress in events:
            yield progress
            while must_wait():
                time.sleep(WAIT_SECONDS)
                yield progress
    return events.result


def loading_line(
    world: World,
    agent: Agent | None,
    episode: EpisodeRecord,
    review: Review | None,
    changes: tuple[Change, ...],
) -> Job[Run]:
    """A rescue replays from its own actions. Any other line needs the agent."""
    rescue = next((r for r in review.rescues if r.changes == changes), None) if review else None
    if rescue is not None:
        return Run.of((yield from replaying(world, agent, episode, rescue.actions)), changes)
    assert agent is not None
    return Run.of((yield from playing_changed(world, agent, episode, changes)), changes)


def staging(world: World, agent: Agent | None, review: Review) -> Job[ReviewScene]:
    """A review with its surest rescue, ready to draw. An agent adds only its scores."""
    scene = _without_states(world, review)
    if isinstance(world, SavedWorld):
        return scene
    happened = Run.of((yield from replaying(world, agent, review.episode)))
    presenter_of(world).load(happened.states[-1])
    if scene.changed is None:
        return scene._replace(happened=happened)
    changed = yield from loading_line(world, agent, review.episode, review, scene.changed.changes)
    return scene._replace(happened=happened, changed=changed)


def _without_states(world: World, review: Review) -> ReviewScene:
    changed = Run.of(review.rescues[0], review.rescues[0].changes) if review.rescues else None
    timeline = timeline_of(review, first_hold(review))
    return ReviewScene(world, review, Run.of(review.episode), changed, timeline)


def opening_review(
    path: Path, world: World | None, agent: Agent | None, trusted: bool
) -> Job[OpenedReview]:
    """`world` and `agent` are those already loaded. What cannot be had is left out, and said."""
    yield Progress("Opening", 0, 1)
    review = Review.open(path)
    loaded = reload(review.world, review.agent, path.parent, world, agent, trusted)
    world, agent, warning = loaded.world, loaded.agent, loaded.warning
    if world is not None:
        try:
            if len(world.action_names) != len(review.action_names):
                raise InputError(f"Its actions are not those of {world.name}.")
            scene = yield from staging(world, agent, review)
            return OpenedReview(scene, agent, scene.happened.states[0], warning)
        except InputError as error:
            warning = f"This shows what was saved, without pictures. {error}"
    scene = _without_states(stand_in_world(review), review)
    return OpenedReview(scene, None, review.episode.start, warning)


def stand_in_world(review: Review) -> SavedWorld:
    return SavedWorld(review.world, review.action_names, review.episode.start)


def for_the_window(words: str) -> str:
    """A review's note names a flag of the command line."""
    return words.replace("(--seconds)", "(in Explain's settings)")


def stopped(review: Review) -> Review:
    """An unfinished review, with a note that says so."""
    if review.complete or review.note:
        return review
    found = "This is its best so far." if review.rescues else "It had found no rescue yet."
    return replace(review, note=f"The search was stopped early. {found}")
