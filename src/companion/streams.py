"""Named random streams: a seed fixes everything, and no use of chance disturbs another."""

from zlib import crc32

import numpy as np


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    """The generator for one purpose under one seed, such as `stream(0, "order", epoch)`."""
    return np.random.default_rng([seed, *(crc32(str(word).encode()) for word in purpose)])
