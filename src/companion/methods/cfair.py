"""Conditional learning of fair representations (Zhao et al., 2020), for any number of groups."""

import numpy as np
import torch
from torch import Tensor, nn

from companion.methods.erm import ERM, Batch, Problem
from companion.methods.layers import StackedLinear
from companion.streams import stream

HIDDEN_UNITS = 128
#: Each class's rows are padded to a multiple of this, since every new shape costs a CPU a new kernel.
ROWS_A_BLOCK = 8


class Adversaries(nn.Module):
    """For each model, one network a class, which guesses its rows' groups from their representation.

    The first axis holds model 0's class 0, model 0's class 1, model 1's class 0, and so on.
    """

    sizes: Tensor  # [models × classes, groups]: training rows

    def __init__(self, problem: Problem, group_count: int) -> None:
        super().__init__()
        sizes = [
            np.bincount(groups[problem.labels == label], minlength=group_count)
            for groups in problem.groups
            for label in (0, 1)
        ]
        self.register_buffer("sizes", torch.from_numpy(np.stack(sizes)).float())
        rngs = [stream(problem.seed, "adversary", f"class {label}") for label in (0, 1)]
        self.hidden = StackedLinear(len(problem.groups), problem.width, HIDDEN_UNITS, rngs, problem.dtype)
        self.output = StackedLinear(len(problem.groups), HIDDEN_UNITS, group_count, rngs)

    def guesses(self, features: Tensor) -> Tensor:
        """Log-probabilities, as [models × classes, groups, rows]."""
        logits = self.output(self.hidden(features).relu_()).mT
        return logits.masked_fill(self.sizes[..., None] == 0, -1e4).log_softmax(1)

    def forward(self, batch: Batch) -> Tensor:
        """The balanced errors, as [models, classes]: cross-entropy weighted by 1 / P(group | class)."""
        labels = batch.labels[0]  # all models see the same batch
        belongs, rows = torch.stack([1 - labels, labels]).sort(descending=True, stable=True)
        count = -(-int(belongs.sum(1).max()) // ROWS_A_BLOCK) * ROWS_A_BLOCK
        features, groups = (
            each.index_select(1, rows[:, :count].flatten()).unflatten(1, (2, -1)).flatten(0, 1)
            for each in (batch.features, batch.groups)
        )
        errors = -self.guesses(features).gather(1, groups[:, None])[:, 0]
        weights = belongs[:, :count].repeat(len(batch.groups), 1) / self.sizes.gather(1, groups).clamp(min=1)
        shares = weights / weights.sum(1, keepdim=True).clamp(min=torch.finfo().tiny)
        return (shares * errors).sum(1).view(-1, 2)


class CFair(ERM):
    """One adversary for each class descends its error, and the representation ascends it."""

    def __init__(self, problem: Problem, *, mu: float) -> None:
        super().__init__(problem)
        self.mu = mu
        self.adversaries = Adversaries(problem, self.group_count)

    def loss(self, batch: Batch) -> Tensor:
        reversed_gradient = batch._replace(features=2 * batch.features.detach() - batch.features)
        return super().loss(batch) + self.mu * self.adversaries(reversed_gradient).mean(1)
