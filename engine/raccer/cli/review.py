"""`raccer review`: what would have saved one episode, or all the failures among many."""

from collections.abc import Sequence
from typing import Annotated

from typer import Option

from raccer.api.reviewing import read_actions
from raccer.cli import options
from raccer.cli.agents import announced_agent
from raccer.cli.console import say, show, show_table, users_output_aside, with_progress
from raccer.cli.episodes import JobsOption, SchedulerOption
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.settings import Settings
from raccer.documents.reviews import Review
from raccer.reviews.goals import read_goal
from raccer.reviews.many import (
    MAX_EPISODES,
    check_workers,
    failures,
    playing_many,
    reviewing_many,
)
from raccer.reviews.reviewer import reviewing
from raccer.simulate.episodes import EpisodeRecord, playing
from raccer.text import reviews as words


@options.with_options("max_actions", "simulations", "seed", "seconds")
def review(
    *,
    world: options.WorldOption,
    agent: options.AgentOption,
    episode: Annotated[
        int | None, Option(metavar="SEED", min=0, help="Review the episode of this seed.")
    ] = None,
    count: Annotated[
        int | None,
        Option(
            min=1,
            max=MAX_EPISODES,
            help="In place of --episode: review every failure among seeds 0 to N − 1.",
        ),
    ] = None,
    state: Annotated[
        str | None, Option(help="Begin in this state, with the seed for the draws.")
    ] = None,
    actions: Annotated[
        str | None, Option(metavar='"A A …"', help="Play these first, by name or index.")
    ] = None,
    goal: Annotated[
        str | None,
        Option(help="An ending, return>=R or plays=ACTION@STEP. By default, a good ending."),
    ] = None,
    world_arguments: options.WorldArguments = None,
    agent_arguments: options.AgentArguments = None,
    as_json: Annotated[
        bool, Option("--json", help="Print a document for the explorer, a line for each review.")
    ] = False,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    settings: Settings,
) -> None:
    """Find what would have saved an episode, and whether it failed by mistake or by luck."""
    if (episode is None) == (count is None):
        raise InputError("Give either --episode SEED or --count N.")
    if count is not None and (state, actions) != (None, None):
        raise InputError("--state and --actions go with --episode, not with --count.")
    check_workers(jobs, scheduler)
    if count is None and (jobs, scheduler) != (1, None):
        say("One episode is reviewed in one process. --jobs and --scheduler go with --count.")
    with users_output_aside():
        place = options.world_from_options(world, world_arguments)
        aim = None if goal is None else read_goal(place, goal)
        start = None if state is None else place.read_state(state)
        given = read_actions(place, actions or "")
        player = announced_agent(agent, place, options.keys_and_values(agent_arguments))
        if episode is not None:
            one = with_progress(playing(place, player, episode, start, given))
            reviews = [with_progress(reviewing(place, player, one, goal, settings))]
        else:
            played = with_progress(playing_many(place, player, range(count or 0), jobs, scheduler))
            failed = failures(place, played, aim)
            work = reviewing_many(place, player, failed, aim, settings, jobs, scheduler)
            reviews = [each for each in with_progress(work) if each.status != "already"]
    if as_json:
        for each in reviews:
            print(each.to_json())
    elif episode is not None:
        show(words.review_text(reviews[0]))
    else:
        _show_many(played, reviews)


def _show_many(played: Sequence[EpisodeRecord], reviews: Sequence[Review]) -> None:
    show(f"{words.tally(played)}.")
    if not reviews:
        show("None of them failed.")
        return
    for group in words.groups(reviews):
        show(f"\n{group.sentence}\n  Seeds: {', '.join(map(str, group.seeds))}")
    show("")
    show_table(["Seed", "Steps", "Surest rescue", "With", "Without", "Verdict"], map(_row, reviews))
    if stopped := sum(not each.complete for each in reviews):
        show(f"\n--seconds stopped {counted(stopped, 'review')}, whose results may not repeat.")


def _row(review: Review) -> list[str]:
    episode = [str(review.episode.seed), str(review.episode.steps)]
    if not review.rescues:
        return [*episode, review.status, "", "", ""]
    rescue = review.rescues[0]
    chances = [c if c is None else words.percent(c) for c in (rescue.chance, rescue.chance_without)]
    label = words.changes_label(review.action_names, rescue.changes)
    return [*episode, label, *(cell or "" for cell in [*chances, rescue.verdict])]
