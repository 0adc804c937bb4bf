"""Wall time and peak memory of every command, as Markdown tables. Run it on an idle machine.

    python benchmarks/commands.py [commands] [store] [site]

Cold is a first call, with an empty store and cache. Warm is the same call again. Memory is the peak of
the sum over the command's processes, workers included, so shared libraries count once for each.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
import pandas as pd
import psutil

from companion.studies.planning import plan
from companion.studies.results import results
from companion.studies.spec import Run
from companion.studies.store import Store, recorded

COMPANION = [sys.executable, "-m", "companion"]


def measure(arguments, folder):
    folders = {f"COMPANION_{name}": str(folder / name) for name in ("STORE", "CACHE")}
    start, peak = perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(arguments, stdout=log, stderr=log, cwd=folder, env=os.environ | folders)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.1)
        seconds = perf_counter() - start
        log.seek(0)
        assert not process.returncode, log.read().decode()
    return seconds, peak / 1e9


def row(title, arguments, calls=2):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        found = [measure(arguments, Path(folder)) for _ in range(calls)]
    times = " | ".join(f"{seconds:.2f} s" for seconds, _ in found)
    print(f"| {title} | {times} | {max(peak for _, peak in found):.2f} GB |", flush=True)
    sleep(0.2)


def table_of(rows, folder):
    rng = np.random.default_rng(0)
    ill = rng.integers(2, size=rows)
    table = pd.DataFrame({"ill": ill, "drain": ill ^ (rng.random(rows) < 0.15), "score": rng.normal(ill)})
    table = table.assign(**{name: rng.integers(3, size=rows) for name in ("site", "age", "sex")})
    table = table.assign(**{f"x{i}": rng.normal(table[["ill", "drain"][i % 2]]).round(3) for i in range(8)})
    table.to_csv(path := folder / f"{rows}.csv", index=False)
    return str(path)


def commands():
    print("\n| Command | Cold | Warm | Memory |\n|---|---|---|---|")
    sweep = "sweep --dataset mnist5k --methods erm,gdro --groupings AY --epochs 2 --seeds"
    for words in (
        "--help",
        "kl",
        "claims",
        "sweep --seeds 10",
        "sweep --dataset mnist5k --seeds 100 --dry-run",
        f"{sweep} 1",
        f"{sweep} 10",
    ):
        row(f"`{words}`", COMPANION + words.split())
    row("`verify --seed 0`", [*COMPANION, "verify", "--seed", "0"])
    with tempfile.TemporaryDirectory() as folder:
        for rows in (10_000, 100_000):
            shared = [table_of(rows, Path(folder)), "--label", "ill", "--attributes", "drain,site,age,sex"]
            for name, *more in (
                ["advise"],
                ["audit", "--score", "score", "--threshold", "0"],
                ["sweep", "--features", "x*", "--epochs", "3"],
            ):
                row(f"`{name}`, a table of {rows:,} rows", [*COMPANION, name, *shared, *more])


def store(seeds=646):
    """Queries on a store of over 20,000 runs, written in cohorts of eight as a sweep would."""
    specs = plan("mnist", methods=["erm", "gdro", "resampling"], seeds=seeds, epochs=31)
    (model,) = recorded().find(plan("mnist")).values()
    with tempfile.TemporaryDirectory() as folder:
        large, rng = Store(Path(folder)), np.random.default_rng(0)
        for start in range(0, len(specs), 8):
            cohort = specs[start : start + 8]
            large.add(
                [Run(spec, model.rows, rng.permutation(model.scores), model.details) for spec in cohort]
            )
        print(f"\n| Query on a store of {len(specs):,} runs | Time |\n|---|---|")
        for title, query in {
            "The table of one study, 310 runs": lambda: results(specs[:310], store=folder),
            "The table of 3,100 runs": lambda: results(specs[:3100], store=folder),
            "Every run's scores": lambda: large.find(specs),
            "Every run's specification": large.specs,
            "The table of every run": lambda: results(specs, store=folder),
        }.items():
            start = perf_counter()
            query()
            print(f"| {title} | {perf_counter() - start:.2f} s |", flush=True)


def site():
    print("\n| Site | Cold | Memory |\n|---|---|---|")
    row("`build`", [*COMPANION, "build"], calls=1)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, store, site)}
    for name in sys.argv[1:] or parts:
        parts[name]()
