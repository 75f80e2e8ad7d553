"""Training of the supervised autoencoder, on cross-entropy + λ · mean squared error."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from raccer.batch.sampling import labelled_states
from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress, relayed
from raccer.core.world import World
from raccer.storage.weights import Weights
from raccer.whynot.methods.prototype import encoded
from raccer.whynot.networks import (
    Autoencoder,
    initialised,
    on_one_thread,
    state_autoencoder,
    tensors_of,
)

RECONSTRUCTION_WEIGHT = 10.0
HEAD_L1 = 1e-5
PEAK_RATE = 6e-3
STEPS = 5_000
BATCH = 128
KEPT_PER_ACTION = 2_000


@on_one_thread
def train(world: World, agent: Agent, seed: int) -> Job[Weights]:
    """An autoencoder of the agent's states, and the states that prototypes are made of."""
    categories = world.categories
    assert categories is not None
    rng = np.random.default_rng(seed)
    features, actions = yield from labelled_states(world, agent, rng)
    by_action = [rng.permutation(np.flatnonzero(actions == a)) for a in np.unique(actions)]
    network = state_autoencoder(sum(categories), len(world.action_names))
    # The error is averaged over features, as it is over pixels, rather than over one-hot columns.
    weight = RECONSTRUCTION_WEIGHT * sum(categories) / len(categories)

    def loss() -> Tensor:
        share = max(1, BATCH // len(by_action))
        rows = np.concatenate([rng.choice(members, share) for members in by_action])
        items, labels = encoded(features[rows], categories), torch.tensor(actions[rows])
        return autoencoder_loss(network, items, labels, weight)

    generator = torch.Generator().manual_seed(seed)
    kept = np.concatenate([members[:KEPT_PER_ACTION] for members in by_action])
    known = {
        "features": features[kept].astype(np.min_scalar_type(max(categories))),
        "actions": actions[kept].astype(np.int32),
    }
    # Its arrays share their memory with the network, so they always hold what it has learnt.
    weights = Weights("prototype", tensors_of(network) | known)
    fitting = fit("Training the autoencoder", network, loss, STEPS, generator)
    yield from relayed(fitting, lambda progress: progress._replace(best=weights))
    return weights


def autoencoder_loss(
    network: Autoencoder, items: Tensor, labels: Tensor | None, weight: float
) -> Tensor:
    codes = network.encoder(items)
    error = functional.mse_loss(network.decoder(codes), items)
    if network.head is None or labels is None:
        return error
    penalty = HEAD_L1 * next(network.head.parameters()).abs().sum()
    return functional.cross_entropy(network.head(codes), labels) + weight * error + penalty


def fit(
    label: str,
    network: nn.Module,
    batch_loss: Callable[[], Tensor],
    steps: int,
    generator: torch.Generator,
) -> Job[None]:
    """Train afresh with Adam, on a rate that rises and then falls to nothing."""
    optimiser = torch.optim.Adam(initialised(network, generator).parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, PEAK_RATE, total_steps=steps, pct_start=0.15
    )
    for step in range(steps):
        with torch.enable_grad():
            loss = batch_loss()
            optimiser.zero_grad()
            loss.backward()
        optimiser.step()
        schedule.step()
        yield Progress(label, step + 1, steps, loss.item())
