"""Equation 3 of "Subgroups Matter" as a weighted loss: what resampling minimises on average.

All groupings see the same batches, so thousands of heads can train as one matrix.
"""

from torch import Tensor

from companion.methods.erm import ERM, Batch


class Reweighting(ERM):
    def loss(self, batch: Batch) -> Tensor:
        equal_share = self.sizes.sum(1, keepdim=True) / (self.sizes > 0).sum(1, keepdim=True)
        return (self.row_losses(batch) * equal_share / self.sizes.gather(1, batch.groups)).mean(1)
