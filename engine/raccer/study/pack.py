"""A pack: all that one group of participants is shown, as versioned JSON."""

from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from raccer.api.methods import EXACT, GANTERFACTUAL, PROTOTYPE, RACCER
from raccer.core.errors import InputError
from raccer.core.world import State, World
from raccer.documents.explanations import read_versioned
from raccer.worlds import load_world

FORMAT = "raccer-study"
VERSION = 1
FILE_NAME = "study.json"
LABELS = ("A", "B")
TARGETS = ("CHOP", "SHOOT")
LESSONS = PREDICTIONS = 10
STUDY_METHODS = {method.name: method for method in (RACCER, EXACT, GANTERFACTUAL, PROTOTYPE)}
"""Part of the format, in the order that the tests compare them. No other method has a group."""

Board = Annotated[str, Meta(max_length=40)]
Action = Literal["RIGHT", "DOWN", "LEFT", "UP", "CHOP", "SHOOT"]


def study_method(name: str) -> str:
    """One of STUDY_METHODS, in any letter case. A name from a file never loads code."""
    if (known := name.strip().lower()) not in STUDY_METHODS:
        names = ", ".join(STUDY_METHODS)
        raise InputError(f"The study has no method {name[:40]!r}. Choose from {names}.")
    return known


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
    """A board for each of TARGETS, or None for a target that the agent plays already."""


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
                    raise InputError("a lesson needs a board for each target except the one played")
                if board is not None:
                    state_of(board)


class Pack(Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    method: str
    seed: Annotated[int, Meta(ge=0, lt=2**31)]
    parts: tuple[Part, Part]
    """Agent A's, then agent B's."""
    cheaper: Literal["A", "B"]
    quicker: Literal["A", "B"]

    def __post_init__(self) -> None:
        if self.method not in STUDY_METHODS:
            raise InputError(f"the study has no method {self.method[:40]!r}")


def read_pack(folder: Path) -> Pack:
    if not (folder / FILE_NAME).exists():
        raise InputError(f"{folder} is no study pack: it has no {FILE_NAME}.")
    return read_versioned(folder / FILE_NAME, FORMAT, VERSION, Pack)
