"""Conditional learning of fair representations (Zhao et al., 2020), for any number of groups."""

import numpy as np
import torch
from torch import Tensor, nn

from companion.methods.adversary import Adversary
from companion.methods.erm import ERM, Batch, Problem


class CFair(ERM):
    """One adversary for each class guesses the group, and the representation ascends their error.

    Weights of 1 / P(group | class) make that error balanced.
    """

    def __init__(self, problem: Problem, *, mu: float) -> None:
        super().__init__(problem)
        self.mu = mu
        self.adversaries = nn.ModuleList()
        for label in (0, 1):
            groups = problem.groups[:, problem.labels == label]
            sizes = np.stack([np.bincount(row, minlength=self.group_count) for row in groups])
            self.adversaries.append(Adversary(problem, torch.from_numpy(sizes).float(), f"class {label}"))

    def loss(self, batch: Batch) -> Tensor:
        reversed_gradient = 2 * batch.features.detach() - batch.features
        errors = [
            Adversary.balanced_error(adversary, reversed_gradient, batch.groups, seen=batch.labels == label)  # type: ignore[arg-type]
            for label, adversary in enumerate(self.adversaries)
        ]
        return super().loss(batch) + self.mu * (errors[0] + errors[1]) / 2
