"""The first paper's claims on invented tables with known effects: none is a check that cannot fail."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from companion.papers.claims.evidence import Fetched
from companion.papers.claims.judge import Judge
from companion.papers.claims.rules import FAILS, INCONCLUSIVE, NOT_RUN, REPLICATES, UNINFORMATIVE
from companion.papers.subgroups import claims, evidence, explanations, studies
from companion.theory.groupings import MODEL_BASED, REWEIGHTING, TWO_GROUPS

#: The frozen stand-ins differ only in their data, so the ruler speaks for them.
CLAIMS = {
    claim.id: replace(
        claim,
        testbeds=tuple(
            each for each in claim.testbeds if each.name not in ("celeba", "comments", "ham10000")
        ),
    )
    for claim in claims.CLAIMS + explanations.CLAIMS + claims.OURS
    if claim.testbeds[0].studies
}
CLAIMS["real-splits"] = next(claim for claim in claims.CLAIMS if claim.id == "real-splits")
MAIN = evidence.study("main", "mnist")
TREATMENTS = {
    "constant": [],
    "erm": [],
    "ceiling": [],
    "finetuned": list(product(["resampling"], ["S", "AY", "YSA"])),
    "first errors": [("jtt", "none")],
    "jtt": list(product(["jtt"], evidence.SELECTING)),
    "jtt by groups": list(product(["jtt"], studies.JTT_SELECTING)),
    "model-based": [*product(["domainind"], MODEL_BASED), *product(["cfair"], TWO_GROUPS)],
    "granular": list(product(evidence.BOTH, ["AY", "SY", "AY_granular", "SY_granular"])),
}

# Gains in AUC over ERM that are as the first paper says, and far from it.
AS_SAID = dict.fromkeys(REWEIGHTING, -0.03) | {"YSA": 0.15, "noisy_AY_0.25": 0.08, "noisy_AY_0.5": 0.06}
AS_SAID |= dict.fromkeys(["AY", "AY_8", "SC/no-SC", "noisy_AY_0.01", "noisy_AY_0.05", "noisy_AY_0.1"], 0.11)
AS_SAID |= {"AY_granular": 0.11, "SY_granular": -0.03}
CONTRARY = {name: -gain for name, gain in AS_SAID.items()}
CONTRARY |= {"AY_8": -0.2, "AY_granular": -0.2, "noisy_AY_0.01": -0.2}


def gain(study, dataset, method, grouping, as_said):
    sign, on_mnist = (1 if as_said else -1), dataset == "mnist"
    if method == "erm":
        return 0.2 * (study == "ceiling")
    if method == "jtt":
        return sign * (0.15 if grouping in claims.WITH_AY else 0.05 if on_mnist else -0.05)
    if study == "model-based":
        on_a = -0.02 if on_mnist else 0.07
        noisy = grouping.startswith("noisy") and method == "cfair"
        return sign * (on_a if grouping == "A" or noisy else -0.1)
    if as_said:
        return AS_SAID[grouping]
    return CONTRARY[grouping] + 0.03 * (method == "gdro")


def invented(study, as_said):
    datasets = getattr(study.specs, "args", evidence.OTHER_DATASETS)
    treatments = TREATMENTS.get(study.name, list(product(evidence.BOTH, REWEIGHTING)))
    rows, sign = [], 1 if as_said else -1
    for dataset, (method, grouping) in product(datasets, [("erm", "none"), *treatments]):
        auc = (
            0.7
            + gain(study.name, dataset, method, grouping, as_said)
            + 0.05 * sign * (study.name == "weaker")
        )
        drop, fairness = 0.2 * as_said, sign * AS_SAID.get(grouping, 0)
        row = {"dataset": dataset, "method": method, "grouping": grouping, "selection": grouping}
        row |= {"aligned": (0.95, 0.8), "hidden": 0, "constant": False, "selection_accuracy": 0.8}
        row |= {"first_epochs": 1, "conflicting_errors": 0.8}
        row |= {"test_auc": auc, "val_auc": auc + drop, "test_accuracy": auc, "val_accuracy": auc + drop}
        row["train_error"] = 0.05 if as_said or method == "erm" else 0.2
        row |= {"test_worst_S": 0.6 + fairness, "test_gap_S": 0.2 - fairness}
        for split in ("val", "test"):
            row |= {f"{split}_accuracy_{group}": 0.7 for group in ("S0", "A0", "A1")}
            row[f"{split}_accuracy_S1"] = 0.85 if as_said or split == "test" else 0.7
        row["test_accuracy_A1"] += 0.2 * (not as_said)
        rows.append(row)
    return pd.DataFrame(rows)


@cache
def world(as_said, noise=1e-5, count=10):
    @cache
    def find(study, seeds=None):
        table = invented(study, as_said).merge(pd.DataFrame({"seed": range(count)}), how="cross")
        metrics = table.filter(regex="^(train|test|val)_").columns
        table[metrics] += np.random.default_rng(0).normal(0, noise, table[metrics].shape)
        return Fetched(table.assign(study=study.name, pairing=table["seed"]), "Invented.")

    return find


def altered(kind, **columns):
    """The world in which the paper is right, with other `columns` in one kind of study."""

    def find(study, seeds):
        table = world(True)(study).table
        return Fetched(table.assign(**columns) if study.name == kind else table, "Invented.")

    return find


def verdicts(find, ids=CLAIMS):
    judge = Judge(find)
    return {row["id"]: row["verdict"] for name in ids for row in judge(CLAIMS[name])}


def those_not(verdict, found):
    return {name: other for name, other in found.items() if other != verdict}


def test_all_replicate_where_the_paper_is_right():
    assert those_not(REPLICATES, verdicts(world(True))) == {}


def test_all_fail_where_the_paper_is_wrong():
    def auc_as_said(on):  # turning both sides of a correlation round would leave it as it was
        return lambda study, seeds: Fetched(
            world(False)(study).table.assign(test_auc=world(on(study))(study).table["test_auc"]), "Invented."
        )

    found = verdicts(world(False))
    found |= verdicts(auc_as_said(lambda study: study is MAIN), ["same-pattern"])
    found |= verdicts(auc_as_said(lambda study: True), ["fairness-follows-auc"])
    assert those_not(FAILS, found) == {}


def test_noisy_runs_and_single_seeds_are_inconclusive():
    ids = ["erm-auc-drop", "ay-helps", "s-hurts", "random-splits", "jtt-selection"]
    assert those_not(INCONCLUSIVE, verdicts(world(True, 1e-5, 1), ids)) == {}
    assert verdicts(world(True, 0.02), ["random-splits"])["random-splits"] == INCONCLUSIVE


@pytest.mark.parametrize(
    ("name", "kind", "columns", "figure"),
    [
        ("ay-helps", "ceiling", {"test_auc": 0.705}, "0.005"),
        ("ay-helps", "erm", {"constant": True}, "10 of 10"),
        ("ay-helps", "erm", {"val_auc": 0.499}, "0.499"),
        ("ay-narrows-s-gap", "main", {"test_accuracy_S1": 0.704}, "0.004"),
        ("jtt-selection", "first errors", {"conflicting_errors": 0.25}, "0.25"),
    ],
)
def test_a_testbed_that_fails_a_check_is_uninformative_whatever_the_outcome(name, kind, columns, figure):
    claim = CLAIMS[name]
    for rule in (claim.rule, claims.below(-1)):
        row = Judge(altered(kind, **columns)).row(replace(claim, rule=rule), claim.testbeds[1])
        assert row["verdict"] == UNINFORMATIVE and figure in row["reason"]


@pytest.mark.parametrize("kind", ["constant", "ceiling"])
def test_a_claim_is_not_run_if_its_runs_or_those_of_a_check_are_missing(kind):
    def find(study, seeds):
        return Fetched(None, "Lacking.") if study.name == kind else world(True)(study)

    (row,) = Judge(find)(CLAIMS["s-hurts-constant-erm"])
    assert (row["verdict"], row["evidence"]) == (NOT_RUN, "Lacking.") and np.isnan(row["ours"])


def test_cfair_on_frozen_features_is_compared_with_the_erm_that_has_its_hidden_layer():
    def find(study, seeds):
        table = world(True)(study).table
        if study.name == "model-based":
            deep = table[table["method"] == "erm"].assign(hidden=64, test_auc=0.65)
            table = pd.concat([table.assign(hidden=64 * (table["method"] == "cfair")), deep])
        return Fetched(table, "Invented.")

    claim = CLAIMS["models-s-hurts"]
    row = Judge(find).row(claim, claim.testbeds[1])
    assert (row["part"], row["ours"]) == ("cfair", pytest.approx(0.6 - 0.65, abs=1e-4))


@pytest.mark.parametrize("level", [0.95, 0.8])
def test_ours_is_scipys_paired_interval_on_the_seeds_means(level):
    find = world(True, 0.02)
    auc = find(MAIN).table.pivot_table("test_auc", "seed", "grouping")
    low, high = stats.ttest_rel(auc["YSA"], auc["none"]).confidence_interval(level)
    (row,) = Judge(find, level)(CLAIMS["large-gain"])
    assert (row["ours"], row["low"], row["high"]) == pytest.approx(((low + high) / 2, low, high))
