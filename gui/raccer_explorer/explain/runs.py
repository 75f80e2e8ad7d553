"""Runs of a path, and random trials of the answer's."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress
from raccer.core.world import State, World
from raccer_explorer.explain.answers import Answer
from raccer_explorer.shell.jobs import Jobs

_trial_numbers = count()


class Run(NamedTuple):
    """A path to play in place of the answer."""

    actions: Sequence[int]
    path: Sequence[State]
    caption: str


class Attempt(NamedTuple):
    answer: Answer
    run: Run
    worked: bool


def start_trial(
    jobs: Jobs, world: World, agent: Agent, answer: Answer, report: Callable[[Attempt], object]
) -> None:
    """On a channel of its own, so that quick clicks all count."""
    jobs.start(f"trial {next(_trial_numbers)}", _trying(world, agent, answer), report)


def _trying(world: World, agent: Agent, answer: Answer) -> Job[Attempt]:
    rng, actions = np.random.default_rng(), answer.result.actions
    state, path = answer.question.state, []
    for done, action in enumerate(actions):
        yield Progress("Playing the path", done, len(actions))
        state, _, ended, _ = world.step(state, action, rng)
        path.append(state)
        if ended:
            return Attempt(answer, Run(actions, path, "✕ This time the episode ended."), False)
    played = agent.action(world, state)
    worked = played == answer.question.target
    caption = f"{'✓' if worked else '✕'} This time it plays {world.action_names[played]}."
    return Attempt(answer, Run(actions, path, caption), worked)
