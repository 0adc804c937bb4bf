"""Digits for the CNN, with the paper's augmentation applied to many images at once."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from companion.streams import stream
from companion.training.hardware import Hardware
from companion.training.inputs import gathered

SIDE = 28
MEAN, SPREAD = 0.45, 0.225


class Augmentation(NamedTuple):
    """One flip, rotation and blur for each image."""

    warp: Tensor  # [images, 2, 2]: where each output pixel comes from
    across: Tensor  # [images, 5]: the blur's taps along a row
    down: Tensor  # [images, 9]

    @classmethod
    def of(
        cls, mirror: np.ndarray, upend: np.ndarray, degrees: np.ndarray, sigma: np.ndarray
    ) -> "Augmentation":
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        flips = np.where([mirror, upend], -1, 1)[:, None]
        warp = (flips * np.array([[cos, -sin], [sin, cos]])).transpose(2, 0, 1)
        bells = [np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma[:, None]) ** 2) for reach in (2, 4)]
        # Taps too small to matter would be subnormal numbers, on which some processors crawl.
        across, down = (np.where(bell > 1e-12, bell / bell.sum(1, keepdims=True), 0) for bell in bells)
        return cls(*(torch.from_numpy(part).float() for part in (warp, across, down)))

    @classmethod
    def random(cls, count: int, rng: np.random.Generator) -> "Augmentation":
        mirror, upend = rng.random((2, count)) < 0.5
        return cls.of(mirror, upend, rng.uniform(-15, 15, count), rng.uniform(0.1, 2, count))

    def apply(self, images: Tensor, dtype: torch.dtype) -> Tensor:
        """Turn [images, 3, 28, 28] bytes into normalised, channels-last inputs.

        The turn fills corners with black, and the blur reflects at the edges.
        """
        grid = (self.warp.flatten(1) @ _unit_grids(images.device)).view(-1, SIDE, SIDE, 2)
        turned = nn.functional.grid_sample(images.float(), grid, mode="nearest", align_corners=False)
        x = _normalised(turned).to(dtype)
        # Each banded product blurs the last axis and moves it to the front, so two leave channels last.
        for taps in (self.across, self.down):
            band = (taps @ _shifts(taps.shape[1], x.device)).to(dtype).view(-1, SIDE, SIDE)
            x = band @ x.view(-1, 3 * SIDE, SIDE).mT
        return x.view(-1, SIDE, SIDE, 3)


def _normalised(pixels: Tensor) -> Tensor:
    return pixels.sub_(255 * MEAN).mul_(1 / (255 * SPREAD))


@cache
def _unit_grids(device: torch.device) -> Tensor:
    """For each of a warp's four entries, the sampling grid that it alone would give, flattened."""
    axis = (torch.arange(SIDE) * 2 + 1) / SIDE - 1
    centres = torch.cartesian_prod(axis, axis).flip(1)
    return (centres @ torch.eye(4).view(4, 2, 2).mT).flatten(1).to(device)


@cache
def _shifts(taps: int, device: torch.device) -> Tensor:
    """For each tap, the flattened matrix that shifts a line of pixels and reflects it at the ends."""
    padded = np.pad(np.eye(SIDE, dtype=np.float32), ((taps // 2, taps // 2), (0, 0)), mode="reflect")
    return torch.from_numpy(np.stack([padded[tap : tap + SIDE].ravel() for tap in range(taps)])).to(device)


def _appearances(order: np.ndarray) -> np.ndarray:
    """How many times each entry has come before.

    >>> _appearances(np.array([4, 1, 4, 4])).tolist()
    [0, 0, 1, 2]
    """
    ranks = np.argsort(order, kind="stable")
    counts = np.empty_like(order)
    counts[ranks] = np.arange(len(order)) - np.searchsorted(order[ranks], order[ranks])
    return counts


class DigitInputs:
    """All images of a draw, resident on the device."""

    def __init__(self, images: np.ndarray, seed: int, hardware: Hardware) -> None:
        self.images = torch.from_numpy(images).to(hardware.device).permute(0, 3, 1, 2).contiguous()
        self.seed, self.dtype = seed, hardware.dtype
        self.chunk = 128 if self.images.is_cpu else 8192

    def plain(self, rows: np.ndarray) -> Tensor:
        planes = _normalised(self.images[torch.from_numpy(rows)].float()).to(self.dtype)
        return torch.stack(planes.unbind(1), dim=3)[None]

    def batches(self, orders: list[np.ndarray], epoch: int, batch_size: int) -> list[Iterator[Tensor]]:
        """An image's k-th appearance in an epoch is augmented once, and serves every run that has one."""
        count, device = orders[0].shape[1], self.images.device
        wanted = np.stack([row + count * _appearances(row) for order in orders for row in order])
        views, places = np.unique(wanted, return_inverse=True)
        drawn = [part.to(device) for part in Augmentation.random(count, stream(self.seed, "augment", epoch))]
        pool = torch.empty(len(views), SIDE, SIDE, 3, dtype=self.dtype, device=device)
        for chunk, out in zip(
            torch.from_numpy(views).to(device).split(self.chunk), pool.split(self.chunk), strict=True
        ):
            rows, appearance = chunk % count, chunk // count
            augmentation = Augmentation(*(part[(rows + appearance) % count] for part in drawn))
            out.copy_(augmentation.apply(self.images.index_select(0, rows), self.dtype))
        stacks = (
            torch.from_numpy(places.reshape(wanted.shape)).to(device).split([len(order) for order in orders])
        )
        return [gathered(pool, order, batch_size) for order in stacks]
