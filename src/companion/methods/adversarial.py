"""A representation that is independent of the group, whatever the label: the primer's constraint.

The primer names no algorithm, so this one is our own choice. Its adversary is a kernel ridge regression,
solved exactly on every batch, after Sadeghi, Yu and Boddeti (2019). An adversary that learns by gradient
steps lags behind the encoder, which then hides the group from it and removes nothing.
"""

import torch
from torch import Tensor, nn

from companion.methods.erm import ERM, Batch, Problem

RIDGE = 1.0
#: Units are standardised, so that shrinking one hides little. Without a floor, idle units' gradients explode.
FLOOR = 0.1


class Adversarial(ERM):
    """The loss rises with the share of the groups' variance that the best adversary can explain."""

    def __init__(self, problem: Problem, *, penalty: float) -> None:
        super().__init__(problem)
        self.penalty = penalty

    def explained(self, features: Tensor, groups: Tensor) -> Tensor:
        """That share for each model, less what the adversary would explain of shuffled groups."""
        rows = features.shape[1]
        x = features.float() - features.float().mean(1, keepdim=True)
        x = x * (x.square().mean(1, keepdim=True) + FLOOR).rsqrt()
        lengths = x.square().sum(2)
        distances = lengths[:, :, None] + lengths[:, None] - 2 * x @ x.mT
        kernel = torch.exp(-distances / (distances.mean((1, 2), keepdim=True) + 1))
        smoother = torch.linalg.solve(kernel + RIDGE * torch.eye(rows, device=x.device), kernel)

        targets = nn.functional.one_hot(groups, self.group_count).float()
        targets = targets - targets.mean(1, keepdim=True)
        found = (targets * (smoother @ targets)).sum((1, 2)) / targets.square().sum((1, 2)).clamp(min=1e-6)
        by_chance = (smoother.diagonal(dim1=1, dim2=2).sum(1) - smoother.sum((1, 2)) / rows) / max(
            rows - 1, 1
        )
        return found - by_chance

    def loss(self, batch: Batch) -> Tensor:
        # Squared, so that a representation that is already fair is not shaken by each batch's chance.
        excess = self.explained(batch.features, batch.groups).relu()
        return super().loss(batch) + self.penalty * excess.square()
