"""`raccer diagnose` and `raccer compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from raccer.api.diagnosing import SECONDS, SEEDS, within
from raccer.cli import options
from raccer.cli.agents import announced_agent
from raccer.cli.console import (
    say,
    show,
    show_table,
    stopping_on_interrupt,
    users_output_aside,
    with_progress,
)
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Progress, relayed
from raccer.core.world import World
from raccer.diagnosis.comparing import comparing
from raccer.diagnosis.diagnosing import diagnosing
from raccer.documents.diagnoses import Comparison, Diagnosis
from raccer.storage.disk import check_writable, save_or_rescue, write_bytes
from raccer.text import diagnoses as words
from raccer.text.reports import drawn, report_html

JsonOption = Annotated[bool, Option("--json", help="Print a document for the explorer.")]
OutOption = Annotated[
    Path | None, Option(help="A report for a browser (.html), or the document (.json).")
]


def diagnose(
    *,
    world: options.WorldOption,
    agent: options.AgentOption,
    count: options.CountOption = None,
    seeds: options.SeedsOption = None,
    world_arguments: options.WorldArguments = None,
    agent_arguments: options.AgentArguments = None,
    seconds: Annotated[
        float, Option(help="Stop after this long, with what is confirmed. inf for no limit.")
    ] = SECONDS,
    as_json: JsonOption = False,
    out: OutOption = None,
    jobs: options.JobsOption = None,
    scheduler: options.SchedulerOption = None,
) -> None:
    """Find what an agent's failures share in 200 episodes, and test it on the next 200."""
    chosen = options.seeds_from_options(count, seeds) or SEEDS
    _check_out(out)
    announced: set[str] = set()

    def announce(progress: Progress) -> Progress:
        for finding in progress.best.findings if isinstance(progress.best, Diagnosis) else ():
            if finding.text not in announced:
                announced.add(finding.text)
                say(f"Found: {finding.text}")
        return progress

    with users_output_aside():
        place = options.world_from_options(world, world_arguments)
        player = announced_agent(agent, place, options.keys_and_values(agent_arguments))
        job = relayed(diagnosing(place, player, chosen, jobs, scheduler), announce)
        with stopping_on_interrupt() as interrupted:
            diagnosis = with_progress(within(seconds, job, interrupted))
    try:
        show(diagnosis.to_json() if as_json else words.plain_text(diagnosis))
    finally:
        _save(diagnosis, out, place, [player])
    if diagnosis.unfinished and not interrupted():
        say(f"It stopped after {seconds:g} seconds. Give more --seconds, or fewer seeds.")


def compare(
    *,
    world: options.WorldOption,
    agent: Annotated[str, Option(help=f"The old agent. {options.AGENT_HELP}")],
    against: Annotated[str, Option(help="The new agent, which the verdict is about.")],
    count: options.CountOption = None,
    seeds: options.SeedsOption = None,
    world_arguments: options.WorldArguments = None,
    agent_arguments: options.AgentArguments = None,
    against_arguments: Annotated[
        list[str] | None,
        Option("--against-arg", metavar="KEY=VALUE", help="As --agent-arg, for the new agent."),
    ] = None,
    check: Annotated[bool, Option("--check", help="Exit with 1 if the new one is worse.")] = False,
    as_json: JsonOption = False,
    out: OutOption = None,
    jobs: options.JobsOption = None,
    scheduler: options.SchedulerOption = None,
) -> None:
    """Play two agents on the same 200 seeds, and test whether the new one is better."""
    chosen = options.seeds_from_options(count, seeds) or SEEDS
    _check_out(out)
    with users_output_aside():
        place = options.world_from_options(world, world_arguments)
        old = announced_agent(agent, place, options.keys_and_values(agent_arguments))
        new = announced_agent(against, place, options.keys_and_values(against_arguments))
        comparison = with_progress(comparing(place, old, new, chosen, jobs, scheduler))
    try:
        if as_json:
            show(comparison.to_json())
        else:
            show(f"{words.plain_text(comparison)}\n")
            header, *rows = words.paired_rows(comparison, comparison.endings)
            show_table(header, rows)
            show(f"\nVerdict: {comparison.verdict}")
    finally:
        _save(comparison, out, place, [old, new])
    if check and comparison.verdict == "worse":
        raise Exit(1)


def _check_out(out: Path | None) -> None:
    if out is not None:
        if out.suffix.lower() not in (".html", ".json"):
            raise InputError(f"{out.name} must end in .html or .json.")
        check_writable(out)


def _save(
    document: Diagnosis | Comparison, out: Path | None, world: World, agents: Sequence[Agent]
) -> None:
    """Also if nobody reads the output any more, as after `| head`."""
    if out is None:
        return
    if out.suffix.lower() == ".json":
        save_or_rescue(out, document.save)
    else:
        with users_output_aside():
            report = report_html(document, drawn(document, world, agents)).encode()
        save_or_rescue(out, lambda path: write_bytes(path, report))
    say(f"Saved {out}")
