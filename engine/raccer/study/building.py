"""Makes a pack. One seed gives every method the same states, so that groups can be compared."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import cast

import msgspec
import numpy as np

from raccer.agents import load_agent
from raccer.api.explaining import answering
from raccer.batch.sampling import watching
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, relayed
from raccer.core.settings import Settings
from raccer.core.world import State
from raccer.diagnosis.policy_map import Choice
from raccer.documents.results import Result
from raccer.storage.disk import check_writable, make_folder, write_bytes
from raccer.storage.tables import csv_line
from raccer.study import pack as packs
from raccer.study.highlights import summarising
from raccer.study.pack import PREDICTED, Action, Fact, Lesson, Pack, Part, screens, study_world
from raccer.whynot.problem import Problem

AGENTS = ("careful", "hasty")
FILTERS = ("ganterfactual", "prototype", "raccer")
"""A state is used only if each of these methods can explain it. The quickest is tried first.

The exact search is not among them, because it has an answer wherever RACCER has one.
"""
EPISODES = 500
MOST_STEPS = 10_000
SIZE = packs.LESSONS + packs.PREDICTIONS
KEY_NAME = "key.csv"
FIGURES = "figures"


def building(method: str, seed: int, folder: Path) -> Job[Pack]:
    """Writes the pack and its key. A folder that holds another pack is left as it is."""
    earlier = packs.read_pack(folder) if (folder / packs.FILE_NAME).exists() else None
    refusal = InputError(f"{folder} holds another study's files. Choose a new folder.")
    if earlier is None and any((folder / name).exists() for name in (KEY_NAME, FIGURES)):
        raise refusal
    if earlier is not None and (earlier.method, earlier.seed) != (method, seed):
        raise refusal
    check_writable(make_folder(folder) / packs.FILE_NAME)
    pack = yield from making_pack(method, seed)
    if earlier not in (None, pack):
        raise refusal
    write_bytes(folder / packs.FILE_NAME, msgspec.json.format(msgspec.json.encode(pack)) + b"\n")
    write_bytes(folder / KEY_NAME, _key(pack).encode())
    return pack


def making_pack(method: str, seed: int) -> Job[Pack]:
    world, settings = study_world(), Settings(seed=seed)
    parts, costs, lengths = [], [], []
    for name in AGENTS:
        agent = load_agent(name, world)
        play = yield from watching(world, agent, EPISODES, MOST_STEPS, seed)
        costs.append(-fmean(play.returns))
        lengths.append(fmean(play.lengths))
        choices = list(map(Choice, play.states, play.scores))
        parts.append((yield from _making_part(_Explainer(agent, settings), choices, method)))
    return Pack(
        method=method,
        seed=seed,
        parts=(parts[0], parts[1]),
        cheaper="A" if costs[0] <= costs[1] else "B",
        quicker="A" if lengths[0] <= lengths[1] else "B",
    )


class _Explainer:
    """Explains one agent, and remembers its answers."""

    def __init__(self, agent: Agent, settings: Settings) -> None:
        self.agent, self.settings = agent, settings
        self.status = Progress(f"Explaining {agent.name}", 0, SIZE)
        self._results: dict[tuple[State, str, str], Result] = {}

    def result(self, state: State, target: str, method: str) -> Job[Result]:
        world, key = study_world(), (state, target, method)
        if key not in self._results:
            query = Problem(world, self.agent, state, world.read_action(target), self.settings)
            self._results[key] = yield from relayed(answering(query, method), lambda _: self.status)
        return self._results[key]

    def can_show(self, state: State) -> Job[bool]:
        for method in FILTERS:
            for target in packs.TARGETS:
                result = yield from self.result(state, target, method)
                if result.status != "already" and not result.realistic:
                    return False
        return True


def _usable_highlights(explainer: _Explainer, choices: Sequence[Choice]) -> Job[list[Choice]]:
    """Highlights that every method can explain. The others are dropped, and it tries again."""
    while len(choices) >= SIZE:
        summary = yield from summarising(choices, np.array([c.scores for c in choices]), SIZE)
        unusable = set()
        for checked, choice in enumerate(summary, 1):
            if not (yield from explainer.can_show(choice.state)):
                unusable.add(choice.state)
            done = max(explainer.status.done, checked - len(unusable))
            explainer.status = explainer.status._replace(done=done)
        if not unusable:
            return summary
        choices = [choice for choice in choices if choice.state not in unusable]
    raise InputError(
        f"Fewer than {SIZE} of the states that {explainer.agent.name} met have a realistic "
        "counterfactual from every method. Try another seed."
    )


def _making_part(explainer: _Explainer, choices: Sequence[Choice], method: str) -> Job[Part]:
    world, agent = study_world(), explainer.agent
    summary = yield from _usable_highlights(explainer, choices)
    shuffled = [
        summary[p] for p in np.random.default_rng(explainer.settings.seed).permutation(SIZE)
    ]
    facts = [
        Fact(world.write_state(choice.state), cast(Action, world.action_names[choice.action]))
        for choice in shuffled
    ]
    lessons = []
    for choice, fact in zip(shuffled[: packs.LESSONS], facts, strict=False):
        boards = []
        for target in packs.TARGETS:
            state = (yield from explainer.result(choice.state, target, method)).counterfactual
            boards.append(None if state is None else world.write_state(state))
        lessons.append(Lesson(fact.state, fact.action, (boards[0], boards[1])))
    return Part(agent.name, agent.checksum, tuple(lessons), tuple(facts[packs.LESSONS :]))


def _key(pack: Pack) -> str:
    asked = [screen for screen in screens(pack) if screen.question in PREDICTED]
    agents = [part.agent for part in pack.parts for _ in part.predictions]
    rows = [
        (screen.question, agent, screen.board, screen.expected, f"{FIGURES}/{screen.question}.png")
        for screen, agent in zip(asked, agents, strict=True)
    ]
    return "".join(map(csv_line, [("question", "agent", "state", "action", "figure"), *rows]))
