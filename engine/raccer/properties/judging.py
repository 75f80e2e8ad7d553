"""From a sequence or a state to a Result with all eight metrics."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from raccer.properties.graph import state_graph
from raccer.properties.routes import shortest_sequence
from raccer.properties.scoring import ExactScorer, Scorer
from raccer.properties.space import ENDED
from raccer.types.jobs import finish
from raccer.types.results import Alternative, Ending, Query, Result
from raccer.types.tree import Actions, Terms
from raccer.types.world import State, World

ENDINGS = 5


def proximity(world: World, before: State, after: State) -> float | None:
    if world.feature_ranges is None:
        return None
    distances = np.abs(world.features(before) - world.features(after)) / world.feature_ranges
    return float(1 - distances.mean())


def judge_state(query: Query, method: str, state: State) -> Result:
    """The result of a method that gives a state but no way to get there."""
    result = _state_metrics(query, method, state)
    if not result.valid:
        return _with_worst_terms(
            query, result, f"The agent does not play {query.target_name} here."
        )
    graph = finish(state_graph(query.world, query.agent, query.state))
    if graph is None:
        return replace(result, note="This world's states cannot be listed to look for a path.")
    scorer = ExactScorer(query, graph)
    limit = query.settings.max_actions
    end = graph.numbers.get(state)
    actions = shortest_sequence(graph, scorer, end, limit) if end is not None else None
    if end is None or actions is None:
        return _with_worst_terms(query, result, f"No path within {limit} actions leads here.")
    route = graph.likeliest_route(scorer.start, actions, end)
    return judge_sequences(query, method, scorer, {actions: [graph.states[n] for n in route]})


def judge_sequences(
    query: Query, method: str, scorer: Scorer, paths: Mapping[Actions, Sequence[State]]
) -> Result:
    """The result whose answer is the first of `paths`. The others are its alternatives."""
    answers = [
        Alternative(actions=actions, path=tuple(path), **scorer.terms(actions)._asdict())
        for actions, path in paths.items()
    ]
    best = answers[0]
    return replace(
        _state_metrics(query, method, best.path[-1]),
        actions=best.actions,
        path=best.path,
        **scorer.terms(best.actions)._asdict(),
        endings=_endings(scorer, best.actions),
        alternatives=tuple(answers[1:]),
    )


def _state_metrics(query: Query, method: str, state: State) -> Result:
    world = query.world
    changed = world.features(query.state) != world.features(state)
    return Result(
        method=method,
        status="found",
        counterfactual=state,
        valid=query.agent.action(world, state) == query.target,
        realistic=world.realistic(state),
        proximity=proximity(world, query.state, state),
        sparsity=float(changed.mean()) if len(changed) else None,
    )


def _with_worst_terms(query: Query, result: Result, note: str) -> Result:
    return replace(result, note=note, **Terms(1.0, 1.0, 1.0, sum(query.settings.weights))._asdict())


def _endings(scorer: Scorer, actions: Actions) -> tuple[Ending, ...]:
    chances, space = scorer.end_chances(actions).round(12), scorer.space
    return tuple(
        Ending(float(chances[number]), space.states[number], int(space.greedy[number]))
        if number != ENDED
        else Ending(float(chances[number]), None, None)
        for number in np.argsort(-chances, kind="stable")[:ENDINGS].tolist()
        if chances[number] > 0
    )
