"""The reader's own table, as workers see it: codes and inputs in a folder that lasts for one sweep."""

import re
import shutil
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import current_thread, main_thread
from uuid import uuid4

import numpy as np
import pandas as pd
from filelock import BaseFileLock, FileLock

from companion.datasets.designs import Own
from companion.datasets.sampling import SPLITS
from companion.errors import UserError
from companion.folders import cache_folder, writing_to_cache
from companion.streams import stream

#: The share of the training patients that each seed sets aside, where the table names no validation rows.
VALIDATION = 0.2
_PREFIX = "table-"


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
    """Yield a private folder from which `unstaged` reads these back, and then delete it.

    A lock beside it, which the system frees however this process ends, shows that it is in use.
    """
    folder = cache_folder() / f"{_PREFIX}{uuid4().hex}"
    with _deleted_on_signals(folder), ExitStack() as stack:
        with writing_to_cache(folder):
            stack.callback(_delete, folder)
            stack.enter_context(_lock(folder))
            folder.mkdir(0o700)
            table.to_parquet(folder / "rows.parquet", index=False)
            if features is not None:
                np.save(folder / "features.npy", features)
        yield folder


def clear_abandoned() -> None:
    """Delete what sweeps that were killed outright had staged."""
    for folder in cache_folder().glob(f"{_PREFIX}*/"):
        # Another sweep holds the lock, or another user owns it.
        with suppress(OSError):
            if _is_staged(folder):
                with _lock(folder):
                    shutil.rmtree(folder)
                _delete(folder)


def _is_staged(folder: Path) -> bool:
    """The cache may be a folder in which the reader keeps things of their own."""
    named = re.fullmatch(rf"{_PREFIX}(\w{{8}}|[0-9a-f]{{32}})", folder.name)
    return bool(named) and {file.name for file in folder.iterdir()} <= {"rows.parquet", "features.npy"}


def _lock(folder: Path) -> BaseFileLock:
    return FileLock(folder.with_suffix(".lock"), timeout=0, mode=0o600)


def _delete(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.with_suffix(".lock").unlink()


@contextmanager
def _deleted_on_signals(folder: Path) -> Iterator[None]:
    """A signal that would end the process at once first deletes `folder` and unwinds the block."""
    received = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        _delete(folder)
        raise SystemExit(128 + number)

    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # One that is ignored, as under nohup, or that the caller handles, is left as it is.
    taken = [
        n for n in endings if signal.getsignal(n) == signal.SIG_DFL and current_thread() is main_thread()
    ]
    for number in taken:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def unstaged(folder: Path) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The table (`split`, `patient`, `y`, attribute codes, any `path` or `text`) and any features."""
    if not (folder / "rows.parquet").is_file():
        raise UserError(
            f"A worker cannot see your table in {folder}. Point COMPANION_CACHE at a disk that all share."
        )
    file = folder / "features.npy"
    return pd.read_parquet(folder / "rows.parquet"), np.load(file, mmap_mode="r") if file.is_file() else None
