"""No test, and no doctest, reads or writes the user's own data folder, store or cache."""

import os
from tempfile import TemporaryDirectory

import pytest


def pytest_configure(config):
    scratch, patch = TemporaryDirectory(prefix="companion-", ignore_cleanup_errors=True), pytest.MonkeyPatch()
    config.add_cleanup(scratch.cleanup)
    config.add_cleanup(patch.undo)
    for name in ("DATA", "STORE", "CACHE"):
        patch.setenv(f"COMPANION_{name}", f"{scratch.name}{os.sep}{name.lower()}")
    # Only a CPU repeats a run exactly. A test of CUDA names its device itself.
    patch.setenv("COMPANION_DEVICE", "cpu")
    for name in ("BOOK", "EXECUTING", "RETRAIN"):
        patch.delenv(f"COMPANION_{name}", raising=False)


@pytest.fixture(autouse=True)
def _own_store(tmp_path_factory, monkeypatch):
    """Each test starts with an empty store, so none depends on what another trained."""
    monkeypatch.setenv("COMPANION_STORE", str(tmp_path_factory.mktemp("store")))


@pytest.fixture(scope="session")
def tiny_resnet(tmp_path_factory):
    """The folder of a small untrained timm model, to use as a backbone with no download."""
    import timm
    import torch
    from timm.models._hub import save_for_hf

    folder = tmp_path_factory.mktemp("resnet")
    torch.manual_seed(0)
    save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return str(folder)
