"""The studies that test `theory.prediction`: on many partitions, and on shortcuts from invisible to plain.

`seeds=None` means as many as are recorded. Other keywords go to `plan`.
"""

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from companion.analysis.intervals import differences
from companion.datasets import catalogue
from companion.datasets.designs import Shortcut, Visibility
from companion.papers.beyond.separation import stored_separation
from companion.papers.expansion import Study, repeated
from companion.papers.subgroups.every_grouping import held_out_r2
from companion.studies.planning import plan
from companion.studies.quick_plan import DATASET as LIBRARY_DIGITS
from companion.studies.spec import Run, RunSpec
from companion.theory.cells import PAPER_RATES, biased, unbiased
from companion.theory.divergence import divergence, reweight, shortcut_left
from companion.theory.groupings import grouping
from companion.theory.partitions import spread
from companion.theory.prediction import as_seen, noise, predicted_gain

#: The predictor was chosen on seeds 0 to 2 at the paper's rates. Its tests use neither.
FIRST_SEED, FRESH_RATES = 3, (0.9, 0.7)
PARTITIONED = ("mnist", "celeba_sample", "ham10000_ruler", "civil_comments_sample", "ham10000")
MAPPED = (LIBRARY_DIGITS, "ham10000_ruler", "celeba_sample", "civil_comments_sample", "ham10000")
RATES, OPACITIES, DIALS = (0.7, 0.875, 0.95), (0.0, 0.03, 0.06, 0.12, 1.0), (0.5, 0.8, 0.95, 1.0)
UNBIASED = (0.5, 0.5)


def _runs(dataset: str, design: Shortcut, seeds: Sequence[int], **settings: Any) -> list[RunSpec]:
    """Heads on frozen features, but on the library's digits a short CNN run, which needs no download."""
    settings = {name: value for name, value in settings.items() if value is not None}
    design = type(design)(**dict(design, size=settings.pop("size", None)))
    usual: dict[str, Any] = {"mode": "frozen"}
    if dataset == LIBRARY_DIGITS:
        epochs = settings.get("epochs", 8)
        usual = {"epochs": epochs, "batch_size": 64, "keep": "last", "decay_every": ceil(0.8 * epochs)}
    return plan(dataset, design=design, seeds=seeds, **usual | settings)


def _fresh(dataset: str, seeds: int | None) -> range:
    return range(FIRST_SEED, FIRST_SEED + (seeds or (3 if dataset == LIBRARY_DIGITS else 5)))


def _separability(dataset: str, look: dict[str, Any], settings: dict[str, Any]) -> list[RunSpec]:
    designs = (Visibility(role=role, aligned=UNBIASED, **look) for role in ("S", "A"))
    return [spec for design in designs for spec in _runs(dataset, design, [0], **settings)]


def partitions(
    dataset: str,
    *,
    count: int = 100,
    aligned: Sequence[float] = FRESH_RATES,
    seeds: int | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """Reweighting on `count` partitions that span the range of KL, and a model that tells each of S and A."""
    weighted = {"methods": ["reweighting"], "groupings": spread(count, aligned)}
    runs = _runs(dataset, Shortcut(aligned=aligned), _fresh(dataset, seeds), **weighted, **settings)
    return runs + _separability(dataset, {}, settings)


def dial(
    dataset: str,
    *,
    rates: Sequence[float] = RATES,
    opacities: Sequence[float] = OPACITIES,
    dials: Sequence[float] = DIALS,
    seeds: int | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """ERM and two groupings at each look of A and each of `rates`, with the ceiling and the separabilities.

    A real attribute has only its own look, and is studied at the paper's rates.
    """
    entry, fresh = catalogue.dataset(dataset), _fresh(dataset, seeds)
    looks: list[dict[str, Any]] = [{"opacity": each} for each in opacities if entry.planted]
    looks += [{"dial": each if each < 1 else None} for each in dials if entry.modality == "digits"]
    compared = {"methods": ["erm", "reweighting"], "groupings": ["AY", "noisy_AY_0.5"], **settings}
    if not looks:
        return _runs(dataset, Shortcut(aligned=PAPER_RATES), fresh, **compared) + _separability(
            dataset, {}, settings
        )
    specs = []
    for look in looks:
        for rate in rates:
            specs += _runs(dataset, Shortcut(aligned=(rate, rate), **look), fresh, **compared)
        specs += _runs(dataset, Shortcut(aligned=UNBIASED, **look), fresh, **settings)
        specs += _separability(dataset, look, settings)
    return specs


def with_predictors(runs: pd.DataFrame) -> pd.DataFrame:
    """The `runs` that predict Y, with `kl`, `shortcut_left`, `shortcut_seen` and the whole `predictor`.

    The last three are standard deviations of a logit. `look` is the opacity or the dial, `rate` the mean of
    `aligned`, and `separability` that of A.
    """
    runs = runs.assign(look=runs[["opacity", "dial"]].astype(float).min(axis=1).fillna(1))
    told = runs[runs["design"] == "visibility"]
    seen = told.pivot(index=["dataset", "look"], columns="role", values="test_auc")[["S", "A"]]
    target, parts = unbiased(), []
    draws = runs[runs["design"] == "shortcut"].groupby(["dataset", "look", "aligned"], sort=False)
    for (dataset, look, aligned), part in draws:
        training, separabilities = biased(aligned), seen.loc[dataset, look].tolist()
        which, names = pd.factorize(part["grouping"])
        weighted = np.array([reweight(training, grouping(name).membership(training)) for name in names])
        found = {
            "kl": divergence(weighted, target),
            "shortcut_left": shortcut_left(weighted, target),
            "shortcut_seen": shortcut_left(as_seen(weighted, target, separabilities), target),
            "predictor": np.sqrt(noise(weighted, training, target, separabilities)),
        }
        columns = {name: values[which] for name, values in found.items()}
        parts.append(part.assign(**columns, rate=np.mean(aligned), separability=separabilities[1]))
    return pd.concat(parts).sort_index()


def with_gains(runs: pd.DataFrame) -> pd.DataFrame:
    """The weighted runs of `with_predictors`, with their measured and `predicted` `gain` over ERM."""
    paired = differences(runs, "test_auc").rename(columns={"difference": "gain"})
    before = differences(runs, "predictor")["baseline"].to_numpy()
    erm_auc, after = paired["baseline"].to_numpy(), paired["predictor"].to_numpy()
    return paired.assign(predicted=predicted_gain(erm_auc, before**2, after**2))


def _jackknife(
    runs: pd.DataFrame, ratio: Callable[[pd.DataFrame], float], columns: list[str], level: float
) -> pd.DataFrame:
    """For each data set, a `ratio` of the `columns`' means over seeds, with a jackknife of its logarithm."""
    rows = []
    for dataset, part in runs.groupby("dataset", sort=False):
        by_seed = part.set_index(["look", "rate", "grouping", "seed"])[columns].unstack().dropna()
        values = by_seed.to_numpy(float).reshape(len(by_seed), len(columns), -1)
        n = values.shape[-1]
        samples = [values, *(np.delete(values, seed, axis=-1) for seed in range(n) if n > 1)]
        whole, *others = np.log([ratio(pd.DataFrame(each.mean(-1), columns=columns)) for each in samples])
        reach = stdtrit(n - 1, (1 + level) / 2) * np.sqrt((n - 1) * np.var(others)) if others else np.nan
        rows.append((dataset, *np.exp([whole, whole - reach, whole + reach])))
    return pd.DataFrame(rows, columns=["dataset", "estimate", "low", "high"])


def left_of_kl(runs: pd.DataFrame, level: float = 0.95) -> pd.DataFrame:
    """The held-out variance in mean test AUC that the predictor leaves, as a share of what KL leaves."""

    def ratio(means: pd.DataFrame) -> float:
        ours, kl = (held_out_r2(means[[x]], means["test_auc"], ties=means["kl"]) for x in ("predictor", "kl"))
        return (1 - ours) / (1 - kl)

    return _jackknife(runs, ratio, ["test_auc", "kl", "predictor"], level)


def left_of_gains(gains: pd.DataFrame, level: float = 0.95) -> pd.DataFrame:
    """The share of the variance in mean `gain` that the `predicted` one leaves, with nothing fitted."""

    def ratio(means: pd.DataFrame) -> float:
        return float(((means["gain"] - means["predicted"]) ** 2).mean() / np.var(means["gain"]))

    return _jackknife(gains, ratio, ["gain", "predicted"], level)


def _told_from_features(specs: Sequence[RunSpec]) -> list[RunSpec]:
    return [s for s in specs if s.recipe.mode == "frozen" and getattr(s.data.design, "role", "") == "A"]


def separations(runs: Sequence[Run]) -> pd.DataFrame:
    """The latent `separation` of A on each `dataset` and `look` of the study `dial` that has features."""
    rows = [
        (
            s.data.dataset,
            1.0 if s.data.design.opacity is None else s.data.design.opacity,
            stored_separation(s)[1]["separation"].item(),
        )
        for s in _told_from_features([run.spec for run in runs])
    ]
    return pd.DataFrame(rows, columns=["dataset", "look", "separation"])


def _separation_tables(*, data: Any = None, store: Any = None, **_: Any) -> dict[str, pd.DataFrame]:
    specs = _told_from_features(BRIEF["visibility"](data=data))
    return dict(stored_separation(spec, data=data, store=store) for spec in specs)


#: The studies that ship as metrics alone, and the one that ships as tables.
BRIEF: dict[str, Study] = {
    "predictor": repeated(partitions, [{"dataset": name} for name in PARTITIONED]),
    "visibility": repeated(dial, [{"dataset": name} for name in MAPPED]),
}
SUMMARISED = {"latent_separation": _separation_tables}
