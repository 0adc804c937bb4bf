from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from companion.advice.coding.counts import Candidate
from companion.advice.coding.naming import named_candidate
from companion.advice.coding.table import prepare
from companion.errors import UserError

ATTRIBUTES = ["sex", "Chest drain", "HER2+", "a", "b", "a+b", "a × b", "x"]


def coded_table(attributes, levels=2):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: rng.integers(levels, size=900).astype(str) for name in attributes}).radd("v")
    return prepare(rows.assign(ill=rng.integers(2, size=900)), label="ill", attributes=attributes)


@pytest.fixture(scope="module")
def coded():
    return coded_table(ATTRIBUTES)


def test_every_printed_name_reads_back(coded):
    subsets = [chosen for size in (1, 2) for chosen in combinations(ATTRIBUTES, size)]
    for candidate in [Candidate(()), *(Candidate(s, label) for s in subsets for label in (True, False))]:
        assert named_candidate(candidate.name(coded), coded) == candidate


@pytest.mark.parametrize(
    "text", ["ill+Chest drain+HER2+", "her2+ + chest_drain + ILL", "ill x HER2+ x chestdrain"]
)
def test_typed_names(coded, text):
    assert named_candidate(text, coded) == Candidate(("Chest drain", "HER2+"), True)


@pytest.mark.parametrize(
    ("text", "cause"), [("ill+sexx", "'sexx'"), ("ill+a+b", "ill × a\\+b"), ("", "''"), (len, "ill\\+sex")]
)
def test_unclear_names_are_refused(coded, text, cause):
    with pytest.raises(UserError, match=cause):
        named_candidate(text, coded)


def test_too_many_groups_are_refused():
    with pytest.raises(UserError, match="3,456"):
        named_candidate("ill+a+b+c", coded_table(list("abc"), levels=12))
