"""`sweep` on a user's table: try the advice, by training ERM and the top groupings."""

import json
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from companion.advice.advise.ranking import Advice, rank
from companion.advice.advise.targets import read_target
from companion.advice.coding.columns import Column
from companion.advice.coding.counts import Candidate
from companion.advice.coding.spellings import MISSING_LEVEL
from companion.advice.trial.raking import TargetWeights, rake
from companion.advice.trial.reading import READING, content, subset
from companion.advice.trial.splitting import FEWEST, SplitTable, divide, rarer_class
from companion.advice.weights import group_weights
from companion.datasets.designs import AsSplit
from companion.errors import UserError
from companion.folders import cache_folder
from companion.methods import MethodInfo, method
from companion.plugins import several
from companion.studies.planning import MethodLike, plan
from companion.studies.presets import HIDDEN_UNITS
from companion.studies.scheduler import collect
from companion.studies.spec import Run, RunSpec
from companion.tables.reading import Table
from companion.theory.groupings import Grouping

#: Tried beside ERM by default. The first uses the very weights that `advise` writes.
METHODS = ("optimal", "gdro", "resampling")
MOST_GROUPINGS = 50
#: The commonest levels of an attribute, each of which a model tries to tell from the rest.
SEPARATED_LEVELS = 3


@dataclass(frozen=True)
class Trial:
    """Everything that is settled before any training."""

    table: SplitTable
    #: The ranking, from the training rows alone.
    advice: Advice
    raked: TargetWeights
    #: By method and grouping, ERM first and then as ranked: a run for each seed.
    arms: dict[tuple[str, str], list[RunSpec]]
    #: By attribute and group: the run that tells that group from the rest.
    separators: dict[tuple[str, str], RunSpec]

    @property
    def specs(self) -> list[RunSpec]:
        return [*(spec for specs in self.arms.values() for spec in specs), *self.separators.values()]

    def train(self, **where: Any) -> dict[str, Run]:
        """Every run by its key, from the store or trained now. Keywords go to `collect`."""
        return {run.spec.key: run for run in collect(self.specs, **where)}


def plan_trial(
    source: Table,
    *,
    target: Table | None = None,
    top: int = 3,
    methods: MethodLike | Sequence[MethodLike] | None = None,
    seeds: int | Iterable[int] = 3,
    **options: Any,
) -> Trial:
    """Read a table, rank its groupings and specify the runs. The options are those of `sweep`."""
    _clear_staged_tables()
    if not 1 <= top <= MOST_GROUPINGS:
        raise UserError(f"--top is how many groupings to try. Give a number from 1 to {MOST_GROUPINGS}.")
    infos = [method(name) for name in ("erm", *several(METHODS if methods is None else methods))]
    options = {name: value for name, value in options.items() if value is not None}
    reading = {name: options.pop(name) for name in (*READING, "split") if name in options}
    table = divide(source, search=target is None, **reading)  # a target is written for the bins as they are
    coded, training = table.coded, subset(table.coded, table.rows("train"))
    goal = read_target(target, coded)
    for name, column in coded.attributes.items() if goal else ():
        if unseen := set(column.levels) - set(training.attributes[name].levels):
            raise UserError(f"No training row has {name} = {min(unseen)}. Merge that level with another.")
    advice = rank(training, target=target)
    raked = rake(coded, table.rows("test"), goal, advice.chosen.attributes if advice.chosen else ())

    entry = table.inputs.dataset(
        f"your {'images' if table.inputs.modality == 'image' else table.inputs.modality}",
        table.numbered,
        identity=table.inputs.identity(),  # the design's key covers the rest, so embeddings outlive a change
        attributes={table.column(name): ("", "") for name in coded.attributes},
    )
    numbers = table.numbered.assign(split=table.numbered["split"].map(list(FEWEST).index))
    design = AsSplit(table=content(numbers), size=int(table.rows("train").sum()))
    by_method = {name: options.pop(name) for name in list(options) if any(name in i.options for i in infos)}
    shared: dict[str, Any] = _suited(infos, options) | options
    seeds = seeds if isinstance(seeds, int) else list(seeds)

    arms = {}
    for candidate, info in product(advice.candidates[:top], infos):
        settings = shared | {name: value for name, value in by_method.items() if name in info.options}
        # A head or an adversary for each group needs both classes in that group.
        with_label = candidate.with_label and ("AY" in info.groupings or info.name == "optimal")
        chosen = Candidate(candidate.attributes, with_label)
        if not (name := chosen.name(coded) if info.groupings else "none"):
            continue
        columns = ["y"] * with_label + [table.column(each) for each in chosen.attributes]
        rule = Grouping("by " + " ".join(columns), tuple(columns))
        groupings = [rule] if info.groupings else None
        specs = plan(
            entry,
            methods=[info.plugin or info.name],
            groupings=groupings,
            seeds=seeds,
            design=design,
            **settings,
        )
        if info.name == "optimal":
            weights = {"weights": _listed_weights(table, rule, group_weights(advice, chosen))}
            specs = [spec.model_copy(update={"options": weights}) for spec in specs]
        arms[info.name, name] = specs
    if not arms["erm", "none"]:
        raise UserError("No seed is named. Give one or more.")
    separators = {}
    for name, column in coded.attributes.items():
        for group, levels in _halves(column, table.rows("train")).items():
            halved = AsSplit(**dict(design, attribute=table.column(name), levels=levels))
            if _can_learn(halved.rows(table.numbered, entry, 0)):
                separators[name, group] = plan(entry, design=halved, **shared)[0]
    return Trial(table, advice, raked, arms, separators)


def _clear_staged_tables() -> None:
    """Version 0.1 wrote a sweep's rows to the cache, and left them there if it was killed."""
    for folder in cache_folder().glob("table-????????/"):
        with suppress(OSError):
            if {file.name for file in folder.iterdir()} <= {"rows.parquet", "features.npy"}:
                shutil.rmtree(folder)


def _listed_weights(table: SplitTable, rule: Grouping, of_rows: np.ndarray) -> str:
    """The training rows' weights by group and class, as a run's option. Where there is no row, it is 0."""
    groups, training = rule.clean_groups(table.numbered), table.rows("train")
    weights = np.zeros((groups.max() + 1, 2))
    weights[groups[training], table.numbered["y"][training]] = of_rows
    return json.dumps(weights.round(6).tolist())


def _suited(infos: list[MethodInfo], given: dict[str, Any]) -> dict[str, Any]:
    """Where an adversary needs a hidden layer in the head, give ERM one too, so that the runs pair."""
    if given.get("mode") == "finetune":
        return {}
    return {"hidden": HIDDEN_UNITS * any(info.adversarial for info in infos)}


def _halves(column: Column, training: np.ndarray) -> dict[str, tuple[int, ...]]:
    """The levels to tell from the rest: the upper half of a measurement, or each of the commonest."""
    counts = np.bincount(column.codes[training], minlength=len(column.levels))
    known_levels = len(column.levels) - (MISSING_LEVEL in column.levels)
    if column.cuts and known_levels > 1:
        first = 1 + int(abs(counts.cumsum()[: known_levels - 1] - counts.sum() / 2).argmin())
        return {f"{column.levels[first].split()[0]} and over": tuple(range(first, known_levels))}
    commonest = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else SEPARATED_LEVELS]
    return {column.levels[level]: (level,) for level in commonest.tolist()}


def _can_learn(rows: pd.DataFrame) -> bool:
    return all(
        rarer_class(here["y"].to_numpy(), here["patient"].to_numpy()) >= FEWEST[str(split)]
        for split, here in rows.groupby("split")
    )
