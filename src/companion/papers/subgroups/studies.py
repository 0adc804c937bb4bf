"""The first paper's studies. Each function gives a study's runs; its defaults are the runs that are recorded.

`seeds=None` means as many as are recorded for that data set. Other keywords go to `plan`.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from companion.analysis.metrics import accuracy, cell_accuracy
from companion.datasets.catalogue import dataset as catalogued
from companion.datasets.designs import Shortcut
from companion.errors import UserError
from companion.methods import method
from companion.papers.expansion import Study, repeated
from companion.studies.planning import MethodLike, plan
from companion.studies.presets import HIDDEN_UNITS, preset
from companion.studies.results import tabulate, thresholds
from companion.studies.spec import Run, RunSpec
from companion.theory.cells import PAPER_RATES, WEAKER_RATES
from companion.theory.groupings import Grouping, GroupingLike, grouping
from companion.theory.partitions import spread

#: Lesions with age as A, a shortcut that costs next to nothing.
CONTROL = "ham10000"
#: The data sets on which the first paper's studies are recorded.
SHORTCUT_DATASETS = ("mnist", "celeba_sample", "ham10000_ruler", "civil_comments_sample", CONTROL)
REWEIGHTING_METHODS = ("erm", "gdro", "resampling")
JTT_GRID = tuple(product((1, 2, 5), (2.0, 5.0, 20.0)))  # first stage's epochs, and the errors' weight
#: The groupings that select JTT's epoch, and not only its settings.
JTT_SELECTING = ("S", "SY", "AY", "YSA")
FULL_SIZE = 53_333
#: The groupings that have several seeds at that size.
FIVE = ("S", "AY", "YSA", "noisy_AY_0.25", "noisy_AY_0.5")
_FINETUNED = "CelebA sample, fine-tuned"
_PICTURES = ("celeba_sample", "ham10000_ruler")
_HALVED = {"AY": "AY_8", "SY": "SY_8", "A": "A_4", "S": "S_4"}


def shortcut(
    dataset: str = "mnist",
    *,
    methods: Sequence[MethodLike] = REWEIGHTING_METHODS,
    seeds: int | None = None,
    aligned: Sequence[float] = PAPER_RATES,
    size: int | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """Figure 2: ERM, and gDRO and resampling on the paper's 15 groupings, noisy ones included."""
    design = Shortcut(aligned=aligned, size=size)
    return plan(dataset, methods=methods, seeds=seeds or 10, design=design, **settings)


def against_erm(
    dataset: str = "mnist",
    *,
    methods: Sequence[MethodLike],
    groupings: Sequence[GroupingLike] = (),
    on_groups_only: bool = False,
    **settings: Any,
) -> list[RunSpec]:
    """`shortcut` with any methods, and ERM as their baseline. With no `groupings`, each takes its usual ones.

    `on_groups_only` is for a study that alters the groups, in which a method that has none makes no sense.
    """
    if not (rivals := [each for each in methods if method(each).name != "erm"]):
        raise UserError("ERM is the baseline, and is always there. Name another method, such as gdro.")
    for info in map(method, rivals):
        if on_groups_only and not info.groupings:
            raise UserError(f"{info.title} trains on no groups, and this study alters them. Leave it out.")
    return shortcut(dataset, methods=["erm", *rivals], groupings=groupings or None, **settings)


def ceiling(dataset: str = "mnist", **settings: Any) -> list[RunSpec]:
    """ERM on rows in which A says nothing of Y: what a model scores when there is no shortcut to learn."""
    settings |= {"methods": ["erm"], "groupings": None, "aligned": (0.5, 0.5)}
    return shortcut(dataset, **settings)


def finetuned(
    dataset: str = "celeba_sample",
    *,
    seeds: int | None = None,
    aligned: Sequence[float] = PAPER_RATES,
    mode: str = "auto",
    data: str | Path | None = None,
    **changes: Any,
) -> list[RunSpec]:
    """CelebA with every layer training: ERM, and resampling on S, AY and YSA.

    These runs are slow, so there are none on other data or at other settings. `mode="finetune"` gives those.
    """
    if (dataset, tuple(aligned), mode) != ("celeba_sample", PAPER_RATES, "auto") or any(changes.values()):
        return []
    compared: dict[str, Any] = {"methods": ["erm", "resampling"], "groupings": ["S", "AY", "YSA"]}
    return shortcut(dataset, **compared, seeds=min(seeds or 3, 3), mode="finetune", data=data)


def random_groups(dataset: str = "mnist", **settings: Any) -> list[RunSpec]:
    """Groups that mean nothing. Reweighting has resampling's aim, but does not draw with replacement."""
    return shortcut(dataset, methods=[*REWEIGHTING_METHODS, "reweighting"], groupings=["Random"], **settings)


def redrawn(given: GroupingLike, share: float) -> Grouping:
    """A grouping without noise, after a `share` of the rows is given a group at random.

    >>> redrawn("AY", 0.25).name, redrawn("S", 0.25).name
    ('noisy_AY_0.25', 'redrawn_S_0.25')
    """
    if (rule := grouping(given)).name == "AY":
        return grouping(f"noisy_AY_{share:f}")
    return replace(rule, name=f"redrawn_{rule.name}_{share:g}", noise=share, mistake="redraw")


def halved(given: GroupingLike) -> Grouping:
    """A grouping with each of its groups cut in two by a coin, under the paper's name if it has one.

    >>> halved("AY").name, halved("YSA").name
    ('AY_8', 'halved_YSA')
    """
    rule = grouping(given)
    if rule.noise and rule.mistake == "flip":
        raise UserError(f"{rule.name} flips rows between two groups, so it cannot have more. Leave it out.")
    return replace(rule, name=_HALVED.get(rule.name, f"halved_{rule.name}"), pieces=2 * rule.pieces)


def granular(dataset: str = "civil_comments_sample", **settings: Any) -> list[RunSpec]:
    """Figure 3: the coarse and fine groups of Civil Comments."""
    return shortcut(dataset, groupings=["AY", "AY_granular", "SY", "SY_granular"], **settings)


def model_based(
    dataset: str = "mnist",
    *,
    methods: Sequence[str] = ("erm", "domainind", "cfair"),
    seeds: int | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """Figures 7 and 8. On frozen features CFair has a hidden layer, so it gets an ERM with one to match."""
    settings["seeds"] = seeds or _seeds_of_many_runs(dataset)
    specs = shortcut(dataset, methods=methods, **settings)
    if specs[0].recipe.mode == "frozen" and {"erm", "cfair"} <= set(methods):
        control: dict[str, Any] = settings | {
            "groupings": None,
            "hidden": settings.get("hidden") or HIDDEN_UNITS,
        }
        specs += shortcut(dataset, methods=["erm"], **control)
    return specs


def jtt(dataset: str = "mnist", *, seeds: int | None = None, **settings: Any) -> list[RunSpec]:
    """Table 8: ERM, and the one grid from which every grouping then selects."""
    settings["seeds"] = seeds or _seeds_of_many_runs(dataset)
    specs = shortcut(dataset, methods=["erm"], **settings)
    for first_epochs, upweight in JTT_GRID:
        specs += shortcut(dataset, methods=["jtt"], first_epochs=first_epochs, upweight=upweight, **settings)
    return specs


def jtt_by_groups(
    dataset: str = "celeba_sample", *, groupings: Sequence[str] = JTT_SELECTING, **settings: Any
) -> list[RunSpec]:
    """JTT's grid again for each grouping, which now selects the epoch too.

    Only heads are cheap enough for this, and the control is left out.
    """
    groupings = () if dataset == CONTROL else groupings
    specs = [spec for name in groupings for spec in jtt(dataset, selection=name, **settings)]
    return [spec for spec in specs if spec.method == "jtt" and spec.recipe.mode == "frozen"]


def first_errors(dataset: str = "mnist", **settings: Any) -> list[RunSpec]:
    """JTT's first stage at each of its lengths. The second is cut to one epoch, and is not to be read."""
    specs = jtt(dataset, **settings | {"epochs": 1})
    return [spec for spec in specs if spec.options.get("upweight") == JTT_GRID[0][1]]


def weaker(
    dataset: str = "mnist",
    *,
    seeds: int | None = None,
    aligned: Sequence[float] = WEAKER_RATES,
    **settings: Any,
) -> list[RunSpec]:
    """Figure 11: Figure 2 again, under a weaker correlation."""
    return shortcut(dataset, seeds=seeds or (10 if dataset in _PICTURES else 5), aligned=aligned, **settings)


def full_size(
    dataset: str = "mnist", *, seeds: int | None = None, size: int = FULL_SIZE, **settings: Any
) -> list[RunSpec]:
    """Figure 12, on all of MNIST: every grouping on the first seed, and `FIVE` of them on the rest."""
    specs = shortcut(dataset, seeds=seeds or 3, size=size, **settings)
    return [spec for spec in specs if spec.data.seed == 0 or spec.grouping in ("none", *FIVE)]


def schedules(
    dataset: str = "mnist", *, epochs: int | None = None, constant_epochs: int = 50, **settings: Any
) -> list[RunSpec]:
    """Every method with the step schedule, and at the constant rate of the authors' MNIST ERM class."""
    settings["groupings"] = ["S", "Random", "AY", "YSA"]
    stepped = shortcut(dataset, epochs=epochs, **settings)
    return stepped + shortcut(dataset, epochs=constant_epochs, decay_every=0, **settings)


def last_epochs(dataset: str = "mnist", **settings: Any) -> list[RunSpec]:
    """Ten runs to epoch 30, where the recorded ones end, and to the paper's 50."""
    settings = {"groupings": ["S", "AY"], "seeds": 2, **settings}
    return shortcut(dataset, **settings) + shortcut(dataset, epochs=50, **settings)


def spot_checks(dataset: str = "mnist5k", **settings: Any) -> list[RunSpec]:
    """A brief run of each of the first paper's methods, which `verify` can retrain with no data folder.

    They keep their last weights, since in so few epochs rounding alone can change which is best.
    """
    settings = {"seeds": 1, "size": 1500, "epochs": 6, "keep": "last", **settings}
    weighted = shortcut(dataset, methods=[*REWEIGHTING_METHODS, "jtt"], groupings=["AY"], **settings)
    return weighted + shortcut(dataset, methods=["domainind", "cfair"], groupings=["A"], **settings)


def partition_sample(
    dataset: str = "mnist",
    *,
    count: int = 100,
    seeds: int | None = None,
    aligned: Sequence[float] = PAPER_RATES,
    **settings: Any,
) -> list[RunSpec]:
    """Resampling, end to end, on partitions of the eight cells that span the range of the divergence."""
    groupings = spread(count, aligned)
    return shortcut(
        dataset,
        methods=["erm", "resampling"],
        groupings=groupings,
        seeds=seeds or 2,
        aligned=aligned,
        **settings,
    )


def _seeds_of_many_runs(dataset: str) -> int:
    return 5 if catalogued(dataset).modality == "digits" else 10


def recipe(dataset: str, mode: str) -> dict[str, Any]:
    """Table 7: how these studies train on a data set, in the mode `scratch`, `finetune` or `frozen`."""
    return preset(catalogued(dataset), Shortcut(), mode)


def _testbed(spec: RunSpec) -> str:
    is_tuned = (spec.data.dataset, spec.recipe.mode) == ("celeba_sample", "finetune")
    return _FINETUNED if is_tuned else spec.data.dataset


def _in_order(runs: Sequence[Run]) -> list[Run]:
    names = list(dict.fromkeys(run.spec.data.dataset for run in runs))
    return sorted(runs, key=lambda run: names.index(run.spec.data.dataset))


def by_testbed(runs: Sequence[Run]) -> pd.DataFrame:
    """The table of `runs`, in which CelebA fine-tuned is a `dataset` of its own, after its frozen heads."""
    runs = _in_order(runs)
    return tabulate(runs).assign(dataset=[_testbed(run.spec) for run in runs])


def scored_rows(runs: Sequence[Run]) -> pd.DataFrame:
    """The held-out rows of `runs`, with `dataset` as in `by_testbed`, `seed`, `logit` and `right`."""
    parts = (
        run.rows.assign(
            dataset=_testbed(run.spec),
            seed=run.spec.data.seed,
            logit=run.scores.astype(float),
            right=(run.scores > thresholds([run])) == run.rows["y"],
        )
        for run in _in_order(runs)
        if not run.error
    )
    return pd.concat(parts, ignore_index=True)


def accuracy_by_cell(run: Run) -> np.ndarray:
    """A run's test accuracy in each of the eight cells, at the threshold that its validation rows choose."""
    return cell_accuracy(run.rows, run.scores > thresholds([run]))


def _worst_group(runs: Sequence[Run], name: str) -> np.ndarray:
    """For runs of one draw, the lowest validation accuracy among the groups that have any rows."""
    val = (runs[0].rows["split"] == "val").to_numpy()
    rows = runs[0].rows[val]
    labels, groups = rows["y"].to_numpy(), grouping(name).assign(rows, runs[0].spec.data.seed)
    predictions = np.stack([run.scores[val] for run in runs]) > thresholds(runs)[:, None]
    members = (groups == group for group in np.unique(groups))
    return np.min([accuracy(labels[each], predictions[:, each]) for each in members], axis=0)


def select(runs: Sequence[Run], groupings: Sequence[str]) -> pd.DataFrame:
    """For each grouping and draw, the table row of the run with the best worst-group validation accuracy.

    The grouping `none` selects by overall accuracy. Its name goes in the column `grouping`, to compare
    with other methods, and in `selection`; `trained_on` keeps the grouping of the training itself.
    """
    runs = [run for run in runs if not run.error]
    table = tabulate(runs)
    chosen, names = [], []
    for indices in table.groupby([run.spec.data.key for run in runs], sort=False).indices.values():
        for name in groupings:
            chosen.append(indices[_worst_group([runs[index] for index in indices], name).argmax()])
            names.append(grouping(name).name)
    picked = table.iloc[chosen].reset_index(drop=True)
    return picked.assign(trained_on=picked["grouping"], grouping=names, selection=names)


def best_by_selection(table: pd.DataFrame) -> pd.DataFrame:
    """From a table of `jtt_by_groups`, the setting that each selecting grouping scores highest in each seed.

    As in `select`, its name goes in the column `grouping`.
    """
    ranked = table.sort_values("selection_accuracy", ascending=False, kind="stable")
    picked = ranked.drop_duplicates(["pairing", "selection"]).sort_index()
    return picked.assign(grouping=picked["selection"])


def _on(study: Study, datasets: Sequence[str] = SHORTCUT_DATASETS) -> Study:
    return repeated(study, [{"dataset": name} for name in datasets])


_OTHERS = [name for name in SHORTCUT_DATASETS if name not in _PICTURES]
#: The studies that ship with the book, with their scores.
RECORDED: dict[str, Study] = {
    "groupings": _on(shortcut),
    "finetuned": finetuned,
    "last_epochs": last_epochs,
    "spot_checks": spot_checks,
    "granular": granular,
    "model_based": _on(model_based, _OTHERS),
    "jtt": _on(jtt),
    "weaker": _on(weaker, _OTHERS),
    "full_size": full_size,
    "schedules": schedules,
    "partition_sample": partition_sample,
}
#: Those that ship as metrics alone, but for any run that is also above.
BRIEF: dict[str, Study] = {
    "ceiling": _on(ceiling),
    "random_groups": _on(random_groups),
    "model_based_on_pictures": _on(model_based, _PICTURES),
    "weaker_on_pictures": _on(weaker, _PICTURES),
    "first_errors": _on(first_errors),
    "jtt_by_groups": _on(jtt_by_groups),
}
