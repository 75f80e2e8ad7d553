"""An episode as a review stores it, and a list of episodes as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct, field

from raccer.core.arrays import Floats
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.documents.results import Numbers
from raccer.storage.disk import write_bytes

MAX_SEED = 2**32 - 1
COLUMNS = ("seed", "steps", "return", "ending")


class EpisodeRecord(Struct, frozen=True, kw_only=True):
    """All that it takes to play an episode again. `Episode` describes the fields."""

    seed: int
    actions: tuple[int, ...]
    total: float = field(name="return")
    ending: str
    start: Numbers
    given: int = 0
    from_state: bool = False
    rewards: tuple[float, ...]

    def __post_init__(self) -> None:
        if not 0 <= self.seed <= MAX_SEED:
            raise InputError(f"the seed {self.seed} is not one of 0 to {MAX_SEED}")
        if not 0 <= self.given <= self.steps == len(self.rewards) > 0:
            raise InputError("an episode needs a step, a reward for each, and no more given ones")

    @property
    def steps(self) -> int:
        return len(self.actions)

    @property
    def given_start(self) -> Numbers | None:
        """With the seed, what `World.rollout` takes."""
        return self.start if self.from_state else None

    def record(self) -> "EpisodeRecord":
        """Without the states and scores."""
        fields = EpisodeRecord.__struct_fields__
        return EpisodeRecord(**{name: getattr(self, name) for name in fields})

    def __repr__(self) -> str:
        return (
            f"Episode of seed {self.seed}: {self.ending} after {counted(self.steps, 'step')}, "
            f"return {self.total:.6g}"
        )


class Episode(EpisodeRecord, frozen=True, kw_only=True, eq=False):
    """One episode, as `raccer.play` gives it.

    Attributes:
        seed: The seed of its reset and its draws.
        actions: The index of the action played at each step. Steps count from 0.
        steps: How many steps it lasted.
        total: Its return, undiscounted.
        ending: How it ended, such as "goal", "crashed" or "time limit".
        start: Its first state.
        given: How many of the first actions were given, and not the agent's.
        from_state: Whether `start` was given, and not drawn from the seed.
        rewards: The reward of each step.
        states: The state in which each action was played, and then the last state.
        scores: The agent's scores, of shape (steps, actions), or None if it was not asked.
    """

    states: Sequence[Numbers]
    scores: Floats | None = None


def write_episodes(path: Path, episodes: Iterable[EpisodeRecord]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows((each.seed, each.steps, each.total, each.ending) for each in episodes)
    write_bytes(path, text.getvalue().encode())
