"""What a data set is: its description, the way to its rows, and the recipes that suit it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from companion.errors import UserError

Modality = Literal["digits", "image", "text", "features"]
_identities: ContextVar[dict[tuple["Dataset", Path], str]] = ContextVar("identities")


@contextmanager
def identified_once() -> Iterator[None]:
    """Within this, a data set's files are listed once, however many studies are planned on it."""
    token = _identities.set({})
    try:
        yield
    finally:
        _identities.reset(token)


class DataAbsent(UserError):
    """The data folder lacks a data set's files. The message gives their layout and where to get them."""


class DataIncomplete(DataAbsent):
    """Some of the files are there, so the reader means their own copy, and the recorded one will not do."""


class Digits(NamedTuple):
    grey: np.ndarray  # [n, 28, 28] bytes
    value: np.ndarray  # 0 to 9
    held_out: int  # the last so many are the official test set


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """A source of rows. Nothing is read until `load` or `fingerprint` is called with the data folder."""

    name: str
    title: str
    modality: Modality
    #: Gives `Digits`, or a table of `y`, `patient`, the attributes and any `text`, `path` or `split`.
    load: Callable[[Path], Any]
    #: Names the content, or raises `DataAbsent`. It never downloads.
    fingerprint: Callable[[Path], str]
    #: Where the modality is `features`: a vector for each row of the table.
    features: np.ndarray | None = None
    #: Y = 1, in words.
    label: str = "positive"
    #: For each attribute column, groups 0 and 1 in words.
    attributes: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    #: The columns that play A and S in the design `Shortcut`, and its training, validation and test rows.
    shortcut: tuple[str, str] | None = None
    sizes: tuple[int, int, int] | None = None
    #: Whether it has finer forms of those two columns, under names that end in `_granular`.
    granular: bool = False
    #: An attribute that the rows do not have. The design assigns it, and a ruler drawn on the image shows it.
    planted: str = ""
    #: The shares of patients in training, validation and test, where no split file decides.
    shares: tuple[float, float, float] = (0.8, 0.1, 0.1)

    #: The pretrained model, if not the modality's usual one, and the side of the images that it sees frozen.
    backbone: str = ""
    frozen_side: int = 224
    #: For a `Design.family`, the recipe by which to fine-tune, if not the modality's usual one.
    finetuning: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    #: The papers' name for this data set, or for the one that it stands in for.
    published: str | None = None
    stand_in: str = ""
    credit: str = ""
    licence: str = ""
    #: Whether the licence forbids a stored run to say which rows it scored.
    anonymous: bool = False
    #: The fingerprint of the copy behind the recorded runs, and how that copy differs from the publisher's.
    recorded_identity: str | None = None
    recorded_copy: str = ""

    @classmethod
    def of_rows(cls, name: str, rows: pd.DataFrame, *, identity: str, **fields: Any) -> Self:
        """A data set that is already in memory. `identity` must change with any row or input."""
        modality = "text" if "text" in rows else "image" if "path" in rows else "features"
        described: dict[str, Any] = {"name": name, "title": name, "modality": modality} | fields
        return cls(load=lambda folder: rows, fingerprint=lambda folder: identity, **described)

    def identity(self, folder: Path) -> str:
        """The fingerprint; with no data present, that of the recorded runs' copy."""
        if (self, folder) not in (known := _identities.get({})):
            try:
                known[self, folder] = self.fingerprint(folder)
            except DataAbsent as absent:
                if self.recorded_identity is None or isinstance(absent, DataIncomplete):
                    raise
                known[self, folder] = self.recorded_identity
        return known[self, folder]

    def is_present(self, folder: Path) -> bool:
        try:
            self.fingerprint(folder)
        except DataAbsent:
            return False
        return True
