"""The paper's two-layer CNN, as a stack of independent copies."""

from typing import Any

import torch
from torch import Tensor, nn

from companion.methods.layers import initial_weights
from companion.streams import stream

_SAME_WIDTH_INTEGER = {torch.bfloat16: torch.int16, torch.float32: torch.int32}


class _RectifiedPool(torch.autograd.Function):
    """ReLU then 2 × 2 max-pooling of a channels-last tensor, under half the cost of torch's on a CPU.

    Positive floats order as their bit patterns do, and negative ones are negative integers. So the
    comparisons run on integers, and masks of 0 and 1 replace the 64-bit indices that torch keeps.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        bits = x.permute(0, 2, 3, 1).contiguous().view(_SAME_WIDTH_INTEGER[x.dtype])
        masks = []
        for stride in (width * channels, channels):  # pairs of rows, then pairs of columns
            first, second = bits.view(-1, 2, stride).unbind(1)
            bits = torch.maximum(first, second)
            if ctx.needs_input_grad[0]:
                masks.append(torch.gt(second, first, out=torch.empty_like(bits)))
        ctx.masks, ctx.active = masks, bits.clamp(0, 1)
        return (
            bits.clamp_(min=0)
            .view(x.dtype)
            .view(batch, height // 2, width // 2, channels)
            .permute(0, 3, 1, 2)
        )

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        batch, channels, height, width = gradient.shape
        bits = (
            gradient.permute(0, 2, 3, 1).contiguous().view(ctx.active.dtype).view_as(ctx.active) * ctx.active
        )
        for second_won in reversed(ctx.masks):
            bits, pairs = bits.view_as(second_won), bits.new_empty(len(second_won), 2, second_won.shape[1])
            torch.sub(bits, torch.mul(bits, second_won, out=pairs[:, 1]), out=pairs[:, 0])
            bits = pairs
        return bits.view(gradient.dtype).view(batch, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)


def rectified_pool(x: Tensor) -> Tensor:
    return _RectifiedPool.apply(x) if x.is_cpu else nn.functional.max_pool2d(x, 2).relu()


class SmallCNN(nn.Module):
    """Maps [models or 1, batch, 28, 28, 3] images to [models, batch, 1568] features."""

    width = 7 * 7 * 32

    def __init__(self, models: int, seed: int) -> None:
        super().__init__()
        self.models = models
        self.kernels, self.biases = nn.ParameterList(), nn.ParameterList()
        rng = stream(seed, "cnn")
        for inputs, outputs in ((3, 16), (16, 32)):
            kernel, bias = initial_weights(rng, models, outputs, 5 * 5 * inputs)
            self.kernels.append(kernel.view(-1, 5, 5, inputs).permute(0, 3, 1, 2))  # channels last
            self.biases.append(bias.flatten())

    def forward(self, images: Tensor) -> Tensor:
        x = images.permute(1, 2, 3, 0, 4).flatten(3).permute(0, 3, 1, 2)
        for kernel, bias, groups in zip(self.kernels, self.biases, (len(images), self.models), strict=True):
            x = nn.functional.conv2d(x, kernel.to(x.dtype), bias.to(x.dtype), padding=2, groups=groups)
            x = rectified_pool(x)
        return x.unflatten(1, (self.models, -1)).permute(1, 0, 3, 4, 2).flatten(2)
