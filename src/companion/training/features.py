"""Fixed feature vectors as inputs."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from companion.training.hardware import Hardware
from companion.training.inputs import gathered
from companion.training.whitening import Whitening


class FeatureInputs:
    """Features, whitened by the `training` rows alone. A network's own units need only be standardised.

    Training steps take them at the hardware's precision, and scores are computed from them in float32.
    """

    chunk = 1024

    def __init__(self, features: Tensor, training: np.ndarray, hardware: Hardware, *, whiten: bool) -> None:
        self.whitening = Whitening.fitted(features.cpu(), training) if whiten else None
        if self.whitening:
            self.features = self.whitening(features.cpu()).to(hardware.device)
        else:
            features = features.to(hardware.device, torch.float32)
            spread, mean = torch.std_mean(features[training], dim=0)
            self.features = (features - mean).div_(spread.where(spread > 1e-6 * spread.max(), torch.inf))
        self.for_steps = self.features[: training.max() + 1].to(hardware.dtype)
        self.width = self.features.shape[1]

    def plain(self, rows: np.ndarray) -> Tensor:
        return self.features.index_select(0, torch.from_numpy(rows).to(self.features.device))[None]

    def batches(self, orders: list[np.ndarray], epoch: int, batch_size: int) -> list[Iterator[Tensor]]:
        device = self.features.device
        return [gathered(self.for_steps, torch.from_numpy(order).to(device), batch_size) for order in orders]
