import numpy as np
import pandas as pd
import pytest

from companion.tables.numbers import as_numbers


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["1,234.5", "2"], [1234.5, 2]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["−1 000", "1e-2"], [-1000, 0.01]),
        (["060Y", "018M", "", "104W", "365D", "102Y"], [60, 1.5, np.nan, 728 / 365.25, 365 / 365.25, 102]),
        (["018M", "120M"], [1.5, 10]),
        (
            ["45 years", "1 year", "6 months", "30", "2.5 yrs", "7 y/o", "9 years old"],
            [45, 1, 0.5, 30, 2.5, 7, 9],
        ),
    ],
)
def test_numbers_as_written(written, numbers):
    np.testing.assert_allclose(as_numbers(pd.Series(written)), numbers)


@pytest.mark.parametrize(
    "words", [["2D", "3D"], ["5M", "10M"], ["045M", "045F"], ["18-40 years", "41 years"]]
)
def test_codes_that_end_like_ages_stay_words(words):
    assert as_numbers(pd.Series(words)) is None
