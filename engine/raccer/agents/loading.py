"""What all readers share: observations to try an agent on, open questions, and checked outputs."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents.arguments import (
    CLIP,
    IGNORE,
    LOGITS,
    OUTPUTS,
    PROBABILITIES,
    Q_VALUES,
    RESCALE,
    TANH,
    Arguments,
    Question,
    Reading,
    UnclearAgent,
    readings_of,
)
from raccer.core.agent import Agent, Memory
from raccer.core.arrays import Bools, Floats
from raccer.core.choices import Actions, Choices, Parts, Pushes
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.world import State, World
from raccer.simulate.branches import Simulator

PROBES = 17
"""Unlike any likely number of actions or features, so that a transposed result shows."""
LEAST_PROBABILITY = 1e-30
"""Stands for zero, whose logarithm would mark the action as masked."""
SAME_WORLD = "Choose the world, the arguments and the wrapper that it was trained with."

Mask = Callable[[NDArray[Any]], Any]
Transform = Callable[[NDArray[Any]], NDArray[Any]]


@dataclass(frozen=True)
class Loading:
    """What every reader is given. A policy should keep only the parts that it needs."""

    world: World
    arguments: Arguments
    mask: Mask | None = None
    questions: list[Question] = field(default_factory=list)
    """Those that came up. They are asked together, once the file has been read."""

    @cached_property
    def choices(self) -> Choices:
        return self.world.choices

    @property
    def outputs(self) -> int:
        return self.choices.outputs

    @cached_property
    def states(self) -> list[State]:
        """From a little random play with Discrete actions. Stored checksums depend on them."""
        world, rng = self.world, np.random.default_rng(0)
        states = [world.start(rng)]
        while len(states) < PROBES:
            action = int(rng.integers(self.outputs))
            # A simulator may raise on an action that it has masked.
            masks = None if world.lists_outcomes else world.action_masks(states[-1:])
            if masks is not None and not masks[0, action]:
                action = int(masks[0].argmax())
            outcome = world.step(states[-1], action, rng)
            restarts = outcome.ended or len(states) % 6 == 0
            states.append(world.start(rng) if restarts else outcome.state)
        return states

    @cached_property
    def observations(self) -> NDArray[Any]:
        """From a little random play."""
        if isinstance(choices := self.choices, Actions):
            return np.asarray(self.world.observe(self.states))
        rng, rows = np.random.default_rng(0), []
        bounds = choices.bounds if isinstance(choices, Pushes) else (-np.inf, np.inf)

        def policy(_: NDArray[Any]) -> Floats:
            return np.clip(rng.normal(size=(1, choices.outputs)), *bounds)

        simulator = Simulator(self.world, Agent("random", "", "", policy, obeys_masks=True))
        branch = simulator.start(0)
        for seed in range(1, PROBES + 1):
            rows.append(np.array(branch.rollout.observation))
            branch.play(branch.decision.action)
            if branch.rollout.ending:
                branch = simulator.start(seed)
        return np.array(rows)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one observation."""
        return self.observations.shape[1:]

    def ask(self, text: str, *readings: Reading) -> None:
        """Note a question. The reader goes on with any answer, to find the other questions."""
        self.questions.append(Question(text, readings))

    def choose(self, key: str, text: str, labels: Mapping[str, str], usual: str) -> str:
        """An argument's value as it was given. If it was not, it is asked for."""
        if key in self.arguments:
            return str(self.arguments[key])
        self.ask(text, *readings_of(key, labels, usual))
        return usual

    def unclear(self, text: str, *readings: Reading) -> UnclearAgent:
        """The error to raise at once, when the reader cannot go on without an answer."""
        return UnclearAgent(*self.questions, Question(text, readings))

    def refuse_difference(self, text: str) -> None:
        """The agent's files show that it was trained in another world than this."""
        if self.arguments.get("differences") != IGNORE:
            raise self.unclear(text, Reading("play it here all the same", {"differences": IGNORE}))


def actions_in_words(choices: Choices) -> str:
    if isinstance(choices, Pushes):
        return f"continuous actions of {counted(choices.outputs, 'number')}"
    if isinstance(choices, Parts):
        return f"actions of {' × '.join(map(str, choices.sizes))} values"
    return counted(choices.outputs, "action")


def outputs_in_words(choices: Choices) -> str:
    """What a policy must give for one observation."""
    if isinstance(choices, Pushes):
        return f"an action of {counted(choices.outputs, 'number')}"
    if isinstance(choices, Parts):
        return f"the scores of every part's values side by side, {choices.outputs} in all"
    return "a Q-value or logit for each action"


def probed(agent: Agent, loading: Loading, mask: Mask | None = None) -> Agent:
    """The agent with its mask applied and its outputs checked, now and in every later call."""
    if mask is not None and (agent.state_policy or isinstance(loading.choices, Pushes)):
        raise InputError(f"The agent {agent.name} takes no mask.")
    if agent.state_policy is not None:
        return agent
    name, unchecked, choices = agent.name, agent.policy, loading.choices

    def checked(fails: str, seen: NDArray[Any], *memory: Memory, **noise: Floats) -> Any:
        try:
            given = unchecked(seen, *memory, **noise)
            if not memory:
                return _checked_outputs(name, given, seen, choices, mask)
            outputs, kept = pair_from(name, given)
            kept = _checked_memory(name, kept, memory[0], len(seen))
            return _checked_outputs(name, outputs, seen, choices, mask), kept
        except InputError:
            raise
        except Exception as error:  # The user's own code, or their network in a library.
            cause = f"{type(error).__name__}: {str(error)[:300]}"
            raise InputError(f"The agent {name} {fails} {cause}") from error

    observations = loading.observations
    probe = partial(
        checked,
        f"fails on a batch of {PROBES} observations of {loading.world.name}, of shape "
        f"{observations.shape}. It must take a batch, and give a row for each. {SAME_WORLD}",
    )
    with np.errstate(all="ignore"):
        for batch in (observations, observations[:1]):
            if agent.remembers:
                probe(batch.copy(), probe(batch.copy(), None)[1])
            else:
                probe(batch.copy())
    return replace(agent, policy=partial(checked, "fails."))


def _checked_outputs(
    name: str, given: Any, observations: NDArray[Any], choices: Choices, mask: Mask | None
) -> Floats:
    outputs, shape = np.asarray(given, dtype=np.float64), (len(observations), choices.outputs)
    if outputs.shape != shape:
        raise InputError(
            f"For {shape[0]} observations the agent {name} gives an array of shape "
            f"{outputs.shape}, not {shape}. For each observation in a batch it must give "
            f"{outputs_in_words(choices)}."
        )
    if isinstance(choices, Pushes):
        if not np.isfinite(outputs).all():
            row, part = np.argwhere(~np.isfinite(outputs))[0]
            raise InputError(
                f"The agent {name} gives an action that is not finite: its dimension "
                f"{choices.parts[part]} is {outputs[row, part]}."
            )
        return outputs
    if mask is not None:
        allowed = np.asarray(mask(observations), dtype=bool)
        if allowed.shape != shape or not _by_part(np.maximum, allowed, choices).all():
            raise InputError(
                f"For {shape[0]} observations the mask must give booleans of shape {shape}, "
                f"with an action allowed in each row. It gave shape {allowed.shape}."
            )
        outputs = np.where(allowed, outputs, -np.inf)
    best = _by_part(np.maximum, outputs, choices)
    if not (math.isfinite(best.item()) if best.size == 1 else np.isfinite(best).all()):
        raise InputError(
            f"The agent {name} gives scores that are not finite. Its training may have "
            "diverged: try an earlier checkpoint."
        )
    return outputs


def _by_part(operation: np.ufunc, rows: NDArray[Any], choices: Choices) -> NDArray[Any]:
    """(rows, parts), reduced over each part's values. A Discrete action is one part."""
    starts = np.cumsum([0, *choices.sizes[:-1]]) if isinstance(choices, Parts) else [0]
    return operation.reduceat(rows, starts, axis=1)


def pair_from(name: str, given: Any) -> tuple[Any, Any]:
    if not (isinstance(given, tuple) and len(given) == 2):
        raise InputError(
            f"The agent {name} takes a memory, so it must return a pair: its outputs, and its "
            "memory for the next step."
        )
    return given


def _checked_memory(name: str, kept: Any, before: Memory, rows: int) -> Memory:
    """A copy, since the agent may write into its own arrays again."""
    memory = tuple(map(np.array, kept)) if isinstance(kept, tuple) else np.array(kept)
    parts = memory if isinstance(memory, tuple) else (memory,)
    if not parts or any(part.shape[:1] != (rows,) or part.dtype.hasobject for part in parts):
        raise InputError(
            f"For {counted(rows, 'observation')} the agent {name} gives a memory of shape "
            f"{_shapes(memory)}. It must be an array of numbers, or a tuple of them, with a row "
            "for each observation."
        )
    if before is not None and _shapes(before) != _shapes(memory):
        raise InputError(
            f"The agent {name} was given a memory of shape {_shapes(before)}, and gave back one of "
            f"shape {_shapes(memory)}. Its shape must stay the same."
        )
    return memory


def _shapes(memory: Any) -> Any:
    return tuple(part.shape for part in memory) if isinstance(memory, tuple) else memory.shape


def first_outputs(agent: Agent, observations: NDArray[Any]) -> NDArray[Any]:
    """Its outputs as at an episode's start, when it remembers nothing."""
    inputs = observations.copy()
    return np.asarray(agent.policy(inputs, None)[0] if agent.remembers else agent.policy(inputs))


def with_inputs(agent: Agent, transform: Callable[[NDArray[Any]], Any]) -> Agent:
    policy = agent.policy
    return replace(
        agent, policy=lambda seen, *memory, **noise: policy(transform(seen), *memory, **noise)
    )


def with_outputs(agent: Agent, transform: Transform) -> Agent:
    policy = agent.policy

    def transformed(seen: NDArray[Any], *memory: Memory, **noise: Floats) -> Any:
        given = policy(seen, *memory, **noise)
        return (transform(given[0]), given[1]) if memory else transform(given)

    return replace(agent, policy=transformed)


def with_scores_read(agent: Agent, loading: Loading, may_detect: bool = True) -> Agent:
    """For outputs that may be Q-values, logits or probabilities. The last become their logs."""
    choices = loading.choices

    def sum_to_1() -> bool:
        outputs = first_outputs(probed(agent, loading), loading.observations)
        return bool(_are_probabilities(outputs, choices).all())

    found = PROBABILITIES if may_detect and sum_to_1() else Q_VALUES if agent.has_values else LOGITS
    kind = loading.arguments.get("scores", found)
    options = {**agent.options, "scores": kind}
    agent = replace(
        agent, has_values=kind == Q_VALUES, can_sample=kind != Q_VALUES, options=options
    )
    if (kind == PROBABILITIES) != (found == PROBABILITIES):
        agent = replace(agent, checksum=digest(agent.checksum, kind))
    if kind != PROBABILITIES:
        return agent
    if found != PROBABILITIES and not sum_to_1():
        raise InputError(
            f"The outputs of {agent.name} are no probabilities, which lie from 0 to 1 and sum to "
            f"1. Leave out scores={PROBABILITIES}."
        )

    def logarithms(shares: NDArray[Any]) -> Floats:
        values = np.asarray(shares, dtype=np.float64)
        logs = np.log(np.maximum(values, LEAST_PROBABILITY))
        # Q-values may have summed to 1 only where they were probed.
        return np.where(_are_probabilities(values, choices)[:, None], logs, values)

    note = f"The outputs of {agent.name} sum to 1, so they were taken as its action probabilities."
    notes = agent.notes if "scores" in loading.arguments else (*agent.notes, note)
    return replace(with_outputs(agent, logarithms), notes=notes)


def _are_probabilities(rows: Floats, choices: Choices) -> Bools:
    sum_to_1 = (np.abs(_by_part(np.add, rows, choices) - 1) < 2e-3).all(axis=1)
    return np.asarray((rows >= 0).all(axis=1) & sum_to_1)


def binary_scores(logits: NDArray[Any]) -> NDArray[Any]:
    """From a logit for each part of a MultiBinary action to the scores of its 0 and its 1."""
    return np.stack([np.zeros_like(logits), logits], axis=2).reshape(len(logits), -1)


def with_output_read(agent: Agent, loading: Loading, usual: str | None) -> Agent:
    """Turns a network's outputs into Box actions, as the argument `output` says.

    `usual` is the answer to suggest. With None, the outputs are the actions and nothing is asked.
    """
    assert isinstance(loading.choices, Pushes)
    low, high = loading.choices.bounds
    is_bounded = np.isfinite(high - low).all()
    kind, seen = loading.arguments.get("output"), loading.observations
    probed(agent, loading)
    if kind is None and usual is not None:
        # A network that bounds its own output shows it on observations far out of range.
        far = 1_000 * np.concatenate([seen, -seen]) if seen.dtype.kind == "f" else seen
        outputs = first_outputs(agent, far)
        labels, kind = {way: OUTPUTS[way] for way in (CLIP, TANH)}, CLIP
        if _saturate(outputs, -1, 1):
            labels, usual = {way: OUTPUTS[way] for way in (RESCALE, CLIP)}, RESCALE
        if is_bounded and not _saturate(outputs, low, high):
            text = f"{agent.name} does not say how its output becomes an action. Choose how it did."
            kind = loading.choose("output", text, labels, usual)
    if kind is None:
        return agent
    if kind != CLIP and not is_bounded:
        raise InputError(f"The actions of {loading.world.name} have no bounds for output={kind}.")
    return replace(
        with_outputs(agent, into_box(kind, low.astype("f4"), high.astype("f4"))),
        checksum=digest(agent.checksum, kind),
        options={**agent.options, "output": kind},
    )


def _saturate(outputs: NDArray[Any], low: Any, high: Any) -> bool:
    """Whether they reach these bounds, and never pass them."""
    return bool(abs(np.maximum(low - outputs, outputs - high).max()) < 1e-6)


def into_box(kind: str, low: NDArray[Any], high: NDArray[Any]) -> Transform:
    """With the operations of Stable-Baselines3, since a fall can hang on the last bit."""
    if kind == CLIP:
        return lambda outputs: np.minimum(np.maximum(outputs, low), high)

    def stretched(outputs: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(low + (0.5 * (outputs + 1.0) * (high - low)))

    if kind == RESCALE:
        return stretched
    import torch

    return lambda outputs: stretched(torch.from_numpy(outputs).tanh().numpy())


def digest(*parts: Any) -> str:
    """A checksum of texts and arrays."""
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part.encode() if isinstance(part, str) else np.asarray(part).tobytes())
    return checksum.hexdigest()
