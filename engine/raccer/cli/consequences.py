"""`raccer consequences`: would another action have helped?"""

import json
from typing import Annotated

from typer import Option

from raccer.cli import options
from raccer.cli.agents import announced_agent
from raccer.cli.console import show, show_table, users_output_aside, with_progress
from raccer.core.choices import action_text
from raccer.core.english import counted
from raccer.core.settings import Settings
from raccer.simulate.consequences import Consequence, finding_consequences
from raccer.text.wording import short_percent


@options.with_options("simulations", "seed", "seconds")
def consequences(
    *,
    world: options.WorldOption,
    agent: options.AgentOption,
    state: options.StateOption = None,
    observation: options.ObservationOption = None,
    episode: options.EpisodeOption = None,
    step: options.StepOption = None,
    world_arguments: options.WorldArguments = None,
    agent_arguments: options.AgentArguments = None,
    as_json: Annotated[bool, Option("--json", help="Print a list, for a program.")] = False,
    settings: Settings,
) -> None:
    """Show what to expect if the agent played each action once, and then went on."""
    named = options.NamedState(state, observation, episode, step).checked(required=True)
    with users_output_aside():
        place = options.world_from_options(world, world_arguments)
        player = announced_agent(agent, place, options.keys_and_values(agent_arguments))
        fact = with_progress(named.finding(place, player))
        found = with_progress(finding_consequences(place, player, fact, settings))
        playing, meaning = player.action(place, fact), place.describe_state(fact)
    if as_json:
        print(json.dumps([each._asdict() for each in found]))
        return
    runs = found[0].runs
    how = f"Means of {counted(runs, 'run')}, with 95% limits." if runs else "Exact."
    if runs == 1:
        how = "One run of each, which holds for this episode alone."
    show(f"{meaning} The agent plays {action_text(place.choices, playing)}. {how}\n".lstrip())
    show_table(["Action", "Expected return", "Bad ending"], map(_row, found))


def _row(each: Consequence) -> list[str]:
    expected = f"{each.expected_return:z.2f}"
    if each.return_interval is not None:
        expected += " ({:z.2f} to {:z.2f})".format(*each.return_interval)
    risk = "–" if each.bad_ending is None else short_percent(each.bad_ending)
    if each.bad_ending_interval is not None:
        risk += " ({:.0%} to {:.0%})".format(*each.bad_ending_interval)
    return [each.action, expected, risk]
