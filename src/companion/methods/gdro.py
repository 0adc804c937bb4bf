"""Group distributionally robust optimisation (Sagawa et al., 2020, Algorithm 1 and Equation 5)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from companion.methods.erm import Batch, Problem
from companion.methods.resampling import Resampling

#: On heads, a smaller group keeps an equal share. Its loss is mostly chance, and could win all the weight.
FEWEST_TO_COMPETE = 30


class GroupDRO(Resampling):
    """Each step raises the weight q of the groups whose loss is high, then descends on Σ q·loss.

    As in the authors' code, batches are shuffled by default, and an absent group has a loss of 0.
    On heads q runs to its equilibrium. There the step is divided by the number of groups, since each group's
    loss in a batch is the noisier for it.
    """

    weights: Tensor
    total_weights: Tensor
    allowance: Tensor

    def __init__(self, problem: Problem, *, step_size: float, adjustment: float, sampler: str) -> None:
        super().__init__(problem)
        self.step_size, self.sampler = step_size, sampler
        present = (self.sizes > 0).float()
        self.register_buffer("weights", present / present.sum(1, keepdim=True))
        self.register_buffer("total_weights", torch.zeros_like(present))
        self.register_buffer("allowance", adjustment / self.sizes.clamp(min=1).sqrt())

    def sampling_weights(self) -> np.ndarray | None:
        return super().sampling_weights() if self.sampler == "balanced" else None

    def loss(self, batch: Batch) -> Tensor:
        losses = self.group_losses(batch)
        rise = self.step_size * (losses.detach() + self.allowance)
        if pace := self.problem.pace:
            share, competing = 1 / (self.sizes > 0).sum(1, keepdim=True), self.sizes >= FEWEST_TO_COMPETE
            won = (self.weights.log() + pace * share * rise).where(competing, -torch.inf).softmax(1)
            self.weights = (won * share * competing.sum(1, keepdim=True)).where(competing, self.weights)
        else:
            self.weights = (self.weights.log() + rise).softmax(1)
        self.total_weights += self.weights
        return (self.weights * losses).sum(1)

    def learned(self, model: int) -> dict[str, Any]:
        """The group weights at the checkpoint, and their mean over the steps that led to it."""
        count = int(self.problem.groups[model].max()) + 1
        last, total = self.weights[model, :count], self.total_weights[model, :count]
        found = {"group_weights": last, "mean_group_weights": total / total.sum()}
        return {name: [round(weight, 4) for weight in weights.tolist()] for name, weights in found.items()}
