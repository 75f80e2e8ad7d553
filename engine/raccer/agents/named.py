"""The agents that a name alone finds: bundled ones, those that the user trained, and `optimal`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents.loading import Loading, digest
from raccer.agents.observations import encoder
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.board import BoardWorld
from raccer.core.errors import InputError
from raccer.core.jobs import finish
from raccer.core.mlp import Mlp, linear_layers
from raccer.core.world import State, World
from raccer.simulate.graph import TransitionTable, is_too_large, listing, quickest, why_not_listed
from raccer.simulate.values import backups, last_backup
from raccer.storage.commands import command_line
from raccer.storage.disk import data_folder
from raccer.storage.user_code import is_python_file
from raccer.storage.weights import read_weights
from raccer.worlds.builtin import BUILT_IN, family
from raccer_assets import MODELS

MAX_FOLDER_NAME = 80


def bundled_folder(world: World) -> Path:
    return MODELS / _folder_name(world.name)


def user_folder(world: World) -> Path:
    return data_folder() / "models" / _folder_name(world.name)


def _folder_name(world_name: str) -> str:
    name = family(world_name)
    if is_python_file(name):
        name = re.split(r"[/\\]", name)[-1][-MAX_FOLDER_NAME:]  # Wherever the file lies.
    return "".join(c if c.isalnum() else "-" for c in name)


def named_agents(world: World) -> dict[str, Path]:
    """The agents that a name alone finds, bundled ones first."""
    found: dict[str, Path] = {}
    for folder in (bundled_folder(world), user_folder(world)):
        try:
            paths = list(folder.glob("*.safetensors"))
        except OSError:  # A data folder that cannot be entered must not hide the bundled agents.
            continue
        for path in sorted(paths, key=lambda path: (path.stem == "novice", path.stem)):
            found.setdefault(path.stem, path)
    return found


def training_command(world: World) -> str:
    entry = BUILT_IN.get(world.name)
    command = ["raccer", "train", "agent", "--world", world.name]
    for key, value in world.arguments.items():
        if entry is None or getattr(entry.rules, key, value) != value:
            command += ["--world-arg", f"{key}={json.dumps(value)}"]
    return command_line([*command, "--name", "NAME"])


def read_trained_agent(path: Path, loading: Loading) -> Agent:
    world = loading.world
    weights = read_weights(path, "agent")
    if _folder_name(home := weights.notes.get("world", "")) != _folder_name(world.name):
        raise InputError(f"The agent {path.stem} was trained on {home}, not on {world.name}.")
    try:
        encode = encoder(weights.notes["encoding"], world)
        network = Mlp(linear_layers(weights.tensors, ""))
        inputs = len(network.layers[0][0])
    except (LookupError, TypeError) as missing:
        raise InputError(f"{path.name} is damaged: {missing} is missing or unknown.") from None
    if encode(loading.observations[:1]).shape[1] != inputs:
        raise InputError(
            f"The agent {path.stem} was trained on {home} with another size or observation. "
            f"Train one for this world: {training_command(world)}"
        )

    def policy(observations: NDArray[Any]) -> Floats:
        return network(encode(observations))

    return Agent(path.stem, "", weights.checksum(), policy)


OPTIMAL = "optimal"
DISCOUNT = 0.999
SWEEPS = 400
"""Of value iteration, before policy iteration takes over."""
TIE = 1e-10
"""Relative to the largest value. Closer Q-values differ only by rounding."""
REMEMBERED_STATES = 100_000


def has_optimal_agent(world: World) -> bool:
    """Calls none of the user's code, so a world of theirs may still prove too large."""
    if world.lists_outcomes and isinstance(world, BoardWorld):
        return not is_too_large(world)
    return world.lists_outcomes


def optimal_agent(world: World) -> Agent:
    if not world.lists_outcomes:
        raise _unavailable(world)
    solver = _Solver(world)
    start = world.start(np.random.default_rng(0))
    values = np.array(list(solver.solve(start).values())).round(6) + 0.0  # No negative zeros.
    checksum = digest(OPTIMAL, values)
    return Agent(OPTIMAL, OPTIMAL, checksum, solver.of_observations, state_policy=solver.of_states)


def _unavailable(world: World) -> InputError:
    return InputError(
        f"There is no agent {OPTIMAL} here, because {why_not_listed(world)}. Give an agent's file."
    )


class _Solver:
    """Solves each part of the world, such as one layout of the ice, when it is first met."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._known: dict[State, Floats] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Solver, (self._world,)

    def of_states(self, states: Sequence[State]) -> Floats:
        rows = np.zeros((len(states), len(self._world.action_names)))
        for place, state in enumerate(states):
            if (row := self._known.get(state)) is not None:
                rows[place] = row
            elif self._world.realistic(state) is not False:  # Else the rules give it no value.
                rows[place] = self.solve(state)[state]
        return rows

    def of_observations(self, observations: NDArray[Any]) -> Floats:
        """Only where an observation is the state itself."""
        rows = observations.reshape(len(observations), -1).tolist()
        states = [tuple(int(n) if n == int(n) else n for n in row) for row in rows]
        try:
            are_states = np.array_equal(self._world.observe(states), observations)
        except Exception:  # The world's own code, given what may be no state.
            are_states = False
        if not are_states:
            raise InputError(
                f"The agent {OPTIMAL} needs states, and the observations of {self._world.name} are "
                "something else. Call agent.scores(world, states)."
            )
        return self.of_states(states)

    def solve(self, start: State) -> dict[State, Floats]:
        table = finish(listing(self._world, start))
        if not isinstance(table, TransitionTable):
            raise _unavailable(self._world)
        solved = dict(zip(table.states[1:], optimal_values(table)[1:], strict=True))
        if len(self._known) > REMEMBERED_STATES:
            self._known = {}
        self._known.update(solved)
        return solved


def optimal_values(table: TransitionTable) -> Floats:
    """(states, actions), with actions that tie made exactly equal."""

    def backed_up(values: Floats) -> Floats:
        return np.asarray(table.rewards + DISCOUNT * (table.transitions @ values))[table.row_of]

    values = np.zeros(len(table.states))
    series = backups(quickest(table.transitions), table.rewards, values, table.row_of, DISCOUNT)
    swept = last_backup(series, SWEEPS)
    q_values = swept.by_row[table.row_of]
    if not swept.settled:
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import spsolve

        states, actions = np.arange(len(values)), q_values.argmax(axis=1)
        while True:
            rows = table.row_of[states, actions]
            system = eye_array(len(values), format="csr") - DISCOUNT * table.transitions[rows]
            q_values = backed_up(np.asarray(spsolve(system, table.rewards[rows]), np.float64))
            gains = q_values.max(axis=1) - q_values[states, actions]
            if not (better := gains > TIE * np.abs(q_values).max()).any():
                break
            actions = np.where(better, q_values.argmax(axis=1), actions)
    best = q_values.max(axis=1, keepdims=True)
    return np.where(best - q_values <= TIE * np.abs(q_values).max(), best, q_values)
