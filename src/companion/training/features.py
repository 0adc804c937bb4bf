"""Fixed feature vectors as inputs, mapped to uncorrelated ones of unit variance, on which heads converge."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from companion.training.hardware import Hardware
from companion.training.inputs import gathered

#: A value is wild, as -9999 is, when it lies so many times further from the median than most do.
WILD = 25
#: A direction with less variance than this, among standardised columns, is rounding.
LEAST_VARIANCE = 1e-9
ROWS_AT_ONCE = 2048


def _tamed(features: Tensor, median: Tensor, reach: Tensor, flagged: Tensor) -> Tensor:
    """Deviations from the median. A wild one becomes 0, and its sign goes in a further column."""
    deviations = features.double() - median
    wild = deviations.abs() > reach
    flags = deviations[:, flagged].sign() * wild[:, flagged]
    return torch.cat([deviations.masked_fill_(wild, 0), flags], dim=1)


class Whitening(NamedTuple):
    """Fitted on training rows, and then applied to any. These tensors are all that it holds."""

    median: Tensor  # [columns]
    reach: Tensor  # [columns]: how far from the median a value turns wild
    flagged: Tensor  # the columns in which a training row is wild
    mean: Tensor  # [columns + flagged]
    spread: Tensor  # [columns + flagged]
    axes: Tensor  # [columns + flagged, width]: the principal axes of the standardised columns
    variances: Tensor  # [width]: along each axis

    @classmethod
    def fitted(cls, features: Tensor, training: np.ndarray) -> Self:
        sample = features[training[:: -(-len(training) // ROWS_AT_ONCE)]].double().numpy()
        median = np.sort(sample, axis=0)[len(sample) // 2].copy()
        distances = np.sort(abs(sample - median), axis=0)
        # The upper quartile of the distances that are not 0, so that a rare 1 among zeros is not wild.
        usual = distances[len(sample) - 1 - (distances > 0).sum(0) // 4, np.arange(len(median))]
        centre, reach = torch.from_numpy(median), torch.from_numpy(np.where(usual > 0, WILD * usual, np.inf))

        parts = torch.from_numpy(training).split(ROWS_AT_ONCE)
        furthest = torch.stack([(features[rows] - centre).abs().amax(0) for rows in parts]).amax(0)
        taming = centre, reach, (furthest > reach).nonzero()[:, 0]
        mean = torch.stack([_tamed(features[rows], *taming).sum(0) for rows in parts]).sum(0) / len(training)
        centred = (_tamed(features[rows], *taming).sub_(mean) for rows in parts)
        if len(training) < len(mean):  # the rows span fewer directions than there are columns
            x = torch.cat(list(centred)) / len(training) ** 0.5
            spread = _divisor(x.square().sum(0))
            _, deviations, axes = torch.linalg.svd(x / spread, full_matrices=False)
            variances, axes = deviations.square(), axes.T
        else:
            covariance = mean.new_zeros(len(mean), len(mean))
            for x in centred:
                covariance.addmm_(x.T, x, alpha=1 / len(training))
            spread = _divisor(covariance.diagonal())
            variances, axes = torch.linalg.eigh(covariance / spread / spread[:, None])
        kept = variances >= min(LEAST_VARIANCE, variances.max())
        axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()  # libraries differ in sign
        variances = variances[kept].clamp(min=LEAST_VARIANCE)
        return cls(*taming, mean, spread, axes[:, kept].float(), variances.float())

    def __call__(self, features: Tensor) -> Tensor:
        """[rows, columns] features as [rows, width], in float32."""
        whitened = torch.empty(len(features), len(self.variances))
        for rows, out in zip(features.split(ROWS_AT_ONCE), whitened.split(ROWS_AT_ONCE), strict=True):
            standardised = _tamed(rows, self.median, self.reach, self.flagged).sub_(self.mean) / self.spread
            torch.mm(standardised.float(), self.axes, out=out)
        return whitened.div_(self.variances.sqrt())


def _divisor(variances: Tensor) -> Tensor:
    """Standard deviations, by which a constant column divides to 0."""
    return variances.sqrt().where(variances > 0, torch.inf)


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
