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

LARGEST = 20_000_000  # bytes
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
    """Train what the named studies lack, and pack them into `book/recorded`, a file for each draw.

    Recorded runs that no study of the catalogue asks for any longer are dropped.
    """
    check_checkout()
    for name in studies:
        if name not in STUDIES:
            raise unknown("study", name, STUDIES)
    shipped, wanted = recorded(), {name: study() for name, study in RECORDED.items()}
    runs = shipped.find(spec for specs in wanted.values() for spec in specs)
    asked = [spec for name in studies for spec in wanted.get(name, [])]
    for run in collect(asked, data=data, store=store, **where):
        if run.error:
            raise UserError(f"{run.spec} failed ({run.error}), so nothing was recorded. Mend it first.")
        runs[run.spec.key] = run
    written = set(shipped.add([runs[key] for key in sorted(runs)]))
    for path in set(shipped.folder.glob("runs/*/*")) - written:
        path.unlink()

    for dataset in SHORTCUT_DATASETS if "every_grouping" in studies else ():
        table = every_grouping(dataset, data=data, store=store)
        for spec in templates(dataset, data=data):
            if shipped.table(spec.key) is None:
                shipped.add_table(spec.key, table.loc[table["seed"] == spec.data.seed, STORED_COLUMNS])

    if (size := sum(path.stat().st_size for path in shipped.folder.rglob("*.parquet"))) > LARGEST:
        raise UserError(
            f"The records take {size / 1e6:.1f} MB, over the limit of {LARGEST / 1e6:.0f}. Record fewer."
        )
    counts = [(name, len(specs), sum(spec.key in runs for spec in specs)) for name, specs in wanted.items()]
    return pd.DataFrame(counts, columns=["study", "runs", "recorded"])
