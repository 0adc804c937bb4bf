"""A trained head as plain arrays, with the whitening of its features folded in. It needs no torch."""

from typing import NamedTuple

import numpy as np

HEAD_FILE = "head.safetensors"
ROWS_AT_ONCE = 2048


class FoldedHead(NamedTuple):
    """A value further than `reach` from its `median` counts only by its sign, through `wild_weight`."""

    median: np.ndarray  # [features]
    reach: np.ndarray  # [features]
    weight: np.ndarray  # [units, features]
    wild_weight: np.ndarray  # [units, features]
    bias: np.ndarray  # [units]
    #: These follow a ReLU, if the units are hidden ones.
    output_weight: np.ndarray | None = None  # [outputs, units]
    output_bias: np.ndarray | None = None  # [outputs]

    def logits(self, features: np.ndarray) -> np.ndarray:
        """One for each row. Of several outputs, it is the one furthest from 0."""
        logits = np.empty(len(features))
        for start in range(0, len(features), ROWS_AT_ONCE):
            deviations = features[start : start + ROWS_AT_ONCE] - self.median
            wild = abs(deviations) > self.reach
            x = np.where(wild, 0, deviations) @ self.weight.T + self.bias
            if wild.any():
                x += (np.sign(deviations) * wild) @ self.wild_weight.T
            if self.output_weight is not None:
                x = x.clip(min=0) @ self.output_weight.T + self.output_bias
            logits[start : start + ROWS_AT_ONCE] = x[np.arange(len(x)), abs(x).argmax(1)]
        return logits
