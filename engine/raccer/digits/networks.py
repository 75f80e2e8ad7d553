"""The networks for digits. Each takes images as (rows, 1, 28, 28), with ink 1 on paper 0."""

import torch
from torch import Tensor, nn

from raccer.digits.datasets import DIGITS
from raccer.whynot.networks import Autoencoder, dense

CODE_SHAPE = (1, 14, 14)


class Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.classifier = classifier()
        self.supervised = paper_autoencoder(supervised=True)
        self.plain = paper_autoencoder(supervised=False)
        self.judge = evaluation_autoencoder()
        self.class_judges = nn.ModuleList(evaluation_autoencoder() for _ in range(DIGITS))
        # Convolutions with few channels run about twice as fast in this layout.
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def classifier() -> nn.Sequential:
    """The model to be explained. It gives logits."""
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 5), nn.MaxPool2d(2), nn.ReLU()),
        nn.Flatten(),
        dense(32 * 4 * 4, DIGITS),
    )


def paper_autoencoder(supervised: bool) -> Autoencoder:
    """The layers of the paper's supplement."""
    encoder = nn.Sequential(
        *(_convolution(1, 16), nn.ReLU(inplace=True)),
        *(_convolution(16, 16), nn.MaxPool2d(2), nn.ReLU()),
        _convolution(16, 1),
        nn.Flatten(),
    )
    decoder = nn.Sequential(
        nn.Unflatten(1, CODE_SHAPE),
        *(_convolution(1, 16), nn.ReLU(inplace=True), nn.Upsample(scale_factor=2)),
        *(_convolution(16, 16), nn.ReLU(inplace=True)),
        _convolution(16, 1),
    )
    return Autoencoder(encoder, decoder, dense(14 * 14, DIGITS) if supervised else None)


def evaluation_autoencoder() -> Autoencoder:
    """Its code is so narrow that it rebuilds well only what resembles its training images."""
    encoder = nn.Sequential(
        *(_convolution(1, 16), nn.MaxPool2d(2), nn.ReLU()),
        *(_convolution(16, 8), nn.MaxPool2d(2), nn.ReLU()),
        *(_convolution(8, 8), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()),
    )
    decoder = nn.Sequential(
        *(_convolution(8, 8), nn.ReLU(), nn.Upsample(scale_factor=2)),
        *(_convolution(8, 8), nn.ReLU(), nn.Upsample(scale_factor=2)),
        *(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.Upsample(scale_factor=2)),
        _convolution(16, 1),
    )
    return Autoencoder(encoder, decoder)


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


EPSILON = 1e-10


def image_metrics(
    networks: Networks, original: Tensor, image: Tensor, predicted: int, target: int
) -> dict[str, float]:
    """Every metric except gain, which needs the classifier. The images are (1, 1, 28, 28)."""
    by_all = networks.judge(image)
    by_target, by_origin = (networks.class_judges[digit](image) for digit in (target, predicted))
    # IM2 alone depends on where zero lies, and is defined for pixels from −0.5 to 0.5.
    size = float((image - 0.5).abs().sum())
    return {
        "realism": _distance(by_all, image),
        "actionability": float((image - original).abs().sum()),
        "im1": _distance(image, by_target) / (_distance(image, by_origin) + EPSILON),
        "im2": _distance(by_target, by_all) / (size + EPSILON),
    }


def _distance(first: Tensor, second: Tensor) -> float:
    return float((first - second).square().sum())
