"""Group logit adjustment (Menon et al., 2021; for groups, Liu et al., 2023).

Training adds to each logit the log odds that the groups' sizes alone would give, so the model need not learn
them. On AY that is log n(A, Y = 1) / n(A, Y = 0). Scores leave it out, and so need no group.
Liu et al. infer the groups, and also mix rows. Here they are given, and if they ignore the label this is ERM.
"""

import torch
from torch import Tensor, nn

from companion.methods.erm import ERM, Batch, Problem
from companion.methods.layers import group_means


class LogitAdjustment(ERM):
    offsets: Tensor  # [models, 2 × group + label]

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert problem.flipped_groups is not None
        groups, labels = torch.from_numpy(problem.groups), torch.tensor(problem.labels).long()
        flipped = torch.from_numpy(problem.flipped_groups()).clamp(max=self.group_count - 1) + 1
        logs = nn.functional.pad(self.sizes, (1, 0)).clamp(min=0.5).log()  # an empty group counts half a row
        odds = (2 * labels - 1) * (logs.gather(1, groups + 1) - logs.gather(1, flipped))
        self.register_buffer("offsets", group_means(odds, 2 * groups + labels, 2 * self.group_count)[0])

    def row_losses(self, batch: Batch) -> Tensor:
        logits = self.score(batch.features) + self.offsets.gather(1, 2 * batch.groups + batch.labels.long())
        return nn.functional.binary_cross_entropy_with_logits(logits, batch.labels, reduction="none")
