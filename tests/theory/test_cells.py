import pytest

from companion.errors import UserError
from companion.theory.cells import CELLS, biased, cell_of, unbiased

TABLE_1 = [
    ("y == 1", "y >= 0", 0.5, 0.5),
    ("S == 1", "y >= 0", 0.5, 0.5),
    ("A == 1", "y >= 0", 0.5, 0.5),
    ("y == 0", "S == 0", 0.5, 0.5),
    ("y == 0", "S == 1", 0.5, 0.5),
    ("y == 0", "A == 0", 0.875, 0.5),
    ("y == 1", "A == 1", 0.875, 0.5),
    # The paper prints these two as joint probabilities, which are half as large.
    ("y == A", "S == 0", 0.95, 0.5),
    ("y == A", "S == 1", 0.8, 0.5),
    ("y == 0 and A == 0", "S == 0", 0.475, 0.25),
]


@pytest.mark.parametrize(("event", "given", "training", "test"), TABLE_1)
def test_table_1(event, given, training, test):
    for distribution, expected in (biased(), training), (unbiased(), test):
        both = distribution[CELLS.eval(event) & CELLS.eval(given)].sum()
        assert both / distribution[CELLS.eval(given)].sum() == pytest.approx(expected)


def test_cells_are_numbered_in_order_whatever_the_order_of_columns():
    assert cell_of(CELLS[["A", "y", "S"]]).tolist() == list(range(8))
    assert CELLS.loc[6].to_dict() == {"y": 1, "S": 1, "A": 0}


@pytest.mark.parametrize("aligned", [(0.9,), (0.9, 0.8, 0.7), (-0.1, 0.5), (0.5, 1.1)])
def test_impossible_rates_are_refused(aligned):
    with pytest.raises(UserError, match="two numbers from 0 to 1"):
        biased(aligned)
