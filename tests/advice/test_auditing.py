import tracemalloc

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from sklearn.metrics import accuracy_score, balanced_accuracy_score, precision_score, roc_auc_score

from companion import UserError, audit
from companion.advice.audit import bootstrap


def audited(table, attributes, **options):
    return audit(table, label="ill", score="risk", attributes=attributes, **options)


@pytest.mark.parametrize("attributes", [["site"], ["sex", "site"]])
def test_estimates_agree_with_fairlearn(clinic, attributes):
    decisions = {
        "accuracy": accuracy_score,
        "balanced_accuracy": balanced_accuracy_score,
        "true_positive_rate": true_positive_rate,
        "false_positive_rate": false_positive_rate,
        "precision": precision_score,
        "selection_rate": selection_rate,
    }
    result = audited(clinic, attributes, intersections=True)
    ours = result[result["attribute"] == " × ".join(attributes)].set_index(["metric", "group"])["estimate"]
    overall = result[result["attribute"] == "(all)"].set_index("metric")["estimate"]
    for metrics, predictions in [
        (decisions, (clinic["risk"] >= 0.5) * 1),
        ({"auc": roc_auc_score}, clinic["risk"]),
    ]:
        theirs = MetricFrame(
            metrics=metrics, y_true=clinic["ill"], y_pred=predictions, sensitive_features=clinic[attributes]
        )
        for metric in metrics:
            expected = {
                " × ".join(np.atleast_1d(group)): value for group, value in theirs.by_group[metric].items()
            }
            assert ours[metric].to_dict() == pytest.approx(expected)
            assert ours[f"{metric}_range"].item() == pytest.approx(theirs.difference()[metric])
            assert overall[metric] == pytest.approx(theirs.overall[metric])


def test_intervals_agree_with_a_plain_bootstrap(clinic):
    rng, rows = np.random.default_rng(1), clinic[["ill", "risk"]].to_numpy()
    draws = [roc_auc_score(*rng.choice(rows, len(rows)).T) for _ in range(300)]
    ours = audited(clinic, "sex").iloc[0]
    assert [ours["low"], ours["high"]] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.003)


def test_the_result_does_not_depend_on_the_size_of_a_block(clinic, monkeypatch):
    whole = audited(clinic, ["sex", "drain"], resamples=100)
    monkeypatch.setattr(bootstrap, "BLOCK", 333)
    pd.testing.assert_frame_equal(audited(clinic, ["sex", "drain"], resamples=100), whole, check_exact=True)


def test_an_audit_takes_under_60_bytes_a_row(clinic):
    table = clinic[["ill", "risk"]].assign(sex=clinic["sex"].eq("Male") * 1, old=clinic["age"].gt(50) * 1)
    table = pd.concat([table] * 100, ignore_index=True)
    tracemalloc.start()
    audited(table, ["sex", "old"], resamples=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * len(table)


def test_the_sex_gap_that_is_really_drains(clinic):
    rows = audited(clinic, ["sex", "drain", "site"]).query("metric == 'true_positive_rate_gap_balanced'")
    findings = {(row.attribute, row.balanced_on): row.note for row in rows.itertuples()}
    assert findings["sex", "drain"] == "explained"
    assert findings["sex", "site"] == findings["drain", "sex"] == "survives"


def test_a_balanced_gap_is_the_gap_of_reweighted_rows(clinic):
    counts = pd.crosstab([clinic["ill"], clinic["drain"]], clinic["sex"])
    shared = counts.prod(axis=1) / counts.sum(axis=1)
    weights = counts.rdiv(shared, axis=0).stack().rename("weight")
    aucs = {
        sex: roc_auc_score(rows["ill"], rows["risk"], sample_weight=rows["weight"])
        for sex, rows in clinic.join(weights, on=["ill", "drain", "sex"]).groupby("sex")
    }
    ours = audited(clinic, "sex", balance_on="drain").query("metric == 'auc_gap_balanced'")
    assert ours["estimate"].item() == pytest.approx(aucs["Female"] - aucs["Male"])


def test_groups_that_share_no_stratum_are_not_compared(clinic):
    rows = audited(clinic.assign(ward=clinic["sex"]), "sex", balance_on="ward").dropna(subset="balanced_on")
    assert rows["estimate"].isna().all() and set(rows["note"]) == {"no rows to compare"}


def test_three_average_accuracies_have_three_names_and_name_their_groupings():
    # Cells (place, ill): 6 rows with 6 right, 2 with 1, 2 with 0 and 2 with 2.
    table = {"place": list("aaaaaaaabbbb"), "ill": [0] * 6 + [1, 1, 0, 0, 1, 1], "risk": [0] * 7 + [1] * 5}
    training = {"place": list("aaaaaaabbb"), "ill": [0] * 7 + [0, 1, 1]}
    result = audited(table, "place", training=training, trained_on="ill × site", selected_on="none")
    rows = result[result["group"] == "(all)"].set_index("metric")
    expected = {"accuracy": 9 / 12, "balanced_accuracy": 0.75, "cell_balanced_accuracy": 2.5 / 4}
    expected |= {"train_weighted_accuracy": 0.9, "worst_cell_accuracy": 0}
    assert rows["estimate"][list(expected)].to_dict() == pytest.approx(expected)
    groupings = rows.loc[
        "worst_cell_accuracy", ["training_grouping", "selection_grouping", "reporting_grouping"]
    ]
    assert groupings.tolist() == ["ill × site", "none", "ill × place"]


def test_a_one_class_group_and_an_empty_one_are_undefined_with_a_reason(clinic):
    clinic.loc[clinic.query("ill == 1 and sex == 'Male'").index[:30], "site"] = "Bergen"
    rows = audited(clinic, ["sex", "site"], intersections=True).set_index(["group", "metric"]).sort_index()
    one_class, empty = rows.loc["Bergen"].loc["auc"], rows.loc["Female × Bergen"]
    assert np.isnan(one_class["estimate"]) and one_class["note"] == "no negative rows"
    assert empty["estimate"].isna().all() and set(empty["n"]) == {0} and set(empty["note"]) == {"no rows"}


def test_a_two_row_group_counts_its_valid_resamples_and_is_not_certain(clinic):
    clinic.loc[:1, ["site", "ill", "risk"]] = [["Bergen", 1, 0.9], ["Bergen", 0, 0.1]]
    rows = audited(clinic, "site").query("group == 'Bergen'").set_index("metric")
    # A resample misses a given row with probability 1/e.
    assert rows.loc["accuracy", "resamples"] == pytest.approx(1000 * (1 - np.exp(-2)), abs=50)
    assert rows.loc["auc", "resamples"] == pytest.approx(1000 * (1 - np.exp(-1)) ** 2, abs=50)
    assert rows.loc["accuracy", "estimate"] == 1 and rows.loc["accuracy", "low"] < 0.5


@pytest.mark.parametrize(
    "pairs",
    [[("a-b", "c"), ("a", "b-c")], [("a × b", "c"), ("a", "b × c")], [("x" * 99 + n, "c") for n in "12"]],
)
def test_intersections_stay_distinct(pairs):
    table = pd.DataFrame(pairs * 2, columns=["u", "v"]).assign(ill=[1, 1, 0, 0], risk=[1, 0, 0, 1])
    rows = audited(table, ["u", "v"], intersections=True).query(
        "attribute == 'u × v' and metric == 'accuracy'"
    )
    assert rows["group"].is_unique
    assert sorted(rows["estimate"].dropna()) == [0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [("risk = risk * 10", "--threshold"), ("ill = site", "--positive"), ("risk = sex", "not a number")],
)
def test_what_would_need_a_guess_is_refused(clinic, change, message):
    with pytest.raises(UserError, match=message):
        audited(clinic.eval(change), "drain")


def test_positive_names_the_class_that_scores_high(clinic):
    named = clinic.assign(ill=clinic["ill"].map({0: "well", 1: "Ill"}))
    both = audited(named, "sex", positive="ill"), audited(clinic, "sex")
    pd.testing.assert_frame_equal(*(result.drop(columns="cell") for result in both))
    assert any("under 0.5" in note for note in audited(named, "sex", positive="well").attrs["notes"])


# Cells (place, ill) are right in 100 of 100, 50 of 100, 0 of 100 and 100 of 100 rows.
PLACES = pd.DataFrame(
    {"place": np.repeat(["a", "b"], 200), "ill": np.repeat([0, 1, 0, 1], 100), "risk": [0] * 150 + [1] * 250}
)
TRAINED = pd.DataFrame({"place": list("aaaaaaabbb"), "ill": [0] * 7 + [0, 1, 1]})


def train_weighted(training, table=PLACES, **options):
    result = audited(table, "place", training=training, **options).set_index("metric")
    return result.loc["train_weighted_accuracy", ["estimate", "low", "high"]].tolist()


@pytest.mark.parametrize(
    "extra", [{"place": None, "ill": 1}, {"place": "b", "ill": None}, {"place": "-9", "ill": 0}]
)
def test_a_training_row_with_a_missing_value_takes_no_part(extra):
    training = pd.concat([TRAINED, pd.DataFrame([extra] * 10)])
    assert train_weighted(training, unknown=["-9"]) == pytest.approx(train_weighted(TRAINED))


def test_missing_values_are_a_cell_of_training_too_if_they_are_kept():
    holed = [rows.assign(place=rows["place"].replace("b", None)) for rows in (TRAINED, PLACES)]
    assert train_weighted(*holed, missing="keep")[0] == pytest.approx(0.9)


def test_a_level_that_only_training_has_may_have_any_accuracy():
    _, low, high = train_weighted(TRAINED)
    training = pd.concat([TRAINED, TRAINED.assign(place="c")])
    assert train_weighted(training) == pytest.approx([0.9, low / 2, (1 + high) / 2])
    assert np.isnan(train_weighted(TRAINED.assign(place="c"))).all()


def test_a_class_that_only_training_has_is_not_the_positive_one():
    table = PLACES.assign(ill=PLACES["ill"].map({0: "mole", 1: "melanoma"}))
    training = TRAINED.assign(ill=["wart"] * 8 + ["melanoma"] * 2)
    assert train_weighted(training, table, positive="melanoma")[0] == pytest.approx(0.9)


def test_validation_rows_are_audited_only_where_there_are_no_test_rows():
    splits = {"train": 200, "val": 120, "test": 80}
    table = PLACES.sample(frac=1, random_state=0).assign(split=np.repeat([*splits], [*splits.values()]))
    assert [audited(table.head(rows), "place")["n"][0] for rows in (400, 320)] == [80, 120]
    with pytest.raises(UserError, match="no row as test"):
        audited(table.head(200), "place", split="split")


def test_training_and_test_rows_of_one_table_are_not_pooled():
    both = pd.concat([TRAINED.assign(split="train"), PLACES.assign(split="test")])
    assert train_weighted(both, both) == pytest.approx(train_weighted(TRAINED))
    assert audited(both.fillna({"risk": 0}), "place", split=False)["n"][0] == 410


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ({0: None, 1: 1}, {"blank_is_negative": True}),
        ({0: 0.2, 1: 0.7}, {"cut": 0.5}),
        ({0: "neg", 1: "pos"}, {}),
    ],
)
def test_a_label_is_read_as_advise_reads_it_in_both_tables(written, options):
    training, table = (rows.assign(ill=rows["ill"].map(written)) for rows in (TRAINED, PLACES))
    assert train_weighted(training, table, **options) == pytest.approx(train_weighted(TRAINED))
