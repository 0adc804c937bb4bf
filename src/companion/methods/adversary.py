"""The network that tries to read a row's group from its representation."""

import torch
from torch import Tensor, nn

from companion.methods.erm import Problem
from companion.methods.layers import StackedLinear
from companion.streams import stream

HIDDEN_UNITS = 128


class Adversary(nn.Module):
    """Log-probabilities of the groups, as [models, batch, groups]. `sizes` counts its training rows."""

    sizes: Tensor

    def __init__(self, problem: Problem, sizes: Tensor, name: str) -> None:
        super().__init__()
        models, groups = sizes.shape
        rng = stream(problem.seed, "adversary", name)
        self.hidden = StackedLinear(models, problem.width, HIDDEN_UNITS, rng, problem.dtype)
        self.output = StackedLinear(models, HIDDEN_UNITS, groups, rng)
        self.register_buffer("sizes", sizes)

    def forward(self, features: Tensor) -> Tensor:
        logits = self.output(self.hidden(features).relu())
        return logits.masked_fill(self.sizes[:, None] == 0, -1e4).log_softmax(2)

    def balanced_error(self, features: Tensor, groups: Tensor, seen: Tensor | float = 1.0) -> Tensor:
        """Cross-entropy over the `seen` rows, each weighted by 1 / P(its group). It is 0 if none is seen."""
        weights = seen / self.sizes.clamp(min=1).gather(1, groups)
        errors = -self(features).gather(2, groups[..., None])[..., 0]
        return (weights * errors).sum(1) / weights.sum(1).clamp(min=torch.finfo().tiny)
