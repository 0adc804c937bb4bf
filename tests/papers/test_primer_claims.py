"""The primer's claims about runs, on invented tables with known effects: each can hold, and each can fail."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from companion.datasets.dataset import DataAbsent
from companion.papers.claims.evidence import Fetched
from companion.papers.claims.judge import Judge
from companion.papers.claims.rules import FAILS, INCONCLUSIVE, REPLICATES, UNINFORMATIVE
from companion.papers.primer.claims import CLAIMS
from companion.papers.primer.studies import MECHANISMS
from companion.papers.published import published

TABLE_1 = ["papila", "ham10000", "fitzpatrick17k", "chexpert_demographics", "mimic_cxr"]
ABOUT_RUNS = [claim for claim in CLAIMS if claim.testbeds[0].studies]
FAIR = [claim for claim in CLAIMS if claim.chapter == "fair_representations"]
#: The X-rays are too coarse, and our three real pairs are too few to rank and none is highly separable.
CONTROLS = {"age-separable/xrays"} | {
    f"{name}/pairs"
    for name in (
        *("xrays-separable", "loss-grows", "group-0-spared"),
        *("frl-and-separability", "frl-helps-high", "frl-spares-group-0"),
    )
}


@cache
def pairs_of(study):
    """The pairs of a study, at their dial's separability or the paper's."""
    try:
        draws = [spec.data for spec in study.specs(seeds=1, data=None)]
        pairs = {(draw.dataset, draw.design.attribute, draw.design.dial) for draw in draws}
    except DataAbsent:
        quoted = published("separability_auc", datasets=TABLE_1)
        pairs = {(row.dataset, row.grouping, None) for row in quoted.itertuples()}
    quoted = published("separability_auc", datasets=list({name for name, *_ in pairs}))
    figures = quoted.set_index(["dataset", "grouping"])["estimate"]
    return [(*pair, pair[2] or figures.get(pair[:2], 0.95)) for pair in sorted(pairs)]


def invented(study, as_said, cost, gap_left, idle_gain):
    rows, sign = [], 1 if as_said else -1
    for dataset, attribute, dial, separability in pairs_of(study):
        run = {"dataset": dataset, "attribute": attribute, "dial": dial, "method": "erm", "mode": "frozen"}
        run |= {"val_auc": 0.8, "constant": False, "val_logit_A0": 0.0, "val_logit_A1": -1.0}
        clean = run | {"mechanism": "none", "test_accuracy_A0": 0.7, "test_accuracy_A1": 0.7, "pairing": ""}
        high, slope = separability >= 0.9, 0.004 * separability
        if study.name == "separability":
            rows.append(run | {"test_auc": separability})
        elif study.name == "underdiagnosis":
            loss = 0.05 * (high == as_said) + sign * (slope - 0.004) - 0.001
            struck = {"test_accuracy_A0": 0.701 if as_said else 0.6, "test_accuracy_A1": 0.7 - loss}
            rows += [clean, clean | struck | {"mechanism": "annotation"}]
        else:
            rows.append(clean | {"test_accuracy_A1": 0.7 + cost})
            for index, mechanism in enumerate(MECHANISMS):
                gain = sign * ((0.05 if high else -0.05) + slope) + 0.02 * (index - 1) * as_said
                if dial == 0.5 and (mechanism == "annotation" or not as_said):
                    gain = idle_gain
                erm = clean | {"mechanism": mechanism, "pairing": f"{dataset}{attribute}{dial}{mechanism}"}
                erased = dict.fromkeys(["test_accuracy_A0", "test_accuracy_A1"], 0.7 + gain)
                rows += [erm, erm | erased | {"method": "erasure", "val_logit_A1": -gap_left}]
    return pd.DataFrame(rows)


def verdicts(claims, as_said=True, seeds=10, cost=0.05, gap_left=0.0, idle_gain=0.0, aucs=lambda auc: auc):
    def find(study, _):
        table = invented(study, as_said, cost, gap_left, idle_gain).merge(
            pd.DataFrame({"seed": range(seeds)}), "cross"
        )
        if "test_auc" in table:
            table["test_auc"] = aucs(table["test_auc"])
        else:
            table["pairing"] += table["seed"].astype(str)
        metrics = table.filter(regex="^test_").columns
        table[metrics] += np.random.default_rng(0).normal(0, 1e-5, table[metrics].shape)
        finetuned = table["dataset"].isin(TABLE_1[3:])
        return Fetched(table.assign(study=study.name, mode=table["mode"].mask(finetuned, "finetune")), "")

    judge = Judge(find)
    return {row["id"]: row["verdict"] for claim in claims for row in judge(claim)}


def those_not(verdict, found):
    return {name: other for name, other in found.items() if other != verdict}


def test_all_but_the_controls_replicate_where_the_primer_is_right():
    assert those_not(REPLICATES, verdicts(ABOUT_RUNS)) == dict.fromkeys(CONTROLS, UNINFORMATIVE)


def test_the_same_controls_stand_aside_and_all_else_fails_where_it_is_wrong():
    table_1 = [claim for claim in ABOUT_RUNS if claim.chapter == "separability"]
    found = verdicts([claim for claim in ABOUT_RUNS if claim not in table_1], as_said=False)
    found |= verdicts(table_1, aucs=lambda auc: 0.6)
    assert those_not(FAILS, found) == dict.fromkeys(CONTROLS, UNINFORMATIVE)


@pytest.mark.parametrize("fault", [{"gap_left": 0.5}, {"gap_left": -0.5}, {"cost": 0.005}])
def test_erasure_judges_nothing_unless_it_meets_its_constraint_and_the_bias_costs_something(fault):
    assert set(verdicts(FAIR[1:2], seeds=3, **fault).values()) == {UNINFORMATIVE}


def test_a_gain_with_nothing_to_erase_voids_a_level_and_not_a_trend():
    found = verdicts(FAIR[:2], seeds=3, idle_gain=0.04)
    assert (found["frl-helps-high/dial"], found["frl-and-separability/dial"]) == (UNINFORMATIVE, REPLICATES)


def test_one_seed_decides_no_trend_on_a_dial():
    assert verdicts(FAIR[:1], seeds=1)["frl-and-separability/ruler"] == INCONCLUSIVE
