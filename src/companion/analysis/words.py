"""Tables of estimates put into words, so that a chapter's sentences follow its results."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from companion.analysis.inference import MARGIN
from companion.methods import METHODS

#: Besides zero, an interval is judged by these unless others are given.
BOUNDS = (-MARGIN, MARGIN)
_PLAIN_WORDS = ("optimal", "adversarial", "erasure")
_NOISE = 1e-9  # a difference that only arithmetic made


def heading(name: str) -> str:
    """What to call a data set or a method, which may be a reader's own."""
    from companion.datasets.catalogue import DATASETS  # late, so that advice needs none of its libraries

    return getattr((DATASETS | METHODS).get(name), "title", name)


def titled(value: Any) -> Any:
    """The title of a data set or a method, and any other `value` as it is."""
    return heading(value) if isinstance(value, str) else value


def listed(items: Iterable[str], none: str = "none") -> str:
    """`items` as in a sentence, or `none` if there are none.

    >>> listed(["S", "AY", "YSA"]), listed([])
    ('S, AY and YSA', 'none')
    """
    *others, last = list(items) or [none]
    return f"{', '.join(others)} and {last}" if others else last


def number(value: float, form: str = ".3f") -> str:
    """A `value` in the format `form`. What rounds to zero has no sign, and a missing value is a dash.

    >>> number(-0.0001), number(-0.0001, "+.3f"), number(0.25, "+.0%"), number(1e-17, ".12f")
    ('0.000', '0.000', '+25%', '0')
    """
    if pd.isna(value):
        return "–"
    text = format(value, form)
    if _shown(value, form) != 0:
        return text
    return "0" if "0.0000000" in text else text.lstrip("+-")


def p_value(p: float, *, named: bool = True) -> str:
    """A p-value that never rounds to zero or onto 0.05. For a cell of a table, it need not be `named`.

    >>> p_value(0.2), p_value(0.00004), p_value(0.0496), p_value(0.00004, named=False)
    ('p = 0.200', 'p < 0.001', 'p = 0.0496', '< 0.001')
    """
    if p < 0.001:
        return "p < 0.001" if named else "< 0.001"
    return "p = " * named + number(p, _apart([p], [0.05], ".3f"))


def _shown(value: float, form: str) -> float:
    """The number that a reader sees, when `value` is written in `form`."""
    text = format(value, form).replace(",", "")
    return float(text.removesuffix("%") + "e-2" * text.endswith("%"))


def _apart(values: Sequence[float], bounds: Sequence[float], form: str) -> str:
    """`form`, with as many more decimals as keep each of `values` on its own side of each of `bounds`."""
    pairs = [(value, bound) for value in values for bound in bounds if abs(value - bound) > _NOISE]
    while re.search(r"\.\d+[f%]", form) and any((_shown(v, form) - b) * (v - b) <= 0 for v, b in pairs):
        form = re.sub(r"(?<=\.)\d+", lambda digits: str(int(digits[0]) + 1), form)
    return form


def decimals(low: float, high: float) -> int:
    """Enough decimals for two digits of an interval's width, and to tell its ends from 0: from 3 to 6.

    >>> decimals(0.51, 0.64), decimals(0.0004, 0.002), decimals(0, 0)
    (3, 4, 3)
    """
    sizes = [size for size in (high - low, 10 * min(abs(low), abs(high))) if size > _NOISE]
    return int(np.clip(1 - np.floor(np.log10(min(sizes, default=1))), 3, 6))


def interval(
    estimate: float, low: float, high: float, form: str | None = "+.3f", *, bounds: Sequence[float] = BOUNDS
) -> str:
    """An `estimate` as text, with its interval from `low` to `high` if it has one. No estimate is a dash.

    `form` is the format of each number. None gives as many `decimals` as the interval needs. Decimals are
    added where an end would round onto zero, or onto one of the `bounds` by which it is judged.

    >>> interval(0.1, -0.02, 0.22), interval(0.001, 0.0004, 0.002, None), interval(0.5, np.nan, np.nan, ".0%")
    ('+0.100 (-0.020 to +0.220)', '0.0010 (0.0004 to 0.0020)', '50%')
    >>> interval(-0.005, -0.0104, 0.002)
    '-0.0050 (-0.0104 to +0.0020)'
    """
    form = _apart([low, high], [0, *bounds], form or f".{decimals(low, high)}f")
    ends = "" if pd.isna(estimate) or pd.isna(low) else f" ({number(low, form)} to {number(high, form)})"
    return number(estimate, form) + ends


def stated(table: pd.DataFrame, form: str | None = "+.3f", *, bounds: Sequence[float] = BOUNDS) -> pd.Series:
    """The `interval` of each row of `table`, in the format `form` and clear of `bounds`."""
    rows = table.reindex(columns=["estimate", "low", "high"]).to_numpy()
    texts = [interval(estimate, low, high, form, bounds=bounds) for estimate, low, high in rows]
    return pd.Series(texts, index=table.index, dtype=object)


def across(table: pd.DataFrame, form: str = "+.3f") -> str:
    """The estimates of a `table` with a row for each data set, in `form`. One on its own is not named.

    >>> across(pd.DataFrame({"dataset": ["mnist", "ham10000"], "estimate": [0.1, -0.02]}), "+.2f")
    '+0.10 on Coloured MNIST and -0.02 on HAM10000'
    """
    names = " on " + table["dataset"].map(heading) if len(table) > 1 else ""
    return listed(stated(table, form) + names)


def where(table: pd.DataFrame, holds: pd.Series) -> str:
    """The data sets of `table` on all of whose rows `holds` is true."""
    found = holds.groupby(table["dataset"], sort=False).all()
    if len(found) > 1 and found.all():
        return "on every data set"
    return "on " + listed(map(heading, found.index[found]), "no data set here")


def judged(table: pd.DataFrame, above: str = "gain", below: str = "loss", *, margin: float = MARGIN) -> str:
    """A sentence on which intervals of `table` lie above zero, and which below. A data set has one row.

    `above` and `below` are the words for those effects. One is too small to matter if its whole interval
    is within `margin` of zero.

    >>> judged(pd.DataFrame({"dataset": ["mnist", "ham10000"], "low": [0.1, -0.1], "high": [0.3, 0.1]}))
    'That is a clear gain on Coloured MNIST.'
    >>> judged(pd.DataFrame({"low": [-0.003], "high": [-0.001]}))
    'That is a loss too small to matter.'
    >>> judged(pd.DataFrame({"low": [0.001], "high": [0.013]}))
    'That is a slight gain.'
    """
    if "estimate" in table and table["estimate"].isna().all():
        return "The runs that would measure it failed."
    if table["low"].isna().all():
        return "One seed cannot tell that from chance."
    low, high = table["low"], table["high"]
    negligible, slight = (low > -margin) & (high < margin), (low + high).abs() / 2 < margin
    sizes = {
        "a clear {}": ~slight,
        "a slight {}": slight & ~negligible,
        "a {} too small to matter": negligible,
    }
    found = [
        size.format(word) + (f" {where(table, holds)}" if len(table) > 1 else "")
        for word, side in {above: low > 0, below: high < 0}.items()
        for size, sized in sizes.items()
        if (holds := side & sized).any()
    ]
    return f"That is {', and '.join(found)}." if found else "That is within the reach of chance."


def tally(table: pd.DataFrame) -> str:
    """How many intervals of `table` lie above zero, and how many below.

    >>> tally(pd.DataFrame({"low": [0.1, -0.1, 0.2], "high": [0.3, 0.1, 0.4]}))
    '2 of 3 intervals lie above zero, and none below'
    """
    if not (count := table["low"].count()):
        return "it takes two seeds to tell any difference from chance"
    above, below = (table["low"] > 0).sum(), (table["high"] < 0).sum()
    verb = "lies" if above <= 1 else "lie"
    return f"{above or 'none'} of {count} intervals {verb} above zero, and {below or 'none'} below"


def wide(
    table: pd.DataFrame, rows: Sequence[str], columns: str = "dataset", *, form: str = "+.3f"
) -> pd.DataFrame:
    """`table` for reading: its estimates in `form`, in the order given, under titles in place of names.

    The values of the columns `rows` head the rows, and those of the column `columns` head the columns.
    """
    unbroken = stated(table, form).str.replace(" to ", "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}")
    cells = table[[*rows, columns]].map(heading).assign(text=unbroken)
    order = cells.set_index(list(rows)).index.unique()
    found = cells.pivot(index=list(rows), columns=columns, values="text")
    found = found.reindex(index=order, columns=cells[columns].unique()).fillna("–")
    headings = ["Data set" if name == "dataset" else name.capitalize() for name in rows]
    return found.rename_axis(index=headings, columns=None).reset_index()


def readable(table: pd.DataFrame, digits: int = 3) -> pd.DataFrame:
    """`table` as text: numbers to `digits` decimals, and titles for the names of data sets and methods.

    A column `p` or `p_value` holds p-values. The ends of intervals, `low` and `high`, never round onto
    a bound. A name that is also a plain word, such as "optimal", is a method only under that heading.
    """

    def cell(value: Any, column: Any) -> str:
        kind, form = str(column).casefold(), f".{digits}f"
        if pd.isna(value) is True:
            return "–"
        if isinstance(value, float | np.floating):
            if kind in ("p", "p_value", "p-value"):
                return p_value(float(value), named=False)
            ends = [float(value)] if kind in ("low", "high") else []
            return number(float(value), _apart(ends, [0, *BOUNDS], form))
        is_word = value in _PLAIN_WORDS if isinstance(value, str) else False
        return str(value if is_word and kind != "method" else titled(value))

    cells = pd.DataFrame(
        {at: [cell(value, name) for value in column] for at, (name, column) in enumerate(table.items())},
        index=table.index,
    )
    return cells.set_axis(table.columns, axis="columns").rename(index=titled, columns=titled)
