"""The weights and intervals of a sweep on the user's table, against independent truth. Nothing uses torch."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from companion.advice.advise.targets import read_target
from companion.advice.coding.table import prepare
from companion.advice.trial.contrasts import HeldOut
from companion.advice.trial.findings import findings, overall
from companion.advice.trial.planning import plan_trial
from companion.advice.trial.raking import rake
from companion.datasets.draws import draw
from companion.errors import UserError
from companion.studies.spec import Run


def visits(rng, patients=500, each=3):
    """A drain agrees with the label for 85% of patients, whose visits look much alike. `coin` is noise."""
    ill = rng.random(patients) < 0.4
    drain = np.where(rng.random(patients) < 0.85, ill, ~ill)
    columns = {"ill": ill * 1, "drain": drain * 1, "coin": rng.integers(2, size=patients)}
    rows = pd.DataFrame(columns | {name: rng.normal(size=patients) for name in ("sign", "tube")})
    rows = rows.loc[rows.index.repeat(each)].reset_index(names="patient")
    rows[["sign", "tube"]] = 0.8 * rows[["sign", "tube"]] + 0.6 * rng.normal(size=(len(rows), 2))
    return rows.assign(sign=rows["sign"] + rows["ill"], tube=0.5 * rows["tube"] + rows["drain"])


def weighed(rows, attributes, target=None):
    coded = prepare(rows, label="ill", attributes=attributes)
    return rake(coded, np.ones(len(rows), dtype=bool), read_target(target, coded), ("drain",))


def test_metrics_agree_with_scikit_learn_under_ties_and_weights():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(2, size=300), rng.random(300) + 0.1
    scores = (labels + rng.normal(size=300)).round(1)
    found = HeldOut(labels, np.arange(300), weights, rng.integers(3, size=300)).measure(scores, 0.5)
    assert found["auc"].value == pytest.approx(roc_auc_score(labels, scores, sample_weight=weights))
    wanted = balanced_accuracy_score(labels, scores > 0.5, sample_weight=weights)
    assert found["balanced_accuracy"].value == pytest.approx(wanted)


def test_a_few_rows_that_agree_do_not_look_certain():
    labels = np.repeat([0, 1], 5)
    held = HeldOut(labels, np.arange(10), np.ones(10))
    assert held.interval([held.measure(labels, 0.5)["balanced_accuracy"]] * 3)[1] < 0.85


def test_no_interval_leaves_its_range_though_one_patient_outweighs_the_rest():
    labels = np.repeat([0, 1], 5)
    held = HeldOut(labels, np.arange(10), np.array([1000.0, *[1] * 9]))
    one, other = (held.measure(np.r_[first, labels[1:] ^ first], 0.5) for first in (0, 1))
    mixed = held.measure(np.r_[1, labels[1:]], 0.5)
    for metric in one:
        assert held.interval([mixed[metric]])[1:3] == (0, 1)
        assert held.interval([one[metric] - mixed[metric], other[metric] - mixed[metric]])[1:3] == (-1, 1)


def test_weights_give_the_default_target_or_the_users(paper):
    rows = paper.rename(columns={"y": "ill", "A": "drain"})
    cells = [rows[name] for name in ("ill", "drain", "S")]
    assert np.allclose(pd.Series(weighed(rows, ["drain", "S"]).weights).groupby(cells).sum(), 1000)
    target = {"ill": [0, 0, 1, 1], "drain": [0, 1, 0, 1], "share": [4, 3, 2, 1]}
    found = pd.Series(weighed(rows, ["drain"], target).weights).groupby(cells[:2]).sum()
    assert np.allclose(found, [3200, 2400, 1600, 800])


def test_many_attributes_are_matched_singly_and_a_one_class_level_is_left_out():
    rng = np.random.default_rng(0)
    rows = visits(rng, each=1)
    rows[noise := list("abcdef")] = rng.integers(3, size=(500, 6))
    rows.loc[rows.index[rows["ill"] == 0][:10], "a"] = 9
    raked = weighed(rows, ["drain", *noise])
    assert len(raked.margins) == 7 and raked.reach == pytest.approx(0.98)
    for name in ("drain", *noise):
        table = pd.crosstab(rows[name], rows["ill"], raked.weights, aggfunc="sum", normalize="columns")
        assert np.allclose(table[0], table[1], atol=1e-3)
    with pytest.raises(UserError, match="stand for 0% of the target"):
        weighed(rows.assign(drain=rows["ill"]), ["drain"])


def test_intervals_cover_the_true_difference_on_the_target():
    """Scores of sign against sign + 2 tube. On the target, the drain is independent of the label."""
    share = 0.4 * 0.85 + 0.6 * 0.15
    odds = {0: share**2 + (1 - share) ** 2, 2: share * (1 - share), -2: share * (1 - share)}
    truth = ndtr(1 / np.sqrt(2)) - sum(p * ndtr((1 + shift) / 2) for shift, p in odds.items())
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        rows = visits(rng, patients=300)
        weights = weighed(rows, ["drain", "coin"]).weights
        rows, weights = rows[weights > 0], weights[weights > 0]
        held = HeldOut(rows["ill"].to_numpy(), rows["patient"].to_numpy(), weights, rows["drain"].to_numpy())
        fair, biased = (held.measure((rows["sign"] + k * rows["tube"]).to_numpy(), 0)["auc"] for k in (0, 2))
        _, low, high, _ = held.interval([fair - biased])
        covered.append(low <= truth <= high)
    assert 0.93 <= np.mean(covered) <= 0.99


def least_squares(trial, rows):
    """The trial's runs, with group-balanced least squares standing in for the trained heads."""
    runs, x = {}, np.c_[np.ones(len(rows)), rows[["sign", "tube"]]]
    for spec in trial.specs:
        drawn = draw(spec.data).rows
        train, held = drawn[drawn["split"] == "train"], drawn[drawn["split"] != "train"]
        columns = [name for name in ("y", "a0") if name in spec.grouping.split()] or ["split"]
        root = train.groupby(columns)["row"].transform("size").to_numpy() ** -0.5
        fit = np.linalg.lstsq(x[train["row"]] * root[:, None], train["y"] * root)[0]
        runs[spec.key] = Run(spec, held, x[held["row"]] @ fit)
    return runs


@pytest.mark.parametrize(("attribute", "fewest", "most"), [("coin", 0, 1), ("drain", 12, 20)])
def test_a_useless_grouping_is_not_called_a_gain_and_a_useful_one_is(attribute, fewest, most):
    rng, gains = np.random.default_rng(0), 0
    for _ in range(20):
        rows = visits(rng, patients=1000, each=2)
        options = {"patient": "patient", "features": ["sign", "tube"], "methods": ["resampling"], "top": 1}
        trial = plan_trial(rows, label="ill", attributes=attribute, **options)
        result = findings(trial, least_squares(trial, rows))
        assert overall(result)["grouping"].tolist() == ["none", f"ill × {attribute}"]
        gains += result.attrs["verdict"] == "gain"
    assert fewest <= gains <= most
