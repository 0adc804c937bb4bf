"""What the primer's chapters share: the pairs that their parameters choose, and words for the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from companion.analysis.words import listed
from companion.datasets.catalogue import DATASETS
from companion.errors import unknown
from companion.papers.primer import studies as primer_studies
from companion.papers.primer.charts import DIAL, QUOTED, REAL
from companion.papers.primer.statistics import kendall, with_separability
from companion.papers.published import published
from companion.site.page import arguments, show_notice
from companion.site.scope import Scope, Study
from companion.studies import quick_plan
from companion.studies.provenance import provenance
from companion.studies.scheduler import known
from companion.studies.spec import RunSpec

PAPER_DATASETS = ("papila", "ham10000", "fitzpatrick17k", "chexpert_demographics", "mimic_cxr")
_RECORDED_ON = tuple(dict.fromkeys([quick_plan.DATASET, *(name for name, _ in primer_studies.PAIRS)]))


@dataclass(frozen=True)
class Pairs:
    """The pairs of a chapter: digits at each of `dials`, and real data sets by `attribute`."""

    dials: Sequence[float] = primer_studies.DIAL
    attribute: str = "all"
    #: What the quick plan keeps of the dial, unless the reader has set it.
    quick_dials: Sequence[float] = primer_studies.DIAL

    def __post_init__(self) -> None:
        dataset = _real_dataset()
        names = (
            DATASETS[dataset].attributes if dataset else ["tint", *(name for _, name in primer_studies.PAIRS)]
        )
        if self.attribute not in ("all", *names):
            raise unknown("attribute", self.attribute, dict.fromkeys(["all", *names]))

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that `settle` needs beside the studies."""
        kept = self.quick_dials if tuple(self.dials) == primer_studies.DIAL else self.dials
        dropped = listed((f"{dial:g}" for dial in self.dials if dial not in kept), "")
        omits = f"It leaves out the dial at {dropped}." if dropped else ""
        return {"datasets": _RECORDED_ON, "quick": {"dials": kept}, "omits": omits}

    def on_dial(self, study: Study, **more: Any) -> Study:
        """A study of `studies.catalogue` at each setting of the dial, for `settle`."""

        def dialled(dataset: str, dials: Sequence[float] = self.dials, **settings: Any) -> list[RunSpec]:
            return [spec for dial in sorted(dials) for spec in study(dataset, dial=dial, **settings, **more)]

        beside = self._yardstick(dialled) if _real_dataset() else []
        return lambda dataset, **settings: dialled(dataset, **settings) if _is_digits(dataset) else beside

    def on_real(self, study: Study, **more: Any) -> Study:
        """A study on each attribute of a real data set, for `settle`."""

        def attributed(dataset: str, **settings: Any) -> list[RunSpec]:
            recorded = [name for source, name in primer_studies.PAIRS if source == dataset]
            names = DATASETS[dataset].attributes if _real_dataset() else recorded
            wanted = [name for name in names if self.attribute in ("all", name)]
            return [spec for name in wanted for spec in study(dataset, name, **settings, **more)]

        return attributed

    def on_both(self, study: Study, **more: Any) -> Study:
        parts = self.on_dial(study, **more), self.on_real(study, **more)
        return lambda dataset, **settings: [spec for part in parts for spec in part(dataset, **settings)]

    def _yardstick(self, dialled: Study) -> list[RunSpec]:
        """The dial beside one real data set: its full study if that is at hand, or else the quick plan."""
        given, options = arguments(), self.options
        asked = {"seeds": given.values["seeds"] or None}
        full = dialled(quick_plan.DATASET, **asked)
        if {spec.key for spec in full} <= known(full).keys():
            return full
        own = ("attribute", "mode", "size", "epochs")  # these bear on the real data set alone
        shared = {name: value for name, value in given.changed().items() if name not in own}
        show_notice(
            "The dial is only a yardstick here, and these parameters need new training for it. So it follows "
            f"the quick plan, and its numbers are rough. {options['omits']} This command runs it in full.",
            given.command(shared | {"dataset": quick_plan.DATASET}),
        )
        return dialled(quick_plan.DATASET, **quick_plan.settings(dialled, asked, options["quick"]))


def _is_digits(dataset: str) -> bool:
    return DATASETS[dataset].modality == "digits"


def _real_dataset() -> str:
    """The real data set that the chapter's parameters name, if any."""
    dataset = arguments().values["dataset"]
    return "" if dataset == "all" or _is_digits(dataset) else dataset


def named(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with the columns `pair`, which names each row's pair, and `kind`: the dial or a real pair."""
    dial = table.reindex(columns=["dial"])["dial"].astype(float)
    titles = {name: entry.title.replace(" ChestX-ray14", "") for name, entry in DATASETS.items()}
    real = table["dataset"].map(titles) + ", " + table["attribute"]
    pair = real.mask(dial.notna(), dial.map("Dial at {:g}".format))
    return table.assign(pair=pair, kind=np.where(dial.isna(), REAL, DIAL))


def placed(table: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    """`named`, with each pair's `separability`, and in its order: the dial first, then the real pairs.

    That of the real pairs is measured by the study of `scope` that is called `separability`.
    """
    measured = scope.table("separability") if scope.runs["separability"] else None
    table = named(with_separability(table, measured))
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
    if found.n < 5 or np.isnan(found.estimate):  # no order of four points is significant
        return "has too few different values to test for a trend"
    way = "climbs" if found.estimate > 0 else "falls"
    words = f"{way} as separability rises" if found.p < 0.05 else "shows no significant trend"
    return f"{words} (τ = {found.estimate:.2f}, p {'< 0.001' if found.p < 0.001 else f'= {found.p:.3f}'})"
