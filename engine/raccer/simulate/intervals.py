"""95% confidence intervals of what was estimated from runs."""

from math import sqrt

from raccer.core.arrays import Floats

Interval = tuple[float, float]


def wilson_interval(share: float, runs: int, errors: float = 1.96) -> Interval:
    """Of a chance."""
    width = errors**2 / runs
    centre = (share + width / 2) / (1 + width)
    radius = sqrt(width * share * (1 - share) + width**2 / 4) / (1 + width)
    return max(0.0, min(share, centre - radius)), min(1.0, max(share, centre + radius))


def mean_interval(values: Floats) -> Interval:
    """Of a mean, by Student's t."""
    from scipy.special import stdtrit  # Slow to import, so not before the window's first paint.

    radius = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / sqrt(len(values)))
    return float(values.mean()) - radius, float(values.mean()) + radius
