"""`raccer diagnose` and `raccer compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from raccer.api.diagnosing import SECONDS, SEEDS, within
from raccer.cli import options
from raccer.cli.console import say, show, show_table, stopping_on_interrupt, with_progress
from raccer.core.agent import Agent
from raccer.core.jobs import Progress, relayed
from raccer.core.world import World
from raccer.diagnosis.comparing import comparing
from raccer.diagnosis.diagnosing import diagnosing
from raccer.documents.diagnoses import Comparison, Diagnosis
from raccer.storage.disk import save_or_rescue, write_bytes
from raccer.text import diagnoses as words
from raccer.text.reports import drawn, report_html

OutOption = Annotated[
    Path | None, Option(help="A report for a browser (.html), or the document (.json).")
]


@options.command()
def diagnose(
    *,
    subject: options.Subject,
    seeds: options.Seeds,
    seconds: Annotated[
        float, Option(help="Stop after this long, with what is confirmed. inf for no limit.")
    ] = SECONDS,
    as_json: options.JsonOption = False,
    out: OutOption = None,
    workers: options.Workers,
) -> None:
    """Find what an agent's failures share in 200 episodes, and test it on the next 200."""
    chosen = seeds.read() or SEEDS
    options.check_out(out, ".html", ".json")
    announced: set[str] = set()

    def announce(progress: Progress) -> Progress:
        for finding in progress.best.findings if isinstance(progress.best, Diagnosis) else ():
            if finding.text not in announced:
                announced.add(finding.text)
                say(f"Found: {finding.text}")
        return progress

    world, agent = subject.load()
    job = relayed(diagnosing(world, agent, chosen, workers.jobs, workers.scheduler), announce)
    with stopping_on_interrupt() as interrupted:
        diagnosis = with_progress(within(seconds, job, interrupted))
    try:
        show(diagnosis.to_json() if as_json else words.plain_text(diagnosis))
    finally:
        _save(diagnosis, out, world, [agent])
    if diagnosis.unfinished and not interrupted():
        say(f"It stopped after {seconds:g} seconds. Give more --seconds, or fewer seeds.")


@options.command()
def compare(
    *,
    subject: options.Subject,
    against: Annotated[str, Option(help="The new agent. --agent is the old one.")],
    seeds: options.Seeds,
    against_arguments: Annotated[
        list[str] | None,
        Option("--against-arg", metavar="KEY=VALUE", help="As --agent-arg, for the new agent."),
    ] = None,
    check: Annotated[bool, Option("--check", help="Exit with 1 if the new one is worse.")] = False,
    as_json: options.JsonOption = False,
    out: OutOption = None,
    workers: options.Workers,
) -> None:
    """Play two agents on the same 200 seeds, and test whether the new one is better."""
    chosen = seeds.read() or SEEDS
    options.check_out(out, ".html", ".json")
    world, old = subject.load()
    new = options.announced_agent(against, world, options.keys_and_values(against_arguments))
    comparison = with_progress(comparing(world, old, new, chosen, workers.jobs, workers.scheduler))
    try:
        if as_json:
            show(comparison.to_json())
        else:
            show(f"{words.plain_text(comparison)}\n")
            show_table(words.paired_rows(comparison, comparison.endings))
            show(f"\nVerdict: {comparison.verdict}")
    finally:
        _save(comparison, out, world, [old, new])
    if check and comparison.verdict == "worse":
        raise Exit(1)


def _save(
    document: Diagnosis | Comparison, out: Path | None, world: World, agents: Sequence[Agent]
) -> None:
    """Also if nobody reads the output any more, as after `| head`."""
    if out is None:
        return
    if out.suffix.lower() == ".json":
        save_or_rescue(out, document.save)
    else:
        report = report_html(document, drawn(document, world, agents)).encode()
        save_or_rescue(out, lambda path: write_bytes(path, report))
    say(f"Saved {out}")
