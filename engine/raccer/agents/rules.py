"""An agent that rules override, as in "height<0.04, y speed<-0.02: MAIN". Rules are never run."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from raccer.agents.loading import digest
from raccer.core.agent import Agent
from raccer.core.arrays import Bools, Floats
from raccer.core.choices import OWN, Choice, Choices, Op, Parts, Pushes, finite_number, index_of
from raccer.core.errors import InputError
from raccer.core.world import Inputs, State, World

MARGIN, SAMPLED_MARGIN = 1.0, 50.0
"""How far a rule's choice scores above the others. No draw bridges the second."""
EXAMPLE = '"height<0.04, y speed<-0.02: MAIN"'


class Condition(Struct, frozen=True, order=True):
    """An input is below, above or at a value."""

    index: int
    name: str
    op: Op
    value: float


class Rule(NamedTuple):
    conditions: tuple[Condition, ...]
    choice: Choice


def holding(conditions: Iterable[Condition], inputs: NDArray[Any]) -> Bools:
    """For each row of inputs, whether all the conditions hold."""
    holds = np.ones(len(inputs), dtype=bool)
    for each in conditions:
        seen, value = inputs[:, each.index], each.value
        if each.op == "=":  # A typed 0.1 means the float32 that prints so.
            holds &= seen.astype(np.float32) == np.float32(value)
        else:
            holds &= seen < value if each.op == "<" else seen > value
    return holds


def read_rules(world: World, text: str) -> list[Rule]:
    if not world.inputs.names:
        raise InputError(f"A rule needs named inputs, and {world.name} shows its agent an image.")
    rules = []
    for written in filter(str.strip, text.split(";")):
        left, colon, choice = written.rpartition(":")
        # A name may hold a comma, so a condition ends at the first comma after its value.
        found = list(re.finditer(r"([^<>=]+)([<>=])([^<>=,]+)(?:,|$)", left := left.strip()))
        if not (colon and found and choice.strip()) or "".join(m[0] for m in found) != left:
            raise InputError(
                f"{written.strip()[:80]!r} is no rule. A rule is conditions with <, > or =, a "
                f"colon and a choice, as in {EXAMPLE}."
            )
        conditions = tuple(_condition(world.inputs, *match.groups()) for match in found)
        rules.append(Rule(conditions, world.choices.read_choice(choice.strip())))
    if not rules:
        raise InputError(f"The rule is empty. One looks like {EXAMPLE}.")
    return rules


def _condition(inputs: Inputs, name: str, op: Any, value: str) -> Condition:
    index = index_of(inputs.names, name.strip(), "input")
    return Condition(index, inputs.names[index], op, finite_number(value))


def rule_text(world: World, rule: Rule) -> str:
    """What `read_rules` reads back. A push may move only one dimension."""
    conditions = (
        f"{_spelt(world.inputs.names, each.index)}{each.op}{_written(each.value)}"
        for each in rule.conditions
    )
    choices, choice = world.choices, rule.choice
    if isinstance(choices, Pushes):
        offset = choices.offset(choice)
        part = int(np.abs(offset).argmax())
        played = f"{_spelt(choices.parts, part)}{'+' * (offset[part] >= 0)}{_written(offset[part])}"
    elif isinstance(choices, Parts) and choice != OWN:
        assert isinstance(choice, int)
        part, value = choices.settings[choice - 1]
        played = f"{_spelt(choices.parts, part)}={value}"
    else:
        assert isinstance(choice, int)
        played = _spelt(choices.names, choice)
    return f"{', '.join(conditions)}: {played}"


def _spelt(names: Sequence[str], index: int) -> str:
    """By its index, if its name is another's too or would read as part of the rule."""
    name = names[index]
    is_plain = name == name.strip() and not re.search(r"[<>=:;\"$`\\]|^$", name)
    return name if is_plain and index_of(names, name, "name") == index else str(index)


def _written(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


@dataclass(frozen=True)
class _Ruled:
    world: World
    own: Agent
    rules: tuple[Rule, ...]

    def __call__(self, observations: NDArray[Any], *memory: Any, **noise: Floats) -> Any:
        given = self.own.policy(observations, *memory, **noise)
        if self.own.remembers:
            return self._overridden(observations, given[0]), given[1]
        return self._overridden(observations, given)

    def of_states(self, states: Sequence[State]) -> Floats:
        assert self.own.state_policy is not None
        return self._overridden(self.world.observe(states), self.own.state_policy(states))

    def _overridden(self, observations: NDArray[Any], outputs: Floats) -> Floats:
        outputs = np.array(outputs, dtype=np.float64)
        for row, observation in zip(outputs, observations, strict=True):
            inputs = self.world.inputs.read(observation)[None]
            for conditions, choice in self.rules:
                if holding(conditions, inputs)[0]:
                    self._override(self.world.choices, row, choice)
                    break
        return outputs

    def _override(self, choices: Choices, row: Floats, choice: Choice) -> None:
        if isinstance(choices, Pushes):
            row[:] = choices.action(choice, tuple(row.tolist()))
            return
        assert isinstance(choice, int)
        if isinstance(choices, Parts):
            if choice == OWN:
                return
            part, choice = choices.settings[choice - 1]
            row = np.split(row, np.cumsum(choices.sizes))[part]
        if np.isfinite(row[choice]):  # Else the agent's mask forbids it.
            best = row.max()
            row -= SAMPLED_MARGIN if self.own.can_sample else MARGIN
            row[choice] = best


def without_rules(agent: Agent) -> tuple[Agent, tuple[Rule, ...]]:
    policy = agent.policy
    return (policy.own, policy.rules) if isinstance(policy, _Ruled) else (agent, ())


def with_rules(world: World, agent: Agent, rules: Sequence[Rule]) -> Agent:
    """The agent, but for where a rule holds. These come before any that it has already."""
    agent, earlier = without_rules(agent)
    policy = _Ruled(world, agent, tuple(dict.fromkeys([*rules, *earlier])))
    text = "; ".join(rule_text(world, rule) for rule in policy.rules)
    return replace(
        agent,
        name=agent.arguments.get("name") or f"{agent.name} with a rule",
        checksum=digest(f"{agent.checksum} {text}"),
        policy=policy,
        state_policy=policy.of_states if agent.state_policy else None,
        arguments={**agent.arguments, "rule": text},
    )
