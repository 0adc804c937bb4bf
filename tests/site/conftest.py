import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from companion.folders import book_root


@pytest.fixture(scope="session")
def copy_tiny_book(tmp_path_factory):
    def copy():
        folder = tmp_path_factory.mktemp("tiny")
        shutil.copytree(Path(__file__).with_name("tiny"), folder, dirs_exist_ok=True)
        shutil.copy(book_root() / "_config.yml", folder)
        return folder

    return copy


@pytest.fixture
def book(copy_tiny_book, tmp_path, monkeypatch):
    """A tiny book in place of the real one, and an empty working folder."""
    folder = copy_tiny_book()
    monkeypatch.setenv("COMPANION_BOOK", str(folder))
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture
def command(book):
    def run(*arguments, module="companion"):
        return subprocess.run(
            [sys.executable, "-m", module, *arguments], capture_output=True, encoding="utf-8"
        )

    return run
