"""What a participant is shown and asked, in order."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from raccer.study.pack import LABELS, PREDICTIONS, Lesson, Pack, Part, study_world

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
