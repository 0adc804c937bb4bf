"""What the loop asks of a draw's inputs, whether they are digits, photographs, texts or features."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from torch import Tensor


class Inputs(Protocol):
    """A draw's rows as model inputs, with a first axis for the models (of length 1 if they share rows)."""

    chunk: int  # rows to evaluate at once

    def plain(self, rows: np.ndarray) -> Tensor: ...

    def batches(self, orders: list[np.ndarray], epoch: int, batch_size: int) -> list[Iterator[Tensor]]: ...


def gathered(pool: Tensor, order: Tensor, batch_size: int) -> Iterator[Tensor]:
    """Batches of `pool`'s rows in a [models, rows] order."""
    for rows in order.split(batch_size, dim=1):
        yield pool.index_select(0, rows.flatten()).unflatten(0, rows.shape)
