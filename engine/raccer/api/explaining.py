"""One question, answered by one method or several."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from raccer.api.models import model_for
from raccer.core.agent import Agent, softmax
from raccer.core.jobs import Job, finish, timed
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.documents.questions import AgentName, WorldName
from raccer.documents.results import Result, plain_numbers
from raccer.whynot.methods import own
from raccer.whynot.problem import Problem
from raccer.whynot.registry import BEAM, EXACT, GivenMethod, Method, find_method, find_methods
from raccer.whynot.tree import SearchTree


def explain(
    world: World,
    agent: Agent,
    state: str | Sequence[float] | float,
    target: str | int,
    methods: GivenMethod | Iterable[GivenMethod] = "raccer",
    settings: Settings | None = None,
) -> Explanation:
    """Ask why the agent does not play an action in a state.

    Args:
        world: From `load_world`, or your own `World`.
        agent: From `load_agent`.
        state: The state's numbers, or text that the world reads, such as a board.
        target: The action to ask about, by name or index.
        methods: One or several of "raccer", "exact", "beam", "ganterfactual", "prototype", an
            installed plug-in's name, "FILE.py:function", or a function
            `(world, agent, state, target, settings)` that returns actions, `At(state)` or None.
        settings: How to search. By default, as in the paper.

    Returns:
        An `Explanation`, with one `Result` for each method, in the order given.
    """
    problem = _problem(world, agent, state, target, settings)
    explanation = finish(explaining(problem, find_methods(methods)))
    vars(explanation)["live"] = world, agent
    return explanation


def score(
    world: World,
    agent: Agent,
    state: str | Sequence[float] | float,
    target: str | int,
    actions: own.Answer,
    settings: Settings | None = None,
) -> Result:
    """Score an answer of your own, as every method's answer is scored.

    Args:
        world: From `load_world`, or your own `World`.
        agent: From `load_agent`.
        state: The state that was asked about: its numbers, or text that the world reads.
        target: The action that was asked about, by name or index.
        actions: The path's actions, by name or index, or `At(state)` for a counterfactual state.
        settings: The weights, the fidelity and the other options that the scores depend on.

    Returns:
        A `Result` with the method "given". It is `valid` only if the answer can work.
    """
    problem = _problem(world, agent, state, target, settings)
    return finish(_timed(own.scoring(problem, "given", own.read_answer(problem, actions))))


def _problem(
    world: World,
    agent: Agent,
    state: str | Sequence[float] | float,
    target: str | int,
    settings: Settings | None,
) -> Problem:
    fact = plain_numbers(world.read_state(state))
    return Problem(world, agent, fact, world.read_action(target), settings or Settings())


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


def growing(problem: Problem, method: Method) -> Job[SearchTree | None]:
    """The method's whole search tree, if it grows one for this problem."""
    tree = None
    for progress in answering(problem, method, watched=True) if method.grows_tree else ():
        if isinstance(progress.detail, SearchTree):
            tree = progress.detail
        yield progress
    return tree


def second_opinion_for(problem: Problem) -> Job[Method]:
    """The method that can say most about another method's answer to this problem."""
    return EXACT if (yield from problem.graph()) else BEAM


def _timed(job: Job[Result]) -> Job[Result]:
    result, seconds = yield from timed(job)
    return replace(result, seconds=seconds)


def explanation_of(problem: Problem, results: Iterable[Result]) -> Explanation:
    world, agent = problem.world, problem.agent
    return Explanation(
        world=WorldName.of(world),
        agent=AgentName.of(agent),
        action_names=world.action_names,
        state=plain_numbers(problem.state),
        observation=world.observed_numbers(problem.state),
        policy=tuple(
            softmax(agent.scores(world, [problem.state]) / problem.settings.temperature)[0].tolist()
        ),
        target=problem.target,
        settings=problem.settings,
        results=tuple(results),
    )
