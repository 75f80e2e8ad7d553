"""A demo page's caption: its live values, and whether its claims are true."""

from collections.abc import Mapping, Sequence
from string import Template
from typing import Any, NamedTuple

from raccer.core.english import counted
from raccer.core.world import World
from raccer.documents.demos import FIELDS, Claims
from raccer.documents.diagnoses import Diagnosis, Finding
from raccer.documents.explanations import Explanation
from raccer.documents.reviews import Review
from raccer.simulate.episodes import EpisodeRecord
from raccer.text import diagnoses, headline, reviews, wording
from raccer.text.explanations import verdict
from raccer.text.metrics import changed_parts, part_noun
from raccer.whynot.tree import Phase, Replay, TreeKind, better_sibling

UNKNOWN = "–"


class Facts(NamedTuple):
    values: Mapping[str, str] = {}
    """For a caption, by the names in `FIELDS`."""
    measures: Mapping[str, Any] = {}
    """For claims, by their names. `uses` holds the actions that are played."""

    def plus(self, values: Mapping[str, str], **measures: object) -> "Facts":
        return Facts({**self.values, **values}, {**self.measures, **measures})


def question_facts(world: World, explanation: Explanation) -> Facts:
    """Of its first result. It calls the world."""
    result = explanation.results[0]
    ruling, after = verdict(explanation, result), result.counterfactual
    settled = ruling.second if ruling and result.loss is None else result
    values = {
        "agent": explanation.agent.name,
        "chosen": explanation.chosen_name,
        "target": explanation.target_name,
        "note": ruling.reason if ruling else result.note,
        "answer": headline.answer(world, explanation, settled),
    }
    # What a result does not have stays unknown, and no claim about it holds.
    length = len(result.actions) or None
    certainty = None if result.uncertainty is None else 1 - result.uncertainty
    changed = None if after is None else changed_parts(world, explanation.state, after)
    if length is not None:
        values["route"] = wording.way(explanation, result.actions)
        values["length"] = counted(length, "action")
    if certainty is not None:
        values |= {"certainty": wording.percent(certainty), "loss": f"{result.loss:.2f}"}
    if changed is not None:
        values["changed"] = counted(changed, part_noun(world))
    unreachable = [
        each.method
        for each in explanation.results
        if each.status == "found"
        and not each.actions
        and (each.realistic is False or each.reachability)
    ]
    return Facts(values).plus(
        {},
        plays=explanation.action,
        status=result.status,
        uses=result.actions,
        length=length,
        certainty=certainty,
        changed=changed,
        verdict=ruling and ruling.kind,
        unreachable=unreachable,
    )


def search_facts(replay: Replay, names: Sequence[str]) -> Facts:
    """Of the step that has just been done."""
    if replay.iteration is None or replay.phase is None:
        return Facts()
    tree, phase = replay.tree, replay.phase.name.lower().replace("_", " ")
    values = {"iteration": f"{replay.iteration_number:,}"}
    selects = replay.phase == Phase.SELECT and tree.kind is TreeKind.UCT
    for edge in (tree.node_edge[node] for node in replay.iteration.path[1:] if selects):
        if (better := better_sibling(replay, edge)) is not None:
            favourite, explored = (names[tree.edge_actions[each][-1]] for each in (better, edge))
            values |= {"favourite": favourite, "explored": explored}
            break
    return Facts(values, {"phase": phase, "explores": "explored" in values})


def episode_facts(agent_name: str, episode: EpisodeRecord) -> Facts:
    values = {
        "agent": agent_name,
        "steps": counted(episode.steps, "step"),
        "return": reviews.number(episode.total),
        "ending": episode.ending,
    }
    played = episode.actions
    return Facts(values).plus(
        {}, plays=played[0], uses=played, length=len(played), ending=episode.ending
    )


def review_facts(review: Review) -> Facts:
    facts = episode_facts(review.agent.name, review.episode).plus(
        {"answer": reviews.answer(review), "note": reviews.skill_sentence(review) or review.note},
        status=review.status,
    )
    if not review.rescues:
        return facts
    rescue = review.rescues[0]
    chances = {"certainty": rescue.chance, "without": rescue.chance_without}
    values = {name: wording.percent(value) for name, value in chances.items() if value is not None}
    values["rescue"] = reviews.changes_label(review.choices, rescue.changes)
    return facts.plus(values, certainty=rescue.chance, verdict=rescue.verdict)


def diagnosis_facts(diagnosis: Diagnosis, finding: Finding | None) -> Facts:
    if finding is None:
        return Facts({"agent": diagnosis.agent.name, "answer": diagnoses.headline(diagnosis)[0]})
    values = {"agent": diagnosis.agent.name, "answer": finding.text, "note": finding.evidence}
    changes = {"rule": finding.rule, "fixed": finding.fixed, "broken": finding.broken}
    values |= {name: str(value) for name, value in changes.items() if value is not None}
    return Facts(values, {"finding": finding.kind, "broken": finding.broken})


def untrue_claims(claims: Claims, facts: Facts, world: World | None) -> tuple[str, ...]:
    """By name. A claim about something that the page's view does not have is untrue."""

    def holds(name: str, claimed: Any) -> bool:
        measured = facts.measures.get("uses" if name == "avoids" else name)
        if measured is None:
            return False
        if name in ("length", "certainty", "changed", "broken"):
            return bool(claimed[0] - 1e-9 <= measured <= claimed[1] + 1e-9)
        if name == "unreachable":
            return set(claimed) <= set(measured)
        if name in ("uses", "avoids") and world is not None:
            played = [world.read_action(action) in measured for action in claimed]
            return all(played) if name == "uses" else not any(played)
        if name == "plays" and world is not None:
            return bool(world.read_action(claimed) == measured)
        # A search that proves that there is no answer has not found one either.
        return claimed == measured or (claimed, measured) == ("not-found", "impossible")

    made = {name: getattr(claims, name) for name in Claims.__struct_fields__}
    return tuple(n for n, value in made.items() if value not in (None, ()) and not holds(n, value))


def filled(caption: str, values: Mapping[str, str], untrue: tuple[str, ...] = ()) -> str:
    if untrue:
        withheld = f"This caption is withheld, because its claim about {untrue[0]} is untrue here."
        return f"{withheld} {values.get('answer', '')}".strip()
    return Template(caption).safe_substitute(dict.fromkeys(FIELDS, UNKNOWN) | dict(values))
