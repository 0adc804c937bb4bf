"""Optimal weights against a loss worked by hand. Every logit is 0, so a row's loss is its weight × log 2."""

from math import log

import numpy as np
import pytest
import torch

from companion.methods import METHODS
from companion.methods.erm import Batch, Problem

LABELS = [0, 0, 0, 1, 0, 1]
GROUPS = [0, 0, 0, 0, 1, 1]


def row_weights(groups, **options):
    model = METHODS["optimal"].load()(Problem(np.array(LABELS), np.array(groups), width=1, seed=0), **options)
    torch.nn.init.zeros_(model.head.bias)
    batch = Batch(torch.zeros(1, 6, 1), torch.tensor([LABELS] * len(groups)).float(), torch.tensor(groups))
    weights = model.row_losses(batch).detach().numpy() / log(2)
    assert model.loss(batch).tolist() == pytest.approx(weights.mean(1) * log(2))
    return weights


def test_by_default_the_label_becomes_independent_of_the_group():
    # A third of all rows are positive, so the four of group 0 should hold 4/3, and the two of group 1, 2/3.
    by_group, as_one = row_weights([GROUPS, [0] * 6])
    assert by_group == pytest.approx([8 / 9, 8 / 9, 8 / 9, 4 / 3, 4 / 3, 2 / 3])
    assert as_one == pytest.approx([1] * 6)


def test_given_weights_go_by_group_and_class():
    assert row_weights([GROUPS], weights="[[0.5, 2], [0, 2.5]]")[0] == pytest.approx([0.5] * 3 + [2, 0, 2.5])
