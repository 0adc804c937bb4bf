"""Optimal weights: the loss gives each group's classes their shares in the target, not equal ones."""

import json

import numpy as np
import torch
from torch import Tensor

from companion.methods.erm import ERM, Batch, Problem


class OptimalWeights(ERM):
    """A row of group g and class y weighs T(g, y) / P(g, y), in training and in choosing a checkpoint.

    `weights` lists these as JSON, a pair for each group. Without it the target is P(g)·P(y), in which the
    label is independent of the group (Kamiran and Calders, 2012).
    """

    weights: Tensor  # [models, groups × classes]

    def __init__(self, problem: Problem, *, weights: str = "") -> None:
        super().__init__(problem)
        if weights:
            table = np.array([json.loads(weights)] * self.models)
        else:
            cells = 2 * problem.groups + problem.labels.astype(np.int64)
            counts = np.stack([np.bincount(each, minlength=2 * self.group_count) for each in cells])
            shares = counts.reshape(self.models, -1, 2) / len(problem.labels)
            target = shares.sum(2, keepdims=True) * shares.sum(1, keepdims=True)
            table = target / np.where(shares > 0, shares, np.inf)
        self.register_buffer("weights", torch.from_numpy(table).float().flatten(1))

    def row_losses(self, batch: Batch) -> Tensor:
        return super().row_losses(batch) * self.weights.gather(1, 2 * batch.groups + batch.labels.long())
