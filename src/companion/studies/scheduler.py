"""Chapters ask for runs, and the stores answer. What they lack is trained."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from companion.console import duration, notice, progress
from companion.datasets.draws import draw
from companion.errors import UserError
from companion.folders import data_folder, store_folder
from companion.plugins import PluginError
from companion.settings import digest
from companion.studies.pools import Pool, cluster_pool, local_pool
from companion.studies.spec import Run, RunSpec
from companion.studies.store import Store, recorded

#: The most runs in a cohort. More share more work; fewer are stored sooner.
_COHORT = {"scratch": 8, "frozen": 1024, "finetune": 1}
_CNNS_ON_A_GPU = 64
_START_UP = 4  # seconds


class DryRun(Exception):
    """Raised in place of training under COMPANION_DRY_RUN=1. Its text is `forecast`'s answer, as JSON."""


def uses_recorded(retrain: bool) -> bool:
    return not retrain and os.environ.get("COMPANION_RETRAIN") != "1"


def known(
    specs: Sequence[RunSpec], *, store: str | Path | None = None, retrain: bool = False
) -> dict[str, Run]:
    """The runs that need no training, by key. `retrain`, or COMPANION_RETRAIN=1, ignores recorded ones."""
    found = recorded().find(specs) if uses_recorded(retrain) else {}
    return found | Store(store_folder(store)).find(spec for spec in specs if spec.key not in found)


def collect(
    specs: Sequence[RunSpec],
    *,
    data: str | Path | None = None,
    store: str | Path | None = None,
    retrain: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
) -> list[Run]:
    """The run for each specification, in order. Missing ones are trained, and stored as they finish."""
    check_workers(workers, scheduler)
    runs = known(specs, store=store, retrain=retrain)
    if any(spec.key not in runs for spec in specs):
        writable = Store(store_folder(store))
        writable.check_writable()
        with _turn():
            runs |= writable.find(spec for spec in specs if spec.key not in runs)  # stored while we waited
            missing = [spec for spec in specs if spec.key not in runs]
            for finished in train(missing, data=data, scheduler=scheduler, workers=workers, asked=len(specs)):
                writable.add(finished)
                runs |= {run.spec.key: run for run in finished}
    return [runs[spec.key] for spec in specs]


def _turn() -> AbstractContextManager:
    """The chapters of one build train in turn, since each fills the cores and many want the same runs."""
    if not (lock := os.environ.get("COMPANION_TRAINING_LOCK")):
        return nullcontext()
    from filelock import FileLock

    return FileLock(lock)


def check_workers(workers: int | None, scheduler: str | None) -> None:
    if workers is not None and (workers < 1 or scheduler):
        raise UserError(
            "workers counts processes on this machine. Give 1 or more, and none with a scheduler."
        )


def train(
    specs: Sequence[RunSpec],
    *,
    data: str | Path | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    asked: int | None = None,
) -> Iterator[list[Run]]:
    """Train `specs` whether or not a store has them, and yield each cohort's runs as it ends.

    `asked` is the size of the whole request, where `specs` are only the runs that it lacks.
    """
    if os.environ.get("COMPANION_DRY_RUN") == "1":
        raise DryRun(json.dumps(forecast(specs, data=data, scheduler=scheduler, workers=workers)))
    for part, opening in _pools(specs, data, scheduler, workers, asked):
        with opening as pool:
            time = duration(sum(_seconds(pool, part).values()))
            notice(f"Training {len(part):,} run{'s' * (len(part) > 1)}, which should take about {time}.")
            yield from _drain(pool, cohorts(part, pool), all_at_once=bool(scheduler))


def forecast(specs: Sequence[RunSpec], **where: Any) -> dict[str, float]:
    """Each run's share, by key, of the seconds that `train` should take. It refuses what `train` would."""
    seconds: dict[str, float] = {}
    for part, opening in _pools(specs, **where):
        with opening as pool:
            seconds |= _seconds(pool, part)
    return seconds


def cost(
    specs: Sequence[RunSpec], *, store: str | Path | None = None, retrain: bool = False, **where: Any
) -> pd.DataFrame:
    """A dry run of `collect`, as one row: the `runs`, those `missing`, and the `seconds` they should take."""
    found = known(specs, store=store, retrain=retrain)
    if missing := [spec for spec in specs if spec.key not in found]:
        Store(store_folder(store)).check_writable()
    seconds = round(sum(forecast(missing, **where).values()))
    return pd.DataFrame([{"runs": len(specs), "missing": len(missing), "seconds": seconds}])


def _pools(
    specs: Sequence[RunSpec],
    data: str | Path | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    asked: int | None = None,
) -> Iterator[tuple[list[RunSpec], AbstractContextManager[Pool]]]:
    """Check all that can be checked, then give a pool for the runs that fine-tune and one for the rest."""
    if not scheduler and workers is None:  # the options of `run` and `build`, in a chapter's kernel
        scheduler = os.environ.get("COMPANION_SCHEDULER")
        workers = int(os.environ.get("COMPANION_WORKERS", 0)) or None
    check_workers(workers, scheduler)
    specs, folder = list({spec.key: spec for spec in specs}.values()), data_folder(data)
    designs = {(s.data.dataset, digest(s.data.design.described())): s for s in reversed(specs)}
    for first in (spec.data for spec in designs.values()):
        if not scheduler or first.source.is_present(folder):  # a cluster's workers may alone hold the data
            draw(first, folder)
    if specs and not scheduler and not find_spec("torch"):
        raise UserError(
            "This needs new training, and torch is not installed. Install companion with all its "
            "dependencies, by `pip install .` in its checkout, or keep to the recorded settings."
        )
    for tuning in (False, True):
        if part := [spec for spec in specs if (spec.recipe.mode == "finetune") == tuning]:
            here = local_pool(folder, workers, runs=len(part), asked=asked or len(specs), finetuning=tuning)
            yield part, cluster_pool(scheduler, folder) if scheduler else here


def _seconds(pool: Pool, specs: list[RunSpec]) -> dict[str, float]:
    alone = pool.submit("seconds", specs).result()
    total = _START_UP + alone / min(pool.slots, len(cohorts(specs, pool)))
    return dict.fromkeys((spec.key for spec in specs), total / len(specs))


def cohorts(specs: Sequence[RunSpec], pool: Pool) -> list[list[RunSpec]]:
    """Runs that share a draw and a recipe train together, in cohorts small enough to fill the pool."""
    alike = defaultdict(list)
    for spec in specs:
        alike[spec.data.key, spec.recipe].append(spec)
    result = []
    for members in alike.values():
        mode = members[0].recipe.mode
        most = _COHORT[mode]
        if mode == "scratch":
            most = min(_CNNS_ON_A_GPU if pool.accelerated else most, -(-len(specs) // pool.slots))
        count = -(-len(members) // most)
        result += [members[len(members) * i // count : len(members) * (i + 1) // count] for i in range(count)]
    return result


def _drain(pool: Pool, waiting: list[list[RunSpec]], *, all_at_once: bool) -> Iterator[list[Run]]:
    total = sum(map(len, waiting))
    running: dict[Future, list[RunSpec]] = {}
    retried: set[str] = set()
    with progress("Training", total, at_once=sum(map(len, waiting[: pool.slots]))) as advance:
        while waiting or running:
            while waiting and (all_at_once or len(running) < pool.slots):
                cohort = waiting.pop(0)
                running[pool.submit("train", cohort)] = cohort
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                cohort, failure = running.pop(future), future.exception()
                if isinstance(failure, UserError | PluginError):
                    raise (UserError if isinstance(failure, UserError) else PluginError)(str(failure))
                if not failure:
                    runs = [Run(spec, **found) for spec, found in zip(cohort, future.result(), strict=True)]
                elif cohort[0].key in retried:
                    error = f"its worker died twice, perhaps for lack of memory ({type(failure).__name__})"
                    runs = [Run(spec, origin="failed", error=error) for spec in cohort]
                else:  # perhaps it died with another's worker
                    retried.add(cohort[0].key)
                    waiting.append(cohort)
                    continue
                for run in runs:
                    if run.error:
                        notice(f"Failed: {run.spec}: {run.error}")
                yield runs
                advance(len(runs))
