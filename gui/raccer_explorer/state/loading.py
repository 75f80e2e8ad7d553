"""Choosing a world, an agent and a first question. All of it belongs in a job."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from raccer.agents import agent_names, read_agent
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.world import State, World
from raccer.worlds import load_world
from raccer_explorer.drawing.states import presenter_of
from raccer_explorer.state.stage import Origin

Selection = tuple[World, Agent | None, State]

EXAMPLE_STATE = "....D/..W../A.W../..W../..T.."
EXAMPLE_TARGET = "SHOOT"
"""Its answer is short but risky, so every part of the window has something to show."""

COMMON_WORLDS = (
    "FrozenLake-v1",
    "CliffWalking-v1",
    "Taxi-v4",
    "Blackjack-v1",
    "CartPole-v1",
    "MountainCar-v0",
    "Acrobot-v1",
    "LunarLander-v3",
    "highway-fast-v0",
)

QUESTION_SECONDS = 4.0
QUESTION_EPISODES = 10
QUESTION_STEPS = 40
"""An early step, since a world that is restored by replay is slower in each later one."""
BEST_DISTANCE = 3
"""Steps from a first question to its answer: enough to be a path, and soon found."""


class FirstQuestion(NamedTuple):
    state: State
    target: int
    origin: Origin


def first_state(world: World) -> State:
    return world.start(np.random.default_rng(1))


def first_fitting_agent(world: World, earlier: Agent | None = None) -> Agent | None:
    if earlier is not None and earlier.source:
        with suppress(InputError):
            return read_agent(earlier.source, world, earlier.arguments)
    for name in agent_names(world):
        with suppress(InputError):
            return read_agent(name, world, {})
    return None


def ready(world: World, agent: Agent | None, state: State) -> Selection:
    """With the state's picture loaded, so that the window lays itself out only once."""
    presenter_of(world).load(state)
    return world, agent, state


def selection_for(name: str, arguments: Mapping[str, Any], earlier: Selection) -> Selection:
    """A new world keeps the earlier agent and state if it is of the same kind and they fit."""
    world = load_world(name, **arguments)
    earlier_world, agent, state = earlier
    if world.name != earlier_world.name and not _same_named_actions(world, earlier_world):
        return ready(world, first_fitting_agent(world), first_state(world))
    try:
        state = world.read_state(state)
    except InputError:
        state = first_state(world)
    return ready(world, first_fitting_agent(world, agent), state)


def _same_named_actions(world: World, other: World) -> bool:
    return world.action_names == other.action_names and not world.action_names[0][-1:].isdigit()


def finding_question(world: World, agent: Agent) -> Job[FirstQuestion]:
    """A step of the agent's own play, and an action that it plays soon after: it has an answer.

    If the agent is never seen to change its action, it is a first state and the runner-up there.
    """
    deadline, fallback = perf_counter() + QUESTION_SECONDS, None
    for seed in range(QUESTION_EPISODES):
        rollout = world.rollout(seed)
        states: list[State] = []
        actions: list[int] = []
        while not rollout.ending and len(states) < QUESTION_STEPS:
            if fallback is not None and perf_counter() > deadline:
                break
            states.append(rollout.state)
            ranking = (-agent.scores_in([rollout])[0]).argsort(kind="stable").tolist()
            fallback = fallback or FirstQuestion(states[0], ranking[:2][-1], Origin(seed, 0))
            actions.append(ranking[0])
            rollout.step(ranking[0])
            yield Progress("Finding a question", len(states), QUESTION_STEPS)
        if (change := _best_change(actions)) is not None:
            step, target = change
            return FirstQuestion(states[step], target, Origin(seed, step))
        if perf_counter() > deadline:
            break
    assert fallback is not None
    return fallback


def _best_change(actions: Sequence[int]) -> tuple[int, int] | None:
    """A step shortly before the action changes, near the middle, and the action that follows."""
    choices, run_start = [], 0
    for change in range(1, len(actions)):
        if actions[change] != actions[change - 1]:
            step = max(run_start, change - BEST_DISTANCE)
            choices.append((step - change, abs(2 * step - len(actions)), step, actions[change]))
            run_start = change
    return min(choices)[2:] if choices else None
