"""Empirical risk minimisation (Equation 1 of "Subgroups Matter"), which the other methods modify."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from companion.methods.layers import StackedLinear, group_means
from companion.streams import stream


@dataclass(frozen=True)
class Problem:
    """The training rows, as a stack of models sees them. Each model has its own grouping."""

    labels: np.ndarray  # [rows]
    groups: np.ndarray  # [models, rows], numbered from 0
    width: int  # of the representation
    seed: int
    dtype: torch.dtype = torch.float32
    #: The logits that ERM gives the training rows after so many epochs.
    erm_logits: Callable[[int], np.ndarray] | None = None
    #: Counts groups that only validation rows have, too.
    group_count: int = 1
    #: For heads, which are trained to convergence: the factor on a step size that suits their epochs.
    pace: float | None = None
    #: For linear heads: the whitened training rows, and each direction's deviation before it was whitened.
    features: Callable[[], Tensor] | None = None
    spreads: Tensor | None = None
    #: The groups that the rows would have with the other label, or -1 where no row is in that group.
    flipped_groups: Callable[[], np.ndarray] | None = None
    #: Whether each row's A differs from its label. It is for reports, and no method may train on it.
    conflicting: np.ndarray | None = None


class Batch(NamedTuple):
    features: Tensor  # [models or 1, batch, width]
    labels: Tensor  # [models, batch]
    groups: Tensor  # [models, batch]


class ERM(nn.Module):
    """A head, a sampler and a loss, for several independent models at once.

    Every tensor of a method has the models along its first axis, and a loss is one number a model.
    """

    sizes: Tensor  # [models, groups]: training rows in each group; 0 pads the models with fewer groups

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem
        self.models = len(problem.groups)
        self.group_count = max(problem.group_count, int(problem.groups.max()) + 1)
        sizes = np.stack([np.bincount(groups, minlength=self.group_count) for groups in problem.groups])
        self.register_buffer("sizes", torch.from_numpy(sizes).float())
        self.head = StackedLinear(self.models, problem.width, self.head_count(), stream(problem.seed, "head"))

    def head_count(self) -> int:
        return 1

    def sampling_weights(self) -> np.ndarray | None:
        """[models, rows] weights with which rows are drawn, or None to shuffle them."""
        return None

    def order(self, epoch: int) -> np.ndarray:
        """The rows of one epoch: [1, rows] if the models share them, else [models, rows]."""
        rng, count = stream(self.problem.seed, "order", epoch), len(self.problem.labels)
        if (weights := self.sampling_weights()) is None:
            return rng.permutation(count)[None]
        draws, rows = rng.random(count), np.empty(weights.shape, dtype=np.int64)
        rising = draws.argsort()  # searching in order is several times faster
        for own, edges in zip(rows, weights.cumsum(1), strict=True):
            own[rising] = np.searchsorted(edges, draws[rising] * edges[-1], "right")
        return rows

    def row_losses(self, batch: Batch) -> Tensor:
        """The cross-entropy of each row, as [models, batch]. Checkpoints are selected on it."""
        logits = self.score(batch.features)
        return nn.functional.binary_cross_entropy_with_logits(logits, batch.labels, reduction="none")

    def group_losses(self, batch: Batch) -> Tensor:
        """The mean of `row_losses` in each group, as [models, groups]. One that the batch lacks has 0."""
        return group_means(self.row_losses(batch), batch.groups, self.group_count)[0]

    def loss(self, batch: Batch) -> Tensor:
        return self.row_losses(batch).mean(1)

    def score(self, features: Tensor) -> Tensor:
        """The logit of each row, as [models, batch]. It may not use the row's group."""
        return self.head(features)[..., 0]

    def second_stage(self, validation: Batch) -> None:
        """Change the weights once more, after the checkpoint is chosen, given all the validation rows."""

    def learned(self, model: int) -> dict[str, Any]:
        """What else to store with one model's run."""
        return {}
