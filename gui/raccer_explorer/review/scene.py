"""The plain data from which a review is drawn."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from raccer.core.arrays import Floats
from raccer.core.world import State, World
from raccer.documents.reviews import Rescue, Review, Trial
from raccer.simulate.episodes import Change, Episode, EpisodeRecord
from raccer.text.reviews import goal_words, number


class Run(NamedTuple):
    """An episode as it was, or with changes."""

    actions: Sequence[int]
    total: float
    ending: str
    states: Sequence[State] = ()
    """One more than the actions, or none if the world is not loaded."""
    scores: Floats | None = None
    changes: tuple[Change, ...] = ()

    @classmethod
    def of(cls, played: EpisodeRecord | Rescue, changes: tuple[Change, ...] = ()) -> "Run":
        seen = (played.states, played.scores) if isinstance(played, Episode) else ((), None)
        return cls(played.actions, played.total, played.ending, *seen, changes)

    @property
    def steps(self) -> int:
        return len(self.actions)

    def is_changed(self, step: int) -> bool:
        return any(change.step <= step < change.end for change in self.changes)


class Cell(NamedTuple):
    """Of the what-if map."""

    trial: Trial
    width: int
    """The steps that it stands for, where not every step was tried."""


class Timeline(NamedTuple):
    action_names: Sequence[str]
    actions: Sequence[int]
    given: int = 0
    cells: Sequence[Cell] = ()
    map_title: str = ""
    met_words: str = "meets the goal"
    costs: Sequence[float] = ()
    luck: Sequence[float] = ()
    no_return: int | None = None

    def cell_at(self, step: int, action: int) -> Cell | None:
        row = (cell for cell in self.cells if cell.trial.action == action)
        return next((c for c in row if c.trial.step <= step < c.trial.step + c.width), None)


class ReviewScene(NamedTuple):
    """All that it takes to draw a review: `state.review_loading.staging` makes one."""

    world: World
    review: Review
    happened: Run
    changed: Run | None
    """A rescue, or another line."""
    timeline: Timeline

    @property
    def steps(self) -> int:
        """The last position of a playhead."""
        return max(self.happened.steps, self.changed.steps if self.changed else 0)

    @property
    def rescue(self) -> Rescue | None:
        """The one that `changed` plays."""
        changes = self.changed.changes if self.changed else None
        return next((each for each in self.review.rescues if each.changes == changes), None)


def outcome_words(run: Run | Trial, endings: Mapping[str, bool | None]) -> str:
    """As in "✕ crashed · return 53"."""
    return f"{marked(run.ending, endings)} · return {number(run.total)}"


def marked(ending: str, endings: Mapping[str, bool | None]) -> str:
    return {True: "✓ ", False: "✕ ", None: ""}[endings.get(ending)] + ending


def timeline_of(review: Review, hold: int | None = None) -> Timeline:
    """The map has the changes that last `hold` steps, or with None the best of any length."""
    goal = goal_words(review.goal_value)
    if review.status == "already":
        title = "Nothing else was tried"
    elif hold == 1 or {trial.steps for trial in review.trials} <= {1}:
        title = "Had it played this action here, under the same luck"
    elif hold is None:
        title = "Had it played or held this action from here, under the same luck"
    else:
        title = f"Had it held this action for {hold} steps from here, under the same luck"
    ends = review.no_return == review.episode.steps or review.goal.endswith(f"@{review.no_return}")
    return Timeline(
        review.action_names,
        review.episode.actions,
        review.episode.given,
        _cells(review, hold),
        title,
        goal[0].lower() + goal[1:],
        review.costs or (),
        review.luck or (),
        None if ends else review.no_return,
    )


def _cells(review: Review, hold: int | None) -> list[Cell]:
    """A cell is widened over the gap to the next one only as far as its own hold reaches."""
    chosen = [trial for trial in review.trials if hold in (None, trial.steps)]
    ranked = sorted(chosen, key=lambda trial: (trial.met, -trial.steps, trial.total))
    best = {(trial.action, trial.step): trial for trial in ranked}
    cells = []
    for (action, step), trial in best.items():
        reach = min(trial.steps, review.episode.steps - step)
        width = next((n for n in range(1, reach) if (action, step + n) in best), reach)
        cells.append(Cell(trial, width))
    return cells


def first_hold(review: Review) -> int | None:
    """The map to show first: that of the surest rescue's length, once it is half covered."""
    length = review.rescues[0].changes[0].steps if review.rescues else None
    if length not in review.holds:
        return None
    covered = sum(cell.width for cell in _cells(review, length))
    return length if 2 * covered >= len(review.action_names) * review.episode.steps else None
