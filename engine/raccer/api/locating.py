"""A state, named by what the agent sees or by a step of an episode."""

import re
import time
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.english import counted, in_words
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Pace, Progress
from raccer.core.rollouts import Rollout
from raccer.core.world import State, World
from raccer.simulate.branches import Branch, Simulator

MAX_STEPS_PLAYED = 50_000
MAX_SECONDS = 10.0
GREEDY_EPISODES = 20
"""The first seeds are played as the agent would. Later ones mix in random actions."""
EXPLORATION = (0.0, 0.2, 1.0)
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0", "a": "1"}
"""As Python prints a flag, and as `World.readings` shows a flag and an ace."""


def state_in_episode(world: World, agent: Agent, seed: int, step: int) -> Job[State]:
    """The state in which the agent chooses its action number `step`, counted from 0."""
    if seed < 0 or step < 0:
        raise InputError("An episode's seed and its steps are whole numbers from 0 up.")
    branch = Simulator(world, agent).start(seed)
    rollout, pace = branch.rollout, Pace()
    while rollout.steps < step and not rollout.ending:
        if pace.due():
            yield Progress("Playing the episode", rollout.steps, step)
        branch.step()
    if rollout.ending:
        raise InputError(
            f"Episode {seed} ends after {counted(rollout.steps, 'step')} ({rollout.ending}), so "
            f"its steps are 0 to {rollout.steps - 1}, not {step}."
        )
    return branch.state


def state_of_observation(world: World, agent: Agent, text: str) -> Job[State]:
    """A state in which the agent sees these numbers, to the decimals that are given.

    Where the observation is not the state itself, it is looked for by playing.
    """
    first = world.rollout(12_345)
    size = len(world.spaces.flat(first.observation))
    if not size:
        raise InputError(
            f"The agent sees an image in {world.name}. Name the state by an episode and a step."
        )
    if _reads_back(world, first):
        with suppress(InputError):
            text = ", ".join(_words(text, world.spaces.names or world.field_names))
        return world.read_state(text)
    words = _words(text, world.spaces.names)
    if len(words) not in (size, first.observation.size):
        names = world.spaces.names
        listed = f" ({in_words(names)})" if 1 < len(names) <= 12 else ""
        raise InputError(
            f"An observation of {world.name} has {counted(size, 'number')}{listed}, "
            f"not {len(words)}."
        )
    return (yield from _playing_until_seen(world, agent, words, is_plain=len(words) == size))


def _reads_back(world: World, rollout: Rollout) -> bool:
    """Whether an observation can be typed as a state."""
    with suppress(InputError):
        state = world.read_state(world.spaces.flat(rollout.observation).tolist())
        return len(state) == len(rollout.state) and np.allclose(state, rollout.state, atol=1e-5)
    return False


def _words(text: str, names: tuple[str, ...]) -> list[str]:
    """The numbers in order, from a plain or printed list, or from `name=value` pairs."""
    text = text.replace("−", "-")
    text = re.sub(
        r",?\s*dtype=[\w.]+|\b(np\.\w+|array|tensor)(?=\()|\([\dA]+( \+ [\dA]+)+\)", "", text
    )
    labels = [rf"(?<![\w\[])['\"]?{re.escape(name)}['\"]?(?![\w\[])\s*[=:]?" for name in names]
    places = sorted(range(len(names)), key=lambda place: -len(names[place]))
    by_name: dict[int, str] = {}
    for place in places:
        if found := re.search(labels[place] + r"[\s\[(]*([^\s,;\[\](){}]+)[\])]*", text, re.I):
            by_name[place] = found[1]
            text = text[: found.start()] + text[found.end() :]
    if by_name and (missing := [name for p, name in enumerate(names) if p not in by_name]):
        raise InputError(f"The observation lacks {in_words(missing[:6])}.")
    words = [by_name[place] for place in sorted(by_name)] + re.findall(r"[^\s,;\[\](){}]+", text)
    words = [WORDS.get(word.lower(), word) for word in words]
    for word in words:
        if not NUMBER.fullmatch(word) or not np.isfinite(float(word)):
            raise InputError(f"An observation is a list of numbers, and {word[:20]!r} is none.")
    return words


def _tolerance(word: str) -> float:
    """Half of the last decimal that was typed. A number with none is exact: 0 is not 0.4."""
    digits, _, exponent = word.lower().partition("e")
    last_place = float(exponent or 0) - len(digits.partition(".")[2])
    rounding: float = 0.5 * 10.0**last_place if last_place < 0 else 0.0
    return rounding + 1e-6 * abs(float(word)) + 1e-9


def _playing_until_seen(world: World, agent: Agent, words: list[str], is_plain: bool) -> Job[State]:
    """`is_plain` is false if the words are the agent's own row, with its one-hot parts."""
    wanted, tolerances = np.array(list(map(float, words))), np.array(list(map(_tolerance, words)))
    rng, deadline = np.random.default_rng(0), time.monotonic() + MAX_SECONDS
    ranges = world.feature_ranges
    scale = ranges if ranges is not None and len(ranges) == len(wanted) else 1.0
    nearest: tuple[float, Floats] = (np.inf, wanted)
    simulator, seed, played = Simulator(world, agent), 0, 0
    while played < MAX_STEPS_PLAYED and time.monotonic() < deadline:
        rollout = (branch := simulator.start(seed)).rollout
        exploration = 0.0 if seed < GREEDY_EPISODES else EXPLORATION[seed % len(EXPLORATION)]
        while not rollout.ending and time.monotonic() < deadline:
            row: NDArray[Any] = rollout.observation
            seen = world.spaces.flat(row) if is_plain else np.ravel(row).astype(np.float64)
            if seen.shape == wanted.shape and (np.abs(seen - wanted) <= tolerances).all():
                return branch.state if agent.remembers else rollout.state
            if (distance := float((np.abs(seen - wanted) / scale).sum())) < nearest[0]:
                nearest = (distance, seen)
            if (played := played + 1) % 32 == 1:
                yield Progress("Looking for the observation", played, MAX_STEPS_PLAYED)
            explores = rng.random() < exploration
            branch.step(_any_choice(branch, rng) if explores else None)
        seed += 1
    listed = ",".join(f"{number:.7g}" for number in nearest[1])
    raise InputError(
        f"The agent never saw that observation in {counted(seed, 'episode')}. The nearest that it "
        f"met is {listed}. Give that one, or name the state by an episode and a step."
    )


def _any_choice(branch: Branch, rng: np.random.Generator) -> int:
    mask = branch.rollout.action_mask
    if mask is not None and mask.any() and branch.simulator.is_discrete:
        return int(rng.choice(np.flatnonzero(mask)))
    return int(rng.integers(len(branch.simulator.choices.names)))
