"""Tries an agent on its world, so that a mismatch shows on loading and not in mid-search."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents.arguments import LOGITS, PROBABILITIES, Q_VALUES, Arguments
from raccer.core.agent import Agent, Policy
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.world import State, World

PROBES = 17
"""Unlike any likely number of actions or features, so that a transposed result shows."""
LEAST_PROBABILITY = 1e-30
"""Stands for zero, whose logarithm would mark the action as masked."""

Mask = Callable[[NDArray[Any]], Any]


@dataclass(frozen=True)
class Loading:
    """What every reader is given. A policy should keep only the parts that it needs."""

    world: World
    arguments: Arguments

    @property
    def actions(self) -> int:
        return len(self.world.action_names)

    @cached_property
    def states(self) -> list[State]:
        """From a little random play."""
        rng = np.random.default_rng(0)
        states = [self.ask("start", rng)]
        while len(states) < PROBES:
            action = int(rng.integers(self.actions))
            # A simulator may raise on an action that it has masked.
            masks = None if self.world.lists_outcomes else self.ask("action_masks", states[-1:])
            if masks is not None and not masks[0, action]:
                action = int(masks[0].argmax())
            outcome = self.ask("step", states[-1], action, rng)
            restarts = outcome.ended or len(states) % 6 == 0
            states.append(self.ask("start", rng) if restarts else outcome.state)
        return states

    @cached_property
    def observations(self) -> NDArray[Any]:
        return np.asarray(self.ask("observe", self.states))

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one observation."""
        return self.observations.shape[1:]

    def ask(self, method: str, *arguments: Any) -> Any:
        """Call the world, so that its failure is not blamed on the agent."""
        try:
            return getattr(self.world, method)(*arguments)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The method {method} of the world {self.world.name} fails. "
                f"{type(error).__name__}: {str(error)[:300]}"
            ) from error


def probed(agent: Agent, loading: Loading, mask: Mask | None = None) -> Agent:
    """The agent with its mask applied and its scores checked, now and in every later call."""
    if agent.state_policy is not None:
        if mask is not None:
            raise InputError(f"The agent {agent.name} takes no mask.")
        return agent
    name, actions, unchecked = agent.name, loading.actions, agent.policy

    def policy(observations: NDArray[Any]) -> Floats:
        scores = np.asarray(unchecked(observations), dtype=np.float64)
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
        best = scores.max(axis=1)
        if not (math.isfinite(best[0]) if len(best) == 1 else np.isfinite(best).all()):
            raise InputError(
                f"The agent {name} gives scores that are not finite. Its training may have "
                "diverged: try an earlier checkpoint."
            )
        return scores

    observations = loading.observations
    try:
        with np.errstate(all="ignore"):
            policy(observations.copy())
            policy(observations[:1].copy())
    except InputError:
        raise
    except Exception as error:  # The user's own code, or their network in a library.
        advice = "Choose the world, the arguments and the wrapper that it was trained with."
        raise InputError(
            f"The agent {name} fails on a batch of {PROBES} observations of {loading.world.name}, "
            f"of shape {observations.shape}. It must take a batch, and give a row of scores for "
            f"each. {advice} {type(error).__name__}: {str(error)[:300]}"
        ) from error
    return replace(agent, policy=partial(_naming_failures, name, policy))


def _naming_failures(name: str, policy: Policy, observations: NDArray[Any]) -> Floats:
    """An agent that fails later on is the user's to mend, and no fault of this program."""
    try:
        return policy(observations)
    except InputError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:300]}"
        raise InputError(f"The agent {name} fails. {cause}") from error


def with_scores_read(agent: Agent, loading: Loading, may_detect: bool = True) -> Agent:
    """For outputs that may be Q-values, logits or probabilities. The last become their logs."""
    found = Q_VALUES if agent.has_values else LOGITS
    if may_detect:
        outputs = probed(agent, loading).policy(loading.observations.copy())
        found = PROBABILITIES if _are_probabilities(outputs).all() else found
    kind = loading.arguments.get("scores", found)
    agent = replace(agent, has_values=kind == Q_VALUES, options={**agent.options, "scores": kind})
    if (kind == PROBABILITIES) != (found == PROBABILITIES):
        agent = replace(agent, checksum=digest(agent.checksum, kind))
    if kind != PROBABILITIES:
        return agent
    shares = agent.policy
    if not _are_probabilities(probed(agent, loading).policy(loading.observations.copy())).all():
        raise InputError(
            f"The outputs of {agent.name} are no probabilities, which lie from 0 to 1 and sum to "
            f"1. Leave out scores={PROBABILITIES}."
        )

    def policy(observations: NDArray[Any]) -> Floats:
        values = np.asarray(shares(observations), dtype=np.float64)
        # Q-values may have summed to 1 only where they were probed.
        return np.where(_are_probabilities(values)[:, None], log_probabilities(values), values)

    note = f"The outputs of {agent.name} sum to 1, so they were taken as its action probabilities."
    notes = agent.notes if "scores" in loading.arguments else (*agent.notes, note)
    return replace(agent, policy=policy, notes=notes)


def _are_probabilities(rows: Floats) -> NDArray[np.bool_]:
    return np.asarray((rows >= 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) < 2e-3))


def log_probabilities(shares: Floats) -> Floats:
    return np.log(np.maximum(shares, LEAST_PROBABILITY))


def digest(*parts: Any) -> str:
    """A checksum of texts and arrays."""
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part.encode() if isinstance(part, str) else np.asarray(part).tobytes())
    return checksum.hexdigest()
