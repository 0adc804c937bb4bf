"""A cluster whose workers come and go, as a batch system's do."""

from threading import Event, Semaphore
from types import SimpleNamespace

import pytest

from companion.errors import UserError
from companion.studies import pools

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
