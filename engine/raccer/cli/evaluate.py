from pathlib import Path
from typing import Annotated

from typer import Option

from raccer.api.evaluating import evaluating
from raccer.api.methods import described_method, find_methods
from raccer.batch.executors import MAX_JOBS
from raccer.batch.sampling import sampling_states
from raccer.cli import options
from raccer.cli.agents import announced_agent
from raccer.cli.console import say, show_table, users_output_aside, with_progress
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.settings import Settings
from raccer.documents.states import MAX_STATES, read_states
from raccer.text.summary import summarize, summary_rows


@options.with_search_options
def evaluate(
    *,
    world: options.WorldOption,
    agent: options.AgentOption,
    states: Annotated[
        Path | None, Option(help="A CSV, .npy or .npz file with a state in each row.")
    ] = None,
    sample: Annotated[
        int | None, Option(min=1, max=MAX_STATES, help="Take this many states from play.")
    ] = None,
    world_arguments: options.WorldArguments = None,
    agent_arguments: options.AgentArguments = None,
    methods: options.MethodsOption = None,
    out: Annotated[
        Path | None, Option(help="A CSV file for the rows. Run again to resume it.")
    ] = None,
    jobs: Annotated[int, Option(min=1, max=MAX_JOBS, help="Local processes.")] = 1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    settings: Settings,
) -> None:
    """Ask, in many states, about every action that the agent does not choose."""
    if (states is None) == (sample is None):
        raise InputError("Give either --states FILE or --sample N.")
    with users_output_aside():
        found = find_methods(methods or "raccer")
        place = options.world_from_options(world, world_arguments)
        chosen = read_states(states, place) if states else []
        player = announced_agent(agent, place, options.keys_and_values(agent_arguments))
        if sample is not None:
            chosen = with_progress(sampling_states(place, player, sample, settings.seed))
            if len(chosen) < sample:
                say(f"Play met only {counted(len(chosen), 'distinct state')}.")
        job = evaluating(place, player, chosen, found, settings, out, jobs, scheduler)
        rows = with_progress(job)
    summaries = summarize(rows)
    show_table(["", *(described_method(name).title for name in summaries)], summary_rows(summaries))
    for status in ("unsupported", "error"):
        if notes := [row.result.note for row in rows if row.result.status == status]:
            say(f"{counted(len(notes), 'row')} with the status {status}. The first: {notes[0]}")
    if out is not None:
        say(f"Saved {counted(len(rows), 'row')} on {counted(len(chosen), 'state')} in {out}")
