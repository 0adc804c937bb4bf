import numpy as np
import pandas as pd
import pytest

from companion.errors import UserError
from companion.theory.cells import CELLS, biased, cell_of
from companion.theory.groupings import MODEL_BASED, REWEIGHTING, TWO_GROUPS, grouping

APPENDIX_E = {
    "Y": ["0123", "4567"],
    "A": ["0246", "1357"],
    "S": ["0145", "2367"],
    "AY": ["02", "13", "46", "57"],
    "SY": ["01", "23", "45", "67"],
    "YSA": list("01234567"),
    "SC/no-SC": ["0257", "1346"],
    "Random": ["01234567"] * 4,
    "AY_8": ["02", "02", "13", "13", "46", "46", "57", "57"],
    "SY_8": ["01", "01", "23", "23", "45", "45", "67", "67"],
}


@pytest.fixture(scope="module")
def rows():
    counts = np.round(80_000 * biased()).astype(int)
    return CELLS.loc[CELLS.index.repeat(counts)].reset_index(drop=True)


def changed_share(rows, noisy, clean):
    return np.mean(grouping(noisy).assign(rows, 0) != grouping(clean).assign(rows, 0))


@pytest.mark.parametrize("name", APPENDIX_E)
def test_appendix_e(name):
    columns = grouping(name).membership(biased()).T
    assert sorted("".join(map(str, np.flatnonzero(column))) for column in columns) == APPENDIX_E[name]


def test_the_papers_counts():
    assert [len(set(names)) for names in (REWEIGHTING, MODEL_BASED, TWO_GROUPS)] == [15, 12, 8]
    with_two = [name for name in MODEL_BASED if grouping(name).membership(biased()).shape[1] == 2]
    assert with_two == list(TWO_GROUPS)


@pytest.mark.parametrize("name", sorted({*REWEIGHTING, *MODEL_BASED}))
def test_rows_fall_into_groups_as_membership_says(rows, name):
    rule = grouping(name)
    counts = pd.crosstab(cell_of(rows), rule.assign(rows, 0)).to_numpy()
    expected, sizes = rule.membership(biased()), counts.sum(axis=1, keepdims=True)
    standard_error = np.sqrt(expected * (1 - expected) / sizes)
    assert (np.abs(counts / sizes - expected) <= 4.5 * standard_error).all()


def test_half_of_labels_redrawn_changes_three_in_ten(rows):
    assert changed_share(rows, "noisy_AY_0.5", "AY") == pytest.approx(0.305, abs=0.005)


def test_flips_change_exactly_their_share(rows):
    assert changed_share(rows, "noisy_A_0.25", "A") == 0.25


def test_noise_is_drawn_within_each_split(rows):
    rows = rows.assign(split=np.resize(["train"] * 7 + ["val"], len(rows)))
    flipped = grouping("noisy_A_0.1").assign(rows, 0) != rows["A"]
    assert flipped.groupby(rows["split"]).sum().to_dict() == {"train": 7000, "val": 1000}


def test_the_seed_fixes_the_groups(rows):
    first, again, other = (grouping("Random").assign(rows, seed) for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


def test_other_spellings_give_the_same_grouping():
    assert grouping("sc/NO-sc") == grouping("SC/no-SC")
    assert grouping("NOISY_ay_.50") == grouping("noisy_AY_0.5")
    assert grouping("cells_77337733") == grouping("cells_00110011")


@pytest.mark.parametrize(
    ("name", "message"),
    [("YSAA", "Did you mean 'YSA'"), ("noisy_AY_1.5", "from 0 to 1"), ("AY_granular", "needs A_granular")],
)
def test_mistakes_name_their_cause(name, message):
    with pytest.raises(UserError, match=message):
        grouping(name).assign(CELLS, 0)


def test_a_partly_known_attribute_is_right_on_so_many_rows_of_each_split_and_copies_the_label_elsewhere():
    rows = pd.DataFrame({"split": ["train"] * 40 + ["val"] * 8, "y": [0, 1] * 24}).eval("A = 1 - y")
    rows = pd.concat([rows, pd.DataFrame({"split": "test", "y": [0, 1] * 20, "A": [0, 1] * 20})])
    truth = (2 * rows["A"] + rows["y"]).to_numpy()
    few, more = (grouping(f"ay_known_{count}").assign(rows, 0) for count in (5, 10))
    assert [(few == truth)[:40].sum(), (few == truth)[40:48].sum()] == [5, 5]
    assert [(more == truth)[:40].sum(), (more == truth)[40:48].sum()] == [10, 8]
    assert (more == truth)[few == truth].all()
    assert (few == 3 * rows["y"])[few != truth].all()
    with pytest.raises(UserError, match="AY_known_5"):
        grouping("AY_known_5").membership(biased())


def test_a_flipped_label_leads_to_a_group_by_its_present_number():
    def site_and_label(rows):
        return rows["A"].astype(str) + rows["y"].astype(str)

    rows = pd.DataFrame({"A": [0, 1, 1, 2, 2], "y": [0, 0, 1, 0, 1]})
    for rule in ("AY", site_and_label):
        assert grouping(rule).assign(rows, 0, flipped=True).tolist() == [-1, 2, 1, 4, 3]
    halves = grouping("AY_8").assign(rows, 0) // 5
    assert grouping("AY_8").assign(rows, 0, flipped=True).tolist() == [-1, *([2, 1, 4, 3] + 5 * halves[1:])]
