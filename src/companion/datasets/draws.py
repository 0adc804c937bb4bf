"""A draw: the rows that one seed takes from a data set under one design."""

from dataclasses import dataclass
from functools import cache, lru_cache
from multiprocessing import parent_process
from pathlib import Path

import numpy as np
import pandas as pd

from companion.console import notice
from companion.datasets import catalogue, digits, images, mnist, own
from companion.datasets.designs import DataSpec, Disease, Own, Separability, Shortcut
from companion.datasets.mechanisms import degrade_images, degrade_text, inject
from companion.datasets.sampling import SPLITS, patient_splits, scaled_sizes, shortcut_splits
from companion.errors import UserError
from companion.streams import stream


@dataclass(frozen=True)
class Draw:
    """`rows` holds the training rows, then validation, then test.

    Its columns are `split`, `row` (the position in the source), the label `y` and the attributes.
    Real data adds `patient`, and `text` or `path`, `member` and `grey_bits`. Digits come as `pixels`,
    and a reader's ready-made vectors as `features`.
    """

    spec: DataSpec
    rows: pd.DataFrame
    pixels: np.ndarray | None = None
    features: np.ndarray | None = None

    def positions(self, *splits: str) -> np.ndarray:
        return np.flatnonzero(self.rows["split"].isin(splits))

    @property
    def degraded(self) -> np.ndarray:
        return np.asarray(self.rows.get("degraded", np.zeros(len(self.rows))), dtype=bool)

    def held_out(self) -> pd.DataFrame:
        """The validation and test rows without their inputs: what is stored beside a run's scores."""
        kept = [name for name in self.rows if name in STORED_COLUMNS]
        return self.rows.loc[self.rows["split"] != "train", kept].reset_index(drop=True)


STORED_COLUMNS = ("split", "row", "y", "A", "S", "A_granular", "S_granular")


def draw(spec: DataSpec, folder: Path) -> Draw:
    """Take the rows of `spec` from the data sets in `folder`."""
    if isinstance(spec.design, Own):
        table, features = own.unstaged(folder)
        rows = own.seeded_rows(table, spec.design, spec.seed)
        return Draw(spec, rows, features=None if features is None else features[rows["row"]])
    entry = catalogue.dataset(spec.dataset)
    made = _digits(spec, entry, folder) if entry.modality == "digits" else _real(spec, entry, folder)
    for split in SPLITS:
        if made.rows["y"].iloc[made.positions(split)].nunique() < 2:
            raise UserError(
                f"The {split} rows of {entry.title} hold only one class. Use more rows or less bias."
            )
    return made


def _digits(spec: DataSpec, entry: catalogue.Dataset, folder: Path) -> Draw:
    assert entry.sizes
    design, seed = spec.design, spec.seed
    assert not isinstance(design, Own)
    source = mnist.official(folder) if entry.name == "mnist" else mnist.embedded()
    rows = digits.choose(
        source, train=design.size or entry.sizes[0], least_test=entry.sizes[2], rng=stream(seed, "rows")
    )
    grey, rng = source.grey[rows["row"]], stream(seed, "attributes")
    if isinstance(design, Shortcut):
        rows = digits.shortcut_attributes(rows, design.aligned, rng)
        return Draw(spec, rows, digits.colour(grey, a=rows["A"].to_numpy(), s=rows["S"].to_numpy(), rng=rng))

    assert design.dial is not None
    rows["A"] = rng.integers(2, size=len(rows), dtype=np.int8)
    pixels = digits.tint(grey, a=rows["A"].to_numpy(), separability=design.dial, rng=rng)
    rows = _labelled(rows, design, seed)
    made = Draw(spec, rows.reset_index(drop=True), pixels := pixels[rows.index])
    pixels[made.degraded] = degrade_images(pixels[made.degraded])
    return made


@lru_cache(maxsize=2)
def _source(name: str, folder: Path, identity: str) -> pd.DataFrame:
    table = catalogue.load(name, folder)
    if catalogue.identity(name, folder) != identity:
        raise UserError(
            f"The copy of {name} in {folder} is not the one that this run names. Use the same files."
        )
    if "path" in table:  # an image must look the same in every draw
        table = table.assign(grey_bits=np.int8(images.grey_bits(table)))
    return table.assign(row=np.arange(len(table)))


@cache
def _say_once(message: str) -> None:
    if not parent_process():  # the process that starts a sweep has drawn before its workers do
        notice(message)


def _real(spec: DataSpec, entry: catalogue.Dataset, folder: Path) -> Draw:
    design, rng = spec.design, stream(spec.seed, "rows")
    assert not isinstance(design, Own)
    source = _source(entry.name, folder, spec.identity)
    if isinstance(design, Shortcut):
        assert entry.shortcut and entry.sizes
        roles = dict(zip(entry.shortcut, "AS", strict=True))
        rows = shortcut_splits(
            source.rename(
                columns=roles | {f"{name}_granular": f"{role}_granular" for name, role in roles.items()}
            ),
            aligned=design.aligned,
            sizes=scaled_sizes(entry.sizes, design.size or entry.sizes[0]),
            rng=rng,
            words={role: entry.attributes[name] for name, role in roles.items()},
            shrink=design.size is None,
        )
        train, val, test = (int((rows["split"] == split).sum()) for split in SPLITS)
        if design.size is None and train < entry.sizes[0]:
            _say_once(
                f"{entry.title} cannot fill its usual {entry.sizes[0]:,} training rows at the rates "
                f"{design.aligned[0]:g} and {design.aligned[1]:g}, so it takes the most that fit: {train:,}, "
                f"with {val:,} validation and {test:,} test rows."
            )
    else:
        rows = source.rename(columns={design.attribute: "A"})
        if "split" not in rows:
            rows["split"] = patient_splits(rows, shares=entry.shares, rng=rng)
        rows = rows.dropna(subset=["A", "split"])
        rows = rows.drop(rng.permutation(rows.index[rows["split"] == "train"])[design.size or len(rows) :])
        rows = _labelled(rows, design, spec.seed)

    rows = rows.iloc[np.argsort(rows["split"].map(SPLITS.index).to_numpy(), kind="stable")]
    rows = rows.astype({name: np.int8 for name in ("y", "A", "S") if name in rows}).reset_index(drop=True)
    if "text" in rows and "degraded" in rows:
        rows["text"] = rows["text"].mask(rows["degraded"], rows["text"].map(degrade_text))
    return Draw(spec, rows)


def _labelled(rows: pd.DataFrame, design: Separability | Disease, seed: int) -> pd.DataFrame:
    if isinstance(design, Separability):
        return rows.assign(y=rows["A"])
    return inject(rows, design.mechanism, strength=design.strength, rng=stream(seed, "mechanism"))
