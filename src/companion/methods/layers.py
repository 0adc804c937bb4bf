"""Layers that hold one independent set of weights for each model of a stack."""

import numpy as np
import torch
from torch import Tensor, nn


def initial_weights(
    rng: np.random.Generator, models: int, outputs: int, fan_in: int
) -> tuple[Tensor, Tensor]:
    """PyTorch's default initialisation, the same for every model: [models, outputs, fan_in] and biases.

    It is drawn one output at a time, so an output's weights do not depend on how many follow it.
    """
    drawn = torch.from_numpy(rng.uniform(-1, 1, (outputs, fan_in + 1)) / fan_in**0.5).float()
    return drawn[:, :-1].repeat(models, 1, 1), drawn[:, -1].repeat(models, 1)


class StackedLinear(nn.Module):
    """Maps [models or 1, batch, inputs] to [models, batch, outputs], computing in `dtype`.

    Given several generators, each model has a layer from each, side by side along the first axis.
    """

    def __init__(
        self,
        models: int,
        inputs: int,
        outputs: int,
        rng: np.random.Generator | list[np.random.Generator],
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__()
        rngs = rng if isinstance(rng, list) else [rng]
        drawn = [initial_weights(each, models, outputs, inputs) for each in rngs]
        self.weight, self.bias = (
            nn.Parameter(torch.stack(parts, dim=1).flatten(0, 1)) for parts in zip(*drawn, strict=True)
        )
        self.dtype = dtype

    def forward(self, x: Tensor) -> Tensor:
        # In a training step, frozen features are multiplied at the precision in which they come.
        dtype = x.dtype if self.training and not x.requires_grad else self.dtype
        return self._product(x.to(dtype), self.weight.to(dtype), self.bias.to(dtype)).to(self.dtype)

    @staticmethod
    def _product(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        if len(x) > 1 and x.requires_grad:  # this way round, its gradient comes out contiguous
            return torch.baddbmm(bias[:, None], x, weight.mT)
        if len(x) > 1:
            return torch.baddbmm(bias[..., None], weight, x.mT).mT
        # Models that see the same rows need only one matrix product between them.
        if bias.shape[1] == 1 < len(bias):  # with one output each, it is faster this way round
            return torch.addmm(bias, weight[:, 0], x[0].T)[..., None]
        together = nn.functional.linear(x[0], weight.flatten(0, 1), bias.flatten())
        return together.unflatten(1, bias.shape).transpose(0, 1).contiguous()


def group_means(values: Tensor, groups: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The mean of [models, batch] values in each group (0 where it is absent), and the groups' sizes."""
    empty = values.new_zeros(len(values), count)
    sizes = empty.scatter_add(1, groups, torch.ones_like(values))
    return empty.scatter_add(1, groups, values) / sizes.clamp(min=1), sizes
