"""What the audit and the trial say at a glance, against hand counts, fairlearn and simulation. No torch."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, true_positive_rate
from scipy.special import ndtr

from companion import audit
from companion.advice.audit.report import audit_tables
from companion.advice.trial.findings import beside_erm, findings, on_test_rows
from companion.advice.trial.planning import plan_trial
from companion.advice.trial.rates import Cells
from companion.advice.trial.report import trial_tables
from companion.datasets.draws import draw
from companion.studies.spec import Run


def counted(cells):
    """Rows from each group's true negatives, false positives, false negatives and true positives."""
    rows = [(group, at // 2, at % 2) for group, counts in cells.items() for at in np.repeat(range(4), counts)]
    return audit(pd.DataFrame(rows, columns=["g", "y", "s"]), label="y", score="s", attributes="g")


@pytest.mark.parametrize("scale", [1, 2], ids=["it is the largest", "another is"])
def test_the_headline_names_the_group_that_is_worse_off_whichever_is_largest(scale):
    # The pattern of COMPAS: one group is flagged more readily, so the other has more cases missed.
    result = counted(
        {"a": [990, 805, 532, 1369], "b": scale * np.array([1139, 349, 461, 505]), "c": [3, 0, 2, 0]}
    )
    first, second = result.attrs["worse_off"]
    assert (first["group"], first["metric"], first["against"]) == ("a", "false_positive_rate", "b")
    assert (first["estimate"], first["against_estimate"]) == pytest.approx((805 / 1795, 349 / 1488))
    assert (second["group"], second["metric"]) == ("b", "true_positive_rate")
    assert "0.448" in result.attrs["points"][0] and "0.235" in result.attrs["points"][0]
    worst = {"cell": "y = 1, g = b", "accuracy": pytest.approx(505 / 966), "rows": 966 * scale}
    assert result.attrs["worst_cell"] == worst
    assert result.query("metric == 'worst_cell_accuracy'")["cell"].item() == "y = 1, g = c"


def test_the_headline_names_the_worst_group_and_not_the_one_whose_gap_is_surest():
    result = counted({"large": [2100, 900, 90, 900], "good": [1800, 200, 50, 500], "bad": [30, 70, 5, 50]})
    assert result.attrs["worse_off"][0]["group"] == "bad"


def test_shuffled_attributes_seldom_give_a_headline_though_single_intervals_often_miss():
    rng, alarms, alone = np.random.default_rng(0), 0, 0
    for _ in range(30):
        patient = rng.integers(700, size=1500)
        ill = (rng.random(700) < 0.3)[patient]
        rows = pd.DataFrame(
            {"ill": ill, "patient": patient, "site": rng.geometric(0.25, 700).clip(max=12)[patient]}
        )
        rows["risk"] = ndtr(ill - 0.5 + rng.normal(size=700)[patient] + 0.5 * rng.normal(size=1500))
        result = audit(rows, label="ill", score="risk", attributes="site", patient="patient", resamples=200)
        alarms += bool(result.attrs["worse_off"])
        alone += (result["clear"].notna() & (result["low"] * result["high"] > 0)).any()
    assert alarms <= 2 and alone >= 15 and 25 <= result.attrs["examined"] <= 33


def test_one_badly_ranked_patient_does_not_make_a_group_worse_off():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"ill": np.resize([0, 1], 2000), "site": "large"}).assign(risk=rng.normal(size=2000))
    small = pd.DataFrame({"ill": [0] * 30 + [1], "site": "small", "risk": [*rng.normal(size=30), -3]})
    rows = pd.concat([rows.assign(risk=rows["risk"] + 1.5 * rows["ill"]), small])
    assert audit(rows, label="ill", score="risk", attributes="site", threshold=0.75).attrs["worse_off"] == []


def test_an_attribute_with_one_level_has_no_gap_to_show():
    result = counted({"a": [20, 10, 10, 20]})
    assert (result.attrs["examined"], result.attrs["worse_off"], len(audit_tables(result))) == (0, [], 2)


@pytest.fixture
def wards():
    """A drain agrees with the label in 80% of rows. A tenth of the rows are in the east ward."""
    rng = np.random.default_rng(0)
    ill = rng.random(8000) < 0.5
    drain = np.where(rng.random(8000) < 0.8, ill, ~ill)
    rows = {"ill": ill * 1, "drain": drain * 1, "ward": np.where(rng.random(8000) < 0.1, "east", "west")}
    return pd.DataFrame(rows).assign(sign=1.5 * ill + rng.normal(size=8000), noise=rng.normal(size=8000))


def tried(rows, erm, mitigated, seeds=1, attributes=("drain", "ward")):
    """A trial in which each model's scores are given: a column, or a function of the seed."""
    options = {"features": "sign", "methods": "resampling", "top": 1, "seeds": seeds}
    trial, runs = plan_trial(rows, label="ill", attributes=attributes, **options), {}
    for spec in trial.specs:
        held, scores = (
            draw(spec.data).rows.query("split != 'train'"),
            erm if spec.method == "erm" else mitigated,
        )
        scores = scores(spec.data.seed) if callable(scores) else scores
        runs[spec.key] = Run(spec, held, scores.to_numpy()[held["row"]])
    return findings(trial, runs), trial, runs


def test_rates_gaps_and_worst_cells_agree_with_fairlearn_before_and_after(wards):
    result, trial, runs = tried(wards, wards["sign"] + 2 * wards["drain"], wards["sign"])
    test, found = wards[trial.table.rows("test")], beside_erm(result).query("attribute == 'drain'")
    metrics = {"true_positive_rate": true_positive_rate, "false_positive_rate": false_positive_rate}
    for prefix, (spec,) in zip(("erm_", ""), trial.arms.values(), strict=True):
        scores, cut = on_test_rows(runs[spec.key])
        rates = MetricFrame(
            metrics=metrics, y_true=test["ill"], y_pred=scores > cut, sensitive_features=test["drain"]
        )
        ours = found.groupby("metric")[f"{prefix}estimate"].agg(list)
        for metric, values in rates.by_group.items():
            assert ours[metric] == pytest.approx(values.tolist())
            assert ours[f"{metric}_gap"] == pytest.approx(
                [values.sum() - 2 * values[test["drain"].mode()[0]]]
            )
        worst = min(*rates.by_group["true_positive_rate"], *1 - rates.by_group["false_positive_rate"])
        assert ours["worst_cell_accuracy"] == pytest.approx([worst])
    changed = found[found["metric"].str.contains("gap|worst")]
    assert changed["finding"].tolist() == ["gain"] * 3
    assert np.allclose(changed["difference"], changed["estimate"] - changed["erm_estimate"])
    gaps = changed.dropna(subset="reference")
    assert gaps["erm_clear"].all() and not gaps["clear"].any()
    assert any(f"{abs(gap):.3f}" in result.attrs["summary"] for gap in gaps["erm_estimate"])
    assert (result.attrs["losers"], result.attrs["untested"], result.attrs["seeds_needed"]) == ([], 0, None)


@pytest.mark.parametrize(("lean", "finding"), [(1.2, "loss"), (-0.5, "unclear"), (-1.2, "loss")])
def test_a_gap_that_overshoots_has_not_closed(wards, lean, finding):
    east = wards["ward"] == "east"
    result, *_ = tried(wards, wards["sign"] + 0.5 * east, wards["sign"] + lean * east)
    assert finding in set(beside_erm(result).query("attribute == 'ward' and reference == 'west'")["finding"])
    assert "gain" not in set(result.query("attribute == 'ward' and reference == 'west'")["finding"])


def test_a_group_that_loses_is_in_the_summary_of_a_gain(wards):
    blind = wards["sign"].mask(wards["ward"] == "east", 0.75 + wards["noise"])
    result, *_ = tried(wards, wards["sign"] + 3 * wards["drain"], blind)
    loser = result.attrs["losers"][0]
    assert (result.attrs["verdict"], loser["attribute"], loser["group"]) == ("gain", "ward", "east")
    assert "east" in result.attrs["points"][2] and f"{loser['difference']:+.3f}" in result.attrs["points"][2]
    assert loser["difference"] < -0.15 and len(trial_tables(result)) == 5


def test_the_untested_share_of_the_target_is_in_the_first_sentence(wards):
    wards.loc[wards.query("ill == 0").index[:2400], "ward"] = "wellness"
    result, trial, _ = tried(wards, wards["sign"], wards["sign"], attributes="ward")
    share = (wards["ward"][trial.table.rows("test")] == "wellness").mean()
    assert (
        result.attrs["untested"] == pytest.approx(share) and f"{1 - share:.0%}" in result.attrs["points"][0]
    )


def test_more_seeds_are_advised_only_where_they_settle_it(wards):
    def leaning(*amounts):
        return lambda seed: wards["sign"] + amounts[seed % 3] * wards["drain"]

    unsteady = wards["sign"] + 2 * wards["drain"], leaning(0, 1, 1.7)
    result, *_ = tried(wards, *unsteady, seeds=3)
    assert (
        result.attrs["verdict"] == "no-clear-gain"
        and f"--seeds {result.attrs['seeds_needed']}" in result.attrs["summary"]
    )
    assert tried(wards, *unsteady, seeds=result.attrs["seeds_needed"])[0].attrs["verdict"] == "gain"
    alike = wards["sign"] + 0.5 * wards["noise"], wards["sign"] - 0.5 * wards["noise"]
    assert tried(wards, *alike, seeds=3)[0].attrs["seeds_needed"] is None


@pytest.mark.parametrize("lean", [0, 0.8], ids=["alike cells", "one worse cell"])
def test_intervals_cover_the_gaps_the_worst_cell_and_their_changes(lean):
    """ERM flags scores over 1/2 after adding `lean` in group 1 of 3. Each patient has two like rows."""
    worst, gap = ndtr(0.5 - lean), ndtr(lean - 0.5) - ndtr(-0.5)
    truth = {"worst_cell_accuracy": (ndtr(0.5), ndtr(0.5) - worst), "false_positive_rate_gap": (0, -gap)}
    rng, covered, patients = np.random.default_rng(0), [], np.arange(1200) // 2
    for _ in range(150):
        ill, group = rng.integers(2, size=600)[patients], rng.choice(3, 600, p=[0.6, 0.25, 0.15])[patients]
        scores = ill + 0.8 * rng.normal(size=600)[patients] + 0.6 * rng.normal(size=(2, 1200))
        after, before = (scores + [[0], [lean]] * (group == 1) > 0.5) == ill
        rows = Cells(ill, patients, group, "abc", list("uvwxyz")).compared(after[None], before[None])
        covered.append(
            [
                holds
                for row in rows
                if row["metric"] in truth and row["group"] != "c"
                for holds in (
                    row["low"] <= truth[row["metric"]][0] <= row["high"],
                    row["difference_low"] <= truth[row["metric"]][1] <= row["difference_high"],
                )
            ]
        )
    assert np.shape(covered) == (150, 4) and np.mean(covered, axis=0).min() >= 0.92
