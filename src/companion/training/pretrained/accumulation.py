"""Passing a batch through a backbone in pieces, where its activations would not fit in memory at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

#: The share of a device's memory that one batch's activations may take.
SHARE = 0.5


def rows_that_fit(encode: Callable[[Tensor], Tensor], row: Tensor, memory: int) -> int:
    """How many inputs like `row` can be differentiated at once, from what autograd keeps for two and four."""

    def kept(rows: int) -> int:
        storages: dict[int, Tensor] = {}

        def keep(tensor: Tensor) -> None:
            storages[tensor.untyped_storage().data_ptr()] = tensor.detach()

        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(keep, lambda _: row):
            encode(row.expand(rows, *row.shape))
        return sum(tensor.untyped_storage().nbytes() for tensor in storages.values())

    return max(2, int(SHARE * memory * 2 / max(1, kept(4) - kept(2))))


def in_pieces(encode: Callable[[Tensor], Tensor], network: nn.Module, x: Tensor, most: int) -> Tensor:
    """`encode(x)`, by at `most` so many rows at a time.

    gDRO's and CFair's losses are not sums over rows. So each sees the whole batch's features, and the
    pieces are computed again, one by one, as their gradients accumulate.
    """
    pieces = x.tensor_split(-(-len(x) // most))
    if len(pieces) == 1 or not torch.is_grad_enabled():
        return torch.cat([encode(piece) for piece in pieces])
    options: dict[str, Any] = {"context_fn": lambda: (nullcontext(), _statistics_held(network))}
    return torch.cat([checkpoint(encode, piece, use_reentrant=False, **options) for piece in pieces])


@contextmanager
def _statistics_held(network: nn.Module) -> Iterator[None]:
    """Batch normalisation must not count a piece a second time."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]
    momenta = [layer.momentum for layer in layers]
    for layer in layers:
        layer.momentum = 0.0
    try:
        yield
    finally:
        for layer, momentum in zip(layers, momenta, strict=True):
            layer.momentum = momentum
