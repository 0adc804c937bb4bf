import re

import numpy as np
import pandas as pd
import pytest

from companion.datasets.sampling import patient_splits, scaled_sizes, shortcut_splits
from companion.errors import UserError

RATES = (0.95, 0.8)


def population(seed, rows=6000, patients=2000):
    """Patients whose rows fall in several cells, with some attributes unknown."""
    rng = np.random.default_rng(seed)
    patient = rng.integers(patients, size=rows)
    table = pd.DataFrame(
        {
            "y": rng.random(rows) < 0.3,
            "A": pd.array(rng.random(rows) < 0.4, dtype="Int8"),
            "S": pd.array(patient % 2, dtype="Int8"),
            "patient": patient.astype(str),
        }
    ).astype({"y": "int8"})
    table.loc[::17, "A"] = pd.NA
    table.loc[::19, "S"] = pd.NA
    return table.set_axis(table.index * 3 + 5)


def draw(table, sizes, seed=0, aligned=RATES, **options):
    return shortcut_splits(table, aligned=aligned, sizes=sizes, rng=np.random.default_rng(seed), **options)


def counts(rows, split):
    rows = rows[rows["split"] == split]
    return np.bincount((4 * rows["y"] + 2 * rows["S"] + rows["A"]).astype(int), minlength=8).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_cells_have_the_papers_proportions_and_no_patient_is_shared(seed):
    table = population(seed)
    rows = draw(table, (800, 80, 160), seed)
    assert counts(rows, "train") == [190, 10, 160, 40, 10, 190, 40, 160]
    assert counts(rows, "val") == [19, 1, 16, 4, 1, 19, 4, 16]
    assert counts(rows, "test") == [20] * 8
    assert rows.groupby("patient")["split"].nunique().max() == 1
    assert rows.index.is_unique
    assert rows[["A", "S"]].notna().all(axis=None)
    pd.testing.assert_frame_equal(rows.drop(columns="split"), table.loc[rows.index])


def test_rounding_keeps_the_total_and_moves_no_cell_by_a_whole_row():
    rows = draw(population(0), (333, 41, 50), aligned=(0.85, 0.7))
    assert rows["split"].value_counts().to_dict() == {"train": 333, "test": 50, "val": 41}
    exact = 333 * np.array([0.85, 0.15, 0.7, 0.3, 0.15, 0.85, 0.3, 0.7]) / 4
    assert np.abs(counts(rows, "train") - exact).max() < 1


def test_perfect_alignment_leaves_the_conflicting_cells_empty():
    assert counts(draw(population(0), (40, 8, 8), aligned=(1, 1)), "train") == [10, 0, 10, 0, 0, 10, 0, 10]


def test_a_seed_fixes_the_draw_and_another_changes_it():
    table = population(0)
    first, again, other = (draw(table, (400, 80, 160), seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    tests = [set(rows.index[rows["split"] == "test"]) for rows in (first, other)]
    assert len(tests[0] & tests[1]) < 40


@pytest.mark.parametrize("seed, patients", [(0, 2000), (1, 300), (2, 40)])
def test_the_size_that_the_error_offers_is_the_limit_for_every_seed(seed, patients):
    table, sizes = population(seed, patients=patients), (8000, 1000, 2000)
    with pytest.raises(UserError, match=r"Y = 1, S = \d, A = 1 is short") as error:
        draw(table, sizes)
    offered = re.search(r"possible is (\d+), with (\d+) validation and (\d+) test", str(error.value))
    offered = tuple(map(int, offered.groups()))
    assert offered == scaled_sizes(sizes, offered[0])
    for other in range(8):
        rows = draw(table, offered, other)
        assert len(rows) == sum(offered)
        assert rows.groupby("patient")["split"].nunique().max() == 1
    with pytest.raises(UserError, match="is short"):
        draw(table, scaled_sizes(sizes, offered[0] + 1))


def test_an_empty_cell_is_named_in_words():
    table = population(0).dropna().query("not (y == 1 and S == 0 and A == 0)")
    words = {"A": ("young", "old"), "S": ("male", "female")}
    with pytest.raises(
        UserError, match=r"Y = 1, S = 0 \(male\), A = 0 \(young\) is short: it has 0.*No size"
    ):
        draw(table, (400, 80, 160), words=words)


def test_one_patient_cannot_fill_three_splits():
    with pytest.raises(UserError, match="no patient may be in two splits"):
        draw(population(0).assign(patient="only"), (80, 16, 16))


@pytest.mark.parametrize(
    "change, message",
    [({"A": 2}, "only 0, 1"), ({"patient": None}, "no patient"), ({"A": pd.NA}, "it has 0 rows")],
)
def test_unusable_columns_are_refused(change, message):
    with pytest.raises(UserError, match=message):
        draw(population(0).assign(**change), (80, 16, 16))


def test_patient_splits_share_out_whole_patients():
    table = pd.DataFrame({"patient": np.repeat(np.arange(200), np.arange(200) % 3 + 1)}).iloc[::-1]
    split = patient_splits(table, shares=(0.7, 0.1, 0.2), rng=np.random.default_rng(0))
    assert table.groupby(split)["patient"].nunique().to_dict() == {"train": 140, "val": 20, "test": 40}
    assert split.groupby(table["patient"]).nunique().max() == 1


@pytest.mark.parametrize("shares, message", [((0.8, 0.1, 0.1), "too few"), ((0.8, 0.2, 0.2), "sum to 1")])
def test_patient_splits_refuse_what_they_cannot_do(shares, message):
    with pytest.raises(UserError, match=message):
        patient_splits(pd.DataFrame({"patient": list("abc")}), shares=shares, rng=np.random.default_rng(0))
