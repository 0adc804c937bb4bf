"""Where cohorts train: worker processes on this machine, or a Dask cluster."""

import os
import pickle
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Thread
from time import sleep
from typing import Any

from companion.console import notice
from companion.errors import UserError
from companion.folders import data_folder
from companion.plugins import packed
from companion.studies.spec import RunSpec

# A change in one of these replaces the waiting workers.
_PASSED_ON = ("COMPANION_CACHE", "COMPANION_DEVICE", "CUDA_VISIBLE_DEVICES")
_WORKER_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # large pages for large buffers; ignored elsewhere
    "TOKENIZERS_PARALLELISM": "false",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # loky would take the loading of torch for a leak
}
#: Dask gives a task up when four workers have died under it, which walltimes alone do to a long run.
SUBMISSIONS = 5
SECONDS_BEFORE_NOTICE = 10
_GONE = "The Dask scheduler was lost. Check it, then give the same command again: stored runs are kept."


def _work(job: str, specs: bytes, data: Path, threads: int) -> Any:
    """On a worker, call the function of `training.worker` that is named `job`."""
    from companion.training import worker

    # A cluster's worker may keep its data elsewhere than the machine that asks.
    folder = data if data.is_dir() else data_folder()
    return getattr(worker, job)(pickle.loads(specs), folder, threads or cores())


def count_accelerators() -> int:
    from companion.training import worker

    return worker.hardware.accelerators()


def _load_torch() -> None:
    import_module("companion.training.worker")


def cores() -> int:
    from loky import cpu_count

    return cpu_count(only_physical_cores=True)


@dataclass(frozen=True)
class Pool:
    #: Gives runs to a function of `training.worker`: `train` or `seconds`.
    submit: Callable[[str, list[RunSpec]], Future[Any]]
    slots: int  # cohorts that train at once
    accelerated: bool


def _end_with(parent: int) -> None:
    """A worker leaves Ctrl-C to its sweep, and must not train on if that was killed outright."""
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):  # Windows never changes the first
            sleep(0.5)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


@contextmanager
def local_pool(data: Path, workers: int | None, *, runs: int, asked: int, finetuning: bool) -> Iterator[Pool]:
    """One worker for each GPU, else for each core, to train `runs` out of the `asked` of a request.

    Fine-tuning, or a request too small to fill the cores, gives a worker several. That changes the
    rounding, so it must not depend on how many runs are still missing.
    """
    from loky import get_reusable_executor

    environment = _WORKER_ENVIRONMENT | {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    # Workers stay for a while, so that the next sweep does not wait for torch to load.
    executor = partial(
        get_reusable_executor, timeout=30, initializer=_end_with, initargs=(os.getpid(),), env=environment
    )
    slots = min(workers or (1 if finetuning else cores()), runs)
    try:
        probe = executor(slots).submit(count_accelerators)
        for _ in range(slots - 1):  # so that all load it at once
            executor(slots).submit(_load_torch)
        if gpus := probe.result():
            slots = min(workers or gpus, runs)
        threads = max(1, cores() // (workers or gpus or 1) if finetuning else min(4, cores() // asked))

        def submit(job: str, specs: list[RunSpec]) -> Future[Any]:
            return executor(slots).submit(_work, job, packed(specs), data, threads)

        yield Pool(submit, slots, gpus > 0)
    except BaseException:
        executor(slots).shutdown(kill_workers=True)
        raise


@contextmanager
def cluster_pool(address: str, data: Path) -> Iterator[Pool]:
    """An existing Dask cluster. Results come back over the network, so workers need no shared disk."""
    try:
        from distributed import Client
    except ImportError:
        raise UserError(
            "--scheduler needs Dask. Install this package with its extra: pip install '.[cluster]'."
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            f"No Dask scheduler answers at {address}. Check the address that it printed."
        ) from None
    with client:
        probe = _persistent(client, count_accelerators)
        if not wait([probe], SECONDS_BEFORE_NOTICE).done and not client.nthreads():
            notice(f"The cluster at {address} has no worker yet. Waiting for one.")
        gpus = probe.result()

        def submit(job: str, specs: list[RunSpec]) -> Future[Any]:
            threads = 0 if specs[0].recipe.mode == "finetune" else 1
            return _persistent(client, _work, job, packed(specs), data, threads)

        yield Pool(submit, max(1, len(client.nthreads())), gpus > 0)


def _persistent(client: Any, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Run `function` on a cluster, and submit it again if it is given up for the workers that it outlived."""
    from distributed import KilledWorker

    outcome: Future[Any] = Future()

    def submit(left: int) -> None:
        client.submit(function, *arguments, pure=False).add_done_callback(partial(settle, left - 1))

    def settle(left: int, task: Any) -> None:
        try:
            if isinstance(task.exception(), KilledWorker) and left:
                submit(left)
            else:
                outcome.set_result(task.result())
        except BaseException as failure:
            gone = isinstance(failure, CancelledError) or client.status != "running"
            outcome.set_exception(UserError(_GONE) if gone else failure)

    submit(SUBMISSIONS)
    return outcome
