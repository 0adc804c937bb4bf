"""Conditional learning of fair representations (Zhao et al., 2020), for any number of groups."""

import numpy as np
import torch
from torch import Tensor, nn

from companion.methods.erm import ERM, Batch, Problem
from companion.methods.layers import StackedLinear
from companion.streams import stream

HIDDEN_UNITS = 128


class Adversary(nn.Module):
    """Guesses the group of one class's rows from their representation."""

    sizes: Tensor  # [models, groups]: training rows of that class

    def __init__(self, problem: Problem, label: int, group_count: int) -> None:
        super().__init__()
        self.label, models = label, len(problem.groups)
        sizes = [
            np.bincount(groups[problem.labels == label], minlength=group_count) for groups in problem.groups
        ]
        self.register_buffer("sizes", torch.from_numpy(np.stack(sizes)).float())
        rng = stream(problem.seed, "adversary", f"class {label}")
        self.hidden = StackedLinear(models, problem.width, HIDDEN_UNITS, rng, problem.dtype)
        self.output = StackedLinear(models, HIDDEN_UNITS, group_count, rng)

    def guesses(self, features: Tensor) -> Tensor:
        """Log-probabilities, as [models, batch, groups]."""
        logits = self.output(self.hidden(features).relu())
        return logits.masked_fill(self.sizes[:, None] == 0, -1e4).log_softmax(2)

    def forward(self, batch: Batch) -> Tensor:
        """The balanced error: cross-entropy weighted by 1 / P(group | class), or 0 with no such rows."""
        rows = (batch.labels[0] == self.label).nonzero()[:, 0]  # all models see the same batch
        groups = batch.groups.index_select(1, rows)
        errors = -self.guesses(batch.features.index_select(1, rows)).gather(2, groups[..., None])[..., 0]
        weights = 1 / self.sizes.gather(1, groups)
        return (weights * errors).sum(1) / weights.sum(1).clamp(min=torch.finfo().tiny)


class CFair(ERM):
    """One adversary for each class descends its error, and the representation ascends it."""

    def __init__(self, problem: Problem, *, mu: float) -> None:
        super().__init__(problem)
        self.mu = mu
        self.adversaries = nn.ModuleList(Adversary(problem, label, self.group_count) for label in (0, 1))

    def loss(self, batch: Batch) -> Tensor:
        reversed_gradient = batch._replace(features=2 * batch.features.detach() - batch.features)
        first, second = (adversary(reversed_gradient) for adversary in self.adversaries)
        return super().loss(batch) + self.mu * (first + second) / 2
