"""Tries an agent on its world, so that a mismatch shows on loading and not in mid-search."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.world import World

PROBES = 17
"""Unlike any likely number of actions or features, so that a transposed result shows."""

Mask = Callable[[NDArray[Any]], Any]


def probe_observations(world: World) -> NDArray[Any]:
    rng = np.random.default_rng(0)
    states = [world.start(rng)]
    while len(states) < PROBES:
        outcome = world.step(states[-1], int(rng.integers(len(world.action_names))), rng)
        states.append(world.start(rng) if outcome.ended or len(states) % 6 == 0 else outcome.state)
    return world.observe(states)


def probed(agent: Agent, world: World, mask: Mask | None) -> Agent:
    """The agent with its mask applied and its scores checked, now and in every later call."""
    if agent.state_policy is not None:
        if mask is not None:
            raise InputError(f"The agent {agent.name} takes no mask.")
        return agent
    name, actions = agent.name, len(world.action_names)

    def policy(observations: NDArray[Any]) -> Floats:
        scores = np.asarray(agent.policy(observations), dtype=np.float64)
        shape = (len(observations), actions)
        if scores.shape != shape:
            raise InputError(
                f"For {shape[0]} observations the agent {name} gives scores of shape "
                f"{scores.shape}, not {shape}. It must give a Q-value or logit for each action of "
                "each observation in a batch."
            )
        if mask is not None:
            allowed = np.asarray(mask(observations), dtype=bool)
            if allowed.shape != shape or not allowed.any(axis=1).all():
                raise InputError(
                    f"For {shape[0]} observations the mask must give booleans of shape {shape}, "
                    f"with an action allowed in each row. It gave shape {allowed.shape}."
                )
            scores = np.where(allowed, scores, -np.inf)
        if not np.isfinite(scores.max(axis=1)).all():
            raise InputError(
                f"The agent {name} gives scores that are not finite. Its training may have "
                "diverged: try an earlier checkpoint."
            )
        return scores

    observations = probe_observations(world)
    try:
        with np.errstate(all="ignore"):
            policy(observations)
            policy(observations[:1])
    except InputError:
        raise
    except Exception as error:  # The user's own code, or their network in a library.
        raise InputError(
            f"The agent {name} fails on a batch of {PROBES} observations of {world.name}, of shape "
            f"{observations.shape}. Choose the world, the arguments and the wrapper that it was "
            f"trained with. {type(error).__name__}: {str(error)[:300]}"
        ) from error
    return replace(agent, policy=policy)
