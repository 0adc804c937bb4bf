"""The first paper's figures, added to a table of ours so that one chart or table shows both."""

from collections.abc import Sequence

import pandas as pd

from companion.analysis.words import wide
from companion.charts.estimates import OURS, QUOTED
from companion.datasets.catalogue import DATASETS
from companion.papers.published import published

#: The paper's data sets that have no recorded runs.
NOT_RUN = ("chexpert", "celeba")
INTERVALS = "Our bars are 95% intervals over seeds."
QUOTED_NOTE = (
    "The paper's figures are quoted, from its tables and the authors' notebooks: three seeds at its own "
    "settings, with bars of one standard deviation. Except on MNIST, its models are fine-tuned."
)
COLUMNS_NOTE = (
    "A stand-in is set beside the paper's full data set. One with no column of ours was not run here."
)


def beside_paper(ours: pd.DataFrame, metric: str = "test_auc", *, change: bool = True) -> pd.DataFrame:
    """`ours`, then the paper's rows for the same methods and groupings, told apart by `source`.

    They cover our data sets, or what those stand in for, and `NOT_RUN`. With `change`, the paper's mean
    for ERM is taken from each.
    """
    quoted = published(metric, datasets=list(dict.fromkeys([*ours["dataset"], *NOT_RUN])))
    if change:
        erm = quoted["dataset"].map(quoted[quoted["method"] == "erm"].set_index("dataset")["estimate"])
        quoted = quoted.assign(**{name: quoted[name] - erm for name in ("estimate", "low", "high")})
    quoted = quoted.drop(columns="paper_dataset").merge(ours[["method", "grouping"]].drop_duplicates())
    return pd.concat([ours.assign(source=OURS), quoted.assign(source=QUOTED)], ignore_index=True)


def paired_columns(both: pd.DataFrame, rows: Sequence[str]) -> pd.DataFrame:
    """A table to read, with our estimate and the paper's next to each other under each data set's title."""
    sides = both["source"].map({OURS: "ours", QUOTED: "quoted"})
    headings = [(DATASETS[name].title, side) for name, side in zip(both["dataset"], sides, strict=True)]
    estimates = both[[*rows, "estimate"]].assign(heading=headings)
    table = wide(estimates, rows, "heading", form=".3f")
    table.columns = pd.MultiIndex.from_tuples([name if name in headings else (name, "") for name in table])
    return table[table.columns.unique(0)]
