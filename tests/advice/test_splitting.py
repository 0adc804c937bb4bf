"""Which of a reader's rows are set apart for testing, and that nothing of them reaches training."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from companion.advice.coding.table import prepare
from companion.advice.trial import reading
from companion.advice.trial.planning import divide, plan_trial
from companion.datasets.designs import AsSplit
from companion.errors import UserError

NAMED = {"label": "ill", "attributes": "sex"}


@pytest.mark.parametrize("shared", [0, 17])
def test_advice_counts_the_patients_in_two_splits(shared):
    ids = np.r_[np.arange(300), np.arange(300 - shared, 400 - shared)]
    rows = pd.DataFrame(
        {"id": ids, "ill": ids % 2, "sex": ids // 2 % 2, "split": ["train"] * 300 + ["test"] * 100}
    )
    notes = prepare(rows, **NAMED, patient="id", only="training").notes
    assert [note.split()[0] for note in notes[1:]] == ["17"] * bool(shared)


def people(features):
    rng, size = np.random.default_rng(0), len(features)
    rows = pd.DataFrame({"ill": rng.integers(2, size=size), "sex": rng.choice(["f", "m"], size)})
    return rows.join(pd.DataFrame(features).add_prefix("x")).assign(person=range(size))


def measured(size=200, width=5):
    return np.random.default_rng(1).normal(size=(size, width)).round(4)


def most_sides(table, groups):
    """The most splits that any of `groups` is in, with a seed's validation rows drawn."""
    rows = AsSplit(table="", size=1).split(table.numbered, None, np.random.default_rng(0))
    assert rows["split"].nunique() == 3
    return rows["split"].groupby(np.asarray(groups)[table.coded.rows.index[rows.index]]).nunique().max()


@pytest.mark.parametrize(
    "features",
    [
        pytest.param(measured(), id="measurements"),
        pytest.param(measured(width=2), id="two measurements"),
        pytest.param(measured(width=40) > 0, id="many flags"),
        pytest.param(np.c_[measured(), np.zeros((200, 20)), measured(width=20) > 2.5], id="padded"),
    ],
)
@pytest.mark.parametrize("copied", [200, 5])
def test_copies_of_feature_rows_stay_on_one_side(features, copied):
    rows = people(features * 1.0)
    rows = pd.concat([rows, rows[:copied].assign(ill=1 - rows["ill"])])
    for given in ({"features": "x*"}, {"embeddings": rows.filter(regex=r"x\d").to_numpy()}):
        table = divide(rows, **NAMED, **given)
        assert most_sides(table, rows["person"]) == 1 and table.numbered["patient"].nunique() == 200


def test_copies_of_a_text_stay_on_one_side_and_a_stock_phrase_links_nobody():
    rows = people(measured(400))
    rows = pd.concat([rows.assign(note=rows["person"].map(form.format)) for form in ("Case {}", "CASE  {}")])
    rows = pd.concat([rows, rows[:400].assign(note="No finding")]).assign(patient=np.r_[:800, :400])
    table = divide(rows, **NAMED, text="note", patient="patient")
    assert most_sides(table, rows["person"]) == 1 and table.numbered["patient"].nunique() == 400


def test_many_stock_phrases_do_not_chain_all_patients_into_one():
    rows = people(measured(900)).assign(patient=np.arange(900) // 3)
    rows["note"] = np.random.default_rng(0).integers(30, size=900).astype(str)
    table = divide(rows, **NAMED, text="note", patient="patient")
    assert table.rows("test").mean() == pytest.approx(0.3, abs=0.1)


def test_an_image_under_another_name_and_format_stays_on_one_side(tmp_path):
    rows, rng = people(measured(60)), np.random.default_rng(0)
    for person in rows["person"]:
        image = Image.fromarray(rng.integers(256, size=(8, 8), dtype=np.uint8))
        image.save(tmp_path / f"{person}.png")
        image.save(tmp_path / f"copy{person}.bmp")
    rows = pd.concat([rows.assign(path=rows["person"].map(form.format)) for form in ("{}.png", "copy{}.bmp")])
    table = divide(rows, **NAMED, images="path", image_folder=tmp_path)
    assert most_sides(table, rows["person"]) == 1 and table.numbered["patient"].nunique() == 60


def test_copies_and_patients_link_by_any_chain():
    # Three patients have the inputs (a, b), (b, c) and (c, d).
    families = np.repeat(range(100), 6)
    rows = people(measured(400)[4 * families + np.tile([0, 1, 1, 2, 2, 3], 100)])
    table = divide(rows.assign(patient=rows.index // 2), **NAMED, features="x*", patient="patient")
    assert table.numbered["patient"].tolist() == families.tolist() and most_sides(table, families) == 1


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda x: x[:, :3] > 0, id="three flags"),
        pytest.param(lambda x: x > 0, id="ten flags"),
        pytest.param(lambda x: (x + x[:, :1]) > 0, id="flags that go together"),
        pytest.param(lambda x: np.eye(2)[(x[:, :8] > 0) * 1].reshape(len(x), -1), id="one-hot"),
        pytest.param(lambda x: np.c_[(15 * x[:, 0]).round(), x[:, 1:3] > 0], id="age and flags"),
        pytest.param(lambda x: x[:, :1].round(2), id="one measurement"),
    ],
)
def test_equal_rows_of_a_few_discrete_features_are_no_leak(make):
    rows = people(make(measured(2000, 10)) * 1.0)
    assert divide(rows, **NAMED, features="x*").numbered["patient"].nunique() > 1990
    rows["split"] = np.repeat(["train", "test"], 1000)
    assert divide(rows, **NAMED, features="x*").rows("train").sum() > 990


def test_a_copy_across_the_readers_split_leaves_training_with_its_patient():
    rows = people(measured(300)).assign(part=np.repeat(["train", "val", "test"], 100))
    rows = rows.assign(patient=rows.index // 2)
    rows.loc[[0, 10, 110], "x0":"x4"] = rows.loc[[200, 100, 210], "x0":"x4"].to_numpy()
    table = divide(rows, **NAMED, features="x*", split="part", patient="patient")
    assert rows.index.difference(table.coded.rows.index).tolist() == [0, 1, 10, 11, 110, 111]
    assert np.allclose(table.inputs.values, rows.loc[table.coded.rows.index, "x0":"x4"])
    twice = pd.concat([rows.assign(part=name) for name in ("train", "test")])
    with pytest.raises(UserError, match="300 training or validation rows were left out"):
        divide(twice, **NAMED, features="x*", split="part")


@pytest.mark.parametrize(
    ("name", "marks", "meant"),
    [
        ("subset", ["Train", "val", "TEST"], ["train", "val", "test"]),
        ("split", [0, 1, 2], ["train", "val", "test"]),
        ("is_train", [1, 1, 0], ["train", "train", "test"]),
        ("x_split", ["train", "train", "valid"], ["train", "train", "test"]),
    ],
)
def test_a_column_that_plainly_marks_splits_is_followed(name, marks, meant):
    rows = people(measured(300)).assign(**{name: np.repeat(marks, 100)})
    table = divide(rows, **NAMED, features="x*")
    assert table.numbered["split"].tolist() == np.repeat(meant, 100).tolist()
    assert table.inputs.values.shape == (300, 5)
    assert divide(rows, **NAMED, features="x0", split=False).rows("test").mean() == 0.3


def test_only_the_needed_columns_are_read(monkeypatch):
    def spy(*arguments, **options):
        read.append(read_table(*arguments, **options))
        return read[-1]

    read, read_table = [], reading.read_table
    monkeypatch.setattr(reading, "read_table", spy)
    divide(people(measured(width=2)).assign(letter="long"), **NAMED, features="x*", split=False)
    assert set(read[0]) == {"ill", "sex", "x0", "x1"}


@pytest.mark.parametrize(("where", "found"), [("train", True), ("test", False)])
def test_a_tail_is_sought_in_the_training_rows_alone_and_then_trained_on(where, found):
    rng = np.random.default_rng(0)
    rows = people(measured(4000)).assign(age=rng.integers(20, 90, 4000), split=["train", "test"] * 2000)
    rows["ill"] = 1 * (rng.random(4000) < np.where((rows["age"] >= 85) & (rows["split"] == where), 0.9, 0.2))
    trial = plan_trial(rows, label="ill", attributes="age", features="x*", methods="gdro", top=1, seeds=1)
    coded = trial.table.numbered["a0"]
    assert (coded == coded.max()).equals(rows["age"] >= 85) == found
    assert trial.advice.summary()["verdict"] == ("mitigate" if found else "do-not-mitigate")


def test_the_options_for_reading_reach_a_sweep():
    def keys(table, **options):
        return [spec.key for spec in plan_trial(table, **NAMED, features="x*", seeds=1, **options).specs]

    rows = people(measured())
    assert keys(rows.assign(ill=rows["ill"].replace(0, None)), blank_is_negative=True) == keys(rows)
    assert keys(rows.assign(ill=0.3 + 0.4 * rows["ill"]), cut=0.5) == keys(rows)
    coded = rows.assign(sex=rows["sex"].mask(rows.index < 9, "-1"))
    assert keys(coded, unknown=[-1], missing="drop") == keys(rows[9:])
