"""Whole sweeps, in real worker processes."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import companion
from companion.datasets.designs import Shortcut
from companion.studies import verification
from companion.studies.planning import plan
from companion.studies.scheduler import collect
from companion.studies.store import Store, recorded
from companion.studies.verification import compare
from companion.training import worker

TINY = {"dataset": "mnist5k", "methods": ["erm", "resampling"], "groupings": ["AY"], "size": 128, "epochs": 2}
ARGUMENTS = (
    "sweep --dataset mnist5k --methods erm,resampling --groupings AY --size 128 --epochs 2 --format csv"
)
COMPANION = [sys.executable, "-m", "companion"]
RESULT = ["key", "test_auc", "val_auc", "test_accuracy", "test_worst_S", "best_epoch"]


def command(words, *more):
    return subprocess.run([*COMPANION, *words.split(), *map(str, more)], capture_output=True, text=True)


def started(*more):
    arguments = [*COMPANION, *ARGUMENTS.split(), *map(str, more)]
    return psutil.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def stored(folder):
    return set(Path(folder).glob("runs/*/*.parquet"))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def assert_same_table(printed, table):
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(printed))[RESULT], table[RESULT], check_dtype=False, rtol=1e-12
    )


def test_a_sweep_trains_only_what_is_missing(capsys):
    assert companion.sweep(**TINY, seeds=1)["origin"].tolist() == ["trained now"] * 2
    assert "Training 2 runs, which should take about" in capsys.readouterr().err
    assert companion.sweep(**TINY, seeds=2, dry_run=True)[["runs", "missing"]].iloc[0].tolist() == [4, 2]
    first, second = (companion.sweep(**TINY, seeds=2) for _ in range(2))
    assert first["origin"].tolist() == ["stored"] * 2 + ["trained now"] * 2
    assert set(second["origin"]) == {"stored"}
    pd.testing.assert_frame_equal(first[RESULT], second[RESULT])


def test_the_defaults_learn_the_task():
    table = companion.sweep("mnist5k", methods=["resampling"], groupings=["YSA"], seeds=1, epochs=4)
    assert table["test_auc"].item() > 0.7
    assert table["test_worst_A"].item() > 0.55


def test_a_recorded_sweep_needs_neither_data_nor_torch():
    script = "import sys, companion; print(*set(companion.sweep(seeds=10).origin), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["recorded", "False"]
    assert companion.sweep(seeds=10, dry_run=True).values.tolist() == [[310, 0, 0]]


def test_a_diverged_run_is_reported_and_not_stored():
    done = command(ARGUMENTS, "--seeds", 1, "--set", "learning_rate=1e30", "--format", "json")
    assert done.returncode == 1
    assert all("diverged" in row["error"] and row["test_auc"] is None for row in json.loads(done.stdout))
    assert not stored(os.environ["COMPANION_STORE"])


def test_a_run_that_raises_lets_its_cohort_finish(tmp_path, monkeypatch):
    monkeypatch.setattr("companion.methods.gdro.GroupDRO.loss", lambda *_: 1 / 0)
    specs = plan(
        "mnist5k", methods=["erm", "gdro", "resampling"], groupings=["A"], design=Shortcut(size=64), epochs=1
    )
    assert [run.get("error", "") for run in worker.train(specs, tmp_path)] == [
        "",
        "ZeroDivisionError: division by zero",
        "",
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--methods gdor", "Did you mean 'gdro'"),
        ("--groupings AZ", "Unknown grouping"),
        ("--aligned 1.5 0.8", "from 0 to 1"),
        ("--set seeds=3", "option of its own"),
        ("--strength 0.5", "Name an attribute"),
        ("--dataset chexpert", "Expected chexpert/"),
        ("--dataset ham10000 --seeds 11", "HAM10000_metadata"),
        ("--dataset mnist5k --size 9000", "at most 3,333"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(words, message):
    done = command(f"sweep {words}")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1), done.stderr
    assert message in done.stderr


def test_twenty_kills_lose_no_finished_run(tmp_path):
    rng, kept = np.random.default_rng(0), set()
    for kill in range(20):
        seeds = len(kept) + 25  # so that there is always work left to interrupt
        sweep = started("--seeds", seeds, "--store", tmp_path, "--workers", 1)
        if (
            kill % 2
        ):  # half the kills come while runs are being trained and written, the rest on the way there
            wait_until(lambda sweep=sweep, kept=kept: stored(tmp_path) - kept or sweep.poll() is not None)
        time.sleep(rng.uniform(0, 0.15 if kill % 2 else 1.5))
        assert sweep.poll() is None, "the sweep ended before it could be killed"
        workers = sweep.children()
        interrupt = kill % 4 == 1 and os.name == "posix"
        sweep.send_signal(signal.SIGINT) if interrupt else sweep.kill()
        sweep.communicate()  # returns only once the workers have ended too
        assert not [
            child for child in workers if child.is_running() and child.status() != "zombie" and child.wait(10)
        ]
        assert kept <= (kept := stored(tmp_path))

    finished = len(Store(tmp_path).specs())
    printed, _ = started("--seeds", seeds, "--store", tmp_path).communicate()
    assert 20 <= finished == printed.count(",stored,")
    assert_same_table(printed, companion.sweep(**TINY, seeds=seeds))


def test_two_sweeps_share_a_store(tmp_path):
    sweeps = [started("--seeds", 3, "--store", tmp_path, "--workers", 1) for _ in range(2)]
    for printed, _ in [sweep.communicate() for sweep in sweeps]:
        assert_same_table(printed, companion.sweep(**TINY, seeds=3, store=tmp_path))


def test_a_cluster_that_loses_a_worker_gives_the_local_table(tmp_path):
    pytest.importorskip("distributed")
    dask, card = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    quiet = {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    loopback = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        card,
    ]
    processes = [subprocess.Popen([*dask, "scheduler", "--port", "0", *loopback], **quiet)]
    try:
        wait_until(lambda: card.is_file() and card.read_text().strip().endswith("}"))
        for name in "ab":  # each worker has its own folders, and none sees the sweep's store
            folders = {f"COMPANION_{kind}": str(tmp_path / name / kind) for kind in ("STORE", "CACHE")}
            arguments = [*dask, "worker", "--nthreads", "1", "--no-nanny", *loopback]
            processes.append(subprocess.Popen(arguments, env=os.environ | folders, **quiet))
        sweep = started(
            "--seeds",
            40,
            "--store",
            tmp_path / "store",
            "--scheduler",
            json.loads(card.read_text())["address"],
        )
        wait_until(lambda: len(stored(tmp_path / "store")) >= 6 or sweep.poll() is not None)
        processes[1].kill()
        assert len(stored(tmp_path / "store")) < 40
        printed, complaints = sweep.communicate(timeout=180)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert sweep.returncode == 0, complaints
    assert_same_table(printed, companion.sweep(**TINY, seeds=40))


def test_verify_passes_a_true_record_and_fails_a_tampered_one(tmp_path):
    (run,) = collect(plan("mnist5k", design=Shortcut(size=128), epochs=2), store=tmp_path / "true")
    assert companion.verify(records=tmp_path / "true")["agrees"].tolist() == [True]
    flattering = run.scores + run.scores.std() * run.rows["y"].to_numpy()
    Store(tmp_path / "tampered").add([replace(run, scores=flattering)])
    done = command("verify --format json --records", tmp_path / "tampered")
    assert (done.returncode, json.loads(done.stdout)[0]["agrees"]) == (1, False)


def test_verify_fails_scores_that_keep_their_order_but_not_their_decisions():
    (run,) = collect(plan("mnist5k", design=Shortcut(size=128), epochs=2))
    shifted = compare(replace(run, scores=run.scores + 1), run)
    assert shifted["correlation"] > 0.99 and not shifted["agrees"]


def test_verify_compares_the_values_of_rows_and_not_their_stored_types(tmp_path):
    (run,) = recorded().find(plan("civil_comments_sample")).values()
    drawn = run.rows.astype({"A_granular": "Int8", "S_granular": "Int8"})
    drawn.loc[0, "S_granular"] = pd.NA
    Store(tmp_path).add([again := replace(run, rows=drawn)])
    (before,) = Store(tmp_path).find([run.spec]).values()
    assert compare(before, again)["agrees"] and not compare(run, again)["agrees"]


def test_three_runs_with_no_data_folder_check_every_design(monkeypatch):
    monkeypatch.setattr(verification, "train", lambda specs, data: [recorded().find(specs).values()])
    samples = [companion.verify(sample=3, seed=seed) for seed in range(3)]
    assert all(set(sample["design"]) == {"shortcut", "separability", "disease"} for sample in samples)
    assert len({tuple(sample["key"]) for sample in samples}) == 3
