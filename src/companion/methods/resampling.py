"""Resampling (Idrissi et al., 2022): draw rows with replacement, each group equally often."""

import numpy as np

from companion.methods.erm import ERM


class Resampling(ERM):
    def sampling_weights(self) -> np.ndarray | None:
        return 1 / np.take_along_axis(self.sizes.cpu().double().numpy(), self.problem.groups, axis=1)
