"""SUBG, DFR and logit adjustment against values worked by hand."""

from math import exp, log

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import brentq
from scipy.special import expit

from companion.methods import METHODS, dfr
from companion.methods.erm import Batch, Problem
from companion.theory.groupings import grouping


def made(name, rows, rule, width=1, seed=0, **fields):
    rule = grouping(rule)
    fields["flipped_groups"] = lambda: rule.assign(rows, seed, flipped=True)[None]
    problem = Problem(rows["y"].to_numpy(float), rule.assign(rows, seed)[None], width, seed, **fields)
    return METHODS[name].load()(problem)


def cells(*counts):
    """So many rows of (A, y) = (0, 0), (0, 1), (1, 0), (1, 1), (2, 0) and so on."""
    cell = np.repeat(np.arange(len(counts)), counts)
    return pd.DataFrame({"A": cell // 2, "y": cell % 2, "S": 0})


def batch(model, x):
    labels, groups = torch.tensor(model.problem.labels).float(), torch.tensor(model.problem.groups)
    return Batch(torch.tensor(np.array(x)).float().view(1, len(labels), -1), labels[None], groups)


def test_subg_sees_the_same_few_rows_of_each_group_in_every_epoch():
    rows = cells(40, 2, 3, 35)
    model = made("subg", rows, "AY")
    first, second = (np.unique(model.order(epoch)) for epoch in (0, 1))
    assert first.tolist() == second.tolist()
    assert rows.loc[first].value_counts().tolist() == [2, 2, 2, 2]
    assert model.learned(0) == {"rows_kept": 8}
    assert np.unique(made("subg", rows, "AY", seed=1).order(0)).tolist() != first.tolist()


@pytest.mark.parametrize(
    ("counts", "rule", "odds"),
    [
        ((6, 2, 1, 3), "AY", [2 / 6, 2 / 6, 3, 3]),
        ((6, 2, 1, 3), "Y", [5 / 7] * 4),
        ((6, 2, 1, 3), "A", [1] * 4),
        ((6, 2, 1, 3), "SC/no-SC", [3 / 9, 3 / 9, 3, 3]),
        ((4, 0, 1, 3, 2, 5), "AY", [0.5 / 4, 1, 3, 3, 5 / 2, 5 / 2]),  # an empty cell shifts no other's
    ],
)
def test_logit_adjustment_adds_the_log_odds_of_the_groups_sizes_in_training_only(counts, rule, odds):
    rows = cells(*counts)
    model = made("logit_adjustment", rows, rule)
    with torch.no_grad():
        model.head.weight.fill_(1)
        model.head.bias.zero_()
    given = batch(model, [0.5] * len(rows))
    logits = 0.5 + np.log(np.repeat(odds, counts))
    by_hand = [log(1 + exp(-logit if y else logit)) for logit, y in zip(logits, rows["y"], strict=True)]
    assert model.row_losses(given)[0].tolist() == pytest.approx(by_hand, rel=1e-5)
    assert model.score(given.features).unique().tolist() == [0.5]


def test_logit_adjustment_leaves_the_attribute_nothing_to_explain():
    rows = cells(6, 2, 1, 3)
    model = made("logit_adjustment", rows, "AY")
    for weight in model.parameters():
        weight.data.zero_()
    model.loss(batch(model, rows["A"])).backward()
    assert [weight.grad.item() for weight in model.parameters()] == pytest.approx([0, 0], abs=1e-7)


@pytest.mark.parametrize("spread", [1.0, 2.0])
def test_dfr_fits_the_ridge_solution_of_balanced_groups(monkeypatch, spread):
    """Balanced, A says nothing of the label, and the slope w of x = ±1 solves σ(-w) = penalty × w."""
    monkeypatch.setattr(dfr, "PENALTIES", (0.1,))
    rows = cells(9, 2, 1, 6)
    model = made("dfr", rows, "AY", width=2, spreads=torch.tensor([spread, 1.0]))
    model.second_stage(batch(model, 2 * rows[["y", "A"]] - 1))
    slope = brentq(lambda w: expit(-w) - 0.1 * w / spread**2, 0, 10)
    assert model.head.weight[0, 0].tolist() == pytest.approx([slope, 0], abs=5e-3)
    assert model.head.bias.item() == pytest.approx(0, abs=5e-3)


def test_dfr_chooses_a_strong_penalty_for_noise_and_a_weak_one_for_signal():
    rows, noise = cells(20, 20, 20, 20), np.random.default_rng(0).normal(size=(80, 30))
    norms = []
    for x in (noise, 0.01 * noise + rows[["y"]].to_numpy()):
        model = made("dfr", rows, "AY", width=30)
        model.second_stage(given := batch(model, x))
        norms.append(model.score(given.features).abs().mean().item())
    assert norms[0] < 0.3 and norms[1] > 5


def test_dfr_passes_over_a_network_that_diverged():
    model = made("dfr", cells(2, 2, 2, 2), "AY")
    before = model.head.weight.clone()
    model.second_stage(batch(model, [np.nan] * 8))
    assert model.head.weight.equal(before)
