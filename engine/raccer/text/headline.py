"""The question, and its answer in one sentence."""

from collections.abc import Sequence

from raccer.core.english import counted
from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.simulate.consequences import Consequence
from raccer.simulate.intervals import Interval
from raccer.text.events import Risk, risk_of
from raccer.text.wording import is_path, percent, return_text, way
from raccer.whynot.problem import longest_path

UNTELLING_NAMES = ("agent", "model", "best_model", "policy", "function", "<lambda>")
LONGEST_ROUTE = 44
"""In characters. A longer one is given as its number of actions."""
CLEAR_RISK, CLEAR_RETURN = 0.2, 0.25
"""The least differences worth telling: in the chance of a bad ending, and as a return's share."""
NEITHER_FOUND = "Neither search found a state where it would, though there may be one."


def player(explanation: Explanation) -> str:
    """The agent's name to start a sentence, unless it is the world's or says nothing."""
    name, world = explanation.agent.name, explanation.world.name
    stem, world_stem = (text.casefold().partition("-")[0] for text in (name, world))
    return "The agent" if stem == world_stem or stem in UNTELLING_NAMES else name


def question(explanation: Explanation) -> str:
    """Such as "careful plays UP. Why not SHOOT?"."""
    plays = f"{player(explanation)} plays {explanation.chosen_name}."
    if explanation.is_met(explanation.action):
        return plays
    return f"{plays} Why not {explanation.target_name}?"


def answer(world: World, explanation: Explanation, result: Result) -> str:
    """What follows the question. It may call the world."""
    if result.counterfactual is None:
        return _without_answer(world, explanation, result)
    if not is_path(result):
        change = world.describe_change(explanation.state, result.counterfactual)
        return f"It would if {change}." if result.valid else f"It would not even if {change}."
    route = way(explanation, result.actions)
    if len(route) > LONGEST_ROUTE:
        route = counted(len(result.actions), "action")
    if not result.valid:
        return f"It would not after {route}{', in any run that was tried' * bool(result.runs)}."
    return f"It would after {route}{_risk(world, explanation, result)}."


def place_in_episode(seed: int, step: int) -> str:
    return f"The state is step {step} of the episode with seed {seed}."


def would_it_help(explanation: Explanation, consequences: Sequence[Consequence]) -> str:
    """What playing the target at once would do, or "" if it makes no clear difference."""
    if not isinstance(explanation.target, int):
        return ""
    asked, own = consequences[explanation.target], consequences[explanation.chosen]
    playing = f"Playing {explanation.target_name} now would"
    if asked.bad_ending is not None and own.bad_ending is not None:
        extra = asked.bad_ending - own.bad_ending
        if abs(extra) >= CLEAR_RISK and _apart(asked.bad_ending_interval, own.bad_ending_interval):
            risk, usual = (percent(round(each, 9)) for each in (asked.bad_ending, own.bad_ending))
            effect = "be riskier" if extra > 0 else "be safer"
            return f"{playing} {effect}: {risk} bad endings, against {usual}."
    returns = asked.expected_return, own.expected_return
    gain, texts = returns[0] - returns[1], [return_text(each) for each in returns]
    is_large = abs(gain) >= CLEAR_RETURN * max(map(abs, returns)) and texts[0] != texts[1]
    if is_large and _apart(asked.return_interval, own.return_interval):
        return f"{playing} return {'more' if gain > 0 else 'less'}: {' against '.join(texts)}."
    return ""


def _apart(first: Interval | None, second: Interval | None) -> bool:
    """An exact figure has no interval."""
    return first is None or second is None or first[1] < second[0] or second[1] < first[0]


def _risk(world: World, explanation: Explanation, result: Result) -> str:
    failure = result.uncertainty or 0.0
    about = "" if result.uncertainty_interval is None else "about "
    if not failure and result.runs == 1:
        return ", in the one run that was tried"
    if not failure:
        return ", in every run that was tried" if about else ", every time"
    works, fails = (_chance(chance, about) for chance in (1 - failure, failure))
    match risk_of(world, explanation, result):
        case Risk("unless", clause):
            return f", unless {clause} ({fails})"
        case Risk("only if", clause):
            return f", but only if {clause} ({works})"
        case Risk("needs", clause):
            return f", but only {works} of the time, and only when {clause}"
        case Risk("helps", clause):
            return f", {works} of the time: it helps if {clause}"
        case Risk(often, clause) if failure > 0.5:
            return f", but only {works} of the time: it fails {often} when {clause}"
        case Risk(often, clause):
            return f", but that fails {fails} of the time, {often} when {clause}"
    return f", {works} of the time, as chance can lead elsewhere"


def _chance(chance: float, about: str) -> str:
    text = percent(chance)
    return about + text if text[0].isdigit() else text


def _without_answer(world: World, explanation: Explanation, result: Result) -> str:
    longest = longest_path(world, explanation.fact, explanation.settings.max_actions)
    limit = counted(longest, "action")
    if result.status == "impossible" and explanation.settings.min_certainty:
        return f"No path of up to {limit} makes it do so as surely as you asked."
    if result.status == "impossible" and longest < explanation.settings.max_actions:
        return "No path leads to a state where it would, in the time that this episode has left."
    return {
        "impossible": f"No path of up to {limit} leads to a state where it would.",
        "not-found": "The search found no state where it would, though there may be one.",
        "already": "That is the action you asked about, so nothing has to change.",
    }.get(result.status, result.note)
