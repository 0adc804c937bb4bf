"""The reader's own table, as workers see it: codes and inputs in a folder that lasts for one sweep."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from companion.datasets.designs import Own
from companion.datasets.sampling import SPLITS
from companion.errors import UserError
from companion.folders import cache_folder
from companion.streams import stream

#: The share of the training patients that each seed sets aside, where the table names no validation rows.
VALIDATION = 0.2


def hold_out(rows: pd.DataFrame, share: float, rng: np.random.Generator) -> np.ndarray:
    """Mark the rows of a random `share` of the patients, with the same mix of labels as the rest.

    >>> rows = pd.DataFrame({"patient": np.arange(40) // 2, "y": [0] * 30 + [1] * 10})
    >>> rows["y"][hold_out(rows, 0.2, np.random.default_rng(0))].tolist()
    [0, 0, 0, 0, 0, 0, 1, 1]
    """
    patient = pd.factorize(rows["patient"])[0]
    positives = np.bincount(patient, rows["y"]) / np.bincount(patient)
    order = np.lexsort([rng.random(len(positives)), positives])
    held = np.empty(len(order), dtype=bool)
    held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 1e-9)) > 0
    return held[patient]


def seeded_rows(table: pd.DataFrame, design: Own, seed: int) -> pd.DataFrame:
    """One seed's training, validation and test rows, in that order. All seeds share the test rows."""
    rows = table.assign(row=np.arange(len(table)))
    if not (rows["split"] == "val").any():
        pool = rows[rows["split"] == "train"]
        rows.loc[pool.index[hold_out(pool, VALIDATION, stream(seed, "rows"))], "split"] = "val"
    if design.attribute:
        rows["y"] = rows[design.attribute].isin(design.levels).astype(np.int8)
    order = np.argsort(rows["split"].map(SPLITS.index).to_numpy(), kind="stable")
    return rows.iloc[order].reset_index(drop=True)


@contextmanager
def staged(table: pd.DataFrame, features: np.ndarray | None) -> Iterator[Path]:
    """Yield a private folder from which `unstaged` reads these back, and then delete it."""
    with ExitStack() as stack:
        try:
            cache_folder().mkdir(parents=True, exist_ok=True)
            temporary = TemporaryDirectory(prefix="table-", dir=cache_folder(), ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(temporary))
            table.to_parquet(folder / "rows.parquet", index=False)
            if features is not None:
                np.save(folder / "features.npy", features)
        except OSError as failure:
            raise UserError(
                f"Cannot write to {cache_folder()}: {failure.strerror}. Point COMPANION_CACHE elsewhere."
            ) from None
        yield folder


def unstaged(folder: Path) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The table (`split`, `patient`, `y`, attribute codes, any `path` or `text`) and any features."""
    if not (folder / "rows.parquet").is_file():
        raise UserError(
            f"A worker cannot see your table in {folder}. Point COMPANION_CACHE at a disk that all share."
        )
    file = folder / "features.npy"
    return pd.read_parquet(folder / "rows.parquet"), np.load(file, mmap_mode="r") if file.is_file() else None
