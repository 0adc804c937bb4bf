"""The tests of the predictor, on invented runs whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, t

from companion.papers.beyond import prediction
from companion.papers.beyond.predictor_claims import CLAIMS
from companion.papers.beyond.separation import latent_separation
from companion.papers.claims.evidence import Fetched
from companion.papers.claims.judge import Judge
from companion.studies.results import tabulate
from companion.studies.spec import Run
from companion.theory.cells import PAPER_RATES


def invented(specs, auc):
    """A model tells A as well as the dial allows, and S perfectly. `auc` scores the other runs."""
    table = tabulate([Run(spec) for spec in specs]).assign(constant=False, val_auc=0.9)
    table["test_auc"] = table["dial"].astype(float).where(table["role"] == "A").fillna(1)
    runs = prediction.with_predictors(table)
    table.loc[runs.index, "test_auc"] = auc(runs) + np.random.default_rng(0).normal(0, 0.001, len(runs))
    return table


def by_theory(runs):
    return norm.cdf(4 / np.sqrt(2 * (4 + runs["predictor"] ** 2)))


def verdicts(chapter, table):
    judge = Judge(lambda study, seeds: Fetched(table, "Invented."))
    claims = [claim for claim in CLAIMS if claim.chapter == chapter]
    return [judge.row(claim, claim.testbeds[0]._replace(checks=()))["verdict"] for claim in claims]


def test_the_test_uses_no_rate_or_seed_that_chose_the_predictor():
    draws = [spec.data for spec in prediction.partitions("mnist5k", count=10) if spec.grouping != "none"]
    assert all(draw.seed > 2 and draw.design.aligned != PAPER_RATES for draw in draws)


def test_each_look_gets_its_own_separability():
    runs = prediction.with_predictors(invented(prediction.dial("mnist5k", rates=[0.9], seeds=1), by_theory))
    erm = runs.query("method == 'erm' and rate == 0.9").set_index("look")
    right = norm.cdf(norm.ppf(0.8) / np.sqrt(2))
    seems = 0.9 * right + 0.1 * (1 - right)
    assert erm.loc[[0.5, 0.8, 1], "predictor"].tolist() == pytest.approx(
        [0, np.log(seems / (1 - seems)), np.log(9)], abs=1e-9
    )
    assert erm["shortcut_left"].tolist() == pytest.approx([np.log(9)] * 4)


@pytest.mark.parametrize(
    ("auc", "verdict"), [(by_theory, "replicates"), (lambda runs: 0.9 - runs["kl"] / 5, "does not replicate")]
)
def test_the_contest_with_kl_can_be_won_or_lost(auc, verdict):
    assert verdicts("predictor", invented(prediction.partitions("mnist5k", count=30), auc)) == [verdict]


def test_the_hypotheses_on_visibility_can_hold_or_fail():
    specs = prediction.dial("mnist5k")
    assert verdicts("visibility", invented(specs, by_theory)) == ["replicates"] * 3
    reversed_world = invented(specs, lambda runs: 0.7 + (runs["method"] != "erm") * (1.1 - runs["look"]) / 5)
    assert verdicts("visibility", reversed_world) == ["does not replicate"] * 3


def test_the_jackknife_by_hand():
    """The gains are ±0.1, and the misses are 0.02 in one seed and 0.04 in the other."""
    gains = pd.DataFrame({"dataset": "d", "look": 1, "rate": [0.7, 0.9] * 2, "grouping": "AY"})
    gains = gains.assign(seed=[0, 0, 1, 1], gain=[-0.1, 0.1] * 2, predicted=[-0.08, 0.12, -0.06, 0.14])
    found = prediction.left_of_gains(gains, 0.5).iloc[0]
    factor = np.exp(t.ppf(0.75, 1) * np.log(0.16 / 0.04) / 2)
    assert found[["estimate", "low", "high"]].tolist() == pytest.approx([0.09, 0.09 / factor, 0.09 * factor])


def test_latent_separation_is_that_of_two_normals_and_ignores_the_label():
    rng = np.random.default_rng(0)
    labels, chance = rng.integers(2, size=(2, 40_000))
    noise = rng.normal(size=(40_000, 2)) * [1, 0.01]
    apart = latent_separation(noise + np.outer(2 * chance, [1, 0]), labels, chance)
    assert apart == pytest.approx(2 * norm.cdf(1) - 1, abs=0.01)
    agreeing = np.where(rng.random(40_000) < 0.8, labels, 1 - labels)
    assert latent_separation(noise + np.outer(2 * labels, [1, 0]), labels, agreeing) < 0.03
