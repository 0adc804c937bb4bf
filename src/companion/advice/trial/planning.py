"""The plan of a trial of the advice: a reader's table split, and the runs of ERM and the top groupings."""

import json
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from companion.advice.advise.ranking import Advice, rank
from companion.advice.advise.targets import read_target
from companion.advice.coding.columns import Column
from companion.advice.coding.counts import Candidate
from companion.advice.coding.naming import named_candidate
from companion.advice.coding.spellings import MISSING_LEVEL
from companion.advice.coding.splits import split_names
from companion.advice.coding.table import CodedTable, one_name
from companion.advice.trial.inputs import TableInputs
from companion.advice.trial.raking import TargetWeights, rake
from companion.advice.trial.reading import (
    READING,
    as_numbered,
    attribute_column,
    content,
    noted,
    patient_numbers,
    read_examples,
    subset,
    with_copies_joined,
)
from companion.advice.weights import group_weights
from companion.datasets.designs import AsSplit
from companion.datasets.sampling import hold_out
from companion.errors import UserError
from companion.folders import cache_folder
from companion.methods import MethodInfo, method
from companion.plugins import several
from companion.streams import stream
from companion.studies.planning import MethodLike, plan
from companion.studies.presets import HIDDEN_UNITS
from companion.studies.scheduler import collect
from companion.studies.spec import Run, RunSpec
from companion.tables.numbers import as_text
from companion.tables.reading import Table
from companion.theory.groupings import Grouping

#: Tried beside ERM by default. The first uses the very weights that `advise` writes.
METHODS = ("optimal", "gdro", "resampling")
TOP, MOST_GROUPINGS = 3, 50
#: The commonest levels of an attribute, each of which a model tries to tell from the rest.
SEPARATED_LEVELS = 3
TEST_SHARE = 0.3
#: Each class needs this many patients in a split, or in a group that is measured.
FEWEST = {"train": 10, "val": 2, "test": 5}


@dataclass(frozen=True)
class SplitTable:
    """`numbered` is `coded` as the runs see it: `patient`, `y`, the attributes as a0, a1, … and `split`.

    Patients, or rows, that have copies of one input count as one patient.
    """

    coded: CodedTable
    inputs: TableInputs
    numbered: pd.DataFrame

    def rows(self, split: str) -> np.ndarray:
        return (self.numbered["split"] == split).to_numpy()

    def column(self, name: str) -> str:
        """What `numbered` calls an attribute."""
        return attribute_column(name, list(self.coded.attributes))

    def rule(self, candidate: Candidate) -> Grouping:
        """The same grouping, on `numbered`."""
        columns = ["y"] * candidate.with_label + [self.column(name) for name in candidate.attributes]
        return Grouping("by " + " ".join(columns), tuple(columns))


@dataclass(frozen=True)
class Trial:
    """Everything that is settled before any training."""

    table: SplitTable
    #: The ranking, from the training rows alone.
    advice: Advice
    raked: TargetWeights
    #: By method and grouping, ERM first and then as ranked or named: a run for each seed.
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
    top: int | None = None,
    groupings: str | Sequence[str] | None = None,
    methods: MethodLike | Sequence[MethodLike] | None = None,
    seeds: int | Iterable[int] = 3,
    **options: Any,
) -> Trial:
    """Read a table, rank its groupings and specify the runs. The options are those of `sweep`."""
    _clear_staged_tables()
    infos = [method(name) for name in ("erm", *several(METHODS if methods is None else methods))]
    named = None if groupings is None else several(groupings)
    _check_groupings(named, top, infos)
    options = {name: value for name, value in options.items() if value is not None}
    reading = {name: options.pop(name) for name in (*READING, "split", "id") if name in options}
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

    candidates = [named_candidate(text, coded) for text in named or ()] or advice.candidates[: top or TOP]
    for bare in (each for each in candidates if named and not each.with_label):
        whole = Candidate(bare.attributes).name(coded)
        note = f"The grouping {bare.name(coded)} leaves out the label. To loosen their tie, name {whole}."
        table = replace(table, coded=noted(table.coded, note))
    arms = {}
    for candidate, info in product(candidates, infos):
        settings = shared | {name: value for name, value in by_method.items() if name in info.options}
        # A head or an adversary for each group needs both classes in that group.
        with_label = candidate.with_label and ("AY" in info.groupings or info.name == "optimal")
        chosen = Candidate(candidate.attributes, with_label)
        if not (name := chosen.name(coded) if info.groupings else "none"):
            continue
        rule = table.rule(chosen)
        specs = plan(
            entry,
            methods=[info.plugin or info.name],
            groupings=[rule] if info.groupings else None,
            seeds=seeds,
            design=design,
            **settings,
        )
        if info.name == "optimal":
            weights = {"weights": json.dumps(cell_weights(table, advice, chosen).round(6).tolist())}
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


def divide(table: Table, *, search: bool = True, patient: str | None = None, **reading: Any) -> SplitTable:
    """Read a table as `read_examples` does, and split it.

    With `search`, numeric attributes get the levels that the training rows show to matter.
    """
    patient = None if patient is None else one_name(patient, "patient")
    coded, seen, splits = _set_apart(*read_examples(table, patient=patient, **reading), patient)
    coded = coded.searched(splits == "train") if search else coded
    return SplitTable(coded, seen, as_numbered(coded).assign(split=splits))


def rarer_class(labels: np.ndarray, patients: np.ndarray) -> int:
    """How many patients have a row of the class that fewer have."""
    return min(len(np.unique(patients[labels == label])) for label in (0, 1))


def cell_weights(table: SplitTable, advice: Advice, candidate: Candidate) -> np.ndarray:
    """The optimal weights, as [groups of `table.rule`, classes]. Where no row trains, the weight is 0."""
    groups, training = table.rule(candidate).clean_groups(table.numbered), table.rows("train")
    weights = np.zeros((groups.max() + 1, 2))
    weights[groups[training], table.numbered["y"][training]] = group_weights(advice, candidate)
    return weights


def _set_apart(
    coded: CodedTable, seen: TableInputs, split: str | None, patient: str | None
) -> tuple[CodedTable, TableInputs, np.ndarray]:
    """The rows that can be used, and the split of each. No patient, and no copy of an input, is in two."""
    patients, before = patient_numbers(coded), len(coded.notes)
    coded, equal = with_copies_joined(coded, seen)
    sets, units = patient_numbers(coded), "rows" if coded.patients is None else "patients"
    fix = " ".join(
        [*coded.notes[before:], f"Give more rows{f', or change column {split!r}' if split else ''}."]
    )
    if split is None:
        rows = pd.DataFrame({"patient": sets, "y": coded.label.codes})
        splits = np.where(hold_out(rows, TEST_SHARE, stream(0, "test rows")), "test", "train")
    else:
        coded, splits = _named_splits(coded, split, patient, patients)
        # Of a set that is in several splits, the test rows stay, or else the validation rows.
        stage = pd.Series(splits).map(list(FEWEST).index)
        if not (kept := (stage == stage.groupby(sets).transform("max")).to_numpy()).all():
            note = (
                f"{(~kept).sum():,} training or validation rows were left out, as column {split!r} holds "
                f"out a copy of their input{', or of one of the same patient' if patient else ''}."
            )
            coded, seen = noted(subset(coded, kept), note), seen.keep(np.flatnonzero(kept))
            splits, sets, equal, fix = splits[kept], sets[kept], equal[kept], f"{note} Mend that column."
    for name, fewest in FEWEST.items():
        here = splits == name
        found = rarer_class(coded.label.codes[here], sets[here])
        if found < fewest and (here.any() or name != "val"):
            raise UserError(
                f"The {name} split has {found} {units} of its rarer class, and needs {fewest}. {fix}"
            )
    if alike := np.isin(equal[splits == "test"], equal[splits != "test"]).sum():
        coded = noted(
            coded,
            f"{alike:,} test rows have the input of a training or validation row. Those inputs repeat by "
            "chance, or too widely to keep on one side. If the rows are copies, remove them.",
        )
    return coded, seen, splits


def _named_splits(
    coded: CodedTable, split: str, patient: str | None, patients: np.ndarray
) -> tuple[CodedTable, np.ndarray]:
    splits = pd.Series(split_names(coded.rows[split]))
    if (torn := (splits.groupby(patients).transform("nunique") > 1).to_numpy()).any():
        raise UserError(
            f"Patient {as_text(coded.rows[patient]).iloc[torn.argmax()]!r} is in the splits "
            f"{' and '.join(splits[patients == patients[torn.argmax()]].unique())} of column {split!r}, and "
            f"{len(set(patients[torn])) - 1:,} others are in several too. Keep each patient in one, or give "
            "--all-rows, without --split, to split them afresh."
        )
    note = f"The rows are split as column {split!r} marks them."
    if not (splits == "test").any():
        splits, note = splits.replace("val", "test"), f"{note} Its validation rows are the test rows."
    return noted(coded, note), splits.to_numpy()


def _clear_staged_tables() -> None:
    """Version 0.1 wrote a sweep's rows to the cache, and left them there if it was killed."""
    for folder in cache_folder().glob("table-????????/"):
        with suppress(OSError):
            if {file.name for file in folder.iterdir()} <= {"rows.parquet", "features.npy"}:
                shutil.rmtree(folder)


def _check_groupings(named: list[str] | None, top: int | None, infos: list[MethodInfo]) -> None:
    if named is None:
        if top is not None and not 1 <= top <= MOST_GROUPINGS:
            raise UserError(f"--top is how many groupings to try. Give a number from 1 to {MOST_GROUPINGS}.")
    elif top is not None:
        raise UserError("--top takes groupings from the ranking, and --groupings names them. Give one.")
    elif not 1 <= len(named) <= MOST_GROUPINGS:
        raise UserError(f"--groupings names {len(named)} groupings. Name from 1 to {MOST_GROUPINGS}.")
    elif not any(info.groupings for info in infos):
        raise UserError("--groupings needs a method that trains on groups. Add one, such as gdro.")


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
