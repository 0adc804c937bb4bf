"""Domain-independent training (Wang et al., 2020): one head for each group, on one representation."""

from torch import Tensor, nn

from companion.methods.erm import ERM, Batch, Problem


class DomainInd(ERM):
    """A row trains its own group's head. Prediction needs no group.

    It is the `sum` of all heads' logits, as in the authors' code, or comes from the head with the
    `largest` activation, as in their text. A head has one logit, so that is the one furthest from 0.
    """

    def __init__(self, problem: Problem, *, inference: str) -> None:
        super().__init__(problem)
        self.inference = inference

    def head_count(self) -> int:
        return self.group_count

    def row_losses(self, batch: Batch) -> Tensor:
        own = self.head(batch.features).gather(2, batch.groups[..., None])[..., 0]
        return nn.functional.binary_cross_entropy_with_logits(own, batch.labels, reduction="none")

    def score(self, features: Tensor) -> Tensor:
        logits = self.head(features) * (self.sizes > 0)[:, None]
        if self.inference == "sum":
            return logits.sum(2)
        return logits.gather(2, logits.abs().argmax(2, keepdim=True))[..., 0]
