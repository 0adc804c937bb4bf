"""Heads converge: against scikit-learn's logistic regression, on features as awkward as real ones."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from companion.datasets.draws import Draw
from companion.studies.planning import plan
from companion.theory.groupings import Grouping
from companion.training.cohort import Cohort
from companion.training.features import Whitening
from companion.training.hardware import Hardware

CPU = Hardware(torch.device("cpu"), torch.float32)
TEST_ROWS = 4000


def split(rows, train):
    return rows.assign(
        split=np.repeat(["train", "val", "test"], [train, len(rows) - train - TEST_ROWS, TEST_ROWS])
    )


def trained(rows, features, **settings):
    torch.set_num_threads(1)
    specs = plan("mnist5k", mode="frozen", **settings)
    return Cohort(Draw(specs[0].data, rows, features=features), specs[0].recipe, CPU).train(specs)


def table(seed, train=2000, width=20, prevalence=0.3, factors=0):
    """Four of the columns carry the label. All share a few factors that are far larger than it."""
    rng, count = np.random.default_rng(seed), train + train // 2 + TEST_ROWS
    y = (rng.random(count) < prevalence).astype(int)
    x = rng.normal(size=(count, width)) + 5 * rng.normal(size=(count, factors)) @ rng.normal(
        size=(factors, width)
    )
    x[:, :4] += y[:, None]
    return split(pd.DataFrame({"y": y}), train), x


def tuned(rows, x):
    """The test rows' probabilities, by the penalty with the lowest validation loss."""
    train, val, test = (rows["split"] == name for name in ("train", "val", "test"))
    x, y = (x - x[train].mean(0)) / x[train].std(0), rows["y"]
    wide = x.shape[1] > 100
    models = [
        LogisticRegression(C=c, solver="lbfgs" if wide else "newton-cholesky").fit(x[train], y[train])
        for c in np.logspace(-4, -1 if wide else 3, 8)
    ]
    return min(models, key=lambda model: log_loss(y[val], model.predict_proba(x[val]))).predict_proba(
        x[test]
    )[:, 1]


def badly_scaled(x, rng):
    return (x + 1e6) * 10 ** rng.uniform(-20, 24, x.shape[1])


def with_codes(x, rng):
    return np.where(rng.random((len(x), 1)) < 0.005, -9999, x)


def with_scattered_codes(x, rng):
    return np.where(rng.random(x.shape) < 0.005, -9999, x)


CASES = {
    "correlated": ({"factors": 3, "width": 64}, None),
    "badly scaled": ({"factors": 3}, badly_scaled),
    "rare label": ({"factors": 3, "prevalence": 0.02, "train": 6000}, None),
    "rows of -9999": ({"factors": 3}, with_codes),
    "cells of -9999": ({}, with_scattered_codes),
    "wide": ({"train": 1300, "width": 512}, None),
    "wider than long": ({"train": 200, "width": 400}, None),
    "tiny": ({"train": 100, "width": 4}, None),
}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("case", CASES)
def test_erm_matches_a_tuned_logistic_regression_that_has_the_unspoilt_features(case, seed):
    shape, spoil = CASES[case]
    rows, x = table(seed, **shape)
    (erm,) = trained(rows, spoil(x, np.random.default_rng(seed)) if spoil else x)
    y, ours, theirs = rows["y"][-TEST_ROWS:], expit(erm.scores[-TEST_ROWS:]), tuned(rows, x)
    assert roc_auc_score(y, ours) > roc_auc_score(y, theirs) - 0.005
    assert log_loss(y, ours) < log_loss(y, theirs) + 0.02


def test_a_long_table_reaches_the_penalised_optimum():
    rows, x = table(0, train=20_000, factors=3)
    (erm,) = trained(rows, x, ridge=1e-9, weight_decay=0.01, keep="last", epochs=8)
    x = (x - x[:20_000].mean(0)) / x[:20_000].std(0)
    exact = LogisticRegression(C=1 / (0.01 * 20_000), solver="newton-cholesky").fit(
        x[:20_000], rows["y"][:20_000]
    )
    assert np.abs(erm.scores - exact.decision_function(x[20_000:])).mean() < 0.03


def test_a_hidden_layer_learns_what_no_line_can():
    x = np.random.default_rng(0).normal(size=(7000, 6))
    rows = split(pd.DataFrame({"y": (x[:, 0] * x[:, 1] > 0).astype(int)}), 2000)
    (erm,) = trained(rows, x, hidden=64)
    assert roc_auc_score(rows["y"][2000:], erm.scores) > 0.98


def shortcut(seed=0):
    """A agrees with the label in 95% of the training rows, and by chance in the rest."""
    rng = np.random.default_rng(seed)
    y = (rng.random(8000) < 0.25).astype(int)
    a = np.where(rng.random(8000) < np.where(np.arange(8000) < 3000, 0.95, 0.5), y, 1 - y)
    rows = split(pd.DataFrame({"y": y, "A": a, "S": rng.integers(2, size=8000)}), 3000)
    return rows, np.c_[y, a] + rng.normal(size=(8000, 2)) * [0.7, 0.3]


def test_each_reweighting_method_reaches_the_best_auc_without_the_shortcut():
    rows, x = shortcut()
    erm, *others = trained(rows, x, methods=["erm", "gdro", "resampling", "reweighting"], groupings="AY")
    others += trained(rows, x, methods="optimal", groupings="A")
    y, best = rows["y"][3000:], roc_auc_score(rows["y"][3000:], x[3000:, 0])
    assert roc_auc_score(y, erm.scores) < best - 0.1
    assert [roc_auc_score(y, run.scores) for run in others] == pytest.approx([best] * 4, abs=0.015)


def test_gdro_finds_the_hardest_weights_of_noisy_groups():
    rows, x = shortcut()
    settings = {"methods": "gdro", "groupings": "noisy_AY_0.5", "adjustment": 0, "mode": "frozen"}
    (spec,) = plan("mnist5k", keep="last", weight_decay=0, **settings)
    cohort = Cohort(Draw(spec.data, rows, features=x), spec.recipe, CPU)
    (gdro,) = cohort.train([spec])
    groups, signs = cohort.groups(spec.rule("grouping"))[:3000], 1 - 2 * rows["y"].to_numpy()[:3000]
    x = np.c_[x[:3000], np.ones(3000)]

    def losses(weights):
        return np.bincount(groups, np.logaddexp(0, signs * (x @ weights))) / np.bincount(groups)

    def least_loss(group_weights):
        return minimize(lambda weights: losses(weights) @ group_weights, np.zeros(3)).fun

    # By duality, only the hardest weights leave a loss as high as the least worst-group loss.
    bound = {"type": "ineq", "fun": lambda v: v[3] - losses(v[:3])}
    least_worst = minimize(lambda v: v[3], [0, 0, 0, 1], constraints=bound).fun
    assert least_loss(gdro.details["mean_group_weights"]) == pytest.approx(least_worst, abs=0.005)
    assert least_loss(np.full(4, 0.25)) < least_worst - 0.02


@pytest.mark.parametrize(("levels", "skew"), [(60, 1.3), (3, 4), (40, 0)])
def test_gdro_on_many_or_tiny_groups_ranks_as_well_as_resampling(levels, skew):
    rows, x = table(0, train=4000, prevalence=0.2)
    rng, shares = np.random.default_rng(1), 1 / np.arange(1, levels + 1) ** skew
    rows["A"] = rng.choice(levels, size=len(rows), p=shares / shares.sum())
    unfittable = (rows["A"] == levels - 1) & (rows["y"] == 1) & bool(skew)
    x[unfittable, :4] -= 3
    runs = trained(rows, x, methods=["gdro", "resampling"], groupings=Grouping("fine", ("y", "A")))
    gdro, resampling = (roc_auc_score(rows["y"][4000:], run.scores) for run in runs)
    assert gdro > resampling - 0.03 > 0.6


def test_erasure_is_the_best_head_that_gives_the_groups_one_mean_logit():
    rows, x = shortcut()
    rows["A"] = a = np.random.default_rng(1).integers(2, size=8000)
    rows["y"] &= (a == 0) | (np.random.default_rng(2).random(8000) < 0.5)  # Group 1 is underdiagnosed
    x[:, 1] = a + 0.3 * np.random.default_rng(3).normal(size=8000)
    erm, erased = trained(rows, x, methods=["erm", "erasure"], keep="last", weight_decay=0)
    group = a[3000:] == 1
    gaps = [run.scores[group].mean() - run.scores[~group].mean() for run in (erm, erased)]
    assert gaps[0] < -0.5 and abs(gaps[1]) < 0.1

    # With two features, the constraint leaves one direction.
    gap = x[:3000][a[:3000] == 1].mean(0) - x[:3000][a[:3000] == 0].mean(0)
    free = x @ [[gap[1]], [-gap[0]]]
    exact = LogisticRegression(C=1e6).fit(free[:3000], rows["y"][:3000]).decision_function(free[3000:])
    assert np.abs(erased.scores - exact).mean() < 0.05


def test_whitening_is_of_the_training_rows_and_takes_constant_and_repeated_columns():
    x = torch.from_numpy(table(0, width=5, factors=2)[1])
    x = torch.cat([x, x[:, :1], torch.full((len(x), 1), 0.1)], dim=1)
    whitened = Whitening.fitted(x, np.arange(500))(x)[:500]
    torch.testing.assert_close(whitened.T @ whitened / 500, torch.eye(5), atol=1e-4, rtol=0)
    assert not Whitening.fitted(x[:, -1:], np.arange(500))(x[:, -1:]).any()
