import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from companion.theory.cells import biased, unbiased
from companion.theory.divergence import reweight
from companion.theory.groupings import grouping
from companion.theory.prediction import as_seen, noise, predicted_gain, rows_lost

#: The AUC of a binormal score that is right three times in four.
THREE_IN_FOUR = norm.cdf(np.sqrt(2) * norm.ppf(0.75))


def test_mistakes_in_a_blur_the_cells_by_hand():
    """A equals Y in 90% of the rows, and seems to in 0.9 × 0.75 + 0.1 × 0.25 = 70%."""
    seen = as_seen(biased((0.9, 0.9)), unbiased(), [1, THREE_IN_FOUR])
    assert seen == pytest.approx(biased((0.7, 0.7)))


def test_an_invisible_s_averages_the_two_rates():
    assert as_seen(biased((0.9, 0.7)), unbiased(), [0.4, 1]) == pytest.approx(biased((0.8, 0.8)))


def test_guesses_among_three_levels_follow_the_target():
    training, target = np.array([0.5, 0, 0, 0, 0, 0.5]), np.tile([0.3, 0.1, 0.1], 2)
    seen = as_seen(training, target, [THREE_IN_FOUR], [3])
    assert seen == pytest.approx(training / 2 + target / 2)


def test_the_rows_lost_match_a_simulated_difference_of_means():
    rng, counts, weights = np.random.default_rng(0), np.array([60, 10, 20, 10]), np.array([1, 4, 1, 3])
    cell, rows = np.repeat(range(4), counts), rng.normal(size=(20_000, 100))

    def variance(of_cells):
        means = [np.average(rows[:, y], axis=1, weights=of_cells[cell[y]]) for y in (cell < 2, cell >= 2)]
        return np.var(means[1] - means[0])

    lost = rows_lost(counts * weights / (counts @ weights), counts / 100)
    assert 1 + lost == pytest.approx(variance(weights) / variance(np.ones(4)), rel=0.03)


def test_the_noise_by_hand():
    training = biased((0.9, 0.9))
    both = np.array([training, reweight(training, grouping("AY").membership(training))])
    expected = [np.log(7 / 3) ** 2, 0.1 * (1 / (4 * 0.9 * 0.1) - 1)]
    assert noise(both, training, unbiased(), [1, THREE_IN_FOUR]) == pytest.approx(expected)


def test_the_predicted_gain_matches_simulated_logits():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200_000)
    logit, extra = 3 * (y - 0.5) + np.sqrt(3) * rng.normal(size=len(y)), rng.normal(size=len(y))
    before, after = (roc_auc_score(y, logit + np.sqrt(variance) * extra) for variance in (4, 0.5))
    assert predicted_gain(before, 4, 0.5) == pytest.approx(after - before, abs=0.002)


@pytest.mark.parametrize("auc", [0.3, 0.5, 1])
def test_a_useless_or_perfect_model_gains_nothing(auc):
    assert predicted_gain(auc, 1, 0) == pytest.approx(0, abs=1e-6)
