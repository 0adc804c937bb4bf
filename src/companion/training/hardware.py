"""Choosing the device and the precision."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import psutil
import torch
from filelock import FileLock

from companion.console import notice
from companion.errors import UserError
from companion.folders import cache_folder

_claims: list[FileLock] = []  # held until the process ends


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    def memory(self) -> int:
        """The device's whole memory in bytes. What is free would make a run depend on its neighbours."""
        if self.device.type == "cuda":
            return torch.cuda.get_device_properties(self.device).total_memory
        if self.device.type == "mps":
            return torch.mps.recommended_max_memory()
        return psutil.virtual_memory().total

    def describe(self) -> dict[str, str]:
        on_cuda = self.device.type == "cuda"
        name = torch.cuda.get_device_name(self.device) if on_cuda else _cpu().get("cpu_name", "")
        return {
            "hardware": f"{self.device.type}: {name}",
            "precision": str(self.dtype).removeprefix("torch."),
        }


def _cpu() -> dict:
    return dict(torch.cpu.get_capabilities())


def _kinds() -> list[str]:
    """The kinds of device to try, in order: COMPANION_DEVICE if it is set, else all that torch reports."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    wanted = os.environ.get("COMPANION_DEVICE") or None
    return [kind for kind in available if available[kind] and wanted in (None, kind)]


@cache
def _works(device: torch.device) -> bool:
    """torch also reports a GPU that is too old for its build, and that of a virtual Mac."""
    try:
        ones = torch.ones(2, 2, device=device)
        return (ones @ ones).sum().item() == 8
    except (RuntimeError, torch.cuda.DeferredCudaCallError):
        return False


def _unusable() -> UserError:
    return UserError(
        f"COMPANION_DEVICE is {os.environ.get('COMPANION_DEVICE')!r}, but torch cannot compute on such a "
        "device here. Use cpu, or cuda or mps with a build of torch that supports your GPU."
    )


def _working_gpus() -> int:
    """One that works speaks for its generation, since each trial takes memory on that GPU."""
    generations = defaultdict(list)
    for index in range(torch.cuda.device_count()):
        generations[torch.cuda.get_device_capability(index)].append(torch.device("cuda", index))
    return sum(len(alike) for alike in generations.values() if any(map(_works, alike)))


def accelerators() -> int:
    """How many GPUs can train here. It claims none."""
    for kind in _kinds():
        if kind == "cpu":
            return 0
        if count := _working_gpus() if kind == "cuda" else int(_works(torch.device(kind))):
            return count
        if not os.environ.get("COMPANION_DEVICE"):
            notice(f"This build of torch cannot compute on the {kind.upper()} device, so the CPU trains.")
    raise _unusable()


@cache
def _claim_gpu() -> torch.device | None:
    """The first working GPU that no other worker holds, else a shared one.

    A lock names the UUID, since each job on a cluster's node sees its own GPU as number 0.
    """
    gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    for gpu in gpus:
        uuid = torch.cuda.get_device_properties(gpu).uuid
        lock = FileLock(cache_folder() / f"gpu-{uuid}.lock", thread_local=False)
        with suppress(OSError, NotImplementedError):  # it is held, or this disk has no locks
            lock.acquire(blocking=False)
            if _works(gpu):
                _claims.append(lock)
                return gpu
            lock.release()
    first = os.getpid() % len(gpus)
    return next(filter(_works, gpus[first:] + gpus[:first]), None)


def choose(precision: str = "auto") -> Hardware:
    """The first device that works, with bfloat16 if it has instructions for that."""
    for kind in _kinds():
        device = _claim_gpu() if kind == "cuda" else torch.device(kind)
        if device is not None and _works(device):
            brief = precision == "auto" and _has_bfloat16(device)
            return Hardware(device, torch.bfloat16 if brief else torch.float32)
    raise _unusable()


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and any(_cpu().get(flag) for flag in ("avx512_bf16", "amx_bf16"))
