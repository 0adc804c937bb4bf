"""What the first paper's claims rest on: its studies, and the measures that only those claims take."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from companion.analysis.inference import correlations
from companion.papers.claims.claim import Evidence, Measure
from companion.papers.claims.measures import ERM, contrast, named, over_seeds, paired, picked
from companion.papers.expansion import Study, repeated
from companion.papers.subgroups import studies
from companion.studies.results import tabulate
from companion.studies.spec import Run, RunSpec
from companion.theory.divergence import kl
from companion.theory.groupings import NOISY_A

BOTH = ("gdro", "resampling")
#: The paper's other data sets, which it fine-tunes over three seeds.
OTHER_DATASETS = ("chexpert", "celeba", "civil_comments")
#: The groupings that select among JTT's runs.
SELECTING = ("A", "Y", "S", "SY", "SY_8", "AY", "AY_8", "YSA", "SC/no-SC", "none")


def _finetuned(study: Study, datasets: Sequence[str] = OTHER_DATASETS) -> Study:
    return repeated(study, [{"dataset": name} for name in datasets], seeds=3, mode="finetune")


def _constant_erm(**asked: Any) -> list[RunSpec]:
    return [
        spec for spec in studies.schedules(**asked) if spec.method == "erm" and not spec.recipe.decay_every
    ]


def _selected(runs: list[Run]) -> pd.DataFrame:
    erm, grid = ([run for run in runs if run.spec.method == method] for method in ("erm", "jtt"))
    return pd.concat([tabulate(erm), studies.select(grid, SELECTING)], ignore_index=True)


_MNIST, _OTHERS = "Coloured MNIST", "CheXpert, CelebA and Civil Comments, fine-tuned"
MAIN = Evidence("main", _MNIST, studies.shortcut)
#: The recorded runs have their training error for these seeds only.
FIRST_SEEDS = Evidence("main", _MNIST, repeated(studies.shortcut, [{"dataset": "mnist"}], seeds=5))
CONSTANT_ERM = Evidence("constant", f"{_MNIST}, ERM at a constant learning rate", _constant_erm)
MODEL_BASED = Evidence("model-based", f"{_MNIST}, DomainInd and CFair", studies.model_based)
JTT = Evidence("jtt", f"{_MNIST}, JTT", studies.jtt, _selected)
WEAKER = Evidence("weaker", f"{_MNIST}, weaker correlation", studies.weaker)
FULL_SIZE = Evidence("full size", f"{_MNIST} at full size", studies.full_size)

OTHERS = Evidence("main", _OTHERS, _finetuned(studies.shortcut))
OTHERS_MODEL_BASED = Evidence(
    "model-based", f"{_OTHERS}, DomainInd and CFair", _finetuned(studies.model_based)
)
OTHERS_JTT = Evidence("jtt", f"{_OTHERS}, JTT", _finetuned(studies.jtt), _selected)
GRANULAR = Evidence(
    "granular", "Civil Comments, fine-tuned", _finetuned(studies.granular, ["civil_comments"])
)

_SAMPLE = "A sample of Civil Comments, frozen features"
COMMENTS = Evidence("main", _SAMPLE, partial(studies.shortcut, "civil_comments_sample"))
COMMENTS_GRANULAR = Evidence("granular", _SAMPLE, studies.granular)
LESIONS = Evidence("main", "HAM10000, frozen features", partial(studies.shortcut, "ham10000"))


def of_erm(value: Callable[[pd.DataFrame], pd.Series]) -> Measure:
    def measure(table: pd.DataFrame, level: float) -> pd.DataFrame:
        runs = picked(table, ERM)
        return over_seeds(runs.assign(value=value(runs)), "value", level, ["dataset"])

    return measure


def gap(runs: pd.DataFrame, split: str, attribute: str) -> pd.Series:
    """Each run's lead in accuracy for the group that is ahead on average. Unlike |gap|, it can be below 0."""
    lead = runs[f"{split}_accuracy_{attribute}0"] - runs[f"{split}_accuracy_{attribute}1"]
    return lead * np.sign(lead.groupby(runs["dataset"]).transform("mean"))


def _means(table: pd.DataFrame) -> pd.DataFrame:
    runs = picked(table, {"method": BOTH}).groupby(["dataset", "method", "grouping"], sort=False)
    return runs[["test_auc", "test_worst_S"]].mean().reset_index()


def _correlated(points: pd.DataFrame, x: str, y: str, level: float) -> pd.DataFrame:
    by = ["dataset", "method"]
    return named(correlations(points, x, y, by=by, level=level), by)


@cache
def _divergences(aligned: tuple[float, float]) -> pd.DataFrame:
    """Table 3, with a row for each grouping and method."""
    return kl(aligned=aligned).melt("grouping", var_name="method", value_name="kl")


def kl_against_auc(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Pearson's r between each grouping's least divergence and its mean test AUC."""
    return _correlated(_means(table).merge(_divergences(table["aligned"].iloc[0])), "kl", "test_auc", level)


def fairness_against_auc(table: pd.DataFrame, level: float) -> pd.DataFrame:
    return _correlated(_means(table), "test_worst_S", "test_auc", level)


def against_mnist(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Pearson's r between the groupings' mean test AUCs on each other data set and on MNIST."""
    means = _means(table)
    on_mnist = means["dataset"] == "mnist"
    reference = means[on_mnist].set_index(["method", "grouping"])["test_auc"].rename("mnist")
    return _correlated(
        means[~on_mnist].join(reference, on=["method", "grouping"]), "mnist", "test_auc", level
    )


def cfair_against_domainind(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """CFair's mean change in test AUC from clean to noisy A, less DomainInd's."""
    changes = paired(table, {"grouping": NOISY_A}, {"grouping": "A"}, matched=["method"])
    return contrast({"method": "cfair"}, {"method": "domainind"}, metric="difference")(changes, level)
