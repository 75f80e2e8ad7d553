"""A diagnosis and a comparison, in sentences."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath

from raccer.agents.rules import Condition, Rule, rule_text
from raccer.core.choices import Action, Actions, Choices, action_text
from raccer.core.english import counted, in_words
from raccer.core.goals import Endings
from raccer.core.world import Inputs, World
from raccer.documents.diagnoses import Comparison, Diagnosis, Finding, Kind, Paired
from raccer.documents.reviews import Flip
from raccer.storage.user_code import is_python_file
from raccer.text.reviews import kept_playing, number
from raccer.text.wording import percent

TITLES: dict[Kind, str] = {
    "rule": "A rule that helps",
    "start": "Where it starts",
    "sampling": "Sampled or greedy",
    "stuck": "A lead: it gets stuck",
    "input": "A lead: an input that may mislead it",
}
SOUGHT: dict[Kind, str] = {
    "rule": "a rule that helps",
    "start": "where it starts",
    "sampling": "sampled against greedy play",
    "stuck": "getting stuck",
    "input": "an input that misleads it",
}
MARKS = {True: "✓ ", None: "", False: "✕ "}
LISTED_SEEDS = 30

Said = tuple[str, str]
"""A finding, and its figures."""


def conditions_text(inputs: Inputs, conditions: Sequence[Condition]) -> str:
    def value(each: Condition) -> str:
        exact = repr(each.value).removesuffix(".0").replace("-", "−")
        return inputs.text(each.index, each.value) if each.op == "=" else exact

    space = "\N{NO-BREAK SPACE}"
    return in_words([f"{each.name}{space}{each.op}{space}{value(each)}" for each in conditions])


def rule_finding(world: World, rule: Rule, result: Paired, share: float) -> Said:
    own = "" if isinstance(world.choices, Actions) else "its own action with "
    deed = f"play {own}{world.choices.label(rule.choice)}"
    return (
        f"When {conditions_text(world.inputs, rule.conditions)}, {deed}.",
        f"Fixes {len(result.fixed):,} and breaks {len(result.broken):,} of {len(result.seeds):,}. "
        f"It would change {percent(share)} of the agent's steps.",
    )


def dropped_rule(world: World, rule: Rule, fixed: int, ending: str, before: int, after: int) -> str:
    return (
        f"Dropped: “{rule_text(world, rule)}” fixes {fixed:,}, but raises the failures by "
        f"“{ending}” from {before:,} to {after:,}."
    )


def start_finding(
    inputs: Inputs, conditions: Sequence[Condition], table: Sequence[Sequence[int]]
) -> Said:
    """`table` counts the failures and the others, with such a start and then without."""
    (failed, inside), (failed_outside, outside) = ((row[0], sum(row)) for row in table)
    return (
        f"It fails in {percent(failed / inside)} of starts with "
        f"{conditions_text(inputs, conditions)}, and {percent(failed_outside / outside)} of the "
        "others.",
        f"That is {failed:,} of {inside:,}, against {failed_outside:,} of {outside:,}.",
    )


def sampling_finding(result: Paired, is_sampled: bool) -> Said:
    greedy, sampled = (side.failures for side in result.agents[:: -1 if is_sampled else 1])
    count = len(result.seeds)
    return (
        f"It does {'worse' if sampled > greedy else 'better'} when its actions are sampled: "
        f"{percent(sampled / count)} fail, against {percent(greedy / count)} when greedy.",
        f"{result.agents[1].name} play fixes {len(result.fixed):,} and breaks "
        f"{len(result.broken):,} of {count:,}.",
    )


def stuck_finding(
    choices: Choices, stuck: int, failures: int, since: int, played: Counter[int]
) -> Said:
    deed = kept_playing(choices, played, is_sample=True)
    return (
        f"It is stuck in {stuck:,} of {counted(failures, 'failure')}{deed}.",
        f"The median one is stuck from step {since:,} until time runs out. A count, not a test.",
    )


def input_finding(flips: Sequence[Flip], reviewed: int) -> Said:
    name, values = flips[0].name, {(flip.instead, flip.seen) for flip in flips}
    seen = f"another value of “{name}”"
    if len(values) == 1:
        seen = f"“{name}” as {flips[0].instead}, not {flips[0].seen}"
    return (
        f"In {len(flips)} of {reviewed} reviewed failures, it would have chosen as the rescue does "
        f"if it had seen {seen}.",
        "At the decisive step, with that input alone changed. A count, not a test.",
    )


def seeds_text(seeds: Sequence[int]) -> str:
    if len(seeds) > 2 and list(seeds) == list(range(seeds[0], seeds[0] + len(seeds))):
        return f"seeds {seeds[0]} to {seeds[-1]}"
    more = f" and {len(seeds) - LISTED_SEEDS:,} more" * (len(seeds) > LISTED_SEEDS)
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds[:LISTED_SEEDS]))}{more}"


def headline(document: Diagnosis | Comparison) -> tuple[str, str]:
    """The answer, and what follows it."""
    if isinstance(document, Comparison):
        return _comparison_headline(document)
    played, failures, bar = document.played, document.failures, document.worst_return
    if not played:
        return "No episode has been played to its end.", ""
    if bar is None:
        first = f"It fails in {failures or 'none'} of {counted(len(played), 'episode')}."
    elif len({each.total for each in played}) == 1:
        first = f"Every episode of {len(played):,} returns {number(played[0].total)}."
    else:
        badly = any(document.endings.get(each.ending) is False for each in played)
        fails = f"{'ends badly or ' * badly}returns {number(bar)} or less"
        first = f"It {fails} in {failures:,} of {counted(len(played), 'episode')}."
    if not document.findings:
        nothing = "Nothing that they share passed its test." * bool(failures)
        if document.dropped:
            nothing = "A rule fixes some of them, but makes another failure more frequent."
        return first, "" if document.unfinished else nothing
    best, verb = document.findings[0], "prevents" if bar is None else "improves"
    those = f"{best.failures:,} of those {'failures' if bar is None else 'episodes'}"
    sequels = {
        "rule": f"One rule {verb} {those}, and breaks {best.broken or 'none'}.",
        "start": f"One kind of start leads to {those}.",
        "sampling": "Whether it samples its actions matters.",
        "stuck": f"It is stuck in {those}.",
        "input": "One input may mislead it.",
    }
    return first, sequels[best.kind]


def _comparison_headline(comparison: Comparison) -> tuple[str, str]:
    old, new = (side.name for side in comparison.agents)
    first = f"{new} is {comparison.verdict} than {old}."
    if comparison.verdict == "same":
        first = f"No difference shows between {new} and {old}."
    elif comparison.decided_by == "returns":
        first = f"{first[:-1]}, by its returns."
    fixed, broken = (len(seeds) or "none" for seeds in (comparison.fixed, comparison.broken))
    return (
        first,
        f"It fixes {fixed} and breaks {broken} of {counted(len(comparison.seeds), 'episode')}.",
    )


def gaps(diagnosis: Diagnosis, is_running: bool = False) -> list[str]:
    """What was dropped, what was looked for in vain, and what was not looked for."""
    left = "Still to try" if is_running else "Not reached"
    lists = (("Nothing found for", diagnosis.nothing_for), (left, diagnosis.unfinished))
    missing = [
        f"{start}: {'; '.join(SOUGHT[k] for k in kinds)}." for start, kinds in lists if kinds
    ]
    return [*diagnosis.dropped, *missing]


def basis(document: Diagnosis | Comparison) -> str:
    """Which seeds the figures are from, and what counts as a failure."""
    if isinstance(document, Comparison):
        text = f"Both played {seeds_text(document.seeds)}."
    elif document.is_tested:
        text = (
            f"Suggested by {seeds_text(document.seeds)}. Every figure is from "
            f"{seeds_text(document.test_seeds)}, which tested them."
        )
    else:
        text = "It stopped before the test seeds were played, so these are the first seeds."
    if (bar := document.worst_return) is not None:
        badly = "a bad ending or " * (False in document.endings.values())
        fails = f"{badly}a return of {number(bar)} or less"
        text += f" No ending is named good, so {fails} counts as a failure."
    return text


def ending_label(ending: str, endings: Endings) -> str:
    return f"{MARKS[endings.get(ending)]}{ending}"


def ending_rows(
    titles: Sequence[str],
    counts: Sequence[Mapping[str, int]],
    mean_returns: Sequence[float],
    endings: Endings,
) -> list[list[str]]:
    """A header, a row for each ending with the good ones first, and the mean returns."""
    met = dict.fromkeys(name for column in counts for name in column)
    rows = [
        [ending_label(name, endings), *(f"{column.get(name, 0):,}" for column in counts)]
        for name in sorted(met, key=lambda name: list(MARKS).index(endings.get(name)))
    ]
    return [["", *titles], *rows, ["Mean return", *map(number, mean_returns)]]


def paired_rows(result: Paired, endings: Endings) -> list[list[str]]:
    old, new = result.agents
    means = old.mean_return, new.mean_return
    rows = ending_rows((old.name, new.name), (old.endings, new.endings), means, endings)
    if not any(endings.values()):
        rows.insert(-1, ["Failures", f"{old.failures:,}", f"{new.failures:,}"])
    return rows


def disagreement_text(choices: Choices, actions: Sequence[Action]) -> str:
    return " or ".join(action_text(choices, action) for action in actions)


def return_change(result: Paired) -> str:
    change = result.return_change
    text = f"The mean return changes by {'+' * (change > 0)}{number(change)}"
    if result.return_interval is None:
        return f"{text}."
    return f"{text} (95% interval {' to '.join(map(number, result.return_interval))})."


def rule_argument(diagnosis: Diagnosis, finding: Finding) -> str:
    """The agent's `rule` that plays this one before any that it had."""
    return "; ".join(filter(None, [finding.rule, diagnosis.agent.arguments.get("rule")]))


def changed_seeds(result: Paired) -> list[str]:
    lists = (("Fixed", result.fixed), ("Broken", result.broken))
    return [f"{title}: {seeds_text(seeds)}." for title, seeds in lists if seeds]


def plain_text(document: Diagnosis | Comparison) -> str:
    lines = [" ".join(headline(document)).strip()]
    if isinstance(document, Comparison):
        lines += [return_change(document), *changed_seeds(document)]
    else:
        for finding in document.findings:
            lines += ["", TITLES[finding.kind], f"  {finding.text}", f"  {finding.evidence}"]
            if finding.rule is not None:
                lines.append(f'  --agent-arg rule="{rule_argument(document, finding)}"')
            elif finding.seeds:
                lines.append(f"  To review: {seeds_text(finding.seeds[:8])}.")
        lines += ["", *gaps(document)]
    return "\n".join([*lines, basis(document)]).replace("\N{NO-BREAK SPACE}", " ")


def world_title(document: Diagnosis | Comparison) -> str:
    """Without the folder of a world's file."""
    name = document.world.name
    return PureWindowsPath(name).name if is_python_file(name) else name
