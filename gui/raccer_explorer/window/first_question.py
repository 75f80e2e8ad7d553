"""A question worth opening with, for a user who has brought an agent and named no state."""

from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress
from raccer.core.rollouts import Rollout
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.simulate.graph_cache import state_graph
from raccer.whynot.judging import impossible_targets
from raccer_explorer.shell.selection import Origin

SECONDS = 4.0
EPISODES = 10
STEPS = 40
"""An early step, since a world that is restored by replay is slower in each later one."""
LONGEST_PATH = 3
"""Steps from the question to its answer: enough to be a path, and soon found."""
OTHER_LUCKS = 5


class FirstQuestion(NamedTuple):
    state: State
    target: int
    origin: Origin


def finding_target(world: World, agent: Agent, state: State) -> Job[int]:
    """The agent's next choice after its own, but for those that are known to have no answer."""
    own, *others = (-agent.scores(world, [state])[0]).argsort(kind="stable").tolist()
    graph = yield from state_graph(world, agent, state)
    hopeless = impossible_targets(graph, world, state, Settings().max_actions) if graph else {}
    return int(min(others, key=hopeless.__contains__, default=own))


def finding_question(world: World, agent: Agent) -> Job[FirstQuestion]:
    """A step of the agent's own play, and an action that it plays soon after: it has an answer.

    If the agent is never seen to change its action, the question is about its first state.
    """
    deadline = perf_counter() + SECONDS
    for seed in range(EPISODES):
        rollout = world.rollout(seed)
        moments: list[Rollout] = []
        actions: list[int] = []
        while not rollout.ending and len(actions) < STEPS and perf_counter() < deadline:
            moments.append(rollout.fork())
            actions.append(_greedy(agent, rollout))
            rollout.step(actions[-1])
            yield Progress("Finding a question", len(actions), STEPS)
        if paths := _paths_to_a_change(actions):
            surest = paths[0]
            if not world.deterministic:
                surest = yield from _surest(agent, moments, actions, paths)
            state, target = moments[surest.start].state, actions[surest.stop]
            return FirstQuestion(state, target, Origin(seed, surest.start))
        if perf_counter() > deadline:
            break
    state = world.rollout(0).state
    return FirstQuestion(state, (yield from finding_target(world, agent, state)), Origin(0, 0))


def _greedy(agent: Agent, rollout: Rollout) -> int:
    return int(agent.scores_in([rollout])[0].argmax())


def _paths_to_a_change(actions: Sequence[int]) -> list[range]:
    """Runs of one action that end in another: the longest first, then those near the middle."""
    paths = [
        range(stop - length, stop)
        for length in range(1, LONGEST_PATH + 1)
        for stop in range(length, len(actions))
        if len(set(actions[stop - length : stop])) == 1 and actions[stop] != actions[stop - 1]
    ]
    return sorted(paths, key=lambda path: (-len(path), abs(2 * path.start - len(actions))))


def _surest(
    agent: Agent, moments: Sequence[Rollout], actions: Sequence[int], paths: Sequence[range]
) -> Job[range]:
    """The first path that leads to the same action under other luck, or the one that most does."""
    deadline, successes = perf_counter() + SECONDS, {}
    for path in paths:
        successes[path] = 0
        for luck in range(OTHER_LUCKS):
            rollout = moments[path.start].fork(luck)
            for step in path:
                if not rollout.ending:
                    rollout.step(actions[step])
            if rollout.ending or _greedy(agent, rollout) != actions[path.stop]:
                break
            successes[path] += 1
            yield Progress("Trying it under other luck", luck, OTHER_LUCKS)
        if successes[path] == OTHER_LUCKS or perf_counter() > deadline:
            break
    return max(successes, key=successes.__getitem__)
