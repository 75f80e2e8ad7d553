"""Episodes and reviews as tables, for a spreadsheet or a script."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from raccer.documents.reviews import Review
from raccer.simulate.episodes import EpisodeRecord
from raccer.simulate.intervals import wilson_interval
from raccer.storage.disk import write_bytes
from raccer.storage.tables import csv_line, inert_text

EPISODE_COLUMNS = ("seed", "steps", "return", "ending")
REVIEW_COLUMNS = (
    *(*EPISODE_COLUMNS, "goal", "status", "complete", "stuck_from"),
    *("rescue", "rescue_step", "rescue_steps", "rescue_return", "rescue_ending", "verdict"),
    *("other_luck", "flipped_input", "runs", "chance", "chance_low", "chance_high"),
    *("chance_without", "chance_without_low", "chance_without_high"),
)


def write_episodes(path: Path, episodes: Iterable[EpisodeRecord]) -> None:
    _write(path, EPISODE_COLUMNS, map(_episode_cells, episodes))


def write_reviews(path: Path, reviews: Iterable[Review]) -> None:
    """A row for each, with its surest rescue."""
    _write(path, REVIEW_COLUMNS, map(_review_cells, reviews))


def _episode_cells(episode: EpisodeRecord) -> list[object]:
    return [episode.seed, episode.steps, episode.total, episode.ending]


def _review_cells(review: Review) -> list[object]:
    cells = _episode_cells(review.episode)
    cells += [review.goal, review.status, review.complete, review.stuck_from]
    for rescue in review.rescues[:1]:
        changes, runs = rescue.changes, rescue.runs
        cells += [", then ".join(change.label(review.choices) for change in changes)]
        cells += [changes[0].step, sum(change.steps for change in changes)]
        cells += [rescue.total, rescue.ending, rescue.verdict, rescue.other_luck]
        cells += [review.flip and review.flip.name, runs]
        for chance in (rescue.chance, rescue.chance_without):
            if chance is not None:
                cells += [chance, *(wilson_interval(chance, runs) if runs else (chance, chance))]
    return cells


def _write(path: Path, columns: Sequence[str], rows: Iterable[list[object]]) -> None:
    padded = ([*row, *[None] * (len(columns) - len(row))] for row in rows)
    lines = [csv_line(columns), *(csv_line(map(_cell, row)) for row in padded)]
    write_bytes(path, "".join(lines).encode())


def _cell(value: object) -> str:
    return inert_text(value) if isinstance(value, str) else "" if value is None else str(value)
