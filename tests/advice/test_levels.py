"""However a column is coded, it gives the levels and the advice that were meant."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from companion import UserError, advise, kl, sweep
from companion.advice.advise.ranking import advice_on
from companion.advice.coding.splits import find_split, split_names
from companion.advice.coding.table import prepare
from companion.advice.trial.planning import plan_trial
from companion.advice.weights import row_weights

ILL = np.tile([0, 1, 1, 0, 0, 1], 40)


def labelled(values, **options):
    return prepare({"ill": values, "sex": ["f", "m"] * 120}, label="ill", attributes="sex", **options)


def written(no, yes):
    """`ILL`, with each class taking its spellings in turn."""
    return [(ways := yes if ill else no)[at // 6 % len(ways)] for at, ill in enumerate(ILL)]


def divergence(labels, levels):
    joint = pd.crosstab(np.asarray(labels), np.asarray(levels), normalize=True).to_numpy()
    return entropy(np.outer(joint.sum(axis=1), joint.sum(axis=0)).ravel(), joint.ravel())


@pytest.mark.parametrize(
    ("no", "yes", "options"),
    [
        (["0", "FALSE", "no", "N", "0.0"], ["1", "TRUE", "yes", "Y", "1.0"], {}),
        (["0", "f", "negative"], ["TRUE", "t", "Positive"], {"positive": 1}),
        ([0], [1], {"positive": "true"}),
        (["0", "other"], ["1", "1.0", "01"], {"positive": "1"}),
        (["Mass", "No effusion|Mass"], ["Effusion", "Mass| effusion"], {"positive": "Effusion"}),
        (["Mass; Edema"], ["Nodule; Mass", "Hernia"], {"positive": ["Nodule", "Hernia"]}),
        ([[], ["Mass"]], [["Mass", "Effusion"], ["Effusion"]], {"positive": "Effusion"}),
        ([None, 0.0], [1.0], {"blank_is_negative": True}),
        ([""], ["x"], {"blank_is_negative": True}),
        (["", "Mass"], ["Effusion"], {"blank_is_negative": True, "positive": "Effusion"}),
        ([0, 0.2, 0.49], [0.5, 0.8, 1], {"cut": 0.5}),
        (["", "0,25"], ["0,75"], {"cut": 0.5, "blank_is_negative": True}),
    ],
)
def test_a_label_is_read_as_meant_here_and_in_another_table(no, yes, options):
    label = labelled(values := written(no, yes), **options).label
    assert label.codes.tolist() == label.find(pd.Series(values)).tolist() == ILL.tolist()


def test_positive_merges_more_lists_of_findings_than_a_label_may_have_classes():
    lists = [f"{'Effusion|' * ill}finding {at}" for at, ill in enumerate(ILL)]
    assert labelled(lists, positive="Effusion").label.codes.tolist() == ILL.tolist()
    with pytest.raises(UserError, match="--positive"):
        labelled(lists)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (["unknown", *written(["0"], ["1", "1.0"])[1:]], {"positive": "1"}),
        ([-1, *written([None, 0], [1])[1:]], {"unknown": {"ill": -1}, "blank_is_negative": True}),
        ([9, *written([0.1], [0.9])[1:]], {"unknown": [9], "cut": 0.5}),
    ],
)
def test_an_unknown_label_is_neither_class(values, options):
    coded = labelled(values, missing="drop", **options)
    assert (coded.missing, coded.label.codes.tolist()) == ({"ill": 1}, ILL[1:].tolist())


@pytest.mark.parametrize(
    ("values", "options", "fix"),
    [
        (written([0, 0.25], [0.75, 1]), {}, "--cut"),
        (written([0], [1]), {"cut": 0.5, "positive": 1}, "--positive"),
        (written(["", "benign"], ["malignant"]), {"blank_is_negative": True}, "--positive"),
        (written(["", 0], [1]), {"blank_is_negative": True, "positive": 0}, "--positive"),
        (written([0], [1]), {"unknown": {"sx": [9]}}, "'sex'"),
        (written(["Mass"], ["Mass|Effusion"]), {"positive": "Efusion"}, "'Effusion'"),
    ],
)
def test_an_ambiguous_label_is_refused(values, options, fix):
    with pytest.raises(UserError, match=fix):
        labelled(values, **options)


def attribute(values, name="a", **options):
    table = pd.DataFrame({"ill": np.arange(len(values)) % 2, name: values})
    return prepare(table, label="ill", attributes=name, **options).attributes[name]


@pytest.mark.parametrize(
    ("values", "count"),
    [
        (["yes", "Y", "TRUE", "1", "N", "0.0", "unknown"], 3),
        (["F", "M", "N", "0"], 4),
        (["1", "2", "yes", "no"], 4),
        (["no", "negative", "positive"], 3),
        (["123456789012345678", "123456789012345679"], 2),
    ],
)
def test_only_spellings_of_one_thing_are_merged(values, count):
    assert len(attribute(values).levels) == count


@pytest.mark.parametrize("code", [-1, -99, 999])
def test_a_code_for_unknown_never_shares_a_bin(code):
    values = [code, 1, 2, 3, 4, 5, 6]
    codes = attribute(values, bins={"a": [4]}).codes
    assert np.bincount(codes)[codes].tolist() == [1, 3, 3, 3, 3, 3, 3]
    named = attribute(values, bins={"a": [4]}, unknown={"a": [float(code)]}, missing="keep")
    assert named.codes.tolist() == named.find(pd.Series(values)).tolist() == [2, 0, 0, 0, 1, 1, 1]


def test_codes_stay_levels_without_a_look_at_the_label():
    wide = np.tile(np.arange(40) * 7, 20)
    assert len(attribute(pd.Categorical(wide)).levels) == len(attribute(wide, "Site ID").levels) == 40
    assert len(attribute(np.tile(range(1, 17), 50)).levels) == 16
    assert len(attribute(wide).levels) == len(attribute(np.tile(range(0, 90, 5), 50)).levels) == 4


def test_an_id_is_one_patient_however_it_is_written():
    ids = [way.format(100_000 + n) for way in ("{}", "{}.0", "{:09}") for n in range(40)]
    ids[0] = "1e+05"
    table = {"ill": ILL, "sex": ["f", "m"] * 120, "id": ids + [str(10**17 + n) for n in range(120)]}
    patients = prepare(table, label="ill", attributes="sex", patient="id").patients
    assert pd.factorize(patients)[0].tolist() == [*range(40)] * 3 + [*range(40, 160)]


@pytest.mark.parametrize("ids", [10**17 + np.arange(240.0), [f"1.{n:05}E+17" for n in range(240)]])
def test_ids_that_were_rounded_are_refused(ids):
    with pytest.raises(UserError, match="as text"):
        prepare({"ill": ILL, "sex": ["f", "m"] * 120, "id": ids}, label="ill", attributes="sex", patient="id")


def aged(risky, size=5000):
    rng = np.random.default_rng(0)
    age = rng.normal(55, 15, size).round()
    return pd.DataFrame({"ill": rng.random(size) < np.where(risky(age), 0.9, 0.2), "age": age})


@pytest.mark.parametrize(
    ("risky", "cuts"),
    [(lambda age: age > 85, {86}), (lambda age: age < 25, {25}), (lambda age: age == 50, {50, 51})],
)
def test_a_shortcut_in_a_tail_or_band_is_cut_out_and_weighted_away(risky, cuts):
    table = aged(risky).reset_index()
    assert cuts <= set(advice_on(table, label="ill", attributes="age").coded.attributes["age"].cuts)
    weights = row_weights(table, label="ill", attributes="age", id="index")["weight"]
    inside = risky(table["age"])
    assert np.average(table["ill"][inside], weights=weights[inside]) == pytest.approx(table["ill"].mean())


def test_a_smooth_trend_keeps_its_quarters():
    table = aged(lambda age: age + np.random.default_rng(1).normal(0, 30, len(age)) > 70, size=100_000)
    assert len(advice_on(table, label="ill", attributes="age").coded.attributes["age"].levels) == 4


def test_only_training_labels_choose_the_cuts():
    table = aged(lambda age: age > 85, size=10_000).assign(split=["train", "test"] * 5000)
    test = table["split"] == "test"
    table.loc[test, "ill"] = table["age"][test] < 30
    coded = prepare(table, label="ill", attributes="age")
    age = coded.searched(np.asarray(table["split"]) == "train").attributes["age"]
    quarters = coded.attributes["age"]
    assert set(age.cuts) - set(quarters.cuts) == {86}
    assert ((age.codes == 4) == (table["age"] > 85)).all()


def coded(count):
    rng = np.random.default_rng(0)
    names = rng.integers(count, size=6000)
    return pd.DataFrame({"ill": rng.random(6000) < np.where(names % 2, 0.85, 0.15), "a": 10 * names})


@pytest.mark.parametrize("count", [16, 60])
def test_numbers_that_are_names_remove_what_names_would(count):
    table = coded(count)
    ranking = advise(table, label="ill", attributes="a")
    assert ranking["removed"][0] == pytest.approx(divergence(table["ill"], table["a"]))


def test_too_many_codes_are_refused_and_not_binned():
    with pytest.raises(UserError, match="150 and the limit is 100"):
        advise(coded(150), label="ill", attributes="a")


@pytest.fixture
def birds():
    """A shortcut in the training rows alone, as in Waterbirds."""
    cells = {"train": (700, 37, 11, 211), "val": (93, 93, 27, 27), "test": (451, 451, 128, 128)}
    rows = [(*divmod(cell, 2), name) for name, sizes in cells.items() for cell in np.repeat(range(4), sizes)]
    return pd.DataFrame(rows, columns=["y", "place", "split"])


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("split", ["train", "val", "test"]),
        ("Partition", [0, 1, 2]),
        ("which", ["Training", "id_val", "TEST set"]),
        ("is_train", [True, False, False]),
        ("is_test", [0, 1, 1]),
    ],
)
def test_only_the_training_rows_are_advised_on(birds, header, words, tmp_path):
    training = birds[birds["split"] == "train"]
    birds[header] = birds.pop("split").map(dict(zip(["train", "val", "test"], words, strict=True)))
    birds.to_csv(tmp_path / "rows.csv", index=False)
    found, pooled = (
        advise(tmp_path / "rows.csv", label="y", attributes="place", split=s) for s in (None, False)
    )
    assert found["removed"][0] == pytest.approx(divergence(training["y"], training["place"]))
    assert pooled["removed"][0] == pytest.approx(divergence(birds["y"], birds["place"]))


def test_test_rows_need_no_label_and_get_no_weight(birds):
    birds["y"] = birds["y"].where(birds["split"] == "train")
    weights = row_weights(birds[::-1].reset_index(), label="y", attributes="place", id="index", split="split")
    assert sorted(weights["index"]) == list(range(959))


@pytest.mark.parametrize(
    "columns",
    [
        {"split": [0, 1, 1]},
        {"split": [1, 2, 3]},
        {"set": ["train", "test", ""]},
        {"split": ["train", "train", "test"], "split2": ["train", "test", "test"]},
    ],
)
def test_ambiguous_splits_are_refused(columns):
    with pytest.raises(UserError, match="--all-rows"):
        find_split(pd.DataFrame(columns))


def test_other_columns_are_not_taken_for_splits():
    columns = {"fold": [0, 1, 2], "grade": [0, 1, 2], "test": [0, 1, 1], "travel": ["train", "bus", "car"]}
    assert find_split(pd.DataFrame(columns | {"split": "train"})) is None
    assert split_names(pd.Series(["2.0", "0", "1"])).tolist() == ["test", "train", "val"]


def test_the_options_reach_advise_and_audit(command, birds, tmp_path):
    birds["risk"] = birds["y"]
    birds["y"] = np.where(birds["y"], 0.8, np.nan)
    birds.loc[[0, len(birds) - 1], "place"] = -1
    birds.to_csv(tmp_path / "rows.csv", index=False)
    shared = [tmp_path / "rows.csv", "--label", "y", "--attributes", "place", "--format", "json"]
    shared += ["--cut", 0.5, "--blank-is-negative", "--unknown", "place=-1", "--missing", "drop"]
    for more, advised, audited in [(["--split", "split"], 958, 1157), (["--all-rows"], 2355, 2355)]:
        assert json.loads(command("advise", *shared, *more)[1])["rows"] == advised
        assert json.loads(command("audit", *shared, *more, "--score", "risk")[1])[0]["n"] == audited


def test_the_options_reach_a_sweep(command, birds, tmp_path, monkeypatch):
    def rows_planned(*arguments, **options):
        sys.exit(len(plan_trial(*arguments, **options).table.coded))

    monkeypatch.setattr("companion.api.plan_trial", rows_planned)
    birds.loc[0, ["place", "split"]] = [-1, "?"]
    birds.assign(y=np.where(birds["y"], 0.8, np.nan), x=birds.index).to_csv(tmp_path / "rows.csv")
    arguments = ["--label", "y", "--attributes", "place", "--features", "x", "--missing", "drop"]
    arguments += ["--cut", 0.5, "--blank-is-negative", "--unknown", "-1", "--all-rows"]
    assert command("sweep", tmp_path / "rows.csv", *arguments)[0] == len(birds) - 1


def test_a_bare_string_is_one_name_and_a_list_of_one_is_too(birds, tmp_path):
    assert kl(groupings="AY")["grouping"].tolist() == ["AY"]
    planned = sweep("mnist5k", methods="gdro", groupings="AY", seeds=1, store=tmp_path, dry_run=True)
    assert planned["runs"][0] == 1
    assert advise(birds, label=["y"], attributes="place").attrs["grouping"] == "y × place"
    with pytest.raises(UserError, match="one column"):
        advise(birds, label="y", attributes="place", patient=["y", "split"])
