"""From a sequence or a state to a Result with all eight metrics."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from raccer.core.board import BoardWorld
from raccer.core.english import counted
from raccer.core.jobs import finish
from raccer.core.world import State, World
from raccer.documents.results import Alternative, EndState, Result, plain_numbers
from raccer.simulate.graph import StateGraph
from raccer.simulate.space import ENDED
from raccer.whynot.problem import Problem
from raccer.whynot.scoring import ExactScorer, Scorer, shortest_sequence
from raccer.whynot.tree import Actions, Terms

ENDINGS = 5


def proximity(world: World, before: State, after: State) -> float | None:
    if world.feature_ranges is None:
        return None
    distances = np.abs(world.features(before) - world.features(after)) / world.feature_ranges
    return float(1 - distances.mean())


def is_drawable(world: World, state: State) -> bool:
    """Whether these numbers are a board of the world, realistic or not."""
    if not isinstance(world, BoardWorld) or world.categories is None:
        return False
    if len(state) != len(world.start(np.random.default_rng(0))):
        return False
    if any(number != int(number) or number < 0 for number in state):
        return False
    try:
        return bool((world.features(state) < world.categories).all())
    except (ValueError, IndexError, OverflowError):
        return False


def judge_state(problem: Problem, method: str, state: State) -> Result:
    """The result of a method that gives a state but no way to get there."""
    result = replace(state_metrics(problem, method, state), gives="state")
    if not result.valid:
        return _with_worst_terms(
            problem, result, f"The agent does not play {problem.target_name} here."
        )
    graph = finish(problem.graph())
    if graph is None:
        return replace(result, note="This world's states cannot be listed to look for a path.")
    scorer = ExactScorer(problem, graph)
    limit = problem.settings.max_actions
    end = graph.numbers.get(state)
    actions = shortest_sequence(graph, scorer, end, limit) if end is not None else None
    if end is None or actions is None:
        return _with_worst_terms(problem, result, f"No path within {limit} actions leads here.")
    route = graph.likeliest_route(scorer.start, actions, end)
    paths = {actions: [graph.states[n] for n in route]}
    return replace(judge_sequences(problem, method, scorer, paths), gives="state")


def judge_sequences(
    problem: Problem, method: str, scorer: Scorer, paths: Mapping[Actions, Sequence[State]]
) -> Result:
    """The result whose answer is the first of `paths`. The others are its alternatives."""
    answers = [
        Alternative(
            actions=actions, path=tuple(map(plain_numbers, path)), **scorer.terms(actions)._asdict()
        )
        for actions, path in paths.items()
    ]
    best = answers[0]
    return replace(
        state_metrics(problem, method, best.path[-1]),
        actions=best.actions,
        path=best.path,
        **scorer.terms(best.actions)._asdict(),
        endings=_endings(scorer, best.actions),
        alternatives=tuple(answers[1:]),
    )


def state_metrics(problem: Problem, method: str, state: State) -> Result:
    world = problem.world
    changed = world.features(problem.state) != world.features(state)
    return Result(
        method=method,
        status="found",
        counterfactual=plain_numbers(state),
        observation=world.observed_numbers(state),
        valid=bool(problem.is_goal(problem.agent.scores(world, [state]).argmax(axis=1))[0]),
        realistic=world.realistic(state),
        proximity=proximity(world, problem.state, state),
        sparsity=float(changed.mean()) if len(changed) else None,
    )


def _with_worst_terms(problem: Problem, result: Result, note: str) -> Result:
    return replace(
        result, note=note, **Terms(1.0, 1.0, 1.0, sum(problem.settings.weights))._asdict()
    )


def _endings(scorer: Scorer, actions: Actions) -> tuple[EndState, ...]:
    chances, space = scorer.end_chances(actions).round(12), scorer.space
    return tuple(
        EndState(
            float(chances[number]), plain_numbers(space.states[number]), int(space.greedy[number])
        )
        if number != ENDED
        else EndState(float(chances[number]), None, None)
        for number in np.argsort(-chances, kind="stable")[:ENDINGS].tolist()
        if chances[number] > 0
    )


def impossible_targets(
    graph: StateGraph, world: World, state: State, max_actions: int
) -> dict[int, str]:
    """The reason in words, for each action that no sequence from this state can lead to."""
    distances = graph.distances_from(graph.number(state))
    reasons = {}
    for target, name in enumerate(world.action_names):
        nearest = distances[graph.greedy == target].min(initial=np.inf)
        if np.isinf(nearest):
            reachable = counted(int(np.isfinite(distances).sum()), "state")
            reasons[target] = (
                f"The agent plays {name} in none of the {reachable} that it can reach from here."
            )
        elif nearest > max_actions:
            reasons[target] = (
                f"The nearest state where the agent plays {name} is {nearest:.0f} actions away, "
                f"and the limit is {max_actions}."
            )
    return reasons
