"""Choosing the device and the precision."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from socket import gethostname

import psutil
import torch
from filelock import FileLock, Timeout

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


def device_type() -> str:
    """COMPANION_DEVICE if it is set, else CUDA, MPS or the CPU, whichever is there first."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [name for name, present in available.items() if present]
    wanted = os.environ.get("COMPANION_DEVICE") or usable[0]
    if wanted not in usable:
        raise UserError(
            f"COMPANION_DEVICE is {wanted!r}, which this machine lacks. Use {' or '.join(usable)}."
        )
    return wanted


def accelerators() -> int:
    return {"cuda": torch.cuda.device_count(), "mps": 1, "cpu": 0}[device_type()]


@cache
def claim_gpu(count: int) -> int:
    """The first of `count` GPUs that no other worker on this machine holds, or a shared one."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    for index in range(count):
        lock = FileLock(cache_folder() / f"gpu-{gethostname()}-{index}.lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            _claims.append(lock)
            return index
    return os.getpid() % count


def choose(precision: str = "auto") -> Hardware:
    kind = device_type()
    if kind == "cuda":
        device = torch.device(kind, claim_gpu(accelerators()))
        has_bfloat16 = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        device = torch.device(kind)
        has_bfloat16 = kind == "cpu" and any(_cpu().get(flag) for flag in ("avx512_bf16", "amx_bf16"))
    return Hardware(device, torch.bfloat16 if has_bfloat16 and precision == "auto" else torch.float32)
