"""The metrics of an image, by autoencoders that the search does not use."""

from torch import Tensor

from raccer.digits.networks import Networks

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
