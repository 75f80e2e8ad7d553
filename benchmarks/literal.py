"""Algorithm 1 as printed: one state for each torch call, ten Gymnasium runs for each new node."""

import math
import random
import zipfile
from dataclasses import dataclass, field

import gymnasium
import torch

from raccer.worlds.builtin import BUILT_IN

ITERATIONS, MAX_ACTIONS, RUNS, EXPLORATION = 300, 20, 10, 0.7


@dataclass
class Node:
    state: list
    actions: list
    value: float = 0.0
    valid: bool = False
    visits: int = 1
    children: dict = field(default_factory=dict)
    action_visits: dict = field(default_factory=dict)

    def q(self, action):
        return sum(child.value for child in self.children[action]) / len(self.children[action])


class LiteralRaccer:
    def __init__(self, world, agent_zip):
        self.env = gymnasium.make(BUILT_IN[world.name].gymnasium_id)
        self.env.reset(seed=0)
        self.samples, self.random = world.traits.samples_per_action, random.Random(0)
        with zipfile.ZipFile(agent_zip) as archive, archive.open("policy.pth") as file:
            saved = torch.load(file, weights_only=True)
        self.layers = [
            [saved[f"q_net.q_net.{n}.{part}"] for part in ("weight", "bias")] for n in (0, 2, 4)
        ]

    def policy(self, state):
        values = torch.as_tensor(state, dtype=torch.float32)
        for layer in self.layers[:-1]:
            values = torch.nn.functional.linear(values, *layer).relu()
        return torch.nn.functional.linear(values, *self.layers[-1]).softmax(0)

    def loss(self, start, actions, target):
        agreement = successes = 0.0
        for _ in range(RUNS):
            state, _ = self.env.reset(options={"state": start})
            for action in actions:
                agreement += self.policy(state)[action].item() / len(actions)
                state, _, ended, _, _ = self.env.step(action)
                if ended:
                    break
            else:
                successes += self.policy(state).argmax().item() == target
        return len(actions) / MAX_ACTIONS + (1 - agreement / RUNS) + (1 - successes / RUNS)

    def select(self, node):
        path = [node]
        while node.children:

            def promise(action, node=node):
                bonus = math.sqrt(math.log(node.visits) / node.action_visits[action])
                return node.q(action) + EXPLORATION * bonus

            action = max(node.children, key=promise)
            node.action_visits[action] += 1
            path.append(node := self.random.choice(node.children[action]))
        return path

    def expand(self, leaf, start, target):
        for action in range(self.env.action_space.n):
            outcomes = set()
            for _ in range(self.samples):
                self.env.reset(options={"state": leaf.state})
                state, _, ended, _, _ = self.env.step(action)
                if not ended:
                    outcomes.add(tuple(state.tolist()))
            for state in sorted(outcomes):
                actions, valid = (
                    [*leaf.actions, action],
                    self.policy(state).argmax().item() == target,
                )
                child = Node(state, actions, -self.loss(start, actions, target), valid)
                leaf.children.setdefault(action, []).append(child)
                leaf.action_visits[action] = 1
                yield child

    def search(self, start, target):
        """The valid node of least loss, or None."""
        root, valid = Node(start, []), []
        for _ in range(ITERATIONS):
            path = self.select(root)
            if not path[-1].valid and len(path) <= MAX_ACTIONS:
                valid += [child for child in self.expand(path[-1], start, target) if child.valid]
            for node in reversed(path):
                node.visits += 1
                node.value = max(map(node.q, node.children), default=node.value)
        return max(valid, key=lambda node: node.value, default=None)
