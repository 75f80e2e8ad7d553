"""GANterfactual-RL's StarGAN (Huber et al.), whose domains are the agent's actions."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from raccer.batch.sampling import labelled_states
from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress
from raccer.core.mlp import one_hot
from raccer.core.world import World
from raccer.storage.weights import Weights
from raccer.whynot.networks import on_one_thread, tensors_of

LABEL = "Training the GAN"
BATCH = 128
HIDDEN = 128
ACTION_HEAD_STEPS = 2_000
GENERATOR_STEPS = 4_000
RATE = 2e-3
PENALTY = 10.0
CYCLE = 3.0
REALISM = 2.0
SKIP = 2.0
"""Added to the score of each feature's present category, so that "no change" is the default."""
BLUR = 0.15
"""Noise on the action head's input. Without it the generator learns the head's blind spots."""
HELD_OUT = 0.1


@on_one_thread
def train(world: World, agent: Agent, seed: int) -> Job[Weights]:
    """Progress carries the share of outputs that the critic's action head accepts."""
    assert world.categories is not None
    rng = np.random.default_rng(seed)
    features, actions = yield from labelled_states(world, agent, rng)
    # One state of each action always trains, so that holding out cannot empty a domain.
    trains = rng.random(len(actions)) >= HELD_OUT
    domains, firsts = np.unique(actions, return_index=True)
    trains[firsts] = True
    states = torch.tensor(one_hot(features, world.categories), dtype=torch.float32)
    labels = torch.tensor(actions)
    # Oversampling balances the domains.
    odds = torch.tensor(trains / np.bincount(actions[trains])[actions]).cumsum(0)
    total = ACTION_HEAD_STEPS + GENERATOR_STEPS
    yield Progress(LABEL, 0, total)
    gan = _StarGan(world.categories, len(world.action_names), seed)

    def batch() -> tuple[Tensor, Tensor]:
        rows = torch.searchsorted(odds, torch.tensor(rng.random(BATCH)) * odds[-1])
        return states[rows], labels[rows]

    for step in range(ACTION_HEAD_STEPS):
        gan.set_rate(3 * RATE * (1 - step / ACTION_HEAD_STEPS))
        gan.train_action_head(*batch())
        yield Progress(LABEL, step, total)
    # These arrays share their memory with the generator, so they always hold what it has learnt.
    tensors = tensors_of(gan.generator) | {"domains": domains, "skip": np.array([SKIP])}
    right = gan.action_head(states).argmax(dim=1).numpy() == actions
    notes = {"held_out_accuracy": f"{right[~trains].mean():.3f}"} if not trains.all() else {}
    weights = Weights("ganterfactual", tensors, notes)
    for step in range(GENERATOR_STEPS):
        gan.sharpness = 1 + step / GENERATOR_STEPS
        gan.set_rate(RATE * min(1, 2 * (1 - step / GENERATOR_STEPS)))
        gan.train_realism_head(*batch())
        accepted = gan.train_generator(*batch())
        yield Progress(LABEL, ACTION_HEAD_STEPS + step + 1, total, accepted, best=weights)

    return weights


class _StarGan:
    """The critic's two heads share no layers: the gradient penalty would blunt the action head."""

    def __init__(self, categories: Sequence[int], actions: int, seed: int) -> None:
        self._random = torch.Generator().manual_seed(seed)
        self._actions = actions
        self.sharpness = 1.0
        width = sum(categories)
        self._feature_of = torch.arange(len(categories)).repeat_interleave(torch.tensor(categories))
        self._membership = functional.one_hot(self._feature_of).float()
        self.generator = self._network(width + actions, width)
        self.action_head = self._network(width, actions)
        self._realism_head = self._network(width, 1)
        self._optimisers = {
            network: torch.optim.Adam(network.parameters(), RATE, (0.5, 0.999), fused=True)
            for network in (self.generator, self.action_head, self._realism_head)
        }

    def _network(self, inputs: int, outputs: int) -> nn.Sequential:
        layers: list[nn.Module] = []
        for before, after in pairwise((inputs, HIDDEN, HIDDEN, outputs)):
            layers += [linear := nn.Linear(before, after), nn.ReLU()]
            nn.init.kaiming_uniform_(linear.weight, 1.0, generator=self._random)
            nn.init.zeros_(linear.bias)
        return nn.Sequential(*layers[:-1])

    def _generate(self, states: Tensor, targets: Tensor) -> Tensor:
        """A Gumbel-softmax over each feature's categories. Inference takes the greatest score."""
        asked = torch.cat([states, functional.one_hot(targets, self._actions)], dim=1)
        noise = torch.empty_like(states).exponential_(generator=self._random).clamp(min=1e-9).log()
        scores: Tensor = (self.generator(asked) + SKIP * states - noise) * self.sharpness
        with torch.no_grad():
            tops = scores.new_empty(len(scores), self._membership.shape[1]).scatter_reduce_(
                1, self._feature_of.expand_as(scores), scores, "amax", include_self=False
            )
        odds = (scores - tops[:, self._feature_of]).clamp(min=-30).exp()
        return odds / (odds @ self._membership @ self._membership.T)

    def _judge_action(self, states: Tensor) -> Tensor:
        blurred = states + BLUR * torch.randn(states.shape, generator=self._random)
        verdicts: Tensor = self.action_head(blurred)
        return verdicts

    def _shuffled(self, labels: Tensor) -> Tensor:
        return labels[torch.randperm(len(labels), generator=self._random)]

    def _descend(self, network: nn.Sequential, loss: Tensor) -> None:
        self._optimisers[network].zero_grad()
        loss.backward(inputs=list(network.parameters()))
        self._optimisers[network].step()

    def set_rate(self, rate: float) -> None:
        for optimiser in self._optimisers.values():
            optimiser.param_groups[0]["lr"] = rate

    def train_action_head(self, states: Tensor, labels: Tensor) -> None:
        loss = functional.cross_entropy(self._judge_action(states), labels, label_smoothing=0.05)
        self._descend(self.action_head, loss)

    def train_realism_head(self, states: Tensor, labels: Tensor) -> None:
        with torch.no_grad():
            fakes = self._generate(states, self._shuffled(labels))
        mix = torch.rand(len(states), 1, generator=self._random)
        mixed = torch.lerp(states, fakes, mix).requires_grad_()
        [slope] = torch.autograd.grad(self._realism_head(mixed).sum(), mixed, create_graph=True)
        real, fake = self._realism_head(torch.cat([states, fakes])).chunk(2)
        penalty = (slope.norm(dim=1) - 1).square().mean()
        self._descend(self._realism_head, fake.mean() - real.mean() + PENALTY * penalty)

    def train_generator(self, states: Tensor, labels: Tensor) -> float:
        targets = self._shuffled(labels)
        fakes = self._generate(states, targets)
        verdicts = self._judge_action(fakes)
        loss = (
            -REALISM * self._realism_head(fakes).mean()
            + functional.cross_entropy(verdicts, targets)
            + CYCLE * (states - self._generate(fakes, labels)).abs().mean()
        )
        self._descend(self.generator, loss)
        return float((verdicts.argmax(dim=1) == targets).float().mean())
