"""What the primer's chapters share: the pairs that their parameters choose, and words for the results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from companion.analysis.primer import kendall, with_separability
from companion.charts.primer import DIAL, QUOTED, REAL
from companion.datasets.catalogue import DATASETS
from companion.errors import unknown
from companion.studies import catalogue
from companion.studies.provenance import provenance
from companion.studies.published import published
from companion.studies.results import results
from companion.studies.spec import RunSpec

#: The keywords with which a study in `studies.catalogue` plans the runs of one pair.
Pair = dict[str, Any]
PAPER_DATASETS = ("papila", "ham10000", "fitzpatrick17k", "chexpert_demographics", "mimic_cxr")


def chosen(
    dataset: str = "all",
    attribute: str = "all",
    dials: Sequence[float] = catalogue.DIAL,
    *,
    seeds: int = 0,
    mode: str = "auto",
    size: int = 0,
    epochs: int = 0,
) -> list[Pair]:
    """Each setting of the dial, then the real pairs asked for.

    Beside one real data set the dial is only a yardstick, so it keeps its own mode, size and epochs.

    >>> [(pair["attribute"], pair["epochs"]) for pair in chosen("papila", dials=[0.9], epochs=3)]
    [('tint', None), ('sex', 3), ('age', 3)]
    """
    settings = {"seeds": seeds or None, "mode": mode, "size": size or None, "epochs": epochs or None}
    on_dial = {"dataset": "mnist5k", "attribute": "tint"} | settings
    real: Sequence[tuple[str, str]] = catalogue.PAIRS
    if dataset != "all" and DATASETS[dataset].modality == "digits":
        on_dial["dataset"], real = dataset, []
    elif dataset != "all":
        on_dial |= {"mode": "auto", "size": None, "epochs": None}
        real = [(dataset, name) for name in DATASETS[dataset].attributes]
    names = dict.fromkeys(["all", *([name for _, name in real] or ["tint"])])
    if attribute not in names:
        raise unknown("attribute", attribute, names)
    return [on_dial | {"dial": dial} for dial in sorted(dials)] + [
        {"dataset": source, "attribute": name} | settings
        for source, name in real
        if attribute in ("all", name)
    ]


def planned(study: Callable[..., list[RunSpec]], pairs: Sequence[Pair], **more: Any) -> list[RunSpec]:
    return [spec for pair in pairs for spec in study(**pair, **more)]


def named(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with the columns `pair`, which names each row's pair, and `kind`: the dial or a real pair."""
    dial = table.reindex(columns=["dial"])["dial"].astype(float)
    titles = {name: entry.title.replace(" ChestX-ray14", "") for name, entry in DATASETS.items()}
    real = table["dataset"].map(titles) + ", " + table["attribute"]
    pair = real.mask(dial.notna(), dial.map("Dial at {:g}".format))
    return table.assign(pair=pair, kind=np.where(dial.isna(), REAL, DIAL))


def placed(table: pd.DataFrame, pairs: Sequence[Pair]) -> pd.DataFrame:
    """`named`, with each pair's `separability`, and in its order: the dial first, then the real pairs."""
    specs = planned(catalogue.separability, [pair for pair in pairs if "dial" not in pair])
    table = named(with_separability(table, results(specs) if specs else None))
    return table.sort_values(["kind", "separability"], kind="stable", ignore_index=True)


def quoted(metric: str) -> pd.DataFrame:
    """The authors' figure for each of their eleven pairs, in order of the `separability` they measured."""
    figures, separability = (
        named(published(name, datasets=PAPER_DATASETS).rename(columns={"grouping": "attribute"}))
        for name in (metric, "separability_auc")
    )
    figures["separability"] = figures["pair"].map(separability.set_index("pair")["estimate"])
    return figures.assign(kind=QUOTED).sort_values("separability", ignore_index=True)


def caption(runs: pd.DataFrame) -> str:
    """`provenance`, for the primer's designs."""
    fixed = " On the authors' fixed splits of HAM10000, bars leave out the sampling of rows."
    words = provenance(runs).replace("Coloured MNIST", "Tinted MNIST")
    return words + (fixed if (runs["dataset"] == "ham10000").any() else "")


def trend(table: pd.DataFrame) -> str:
    """How `estimate` moves with `separability`, by Kendall's test at 5%.

    >>> trend(pd.DataFrame({"separability": range(6), "estimate": [6, 5, 4, 3, 2, 1]}))
    'falls as separability rises (τ = -1.00, p = 0.003)'
    """
    found = kendall(table["separability"], table["estimate"])
    if np.isnan(found.estimate):
        return "has too few different values to show a trend"
    way = "climbs" if found.estimate > 0 else "falls"
    words = f"{way} as separability rises" if found.p < 0.05 else "shows no significant trend"
    return f"{words} (τ = {found.estimate:.2f}, p {'< 0.001' if found.p < 0.001 else f'= {found.p:.3f}'})"
