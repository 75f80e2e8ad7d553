"""Every "why not?" of many states, in this process, in several, or on a cluster."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

import cloudpickle

from raccer.api.methods import METHODS, find_methods
from raccer.api.models import model_for
from raccer.api.questions import Context, answer_in_worker, attempting, described
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, finish
from raccer.core.results import Result
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.evaluation.executors import (
    MAX_JOBS,
    StartWorkers,
    dask_cluster,
    distribute,
    local_processes,
)
from raccer.evaluation.ledger import Ledger, Question
from raccer.evaluation.sampling import sample_states
from raccer.formats.rows import Row, RowFile
from raccer.formats.states import read_states
from raccer.storage.weights import Weights

LABEL = "Answering"

Answers = Generator[Sequence[tuple[Question, Result]], None, None]
"""Yields often, with whatever has finished since."""


def evaluate(
    world: World,
    agent: Agent,
    states: int | str | PathLike[str] | Iterable[Any],
    methods: str | Iterable[str] = "raccer",
    settings: Settings | None = None,
    *,
    out: str | PathLike[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> list[Row]:
    """Ask, in each state, about every action that the agent does not choose there.

    `states` is the states themselves, a CSV file of them, or how many to sample from play. Each row
    has a `state`, a `target` and a `result`. Rows go to the CSV file `out` as they finish, and a
    second call takes up where the first stopped.
    """
    settings = settings or Settings()
    if isinstance(states, int):
        chosen = sample_states(world, agent, states, settings.seed)
    elif isinstance(states, str | PathLike):
        chosen = read_states(Path(states), world)
    else:
        chosen = [world.read_state(state) for state in states]
    path = None if out is None else Path(out)
    names = [each.name for each in find_methods(methods)]
    return finish(evaluating(world, agent, chosen, names, settings, path, jobs, scheduler))


def evaluating(
    world: World,
    agent: Agent,
    states: Sequence[State],
    methods: Sequence[str],
    settings: Settings,
    out: Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Job[list[Row]]:
    """Each new row is the detail of one progress event. All are returned in the order asked."""
    if not 1 <= jobs <= MAX_JOBS or (scheduler is not None and jobs > 1):
        raise InputError(f"Give either a number of jobs from 1 to {MAX_JOBS}, or a scheduler.")
    file = None if out is None else RowFile(out, world, agent, settings)
    earlier = file.read() if file else []
    questions = yield from _questions(world, agent, states, methods)
    context = yield from _prepared(world, agent, methods, settings)
    if file is not None:
        file.use_models(context.models, earlier)
    ledger = Ledger(questions, file, earlier)
    pending = ledger.pending()
    if jobs == 1 and scheduler is None:
        answers = _answers_here(context, pending)
    else:
        answers = _answers_from_workers(context, pending, jobs, scheduler)
    done = len(questions) - len(pending)
    with closing(answers):
        for finished in answers:
            for question, result in finished:
                done += 1
                yield Progress(LABEL, done, len(questions), None, ledger.add(question, result))
            if not finished:
                yield Progress(LABEL, done, len(questions))
    return ledger.close()


def _questions(
    world: World, agent: Agent, states: Sequence[State], methods: Sequence[str]
) -> Job[list[Question]]:
    questions = []
    for done, state in enumerate(states):
        try:
            chosen = agent.action(world, state)
        except Exception:
            chosen = None  # Each of this state's rows then records the failure.
        targets = [action for action in range(len(world.action_names)) if action != chosen]
        questions += [Question(state, target, method) for target in targets for method in methods]
        yield Progress("Asking the agent", done, len(states))
    return questions


def _prepared(
    world: World, agent: Agent, methods: Sequence[str], settings: Settings
) -> Job[Context]:
    models: dict[str, Weights] = {}
    untrained: dict[str, str] = {}
    for method in methods:
        if METHODS[method].learned and not METHODS[method].unsupported(world):
            try:
                models[method] = yield from model_for(method, world, agent)
            except Exception as error:
                untrained[method] = f"Its model cannot be trained. {described(error)}"
    return Context(world, agent, settings, models, untrained)


def _answers_here(context: Context, questions: Sequence[Question]) -> Answers:
    for question in questions:
        job = attempting(context, question)
        try:
            while True:
                next(job)
                yield ()
        except StopIteration as stop:
            yield [(question, stop.value)]


def _answers_from_workers(
    context: Context, questions: Sequence[Question], jobs: int, scheduler: str | None
) -> Answers:
    try:
        pickled = cloudpickle.dumps(context)
    except Exception as error:
        raise InputError(
            f"This world or agent cannot be sent to a worker ({error}). Use one job."
        ) from error
    # A state's questions go to one worker, where they share its graph.
    batches = [list(batch) for _, batch in groupby(questions, lambda question: question.state)]
    start_workers: StartWorkers = partial(local_processes, min(jobs, len(batches)), pickled)
    if scheduler is not None:
        start_workers = partial(dask_cluster, scheduler, pickled)
    with closing(distribute(start_workers, answer_in_worker, batches)) as progress:
        for finished in progress:
            yield [(question, _as_result(question, answer)) for question, answer in finished]


def _as_result(question: Question, answer: Result | Exception) -> Result:
    if isinstance(answer, Result):
        return answer
    note = f"The worker stopped on this query. {described(answer)}"
    return Result(method=question.method, status="error", note=note)
