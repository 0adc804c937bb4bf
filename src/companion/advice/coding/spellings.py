"""Which spellings are one level, or one patient."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from companion.errors import UserError
from companion.tables.numbers import as_text, distinct_text

MISSING_LEVEL = "(missing)"
#: What programs write for a missing value, and nobody names a level.
NEVER_LEVELS = frozenset(
    {"", MISSING_LEVEL, "nan", "<na>", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}
)
#: Missing in a label or a patient id; kept, with a note, in an attribute.
DOUBTFUL_LEVELS = frozenset({"na", "n/a", "null"})
UNKNOWN_WORDS = frozenset({"none", "unknown", "unk", "missing", "?", "-"})
MAYBE_NO_VALUE = DOUBTFUL_LEVELS | UNKNOWN_WORDS
#: Ways to write no and yes. The last two are that only in a label: a test may be negative, or not done.
NO_AND_YES = (
    ("0", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("f", "t"),
    ("negative", "positive"),
    ("neg", "pos"),
)


def tidy(text: str) -> str:
    """Text with single spaces and no control characters."""
    visible = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", text))
    return " ".join(re.sub("[\x00-\x1f\x7f-\x9f]", " ", visible).split())


def fold(text: str) -> str:
    """Text without its letter case, stray spaces or full stop.

    >>> {fold(text) for text in ["Male", " MALE.", "ｍａｌｅ"]}
    {'male'}
    """
    return re.sub(r"(?<=\w)\.$", "", tidy(unicodedata.normalize("NFKC", text)).casefold())


def spelt(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """A code for each row, and the text of each code. A missing value is the empty string."""
    is_text = values.dtype.kind == "O"
    codes, distinct = distinct_text(values) if is_text else pd.factorize(values, use_na_sentinel=False)
    return codes, as_text(pd.Series(distinct)).tolist()


def plain(text: str) -> str:
    """`fold`, with a number written in one way. No float is made, so no digit is lost.

    >>> [plain(text) for text in ["007", "7.0", "0.50", "-0", "1,0", "T1"]]
    ['7', '7', '0.5', '0', '1', 't1']
    """
    folded = fold(text).replace("\u2212", "-")
    if not (number := re.fullmatch(r"(?:\+|(-))?0*(\d+)(?:,00?|(\.\d*[1-9])0*|\.0+)?", folded)):
        return folded
    written = "".join(part or "" for part in number.groups())
    return "0" if written == "-0" else written


def in_order(keys: Iterable[str]) -> list[str]:
    """Sorted, with any numbers in them compared as numbers.

    >>> in_order(["10", "other", "2", "-1", "1.5"]), in_order(["site 10", "site 2", "10-19", "5-9"])
    (['-1', '1.5', '2', '10', 'other'], ['5-9', '10-19', 'site 2', 'site 10'])
    """

    def parts(key: str) -> list[str | Decimal]:
        pieces = re.split(r"((?:^-)?\d+(?:\.\d+)?)", key)
        return [Decimal(piece) if at % 2 else piece for at, piece in enumerate(pieces)]

    return sorted(sorted(keys), key=parts)


def level_keys(spellings: Sequence[str], *, is_label: bool = False) -> list[str]:
    """For each spelling in one column, what all the spellings of its level share.

    Words for no and yes become 0 and 1, unless the rest of the column shows that they mean something else.

    >>> level_keys(["TRUE", "1.0", "Y", "no", "unknown"]), level_keys(["F", "M", "N"])
    (['1', '1', '1', '0', 'unknown'], ['f', 'm', 'n'])
    """
    keys = [plain(text) for text in spellings]
    words = {word: at for pair in NO_AND_YES[1 : None if is_label else -2] for at, word in enumerate(pair)}
    if any(len(key) == 1 and key.isalpha() and key not in "nyftu" for key in keys):
        words = {word: at for word, at in words.items() if len(word) > 1}
    # Beside a 2, the numbers are a scale or codes of their own.
    meant = ("no", "yes") if "2" in keys else ("0", "1")
    return [meant[words[key]] if key in words else key for key in keys]


def patient_codes(values: pd.Series) -> np.ndarray:
    """A number for each patient, or -1 where there is no id.

    >>> patient_codes(pd.Series(["7", "7.0", "00007", "12345678901234567", "12345678901234568", ""])).tolist()
    [2, 2, 2, 0, 1, -1]
    """
    codes, distinct = distinct_text(values)
    ids = distinct.str.lower().str.replace(r"^0*(\d+)(?:\.0*|,00?)?$", r"\1", regex=True)
    # R writes 100000 as 1e+05. A spreadsheet does so from 12 digits, and then drops some of them.
    powers = ids[ids.str.fullmatch(r"\d(\.\d+)?e\+\d+")].astype(float)
    rounded = powers >= 1e11
    if values.dtype.kind == "f":
        rounded = values.abs() >= 2.0 ** (24 if "32" in str(values.dtype) else 53)
    if rounded.any():
        raise UserError(
            f"Column {values.name!r} holds long ids as rounded numbers, so different patients may share one. "
            "Export the column again as text."
        )
    ids[powers.index] = [f"{number:.0f}" for number in powers]
    absent = ids.isin(NEVER_LEVELS | MAYBE_NO_VALUE)
    return pd.factorize(ids.mask(absent), sort=True)[0][codes]
