"""One question, answered by one method or several."""

from collections.abc import Iterable, Sequence
from time import perf_counter

from msgspec.structs import replace

from raccer.api.methods import EXACT, GivenMethod, Method, find_method, find_methods
from raccer.api.models import model_for
from raccer.core.agent import Agent, softmax
from raccer.core.jobs import Job, finish
from raccer.core.results import Result
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.dynamics.problem import Problem
from raccer.formats.documents import Explanation
from raccer.formats.questions import AgentName, WorldName


def explain(
    world: World,
    agent: Agent,
    state: str | Sequence[float] | float,
    target: str | int,
    methods: str | Iterable[str] = "raccer",
    settings: Settings | None = None,
) -> Explanation:
    """Why does the agent not play `target` in `state`? Gives one result for each method."""
    problem = Problem(
        world, agent, world.read_state(state), world.read_action(target), settings or Settings()
    )
    return finish(explaining(problem, find_methods(methods)))


def explaining(problem: Problem, methods: Iterable[GivenMethod]) -> Job[Explanation]:
    results = []
    for method in methods:
        results.append((yield from answering(problem, method)))
    return explanation_of(problem, results)


def answering(problem: Problem, given: GivenMethod, watched: bool = False) -> Job[Result]:
    """One method's result. Its seconds leave out training, and the time that the job was paused."""
    method, world = find_method(given), problem.world
    if problem.agent.action(world, problem.state) == problem.target:
        note = f"The agent already plays {problem.target_name} here."
        return Result(method=method.name, status="already", note=note)
    if reason := method.unsupported(world):
        return Result(method=method.name, status="unsupported", note=reason)
    model = (yield from model_for(method.name, world, problem.agent)) if method.learned else None
    return (yield from _timed(method.search(problem, watched, model)))


def second_opinion_for(problem: Problem) -> Job[Method]:
    """The method that can say most about another method's answer to this problem."""
    yield from problem.graph()
    return EXACT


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


def explanation_of(problem: Problem, results: Iterable[Result]) -> Explanation:
    world, agent = problem.world, problem.agent
    return Explanation(
        world=WorldName.of(world),
        agent=AgentName.of(agent),
        action_names=world.action_names,
        state=problem.state,
        policy=tuple(
            softmax(agent.scores(world, [problem.state]) / problem.settings.temperature)[0].tolist()
        ),
        target=problem.target,
        settings=problem.settings,
        results=tuple(results),
    )
