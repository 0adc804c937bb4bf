"""An audit's intervals over groups, on simulated tables whose true accuracies have a closed form."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from companion import audit
from companion.advice.audit.bootstrap import Bootstrap
from companion.advice.audit.gaps import summary_rows
from companion.advice.coding.table import prepare


def scored(rng, separations, shares, patients, each=1):
    """A site's classes are normal and lie `separations` apart, so both are right at Φ(half of that)."""
    site = rng.choice(len(shares), patients, p=np.divide(shares, sum(shares)))
    ill, patient = rng.random(patients) < 0.3, np.repeat(range(patients), each)
    score = (ill - 0.5) * np.take(separations, site) + 0.8 * rng.normal(size=patients)
    rows = pd.DataFrame({"ill": ill * 1, "site": np.take(list("abcdefghij"), site), "score": score})
    rows = rows.iloc[patient].assign(patient=patient)
    return rows.assign(score=rows["score"] + 0.6 * rng.normal(size=len(rows)))


@pytest.mark.parametrize(
    ("separations", "shares", "patients", "each"),
    [
        pytest.param([1] * 10, [1] * 10, 1000, 1, id="alike"),
        pytest.param([2] * 8, [200, 50, 20, 10, 5, 3, 2, 2], 600, 1, id="alike, some tiny"),
        pytest.param([1.5] * 5, [1] * 5, 200, 4, id="alike, repeated patients"),
        pytest.param([0, 2, 2, 2], [1] * 4, 1000, 1, id="one worse"),
    ],
)
@threadpool_limits.wrap(1)
def test_summaries_over_groups_cover_the_truth(separations, shares, patients, each):
    right, rng = ndtr(np.divide(separations, 2)), np.random.default_rng(0)
    truth = {"worst_cell_accuracy": right.min(), "cell_balanced_accuracy": right.mean()}
    truth |= {f"{name}_range": np.ptp(right) for name in ("balanced_accuracy", "true_positive_rate")}
    truth["auc_range"] = np.ptp(ndtr(np.divide(separations, np.sqrt(2))))
    found = []
    for _ in range(150):
        rows = scored(rng, separations, shares, patients, each)
        patient = "patient" if each > 1 else None
        coded = prepare(rows, label="ill", attributes="site", score="score", patient=patient)
        bootstrap = Bootstrap(coded, threshold=0, resamples=100, seed=0)
        sites = bootstrap.codes["site"]
        measured = [bootstrap.metrics(np.flatnonzero(sites == site)) for site in np.unique(sites)]
        summaries = summary_rows(measured, len(rows), None, [""] * 2 * len(measured))
        found += [row for row in summaries if row["metric"] in truth]
    found = pd.DataFrame(found)
    covered = found["metric"].map(truth).between(found["low"], found["high"])
    assert covered.groupby(found["metric"]).mean().min() >= 0.92
    if np.ptp(right):  # and they are not merely wide
        assert found.query("metric == 'worst_cell_accuracy'")["high"].max() < right.max() - 0.1
        assert found.query("metric == 'auc_range'")["low"].min() > 0.2


def test_a_cell_that_is_plainly_the_worst_has_its_own_exact_interval():
    rows = pd.DataFrame({"ill": [0, 1] * 600, "site": np.repeat(list("abc"), 400)})
    rows["score"] = rows["ill"].mask((rows.index < 200) & (rows["ill"] == 1), 0)
    result = audit(rows, label="ill", score="score", attributes="site").set_index("metric")
    wanted = binomtest(100, 200).proportion_ci()
    assert result.loc["worst_cell_accuracy", ["low", "high"]].tolist() == pytest.approx(wanted, abs=0.006)


@pytest.mark.parametrize("seed", range(3))
def test_no_interval_leaves_its_metrics_range_or_its_estimate(seed):
    rng = np.random.default_rng(seed)
    rows = scored(rng, [6, -6, 0, 1], [5, 5, 2, 1], 25, 3).assign(ward=rng.choice(["x", "y"], 75))
    named = {"label": "ill", "score": "score", "attributes": ["site", "ward"], "patient": "patient"}
    result = audit(rows, **named, threshold=0, intersections=True, training=rows).dropna(subset="estimate")
    least = np.where(result["metric"].str.contains("_gap"), -1, 0)
    steps = np.diff([least, result["low"], result["estimate"], result["high"], np.ones(len(result))], axis=0)
    assert steps.min() >= -1e-12
