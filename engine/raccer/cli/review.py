"""`raccer episodes` and `raccer review`: the worst episodes, and what would have saved them."""

import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Option

from raccer.api.reviewing import read_actions
from raccer.batch.many import Pool
from raccer.cli import options
from raccer.cli.console import say, show, show_table, with_progress
from raccer.core.english import counted, in_words
from raccer.core.errors import InputError
from raccer.core.goals import Goal, Lasts
from raccer.core.jobs import Progress, relayed
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.documents.review_tables import write_episodes, write_reviews
from raccer.documents.reviews import Review
from raccer.reviews.goals import Failing, failures, given_goal, worst_first
from raccer.reviews.many import Broken, Players, playing_many, reviewing_many, write_rescued_steps
from raccer.reviews.reviewer import reviewing
from raccer.simulate.episodes import EpisodeRecord, playing
from raccer.storage.disk import save_or_rescue, write_bytes
from raccer.text import reviews as words
from raccer.text.wording import short_percent

LISTED = 100
USUAL_COUNT = 20

T = TypeVar("T")


@options.command()
def episodes(
    *,
    subject: options.Subject,
    seeds: options.Seeds,
    out: Annotated[
        Path | None, Option(help="A CSV file for each one's seed, steps, return and ending.")
    ] = None,
    workers: options.Workers,
) -> None:
    """Play many episodes, 20 unless told, and list them worst first."""
    chosen = seeds.read() or range(USUAL_COUNT)
    options.check_out(out)
    world, agent = subject.load()
    with Pool((world, agent), workers.jobs, workers.scheduler) as pool:
        played, broken = _apart(with_progress(playing_many(pool, chosen)))
    if played and out is not None:  # Before printing, which ends the program if a pipe closes.
        save_or_rescue(out, lambda path: write_episodes(path, played))
        say(f"Saved {counted(len(played), 'episode')} in {out}")
    if played:
        _show_episodes(world, played)
    _raise_for(broken)


def _show_episodes(world: World, played: Sequence[EpisodeRecord]) -> None:
    worst = worst_first(world, played)[:LISTED]
    show_table([["Seed", "Steps", "Return", "Ending"], *([*_cells(e), e.ending] for e in worst)])
    if len(played) > LISTED:
        show(f"These are the worst {LISTED}.")
    totals = [each.total for each in played]
    mean, median = (words.number(of(totals)) for of in (statistics.fmean, statistics.median))
    show(f"\n{words.tally(played)}. Mean return {mean}, median {median}.")
    say(f"To review the worst: raccer review --world … --agent … --episode {worst[0].seed}")


def _cells(episode: EpisodeRecord) -> list[str]:
    return [str(episode.seed), str(episode.steps), words.number(episode.total)]


def _apart(answers: Sequence[T | Broken]) -> tuple[list[T], list[Broken]]:
    broken = [each for each in answers if isinstance(each, Broken)]
    return [each for each in answers if not isinstance(each, Broken)], broken


def _raise_for(broken: Sequence[Broken]) -> None:
    if broken:
        seeds = [str(each.seed) for each in broken[:10]]
        seeds += [f"{len(broken) - 10:,} more"] * (len(broken) > 10)
        left_out = f"Seed {seeds[0]} is" if len(broken) == 1 else f"Seeds {in_words(seeds)} are"
        raise InputError(f"{left_out} left out. {broken[0].error}")


@options.command("max_actions", "simulations", "seed", "seconds")
def review(
    *,
    subject: options.Subject,
    episode: Annotated[
        int | None, Option(metavar="SEED", min=0, help="Review the episode of this seed.")
    ] = None,
    seeds: options.Seeds,
    step: Annotated[
        int | None, Option(min=0, help="In a game: review the first loss from this step on.")
    ] = None,
    state: Annotated[
        str | None, Option(help="Begin in this state, with the seed for the draws.")
    ] = None,
    actions: Annotated[
        str | None, Option(metavar='"A A …"', help="Play these first, by name or index.")
    ] = None,
    goal: Annotated[
        str | None,
        Option(help="An ending, return>=R, return>R, lasts>=STEP or plays=ACTION@STEP."),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print a document for the explorer, a line for each review.")
    ] = False,
    out: Annotated[
        Path | None,
        Option(help="A table (.csv), the documents (.jsonl), or the rescues' steps (.npz)."),
    ] = None,
    workers: options.Workers,
    settings: Settings,
) -> None:
    """Find what would have saved an episode, or each failure among many."""
    chosen = seeds.read()
    if (episode is None) == (chosen is None):
        raise InputError("Give one of --episode SEED, --count N and --seeds A-B.")
    if chosen is not None and (state, actions, step) != (None, None, None):
        raise InputError("--state, --actions and --step go with --episode, not with many.")
    if chosen is None and workers != options.Workers():
        say("One episode is reviewed in one process. --jobs and --scheduler go with --count.")
    options.check_out(out, ".csv", ".jsonl", ".npz")
    reviews, broken = list[Review](), list[Broken]()

    def keep(finished: Review) -> None:
        reviews.append(finished)
        if as_json:
            # With a file to write, the work goes on if a pipe closes.
            with suppress(*[BrokenPipeError] * (out is not None)):
                show(finished.to_json())

    world = subject.load_world()
    aim = given_goal(world, goal)
    start = None if state is None else world.read_state(state)
    given = read_actions(world, actions or "")
    if step is not None and not world.setback:
        raise InputError(f"--step picks a lost life or point, and {world.name} has none.")
    agent = subject.load_agent(world)
    try:
        if chosen is not None:
            with Pool((world, agent), workers.jobs, workers.scheduler) as pool:
                played, broken = _apart(with_progress(playing_many(pool, chosen)))
                broken += _review_all(pool, failures(world, played, aim), aim, settings, keep)
        else:
            until = (step or 0) if aim is None or isinstance(aim, Lasts) else None
            seed = episode or 0
            job = playing(
                world, agent, seed, start, given, to_setback_from=until, keep_states=False
            )
            keep(with_progress(reviewing(world, agent, with_progress(job), aim, settings)))
    except BaseException:
        if out is not None and reviews:
            _save(out, world, reviews)
        raise
    if out is not None:
        _save(out, world, reviews)
    if not as_json and chosen is None:
        show(words.review_text(reviews[0]))
    elif not as_json and played:
        _show_many(played, reviews, None if aim else Failing.of(world, played), bool(broken))
    _raise_for(broken)


def _review_all(
    pool: Players,
    failed: Sequence[EpisodeRecord],
    goal: Goal | None,
    settings: Settings,
    keep: Callable[[Review], None],
) -> list[Broken]:
    """Each is kept as soon as it and those before it are done, so that the order is the seeds'."""
    waiting, done = [each.seed for each in reversed(failed)], dict[int, Review | Broken]()

    def hand_over(seed: int) -> None:
        if isinstance(each := done.pop(seed, None), Review) and each.status != "already":
            keep(each)

    def note(progress: Progress) -> Progress:
        if isinstance(each := progress.detail, Review | Broken):
            done[each.episode.seed if isinstance(each, Review) else each.seed] = each
        while waiting and waiting[-1] in done:
            hand_over(waiting.pop())
        return progress

    try:
        return _apart(with_progress(relayed(reviewing_many(pool, failed, goal, settings), note)))[1]
    finally:
        for seed in sorted(done):
            hand_over(seed)


def _save(out: Path, world: World, reviews: Sequence[Review]) -> None:
    def write(path: Path) -> None:
        match out.suffix.lower():
            case ".csv":
                write_reviews(path, reviews)
            case ".npz":
                write_rescued_steps(path, world, reviews)
            case _:
                lines = (f"{each.to_json(path.parent)}\n" for each in reviews)
                write_bytes(path, "".join(lines).encode())

    save_or_rescue(out, write)
    say(f"Saved {counted(len(reviews), 'review')} in {out}")
    if out.suffix.lower() == ".npz":
        say("Training on rescues can trade one failure for another. Check with raccer compare.")


def _show_many(
    played: Sequence[EpisodeRecord], reviews: Sequence[Review], failing: Failing | None, gaps: bool
) -> None:
    show(f"{words.tally(played)}.")
    if failing is not None and failing.bar is not None:
        which = "the worst by return are" if failing.has_rate else "their returns tie, so all are"
        show(f"No ending is known to be good here, and {which} reviewed.")
    elif not reviews and not gaps:
        show("None of them failed." if failing else "None of them misses the goal.")
    if not reviews:
        return
    show("")
    header = ["Seed", "Steps", "Return", "Surest rescue", "Returns", "With", "Without", "Verdict"]
    show_table([header, *map(_row, reviews)])
    if stuck := sum(each.stuck_from is not None for each in reviews):
        show(f"\nIt was stuck in {stuck:,} of these.")
    if stopped := sum(not each.complete for each in reviews):
        show(f"\n--seconds stopped {counted(stopped, 'review')}, whose results may not repeat.")
    say("To find what these failures share: raccer diagnose --world … --agent …")


def _row(review: Review) -> list[str]:
    cells = _cells(review.episode)
    if not review.rescues:
        return [*cells, review.status]
    rescue = review.rescues[0]
    chances = [c if c is None else short_percent(c) for c in (rescue.chance, rescue.chance_without)]
    cells += [words.changes_label(review.choices, rescue.changes), words.number(rescue.total)]
    if words.gains_nothing(rescue):
        cells[-2:] = ["only luck", ""]
    return [*cells, *(cell or "" for cell in chances), words.verdict_word(rescue)]
