"""Writing the runs and summary tables that ship with the book."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from companion.datasets.dataset import identified_once
from companion.errors import UserError, unknown
from companion.folders import book_root
from companion.papers import walkthrough
from companion.papers.beyond import methods_studies, prediction
from companion.papers.expansion import Study
from companion.papers.primer import studies as primer
from companion.papers.subgroups import studies as subgroups
from companion.papers.subgroups.every_grouping import STORED_COLUMNS, every_grouping, templates
from companion.studies import briefs, quick_plan
from companion.studies.results import tabulate
from companion.studies.scheduler import collect
from companion.studies.spec import Run, RunSpec
from companion.studies.store import recorded

LARGEST = 25_000_000  # bytes


def _largest_quick_plan(**settings: Any) -> list[RunSpec]:
    """Figure 2 under the quick plan, so that a reader's own method has runs beside it at no cost."""
    largest = quick_plan.settings(lambda *_, **__: [], {}, {})
    studies = subgroups.shortcut, subgroups.ceiling
    return [spec for study in studies for spec in study(quick_plan.DATASET, **largest | settings)]


def _every_grouping(
    *, data: str | Path | None, store: str | Path | None, **_: Any
) -> dict[str, pd.DataFrame]:
    tables = {}
    for dataset in subgroups.SHORTCUT_DATASETS:
        table = every_grouping(dataset, data=data, store=store)
        for spec in templates(dataset, data=data):
            tables[spec.key] = table.loc[table["seed"] == spec.data.seed, STORED_COLUMNS]
    return tables


#: The studies whose runs `companion record` writes, by name.
RECORDED: dict[str, Study] = {**subgroups.RECORDED, "quick_plan": _largest_quick_plan, **primer.RECORDED}
#: Those of which it writes the metrics, and no scores.
BRIEF: dict[str, Study] = subgroups.BRIEF | primer.BRIEF | prediction.BRIEF | methods_studies.BRIEF
#: Those of which it writes only summary tables. Each gives them by key.
SUMMARISED: dict[str, Callable[..., dict[str, pd.DataFrame]]] = {
    "every_grouping": _every_grouping,
    "your_data": walkthrough.summaries,
    **prediction.SUMMARISED,
}
STUDIES = tuple(RECORDED | BRIEF | SUMMARISED)


@identified_once()
def record(
    studies: Sequence[str] = STUDIES,
    *,
    data: str | Path | None = None,
    store: str | Path | None = None,
    **where: Any,
) -> pd.DataFrame:
    """Train what the named studies lack, and add them to `book/recorded`, packed in a file for each draw.

    Recording all the studies also drops whatever none of them asks for.
    """
    if not (book_root() / "pyproject.toml").is_file():
        raise UserError(
            "Recording writes into the book's sources. Run it from a checkout, not an installed wheel."
        )
    for name in studies:
        if name not in STUDIES:
            raise unknown("study", name, STUDIES)
    shipped, where, afresh = recorded(), where | {"data": data, "store": store}, set(studies) == set(STUDIES)
    wanted = {name: study(data=data) for name, study in (RECORDED | BRIEF).items() if name in studies}
    runs = {} if afresh else shipped.find(shipped.specs())
    runs |= _sound(collect([s for name in wanted.keys() & RECORDED for s in wanted[name]], **where))
    summaries = {name: SUMMARISED[name](**where) for name in studies if name in SUMMARISED}
    tables = {key: table for of_study in summaries.values() for key, table in of_study.items()}
    specs = [spec for name in wanted.keys() & BRIEF for spec in wanted[name] if spec.key not in runs]
    # Runs with scores get a row too, which spares `claims` their metrics.
    if brief := [*runs.values(), *_sound(briefs.collect_in_brief(specs, **where)).values()]:
        parts = [briefs.in_brief(tabulate(brief), brief), None if afresh else shipped.table(briefs.TABLE)]
        tables[briefs.TABLE] = pd.concat(parts).drop_duplicates("key")

    before = set(shipped.folder.glob("*/*/*.parquet"))
    after = set() if afresh else {p for p in before if p.match("tables/*/*") and p.parent.name not in tables}
    after |= {shipped.add_table(key, table) for key, table in tables.items()}
    after |= set(shipped.add([runs[key] for key in sorted(runs)]))
    size = sum(path.stat().st_size for path in after)
    for path in before - after if size <= LARGEST else after - before:
        path.unlink()
    if size > LARGEST:
        raise UserError(f"The records would take {size / 1e6:.1f} MB of {LARGEST / 1e6:.0f}. Record fewer.")
    counts = [(name, len(specs)) for name, specs in wanted.items()]
    counts += [(f"{name} (tables)", len(of_study)) for name, of_study in summaries.items()]
    return pd.DataFrame(counts, columns=["study", "runs"])


def _sound(runs: list[Run]) -> dict[str, Run]:
    for run in (run for run in runs if run.error):
        raise UserError(f"{run.spec} failed ({run.error}), so nothing was recorded. Mend it first.")
    return {run.spec.key: run for run in runs}
