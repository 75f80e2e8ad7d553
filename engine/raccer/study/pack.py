"""A pack: all that one group of participants is shown, as versioned JSON."""

from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from raccer.api.methods import METHODS
from raccer.core.errors import InputError
from raccer.core.world import State, World
from raccer.formats.documents import read_versioned
from raccer.worlds import load_world

FORMAT = "raccer-study"
VERSION = 1
FILE_NAME = "study.json"
LABELS = ("A", "B")
TARGETS = ("CHOP", "SHOOT")
LESSONS = PREDICTIONS = 10

Board = Annotated[str, Meta(max_length=40)]
Action = Literal["RIGHT", "DOWN", "LEFT", "UP", "CHOP", "SHOOT"]


@cache
def study_world() -> World:
    return load_world("gridworld")


def state_of(board: str) -> State:
    return study_world().read_state(board)


class Fact(Struct, frozen=True):
    state: Board
    action: Action
    """What the agent plays there."""


class Lesson(Fact, frozen=True):
    counterfactuals: tuple[Board | None, Board | None]
    """For each of TARGETS. None where the agent plays it already."""


class Part(Struct, frozen=True):
    agent: str
    checksum: str
    lessons: Annotated[tuple[Lesson, ...], Meta(min_length=LESSONS, max_length=LESSONS)]
    predictions: Annotated[tuple[Fact, ...], Meta(min_length=PREDICTIONS, max_length=PREDICTIONS)]

    def __post_init__(self) -> None:
        for fact in (*self.lessons, *self.predictions):
            state_of(fact.state)
        for lesson in self.lessons:
            for target, board in zip(TARGETS, lesson.counterfactuals, strict=True):
                if (board is None) != (target == lesson.action):
                    raise InputError("a lesson needs a board for just the targets not played")
                if board is not None:
                    state_of(board)


class Pack(Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    method: str
    seed: Annotated[int, Meta(ge=0, lt=2**31)]
    parts: tuple[Part, Part]
    """For each of LABELS."""
    cheaper: Literal["A", "B"]
    quicker: Literal["A", "B"]

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"there is no method {self.method[:40]!r}")


def read_pack(folder: Path) -> Pack:
    if not (folder / FILE_NAME).exists():
        raise InputError(f"{folder} is no study pack: it has no {FILE_NAME}.")
    return read_versioned(folder / FILE_NAME, FORMAT, VERSION, Pack)
