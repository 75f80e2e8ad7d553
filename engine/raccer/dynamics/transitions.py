"""Every state that can be reached from one, with the exact chance of each transition."""

import math
from array import array
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from raccer.core.arrays import Floats, Ints
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.world import Outcome, State, World
from raccer.dynamics.space import ENDED

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_STATES = 20_000
SUM_TOLERANCE = 1e-6


class TransitionTable(NamedTuple):
    """Many pairs of a state and an action have the same outcomes, and share a row.

    States are sorted, so that results do not depend on which state the listing began with.
    """

    states: list[State]
    """The first is `()`, for ENDED."""
    row_of: Ints
    """(states, actions)"""
    transitions: "csr_array[np.float64]"
    """(rows, states): the chance of each successor."""
    rewards: Floats
    """(rows,): the expected reward."""
    endings: dict[str, Floats]
    """By name, (rows,): the chance that the episode ends that way."""


class TooManyStates(NamedTuple):
    expanded: list[State]
    """The states whose outcomes were listed before the limit was passed."""


def why_not_listed(world: World) -> str:
    if not world.lists_outcomes:
        return f"{world.name} does not list all of its transitions"
    return f"more than {MAX_STATES:,} states can be reached from here"


def listing(world: World, start: State) -> Job[TransitionTable | TooManyStates]:
    """For a world that lists its outcomes."""
    if world.least_states(start) > MAX_STATES:
        return TooManyStates([start])
    from scipy.sparse import csr_array  # Slow to import, so not before the window's first paint.

    actions = range(len(world.action_names))
    states: list[State] = [(), start]
    numbers = {start: 1}
    known_rows: dict[Hashable, int] = {}
    successors, chances, ends = array("q", [ENDED]), array("d", [1.0]), [0, 1]
    rewards, row_of = [0.0], [0] * len(actions)
    finals: list[tuple[str, int, float]] = []
    done = 1
    while done < len(states):
        for action in actions:
            row = known_rows.setdefault(world.outcomes_key(states[done], action), len(rewards))
            if row == len(rewards):
                expected = 0.0
                for outcome in (outcomes := world.outcomes(states[done], action)):
                    state, reward, ended, chance = outcome
                    number = ENDED if ended else numbers.setdefault(state, len(states))
                    if ended:
                        finals.append((world.ending(outcome), row, chance))
                    elif number == len(states):
                        states.append(state)
                    successors.append(number)
                    chances.append(chance)
                    expected += reward * chance
                if not world.sealed:
                    check_outcomes(world, states[done], action, outcomes)
                rewards.append(expected)
                ends.append(len(successors))
            row_of.append(row)
        done += 1
        if len(states) > MAX_STATES + 1:
            return TooManyStates(states[1:done])
        if done % 16 == 0:
            yield Progress("Listing the states", done, len(states))

    order = sorted(range(len(states)), key=states.__getitem__)
    transitions = csr_array(
        (np.array(chances), np.argsort(order)[successors], ends), shape=(len(rewards), len(states))
    )
    transitions.sum_duplicates()
    transitions.eliminate_zeros()
    endings = {name: np.zeros(len(rewards)) for name in {name for name, _, _ in finals}}
    for name, row, chance in finals:
        endings[name][row] += chance
    rows = np.reshape(row_of, (len(states), -1))[order]
    return TransitionTable(
        [states[number] for number in order], rows, transitions, np.array(rewards), endings
    )


def check_outcomes(world: World, state: State, action: int, outcomes: Sequence[Outcome]) -> None:
    chances = [float(outcome.probability) for outcome in outcomes]
    if not all(0 <= chance <= 1 + SUM_TOLERANCE for chance in chances):
        fault = f"the chances {chances[:8]}, and each must be from 0 to 1"
    elif abs(sum(chances) - 1) > SUM_TOLERANCE:
        fault = f"chances that sum to {sum(chances):.7g}, not 1. Give each Outcome its probability"
    elif not all(math.isfinite(outcome.reward) for outcome in outcomes):
        fault = "a reward that is not finite"
    else:
        return
    raise InputError(
        f"For {world.action_names[action]} in the state {world.write_state(state)}, the method "
        f"outcomes of {world.name} gives {fault}."
    )
