"""The equivalence test and the correlation, against statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from statsmodels.stats.weightstats import DescrStatsW

from companion.analysis.inference import correlation, correlations, equivalence


@pytest.mark.parametrize(
    ("centre", "spread", "outcome"),
    [(0.002, 0.003, "equivalent"), (0, 0.08, "undecided"), (-0.03, 0.005, "different")],
)
def test_equivalence_agrees_with_statsmodels(centre, spread, outcome):
    sample = np.random.default_rng(0).normal(centre, spread, 8)
    found = equivalence(pd.DataFrame({"case": "a", "difference": sample}), by=["case"]).iloc[0]
    assert found["p"] == pytest.approx(DescrStatsW(sample).ttost_mean(-0.01, 0.01)[0])
    assert (found["low"], found["high"]) == pytest.approx(DescrStatsW(sample).tconfint_mean(alpha=0.1))
    assert found["outcome"] == outcome


def test_one_seed_shows_nothing_and_identical_runs_are_equivalent():
    pairs = pd.DataFrame({"case": ["one", "same", "same"], "difference": 0.0})
    assert equivalence(pairs, by=["case"])["outcome"].tolist() == ["undecided", "equivalent"]


def test_correlations_agree_with_scipy_and_skip_failed_runs():
    x, noise = np.random.default_rng(1).normal(size=(2, 15))
    table = pd.DataFrame({"case": "a", "x": [*x, 3], "y": [*(noise - x), np.nan]})
    found, truth = correlations(table, "x", "y", by=["case"]).iloc[0], pearsonr(x, noise - x)
    expected = [truth.statistic, *truth.confidence_interval(), truth.pvalue, 15]
    assert found[["estimate", "low", "high", "p", "n"]].tolist() == pytest.approx(expected)


def test_a_constant_has_no_correlation():
    assert np.isnan(correlation([0.3, 0.1 + 0.2, 0.3, 0.3], [1, 2, 3, 4]).estimate)
