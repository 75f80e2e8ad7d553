"""Episodes and reviews as tables."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from raccer.simulate.episodes import EpisodeRecord
from raccer.storage.disk import write_bytes

COLUMNS = ("seed", "steps", "return", "ending")


def write_episodes(path: Path, episodes: Iterable[EpisodeRecord]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows((each.seed, each.steps, each.total, each.ending) for each in episodes)
    write_bytes(path, text.getvalue().encode())
