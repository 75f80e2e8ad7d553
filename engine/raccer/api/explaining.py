"""One question, answered by one method or several."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from time import perf_counter

from msgspec.structs import replace

from raccer.api.methods import METHODS, method_names, why_unavailable
from raccer.api.models import model_for
from raccer.files.documents import AgentName, Explanation, WorldName
from raccer.types.agent import Agent, softmax
from raccer.types.jobs import Job, finish
from raccer.types.results import Query, Result
from raccer.types.settings import Settings
from raccer.types.world import World


def explain(
    world: World,
    agent: Agent,
    state: str | Sequence[float] | float,
    target: str | int,
    methods: str | Iterable[str] = "raccer",
    settings: Settings | None = None,
) -> Explanation:
    """Why does the agent not play `target` in `state`? Gives one result for each method."""
    query = Query(
        world, agent, world.read_state(state), world.read_action(target), settings or Settings()
    )
    return finish(explaining(query, method_names(methods)))


def explaining(query: Query, methods: Iterable[str]) -> Job[Explanation]:
    results = []
    for method in methods:
        results.append((yield from answering(query, method)))
    return explanation_of(query, results)


def answering(query: Query, method: str, watched: bool = False) -> Job[Result]:
    """One method's result. Its seconds leave out training, and the time that the job was paused.

    A watched path search has its SearchTree as the detail of its progress.
    """
    if query.agent.action(query.world, query.state) == query.target:
        note = f"The agent already plays {query.target_name} here."
        return Result(method=method, status="already", note=note)
    if reason := why_unavailable(method, query.world):
        return Result(method=method, status="unsupported", note=reason)
    arguments: list[object] = [query]
    if METHODS[method].learned:
        arguments.append((yield from model_for(method, query.world, query.agent)))
    elif method == "exact":
        arguments.append(watched)
    return (yield from _timed(import_module(f"raccer.methods.{method}").search(*arguments)))


def _timed(job: Job[Result]) -> Job[Result]:
    seconds, resumed = 0.0, perf_counter()
    try:
        while True:
            progress = next(job)
            seconds += perf_counter() - resumed
            yield progress
            resumed = perf_counter()
    except StopIteration as stop:
        result: Result = stop.value
        return replace(result, seconds=seconds + perf_counter() - resumed)


def explanation_of(query: Query, results: Iterable[Result]) -> Explanation:
    world, agent = query.world, query.agent
    return Explanation(
        world=WorldName(world.name, dict(world.arguments)),
        agent=AgentName(agent.name, agent.source, agent.checksum),
        action_names=world.action_names,
        state=query.state,
        policy=tuple(softmax(agent.scores(world, [query.state]))[0].tolist()),
        target=query.target,
        settings=query.settings,
        results=tuple(results),
    )
