"""The studies that the claims rest on, and fetching their runs without training any."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from companion.datasets.dataset import DataAbsent
from companion.papers.claims.claim import Study
from companion.papers.primer import studies as primer_studies
from companion.papers.subgroups import studies as catalogue
from companion.studies.provenance import provenance
from companion.studies.results import tabulate
from companion.studies.scheduler import known
from companion.studies.selection import select
from companion.studies.spec import Run, RunSpec

#: The first paper's other data sets, which it fine-tunes over three seeds.
OTHER_DATASETS = ("chexpert", "celeba", "civil_comments")
#: The rows of the primer's Table 1.
PRIMER_PAIRS = (
    *((name, attribute) for name in ("papila", "ham10000") for attribute in ("sex", "age")),
    ("fitzpatrick17k", "skin"),
    *((name, each) for name in ("chexpert_demographics", "mimic_cxr") for each in ("age", "race", "sex")),
)
#: The groupings that select among JTT's runs.
SELECTING = ("A", "Y", "S", "SY", "SY_8", "AY", "AY_8", "YSA", "SC/no-SC", "none")

#: The columns that claims read. A narrow table is quicker to slice.
_READ = "^(test_|val_|(study|dataset|method|grouping|seed|aligned|attribute|dial|mechanism|key|pairing)$)"

Planner = Callable[..., list[RunSpec]]


def _on(
    study: Planner, places: Sequence[tuple[str, ...]], *, count: int | None = None, **fixed: Any
) -> Planner:
    def specs(*, seeds: int | None, data: str | Path | None) -> list[RunSpec]:
        return [spec for place in places for spec in study(*place, seeds=seeds or count, data=data, **fixed)]

    return specs


def _finetuned(study: Planner, datasets: Sequence[str] = OTHER_DATASETS) -> Planner:
    return _on(study, [(name,) for name in datasets], count=3, mode="finetune")


def _on_dial(study: Planner) -> Planner:
    return lambda **asked: [spec for dial in primer_studies.DIAL for spec in study(dial=dial, **asked)]


def _constant_erm(**asked: Any) -> list[RunSpec]:
    return [
        spec for spec in catalogue.schedules(**asked) if spec.method == "erm" and not spec.recipe.decay_every
    ]


def _selected(runs: list[Run]) -> pd.DataFrame:
    erm, grid = ([run for run in runs if run.spec.method == method] for method in ("erm", "jtt"))
    return pd.concat([tabulate(erm), select(grid, SELECTING)], ignore_index=True)


_MNIST, _OTHERS = "Coloured MNIST", "CheXpert, CelebA and Civil Comments, fine-tuned"
MAIN = Study("main", _MNIST, catalogue.shortcut)
#: The recorded runs have their training error for these seeds only.
FIRST_SEEDS = Study("main", _MNIST, _on(catalogue.shortcut, [("mnist",)], count=5))
CONSTANT_ERM = Study("constant", f"{_MNIST}, ERM at a constant learning rate", _constant_erm)
MODEL_BASED = Study("model-based", f"{_MNIST}, DomainInd and CFair", catalogue.model_based)
JTT = Study("jtt", f"{_MNIST}, JTT", catalogue.jtt, _selected)
WEAKER = Study("weaker", f"{_MNIST}, weaker correlation", catalogue.weaker)
FULL_SIZE = Study("full size", f"{_MNIST} at full size", catalogue.full_size)

OTHERS = Study("main", _OTHERS, _finetuned(catalogue.shortcut))
OTHERS_MODEL_BASED = Study(
    "model-based", f"{_OTHERS}, DomainInd and CFair", _finetuned(catalogue.model_based)
)
OTHERS_JTT = Study("jtt", f"{_OTHERS}, JTT", _finetuned(catalogue.jtt), _selected)
GRANULAR = Study("granular", "Civil Comments, fine-tuned", _finetuned(catalogue.granular, ["civil_comments"]))

_SAMPLE = "A sample of Civil Comments, frozen features"
COMMENTS = Study("main", _SAMPLE, partial(catalogue.shortcut, "civil_comments_sample"))
COMMENTS_GRANULAR = Study("granular", _SAMPLE, catalogue.granular)
LESIONS = Study("main", "HAM10000, frozen features", partial(catalogue.shortcut, "ham10000"))


class Primer(NamedTuple):
    """One of the primer's experiments: on its own pairs, on the dial, and on our pairs."""

    paper: Study
    dial: Study
    pairs: Study


def _primer(study: Planner, seeds: int) -> Primer:
    name = study.__name__
    return Primer(
        Study(
            name, "The primer's 11 pairs, fine-tuned", _on(study, PRIMER_PAIRS, count=seeds, mode="finetune")
        ),
        Study(name, "Tinted digits with a separability dial", _on_dial(study)),
        Study(name, "HAM10000 and an NIH sample, frozen features", _on(study, primer_studies.PAIRS)),
    )


SEPARABILITY = _primer(primer_studies.separability, 10)
UNDERDIAGNOSIS = _primer(primer_studies.underdiagnosis, 10)
FAIR_REPRESENTATIONS = _primer(primer_studies.fair_representations, 3)
SMALL_CROPS = Study(
    "separability",
    "HAM10000, fine-tuned on small crops",
    _on(primer_studies.finetuned_separability, [("ham10000", "sex"), ("ham10000", "age")]),
)


class Found(NamedTuple):
    """A study's table, or None unless all its runs are there, with a sentence that says which."""

    table: pd.DataFrame | None
    words: str


def fetch(study: Study, *, seeds: int | None, data: str | Path | None, store: str | Path | None) -> Found:
    try:
        specs = study.specs(seeds=seeds, data=data)
    except DataAbsent:
        return Found(None, f"{study.words}: no runs are recorded, and not all of the data is here.")
    runs = known(specs, store=store)
    if missing := sum(spec.key not in runs for spec in specs):
        return Found(None, f"{study.words}: {missing} of {len(specs)} runs are missing.")
    table = study.table([runs[spec.key] for spec in specs]).assign(study=study.name)
    read = table.filter(regex=_READ).assign(train_error=table.get("train_error", np.nan))  # not in every run
    return Found(read, provenance(table))
