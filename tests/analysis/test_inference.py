"""The equivalence test and the correlation, against statsmodels and Fisher's formula."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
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


def test_correlations_follow_fisher_and_skip_failed_runs():
    x, noise = np.random.default_rng(1).normal(size=(2, 15))
    table = pd.DataFrame({"case": "a", "x": [*x, 3], "y": [*(noise - x), np.nan]})
    found, r = correlations(table, "x", "y", by=["case"], level=0.8).iloc[0], np.corrcoef(x, noise - x)[0, 1]
    ends = np.tanh(stats.norm.interval(0.8, np.arctanh(r), 12**-0.5))
    expected = [r, *ends, 2 * stats.t.sf(abs(r) * np.sqrt(13 / (1 - r**2)), 13), 15]
    assert found[["estimate", "low", "high", "p", "n"]].tolist() == pytest.approx(expected)


def test_a_constant_has_no_correlation():
    assert np.isnan(correlation([0.3, 0.1 + 0.2, 0.3, 0.3], [1, 2, 3, 4]).estimate)
