"""Executing chapters with papermill, one kernel to a core."""

import json
import os
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed, wait
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import TYPE_CHECKING, Any

import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from jupyter_core.utils import run_sync
from loky import cpu_count
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from companion.console import notice
from companion.errors import UserError
from companion.plugins import several
from companion.site import BuildError
from companion.site.parameters import check_names, declaration, is_object
from companion.site.sources import Chapter, tags

if TYPE_CHECKING:
    import pandas as pd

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


def environment(
    data: str | Path | None,
    store: str | Path | None,
    retrain: bool,
    scheduler: str | None,
    workers: int | None,
) -> dict[str, str]:
    """The variables that carry a command's options into its kernels."""
    if data and not Path(data).expanduser().is_dir():
        raise UserError(f"There is no folder {str(data)!r}. Give the folder that holds the data sets.")
    if workers is not None:
        from companion.studies.scheduler import check_workers

        check_workers(workers, scheduler)
    options = {"DATA": data, "STORE": store, "RETRAIN": int(retrain), "SCHEDULER": scheduler}
    options |= {"WORKERS": workers, "EXECUTING": 1}
    return {f"COMPANION_{name}": str(value) for name, value in options.items() if value}


def rehearse(
    chapters: Sequence[Chapter], given: Mapping[str, Any], variables: Mapping[str, str]
) -> "pd.DataFrame":
    """Execute chapters up to their training. A run that several lack counts for the first of them."""
    import pandas as pd

    counted: set[str] = set()
    rows = []
    executed = execute(chapters, given, {**variables, "COMPANION_DRY_RUN": "1"})
    for chapter in chapters:
        lacking = executed[chapter.name].metadata.lacking
        own = [seconds for key, seconds in lacking.items() if key not in counted]
        counted |= set(lacking)
        rows.append({"chapter": chapter.name, "missing": len(own), "seconds": round(sum(own))})
    return pd.DataFrame(rows)


def execute(
    chapters: Sequence[Chapter],
    given: Mapping[str, Any],
    variables: Mapping[str, str],
    *,
    strict: bool = False,
) -> dict[str, NotebookNode]:
    """Check every chapter's parameters, then execute them all. The first failure stops the rest."""
    check_names(given, (name for chapter in chapters for name in chapter.parameters))
    if own := [name for name, value in given.items() if any(map(is_object, several(value)))]:
        raise UserError(
            f"Parameter {own[0]!r}: a chapter runs in its own process. Name yours as 'module:Name'."
        )
    settings = {chapter.name: chapter.settings(given) for chapter in chapters}
    side_by_side = len(chapters) > 1
    # Kernels side by side share the cores, and would draw over each other's progress bars.
    sharing = {"OPENBLAS_NUM_THREADS": "1", "TTY_COMPATIBLE": "0"} if side_by_side else {}
    executed = {}
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(cpu_count()) as pool:
        turns = {"COMPANION_TRAINING_LOCK": str(Path(scratch, "training.lock"))}
        kernels = _Kernels({**sharing, **os.environ, **variables, **turns})
        jobs = {pool.submit(kernels.execute, each, settings[each.name]): each.name for each in chapters}
        try:
            for job in as_completed(jobs):
                name = jobs[job]
                executed[name] = job.result()
                _pass_on_warnings(name, executed[name], strict)
                if side_by_side:
                    notice(f"Executed {name} ({len(executed)} of {len(chapters)})")
        finally:
            kernels.stop()
            while wait(jobs, timeout=5).not_done:  # a kernel between two cells ignores an interrupt
                kernels.stop()
    return executed


class _Rehearsal:
    """Gathers what a dry run's cells would train. Only an error that comes before any other is a fault."""

    def __init__(self) -> None:
        self.lacking: dict[str, float] = {}
        self.stopped = False

    def note(self, cell: NotebookNode, execute_reply: dict[str, Any], **_: Any) -> None:
        if error := execute_reply["content"].get("ename"):
            if error == "DryRun":
                self.lacking |= json.loads(execute_reply["content"]["evalue"])
            if error == "DryRun" or self.stopped:
                cell.outputs.clear()
            self.stopped = True


class _Kernels:
    """Kernels of this interpreter, whatever is on PATH, that can all be stopped at once."""

    def __init__(self, variables: dict[str, str]) -> None:
        self.stopped = Event()
        self.dry_run = variables.get("COMPANION_DRY_RUN") == "1"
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
        notebook, rehearsal = deepcopy(chapter.notebook), _Rehearsal()
        for cell in notebook.cells if self.dry_run else ():  # a later cell may ask for more runs
            cell.metadata.tags = [*tags(cell), "raises-exception"]
        try:
            notebook = papermill.execute_notebook(
                notebook,
                None,
                parameters=settings,
                language="python",
                progress_bar=False,
                start_timeout=300,
                kernel_manager_class=self.manager,
                on_cell_start=self._go_on,
                on_cell_executed=rehearsal.note,
                record_timing=False,
            )
        except papermill.PapermillExecutionError as failure:
            if failure.traceback == UserError(failure.evalue)._render_traceback_():
                raise UserError(failure.evalue) from None
            trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(failure.traceback))
            gist = failure.evalue.partition("\n")[0]  # the trace ends with all of it
            raise BuildError(f"Chapter {chapter.name!r} failed: {failure.ename}: {gist}\n{trace}") from None
        except DeadKernelError:
            raise BuildError(
                f"The kernel of chapter {chapter.name!r} died; memory may have run out."
            ) from None
        if self.dry_run:
            notebook.metadata.lacking = rehearsal.lacking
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
    notebook.metadata.pop("papermill", None)
    notebook.metadata.pop("jupytext", None)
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
