import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, selection_rate, true_positive_rate
from sklearn.metrics import accuracy_score, roc_auc_score

from companion.analysis.metrics import best_threshold
from companion.papers.published import published
from companion.papers.subgroups.studies import select
from companion.studies import briefs
from companion.studies.planning import plan
from companion.studies.provenance import provenance
from companion.studies.results import results, tabulate
from companion.studies.scheduler import known
from companion.studies.spec import Run
from companion.studies.store import Store
from companion.theory.groupings import Grouping

SPECS = plan("mnist5k", methods=["erm", "gdro"], groupings=["AY", "S"])


def test_metrics_match_fairlearn_at_the_validation_threshold(invent):
    runs = [invent(spec) for spec in SPECS]
    for run, row in zip(runs, tabulate(runs).itertuples(), strict=True):
        val, test = run.rows[:16], run.rows[16:]
        predicted = run.scores[16:] > best_threshold(val["y"].to_numpy(), run.scores[None, :16])[0]
        frame = MetricFrame(
            metrics=accuracy_score, y_true=test["y"], y_pred=predicted, sensitive_features=test["S"]
        )
        expected = (
            roc_auc_score(test["y"], run.scores[16:]),
            frame.overall,
            frame.group_min(),
            frame.difference(),
        )
        assert (row.test_auc, row.test_accuracy, row.test_worst_S, row.test_gap_S) == pytest.approx(expected)


def test_metrics_by_group_match_fairlearn(invent):
    run = invent(SPECS[0])
    row, test, scores = tabulate([run]).iloc[0], run.rows[16:], run.scores[16:]
    predicted = scores > best_threshold(run.rows["y"].to_numpy()[:16], run.scores[None, :16])[0]
    given = {"y_true": test["y"], "y_pred": predicted}
    cells = MetricFrame(metrics=accuracy_score, sensitive_features=test[["A", "y"]], **given)
    assert row["test_worst_AY"] == pytest.approx(cells.group_min())
    rates = {"sensitivity": true_positive_rate, "flagged": selection_rate}
    expected = MetricFrame(metrics=rates, sensitive_features=test["A"], **given).by_group
    expected["logit"] = pd.Series(scores, dtype=float).groupby(test["A"].to_numpy()).mean()
    for (a, name), value in expected.stack().items():
        assert row[f"test_{name}_A{a}"] == pytest.approx(value, abs=1e-6)


def test_a_run_in_brief_has_the_same_row_and_is_never_served_for_its_scores(invent, tmp_path, monkeypatch):
    specs = plan("mnist5k", methods=["erm", "gdro"], groupings="AY", seeds=[77])
    runs, shipped = [invent(spec) for spec in specs], Store(tmp_path, "recorded")
    runs[1].details["group_weights"] = [0.25, 0.75]
    shipped.add_table(briefs.TABLE, briefs.in_brief(tabulate(runs), runs))
    monkeypatch.setattr(briefs, "recorded", lambda: shipped)
    expected = tabulate(runs).assign(origin="recorded")
    pd.testing.assert_frame_equal(results(specs), expected, check_like=True, check_dtype=False)
    assert briefs.briefs(specs)[specs[1].key].details["group_weights"] == [0.25, 0.75]
    assert not known(specs) and not briefs.known_in_brief(specs, retrain=True)


def test_constant_predictions_are_flagged(invent):
    table = tabulate([invent(SPECS[0], lambda rows: np.zeros(40)), invent(SPECS[1])])
    assert table["constant"].tolist() == [True, False]


def test_a_failed_run_has_its_reason_and_no_metrics(invent):
    table = tabulate([Run(SPECS[0], origin="failed", error="diverged"), invent(SPECS[1])])
    assert table["test_auc"].isna().tolist() == [True, False]
    assert table["error"].tolist() == ["diverged", ""]
    assert "1 failed" in provenance(table)
    assert "stand-in" in provenance(table)


def test_each_grouping_selects_on_validation_rows_alone(invent):
    def wrong_on(cells):
        def scores(rows):
            wrong = rows["row"].isin(cells) | (rows["split"] == "test") & (len(cells) == 2)
            return np.where(rows["y"].astype(bool) ^ wrong, 1.0, -1.0)

        return scores

    # The first misses one whole cell, and every test row. The second misses a row in each of three cells.
    runs = [invent(SPECS[0], wrong_on([1, 9])), invent(SPECS[1], wrong_on([0, 3, 6]))]
    chosen = select(runs, ["none", "YSA"])
    assert chosen[["grouping", "key"]].to_numpy().tolist() == [["none", SPECS[0].key], ["YSA", SPECS[1].key]]


def test_gappy_and_text_group_names_give_the_same_groups():
    rule = Grouping("site", ("site",))
    numbered, named = (
        rule.assign(pd.DataFrame({"site": ids}), 0) for ids in ([0, 3, 1, 3], ["a", "z", "b-c", "z"])
    )
    assert numbered.tolist() == named.tolist() == [0, 2, 1, 2]


def test_published_figures_come_under_our_names():
    table = published("test_auc", datasets=["mnist"]).set_index(["method", "grouping"])
    assert table.loc[("erm", "none"), ["estimate", "sd"]].tolist() == [0.792, 0.057]
    assert ("resampling", "noisy_AY_0.1") in table.index
