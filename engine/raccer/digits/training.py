"""Training of the classifier, the paper's two autoencoders and those that the metrics use."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.digits.datasets import DIGITS, Labelled
from raccer.digits.networks import Networks
from raccer.storage.weights import Weights
from raccer.whynot.methods.descent import NEIGHBOURS
from raccer.whynot.networks import Autoencoder, on_one_thread, tensors_of
from raccer.whynot.training.prototype import RECONSTRUCTION_WEIGHT, autoencoder_loss, fit

BATCH = 32
KEPT_PER_DIGIT = 200
DISTORTION = torch.tensor([[0.12, 0.2, 0.12], [0.2, 0.12, 0.12]])
"""How far each entry of a random affine map may differ from the identity matrix."""


@on_one_thread
def train(digits: Labelled, steps: int, seed: int) -> Job[Weights]:
    """Every network trains for `steps` batches, but a one-digit autoencoder for a quarter."""
    counts = np.bincount(digits.labels, minlength=DIGITS)
    if counts.min() < NEIGHBOURS:
        raise InputError(
            f"Training needs at least {NEIGHBOURS} images of each digit, and has {counts.min()} "
            f"of the digit {counts.argmin()}."
        )
    networks, generator = Networks(), torch.Generator().manual_seed(seed)
    images, labels = torch.tensor(digits.pixels)[:, None], torch.tensor(digits.labels).long()

    def classifier_loss() -> Tensor:
        rows = torch.randint(len(images), (BATCH,), generator=generator)
        logits = networks.classifier(_distorted(images[rows], generator))
        return functional.cross_entropy(logits, labels[rows])

    yield from fit("The classifier", networks.classifier, classifier_loss, steps, generator)
    autoencoders = {
        "The supervised autoencoder": (networks.supervised, images, steps),
        "The plain autoencoder": (networks.plain, images, steps),
        "The judge of all digits": (networks.judge, images, steps),
    }
    for digit, judge in enumerate(networks.class_judges):
        assert isinstance(judge, Autoencoder)
        autoencoders[f"The judge of {digit}s"] = (judge, images[labels == digit], steps // 4)
    for label, (network, items, length) in autoencoders.items():
        yield from train_autoencoder(label, network, networks.classifier, items, length, seed)

    rng = np.random.default_rng(seed)
    by_digit = [rng.permutation(np.flatnonzero(digits.labels == d)) for d in range(DIGITS)]
    kept = np.concatenate([rows[:KEPT_PER_DIGIT] for rows in by_digit])
    items_kept = {"images": digits.images[kept], "labels": digits.labels[kept]}
    return Weights("digits", tensors_of(networks) | items_kept)


def train_autoencoder(
    label: str,
    network: Autoencoder,
    classifier: nn.Module,
    images: Tensor,
    steps: int,
    seed: int,
    weight: float = RECONSTRUCTION_WEIGHT,
) -> Job[None]:
    """One seed gives the supervised and the plain autoencoder the same first weights."""
    generator = torch.Generator().manual_seed(seed)

    def loss() -> Tensor:
        rows = torch.randint(len(images), (BATCH,), generator=generator)
        # Half of the images are left undistorted, since resampling blurs and real digits are sharp.
        sharp, others = images[rows].chunk(2)
        batch = torch.cat([sharp, _distorted(others, generator)])
        with torch.no_grad():
            labels = None if network.head is None else classifier(batch).argmax(1)
        return autoencoder_loss(network, batch, labels, weight)

    return fit(label, network, loss, steps, generator)


def _distorted(images: Tensor, generator: torch.Generator) -> Tensor:
    strays = 2 * torch.rand(len(images), 2, 3, generator=generator) - 1
    maps = torch.eye(2, 3) + DISTORTION * strays
    grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)
