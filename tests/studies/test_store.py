import errno
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from companion.datasets.designs import Shortcut
from companion.errors import UserError
from companion.papers.recording import LARGEST, RECORDED
from companion.studies import store as module
from companion.studies.planning import plan
from companion.studies.results import tabulate
from companion.studies.store import Store, recorded

SPECS = plan("mnist5k", methods=["erm", "gdro"], groupings=["AY", "S"], seeds=2)


def test_runs_come_back_whole(tmp_path, invent):
    runs = [invent(spec) for spec in SPECS]
    Store(tmp_path).add(runs)
    found = Store(tmp_path).find(SPECS)
    for run in runs:
        stored = found[run.spec.key]
        assert np.array_equal(stored.scores, run.scores)
        assert stored.rows.equals(run.rows)
        assert stored.details == run.details
    assert {spec.key for spec in Store(tmp_path).specs()} == set(found)


def test_a_store_of_format_1_opens():
    """The sample was written by `companion sweep`, and is never written again."""
    sample = Store(Path(__file__).with_name("store_format_1"))
    runs = list(sample.find(sample.specs()).values())
    table = tabulate(runs).set_index("method")
    assert table["grouping"].to_dict() == {"erm": "none", "gdro": "AY"}
    assert table["test_auc"].round(4).to_dict() == {"erm": 0.5667, "gdro": 0.6145}
    assert len(table.loc["gdro", "group_weights"]) == 4
    # Today's names for the same request find them too.
    asked = plan("mnist5k", methods=["erm", "gdro"], groupings=["AY"], design=Shortcut(size=256), epochs=2)
    assert len(sample.find(asked)) == 2


def test_a_failed_run_is_never_stored(tmp_path, invent):
    Store(tmp_path).add([replace(invent(SPECS[0]), error="diverged", origin="failed"), invent(SPECS[1])])
    assert list(Store(tmp_path).find(SPECS)) == [SPECS[1].key]


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-20], lambda b: b[:90] + bytes([b[90] ^ 1]) + b[91:], lambda b: b""]
)
def test_a_damaged_file_is_named_and_counts_as_missing(tmp_path, invent, capsys, damage):
    first, _ = Store(tmp_path).add([invent(spec) for spec in SPECS])
    first.write_bytes(damage(first.read_bytes()))
    assert {run.spec.data.seed for run in Store(tmp_path).find(SPECS).values()} == {1}
    assert f"{first} is damaged" in capsys.readouterr().err


def test_a_full_disk_is_one_line_and_harms_nothing(tmp_path, invent, monkeypatch):
    Store(tmp_path).add([invent(SPECS[0])])
    before = [path for path in tmp_path.rglob("*") if path.is_file()]

    def half_then_full(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", half_then_full)
    with pytest.raises(UserError, match="No space left.*same command again"):
        Store(tmp_path).add([invent(SPECS[1])])
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == before


def test_writers_and_readers_share_a_store(tmp_path, invent, capsys):
    specs = plan("mnist5k", methods=["gdro"], seeds=2)

    def write_then_read(spec):
        Store(tmp_path).add([invent(spec)])
        return spec.key in Store(tmp_path).find(specs)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(write_then_read, specs + specs))
    assert not capsys.readouterr().err


def test_a_later_format_is_refused_and_left_alone(tmp_path, invent, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(module, "FORMAT", 2)
        (path,) = Store(tmp_path).add([invent(SPECS[0])])
    with pytest.raises(UserError, match="Upgrade"):
        Store(tmp_path).find(SPECS)
    assert path.is_file()


def test_a_file_is_plain_parquet(tmp_path, invent):
    (path,) = Store(tmp_path).add([run := invent(SPECS[0])])
    assert pd.read_parquet(path)[SPECS[0].key].tolist() == run.scores.tolist()


@pytest.mark.parametrize("study", RECORDED)
def test_every_study_is_recorded_with_its_provenance(study):
    specs = RECORDED[study]()
    runs = recorded().find(specs)
    assert set(runs) == {spec.key for spec in specs}
    assert all(
        run.details["commit"] and run.details["hardware"] and run.details["precision"]
        for run in runs.values()
    )


def test_the_recorded_runs_are_small_enough_to_ship():
    assert 0 < sum(path.stat().st_size for path in recorded().folder.rglob("*.parquet")) <= LARGEST
