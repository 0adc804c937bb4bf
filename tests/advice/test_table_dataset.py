"""A reader's table as a data set, and through the papers' designs."""

import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import companion
from companion.datasets.draws import draw
from companion.studies.planning import plan
from companion.theory.groupings import REWEIGHTING

NAMED = {"label": "ill", "attributes": ["drain", "ward"], "features": "x*"}


@pytest.fixture
def scans():
    """Nothing goes with the label but x1. x2 shows the drain, which a design can make a shortcut."""
    rng, size = np.random.default_rng(0), 4000
    ill, drain, ward = rng.integers(2, size=(3, size))
    return pd.DataFrame(
        {
            "person": np.arange(size) // 2,
            "ill": ill,
            "drain": np.where(drain, "inserted", "absent"),
            "ward": np.where(ward, "west", "east"),
            "x1": (ill + rng.normal(size=size)).round(5),
            "x2": (drain + 0.2 * rng.normal(size=size)).round(5),
        }
    )


def drawn(table, **options):
    return draw(plan(companion.table_dataset(table, **NAMED | options))[0].data)


def test_the_first_two_attributes_play_a_and_s_whatever_the_columns_are_called(scans):
    table = scans.rename(columns={"ill": "A", "drain": "S", "ward": "y", "person": "row"})
    table = table.assign(text=scans.index % 2, path=scans.index % 3 == 0)
    made = drawn(table, label="A", attributes=["S", "y", "text", "path"], patient="row")
    rows, source = made.rows, scans.iloc[made.rows["row"]].reset_index()
    assert rows["y"].eq(source["ill"]).all() and np.allclose(made.features, source[["x1", "x2"]])
    assert rows["A"].eq(source["drain"] == "inserted").all() and rows["S"].eq(source["ward"] == "west").all()
    assert rows.groupby(source["person"])["split"].nunique().max() == 1
    agrees = rows["A"].eq(rows["y"]).groupby([rows["split"], rows["S"]]).mean()
    assert agrees[["train", "test"]].tolist() == pytest.approx([0.95, 0.8, 0.5, 0.5], abs=0.01)
    sizes = rows["split"].value_counts()
    assert (sizes[["train", "test"]] / sizes["val"]).tolist() == pytest.approx([5, 2], abs=0.05)


def test_copies_stay_in_one_split_and_a_missing_attribute_is_no_level(scans):
    made = drawn(pd.concat([scans, scans]))
    assert made.rows.groupby(made.rows["row"] % len(scans))["split"].nunique().max() == 1
    assert (
        drawn(scans.assign(ward=scans["ward"].mask(scans.index < 500)), missing="keep").rows["row"].min()
        >= 500
    )


def test_the_identity_follows_the_content(scans, tmp_path):
    def identity(table):
        return companion.table_dataset(table, **NAMED, patient="person").identity(tmp_path)

    scans.iloc[:, ::-1].to_csv(tmp_path / "t.csv", index=False)
    before = identity(scans)
    assert identity(tmp_path / "t.csv") == before
    for column in scans:
        other = scans[column][scans[column] != scans[column][7]].iloc[0]
        assert identity(scans.assign(**{column: scans[column].mask(scans.index == 7, other)})) != before


def test_a_table_goes_through_the_fifteen_groupings(scans, tmp_path, command):
    runs = companion.sweep(
        scans, **NAMED, design="shortcut", methods=["erm", "resampling"], seeds=1, workers=1
    )
    aucs = runs.set_index("grouping")["test_auc"]
    assert aucs.index.tolist() == ["none", *REWEIGHTING]
    assert aucs["AY"] == pytest.approx(0.76, abs=0.04)  # Φ(1 / √2), the AUC of x1 alone
    assert aucs[["none", "S"]].max() < aucs["AY"] - 0.05
    for path in Path(os.environ["COMPANION_STORE"]).rglob("*.parquet"):
        assert not any(word in path.read_bytes() for word in (b"drain", b"inserted", b"ward"))

    scans.to_csv(file := tmp_path / "t.csv", index=False)
    flags = (
        "--label ill --attributes drain,ward --features x* --methods erm,resampling --seeds 1 --format csv"
    )
    for design in ("--design shortcut", "--aligned 0.95 0.8"):
        status, out, _ = command("sweep", file, *flags.split(), *design.split())
        printed = pd.read_csv(io.StringIO(out))
        assert status == 0 and printed["key"].equals(runs["key"]) and set(printed["origin"]) == {"stored"}


def test_the_primers_designs_take_an_attribute_by_the_readers_name(scans):
    run = companion.sweep(scans, **NAMED, design="separability", attribute="drain", seeds=1, workers=1).iloc[
        0
    ]
    assert run["attribute"] == "drain" and run["test_auc"] > 0.99
