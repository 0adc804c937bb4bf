"""The gain that a sweep on a table predicts, against the closed form of a simulated table."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import companion
from companion.advice.trial.expectation import expected_gain
from companion.advice.trial.findings import overall
from companion.advice.trial.planning import plan_trial
from companion.advice.trial.report import trial_tables

NAMED = {"label": "ill", "attributes": "drain", "features": "x*", "groupings": "ill+drain", "seeds": 1}


def scans(shows, size=4000):
    """A drain agrees with the label in 90% of each class, and moves x2 by `shows`."""
    rng, ill = np.random.default_rng(0), np.arange(size) % 2
    drain = np.where(np.arange(size) % 20 < 18, ill, 1 - ill)
    features = {"x1": 1.5 * ill + rng.normal(size=size), "x2": shows * drain + rng.normal(size=size)}
    return pd.DataFrame({"ill": ill, "drain": np.where(drain, "yes", "no"), **features})


def by_hand(shortcut):
    """AUC before and after balancing, for a true logit of variance 2.25."""
    variances = np.array([shortcut**2, 0.1 * (1 / (4 * 0.9 * 0.1) - 1)])
    return norm.cdf(2.25 / np.sqrt(2 * (2.25 + variances)))


@pytest.mark.parametrize("method", ["optimal", "resampling"])
def test_the_expected_gain_by_hand(method):
    table = scans(0).assign(part=np.repeat(["train", "test"], 2000))
    trial = plan_trial(table, methods=[method], split="part", **NAMED)
    before, after = by_hand(np.log(7 / 3))
    seen = {"drain": norm.cdf(np.sqrt(2) * norm.ppf(0.75))}
    spec = trial.arms[method, "ill × drain"][0]
    assert expected_gain(trial, spec, before, seen) == pytest.approx(after - before, abs=1e-5)
    assert np.isnan(expected_gain(trial, spec, before, {}))
    tuned = spec.model_copy(update={"recipe": spec.recipe.model_copy(update={"mode": "finetune"})})
    assert np.isnan(expected_gain(trial, tuned, before, seen))


@pytest.mark.parametrize(("shows", "shortcut"), [(8, np.log(9)), (0, 0)])
def test_a_sweep_predicts_a_gain_only_if_the_drain_shows(shows, shortcut):
    """An unseen drain can still be guessed from the label's signs, which must not count as seeing it."""
    result = companion.sweep(scans(shows), methods=["resampling", "gdro"], workers=1, **NAMED)
    predicted, (before, after) = overall(result).set_index("method")["predicted"], by_hand(shortcut)
    assert predicted["resampling"] == pytest.approx(after - before, abs=0.015)
    assert result["predicted"].count() == 1
    assert next(iter(trial_tables(result).values()))["Predicted"][1] == f"{predicted['resampling']:.3f}"
