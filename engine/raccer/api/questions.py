"""One question of an evaluation, answered here or in a worker."""

import pickle
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from raccer.api.explaining import answering
from raccer.api.methods import Method
from raccer.api.models import model_path, stored_model
from raccer.batch.ledger import Question
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, finish
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.documents.results import Result
from raccer.storage.disk import make_folder
from raccer.storage.weights import Weights, write_weights
from raccer.whynot.problem import Problem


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
