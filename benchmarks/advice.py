"""`audit` against fairlearn's bootstrap, and how `advise` grows with the rows.

Run: python benchmarks/advice.py
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
from fairlearn.metrics import MetricFrame, false_positive_rate, true_positive_rate
from sklearn.metrics import accuracy_score

from companion import audit

RESAMPLES, FAIRLEARN_RESAMPLES = 1000, 30
ATTRIBUTES = [f"a{number}" for number in range(12)]


def table(rows: int) -> pd.DataFrame:
    """One shortcut, nine attributes of 2 to 6 words, two continuous ones, and three rows a patient."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    columns = {"patient": np.arange(rows) // 3, "y": y, "a0": y ^ (rng.random(rows) > 0.875)}
    words = np.array(["north", "south", "east", "west", "centre", "abroad"])
    columns |= {f"a{n}": words[rng.integers(2 + n % 5, size=rows)] for n in range(1, 10)}
    columns |= {f"a{n}": rng.normal(50, 15, rows).round(2) for n in (10, 11)}
    return pd.DataFrame(columns).assign(score=1 / (1 + np.exp(1 - 2 * y - rng.normal(size=rows))))


def seconds(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def compare_audit() -> None:
    rows = table(100_000)
    metrics = {"accuracy": accuracy_score, "tpr": true_positive_rate, "fpr": false_positive_rate}
    inputs = {"y_true": rows["y"], "y_pred": (rows["score"] >= 0.5) * 1, "sensitive_features": rows["a2"]}
    ours = seconds(lambda: audit(rows, label="y", score="score", attributes="a2", resamples=RESAMPLES))
    once = seconds(lambda: MetricFrame(metrics=metrics, **inputs))
    few = seconds(
        lambda: MetricFrame(
            metrics=metrics, n_boot=FAIRLEARN_RESAMPLES, ci_quantiles=[0.025, 0.975], **inputs
        )
    )
    theirs = once + (few - once) * RESAMPLES / FAIRLEARN_RESAMPLES
    print(f"audit, 100,000 rows in 4 groups, {RESAMPLES:,} resamples")
    print(f"  companion, 8 metrics and their gaps: {ours:.2f} s")
    print(
        f"  fairlearn, 3 metrics: {theirs:.0f} s, scaled from {few:.1f} s for {FAIRLEARN_RESAMPLES} resamples"
    )
    print(f"  ratio: {theirs / ours:.0f}")


def run_advise(path: Path, *options: str) -> tuple[float, float]:
    """Seconds and peak GB (sampled every 10 ms) of the whole command, start-up and reading included."""
    command = [sys.executable, "-m", "companion", "advise", str(path), "--label", "y", *options]
    start, peak = perf_counter(), 0
    process = psutil.Popen([*command, "--attributes", ",".join(ATTRIBUTES)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        sleep(0.01)
    if process.returncode:
        sys.exit("advise failed")
    return perf_counter() - start, peak / 1e9


def scale_advise() -> None:
    print("advise, from a CSV file, 12 attributes, up to 3 at a time")
    with tempfile.TemporaryDirectory() as folder:
        paths = {rows: Path(folder, f"{rows}.csv") for rows in (100_000, 1_000_000)}
        for rows, path in paths.items():
            pyarrow.csv.write_csv(pa.Table.from_pandas(table(rows)), path)
        for kind, options in {"independent rows": [], "with --patient": ["--patient", "patient"]}.items():
            results = {rows: run_advise(path, *options) for rows, path in paths.items()}
            for rows, (time, memory) in results.items():
                print(f"  {kind}, {rows:,} rows: {time:.1f} s, {memory:.2f} GB")
            time, memory = np.divide(results[1_000_000], results[100_000])
            print(f"  ten times the rows: {time:.1f} times the time, {memory:.1f} times the memory")


if __name__ == "__main__":
    compare_audit()
    scale_advise()
