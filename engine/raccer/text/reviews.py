"""A review, and a set of reviews, in sentences."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from raccer.core.choices import Actions
from raccer.core.english import action_name, counted, in_words
from raccer.documents.reviews import MISTAKE_GAIN, Rescue, Review
from raccer.simulate.episodes import Change, EpisodeRecord


class _EndingWords(NamedTuple):
    happened: str
    """After "It"."""
    plural: str
    happens: str
    """As a goal."""


_ENDINGS = {
    "crashed": _EndingWords("crashed", "crashes", "Crashes"),
    "landed": _EndingWords("landed", "landings", "Lands"),
    "goal": _EndingWords("reached the goal", "successes", "Reaches the goal"),
    "hole": _EndingWords("fell into a hole", "falls into a hole", "Falls into a hole"),
    "fell": _EndingWords("fell", "falls", "Falls"),
    "failed": _EndingWords("failed", "failures", "Fails"),
    "time limit": _EndingWords("ran out of time", "timeouts", "Lasts to the time limit"),
    "won": _EndingWords("won", "wins", "Wins"),
    "drew": _EndingWords("drew", "draws", "Draws"),
    "lost": _EndingWords("lost", "losses", "Loses"),
    "ended": _EndingWords("ended", "episodes", "Ends"),
}
EARLY_SHARE = 0.25
OTHER_LUCK = "Other luck means fresh random draws from the change on."
FEW_RUNS = 16
UNSURE = "too few runs to tell a mistake from luck"


def _words(ending: str) -> _EndingWords:
    unknown = _EndingWords(f"ended in “{ending}”", f"“{ending}” endings", f"Ends in “{ending}”")
    return _ENDINGS.get(ending, unknown)


def number(value: float) -> str:
    """A return, with as many decimals as its size calls for."""
    text = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}".removesuffix(".00")
    return "0" if text == "-0" else text.replace("-", "−")


def what_happened(episode: EpisodeRecord, endings: Mapping[str, bool | None]) -> str:
    """As in "It crashed at step 160." """
    lasted = episode.ending == "time limit" and endings.get(episode.ending) is not False
    happened = "lasted to the time limit" if lasted else _words(episode.ending).happened
    return f"It {happened} at step {episode.steps:,}."


def goal_words(goal: str) -> str:
    """What an episode does to meet the goal: "Lands", "Returns at least 200"."""
    if goal.startswith("return>="):
        least = goal.removeprefix("return>=")
        try:
            return f"Returns at least {number(float(least))}"
        except ValueError:
            return f"Returns at least {least}"
    if goal.startswith("plays="):
        action, _, step = goal.removeprefix("plays=").rpartition("@")
        return f"Plays {action_name([action], 0)} at step {step}"
    if goal.startswith("function "):
        return f"Satisfies {goal.removeprefix('function ')}"
    first, *others = (_words(ending).happens for ending in goal.split(" or "))
    return " or ".join([first, *map(_in_a_sentence, others)])


def _in_a_sentence(words: str) -> str:
    return words[0].lower() + words[1:]


def question(review: Review) -> str:
    if review.status == "already":
        return f"It already {_in_a_sentence(goal_words(review.goal))}."
    if review.goal.startswith("plays="):
        action, _, step = review.goal.removeprefix("plays=").rpartition("@")
        return f"What would have led it to play {action_name([action], 0)} at step {step}?"
    if all(review.endings.get(ending) for ending in review.goal.split(" or ")):
        return "What would have saved it?"
    return f"What would it take so that it {_in_a_sentence(goal_words(review.goal))}?"


def headline(review: Review) -> str:
    """As in "It crashed at step 160. What would have saved it?" """
    if review.goal.startswith("plays="):
        return question(review)
    happened = what_happened(review.episode, review.endings)
    if review.goal.startswith("return>="):
        happened = f"{happened[:-1]}, with a return of {number(review.episode.total)}."
    return f"{happened} {question(review)}"


def changes_label(action_names: Sequence[str], changes: Iterable[Change]) -> str:
    """As in "MAIN ×12 from step 152" or "NOOP at step 91"."""
    return ", then ".join(change.label(Actions(tuple(action_names))) for change in changes)


def is_unsure(rescue: Rescue) -> bool:
    """Whether too few runs are all that keeps its verdict from being `mistake`, or may be."""
    if rescue.chance is None or rescue.chance_without is None:
        return True
    gains = rescue.chance - rescue.chance_without >= MISTAKE_GAIN
    return rescue.verdict == "luck" and rescue.runs > 0 and (gains or rescue.runs < FEW_RUNS)


def verdict_word(rescue: Rescue) -> str:
    return "unsure" if rescue.verdict and is_unsure(rescue) else rescue.verdict or ""


def verdict_sentence(review: Review, rescue: Rescue) -> str:
    if rescue.verdict is None:
        return ""
    if is_unsure(rescue):
        return "There were too few runs to tell whether that takes luck."
    if review.goal.startswith("plays="):
        sure = rescue.verdict == "mistake"
        return "That makes it likelier, under other luck too." if sure else "That takes luck."
    if rescue.verdict == "mistake":
        return "That was a mistake, not bad luck."
    if rescue.changes[0].step < review.episode.given:
        certain = not rescue.runs and rescue.chance_without == 1
        cause = "the given actions" if certain else "the given actions, or bad luck,"
        return f"Left to itself from there, the agent does as well: {cause} lost it."
    return "That was bad luck, not a mistake."


def answer(review: Review) -> str:
    """As in "MAIN for 12 steps, from step 152. That was a mistake, not bad luck." """
    if not review.rescues:
        return review.note
    rescue, names = review.rescues[0], review.action_names
    changes = ", then ".join(
        f"{action_name(names, c.action)} at step {c.step}"
        if c.steps == 1
        else f"{action_name(names, c.action)} for {c.steps} steps, from step {c.step}"
        for c in rescue.changes
    )
    if names[rescue.changes[0].action].isdigit():
        changes = changes[0].upper() + changes[1:]
    if len(rescue.changes) == 1 and _works_throughout(review, rescue.changes[0]):
        changes += ", or at almost any other step"
    return f"{changes}. {verdict_sentence(review, rescue)}".strip()


def chances_sentence(review: Review, rescue: Rescue) -> str:
    if rescue.chance is None or rescue.chance_without is None:
        return "Its chance under other luck has not been measured."
    source = f"at least {counted(rescue.runs, 'run')} each" if rescue.runs else "exact"
    return (
        f"{goal_words(review.goal)}, under other luck: {percent(rescue.chance)} with it, "
        f"{percent(rescue.chance_without)} without ({source})."
    )


def percent(chance: float) -> str:
    """Never rounds a doubt away."""
    if 1e-9 < chance < 0.005 or 0.995 <= chance < 1 - 1e-9:
        return "<1%" if chance < 0.5 else ">99%"
    return f"{chance:.0%}"


def skill_sentence(review: Review) -> str:
    """As in "It could expect 0.82. Its mistakes cost 0.31, and bad luck 0.51.", or empty."""
    if review.expected_return is None or review.costs is None or review.luck is None:
        return ""
    cost, luck = number(sum(review.costs)), number(abs(sum(review.luck)))
    whose = "The" if review.episode.given else "Its"
    skill = f"{whose} mistakes cost {cost}"
    if cost == "0":
        skill = f"{whose} choices cost nothing"
    if luck == "0":
        fortune = "and luck came out even"
    elif sum(review.luck) > 0:
        fortune = f"and good luck gave it {luck}"
    else:
        fortune = f"and bad luck {'cost ' if cost == '0' else ''}{luck}"
    return f"It could expect {number(review.expected_return)}. {skill}, {fortune}."


def no_return_sentence(review: Review) -> str:
    if review.no_return is None or review.no_return >= review.episode.steps:
        return ""
    if review.goal.endswith(f"@{review.no_return}"):
        return ""
    return f"From step {review.no_return} on, nothing that was tried could save it."


def review_text(review: Review) -> str:
    """All of it, for a terminal."""
    lines = [f"Seed {review.episode.seed}. {headline(review)}", answer(review)]
    kinds = defaultdict(list)
    for rescue in review.rescues:
        kinds[rescue.changes].append(rescue)
    for rescue, *same in kinds.values():
        title = in_words([each.kind for each in (rescue, *same)]).capitalize()
        facts = [rescue.ending, f"return {number(rescue.total)}", verdict_word(rescue)]
        label = changes_label(review.action_names, rescue.changes)
        lines.append(f"  {title}: {label} ({', '.join(filter(None, facts))})")
        lines.append(f"    {chances_sentence(review, rescue)}")
    lines += [no_return_sentence(review), skill_sentence(review)]
    return "\n".join(filter(None, [*lines, review.note if review.rescues else ""]))


def tally(episodes: Sequence[EpisodeRecord]) -> str:
    """As in "60 played · 43 landed · 16 crashed"."""
    endings = Counter(episode.ending for episode in episodes).most_common()
    return " · ".join([f"{len(episodes):,} played", *(f"{n:,} {name}" for name, n in endings)])


class Group(NamedTuple):
    sentence: str
    """As in "8 of 16 crashes: MAIN, in the last 16 steps"."""
    seeds: tuple[int, ...]


def groups(reviews: Iterable[Review]) -> list[Group]:
    """Episodes with one ending whose surest rescues say the same thing, the largest group first."""
    members: dict[tuple[str, str, str], list[Review]] = defaultdict(list)
    ordered = sorted(reviews, key=lambda review: review.episode.seed)
    for review in ordered:
        members[review.episode.ending, *_remedy(review)].append(review)
    totals = Counter(review.episode.ending for review in ordered)
    found = []
    for (ending, remedy, phase), alike in members.items():
        # A good ending is under review for its return, and "3 of 5 landings" would hide that.
        noun = _words(ending).plural if alike[0].endings.get(ending) is False else "episodes"
        when = f", {_timing(phase, alike)}" if phase else ""
        sentence = f"{len(alike):,} of {totals[ending]:,} {noun}: {remedy}{when}"
        found.append(Group(sentence, tuple(review.episode.seed for review in alike)))
    return sorted(found, key=lambda group: -len(group.seeds))


def _remedy(review: Review) -> tuple[str, str]:
    """What to do, and in which phase of the episode."""
    if not review.rescues:
        unsaved = {"already": "the goal is met", "impossible": "no actions could meet the goal"}
        return unsaved.get(review.status, "no rescue found"), ""
    rescue = review.rescues[0]
    if rescue.verdict == "luck" and is_unsure(rescue):
        return UNSURE, ""
    if rescue.verdict == "luck":
        return "bad luck, not a mistake", ""
    remedy = " then ".join(action_name(review.action_names, c.action) for c in rescue.changes)
    step, steps = rescue.changes[0].step, review.episode.steps
    if len(rescue.changes) == 1 and _works_throughout(review, rescue.changes[0]):
        return remedy, "throughout"
    if len(rescue.changes) == 1 and _works_often(review, rescue.changes[0]):
        return remedy, "often"
    if steps - step <= min(review.settings.max_actions, step):
        return remedy, "late"
    return remedy, "early" if step <= EARLY_SHARE * steps else "between"


def _works_throughout(review: Review, change: Change) -> bool:
    """Whether the same hold met the goal more often than not, in each third of the episode."""
    margins = [0, 0, 0]
    for trial in review.trials:
        if (trial.action, trial.steps) == (change.action, change.steps):
            margins[3 * trial.step // review.episode.steps] += 1 if trial.met else -1
    return min(margins) > 0


def _works_often(review: Review, change: Change) -> bool:
    """Whether the same hold met the goal from too many steps to name one time for it."""
    same = (t for t in review.trials if (t.action, t.steps) == (change.action, change.steps))
    return sum(t.met for t in same) > max(review.settings.max_actions, review.episode.steps / 4)


def _timing(phase: str, reviews: Sequence[Review]) -> str:
    if phase == "throughout":
        return "at almost any step"
    if phase == "often":
        return "at many of the steps"
    starts = [review.rescues[0].changes[0].step for review in reviews]
    if phase == "late":
        last = max(each.episode.steps - step for each, step in zip(reviews, starts, strict=True))
        when = "in the last step" if last == 1 else f"in the last {last} steps"
        outlasts = any(each.rescues[0].changes[0].steps > last for each in reviews)
        return f"beginning {when}" if outlasts else when
    if min(starts) == max(starts):
        return f"from step {starts[0]}"
    return f"beginning between steps {min(starts)} and {max(starts)}"
