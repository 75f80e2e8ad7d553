"""An explanation as lines of plain text, for a terminal or for `print`."""

from raccer.api.methods import described_method
from raccer.core.board import BoardWorld
from raccer.core.english import counted
from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.text import headline, wording

MOST_CHANGES = 8


def short_text(explanation: Explanation) -> str:
    """The question, and a line for each method. It needs no world."""
    lines = [headline.question(explanation)]
    for result in explanation.results:
        detail = result.note
        if result.actions and wording.is_path(result):
            detail = f"{wording.promise(explanation, result)} Loss {result.loss:.2f}."
        elif result.actions:
            detail = f"in a state {counted(len(result.actions), 'action')} away."
        title = described_method(result.method).title
        lines.append(f"  {title}: {wording.headline(explanation, result)}, {detail}".rstrip(", "))
    return "\n".join(lines)


def result_lines(world: World, explanation: Explanation, result: Result) -> list[str]:
    """All that follows a result's headline."""
    lines = [wording.sentence(world, explanation, result)]
    if result.counterfactual is not None:
        lines.append(f"Counterfactual: {world.show_state(result.counterfactual)}")
        lines += _changes(world, explanation, result)
    if result.actions and result.note:
        lines.append(result.note)
    lines += [
        f"Or {wording.route(world.action_names, other.actions)}: R {other.reachability:.2f}, "
        f"F {other.fidelity:.2f}, S {other.uncertainty:.2f}, loss {other.loss:.2f}"
        for other in result.alternatives
    ]
    return lines


def _changes(world: World, explanation: Explanation, result: Result) -> list[str]:
    assert result.counterfactual is not None
    if isinstance(world, BoardWorld):
        return []
    pairs = zip(
        world.readings(explanation.state), world.readings(result.counterfactual), strict=False
    )
    changes = [f"{old.name} {old.text} → {new.text}" for old, new in pairs if old != new]
    if len(changes) > MOST_CHANGES:
        changes[MOST_CHANGES:] = [f"and {len(changes) - MOST_CHANGES} more"]
    return [f"Changed: {', '.join(changes)}"] if changes else []
