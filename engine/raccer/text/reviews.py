"""A review, and a set of episodes, in sentences."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from raccer.core.choices import Actions, Choices, Pushes, action_text
from raccer.core.english import counted, in_words
from raccer.core.goals import ROUNDING, Endings, EndsIn, Goal, Lasts, PlaysAt, Returns, Satisfies
from raccer.core.rollouts import CUT_OFF, TIME_LIMIT
from raccer.documents.reviews import MISTAKE_GAIN, Rescue, Review
from raccer.simulate.episodes import Change, EpisodeRecord
from raccer.text.wording import short_percent


class _EndingWords(NamedTuple):
    happened: str
    """After "It" and after "have"."""
    happen: str
    """After "to"."""
    happens: str


_ENDINGS = {
    "crashed": _EndingWords("crashed", "crash", "crashes"),
    "landed": _EndingWords("landed", "land", "lands"),
    "goal": _EndingWords("reached the goal", "reach the goal", "reaches the goal"),
    "hole": _EndingWords("dropped into a hole", "drop into a hole", "drops into a hole"),
    "fell": _EndingWords("fallen", "fall", "falls"),
    "failed": _EndingWords("failed", "fail", "fails"),
    TIME_LIMIT: _EndingWords("lasted to the time limit", "last", "lasts to the time limit"),
    CUT_OFF: _EndingWords("lasted until it was cut off", "last", "lasts until it is cut off"),
    "won": _EndingWords("won", "win", "wins"),
    "drew": _EndingWords("drawn", "draw", "draws"),
    "lost": _EndingWords("lost", "lose", "loses"),
    "lost a life": _EndingWords("lost a life", "lose a life", "loses a life"),
    "lost a point": _EndingWords("lost a point", "lose a point", "loses a point"),
    "ended": _EndingWords("ended", "end", "ends"),
}
_PAST = {"fell": "fell", "drew": "drew", "hole": "fell into a hole", CUT_OFF: "was cut off"}
OTHER_LUCK = "Other luck means fresh random draws, for what the agent had not yet seen."
FEW_RUNS = 16
MOST_PUSHES = 2
"""That a sentence lists. Of more, it gives their number and the largest."""
NO_GAIN = 0.005
"""An exact gain below this does not show in whole percents."""


def _words(ending: str) -> _EndingWords:
    unknown = _EndingWords(*(f"{verb} in “{ending}”" for verb in ("ended", "end", "ends")))
    return _ENDINGS.get(ending, unknown)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def number(value: float) -> str:
    """A return, with as many decimals as its size calls for. Only nothing is 0."""
    decimals = 0 if abs(value) >= 100 else 2
    if ROUNDING < abs(value) < 0.005:
        decimals = -math.floor(math.log10(abs(value)))
    return f"{value:z,.{decimals}f}".removesuffix(".00").replace("-", "−")


def _ended(ending: str, endings: Endings) -> str:
    if ending == TIME_LIMIT and not endings.get(ending):
        return "ran out of time"
    return _PAST.get(ending) or _words(ending).happened


def what_happened(episode: EpisodeRecord, endings: Endings) -> str:
    """As in "It crashed at step 160." """
    return f"It {_ended(episode.ending, endings)} at step {episode.steps:,}."


def _goal_words(goal: Goal) -> _EndingWords:
    match goal:
        case EndsIn():
            forms = zip(*map(_words, goal.endings), strict=True)
            return _EndingWords(*(" or ".join(dict.fromkeys(form)) for form in forms))
        case Returns():
            verbs = ("returned", "return", "returns")
            rest = f"{'more than' if goal.strictly else 'at least'} {number(goal.bar)}"
        case Lasts():
            verbs, rest = ("lasted", "last", "lasts"), f"to step {goal.step:,}"
        case PlaysAt():
            verbs, name = ("played", "play", "plays"), goal.target.text
            rest = f"{'action ' * name.isdigit()}{name} at step {goal.step}"
        case Satisfies():
            verbs, rest = ("satisfied", "satisfy", "satisfies"), goal.name
    return _EndingWords(*(f"{verb} {rest}" for verb in verbs))


def goal_words(goal: Goal) -> str:
    """What an episode does to meet the goal: "Lands", "Returns at least 200"."""
    return _capital(_goal_words(goal).happens)


def chance_title(goal: Goal) -> str:
    """Short, for an axis: "Chance to land"."""
    if isinstance(goal, EndsIn) and len(words := _goal_words(goal).happen) <= 16:
        return f"Chance to {words}"
    return "Chance to last" if isinstance(goal, Lasts) else "Chance of the goal"


def is_about_saving(review: Review) -> bool:
    match goal := review.goal_value:
        case EndsIn():
            return all(map(review.endings.get, goal.endings))
    return isinstance(goal, Lasts)


def question(review: Review) -> str:
    words = _goal_words(review.goal_value)
    if review.status == "already":
        return f"It already {words.happens}."
    if is_about_saving(review):
        return "What would have saved it?"
    return f"What would have led it to {words.happen}?"


def kept_playing(choices: Choices, played: Counter[Any], is_sample: bool = False) -> str:
    """As in ", mostly playing RIGHT". Empty unless a few actions make up most of the play."""
    total = played.total()
    usual = {action: count for action, count in played.most_common(3) if count >= total / 5}
    if not isinstance(choices, Actions) or sum(usual.values()) <= total / 2:
        return ""
    mostly = "mostly " if is_sample or len(usual) < len(played) else ""
    return f", {mostly}playing {in_words(list(map(choices.label, usual)))}"


def stuck_sentence(review: Review) -> str:
    """As in "It was stuck from step 12, playing RIGHT.", or empty."""
    if review.stuck_from is None:
        return ""
    playing = kept_playing(review.choices, Counter(review.episode.actions[review.stuck_from :]))
    return f"It was stuck from step {review.stuck_from:,}{playing}."


def lead(review: Review) -> str:
    """What happened, in a sentence. That it was stuck comes before how it ended."""
    happened = what_happened(review.episode, review.endings)
    if isinstance(review.goal_value, Returns):
        happened = f"{happened[:-1]}, with a return of {number(review.episode.total)}."
    return f"{stuck_sentence(review)} {happened}".strip()


def headline(review: Review) -> str:
    """As in "It crashed at step 160. What would have saved it?" """
    if isinstance(review.goal_value, PlaysAt):
        return question(review)
    return f"{lead(review)} {question(review)}"


def changes_label(choices: Choices, changes: Iterable[Change], held: str = "×{}") -> str:
    """As in "MAIN ×12 from step 152" or "NOOP at step 91". `held` words the number of steps."""

    def label(change: Change) -> str:
        what = choices.label(change.choice(choices))
        if pushes := _many_pushes(choices, change):
            what = f"{len(pushes)} pushes at once, led by {' '.join(pushes[0])}"
        when = "at" if change.steps == 1 else f"{held.format(change.steps)} from"
        return f"{what}{',' * (',' in what)} {when} step {change.step}"

    return ", then ".join(map(label, changes))


def _many_pushes(choices: Choices, change: Change) -> list[tuple[str, str]]:
    pushes = choices.pushes(change.choice(choices)) if isinstance(choices, Pushes) else []
    return pushes if len(pushes) > MOST_PUSHES else []


def is_unsure(rescue: Rescue) -> bool:
    """Whether too few runs are all that keeps its verdict from being `mistake`, or may be."""
    if rescue.chance is None or rescue.chance_without is None:
        return True
    gains = rescue.chance - rescue.chance_without >= MISTAKE_GAIN
    return rescue.verdict == "luck" and rescue.runs > 0 and (gains or rescue.runs < FEW_RUNS)


def gains_nothing(rescue: Rescue) -> bool:
    """Whether it does no better under other luck than the agent, as far as its runs can tell."""
    if rescue.chance is None or rescue.chance_without is None or is_unsure(rescue):
        return False
    shares = (rescue.chance, rescue.chance_without)
    error = math.sqrt(2 * sum(p * (1 - p) for p in shares) / rescue.runs) if rescue.runs else 0.0
    margin = max(NO_GAIN, 2 * error, 2 / rescue.runs if rescue.runs else 0.0)
    return rescue.verdict == "luck" and rescue.chance - rescue.chance_without < margin


def verdict_word(rescue: Rescue) -> str:
    return "unsure" if rescue.verdict and is_unsure(rescue) else rescue.verdict or ""


def verdict_sentence(review: Review, rescue: Rescue) -> str:
    if rescue.verdict is None or rescue.chance_without is None:
        return "This holds for this episode alone." * (rescue.other_luck == "none")
    if is_unsure(rescue):
        return "There were too few runs to tell whether that takes luck."
    if isinstance(review.goal_value, PlaysAt):
        sure = rescue.verdict == "mistake"
        return "That makes it likelier, under other luck too." if sure else "That takes luck."
    if rescue.verdict == "mistake":
        if rescue.other_luck != "all":
            return "The failure was avoidable."
        unlucky = rescue.chance_without >= 0.5
        return f"That was a mistake, {'and bad luck too' if unlucky else 'not bad luck'}."
    if any(other.verdict == "mistake" for other in review.rescues):
        return "Under other luck, this one gains little."
    if rescue.chance_without < 0.5:
        return "No mistake was found: no change that was tried raises its chance by much."
    if rescue.changes[0].step < review.episode.given:
        certain = not rescue.runs and rescue.chance_without == 1
        cause = "the given actions" if certain else "the given actions, or bad luck,"
        return f"Left to itself from there, the agent does about as well: {cause} lost it."
    return "That was bad luck, not a mistake."


def rescue_sentence(review: Review) -> str:
    """As in "With MAIN for 12 steps from step 151, it would have landed." """
    if not review.rescues:
        return review.note
    rescue, words = review.rescues[0], _goal_words(review.goal_value)
    if gains_nothing(rescue) and rescue.changes[0].step >= review.episode.given:
        outcome = "saved it" if is_about_saving(review) else f"let it {words.happen}"
        return f"Only luck would have {outcome}."
    changes = changes_label(review.choices, rescue.changes, "for {} steps")
    if _ends_before_its_goal(review, rescue):
        words = _words(rescue.ending)
    return f"With {changes}, it would have {words.happened}."


def _ends_before_its_goal(review: Review, rescue: Rescue) -> bool:
    """The goal to last to a step is also met by an earlier ending that is not bad."""
    goal = review.goal_value
    return isinstance(goal, Lasts) and bool(rescue.ending) and len(rescue.actions) < goal.step


def answer(review: Review) -> str:
    """The surest rescue and its verdict."""
    verdict = verdict_sentence(review, review.rescues[0]) if review.rescues else ""
    return f"{rescue_sentence(review)} {verdict}".strip()


def chances_sentence(review: Review, rescue: Rescue) -> str:
    if rescue.chance is None or rescue.chance_without is None:
        if rescue.other_luck == "none":
            return "Its chance is not known, since nothing here can be drawn afresh."
        return "Its chance under other luck has not been measured."
    shares, runs = (rescue.chance, rescue.chance_without), rescue.runs
    counts = [share * runs for share in shares]
    if runs and all(abs(count - round(count)) < 1e-6 for count in counts):
        changed, own = (f"{round(count):,} of {runs:,}" for count in counts)
        figures = f"{changed} runs with it, {own} without"
    else:
        source = f"at least {counted(runs, 'run')} each" if runs else "exact"
        figures = (
            f"{short_percent(shares[0])} with it, {short_percent(shares[1])} without ({source})"
        )
    return f"{goal_words(review.goal_value)}, under other luck: {figures}."


def details_sentence(review: Review, rescue: Rescue) -> str:
    """What its label leaves out: all its pushes, and its ending where the goal was only to last."""
    choices = review.choices
    sentences = [
        f"The pushes are {choices.label(change.choice(choices))}."
        for change in rescue.changes
        if _many_pushes(choices, change)
    ]
    if isinstance(review.goal_value, Lasts) and rescue.ending:
        ended = _ended(rescue.ending, review.endings)
        sentences.append(f"Played on, it {ended} at step {len(rescue.actions):,}.")
    return " ".join(sentences)


def flip_heading(review: Review) -> str:
    """As in "Why it played LEFT there", or empty."""
    if review.flip is None:
        return ""
    if not isinstance(review.choices, Actions):
        return f"Why it chose otherwise at step {review.flip.step}"
    played = action_text(review.choices, review.flip.played)
    return f"Why it played {played} at step {review.flip.step}"


def flip_sentence(review: Review) -> str:
    """As in "It would have played MAIN if it had seen “leg down” as 0, not 1.", or empty."""
    if (flip := review.flip) is None or not review.rescues:
        return ""
    changes, choices = review.rescues[0].changes, review.choices
    choice = (changes[0] if flip.step < changes[0].end else changes[-1]).choice(choices)
    did = f"played {choices.label(choice)}"
    if not isinstance(choice, int):
        did = "moved at least half as far as the change does"
    elif not isinstance(choices, Actions):
        did = f"had {choices.label(choice)}"
    return f"It would have {did} if it had seen “{flip.name}” as {flip.instead}, not {flip.seen}."


def skill_sentence(review: Review) -> str:
    """As in "The best play could expect 0.82. The mistakes cost 0.31, and bad luck 0.51." """
    if review.expected_return is None or review.costs is None or review.luck is None:
        return ""
    cost, luck = number(sum(review.costs)), number(abs(sum(review.luck)))
    whose = "The" if review.episode.given else "The agent's"
    skill = f"{whose} mistakes cost {cost}"
    if cost == "0":
        skill = f"{whose} choices cost nothing"
    if luck == "0":
        fortune = "and luck came out even"
    elif sum(review.luck) > 0:
        fortune = f"and good luck gave it {luck}"
    else:
        fortune = f"and bad luck {'cost ' if cost == '0' else ''}{luck}"
    return f"The best play could expect {number(review.expected_return)}. {skill}, {fortune}."


def no_return_sentence(review: Review) -> str:
    """Only where the map is full, since the later steps may otherwise not have been tried."""
    step, goal = review.no_return, review.goal_value
    if (
        step is None
        or step >= review.episode.steps
        or (isinstance(goal, PlaysAt) and goal.step == step)
    ):
        return ""
    if not any(trial.step >= step for trial in review.trials):
        return ""
    deed = "save it" if is_about_saving(review) else "meet the goal"
    return f"From step {step} on, nothing that was tried could {deed}."


def review_text(review: Review) -> str:
    """All of it, for a terminal."""
    lines = [f"Seed {review.episode.seed}. {headline(review)}", answer(review)]
    kinds = defaultdict(list)
    for rescue in review.rescues:
        kinds[rescue.changes].append(rescue)
    for rescue, *same in kinds.values():
        title = in_words([each.kind for each in (rescue, *same)]).capitalize()
        facts = [rescue.ending, f"return {number(rescue.total)}", verdict_word(rescue)]
        label = changes_label(review.choices, rescue.changes)
        lines.append(f"  {title}: {label} ({', '.join(filter(None, facts))})")
        details = (chances_sentence(review, rescue), details_sentence(review, rescue))
        lines.append(f"    {' '.join(filter(None, details))}")
    if review.flip is not None:
        lines.append(f"{flip_heading(review)}: {flip_sentence(review)}")
    lines += [no_return_sentence(review), skill_sentence(review)]
    return "\n".join(filter(None, [*lines, review.note if review.rescues else ""]))


def tally(episodes: Sequence[EpisodeRecord]) -> str:
    """As in "60 played · 43 landed · 16 crashed"."""
    endings = Counter(episode.ending for episode in episodes).most_common()
    return " · ".join([f"{len(episodes):,} played", *(f"{n:,} {name}" for name, n in endings)])
