import numpy as np
import pytest

from companion.errors import UserError
from companion.theory.cells import biased, unbiased
from companion.theory.divergence import kl
from companion.theory.partitions import partitions, spread

STIRLING_NUMBERS = [1, 127, 966, 1701, 1050, 266, 28, 1]


@pytest.fixture(scope="module")
def table():
    return partitions().set_index("grouping")


def test_each_partition_comes_once(table):
    assert table.index.is_unique
    assert table["groups"].value_counts().sort_index().tolist() == STIRLING_NUMBERS


def test_rows_agree_with_a_plain_loop(table):
    training = biased()
    for name, row in table.sample(30, random_state=0).iterrows():
        groups = np.array([int(digit) for digit in name[-8:]])
        weight = np.array([1 / training[groups == group].sum() for group in groups]) / len(set(groups))
        resampled = training * weight
        assert row["kl"] == pytest.approx(np.mean(np.log(unbiased() / resampled)))
        assert row["kl_written"] == pytest.approx(resampled @ np.log(8 * resampled))
        assert row["total_variation"] == pytest.approx(np.maximum(resampled - 1 / 8, 0).sum())
        assert row["ess"] == pytest.approx(1 / (training @ weight**2))
        assert row["kl_optimal"] == pytest.approx(kl(groupings=[name])["gdro"].item())


def test_the_best_weights_beat_equal_weights_and_doing_nothing(table):
    assert (table["kl_optimal"] <= table["kl"].clip(upper=table.loc["cells_00000000", "kl"]) + 1e-12).all()


def test_unbiased_training_needs_no_grouping():
    assert partitions((0.5, 0.5))["kl_optimal"].max() == pytest.approx(0, abs=1e-12)


def test_spread_covers_the_range_evenly(table):
    names = spread(100)
    chosen = table.loc[names, "kl"].to_numpy()
    assert len(set(names)) == 100
    assert chosen == pytest.approx(np.linspace(0, table["kl"].max(), 100), abs=0.04 * table["kl"].max())


@pytest.mark.parametrize(("count", "aligned"), [(0, (0.9, 0.8)), (4141, (0.9, 0.8)), (5, (1, 0.8))])
def test_spread_refuses_the_impossible(count, aligned):
    with pytest.raises(UserError):
        spread(count, aligned)
