"""Notices and progress bars. They go to standard error, and leave standard output to results."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from math import ceil
from time import monotonic
from typing import TextIO

from rich.console import Console
from rich.control import Control
from rich.progress import BarColumn, Progress, TaskProgressColumn
from rich.segment import ControlType

SECONDS_BETWEEN_LINES = 10


def _terminal() -> TextIO:
    # A chapter's kernel writes past the notebook, to the terminal of whoever is executing it.
    return sys.__stderr__ if os.environ.get("COMPANION_EXECUTING") and sys.__stderr__ else sys.stderr


def notice(message: str) -> None:
    stream = _terminal()
    if stream.isatty():  # a progress bar may be on this line; it redraws itself below
        console = Console(file=stream, force_jupyter=False)
        console.control(Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2)))
    print(message, file=stream, flush=True)


def duration(seconds: float) -> str:
    """
    >>> duration(42), duration(600), duration(9000)
    ('42 s', '10 min', '2.5 h')
    """
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def seconds_left(elapsed: float, done: float, total: float, at_once: float) -> float:
    """Work that goes `at_once` ends in waves, so the first of a wave to end speaks for all of it.

    >>> seconds_left(60, 8, 160, at_once=16), seconds_left(60, 16, 160, at_once=16)
    (540.0, 540.0)
    """
    return elapsed * max(total / (ceil(done / at_once) * at_once) - 1, 0)


@contextmanager
def progress(title: str, total: float, *, at_once: float = 1) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. A terminal gets a bar, and a log gets a line now and then."""
    console = Console(file=_terminal(), force_jupyter=False)
    drawn = console.file.isatty() and console.is_terminal  # in a kernel, rich takes any file for a terminal
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]}"
    bar = Progress(*columns, console=console, redirect_stdout=False, redirect_stderr=False)
    task = bar.add_task(title, total=total, left="")
    start = last_line = monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        now = monotonic()
        seconds = seconds_left(now - start, done, total, at_once) if done else 0
        left = f"about {duration(seconds)} left" if seconds else ""
        bar.update(task, completed=done, left=left)
        if left and not drawn and now - last_line >= SECONDS_BETWEEN_LINES:
            last_line = now
            notice(f"{title}: {done / total:.0%}, {left}")

    with bar if drawn else nullcontext():
        yield advance
