"""Every "why not?" of many states, in this process, in several, or on a cluster."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from raccer.api.explaining import answering
from raccer.api.models import model_for
from raccer.batch.many import Pool, check_workers
from raccer.batch.sampling import sampling_states
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, finish, relayed
from raccer.core.settings import AUTO, Settings
from raccer.core.world import State, World
from raccer.documents.results import Result, plain_numbers
from raccer.documents.rows import Evaluation, Ledger, Query, RowFile, temperature_of_rows
from raccer.documents.states import read_states
from raccer.storage.weights import Weights
from raccer.whynot.problem import Problem, finding_temperature, needs_plain_play
from raccer.whynot.registry import METHODS, GivenMethod, Method, find_methods

LABEL = "Answering"


Answered = tuple[Query, Result]


class Context(NamedTuple):
    """What all questions share."""

    world: World
    agent: Agent
    settings: Settings
    models: Mapping[str, Weights]
    untrained: Mapping[str, str]
    """Why a method has no model, so that no question tries to train it again."""
    own_methods: Mapping[str, Method]
    """By name, since a worker may have neither their files nor their entry points."""


def evaluate(
    world: World,
    agent: Agent,
    states: int | str | PathLike[str] | Iterable[Any],
    methods: GivenMethod | Iterable[GivenMethod] = "raccer",
    settings: Settings | None = None,
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Evaluation:
    """Ask, in each state, about every action that the agent does not choose there.

    Args:
        world: From `load_world`, or your own `World`.
        agent: From `load_agent`.
        states: The states themselves, a file of them, or how many to sample from play.
        methods: One or several, as `explain` takes them.
        settings: How to search. By default, as in the paper.
        out: A CSV file for the rows as they finish. A second call resumes it.
        jobs: How many local processes to use. By default every core, if there is enough work.
        scheduler: The address of a Dask scheduler, in place of `jobs`.

    Returns:
        A list of rows, each with a `state`, a `target` and a `result`. Its method `records` gives
        flat columns for `pandas.DataFrame`.
    """
    settings = settings or Settings()
    check_evaluable(world, agent)
    if isinstance(states, int | np.integer):
        chosen = finish(sampling_states(world, agent, int(states), settings.seed))
    elif isinstance(states, str | PathLike):
        chosen = read_states(Path(states), world)
    else:
        chosen = [plain_numbers(world.read_state(state)) for state in states]
    path = None if out is None else Path(out)
    job = evaluating(world, agent, chosen, find_methods(methods), settings, path, jobs, scheduler)
    return finish(job)


def check_evaluable(world: World, agent: Agent) -> None:
    if reason := needs_plain_play(world, agent):
        raise InputError(
            f"An evaluation asks about each action in bare states, but {reason}. Use explain, with "
            "a step of an episode."
        )


def evaluating(
    world: World,
    agent: Agent,
    states: Sequence[State],
    methods: Sequence[GivenMethod],
    settings: Settings,
    out: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Job[Evaluation]:
    """Each new row is the detail of one progress event. All are returned in the order asked."""
    check_workers(jobs, scheduler)
    check_evaluable(world, agent)
    if settings.temperature == AUTO:
        # A slow world's figure varies a little, so a run that is resumed keeps its own.
        earlier_one = None if out is None else temperature_of_rows(out)
        found_one = yield from finding_temperature(world, agent, settings)
        is_near = earlier_one is not None and found_one < 1 and 0.5 < earlier_one / found_one < 2
        settings = replace(settings, temperature=earlier_one if is_near else found_one)
    file = None if out is None else RowFile(out, world, agent, settings)
    earlier = file.read() if file else []
    found = find_methods(methods)
    questions = yield from _questions(world, agent, states, [method.name for method in found])
    context = yield from _prepared(world, agent, found, settings)
    if file is not None:
        checksums = {method.name: method.checksum() for method in found if method.checksum()}
        checksums |= {name: model.checksum() for name, model in context.models.items()}
        file.use_versions(checksums, earlier)
    ledger = Ledger(questions, file, earlier)
    pending = ledger.pending()
    done = len(questions) - len(pending)

    def with_row(progress: Progress) -> Progress:
        row = None if progress.detail is None else ledger.add(*cast(Answered, progress.detail))
        return Progress(LABEL, done + progress.done, len(questions), None, row)

    def lost(query: Query, error: Exception) -> Answered:
        note = f"The worker stopped on this query. {_described(error)}"
        return query, Result(method=query.method, status="error", note=note)

    # A state's queries go to one worker, where they share its graph.
    batch = max(1, (len(world.action_names) - 1) * len(found))
    with Pool(context, jobs, scheduler) as pool:
        yield from relayed(pool.each(LABEL, _attempting, pending, batch, lost), with_row)
    return Evaluation(ledger.close(), world.action_names, float(settings.temperature))


def _questions(
    world: World, agent: Agent, states: Sequence[State], methods: Sequence[str]
) -> Job[list[Query]]:
    questions = []
    for done, state in enumerate(states):
        try:
            chosen = agent.action(world, state)
        except Exception:
            chosen = None  # Each of this state's rows then records the failure.
        targets = [action for action in range(len(world.action_names)) if action != chosen]
        questions += [Query(state, target, method) for target in targets for method in methods]
        yield Progress("Asking the agent", done, len(states))
    return questions


def _prepared(
    world: World, agent: Agent, methods: Sequence[Method], settings: Settings
) -> Job[Context]:
    models: dict[str, Weights] = {}
    untrained: dict[str, str] = {}
    for method in methods:
        if method.learned and not method.unsupported(world, agent):
            try:
                models[method.name] = yield from model_for(method.name, world, agent)
            except Exception as error:
                untrained[method.name] = f"Its model cannot be trained. {_described(error)}"
    own = {method.name: method for method in methods if method.name not in METHODS}
    return Context(world, agent, settings, models, untrained, own)


def _attempting(context: Context, query: Query) -> Job[Answered]:
    """A failure is a result too."""
    state, target, method = query
    if method in context.untrained:
        return query, Result(method=method, status="error", note=context.untrained[method])
    problem = Problem(context.world, context.agent, state, target, context.settings)
    given, model = context.own_methods.get(method, method), context.models.get(method)
    try:
        return query, (yield from answering(problem, given, model=model))
    except Exception as error:
        return query, Result(method=method, status="error", note=_described(error))


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"[:500]
