"""Every claim about runs, on invented tables with known effects: none is a check that cannot fail."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from companion.datasets.dataset import DataAbsent
from companion.papers.claims.claim import Fetched, Judge
from companion.papers.claims.rules import FAILS, INCONCLUSIVE, NOT_RUN, REPLICATES
from companion.papers.judging import PAPERS
from companion.papers.primer.studies import DIAL, PAIRS
from companion.papers.published import published
from companion.papers.subgroups import evidence
from companion.theory.groupings import MODEL_BASED, REWEIGHTING, TWO_GROUPS

CLAIMS = {claim.id: claim for listed in PAPERS.values() for claim in listed if claim.studies}
TABLE_1 = {"papila", "ham10000", "fitzpatrick17k", "chexpert_demographics", "mimic_cxr"}

# Gains in AUC over ERM that are as the first paper says, and far from it.
AS_SAID = dict.fromkeys(REWEIGHTING, -0.03) | {"YSA": 0.15, "noisy_AY_0.25": 0.08, "noisy_AY_0.5": 0.06}
AS_SAID |= dict.fromkeys(["AY", "AY_8", "SC/no-SC", "noisy_AY_0.01", "noisy_AY_0.05", "noisy_AY_0.1"], 0.11)
AS_SAID |= {"AY_granular": 0.11, "SY_granular": -0.03}
CONTRARY = {name: -gain for name, gain in AS_SAID.items()}
CONTRARY |= {"AY_8": -0.2, "AY_granular": -0.2, "noisy_AY_0.01": -0.2}


def gain(study, dataset, method, grouping, as_said):
    sign, on_mnist = (1 if as_said else -1), dataset == "mnist"
    if method == "erm":
        return 0
    if method == "jtt":
        return sign * (
            (0.15 if grouping in ("AY", "AY_8", "YSA", "SC/no-SC") else 0.05) if on_mnist else -0.05
        )
    if study == "model-based":
        on_a = -0.02 if on_mnist else 0.07
        noisy = grouping.startswith("noisy") and method == "cfair"
        return sign * (on_a if grouping == "A" or noisy else -0.1)
    if as_said:
        return AS_SAID[grouping]
    return CONTRARY[grouping] + 0.03 * (method == "gdro")


def first_paper(study, datasets, treatments, as_said):
    rows = []
    for dataset, (method, grouping) in product(datasets, treatments):
        change = gain(study.name, dataset, method, grouping, as_said)
        auc = 0.7 + change + {"weaker": 0.05 if as_said else -0.05}.get(study.name, 0)
        drop, gap = (0.2, 0.15) if as_said else (0, 0)
        row = {"dataset": dataset, "method": method, "grouping": grouping, "aligned": (0.95, 0.8)}
        row |= {"test_auc": auc, "val_auc": auc + drop, "test_accuracy": auc, "val_accuracy": auc + drop}
        row["train_error"] = 0.05 if as_said or method == "erm" else 0.2
        fairness = AS_SAID.get(grouping, 0) * (1 if as_said else -1)
        row |= {"test_worst_S": 0.6 + fairness, "test_gap_S": 0.2 - fairness}
        for split in ("val", "test"):
            row |= {f"{split}_accuracy_{group}": 0.7 for group in ("S0", "A0", "A1")}
            row |= {f"{split}_accuracy_S1": 0.7 + gap}
        rows.append(row)
    return pd.DataFrame(rows)


def the_primer(study, pairs, as_said):
    rows, sign = [], 1 if as_said else -1
    for dataset, attribute, dial, separability in pairs:
        pair = {"dataset": dataset, "attribute": attribute, "dial": dial, "method": "erm"}
        clean = {"test_accuracy_A0": 0.7, "test_accuracy_A1": 0.7}
        high, slope = separability >= 0.9, 0.004 * separability
        if study.name == "separability":
            rows.append(pair | {"test_auc": separability})
        elif study.name == "underdiagnosis":
            loss = 0.05 * (high == as_said) + sign * (slope - 0.004) - 0.001
            rows.append(pair | clean | {"mechanism": "none"})
            rows.append(rows[-1] | {"mechanism": "annotation", "test_accuracy_A1": 0.7 - loss})
            rows[-1]["test_accuracy_A0"] = 0.701 if as_said else 0.6
        else:
            for index, mechanism in enumerate(("presentation", "prevalence", "annotation")):
                change = sign * ((0.05 if high else -0.05) + slope) + 0.02 * (index - 1) * as_said
                rows.append(pair | clean | {"mechanism": mechanism, "key": f"{pair}{mechanism}"})
                rows.append(rows[-1] | dict.fromkeys(clean, 0.7 + change) | {"method": "adversarial"})
    return pd.DataFrame(rows)


@cache
def draws(study):
    """The rows that a study asks for. There are none for the papers' own data, which is not here."""
    try:
        return [spec.data for spec in study.specs(seeds=1, data=None)]
    except DataAbsent:
        return []


def pairs_of(study, as_said):
    names = {draw.dataset for draw in draws(study)} or TABLE_1
    if names == {"mnist5k"}:
        return [("mnist5k", "tint", dial, dial) for dial in DIAL]
    if names <= TABLE_1:
        quoted = published("separability_auc", datasets=sorted(names))
        found = [(row.dataset, row.grouping, None, row.estimate) for row in quoted.itertuples()]
    else:
        found = [
            (*pair, None, value) for pair, value in zip(PAIRS, (0.7, 0.8, 0.92, 0.98, 0.99), strict=True)
        ]
    return (
        found if as_said else [(*pair[:3], 1.6 - pair[3] + 0.1 * (pair[0] == "ham10000")) for pair in found]
    )


def invented(study, as_said):
    if study.name in ("separability", "underdiagnosis", "fair_representations"):
        return the_primer(study, pairs_of(study, as_said), as_said)
    datasets = {draw.dataset for draw in draws(study)} or evidence.OTHER_DATASETS
    treatments = {
        "constant": [],
        "jtt": list(product(["jtt"], evidence.SELECTING)),
        "model-based": [*product(["domainind"], MODEL_BASED), *product(["cfair"], TWO_GROUPS)],
        "granular": list(product(["gdro", "resampling"], ["AY", "SY", "AY_granular", "SY_granular"])),
    }.get(study.name, list(product(["gdro", "resampling"], REWEIGHTING)))
    return first_paper(study, datasets, [("erm", "none"), *treatments], as_said)


@cache
def world(as_said, noise=1e-5, seeds=range(10)):
    @cache
    def find(study):
        table = invented(study, as_said).merge(pd.DataFrame({"seed": seeds}), how="cross")
        metrics = table.filter(regex="^(train|test|val)_").columns
        table[metrics] += np.random.default_rng(0).normal(0, noise, table[metrics].shape)
        if "key" in table:
            table["pairing"] = table["key"] = table["key"] + table["seed"].astype(str)
        return Fetched(table.assign(study=study.name), "Invented.")

    return find


def verdicts(find, ids=CLAIMS):
    judge = Judge(find)
    return {name: judge(CLAIMS[name])["verdict"] for name in ids}


def those_not(verdict, found):
    return {name: other for name, other in found.items() if other != verdict}


def test_all_replicate_where_the_papers_are_right():
    assert those_not(REPLICATES, verdicts(world(True))) == {}


def test_all_fail_where_the_papers_are_wrong():
    def mnist_auc_as_said(study):  # turning both sides of a correlation round would leave it as it was
        table = world(False)(study).table
        auc = world(study is evidence.MAIN)(study).table["test_auc"]
        return Fetched(table.assign(test_auc=auc), "Invented.")

    correlations = [name for name in CLAIMS if name.startswith(("same-pattern", "fairness-follows"))]
    assert those_not(FAILS, verdicts(world(False)) | verdicts(mnist_auc_as_said, correlations)) == {}


def test_noisy_runs_and_single_seeds_are_inconclusive():
    ids = ["erm-auc-drop", "ay-helps", "s-hurts", "random-splits", "jtt-selection", "frl-helps-high/dial"]
    assert those_not(INCONCLUSIVE, verdicts(world(True, 1e-5, range(1)), ids)) == {}
    assert Judge(world(True, 0.02))(CLAIMS["random-splits"])["verdict"] == INCONCLUSIVE


def test_a_claim_is_not_run_if_any_of_its_studies_is_missing():
    def find(study):
        return Fetched(None, "Lacking.") if study is evidence.CONSTANT_ERM else world(True)(study)

    row = Judge(find)(CLAIMS["s-hurts-constant-erm"])
    assert (row["verdict"], row["evidence"]) == (NOT_RUN, "Lacking.") and np.isnan(row["ours"])


@pytest.mark.parametrize("level", [0.95, 0.8])
def test_ours_is_scipys_paired_interval_on_the_seeds_means(level):
    find = world(True, 0.02)
    auc = find(evidence.MAIN).table.pivot_table("test_auc", "seed", "grouping")
    low, high = stats.ttest_rel(auc["YSA"], auc["none"]).confidence_interval(level)
    row = Judge(find, level)(CLAIMS["large-gain"])
    assert (row["ours"], row["low"], row["high"]) == pytest.approx(((low + high) / 2, low, high))
