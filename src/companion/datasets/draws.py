"""A draw: the rows that one seed takes from a data set under one design."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, InstanceOf, field_serializer, field_validator

from companion.datasets import catalogue, digits, images
from companion.datasets.dataset import Dataset
from companion.datasets.designs import (
    AsSplit,
    Biased,
    Design,
    Disease,
    Separability,
    Shortcut,
    Unloaded,
    Visibility,
)
from companion.datasets.mechanisms import degrade_images, degrade_text
from companion.datasets.sampling import SPLITS
from companion.errors import UserError
from companion.folders import data_folder
from companion.settings import Settings, digest
from companion.streams import stream

STORED_COLUMNS = ("split", "row", "y", "A", "S", "A_granular", "S_granular")


class DataSpec(Settings):
    """Everything that fixes a run's rows. Runs that share one are paired."""

    dataset: str
    identity: str
    design: Shortcut | Biased | Visibility | Separability | Disease | AsSplit = Field(discriminator="kind")
    seed: int = Field(ge=0)
    #: A fingerprint of the design's code, if that is the reader's.
    code: str = ""
    #: A data set that is in no catalogue. It travels to the workers, and never to a store.
    own: InstanceOf[Dataset] | None = Field(default=None, exclude=True, repr=False)

    @field_validator("design", mode="wrap")
    @classmethod
    def _with_subclasses(cls, design: Any, validated: Callable[[Any], Design]) -> Design:
        if isinstance(design, dict) and ("class" in design or design.get("kind") == "custom"):
            return (Unloaded if "class" in design else Design)(**design)
        return design if isinstance(design, Design) else validated(design)

    @field_serializer("design")
    def _as_its_own_class(self, design: Design) -> dict[str, Any]:
        return design.described()

    @cached_property
    def key(self) -> str:
        return digest(self.described())

    @property
    def source(self) -> Dataset:
        return self.own or catalogue.dataset(self.dataset)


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

    @property
    def rulers(self) -> np.ndarray:
        """The opacity of the ruler that is drawn on each image."""
        return np.asarray(self.rows.get("ruler_opacity", np.zeros(len(self.rows))), dtype=float)

    def held_out(self) -> pd.DataFrame:
        """The validation and test rows without their inputs: what is stored beside a run's scores."""
        kept = [name for name in self.rows if name in STORED_COLUMNS]
        kept = [name for name in kept if name != "row" or not self.spec.source.anonymous]
        return self.rows.loc[self.rows["split"] != "train", kept].reset_index(drop=True)


def draw(spec: DataSpec, folder: Path | None = None) -> Draw:
    """Take the rows of `spec`, which is a run's `data`, from `folder` or the usual data folder."""
    made = (_of_digits if spec.source.modality == "digits" else _of_table)(spec, data_folder(folder))
    for split in SPLITS:
        if made.rows["y"].iloc[made.positions(split)].nunique() < 2:
            raise UserError(
                f"The {split} rows of {spec.source.title} hold only one class. Use more rows or less bias."
            )
    return made


def _of_digits(spec: DataSpec, folder: Path) -> Draw:
    design, sizes, source = spec.design, spec.source.sizes, spec.source.load(folder)
    assert sizes
    rows = digits.choose(
        source, train=design.size or sizes[0], least_test=sizes[2], rng=stream(spec.seed, "rows")
    )
    rows, pixels = design.paint(rows, source.grey[rows["row"]], stream(spec.seed, "attributes"))
    rows = _in_order(design.alter(rows, stream(spec.seed, "mechanism")))
    made = Draw(spec, rows.reset_index(drop=True), pixels := pixels[rows.index])
    pixels[made.degraded] = degrade_images(pixels[made.degraded])
    return made


def _of_table(spec: DataSpec, folder: Path) -> Draw:
    table = (_table if spec.own else _kept_table)(spec.source, folder, spec.identity)
    rows = _in_order(spec.design.rows(table, spec.source, spec.seed)).reset_index(drop=True)
    if "text" in rows and "degraded" in rows:
        rows["text"] = rows["text"].mask(rows["degraded"], rows["text"].map(degrade_text))
    features = spec.source.features
    return Draw(spec, rows, features=None if features is None else features[rows["row"]])


def _table(source: Dataset, folder: Path, identity: str) -> pd.DataFrame:
    table = source.load(folder)
    if source.identity(folder) != identity:
        raise UserError(
            f"The copy of {source.name} in {folder} is not the one that this run names. Use the same files."
        )
    if "path" in table:  # an image must look the same in every draw
        table = table.assign(grey_bits=np.int8(images.grey_bits(table)))
    return table.assign(row=np.arange(len(table)))


_kept_table = lru_cache(maxsize=2)(_table)


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.iloc[np.argsort(rows["split"].map(SPLITS.index).to_numpy(), kind="stable")]
    return rows.astype({name: np.int8 for name in ("y", "A", "S") if name in rows})
