import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from companion.theory.information import binary_model, information, simulate


def test_two_coins_are_independent_until_their_exclusive_or_is_known():
    model = binary_model(a=0.5, b=0.5, c=lambda v: v.a ^ v.b)
    assert information(model, ["a"], ["b"]) == pytest.approx(0)
    assert information(model, ["a"], ["b"], given=["c"]) == pytest.approx(np.log(2))
    assert information(model, ["a", "b"], ["c"]) == pytest.approx(np.log(2))
    assert information(model, ["a"], []) == 0


@pytest.mark.parametrize("seed", range(3))
def test_estimates_agree_with_scikit_learn(seed):
    model = binary_model(a=0.3, b=lambda v: 0.2 + 0.5 * v.a, c=lambda v: 0.1 + 0.3 * v.a + 0.4 * v.b)
    sample = simulate(model, 1000, seed)
    rows = sample.loc[sample.index.repeat((1000 * sample["p"]).round().astype(int))]
    expected = sum(
        len(part) / 1000 * mutual_info_score(part["a"], part["c"]) for _, part in rows.groupby("b")
    )
    assert len(rows) == 1000
    assert information(sample, ["a"], ["c"], given=["b"]) == pytest.approx(expected)
