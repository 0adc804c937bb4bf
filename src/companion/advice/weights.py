"""Per-row weights for the user's own trainer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from companion.advice.advise.ranking import Advice, advice_on
from companion.advice.advise.removal import optimal_weights
from companion.advice.advise.targets import keeping_classes, target_shares
from companion.advice.coding.counts import Candidate, Counter
from companion.errors import UserError
from companion.tables.numbers import as_text
from companion.tables.reading import Table


def group_weights(advice: Advice, candidate: Candidate) -> np.ndarray:
    """For each row that was ranked, the optimal weight of its group under one grouping."""
    coded = advice.coded
    table = Counter(coded)(candidate).table
    wanted = keeping_classes(table, target_shares(advice.target, coded, candidate, table))
    return optimal_weights(table, wanted).ravel()[candidate.groups(coded)]


def weights_of(advice: Advice, *, id: str) -> pd.DataFrame:
    """The columns `id` and `weight` for the recommended grouping, or all 1 if there is none."""
    coded, chosen = advice.coded, advice.chosen
    ids = as_text(coded.rows[id])
    if (unusable := ids.duplicated() | (ids == "")).any():
        raise UserError(
            f"Column {id!r} is empty or repeats in {unusable.sum():,} rows, such as "
            f"{ids[unusable].iloc[0]!r}. Give --id a column that is different in every row."
        )
    if not advice.repairable:
        raise UserError(f"No weights were made. {advice.summary()['advice']}")
    weights = group_weights(advice, chosen) if chosen else np.ones(len(coded))
    return pd.DataFrame({id: coded.rows[id], "row_weight" if id == "weight" else "weight": weights})


def row_weights(
    table: Table,
    *,
    label: str,
    attributes: str | Sequence[str],
    id: str,
    **options: Any,
) -> pd.DataFrame:
    """The weights of the grouping that `advise` recommends under the same options, keyed by the column `id`.

    Every keyword of `advise` applies. Rows that it leaves out, such as test rows, get no weight.

    >>> rows = pd.DataFrame({"image": range(400), "ill": [0, 1] * 200, "drain": [0, 1] * 160 + [1, 0] * 40})
    >>> row_weights(rows, label="ill", attributes=["drain"], id="image")["weight"].round(3).unique().tolist()
    [0.625, 2.5]
    """
    return weights_of(advice_on(table, label=label, attributes=attributes, carry=[id], **options), id=id)
