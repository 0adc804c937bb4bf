"""The authors' published figures, under this project's names. Every one is quoted, none computed here."""

from collections.abc import Sequence
from functools import cache

import pandas as pd

from companion.datasets.catalogue import dataset
from companion.folders import book_root


@cache
def all_figures() -> pd.DataFrame:
    return pd.read_csv(book_root() / "book" / "published.csv", encoding="utf-8")


def figure(metric: str, **where: str) -> str:
    """As text, the one figure of `metric` whose columns have the values `where`.

    >>> figure("separability_auc", dataset="HAM10000", grouping="sex")
    '0.723'
    """
    rows = all_figures()[all_figures()["metric"] == metric]
    return f"{rows.loc[(rows[list(where)] == pd.Series(where)).all(axis=1), 'mean'].item():.3f}"


def published(metric: str, *, datasets: Sequence[str] | None = None) -> pd.DataFrame:
    """Rows of `paper_dataset, method, grouping, estimate, sd, n`, with `low` and `high` one SD either side.

    With `datasets`, only the figures for those or for what they stand in for, and a column `dataset`.
    For the primer, `grouping` holds the attribute.
    """
    table = all_figures()[all_figures()["metric"] == metric].rename(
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
