"""Every "why not?" of many states, in this process, in several, or on a cluster."""

import pickle
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from functools import lru_cache, partial
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from raccer.api.explaining import answering
from raccer.api.models import model_for, model_path, stored_model
from raccer.batch.executors import (
    MAX_JOBS,
    StartWorkers,
    dask_cluster,
    distribute,
    local_processes,
)
from raccer.batch.sampling import sample_states
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Events, Job, Progress, finish
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.documents.results import Result, plain_numbers
from raccer.documents.rows import Evaluation, Ledger, Question, Row, RowFile
from raccer.documents.states import read_states
from raccer.storage.disk import make_folder
from raccer.storage.weights import Weights, write_weights
from raccer.whynot.problem import Problem
from raccer.whynot.registry import METHODS, GivenMethod, Method, find_methods

LABEL = "Answering"

Answers = Generator[Sequence[tuple[Question, Result]], None, None]
"""Yields often, with whatever has finished since."""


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
    jobs: int = 1,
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
        jobs: How many local processes to use.
        scheduler: The address of a Dask scheduler, in place of `jobs`.

    Returns:
        A list of rows, each with a `state`, a `target` and a `result`. Its method `records` gives
        flat columns for `pandas.DataFrame`.
    """
    settings = settings or Settings()
    if isinstance(states, int | np.integer):
        chosen = sample_states(world, agent, int(states), settings.seed)
    elif isinstance(states, str | PathLike):
        chosen = read_states(Path(states), world)
    else:
        chosen = [plain_numbers(world.read_state(state)) for state in states]
    path = None if out is None else Path(out)
    job = evaluating(world, agent, chosen, find_methods(methods), settings, path, jobs, scheduler)
    return Evaluation(finish(job), world.action_names)


def evaluating(
    world: World,
    agent: Agent,
    states: Sequence[State],
    methods: Sequence[GivenMethod],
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
    found = find_methods(methods)
    questions = yield from _questions(world, agent, states, [method.name for method in found])
    context = yield from _prepared(world, agent, found, settings)
    if file is not None:
        checksums = {method.name: method.checksum() for method in found if method.checksum()}
        checksums |= {name: model.checksum() for name, model in context.models.items()}
        file.use_versions(checksums, earlier)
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
    world: World, agent: Agent, methods: Sequence[Method], settings: Settings
) -> Job[Context]:
    models: dict[str, Weights] = {}
    untrained: dict[str, str] = {}
    for method in methods:
        if method.learned and not method.unsupported(world):
            try:
                models[method.name] = yield from model_for(method.name, world, agent)
            except Exception as error:
                untrained[method.name] = f"Its model cannot be trained. {described(error)}"
    own = {method.name: method for method in methods if method.name not in METHODS}
    return Context(world, agent, settings, models, untrained, own)


def _answers_here(context: Context, questions: Sequence[Question]) -> Answers:
    for question in questions:
        events = Events(attempting(context, question))
        for _ in events:
            yield ()
        yield [(question, events.result)]


def _answers_from_workers(
    context: Context, questions: Sequence[Question], jobs: int, scheduler: str | None
) -> Answers:
    try:
        pickled = cloudpickle.dumps(context)
    except Exception as error:
        raise InputError(
            f"This world, agent or method cannot be sent to a worker ({error}). Use one job."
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


def attempting(context: Context, question: Question) -> Job[Result]:
    """A failure is a result too."""
    state, target, method = question
    if method in context.untrained:
        return Result(method=method, status="error", note=context.untrained[method])
    problem = Problem(context.world, context.agent, state, target, context.settings)
    try:
        return (yield from answering(problem, context.own_methods.get(method, method)))
    except Exception as error:
        return Result(method=method, status="error", note=described(error))


def described(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"[:500]


def answer_in_worker(pickled_context: bytes, questions: list[Question]) -> list[Result]:
    context = _unpacked(pickled_context)
    return [finish(attempting(context, question)) for question in questions]


@lru_cache(maxsize=1)
def _unpacked(pickled_context: bytes) -> Context:
    """Once for each worker, because state graphs are cached by their world and agent objects."""
    threadpool_limits(1)
    context: Context = pickle.loads(pickled_context)
    for method, weights in context.models.items():
        # A worker on another machine has a data folder of its own.
        stored = stored_model(method, context.world, context.agent)
        if stored is None or stored.checksum() != weights.checksum():
            path = model_path(method, context.world, context.agent)
            make_folder(path.parent)
            write_weights(path, weights)
    return context
