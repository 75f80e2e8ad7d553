"""`raccer consequences`: would another action have helped?"""

import json
from typing import Annotated

from typer import Option

from raccer.cli import options
from raccer.cli.console import show, show_table, with_progress
from raccer.core.choices import action_text
from raccer.core.english import counted
from raccer.core.settings import Settings
from raccer.core.world import describe_state
from raccer.simulate.consequences import Consequence, finding_consequences
from raccer.text.wording import short_percent


@options.command("simulations", "seed", "seconds")
def consequences(
    *,
    subject: options.Subject,
    named: options.NamedState,
    as_json: Annotated[bool, Option("--json", help="Print a list, for a program.")] = False,
    settings: Settings,
) -> None:
    """Show what to expect if the agent played each action once, and then went on."""
    named.check(required=True)
    world, agent = subject.load()
    fact = named.find(world, agent)
    found = with_progress(finding_consequences(world, agent, fact, settings))
    if as_json:
        show(json.dumps([each._asdict() for each in found]))
        return
    playing, meaning, runs = agent.action(world, fact), describe_state(world, fact), found[0].runs
    how = f"Means of {counted(runs, 'run')}, with 95% limits." if runs else "Exact."
    if runs == 1:
        how = "One run of each, which holds for this episode alone."
    show(f"{meaning} The agent plays {action_text(world.choices, playing)}. {how}\n".lstrip())
    show_table([["Action", "Expected return", "Bad ending"], *map(_row, found)])


def _row(each: Consequence) -> list[str]:
    expected = f"{each.expected_return:z.2f}"
    if each.return_interval is not None:
        expected += " ({:z.2f} to {:z.2f})".format(*each.return_interval)
    risk = "–" if each.bad_ending is None else short_percent(each.bad_ending)
    if each.bad_ending_interval is not None:
        risk += " ({:.0%} to {:.0%})".format(*each.bad_ending_interval)
    return [each.action, expected, risk]
