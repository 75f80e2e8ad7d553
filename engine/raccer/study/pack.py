"""A pack: all that one group of participants is shown and asked, stored as versioned JSON."""

from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from raccer.core.errors import InputError
from raccer.core.world import State, World
from raccer.documents.stored import read_versioned
from raccer.whynot.registry import EXACT, GANTERFACTUAL, PROTOTYPE, RACCER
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


RULES = (
    "An agent must shoot a dragon. It can move RIGHT, DOWN, LEFT or UP, CHOP an obstacle beside "
    "it, or SHOOT. A shot hits if the two share a row or a column with nothing between them.\n\n"
    "Every action costs 1, except that chopping a wall costs 5. Trees and walls can grow back in "
    "the middle column."
)
EXPLANATIONS = (
    "You will meet two agents, A and B. For each, you first see ten situations with the action "
    "that it chose. Beside each are two explanations: changed situations, meant to show when it "
    "would CHOP and when it would SHOOT instead. Then you predict its action in ten new ones."
)
RATINGS = ("useful", "satisfying", "detailed", "complete", "actionable", "reliable", "trustworthy")
SCALE = ("1", "2", "3", "4", "5")
YES_NO = ("yes", "no")


class Screen(NamedTuple):
    section: str
    title: str
    text: str = ""
    board: str = ""
    lesson: Lesson | None = None
    question: str = ""
    """Its name in the files. Empty if there is nothing to answer."""
    options: tuple[str, ...] = ()
    expected: str = ""
    """The right answer, where there is one."""


_EXAMPLE = "..T.D/A.W../..W../..W../..T.."
_RULE_QUESTIONS = (
    ("Would a shot hit the dragon here?", "..T../A.W.D/...../..W../..T..", "no"),
    ("Would a shot hit the dragon here?", "..T../..W../.A..D/..W../.....", "yes"),
    ("Does chopping a wall cost more than chopping a tree?", _EXAMPLE, "yes"),
)
_ATTENTION = {"A": (4, "LEFT"), "B": (7, "DOWN")}
"""For each agent: the predictions before its attention check, and the action to choose."""
_PREFERENCES = {
    "cheaper": "Which agent would you choose to keep the cost low, however long it takes?",
    "quicker": "Which agent would you choose to finish quickly, whatever it costs?",
}

CHECKS = (
    *(f"rules-{number}" for number in range(1, len(_RULE_QUESTIONS) + 1)),
    *(f"attention-{label.lower()}" for label in LABELS),
)
PREDICTED = tuple(
    f"predict-{label.lower()}-{number}" for label in LABELS for number in range(1, PREDICTIONS + 1)
)
CHOSEN = tuple(f"choose-{name}" for name in _PREFERENCES)
RATED = tuple(f"rate-{name}" for name in RATINGS)
OPTIONS = {
    **dict.fromkeys(CHECKS[: len(_RULE_QUESTIONS)], YES_NO),
    **dict.fromkeys((*CHECKS[len(_RULE_QUESTIONS) :], *PREDICTED), study_world().action_names),
    **dict.fromkeys(CHOSEN, LABELS),
    **dict.fromkeys(RATED, SCALE),
}
"""Every question's name, and the answers that it takes."""


def _asking(screen: Screen, question: str, expected: str = "") -> Screen:
    return screen._replace(question=question, options=OPTIONS[question], expected=expected)


def screens(pack: Pack) -> list[Screen]:
    found = [Screen("Rules", "The game", f"{RULES}\n\n{EXPLANATIONS}", _EXAMPLE)]
    for name, (title, board, expected) in zip(CHECKS, _RULE_QUESTIONS, strict=False):
        found.append(_asking(Screen("Rules", title, RULES, board), name, expected))
    for label, part in zip(LABELS, pack.parts, strict=True):
        found += _part_screens(label, part)
    for name, title, expected in zip(
        CHOSEN, _PREFERENCES.values(), (pack.cheaper, pack.quicker), strict=True
    ):
        text = "Agent A was the first that you met, and agent B the second."
        found.append(_asking(Screen("Choose", title, text), name, expected))
    for name, quality in zip(RATED, RATINGS, strict=True):
        title = f"The explanations were {quality}."
        text = "From 1, strongly disagree, to 5, strongly agree."
        found.append(_asking(Screen("Rate", title, text), name))
    return found


def closing_screen(score: Callable[[Collection[str]], int]) -> Screen:
    """`score` counts right answers. It shows only at the end, so it cannot sway the ratings."""
    for_a, for_b = score(PREDICTED[:PREDICTIONS]), score(PREDICTED[PREDICTIONS:])
    return Screen(
        "Finished",
        f"You predicted {for_a + for_b} of {len(PREDICTED)} actions correctly",
        f"Agent A: {for_a} of {PREDICTIONS}. Agent B: {for_b} of {PREDICTIONS}. Choosing between "
        f"the agents: {score(CHOSEN)} of {len(CHOSEN)}. Thank you. All your answers are saved.",
    )


def _part_screens(label: str, part: Part) -> list[Screen]:
    learn, predict = f"Learn agent {label}", f"Predict agent {label}"
    text = "Watch what it does, and when it would do otherwise. Outlines mark what changed."
    found = [Screen(learn, f"Now meet agent {label}", text)]
    for lesson in part.lessons:
        found.append(Screen(learn, f"Agent {label} plays {lesson.action} here", lesson=lesson))
    after, wanted = _ATTENTION[label]
    for done, fact in enumerate(part.predictions):
        if done == after:
            check = Screen(predict, f"To show that you are reading, choose {wanted}.")
            name = f"attention-{label.lower()}"
            found.append(_asking(check._replace(board=part.lessons[0].state), name, wanted))
        screen = Screen(predict, f"What does agent {label} play here?", board=fact.state)
        found.append(_asking(screen, f"predict-{label.lower()}-{done + 1}", fact.action))
    return found
