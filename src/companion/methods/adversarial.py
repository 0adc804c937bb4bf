"""A representation that is independent of the group, whatever the label: the primer's constraint.

The primer names no algorithm. This one is our own choice: the confusion loss of Tzeng et al. (2015).
"""

from torch import Tensor
from torch.func import functional_call

from companion.methods.adversary import Adversary
from companion.methods.erm import ERM, Batch, Problem


class Adversarial(ERM):
    """One adversary learns to guess the group, while the representation learns to leave it undecided."""

    def __init__(self, problem: Problem, *, penalty: float) -> None:
        super().__init__(problem)
        self.penalty = penalty
        self.adversary = Adversary(problem, self.sizes.clone(), "marginal")

    def loss(self, batch: Batch) -> Tensor:
        error = self.adversary.balanced_error(batch.features.detach(), batch.groups)
        held_still = {name: weight.detach() for name, weight in self.adversary.named_parameters()}
        guesses = functional_call(self.adversary, held_still, batch.features)
        present = (self.sizes > 0).float()
        undecided = present / present.sum(1, keepdim=True)
        confusion = -(undecided[:, None] * guesses).sum(2).mean(1)
        return super().loss(batch) + error + self.penalty * confusion
