"""What the first paper's claims rest on: its testbeds, their checks, and the measures that only it takes."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from companion.analysis.inference import MARGIN, correlations
from companion.analysis.words import heading
from companion.papers.claims.checks import LEARNS, bias_costs, requires
from companion.papers.claims.claim import Check, Measure, Testbed
from companion.papers.claims.evidence import Evidence
from companion.papers.claims.measures import ERM, contrast, named, over_seeds, paired, picked
from companion.papers.claims.rules import above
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
#: The data sets that we ran, by the names of their testbeds.
DATASETS = {
    "mnist": "mnist",
    "celeba": "celeba_sample",
    "ruler": "ham10000_ruler",
    "comments": "civil_comments_sample",
    "ham10000": studies.CONTROL,
}


def _constant_erm(dataset: str, **asked: Any) -> list[RunSpec]:
    specs = studies.schedules(dataset, **asked)
    return [spec for spec in specs if spec.method == "erm" and not spec.recipe.decay_every]


def _finetuned(dataset: str, *, seeds: int | None, data: Any) -> list[RunSpec]:
    """`studies.finetuned`, on any number of seeds."""
    compared: dict[str, Any] = {"methods": ["erm", "resampling"], "groupings": ["S", "AY", "YSA"]}
    return studies.shortcut(dataset, **compared, seeds=seeds or 3, mode="finetune", data=data)


def _selected(runs: list[Run]) -> pd.DataFrame:
    erm, grid = ([run for run in runs if run.spec.method == method] for method in ("erm", "jtt"))
    return pd.concat([tabulate(erm), studies.select(grid, SELECTING)], ignore_index=True)


#: Each kind of study, with what sets it apart in words.
_STUDIES: dict[str, tuple[Study, str]] = {
    "main": (studies.shortcut, ""),
    "first seeds": (lambda dataset, seeds, data: studies.shortcut(dataset, seeds=seeds or 5, data=data), ""),
    "erm": (partial(studies.shortcut, methods=["erm"]), ", ERM"),
    "ceiling": (studies.ceiling, ", ERM on unbiased rows"),
    "finetuned": (_finetuned, ", fine-tuned"),
    "constant": (_constant_erm, ", ERM at a constant learning rate"),
    "granular": (studies.granular, ", fine groups"),
    "model-based": (studies.model_based, ", DomainInd and CFair"),
    "jtt": (studies.jtt, ", JTT"),
    "jtt by groups": (studies.jtt_by_groups, ", JTT with groups to select its epoch"),
    "first errors": (studies.first_errors, ", JTT's first stage"),
    "weaker": (studies.weaker, ", weaker correlation"),
    "full size": (partial(studies.full_size, groupings=["S", "AY", "YSA"]), " at full size"),
}


@cache
def study(kind: str, dataset: str) -> Evidence:
    specs, words = _STUDIES[kind]
    return Evidence(
        kind, heading(dataset) + words, partial(specs, dataset), _selected if kind == "jtt" else None
    )


@cache
def _rows_can_decide(dataset: str) -> tuple[Check, ...]:
    erm = study("erm", dataset)
    return LEARNS._replace(studies=(erm,)), bias_costs(erm, study("ceiling", dataset))


def testbed(name: str, *kinds: str) -> Testbed:
    """One of `DATASETS`, with some kinds of study or the main one. Only on MNIST do we follow the paper."""
    dataset = DATASETS[name]
    runs = tuple(study(kind, dataset) for kind in kinds or ["main"])
    checks = (*_rows_can_decide(dataset), *[_errors_conflict(dataset)] * any("jtt" in kind for kind in kinds))
    title = "HAM10000 with age as the shortcut" if dataset == studies.CONTROL else heading(dataset)
    return Testbed(name, title, runs, "paper's data" if name == "mnist" else "stand-in", checks)


def stand_ins(*kinds: str) -> tuple[Testbed, ...]:
    """Frozen features of faces, of lesions with a ruler, and of comments."""
    return tuple(testbed(name, *kinds) for name in ("celeba", "ruler", "comments"))


@cache
def others(kind: str = "main", datasets: Sequence[str] = OTHER_DATASETS) -> Testbed:
    """The paper's own data beyond MNIST. None of it is recorded, so a reader's store must hold the runs."""
    specs, words = _STUDIES[kind]
    title = "CheXpert, CelebA and Civil Comments" if datasets == OTHER_DATASETS else heading(datasets[0])
    title += ", in full and fine-tuned"
    finetuned = repeated(specs, [{"dataset": name} for name in datasets], seeds=3, mode="finetune")
    runs = Evidence(kind, title + words, finetuned, _selected if kind == "jtt" else None)
    return Testbed("others", title, (runs,), "paper's data", (LEARNS,))


@cache
def _errors_conflict(dataset: str) -> Check:
    """JTT can undo a shortcut only if, at some length of its first stage, most errors conflict with it."""

    def highest(table: pd.DataFrame, level: float) -> pd.DataFrame:
        found = over_seeds(picked(table, {"method": "jtt"}), "conflicting_errors", level, ["first_epochs"])
        return found.nlargest(1, "estimate")

    reason = (
        "JTT upweights rows that are merely hard: at best a share of {figure} conflict with the shortcut."
    )
    return requires(highest, above(0.5), reason, study("first errors", dataset))


MNIST, CONTROL = testbed("mnist"), testbed("ham10000")
#: It has the frozen testbed's rows, and no ceiling of its own.
FINETUNED = Testbed(
    "celeba-finetuned",
    "CelebA sample, fine-tuned",
    (study("finetuned", "celeba_sample"),),
    checks=(LEARNS, *_rows_can_decide("celeba_sample")),
)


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
    return kl(aligned=aligned).melt("grouping", list(BOTH), var_name="method", value_name="kl")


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


def jtt_as_selected(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Of JTT's grid under each selecting grouping, only the run that the grouping picks."""
    if not (grid := table["study"] == "jtt by groups").any():
        return table
    return pd.concat([table[~grid], studies.best_by_selection(table[grid])])


def cfair_against_domainind(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """CFair's mean change in test AUC from clean to noisy A, less DomainInd's."""
    changes = paired(table, {"grouping": NOISY_A}, {"grouping": "A"}, matched=["method"])
    return contrast({"method": "cfair"}, {"method": "domainind"}, metric="difference")(changes, level)


#: A gap between the S groups cannot narrow unless ERM has one.
HAS_S_GAP = requires(
    of_erm(partial(gap, split="test", attribute="S")),
    above(MARGIN),
    "ERM's gap between the S groups is {figure}, so there is little to narrow.",
)
