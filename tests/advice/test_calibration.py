"""Error rates and coverage over seeded simulated tables, whose true divergences are known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from companion import audit
from companion.advice.advise.ranking import rank
from companion.advice.coding.table import prepare

TABLES = 200
ALIGNED = 0.875  # The paper's mean of 95% and 80%.
AWKWARD = ["rare levels", "odd patients", "tails", "codes"]
EVERY_KIND = pytest.mark.parametrize("clustered", [False, True], ids=["independent", "repeated patients"])


def simulate(seed, planted, clustered):
    """2,000 to 50,000 rows and 1 to 8 attributes: even, skewed or continuous, of a patient or of a row."""
    rng = np.random.default_rng([seed, planted, clustered])
    size = int(2000 * 25 ** rng.random())
    visits = rng.geometric(1 / rng.uniform(2, 6), size) if clustered else np.ones(size, dtype=int)
    patient = np.repeat(np.arange(size), visits)[:size]

    def uniform(of_patient):
        return rng.random(size)[patient if of_patient else slice(None)]

    prevalence = rng.uniform(0.15, 0.5)
    table = pd.DataFrame({"patient": patient, "y": (uniform(True) < prevalence).astype(int)})
    for number in range(rng.integers(1, 9) - planted):
        edges = rng.dirichlet(np.full(rng.integers(2, 6), rng.choice([1, 10]))).cumsum()[:-1]
        draws = uniform(rng.random() < 0.6)
        table[f"noise{number}"] = draws if rng.random() < 0.2 else np.digitize(draws, edges)
    if planted:
        table["shortcut"] = table["y"] ^ (uniform(rng.random() < 0.5) > ALIGNED)
    return table, prevalence


def true_gains(prevalence):
    joint = np.array([[1 - prevalence], [prevalence]]) * [[ALIGNED, 1 - ALIGNED], [1 - ALIGNED, ALIGNED]]
    target = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return (target * np.log(target / joint)).sum(), (target * np.log(0.25 / joint)).sum()


@cache
def outcomes(planted, clustered):
    rows = []
    for seed in range(TABLES):
        table, prevalence = simulate(seed, planted, clustered)
        coded = prepare(
            table, label="y", attributes=table.columns[2:], patient="patient" if clustered else None
        )
        # With no gain counted as negligible, the noise floor alone must hold noise back.
        advice = rank(coded.searched(np.ones(len(coded), dtype=bool)), negligible=0)
        optimal, equal = true_gains(prevalence)
        ranking = advice.groupings.query("with_label and grouping != 'y'")
        truth = ranking["attributes"].map(lambda names: "shortcut" in names) * optimal
        covered = (ranking["low"] <= truth) & (truth <= ranking["high"])
        own = ranking["grouping"] == "y × shortcut"
        rows.append(
            {
                "recommended": advice.chosen.attributes if advice.chosen else (),
                "covered": covered.mean(),
                "shortcut covered": covered[own].mean(),
                "equal covered": ((ranking["equal_low"] <= equal) & (equal <= ranking["equal_high"]))[
                    own
                ].mean(),
            }
        )
    return pd.DataFrame(rows)


@EVERY_KIND
def test_unbiased_tables_get_do_not_mitigate(clustered):
    assert outcomes(False, clustered)["recommended"].tolist().count(()) >= 0.95 * TABLES


@EVERY_KIND
def test_a_planted_shortcut_is_recommended_and_no_noise_with_it(clustered):
    assert outcomes(True, clustered)["recommended"].tolist().count(("shortcut",)) >= 0.95 * TABLES


@EVERY_KIND
@pytest.mark.parametrize(
    ("planted", "column"),
    [(False, "covered"), (True, "covered"), (True, "shortcut covered"), (True, "equal covered")],
)
def test_intervals_cover(clustered, planted, column):
    assert 0.92 <= outcomes(planted, clustered)[column].mean() <= 0.98


def test_ignoring_repeated_patients_would_find_shortcuts_in_noise():
    tables = [simulate(seed, False, True)[0] for seed in range(20)]
    advice = [rank(prepare(table, label="y", attributes=table.columns[2:]), negligible=0) for table in tables]
    assert sum(each.chosen is not None for each in advice) >= 5


def awkward(kind, seed, planted, clustered):
    """Patients with a label and an attribute `a` of one awkward kind, which is a shortcut if `planted`."""
    rng = np.random.default_rng([seed, planted, clustered, AWKWARD.index(kind)])
    size, prevalence = int(rng.integers(2000, 4000)), rng.uniform(0.05, 0.3)
    if kind == "tails":
        a = rng.choice([rng.normal(55, 15, size).round(), rng.lognormal(size=size), rng.random(size)])
        marked = (side := rng.choice([-1, 1]) * a) > np.quantile(side, rng.uniform(0.95, 0.98))
    elif kind == "codes":
        codes = rng.choice(1000, rng.integers(13, 60), replace=False)
        a = rng.choice(codes, size)
        marked = np.isin(a, codes[: len(codes) // 3])
    else:
        marked = rng.random(size) < 0.3
        a = np.where(marked, "portable", "fixed").astype(object)
    if kind == "rare levels":
        a[:60] = [f"rare {number}" for number in rng.integers(rng.integers(1, 40), size=60)]
    table = pd.DataFrame({"y": rng.random(size) < np.where(marked & planted, 0.8, prevalence), "a": a})
    visits = rng.geometric(0.4, size) if clustered else np.ones(size, dtype=int)
    if kind == "odd patients":
        odd = rng.integers(1, 4)
        table.loc[: odd - 1, ["y", "a"]] = [[True, f"own {number}"] for number in range(odd)]
        visits[:odd] = 10 * 100 ** rng.random(odd)
    return table.loc[table.index.repeat(visits)].reset_index(names="patient")


def alarms(kind, planted, clustered, tables):
    found = 0
    for seed in range(tables):
        table = awkward(kind, seed, planted, clustered)
        patient = "patient" if table["patient"].duplicated().any() else None
        coded = prepare(table, label="y", attributes="a", patient=patient)
        advice = rank(coded.searched(np.ones(len(coded), dtype=bool)), negligible=0.01 * planted)
        found += advice.chosen is not None
    return found


@EVERY_KIND
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_tables_raise_few_false_alarms(kind, clustered):
    assert alarms(kind, False, clustered, tables=50) <= 2


@EVERY_KIND
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_tables_hide_no_shortcut(kind, clustered):
    assert alarms(kind, True, clustered, tables=20) >= 19


@EVERY_KIND
def test_audit_intervals_cover(clustered):
    """Scores are normal: 1.5 higher if ill, and 1 more with a drain. Sex matters only through drains."""
    drains = {"f": 0.3, "m": 0.7}
    tpr = {sex: p * norm.cdf(1.5) + (1 - p) * norm.cdf(0.5) for sex, p in drains.items()}
    auc = {sex: p * norm.cdf(2.5 / 2**0.5) + (1 - p) * norm.cdf(1.5 / 2**0.5) for sex, p in drains.items()}
    truth = {"auc": auc["f"], "true_positive_rate": tpr["f"], "false_positive_rate": norm.cdf(-1)}
    truth |= {"auc_gap": auc["f"] - auc["m"], "true_positive_rate_gap": tpr["f"] - tpr["m"]}
    truth |= {"auc_gap_balanced": 0, "true_positive_rate_gap_balanced": 0}
    covered = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        patient = np.repeat(np.arange(600), 4 if clustered else 1)
        female, ill = rng.random((2, 600))[:, patient] < [[0.35], [0.4]]
        drain = rng.random(600)[patient] < np.where(female, drains["f"], drains["m"])
        noise = 0.8 * rng.normal(size=600)[patient] + 0.6 * rng.normal(size=len(patient))
        table = {"ill": ill, "sex": np.where(female, "f", "m"), "drain": drain, "patient": patient}
        table["score"] = ill * (1.5 + drain) + noise
        options = {"patient": "patient", "balance_on": "drain", "threshold": 1, "resamples": 400}
        rows = audit(table, label="ill", score="score", attributes="sex", **options)
        rows = rows[rows["group"] == "f"].set_index("metric")
        covered.append(
            [rows.at[name, "low"] <= value <= rows.at[name, "high"] for name, value in truth.items()]
        )
    assert 0.92 <= np.mean(covered) <= 0.98
    assert np.mean(covered, axis=0).min() >= 0.89
