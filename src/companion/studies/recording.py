"""Writing the runs that ship with the book."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from companion.errors import UserError, unknown
from companion.folders import book_root
from companion.studies.catalogue import RECORDED, SHORTCUT_DATASETS
from companion.studies.every_grouping import STORED_COLUMNS, every_grouping, templates
from companion.studies.scheduler import collect
from companion.studies.store import recorded

LARGEST = 25_000_000  # bytes
STUDIES = (*RECORDED, "every_grouping")


def check_checkout() -> None:
    if not (book_root() / "pyproject.toml").is_file():
        raise UserError(
            "Recording writes into the book's sources. Run it from a checkout, not an installed wheel."
        )


def record(
    studies: Sequence[str] = STUDIES,
    *,
    data: str | Path | None = None,
    store: str | Path | None = None,
    **where: Any,
) -> pd.DataFrame:
    """Train what the named studies lack, and add them to `book/recorded`, packed in a file for each draw."""
    check_checkout()
    for name in studies:
        if name not in STUDIES:
            raise unknown("study", name, STUDIES)
    shipped = recorded()
    wanted = {name: RECORDED[name](data=data) for name in studies if name in RECORDED}
    runs = shipped.find(shipped.specs())
    for run in collect(
        [spec for specs in wanted.values() for spec in specs], data=data, store=store, **where
    ):
        if run.error:
            raise UserError(f"{run.spec} failed ({run.error}), so nothing was recorded. Mend it first.")
        runs[run.spec.key] = run

    for dataset in SHORTCUT_DATASETS if "every_grouping" in studies else ():
        table = every_grouping(dataset, data=data, store=store)
        for spec in templates(dataset, data=data):
            if shipped.table(spec.key) is None:
                shipped.add_table(spec.key, table.loc[table["seed"] == spec.data.seed, STORED_COLUMNS])

    before = set(shipped.folder.glob("runs/*/*.parquet"))
    packed = set(shipped.add([runs[key] for key in sorted(runs)]))
    size = sum(path.stat().st_size for path in (*packed, *shipped.folder.glob("tables/*/*.parquet")))
    for path in before - packed if size <= LARGEST else packed - before:
        path.unlink()
    if size > LARGEST:
        raise UserError(f"The records would take {size / 1e6:.1f} MB of {LARGEST / 1e6:.0f}. Record fewer.")
    return pd.DataFrame([(name, len(specs)) for name, specs in wanted.items()], columns=["study", "runs"])
