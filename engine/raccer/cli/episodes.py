"""`raccer episodes`: play many episodes, and list the worst."""

import statistics
from pathlib import Path
from typing import Annotated

from typer import Option

from raccer.batch.executors import MAX_JOBS
from raccer.cli import options
from raccer.cli.agents import announced_agent
from raccer.cli.console import say, show, show_table, users_output_aside, with_progress
from raccer.core.english import counted
from raccer.documents.review_tables import write_episodes
from raccer.reviews.many import MAX_EPISODES, check_workers, playing_many, worst_first
from raccer.storage.disk import check_writable, save_or_rescue
from raccer.text.reviews import number, tally

LISTED = 100

JobsOption = Annotated[int, Option(min=1, max=MAX_JOBS, help="Local processes.")]
SchedulerOption = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


def episodes(
    *,
    world: options.WorldOption,
    agent: options.AgentOption,
    count: Annotated[int, Option(min=1, max=MAX_EPISODES, help="Play seeds 0 to N − 1.")] = 20,
    world_arguments: options.WorldArguments = None,
    agent_arguments: options.AgentArguments = None,
    out: Annotated[
        Path | None, Option(help="A CSV file for each one's seed, steps, return and ending.")
    ] = None,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
) -> None:
    """Play many episodes, and list them worst first."""
    check_workers(jobs, scheduler)
    if out is not None:
        check_writable(out)
    with users_output_aside():
        place = options.world_from_options(world, world_arguments)
        player = announced_agent(agent, place, options.keys_and_values(agent_arguments))
        played = with_progress(playing_many(place, player, range(count), jobs, scheduler))
    worst = worst_first(place, played)[:LISTED]
    show_table(
        ["Seed", "Steps", "Return", "Ending"],
        ([str(each.seed), str(each.steps), number(each.total), each.ending] for each in worst),
    )
    if count > LISTED:
        show(f"These are the worst {LISTED}.")
    totals = [each.total for each in played]
    mean, median = number(statistics.fmean(totals)), number(statistics.median(totals))
    show(f"\n{tally(played)}. Mean return {mean}, median {median}.")
    if out is not None:
        save_or_rescue(out, lambda path: write_episodes(path, played))
        say(f"Saved {counted(count, 'episode')} in {out}")
    say(f"To review the worst: raccer review --world … --agent … --episode {worst[0].seed}")
