from typing import Annotated

from typer import Option

from raccer.api.explaining import explaining
from raccer.api.methods import METHODS, find_methods
from raccer.cli import options
from raccer.cli.agents import announced_agent
from raccer.cli.console import show, show_table, with_progress
from raccer.core.results import Result
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.dynamics.problem import Problem
from raccer.formats.documents import Explanation
from raccer.reporting import wording
from raccer.reporting.metrics import metric_rows


@options.with_search_options
def explain(
    *,
    world: options.WorldOption,
    agent: options.AgentOption,
    state: Annotated[str, Option(help=options.STATE_HELP)],
    target: Annotated[str, Option(help=options.TARGET_HELP)],
    world_arguments: options.WorldArguments = None,
    methods: options.MethodsOption = None,
    as_json: Annotated[bool, Option("--json", help="Print a document for the explorer.")] = False,
    settings: Settings,
) -> None:
    """Ask why the agent does not play an action in a state."""
    names = [each.name for each in find_methods(methods or "raccer")]
    place = options.world_from_options(world, world_arguments)
    fact, action = place.read_state(state), place.read_action(target)
    query = Problem(place, announced_agent(agent, place), fact, action, settings)
    explanation = with_progress(explaining(query, names))
    if as_json:
        print(explanation.to_json())
        return
    chosen = place.action_names[explanation.chosen]
    show(f"In {place.write_state(fact)} the agent plays {chosen}. Why not {query.target_name}?")
    for result in explanation.results:
        _show_result(place, explanation, result)
    if any(result.status == "found" for result in explanation.results):
        show("")
        show_table(["", *(METHODS[name].title for name in names)], metric_rows(explanation.results))


def _show_result(world: World, explanation: Explanation, result: Result) -> None:
    show(f"\n{METHODS[result.method].title}: {wording.headline(explanation, result)}")
    show(f"  {wording.sentence(world, explanation, result)}")
    if result.counterfactual is not None:
        show(f"  Counterfactual: {world.write_state(result.counterfactual)}")
    if result.actions and result.note:
        show(f"  {result.note}")
    for other in result.alternatives:
        show(
            f"  Or {wording.route(world.action_names, other.actions)}: R {other.reachability:.2f}, "
            f"F {other.fidelity:.2f}, S {other.uncertainty:.2f}, loss {other.loss:.2f}"
        )
