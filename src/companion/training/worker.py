"""What a worker process does, on this machine or on a cluster. Studies reach torch only through this."""

import ctypes
import platform
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from time import monotonic
from traceback import format_exc
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from companion.datasets.draws import draw
from companion.errors import UserError
from companion.files import discard
from companion.folders import cache_folder
from companion.plugins import PluginError
from companion.settings import digest
from companion.training import forecast, hardware
from companion.training.cohort import Cohort
from companion.training.exporting import exported
from companion.training.loop import CHECKPOINT_FORMAT

if TYPE_CHECKING:
    from companion.studies.spec import RunSpec

#: The fields of a `Run`, but for its specification, which may hold a whole table.
Outcome = dict[str, Any]

_one_at_a_time = Lock()  # torch's generator and thread count belong to the whole process


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from handing each step's buffers back to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 2**30)


@cache
def _commit() -> str:
    checkout = Path(__file__).resolve().parents[3]
    if (checkout / ".git").exists():
        with suppress(OSError):
            asked = subprocess.run(
                ["git", "rev-parse", "--short=12", "HEAD"], cwd=checkout, capture_output=True, text=True
            )
            return asked.stdout.strip()
    return ""


def checkpoint_of(specs: list["RunSpec"]) -> Path:
    return cache_folder() / "checkpoints" / f"{digest([CHECKPOINT_FORMAT, *(spec.key for spec in specs)])}.pt"


def seconds(specs: list["RunSpec"], data: Path, threads: int) -> float:
    """The time that this worker would need for `specs`."""
    with _one_at_a_time:
        torch.set_num_threads(threads)
        return forecast.seconds([(spec.data, spec.recipe) for spec in specs], data)


def train(specs: list["RunSpec"], data: Path, threads: int = 1) -> list[Outcome]:
    """Train runs that share a draw and a recipe. One that diverges or raises comes back as failed."""
    try:
        with _one_at_a_time:
            return _train(specs, data, threads)
    except UserError:
        raise
    except Exception as failure:
        if any(spec.runs_readers_code for spec in specs):
            raise PluginError(f"Training your code failed.\n{format_exc()}") from None
        if isinstance(failure, OSError):
            again = "Mend that, then give the same command again."
            raise UserError(f"Training stopped: {failure}. {again}") from None
        reason = f"{type(failure).__name__}: {failure}".partition("\n")[0]
    if len(specs) == 1:
        return [{"origin": "failed", "error": reason}]
    half = len(specs) // 2
    return train(specs[:half], data, threads) + train(specs[half:], data, threads)


def _train(specs: list["RunSpec"], data: Path, threads: int) -> list[Outcome]:
    _keep_freed_memory()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    drawn, recipe = draw(specs[0].data, data), specs[0].recipe
    machine, checkpoint = hardware.choose(recipe.precision), checkpoint_of(specs)
    # A linear head on frozen features has no representation of its own to probe.
    probe = drawn.spec.design.probed and (recipe.mode != "frozen" or recipe.hidden > 0)
    cohort, start = Cohort(drawn, recipe, machine), monotonic()
    resumed = checkpoint.exists()
    results = cohort.train(specs, probe=probe, checkpoint=checkpoint)
    each = round((monotonic() - start) / len(specs), 3)
    discard(checkpoint)
    epochs = [result.details["epochs_run"] for result in results]
    if not resumed:
        forecast.remember(drawn, recipe, machine, epochs=epochs, taken=monotonic() - start)

    rows, runs = drawn.held_out(), list[Outcome]()
    provenance = machine.describe() | {"commit": _commit(), "torch": str(torch.__version__), "seconds": each}
    for spec, result in zip(specs, results, strict=True):
        if result.scores is None:
            error = f"diverged: the loss was not finite in epoch {result.details['epochs_run']}"
            runs.append({"origin": "failed", "error": error})
        else:
            files, scores = dict[str, bytes](), result.scores
            if spec.exported and result.home:
                files, scores = exported(*result.home, scores)
            # Rounded as the store will round them, so that a run reads the same now and later.
            scores = scores.clip(-6e4, 6e4).astype(np.float16)
            runs.append(
                {"rows": rows, "scores": scores, "details": result.details | provenance, "files": files}
            )
    return runs
