"""Subsampling (SUBG; Idrissi et al., 2022): keep as many rows of each group as the smallest has."""

import numpy as np

from companion.methods.erm import ERM, Problem
from companion.streams import stream


class Subsampling(ERM):
    """The rows are chosen once. They are then drawn with replacement, so an epoch stays as long as ERM's."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        shuffled = stream(problem.seed, "subsample").permutation(len(problem.labels))
        self.kept = np.zeros(problem.groups.shape)
        for kept, groups in zip(self.kept, problem.groups[:, shuffled], strict=True):
            present, sizes = np.unique(groups, return_counts=True)
            for group in present:
                kept[shuffled[groups == group][: sizes.min()]] = 1

    def sampling_weights(self) -> np.ndarray:
        return self.kept

    def learned(self, model: int) -> dict[str, int]:
        return {"rows_kept": int(self.kept[model].sum())}
