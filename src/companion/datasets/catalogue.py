"""Every data set by name. To add one, write its file in `sources`, and list that here."""

from pathlib import Path

import pandas as pd

from companion.datasets.dataset import Dataset
from companion.datasets.sources import (
    celeba,
    chexpert,
    civil_comments,
    fitzpatrick17k,
    ham10000,
    mimic_cxr,
    mnist,
    nih_cxr14,
    papila,
)
from companion.errors import UserError, unknown
from companion.plugins import resolved

_SOURCES = (mnist, chexpert, celeba, civil_comments, ham10000, papila, fitzpatrick17k, mimic_cxr, nih_cxr14)
DATASETS: dict[str, Dataset] = {entry.name: entry for source in _SOURCES for entry in source.DATASETS}


def dataset(given: str | Dataset) -> Dataset:
    """A data set by its name, in any letter case, or one's own: itself, or as `module:Name`.

    >>> dataset("HAM10000").shortcut
    ('age', 'sex')
    """
    if isinstance(found := resolved(given), str):
        if found.casefold() not in DATASETS:
            raise unknown("data set", found, DATASETS)
        return DATASETS[found.casefold()]
    if not isinstance(found, Dataset):
        raise UserError(f"{given!r:.80} is not a data set. Make one with companion.table_dataset.")
    if DATASETS.get(found.name.casefold(), found) is not found:
        raise UserError(f"The book has a data set called {found.name!r}. Give yours another name.")
    return found


def load(name: str, folder: str | Path) -> pd.DataFrame:
    """The table of an image or text data set in the data folder: one row an example, sorted by `id`.

    Its columns are `id`, `y`, `patient`, the attributes (missing where unknown), either `text` or `path`
    and `member`, and `split` where the primer's split files are present.
    """
    entry = dataset(name)
    if entry.modality == "digits":
        raise UserError(f"{entry.title} is coloured anew for each seed, so it has no table to load.")
    return entry.load(Path(folder))
