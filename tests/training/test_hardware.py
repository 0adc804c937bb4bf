"""Choosing a device, on mock machines."""

from types import SimpleNamespace

import pytest
import torch

from companion.errors import UserError
from companion.training import hardware

OLD, NEW = (3, 5), (9, 0)


@pytest.fixture
def start_worker(monkeypatch, tmp_path):
    """start_worker(uuid=capability, ...) acts as a new process that sees those GPUs. Earlier ones live on."""
    monkeypatch.delenv("COMPANION_DEVICE")
    monkeypatch.setenv("COMPANION_CACHE", str(tmp_path))
    monkeypatch.setattr(hardware, "_claims", [])
    real_ones = torch.ones

    def forget():
        hardware._works.cache_clear()
        hardware._claim_gpu.cache_clear()

    def start(virtual_mac=False, **gpus):
        def properties(gpu):
            uuid = list(gpus)[gpu if isinstance(gpu, int) else gpu.index]
            return SimpleNamespace(uuid=uuid, capability=gpus[uuid])

        def ones(*shape, device):
            if device.type == "mps" or (device.type == "cuda" and properties(device).capability == OLD):
                raise RuntimeError("no kernel image is available for execution on the device")
            return real_ones(*shape)

        forget()
        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: virtual_mac)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(gpus))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gpus))
        monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: properties(gpu).capability)
        return hardware.accelerators(), str(hardware.choose().device)

    yield start
    forget()
    for lock in hardware._claims:
        lock.release()


@pytest.mark.parametrize("kind, machine", [("cuda", {"a": OLD}), ("mps", {"virtual_mac": True})])
def test_a_device_that_cannot_compute_is_passed_over_unless_asked_for(
    start_worker, monkeypatch, kind, machine
):
    assert start_worker(**machine) == (0, "cpu")
    monkeypatch.setenv("COMPANION_DEVICE", kind)
    for ask in (hardware.accelerators, hardware.choose):
        with pytest.raises(UserError, match="COMPANION_DEVICE"):
            ask()


def test_workers_take_a_working_gpu_each_and_then_share(start_worker):
    first, second, third = (start_worker(a=OLD, b=NEW, c=NEW) for _ in range(3))
    assert (first, second) == ((2, "cuda:1"), (2, "cuda:2")) and third in (first, second)


def test_a_claim_follows_the_gpu_and_not_its_number(start_worker):
    assert start_worker(b=NEW) == (1, "cuda:0")
    assert start_worker(a=NEW, b=NEW, c=NEW) == (3, "cuda:0")
    assert start_worker(a=NEW, b=NEW, c=NEW) == (3, "cuda:2")
