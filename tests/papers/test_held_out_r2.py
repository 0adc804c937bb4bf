"""How well a measure predicts the AUC of partitions that it was not fitted on."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import PolynomialFeatures

from companion.papers.subgroups.every_grouping import held_out_r2


def test_held_out_r2_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    x, ties = rng.normal(size=(60, 2)), np.arange(60) // 3
    y = x[:, 0] * x[:, 1] + rng.normal(size=60)
    terms = PolynomialFeatures(2).fit_transform(x)
    guess = cross_val_predict(LinearRegression(), terms, y, cv=PredefinedSplit(ties % 5))
    assert held_out_r2(x, y, ties=ties) == pytest.approx(r2_score(y, guess))


def test_twins_do_not_let_noise_pass_for_signal():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(10, 3)).repeat(20, axis=0), rng.normal(size=10).repeat(20)
    assert held_out_r2(x, y, ties=np.arange(200)) > 0.99
    assert held_out_r2(x, y, ties=x[:, 0]) < 0
