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
    for name in ("BOOK", "EXECUTING", "RETRAIN"):
        patch.delenv(f"COMPANION_{name}", raising=False)


@pytest.fixture(autouse=True)
def _own_store(tmp_path_factory, monkeypatch):
    """Each test starts with an empty store, so none depends on what another trained."""
    monkeypatch.setenv("COMPANION_STORE", str(tmp_path_factory.mktemp("store")))
