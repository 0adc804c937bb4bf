"""A cluster whose workers come and go, as a batch system's do."""

from functools import partial
from threading import Event, Semaphore
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import companion
from companion.errors import UserError
from companion.methods.erm import ERM
from companion.studies import pools
from companion.studies.planning import plan
from companion.studies.scheduler import collect

distributed = pytest.importorskip("distributed")
SPECS = [SimpleNamespace(recipe=SimpleNamespace(mode="finetune"))]
PATIENCE = 60


@pytest.fixture
def cluster(monkeypatch):
    """A cluster that gives a task up at its worker's first death. Its workers are threads of this process."""
    options = {"processes": False, "threads_per_worker": 1, "memory_limit": 0, "dashboard_address": None}
    scheduler = {"allowed_failures": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    monkeypatch.setattr(pools, "count_accelerators", int)
    with distributed.LocalCluster(
        n_workers=1, host="127.0.0.1", protocol="tcp", scheduler_kwargs=scheduler, **options
    ) as cluster:
        yield cluster


@pytest.fixture
def training(monkeypatch):
    """Stands in for a cohort, which counts its starts and trains until it is told to end."""
    signals = SimpleNamespace(started=Semaphore(0), end=Event())
    monkeypatch.setattr(pools, "signals", signals, raising=False)  # where a pickled function can find it

    def train(*_):
        from companion.studies.pools import signals

        signals.started.release()
        return signals.end.wait(PATIENCE) and ["run"]

    monkeypatch.setattr(pools, "_work", train)
    yield signals
    signals.end.set()


def end_walltime(cluster, training):
    """Drop the only worker in the middle of a task, and start another."""
    assert training.started.acquire(timeout=PATIENCE)
    (address,) = cluster.scheduler.workers
    cluster.sync(cluster.scheduler.remove_worker, address, close=False, stimulus_id="walltime")
    cluster.scale(len(cluster.worker_spec) + 1)


@pytest.mark.parametrize("deaths, survives", [(2, True), (3, False)])
def test_a_cohort_outlives_its_workers_but_not_for_ever(
    cluster, training, tmp_path, monkeypatch, deaths, survives
):
    monkeypatch.setattr(pools, "SUBMISSIONS", 3)
    with pools.cluster_pool(cluster.scheduler_address, tmp_path) as pool:
        outcome = pool.submit("train", SPECS)
        for _ in range(deaths):
            end_walltime(cluster, training)
        training.end.set()
        if survives:
            assert outcome.result(PATIENCE) == ["run"]
        else:
            assert isinstance(outcome.exception(PATIENCE), distributed.KilledWorker)


def test_a_sweep_waits_for_a_first_worker(cluster, training, tmp_path, monkeypatch):
    cluster.scale(0)
    cluster.sync(cluster._correct_state)
    monkeypatch.setattr(pools, "SECONDS_BEFORE_NOTICE", 0)
    monkeypatch.setattr(pools, "notice", lambda message: cluster.scale(1))
    training.end.set()
    with pools.cluster_pool(cluster.scheduler_address, tmp_path) as pool:
        assert pool.submit("train", SPECS).result(PATIENCE) == ["run"]


def test_losing_the_scheduler_is_a_one_line_error(cluster, training, tmp_path):
    with pools.cluster_pool(cluster.scheduler_address, tmp_path) as pool:
        outcome = pool.submit("train", SPECS)
        assert training.started.acquire(timeout=PATIENCE)
        for connection in list(cluster.scheduler.client_comms.values()):
            cluster.loop.add_callback(connection.abort)
        assert isinstance(outcome.exception(PATIENCE), UserError)
        training.end.set()


def test_a_readers_method_and_grouping_train_on_a_cluster(cluster, request):
    class Capped(ERM):
        def score(self, features):
            return super().score(features).clamp(max=0)

    def crossed(rows):
        return 2 * rows["A"] + rows["y"]

    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))  # the worker changes it
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(2, size=(1200, 3)), columns=["ill", "drain", "sex"])
    rows["x"] = rng.normal(4 * rows["ill"])
    ward = companion.table_dataset(rows, label="ill", attributes=["drain", "sex"], features="x")
    specs = plan(ward, methods=["resampling", Capped], groupings=["AY", crossed], seeds=1, epochs=2)

    runs = collect(specs, scheduler=cluster.scheduler_address)
    by_name = {(run.spec.method, run.spec.grouping): run for run in runs}
    ours, theirs = by_name["resampling", "AY"], by_name["resampling", "crossed"]
    np.testing.assert_allclose(theirs.scores, ours.scores, atol=0.02)
    # Classes four deviations apart correlate with their label by 0.89.
    assert np.corrcoef(theirs.scores, theirs.rows["y"])[0, 1] == pytest.approx(0.89, abs=0.05)
    assert by_name["Capped", "crossed"].scores.max() <= 0 < theirs.scores.max()
    assert cluster.workers[0].state.executed_count >= 3  # the probe, the forecast and the training
