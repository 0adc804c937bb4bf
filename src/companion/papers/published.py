"""The authors' published figures, under this project's names. Every one is quoted, none computed here."""

from collections.abc import Sequence

import pandas as pd

from companion.datasets.catalogue import dataset
from companion.folders import book_root


def published(metric: str, *, datasets: Sequence[str] | None = None) -> pd.DataFrame:
    """Rows of `paper_dataset, method, grouping, estimate, sd, n`, with `low` and `high` one SD either side.

    With `datasets`, only the figures for those or for what they stand in for, and a column `dataset`.
    For the primer, `grouping` holds the attribute.
    """
    table = pd.read_csv(book_root() / "book" / "published.csv", encoding="utf-8")
    table = table[table["metric"] == metric].rename(
        columns={"dataset": "paper_dataset", "mean": "estimate", "n_seeds": "n"}
    )
    if datasets is not None:
        names = pd.DataFrame(
            [(entry.name, entry.published) for entry in map(dataset, datasets)],
            columns=["dataset", "paper_dataset"],
        )
        table = names.merge(table, on="paper_dataset")
    table = table.assign(low=table["estimate"] - table["sd"], high=table["estimate"] + table["sd"])
    return table.drop(columns=["paper", "metric", "source", "extraction"]).reset_index(drop=True)
