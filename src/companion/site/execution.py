"""Executing chapters with papermill, one kernel to a core."""

import os
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed, wait
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from threading import Event
from typing import Any

import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from jupyter_core.utils import run_sync
from loky import cpu_count
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from companion.console import notice
from companion.errors import UserError
from companion.site.parameters import declaration
from companion.site.sources import Chapter, tags

# The kernel leaves file descriptor 2 alone, so that progress goes to the terminal and not into the page.
KERNEL = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
KERNEL += ["--IPKernelApp.capture_fd_output=False", "--log-level=CRITICAL"]
# Left alone, training workers end cleanly with the interpreter. A kernel would kill them first, then wait
# in vain for their resource tracker, which takes seconds and prints warnings.
KERNEL += ["--IPKernelApp.exec_lines=get_ipython().kernel._process_children = list"]
# A kernel can close its output while the thread that took the request to shut down still writes to it.
# That thread then hangs for 10 seconds or more, so let it finish first.
_FINISH_FIRST = "__import__('atexit').register(get_ipython().kernel.control_thread.join, 5)"
KERNEL += [f"--IPKernelApp.exec_lines={_FINISH_FIRST}"]


class BuildError(RuntimeError):
    """A fault in the book itself: a failing cell, a missing value or a broken reference."""


def environment(data: str | Path | None, store: str | Path | None, retrain: bool) -> dict[str, str]:
    """The variables that carry a command's options into its kernels."""
    if data and not Path(data).expanduser().is_dir():
        raise UserError(f"There is no folder {str(data)!r}. Give the folder that holds the data sets.")
    options = {"COMPANION_DATA": data, "COMPANION_STORE": store, "COMPANION_RETRAIN": int(retrain)}
    return {"COMPANION_EXECUTING": "1"} | {name: str(value) for name, value in options.items() if value}


def execute(
    chapters: Sequence[Chapter],
    given: Mapping[str, Any],
    variables: Mapping[str, str],
    *,
    strict: bool = False,
) -> dict[str, NotebookNode]:
    """Check every chapter's parameters, then execute them all. The first failure stops the rest."""
    settings = {chapter.name: chapter.settings(given) for chapter in chapters}
    several = len(chapters) > 1
    # Kernels side by side share the cores, and would draw over each other's progress bars.
    sharing = {"OPENBLAS_NUM_THREADS": "1", "TTY_COMPATIBLE": "0"} if several else {}
    kernels = _Kernels({**sharing, **os.environ, **variables})
    executed = {}
    with ThreadPoolExecutor(cpu_count()) as pool:
        jobs = {
            pool.submit(kernels.execute, chapter, settings[chapter.name]): chapter for chapter in chapters
        }
        try:
            for job in as_completed(jobs):
                name = jobs[job].name
                executed[name] = job.result()
                _pass_on_warnings(name, executed[name], strict)
                if several:
                    notice(f"Executed {name} ({len(executed)} of {len(chapters)})")
        finally:
            kernels.stop()
            while wait(jobs, timeout=5).not_done:  # a kernel between two cells ignores an interrupt
                kernels.stop()
    return executed


class _Kernels:
    """Kernels of this interpreter, whatever is on PATH, that can all be stopped at once."""

    def __init__(self, variables: dict[str, str]) -> None:
        self.stopped = Event()
        self.started: list[AsyncKernelManager] = []
        started = self.started

        class Manager(AsyncKernelManager):
            @property
            def kernel_spec(self) -> KernelSpec:
                return KernelSpec(argv=KERNEL, language="python")

            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                await super().start_kernel(**options, env=variables)
                started.append(self)

            async def shutdown_kernel(self, **_: Any) -> None:  # type: ignore[override]
                # The usual way starts with an interrupt, at which idle training workers print tracebacks.
                await self.request_shutdown()
                await self.finish_shutdown(waittime=60)

        self.manager = Manager

    def execute(self, chapter: Chapter, settings: dict[str, Any]) -> NotebookNode:
        self._go_on()
        try:
            notebook = papermill.execute_notebook(
                deepcopy(chapter.notebook),
                None,
                parameters=settings,
                language="python",
                progress_bar=False,
                start_timeout=300,
                kernel_manager_class=self.manager,
                on_cell_start=self._go_on,
                record_timing=False,
            )
        except papermill.PapermillExecutionError as failure:
            if failure.traceback == UserError(failure.evalue)._render_traceback_():
                raise UserError(failure.evalue) from None
            trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(failure.traceback))
            raise BuildError(
                f"Chapter {chapter.name!r} failed: {failure.ename}: {failure.evalue}\n{trace}"
            ) from None
        except DeadKernelError:
            raise BuildError(
                f"The kernel of chapter {chapter.name!r} died; memory may have run out."
            ) from None
        return _with_settings_once(notebook, chapter, settings)

    def stop(self) -> None:
        self.stopped.set()
        for manager in self.started:
            if provisioner := manager.provisioner:
                with suppress(OSError):  # it ended meanwhile
                    run_sync(provisioner.send_signal)(signal.SIGINT)

    def _go_on(self, **_: Any) -> None:
        if self.stopped.is_set():
            raise CancelledError


def _with_settings_once(notebook: NotebookNode, chapter: Chapter, settings: dict[str, Any]) -> NotebookNode:
    """Make the values used the notebook's defaults, in place of papermill's second cell of them."""
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in tags(cell)]
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        if "parameters" in tags(cell):
            cell.source = declaration(chapter.parameters.values(), settings)
    notebook.metadata.pop("papermill")
    notebook.metadata.pop("jupytext", None)
    notebook.metadata.companion = {"parameters": settings}
    return notebook


def _pass_on_warnings(name: str, notebook: NotebookNode, strict: bool) -> None:
    """Move what cells wrote to standard error out of the page, and to the terminal."""
    for cell in notebook.cells:
        for output in [output for output in cell.get("outputs", []) if output.get("name") == "stderr"]:
            message = f"Chapter {name!r} warned: {output.text.strip()}"
            if strict:
                raise BuildError(message)
            notice(message)
            cell.outputs.remove(output)
