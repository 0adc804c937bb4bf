"""Designs: what is to be predicted from a data set, and how its splits are biased."""

from collections.abc import Callable
from functools import cache
from multiprocessing import parent_process
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field, field_validator, model_serializer
from pydantic_core import to_jsonable_python

from companion.console import notice
from companion.datasets import digits
from companion.datasets.dataset import Dataset
from companion.datasets.mechanisms import Mechanism, inject
from companion.datasets.sampling import SPLITS, hold_out, patient_splits, scaled_sizes, shortcut_splits
from companion.errors import UserError, unknown
from companion.settings import Settings
from companion.streams import stream
from companion.theory.cells import PAPER_RATES, check_rates

Rng = np.random.Generator
#: The share of the training patients that each seed sets aside, where a table names no validation rows.
VALIDATION = 0.2


class Design(Settings):
    """How a source's rows become training, validation and test rows. This one splits by patient, unbiased.

    A design of one's own subclasses this or `Shortcut`, declares its fields, and overrides `alter`, or
    `split` to choose the rows too. `size` is the number of training rows; None takes the data set's own.
    """

    kind: str = "custom"
    size: Annotated[int | None, Field(ge=64)] = None
    #: That of the ruler, where one is planted. None is solid.
    opacity: Annotated[float | None, Field(ge=0, le=1)] = None

    #: Picks a data set's recipe for fine-tuning.
    family: ClassVar[str] = "plain"
    #: The paper that trains the CNN does so for 50 epochs, but from the 31st its rate is 1e-6 or less.
    cnn_epochs: ClassVar[int] = 30
    #: Whether accuracy takes the best threshold on the validation rows, and not a probability of one half.
    tunes_threshold: ClassVar[bool] = False
    #: Whether a fresh network then looks for A in each model's representation.
    probed: ClassVar[bool] = False

    def fitted_to(self, dataset: Dataset) -> Self:
        """This design as a run's key holds it. It is refused here if it cannot apply to `dataset`."""
        if self.opacity is not None and not dataset.planted:
            raise UserError(f"{dataset.name} has no ruler to give an opacity. Use ham10000_ruler.")
        return self.model_copy(update={"opacity": None}) if self.opacity == 1 else self

    def roles(self, dataset: Dataset) -> dict[str, str]:
        """The attributes that the runs' rows have, with their names there: A, S, or finer forms of those."""
        roles = dict(zip(dataset.shortcut or dataset.attributes, "AS", strict=False))
        finer = {f"{name}_granular": f"{role}_granular" for name, role in roles.items() if dataset.granular}
        return roles | finer

    def split(self, table: pd.DataFrame, dataset: Dataset, rng: Rng) -> pd.DataFrame:
        """The rows to use, with a column `split` of train, val or test. The attributes have their roles."""
        if "split" not in table:
            table = table.assign(split=patient_splits(table, shares=dataset.shares, rng=rng))
        rows = table.dropna(subset=[*self.roles(dataset).values(), "split"])
        return rows.drop(rng.permutation(rows.index[rows["split"] == "train"])[self.size or len(rows) :])

    def paint(self, rows: pd.DataFrame, grey: np.ndarray, rng: Rng) -> tuple[pd.DataFrame, np.ndarray]:
        """On digits, in place of `split`: the rows with their attributes, and images that show them."""
        rows, _ = self.plant(rows.assign(S=rng.integers(2, size=len(rows), dtype=np.int8)), rng)
        a, s = rows["A"].to_numpy(), rows["S"].to_numpy()
        return rows, digits.colour(grey, a=a, s=s, separability=getattr(self, "dial", None), rng=rng)

    def plant(self, rows: pd.DataFrame, rng: Rng) -> tuple[pd.DataFrame, np.ndarray]:
        """Where A is ours to assign: the rows with it, and which of them show its mark.

        It copies Y at the rate for the row's S, or at one half in the test set.
        """
        rates = np.array(getattr(self, "aligned", (0.5, 0.5)))[rows["S"].to_numpy(int)]
        copied = rng.random(len(rows)) < np.where(rows["split"] == "test", 0.5, rates)
        return rows.assign(A=(a := rows["y"].where(copied, 1 - rows["y"]))), a.to_numpy()

    def alter(self, rows: pd.DataFrame, rng: Rng) -> pd.DataFrame:
        """Change labels or drop rows, once they are split. Keep the index, and leave the test rows clean."""
        return rows

    def rows(self, table: pd.DataFrame, dataset: Dataset, seed: int) -> pd.DataFrame:
        """One seed's rows of a data set's table, under their index there."""
        rows = self.split(table.rename(columns=self.roles(dataset)), dataset, stream(seed, "rows"))
        if dataset.planted in self.roles(dataset):
            rows, marked = self.plant(rows, stream(seed, "attributes"))
            rows["ruler_opacity"] = marked * (1.0 if self.opacity is None else self.opacity)
        return self.alter(rows, stream(seed, "mechanism"))

    @property
    def is_readers(self) -> bool:
        return type(self).__module__ != __name__

    @model_serializer(mode="wrap")
    def _always_with_kind(self, serialised: Callable[["Design"], dict[str, Any]]) -> dict[str, Any]:
        if self.is_readers:  # a subclass may change its defaults, so every field counts
            return {"class": type(self).__name__} | to_jsonable_python(dict(self))
        return {"kind": self.kind} | serialised(self)


class Shortcut(Design):
    """A agrees with Y at the rates `aligned` in training, where S is 0 and 1, and by chance in testing.

    On digits a `dial` greys the background, until that is the best AUC with which A can be told.
    """

    kind: Literal["shortcut"] = "shortcut"
    aligned: tuple[float, float] = PAPER_RATES
    dial: Annotated[float | None, Field(ge=0.5, lt=1)] = None

    family: ClassVar[str] = "shortcut"
    tunes_threshold: ClassVar[bool] = True
    _checked = field_validator("aligned", mode="before")(check_rates)

    def fitted_to(self, dataset: Dataset) -> Self:
        if not (dataset.shortcut and dataset.sizes):
            raise UserError(
                f"{dataset.name} has no two attributes A and S to build a shortcut from. "
                "Name an attribute to study, or use another data set."
            )
        if self.dial is not None and dataset.modality != "digits":
            raise UserError("In the shortcut design, the dial is for digits. Leave it out.")
        sure_to_fit = dataset.modality == "digits" or (dataset.published and self.aligned == PAPER_RATES)
        usual = sure_to_fit and self.size == dataset.sizes[0]  # the same runs, so the same keys
        fitted = super().fitted_to(dataset)
        return fitted.model_copy(update={"size": None}) if usual else fitted

    def split(self, table: pd.DataFrame, dataset: Dataset, rng: Rng) -> pd.DataFrame:
        assert dataset.shortcut and dataset.sizes
        rows = shortcut_splits(
            table,
            aligned=(0.5, 0.5) if dataset.planted else self.aligned,
            sizes=scaled_sizes(dataset.sizes, self.size or dataset.sizes[0]),
            rng=rng,
            words={role: dataset.attributes[name] for name, role in zip(dataset.shortcut, "AS", strict=True)},
            shrink=self.size is None,
        )
        train, val, test = (int((rows["split"] == split).sum()) for split in SPLITS)
        if self.size is None and train < dataset.sizes[0]:
            _say_once(
                f"{dataset.title} cannot fill {dataset.sizes[0]:,} training rows at the rates "
                f"{self.aligned[0]:g} and {self.aligned[1]:g}, so it takes the most that fit: {train:,}, "
                f"with {val:,} validation and {test:,} test rows."
            )
        return rows


class Biased(Shortcut):
    """The shortcut design's rows, after `mechanism` has struck a share `strength` of those with A = 1."""

    kind: Literal["biased"] = "biased"  # type: ignore[assignment]
    mechanism: Mechanism
    strength: float = Field(ge=0, le=1)

    def alter(self, rows: pd.DataFrame, rng: Rng) -> pd.DataFrame:
        return inject(rows, self.mechanism, strength=self.strength, rng=rng)


class Visibility(Shortcut):
    """The shortcut design's rows, with A or S as the label: how much of it a model can see."""

    kind: Literal["visibility"] = "visibility"  # type: ignore[assignment]
    role: Literal["A", "S"]

    def alter(self, rows: pd.DataFrame, rng: Rng) -> pd.DataFrame:
        return rows.assign(y=rows[self.role])


@cache
def _say_once(message: str) -> None:
    if not parent_process():  # the process that starts a sweep has drawn before its workers do
        notice(message)


class OnAttribute(Design):
    """One attribute is A. Where a coin decides it, `dial` is the best AUC with which it can be told.

    That is so for the `tint` of digits, and for a planted `ruler`, which is right that share of the time.
    """

    attribute: str
    dial: Annotated[float | None, Field(ge=0.5, le=1)] = None

    cnn_epochs: ClassVar[int] = 15

    def fitted_to(self, dataset: Dataset) -> Self:
        on_digits = dataset.modality == "digits"
        if self.attribute not in (known := ["tint"] if on_digits else list(dataset.attributes)):
            raise unknown(f"attribute of {dataset.name}", self.attribute, known)
        if (self.dial is None) == (on_digits or self.attribute == dataset.planted):
            raise UserError(
                "The dial sets the separability of the digits' tint, or of a planted ruler. "
                "Give it for those, and only for them."
            )
        if on_digits and self.dial == 1:
            raise UserError("dial cannot be 1 on digits, whose tint is noisy. Give 0.999.")
        return super().fitted_to(dataset)

    def roles(self, dataset: Dataset) -> dict[str, str]:
        return {self.attribute: "A"}

    def paint(self, rows: pd.DataFrame, grey: np.ndarray, rng: Rng) -> tuple[pd.DataFrame, np.ndarray]:
        assert self.dial is not None
        a = rng.integers(2, size=len(rows), dtype=np.int8)
        return rows.assign(A=a), digits.tint(grey, a=a, separability=self.dial, rng=rng)

    def plant(self, rows: pd.DataFrame, rng: Rng) -> tuple[pd.DataFrame, np.ndarray]:
        assert self.dial is not None
        a = rng.integers(2, size=len(rows), dtype=np.int8)
        return rows.assign(A=a), np.where(rng.random(len(rows)) < self.dial, a, 1 - a)


class Separability(OnAttribute):
    """The attribute itself is the label."""

    kind: Literal["separability"] = "separability"

    def alter(self, rows: pd.DataFrame, rng: Rng) -> pd.DataFrame:
        return rows.assign(y=rows["A"])


class Disease(OnAttribute):
    """Predict the label after `mechanism` has struck a share `strength` of Group 1's positives.

    It strikes the training and validation rows. The test rows stay clean.
    """

    kind: Literal["disease"] = "disease"
    mechanism: Mechanism = "none"
    strength: float = Field(default=0.0, ge=0, le=1)

    probed: ClassVar[bool] = True

    def fitted_to(self, dataset: Dataset) -> Self:
        if self.mechanism == "presentation" and dataset.modality == "features":
            raise UserError(
                f"Presentation bias blurs images or text, and {dataset.title} has only features. "
                "Use another mechanism, or give the images."
            )
        return super().fitted_to(dataset)

    def alter(self, rows: pd.DataFrame, rng: Rng) -> pd.DataFrame:
        return inject(rows, self.mechanism, strength=self.strength, rng=rng)


class AsSplit(Design):
    """A reader's table as it is split already, so all seeds share the test rows. `size` counts training rows.

    `table` is a hash of its labels, attributes, patients and splits. With an `attribute`, the task is to tell
    its `levels` from the rest.
    """

    kind: Literal["own"] = "own"
    table: str
    size: int
    attribute: str = ""
    levels: tuple[int, ...] = ()

    def roles(self, dataset: Dataset) -> dict[str, str]:
        return {name: name for name in dataset.attributes}

    def split(self, table: pd.DataFrame, dataset: Dataset, rng: Rng) -> pd.DataFrame:
        if (table["split"] == "val").any():
            return table
        pool = table[table["split"] == "train"]
        held = table.index.isin(pool.index[hold_out(pool, VALIDATION, rng)])
        return table.assign(split=table["split"].mask(held, "val"))

    def alter(self, rows: pd.DataFrame, rng: Rng) -> pd.DataFrame:
        return rows.assign(y=rows[self.attribute].isin(self.levels)) if self.attribute else rows


class Unloaded(Design):
    """What a store keeps of a reader's design: enough to open its runs, and not to draw them again."""

    model_config = ConfigDict(extra="allow")

    def described(self) -> dict[str, Any]:
        return dict(self)
