"""The input flip: the one input that, seen otherwise, makes the agent choose as a rescue does."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from raccer.core.arrays import Bools, Floats
from raccer.core.choices import Action, Choice, Choices, Pushes
from raccer.core.errors import InputError
from raccer.core.jobs import Work
from raccer.documents.reviews import Flip
from raccer.reviews.what_ifs import Holds, Run, WhatIfs
from raccer.simulate.branches import Branch

STEPS_BACK = 5
MOST_VALUES = 4_096
"""Of all inputs together, tried from those seen in play."""
OTHER_STARTS = 32
"""They show other values of an input that stays the same within an episode."""
LATER_STEPS = 200
"""Of the rescue's run, in which values are seen."""


class _Candidate(NamedTuple):
    size: float
    """In units of the input's spread."""
    input: int
    value: float


def flipping(what_ifs: WhatIfs, inputs: Floats, holds: Holds, run: Run) -> Work[Flip | None]:
    """At the first step on which the rescue overrode the agent. `inputs` are the episode's."""
    world, choices, first = what_ifs.world, what_ifs.simulator.choices, holds[0].step
    if not inputs.size:
        return None
    held = {step: hold.choice for hold in holds for step in range(hold.step, hold.end)}
    branch, changed = (yield from what_ifs.branch_at(first)), list(inputs[:first])
    overridden: Branch | None = None
    for step, action in enumerate(run.actions.between(first, holds[-1].end + LATER_STEPS), first):
        changed.append(world.inputs.read(branch.rollout.observation))
        if overridden is None and step in held and action != branch.decision.action:
            overridden = branch.fork()
        branch.play(action)
        if what_ifs.pace.due():
            yield
    if overridden is None:
        return None

    starts = []
    for seed in range(OTHER_STARTS // min(world.traits.step_cost, OTHER_STARTS)):
        with suppress(InputError):
            starts.append(world.inputs.read(world.rollout(seed).observation))
        yield
    step, in_play = overridden.rollout.steps, np.vstack([inputs, changed, *starts])
    spreads = np.nan_to_num(in_play, posinf=0.0, neginf=0.0).std(axis=0) + 1e-12
    earlier = {ago: changed[step - ago][:, None] for ago in range(1, min(STEPS_BACK, step) + 1)}
    for ago, values in (*earlier.items(), (None, _values_seen(in_play))):
        candidates = sorted(
            _Candidate(abs(value - now) / spreads[index], index, value)
            for index, now in enumerate(changed[step].tolist())
            for value in values[index].tolist()
            if np.isfinite(value - now) and value != now
        )
        with suppress(InputError):  # An agent may refuse what cannot occur.
            if found := _first_to_flip(overridden, choices, held[step], candidates):
                names, text = world.inputs.names, world.inputs.text
                return Flip(
                    step=step,
                    index=found.input,
                    name=names[found.input],
                    seen=text(found.input, float(changed[step][found.input])),
                    instead=text(found.input, found.value),
                    played=overridden.decision.action,
                    steps_ago=ago,
                )
        yield
    return None


def _values_seen(in_play: Floats) -> list[Floats]:
    most = max(2, MOST_VALUES // in_play.shape[1])
    return [values[:: -(-len(values) // most)] for values in map(np.unique, in_play.T)]


def _first_to_flip(
    branch: Branch, choices: Choices, choice: Choice, candidates: Sequence[_Candidate]
) -> _Candidate | None:
    simulator, seen, mask = branch.simulator, branch.rollout.observation, branch.rollout.action_mask
    others = {c: simulator.world.inputs.changed(seen, c.input, c.value) for c in candidates}
    possible = [candidate for candidate, other in others.items() if other is not None]
    rows = np.array([seen, *(others[candidate] for candidate in possible)])
    masks = None if mask is None else np.tile(mask, (len(rows), 1))
    own, *actions = simulator.agent.act(choices, rows, [branch.memory] * len(rows), masks).actions
    # A sampled agent may have preferred the rescue's choice all along.
    if not possible or choices.action(choice, own) == own:
        return None
    follows = _follow(choices, choice, own, actions)
    return possible[int(follows.argmax())] if follows.any() else None


def _follow(choices: Choices, choice: Choice, own: Action, actions: Sequence[Action]) -> Bools:
    """In a Box, an action follows a push if it goes at least half of the way."""
    if not isinstance(choices, Pushes):
        return np.array([choices.action(choice, action) == action for action in actions])
    push = np.subtract(choices.action(choice, own), own)
    follows: Bools = np.subtract(np.array(actions), own) @ push >= push @ push / 2
    return follows
