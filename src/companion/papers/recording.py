"""Writing the runs that ship with the book."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from companion.errors import UserError, unknown
from companion.folders import book_root
from companion.papers.primer import studies as primer
from companion.papers.subgroups import studies as subgroups
from companion.papers.subgroups.every_grouping import STORED_COLUMNS, every_grouping, templates
from companion.studies.scheduler import collect
from companion.studies.spec import RunSpec
from companion.studies.store import recorded

Study = Callable[..., list[RunSpec]]


def _on_each(study: Study, places: Sequence[tuple[str, ...]], dials: Sequence[float] = ()) -> Study:
    def everywhere(**settings: Any) -> list[RunSpec]:
        parts = [study(dial=dial, **settings) for dial in dials] + [study(*at, **settings) for at in places]
        return [spec for part in parts for spec in part]

    return everywhere


_DATASETS = [(name,) for name in subgroups.SHORTCUT_DATASETS]
#: What `companion record` writes, by name.
RECORDED: dict[str, Study] = {
    "groupings": _on_each(subgroups.shortcut, _DATASETS),
    "last_epochs": subgroups.last_epochs,
    "spot_checks": subgroups.spot_checks,
    "granular": subgroups.granular,
    "model_based": _on_each(subgroups.model_based, _DATASETS),
    "jtt": _on_each(subgroups.jtt, _DATASETS),
    "weaker": _on_each(subgroups.weaker, _DATASETS),
    "full_size": subgroups.full_size,
    "schedules": subgroups.schedules,
    "partition_sample": subgroups.partition_sample,
    "separability": _on_each(primer.separability, primer.PAIRS, primer.DIAL),
    "finetuned_separability": _on_each(primer.finetuned_separability, primer.PAIRS[:2]),
    "underdiagnosis": _on_each(primer.underdiagnosis, primer.PAIRS, primer.DIAL),
    "fair_representations": _on_each(primer.fair_representations, primer.PAIRS, primer.DIAL),
}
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

    for dataset in subgroups.SHORTCUT_DATASETS if "every_grouping" in studies else ():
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
