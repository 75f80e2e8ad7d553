"""A question worth asking, where the user has named no target, or not even a state."""

from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.choices import Action, Actions, Choices, Parts, Pushes
from raccer.core.goals import read_target
from raccer.core.jobs import Job, Progress
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.simulate.branches import Branch, Simulator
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
CLEAR_MOVE = 0.4
"""Of half its range: how far a continuous dimension must move, to be worth a question."""


class FirstQuestion(NamedTuple):
    state: State
    target: int | str
    origin: Origin


class _Path(NamedTuple):
    steps: range
    target: int | str
    """What the agent first plays after these steps."""


def finding_target(world: World, agent: Agent, state: State) -> Job[int | str]:
    """The agent's next choice after its own, but for those that are known to have no answer."""
    choices = Simulator(world, agent).choices
    [own], [scores], _ = agent.decisions(world, [state])
    if isinstance(choices, Actions):
        ranked = (-scores).argsort(kind="stable").tolist()
        graph = yield from state_graph(world, agent, state)
        limit = Settings().max_actions
        hopeless = impossible_targets(graph, world, state, limit) if graph else {}
        return int(min(ranked[1:], key=hopeless.__contains__, default=ranked[0]))
    return next_target(choices, own, scores) or f"{choices.parts[0]}=0"


def next_target(choices: Parts | Pushes, own: Action, scores: Floats) -> int | str | None:
    """For the best scored of the choices that clearly change the agent's own action."""
    others = (choices.action(choice, own) for choice in (-scores).argsort(kind="stable").tolist())
    return next(filter(None, (target_between(choices, own, other) for other in others)), None)


def finding_question(world: World, agent: Agent) -> Job[FirstQuestion]:
    """A step of the agent's own play, and an action that it plays soon after: it has an answer.

    If the agent is never seen to change its action, the question is about its first state.
    """
    simulator, deadline = Simulator(world, agent), perf_counter() + SECONDS
    for seed in range(EPISODES):
        moments: list[Branch] = []
        for branch in simulator.to_the_end([simulator.start(seed)]):
            moments.append(branch.fork())
            yield Progress("Finding a question", len(moments), STEPS)
            if len(moments) == STEPS or perf_counter() > deadline:
                break
        actions = [moment.decision.action for moment in moments]
        if paths := _paths_to_a_change(simulator.choices, actions):
            path = paths[0] if world.deterministic else (yield from _surest(moments, paths))
            first = path.steps.start
            return FirstQuestion(moments[first].state, path.target, Origin(seed, first))
        if perf_counter() > deadline:
            break
    state = simulator.start(0).state
    return FirstQuestion(state, (yield from finding_target(world, agent, state)), Origin(0, 0))


def target_between(
    choices: Choices, own: Action, other: Action, least_move: float = CLEAR_MOVE
) -> int | str | None:
    """A target that the other action meets and its own does not, if they clearly differ."""
    if isinstance(own, int) or isinstance(other, int) or isinstance(choices, Actions):
        return other if isinstance(other, int) and other != own else None
    moves = np.abs(np.subtract(other, own))
    if isinstance(choices, Parts):
        part = int(moves.argmax())
        return f"{choices.parts[part]}={other[part]}" if moves[part] else None
    part = int((moves / choices.half_ranges).argmax())
    if moves[part] < least_move * choices.half_ranges[part]:
        return None
    digits = -int(np.floor(np.log10(moves[part] / 2)))
    between = round((own[part] + other[part]) / 2, digits)
    return f"{choices.parts[part]}{'>' if other[part] > own[part] else '<'}{between:zg}"


def _paths_to_a_change(choices: Choices, actions: Sequence[Action]) -> list[_Path]:
    """The longest first, then those near the middle."""
    paths = []
    for length in range(1, LONGEST_PATH + 1):
        for stop in range(length, len(actions)):
            before = actions[stop - length : stop]
            target = target_between(choices, before[0], actions[stop])
            if target is not None and not read_target(choices, target).met(before).any():
                paths.append(_Path(range(stop - length, stop), target))
    return sorted(paths, key=lambda p: (-len(p.steps), abs(2 * p.steps.start - len(actions))))


def _surest(moments: Sequence[Branch], paths: Sequence[_Path]) -> Job[_Path]:
    """The first path that leads to its target under other luck, or the one that most does."""
    deadline, successes = perf_counter() + SECONDS, {}
    for path in paths:
        successes[path] = 0
        for luck in range(OTHER_LUCKS):
            branch = moments[path.steps.start].fork(luck)
            for step in path.steps:
                if not branch.rollout.ending:
                    branch.play(moments[step].decision.action)
            target = read_target(branch.simulator.choices, path.target)
            if branch.rollout.ending or not target.met([branch.decision.action])[0]:
                break
            successes[path] += 1
            yield Progress("Trying it under other luck", luck, OTHER_LUCKS)
        if successes[path] == OTHER_LUCKS or perf_counter() > deadline:
            break
    return max(successes, key=successes.__getitem__)
