"""The optimiser of heads, which follows the path of ridge solutions from a strong penalty to none.

On whitened features an epoch is enough to reach the solution for that epoch's penalty. So the choice of
an epoch, by validation loss, is the choice of a penalty.
"""

import numpy as np
import torch
from torch import Tensor

from companion.methods.erm import ERM
from companion.methods.layers import StackedLinear
from companion.training.stack import Stack

#: A small table is passed over until an epoch has so many steps. A longer epoch takes smaller steps.
STEPS = 32
#: Multiples of the learning rate. An intercept has far to go, and many hidden units move one logit.
INTERCEPT_RATE, HIDDEN_RATE = 4.0, 0.25
#: The first layer starts at this share of its usual size, so that chance is no part of the first epoch.
START = 0.02


def _epoch(rows: int, batch_size: int) -> tuple[int, int]:
    """The passes over the rows in an epoch, and the whole batches in a pass."""
    batches = max(1, rows // batch_size)
    return -(-STEPS // batches), batches


def pace(rows: int, batch_size: int) -> float:
    """The factor on every step size that lets an epoch go equally far, however many rows there are."""
    passes, batches = _epoch(rows, batch_size)
    return STEPS / (passes * batches)


def whole_batches(method: ERM, epoch: int, batch_size: int) -> np.ndarray:
    """The rows of an epoch. Each pass leaves out its last few, which would get a whole step to themselves."""
    passes, batches = _epoch(len(method.problem.labels), batch_size)
    return np.hstack([method.order(epoch * passes + i)[:, : batches * batch_size] for i in range(passes)])


class Ridge(torch.optim.Optimizer):
    """RMSProp with one scale for each unit, an exact step for the penalty, and each epoch's mean weights.

    The penalty is on the first layer's weights as they would be on the standardised columns, so a whitened
    direction pays 1 / its variance. Above a hidden layer the head's norm is at most 1, or it would grow to
    undo the penalty.
    """

    def __init__(self, stacks: list[Stack], variances: Tensor) -> None:
        super().__init__([weight for stack in stacks for weight in stack.network.parameters()], {"lr": 0.0})
        recipe = stacks[0].recipe
        self.pace = pace(len(stacks[0].method.problem.labels), recipe.batch_size)
        self.rates = dict.fromkeys(self.param_groups[0]["params"], HIDDEN_RATE if recipe.hidden else 1.0)
        self.costs: dict[Tensor, Tensor] = {}
        self.bounded: set[Tensor] = set()
        self.totals: dict[Tensor, Tensor] = {}
        for stack in stacks:
            head = stack.method.head
            first = next(layer for layer in stack.network.modules() if isinstance(layer, StackedLinear))
            self.costs[first.weight] = 1 / variances.to(first.weight.device)
            for weight in first.parameters():
                weight.data *= START
            self.rates[head.bias] = INTERCEPT_RATE
            if first is not head:
                self.costs[first.bias] = first.bias.new_ones(())
                self.bounded.add(head.weight)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        settings = self.param_groups[0]
        for weight in settings["params"]:
            if (gradient := weight.grad) is None:
                continue
            square = gradient.square().mean(-1, keepdim=True) if weight.ndim > 2 else gradient.square()
            state = self.state[weight]
            state["step"] = state.get("step", 0) + 1
            memory = min(state["step"], 2 * STEPS / self.pace)
            state["square"] = state.get("square", square).lerp(square, 1 / memory)
            size = (state["square"] + 1e-12).rsqrt_().mul_(settings["lr"] * self.pace * self.rates[weight])
            weight.addcmul_(gradient, size, value=-1)
            if weight in self.costs:
                weight.div_((size * settings["penalty"] * self.costs[weight]).add_(1))
            if weight in self.bounded:
                weight.div_(weight.norm(dim=-1, keepdim=True).clamp_(min=1))
            if weight not in self.totals:
                self.totals[weight] = torch.zeros_like(weight)
            self.totals[weight].add_(weight)

    @torch.no_grad()
    def average(self) -> None:
        """End an epoch at the mean of its steps, in which the batches' noise cancels."""
        for weight, total in self.totals.items():
            weight.copy_(total * (self.pace / STEPS))
        self.totals.clear()
