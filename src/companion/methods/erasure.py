"""A fair representation in closed form: linear concept erasure (LEACE; Belrose et al., 2023).

The features are projected so that all groups have the same mean on the training rows. No linear model can
then tell the groups apart, and every head gives them the same mean logit.
"""

import torch
from torch import Tensor, nn

from companion.methods.erm import ERM, Problem

#: LEACE reads the group by least squares, which with hundreds of features partly fits noise. With this ridge
#: penalty, less of the gap comes back on validation rows.
RIDGE = 1.0


class Erasure(ERM):
    means: Tensor  # [models, groups, width]: each group's mean; the overall mean is 0
    readers: Tensor  # [models, width, groups]: how much of each of those a row holds

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert problem.features is not None and problem.spreads is not None
        members = nn.functional.one_hot(torch.from_numpy(problem.groups), self.group_count).double()
        means = members.mT @ problem.features().cpu().double() / self.sizes.clamp(min=1)[..., None]
        variances = problem.spreads.cpu().double().square()
        shrunk = means * variances / (variances + RIDGE)
        self.register_buffer("means", means.float())
        self.register_buffer("readers", (shrunk.mT @ torch.linalg.pinv(means @ shrunk.mT, rtol=1e-6)).float())

    def score(self, features: Tensor) -> Tensor:
        erased = (self.readers @ (self.means @ self.head.weight.mT)).to(features.dtype)
        return super().score(features) - (features @ erased)[..., 0].float()
