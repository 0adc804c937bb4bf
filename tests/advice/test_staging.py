"""A reader's text lies in the cache only while a sweep needs it."""

import signal
import subprocess
import sys

import pandas as pd
import pytest

from companion.datasets import own
from companion.folders import cache_folder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these are POSIX signals and modes")

HOLD = """
import signal, sys
import pandas as pd
from companion.datasets import own
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with own.staged(pd.DataFrame({"text": ["private"]}), None):
    print(flush=True)
    sys.stdin.read()
"""


def ended_by(name):
    with subprocess.Popen(
        [sys.executable, "-c", HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as sweep:
        sweep.stdout.readline()
        own.clear_abandoned()
        (file,) = cache_folder().glob("table-*/rows.parquet")  # a live sweep keeps its table
        assert file.parent.stat().st_mode & 0o077 == 0
        sweep.send_signal(number := getattr(signal, name))
        assert sweep.wait(60) == -number


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_process_and_leaves_nothing(name):
    ended_by(name)
    assert not list(cache_folder().glob("table-*"))


def test_what_a_killed_sweep_left_is_cleared_and_nothing_else():
    ended_by("SIGKILL")
    assert list(cache_folder().glob("table-*/rows.parquet"))
    (mine := cache_folder() / "table-of_marks").mkdir()
    (mine / "marks.csv").touch()
    own.clear_abandoned()
    assert list(cache_folder().glob("table-*")) == [mine]
    (mine / "marks.csv").unlink()
    mine.rmdir()


def test_an_ignored_signal_stays_ignored_and_handlers_are_put_back():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN), signal.getsignal(signal.SIGTERM)
    try:
        with own.staged(pd.DataFrame({"text": ["private"]}), None) as folder:
            signal.raise_signal(signal.SIGHUP)
            assert own.unstaged(folder)[0]["text"].tolist() == ["private"]
        assert signal.getsignal(signal.SIGTERM) == before[1]
    finally:
        signal.signal(signal.SIGHUP, before[0])
