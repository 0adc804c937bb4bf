"""Chapters ask for runs, and the stores answer. What they lack is trained."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path

from companion.console import duration, notice, progress
from companion.errors import UserError
from companion.folders import data_folder, store_folder
from companion.studies import estimates
from companion.studies.pools import Pool, cluster_pool, cores, local_pool
from companion.studies.spec import Run, RunSpec
from companion.studies.store import Store, recorded

#: The most runs in a cohort. More share more work; fewer are stored sooner.
_COHORT = {"scratch": 8, "frozen": 1024, "finetune": 1}
_CNNS_ON_A_GPU = 64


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
    runs = known(specs, store=store, retrain=retrain)
    if missing := [spec for spec in specs if spec.key not in runs]:
        writable = Store(store_folder(store))
        writable.check_writable()
        for finished in train(missing, data=data, scheduler=scheduler, workers=workers, asked=len(specs)):
            writable.add(finished)
            runs |= {run.spec.key: run for run in finished}
    return [runs[spec.key] for spec in specs]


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
    from companion.datasets.draws import draw

    if workers is not None and (workers < 1 or scheduler):
        raise UserError(
            "workers counts processes on this machine. Give 1 or more, and none with a scheduler."
        )
    specs = list({spec.key: spec for spec in specs}.values())
    folder, asked = data_folder(data), asked or len(specs)
    if not scheduler:  # so that absent or insufficient data is refused before any run starts
        for first in {(spec.data.dataset, spec.data.design): spec.data for spec in reversed(specs)}.values():
            draw(first, folder)
    for finetuning in (False, True):
        if not (part := [spec for spec in specs if (spec.recipe.mode == "finetune") == finetuning]):
            continue
        with (
            cluster_pool(scheduler, folder)
            if scheduler
            else local_pool(folder, workers, runs=len(part), asked=asked, finetuning=finetuning)
        ) as pool:
            yield from _drain(pool, cohorts(part, pool), all_at_once=bool(scheduler))


def forecast(specs: Sequence[RunSpec], workers: int | None = None) -> float:
    """Seconds that training `specs` should take on this machine."""
    return estimates.seconds(specs, workers or cores())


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
    specs = [spec for cohort in waiting for spec in cohort]
    time = duration(estimates.seconds(specs, pool.slots))
    notice(f"Training {len(specs):,} run{'s' * (len(specs) > 1)}, which should take about {time}.")
    running: dict[Future[list[Run]], list[RunSpec]] = {}
    retried: set[str] = set()
    with progress("Training", len(specs), at_once=sum(map(len, waiting[: pool.slots]))) as advance:
        while waiting or running:
            while waiting and (all_at_once or len(running) < pool.slots):
                cohort = waiting.pop(0)
                running[pool.submit(cohort)] = cohort
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                cohort, failure = running.pop(future), future.exception()
                if isinstance(failure, UserError):
                    raise UserError(str(failure))
                if failure and cohort[0].key not in retried:  # perhaps it died with another's worker
                    retried.add(cohort[0].key)
                    waiting.append(cohort)
                    continue
                yield (runs := _outcome(future, cohort))
                advance(len(runs))


def _outcome(future: Future[list[Run]], cohort: list[RunSpec]) -> list[Run]:
    if failure := future.exception():
        error = f"its worker died twice, perhaps for lack of memory ({type(failure).__name__})"
        runs = [Run(spec, origin="failed", error=error) for spec in cohort]
    else:
        runs = future.result()
    for run in runs:
        if run.error:
            notice(f"Failed: {run.spec}: {run.error}")
    if not runs[0].error:
        estimates.remember(runs[0])
    return runs
