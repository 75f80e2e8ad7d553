from collections.abc import Sequence
from typing import NamedTuple

from raccer.core.world import State


class Run(NamedTuple):
    """A path to play in place of the answer."""

    actions: Sequence[int]
    path: Sequence[State]
    caption: str
