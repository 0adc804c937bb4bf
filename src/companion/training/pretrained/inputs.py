"""Images and texts as the inputs of a backbone."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision.transforms.v2.functional import center_crop, resize

from companion.datasets import images
from companion.datasets.draws import Draw
from companion.datasets.mechanisms import degrade_images
from companion.datasets.ruler import with_ruler
from companion.training.hardware import Hardware
from companion.training.pretrained.augmentation import CROP, augment
from companion.training.pretrained.backbones import PADDING, Backbone, ImageBackbone, TextBackbone
from companion.training.recipe import Recipe


class BackboneInputs:
    chunk = 64

    def plain(self, rows: np.ndarray) -> Tensor:
        raise NotImplementedError

    def varied(self, rows: np.ndarray) -> Tensor:
        return self.plain(rows)

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros(len(rows))

    def batches(self, orders: list[np.ndarray], epoch: int, batch_size: int) -> list[Iterator[Tensor]]:
        return [
            map(self.varied, np.split(order[0], range(batch_size, order.size, batch_size)))
            for order in orders
        ]


class ImageInputs(BackboneInputs):
    """Reads batches from the decoded images on disk, so memory does not grow with the data set."""

    def __init__(self, draw: Draw, backbone: Backbone) -> None:
        self.recipe, self.device = backbone.recipe, backbone.hardware.device
        self.side = round(self.recipe.image_size / CROP)
        self.pixels = images.Pixels(draw.rows, self.side) if draw.pixels is None else draw.pixels
        self.to_degrade = draw.degraded & (draw.pixels is None)
        self.rulers, self.places = draw.rulers, draw.rows["row"].tolist()

    def _read(self, rows: np.ndarray) -> Tensor:
        pixels, degraded = self.pixels[rows], self.to_degrade[rows]
        for index in np.flatnonzero(self.rulers[rows]):
            pixels[index] = with_ruler(pixels[index], self.rulers[rows[index]], self.places[rows[index]])
        pixels[degraded] = degrade_images(pixels[degraded])
        return resize(torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2) / 255, [self.side] * 2)

    def plain(self, rows: np.ndarray) -> Tensor:
        return center_crop(self._read(rows), [self.recipe.image_size] * 2)[None]

    def varied(self, rows: np.ndarray) -> Tensor:
        if self.recipe.augmentation == "none":
            return self.plain(rows)
        return augment(self._read(rows), self.recipe.augmentation, self.recipe.image_size)[None]


class TextInputs(BackboneInputs):
    """Pads each batch only as far as its longest text."""

    chunk = 32

    def __init__(self, draw: Draw, backbone: TextBackbone) -> None:
        self.tokens, self.device = backbone.tokens(draw.rows["text"].tolist()), backbone.hardware.device

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return np.array([len(self.tokens[row]) for row in rows])

    def plain(self, rows: np.ndarray) -> Tensor:
        padded = pad_sequence([self.tokens[row] for row in rows], batch_first=True, padding_value=PADDING)
        return padded.to(self.device)[None]


def backbone_for(draw: Draw, recipe: Recipe, hardware: Hardware) -> Backbone:
    torch.manual_seed(draw.spec.seed)  # for any layer that the pretrained weights leave out
    backbone = (TextBackbone if "text" in draw.rows else ImageBackbone)(recipe, hardware).to(hardware.device)
    backbone.fit_in_memory()
    return backbone


def inputs_for(draw: Draw, backbone: Backbone) -> BackboneInputs:
    return TextInputs(draw, backbone) if isinstance(backbone, TextBackbone) else ImageInputs(draw, backbone)
