"""Random generators for the same luck and for other luck."""

import numpy as np

_ANY_SEED = np.random.SeedSequence(0)


def copied(rng: np.random.Generator) -> np.random.Generator:
    """Goes on as `rng` would. Several times faster than a deep copy."""
    bits = type(rng.bit_generator)(_ANY_SEED)
    bits.state = rng.bit_generator.state
    return np.random.Generator(bits)


def other_luck(luck: int) -> np.random.Generator:
    """Its draws are not those of any episode's seed."""
    return np.random.default_rng([luck, 0, 2])
