"""The papers' augmentations for photographs and X-rays, on a whole batch with a draw for each image.

All flips, turns, shifts and crops of an image are one bilinear warp. Chance comes from torch's generator.
"""

import math

import torch
from torch import Tensor, nn
from torchvision.transforms.v2.functional import rgb_to_grayscale

#: A crop's side as a share of the decoded image's: 224 of 256 pixels.
CROP = 7 / 8


def _uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count).uniform_(low, high)


def _window(count: int, recipe: str) -> tuple[Tensor, Tensor]:
    """The half-sides and centre of each crop, as [images, 2] in coordinates from -1 to 1."""
    if recipe == "primer":  # 8% to 100% of the area, at an aspect ratio from 3:4 to 4:3
        area, aspect = _uniform(count, 0.08, 1), _uniform(count, math.log(3 / 4), math.log(4 / 3)).exp()
        sides = torch.stack([area * aspect, area / aspect], dim=1).sqrt().clamp(max=1)
        return sides, (1 - sides) * _uniform(2 * count, -1, 1).view(count, 2)
    sides, centre = torch.full((count, 2), CROP), _uniform(2 * count, CROP - 1, 1 - CROP).view(count, 2)
    if recipe == "chexpert":  # a shift of up to 5% of the side, and a scale from 0.9 to 1.1
        centre += _uniform(2 * count, -0.1, 0.1).view(count, 2)
        sides /= _uniform(count, 0.9, 1.1)[:, None]
    flips = torch.rand(count, 2) < torch.tensor([0.5, 0.5 if recipe == "celeba" else 0.0])
    return torch.where(flips, -sides, sides), centre


def _jitter(images: Tensor) -> Tensor:
    """Scale brightness, contrast and saturation, each by 0.7 to 1.3."""
    brightness, contrast, saturation = (
        _uniform(3 * len(images), 0.7, 1.3).view(3, -1, 1, 1, 1).to(images.device)
    )
    images = (images * brightness).clamp(0, 1)
    images = torch.lerp(rgb_to_grayscale(images).mean((2, 3), keepdim=True), images, contrast).clamp(0, 1)
    return torch.lerp(rgb_to_grayscale(images), images, saturation).clamp(0, 1)


def _blur(images: Tensor) -> Tensor:
    sigma = _uniform(len(images), 0.1, 2).repeat_interleave(3)[:, None].to(images.device)
    planes = nn.functional.pad(images, (2, 2, 4, 4), mode="reflect").flatten(0, 1)[None]
    for reach, shape in ((2, (1, 5)), (4, (9, 1))):
        taps = (-0.5 * (torch.arange(-reach, reach + 1, device=images.device) / sigma) ** 2).softmax(1)
        planes = nn.functional.conv2d(planes, taps.view(-1, 1, *shape), groups=len(sigma))
    return planes.view(images.shape)


def augment(images: Tensor, recipe: str, size: int) -> Tensor:
    """Turn [images, 3, side, side] floats from 0 to 1 into random crops of `size` pixels."""
    count = len(images)
    sides, centre = _window(count, recipe)
    angle = _uniform(count, -15, 15).deg2rad()
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(count, 2, 2)
    warp = torch.cat([sides[..., None] * turn, centre[..., None]], dim=2).to(images.device)
    grid = nn.functional.affine_grid(warp, [count, 3, size, size], align_corners=False)
    images = nn.functional.grid_sample(images, grid, align_corners=False)
    if recipe != "primer":
        images = _jitter(images)
    return _blur(images) if recipe == "celeba" else images
