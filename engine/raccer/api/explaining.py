"""One question, answered by one method or several."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from raccer.api.locating import state_in_episode
from raccer.api.models import model_for
from raccer.core.agent import Agent, softmax
from raccer.core.choices import Actions
from raccer.core.errors import InputError
from raccer.core.jobs import Job, finish, timed
from raccer.core.settings import Settings
from raccer.core.world import EpisodeState, World, observed_numbers
from raccer.documents.explanations import Explanation
from raccer.documents.questions import AgentName, WorldName
from raccer.documents.results import Result, plain_numbers
from raccer.storage.weights import Weights
from raccer.whynot.methods import own
from raccer.whynot.problem import Problem, stored_target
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
        state: The state's numbers, or text that the world reads, such as a board. One of an
            episode's `states` has only the time that is left, and brings the agent's memory.
        target: The action to ask about, by name or index. Where an action has parts, a condition
            on one, such as "main>0.5".
        methods: One or several of "raccer", "exact", "beam", "ganterfactual", "prototype", an
            installed plug-in's name, "FILE.py:function", or a function
            `(world, agent, state, target, settings)` that returns actions, `At(state)` or None.
        settings: How to search. By default, as in the paper.

    Returns:
        An `Explanation`, with one `Result` for each method, in the order given.
    """
    problem = _problem(world, agent, state, target, settings)
    explanation = finish(explaining(problem, find_methods(methods)))
    vars(explanation)["live"] = world, agent  # For its figure in a notebook.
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
    if isinstance(state, EpisodeState):
        fact = EpisodeState(fact, **vars(state))
    return Problem(world, agent, fact, stored_target(world, target), settings or Settings())


def asking_again(world: World, agent: Agent, explanation: Explanation) -> Job[Problem]:
    """A stored question. An agent with a memory plays its episode again, up to that step."""
    state = explanation.fact
    if agent.remembers and isinstance(state, EpisodeState):
        state = yield from state_in_episode(world, agent, state.seed, state.step)
        if len(state) != len(explanation.state) or not np.allclose(state, explanation.state):
            raise InputError(
                f"{agent.name} does not come to this state in the episode of seed "
                f"{explanation.episode}, so what it remembered there is not known."
            )
    return Problem(world, agent, state, explanation.target, explanation.settings)


def explaining(problem: Problem, methods: Iterable[GivenMethod]) -> Job[Explanation]:
    results = []
    for method in methods:
        results.append((yield from answering(problem, method)))
    return explanation_of(problem, results)


def answering(
    problem: Problem, given: GivenMethod, watched: bool = False, model: Weights | None = None
) -> Job[Result]:
    """One method's result. Its seconds are those of the search alone, without pauses."""
    method, world = find_method(given), problem.world
    if problem.goal.met([problem.agent.action(world, problem.state)])[0]:
        note = f"The agent already plays {problem.target_name} here."
        return Result(method=method.name, status="already", note=note)
    if reason := method.unsupported(world, problem.agent):
        return Result(method=method.name, status="unsupported", note=reason)
    if not problem.longest:
        note = "This is the episode's last step, so the agent never chooses again."
        return Result(method=method.name, status="impossible", proved=True, note=note)
    yield from problem.settling_temperature()
    if method.learned and model is None:
        model = yield from model_for(method.name, world, problem.agent)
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
    world, agent, state, choices = problem.world, problem.agent, problem.state, problem.choices
    [action], [scores], _ = agent.decisions(world, [state])
    return Explanation(
        world=WorldName.of(world),
        agent=AgentName.of(agent),
        action_names=choices.names,
        state=plain_numbers(state),
        observation=observed_numbers(world, state),
        policy=tuple(softmax(scores / problem.temperature).tolist()),
        target=problem.target,
        settings=problem.settings_in_use,
        results=tuple(results),
        episode=state.seed if isinstance(state, EpisodeState) else None,
        step=state.step if isinstance(state, EpisodeState) else None,
        parts=None if isinstance(choices, Actions) else choices,
        own_action=action if isinstance(action, tuple) else None,
    )
