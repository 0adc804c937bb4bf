"""The codes that sources share, and the one form of every loader's result."""

from collections.abc import Mapping

import pandas as pd

from companion.datasets.stored import Stored
from companion.errors import UserError

#: Group 1 is female. Every source's spelling of "not recorded" is no group.
SEXES = {"male": 0, "m": 0, "female": 1, "f": 1, "unknown": None, "": None}
#: Attributes, each with its groups 0 and 1 in words.
SEX = {"sex": ("male", "female")}
SEX_AGE = SEX | {"age": ("under 60", "60 or over")}
SEX_AGE_RACE = SEX_AGE | {"race": ("White", "Black or Asian")}
OLDEST = 120
RACES = r"\b(white|black|asian)\b"  # whole words, since "caucasian" ends in "asian"


def race_group(words: pd.Series) -> pd.Series:
    """0 for White, 1 for Black or Asian, and missing for anything else."""
    return words.str.extract(RACES, expand=False).map({"white": 0, "black": 1, "asian": 1}).astype("Int8")


def finish(table: pd.DataFrame, images: Mapping[str, Stored] | None, listed_in: Stored) -> pd.DataFrame:
    """Give a loader's columns their types and order, and find each row's image by its `id`."""
    words = [column for column in ("id", "patient", "text", "split") if column in table]
    types = dict.fromkeys(table, "Int8") | {"y": "int8"} | dict.fromkeys(words, "str")
    table = table.astype(types).sort_values("id", ignore_index=True)
    if table.empty:
        raise UserError(f"No row of {listed_in} can be used. Check that the data set's files are complete.")
    if "split" in table and (table.groupby("patient")["split"].nunique() > 1).any():
        raise UserError(
            f"The split files put one patient of {listed_in} in two splits. "
            "Use both as they are published, or remove the split files to split by patient."
        )
    if images is None:
        return table
    ids = table["id"].tolist()
    if missing := [name for name in ids if name not in images]:
        raise UserError(
            f"{len(missing):,} of the {len(ids):,} images needed from {listed_in} are missing, "
            f"such as {missing[0]!r}. Finish downloading or unpacking them."
        )
    return table.assign(path=[images[i].path for i in ids], member=[images[i].member for i in ids])
