"""Numbers as people and spreadsheets write them: `0,5`, `1,234.5`, `12%`, and ages such as `060Y`."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from companion.errors import UserError

#: Spellings of "no value", in lower case. In a column of words they may be real levels.
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "-", "--", "?", ".", "\\n"})

_WITH_POINT = r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?%?"
_WITH_COMMA = r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?%?"
#: A bare M, W or D is a unit of age only beside a sure one, as `3D` and `5M` are not ages.
_SURE_AGE = r"[\d.,]+(y|y/?o|(years?|yrs?|months?|weeks?|days?)(old)?)|0\d\d[mwd]"
_AGE_UNIT = r"^([\d.,]+)(y|y/?o|years?|yrs?|m|mos?|months?|w|wks?|weeks?|d|days?)(old)?$"
_IN_A_YEAR = {"y": 1, "m": 12, "w": 365.25 / 7, "d": 365.25}


def as_text(values: pd.Series) -> pd.Series:
    """Each value as text without outer spaces. A missing value is the empty string."""
    return values.astype("str").fillna("").str.strip()


def distinct_text(values: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """A code for each row, and `as_text` of each code. A coded column is not written out on the way."""
    if not _is_coded(values):
        codes, distinct = pd.factorize(as_text(values))
        return codes, pd.Series(distinct, name=values.name)
    coded = pa.array(values)
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    used, rows = np.zeros(len(coded.dictionary), bool), coded.indices.to_numpy()
    used[rows] = True
    codes, text = distinct_text(coded.dictionary.filter(used).to_pandas().rename(values.name))
    return codes.astype(rows.dtype)[used.cumsum() - 1][rows] if len(rows) else rows, text


def _is_coded(values: pd.Series) -> bool:
    kind = getattr(values.dtype, "pyarrow_dtype", pa.null())
    return pa.types.is_dictionary(kind) and kind.value_type == pa.large_string() and not values.hasnans


def as_numbers(values: pd.Series, *, required: bool = False) -> np.ndarray | None:
    """A column as floats, with NaN where it has no value; None if it is a column of words.

    A stray word among many numbers is taken for a slip, and refused. Ages with units come in years.

    >>> as_numbers(pd.Series(["0,5", "NA", "1.234,5", "12%"])).tolist()
    [0.5, nan, 1234.5, 0.12]
    """
    if pd.api.types.is_numeric_dtype(values) and (required or not pd.api.types.is_bool_dtype(values)):
        return _finite(values.to_numpy(dtype=float, na_value=np.nan), values.name)
    if _is_coded(values):
        codes, text = distinct_text(values)
        return None if (few := as_numbers(text, required=required)) is None else few[codes]
    text = as_text(values)
    _refuse_thousands_points(text)
    with suppress(pa.ArrowInvalid):
        plain = pa.array(text.mask(text == ""))
        plain[:100].cast(pa.float64())  # A cast that fails is slow, so fail on a few.
        return _finite(plain.cast(pa.float64()).to_numpy(zero_copy_only=False), values.name)

    codes, spellings = pd.factorize(text)
    tidy = pd.Series(spellings).str.normalize("NFKC").str.lower().str.replace(r"[\s'’]", "", regex=True)
    tidy = tidy.str.replace("\u2212", "-").mask(tidy.isin(NO_VALUE)).dropna()
    divisor = np.where(tidy.str.endswith("%"), 100, 1)
    if tidy.str.fullmatch(_SURE_AGE).any():
        divisor = divisor * tidy.str.extract(_AGE_UNIT)[1].str[:1].map(_IN_A_YEAR).fillna(1).to_numpy(float)
        tidy = tidy.str.replace(_AGE_UNIT, r"\1", regex=True)
    point, comma = tidy.str.fullmatch(_WITH_POINT), tidy.str.fullmatch(_WITH_COMMA)
    if not (point.all() or comma.all()):
        fits = point if point.sum() >= comma.sum() else comma
        if not required and (fits.sum() <= 12 or fits.mean() < 0.8):
            return None
        raise UserError(
            f"Column {values.name!r} holds {spellings[fits.idxmin()][:40]!r}, which is not a number like the "
            "rest. Correct it, or leave the cell empty."
        )
    if point.all() and comma.all() and (has_comma := tidy.str.contains(",")).any():
        raise _ambiguous(values.name, spellings[has_comma.idxmax()])
    digits = tidy.str.replace(",", "") if point.all() else tidy.str.replace(".", "").str.replace(",", ".")
    numbers = digits.str.rstrip("%").astype(float) / divisor
    return _finite(numbers.reindex(range(len(spellings))).to_numpy()[codes], values.name)


def _refuse_thousands_points(text: pd.Series) -> None:
    """A column like `900`, `1.250`, `12.400` parses, but probably not as it was meant."""
    whole, grouped = r"\d{0,3}", r"[1-9]\d{0,2}\.\d{3}"
    if all(part.str.fullmatch(f"{whole}|{grouped}").all() for part in (text.head(100), text)):
        dotted = text[text.str.contains(".", regex=False)]
        if len(dotted) and (text.str.len() == 3).any():
            raise _ambiguous(text.name, dotted.iloc[0])


def _ambiguous(name: object, example: str) -> UserError:
    return UserError(
        f"In column {name!r}, the mark in {example!r} could be for decimals or thousands. "
        "Save the column with no thousands separator, or with a decimal point and four decimals."
    )


def _finite(numbers: np.ndarray, name: object) -> np.ndarray:
    if np.isinf(numbers).any():
        raise UserError(f"Column {name!r} holds infinite values. Correct them, or leave them empty.")
    return numbers
