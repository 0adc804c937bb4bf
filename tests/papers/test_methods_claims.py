"""Our studies of newer methods and other biases ask for the right runs, and their claims read them."""

import pandas as pd
import pytest

from companion.papers.beyond import methods_studies as studies
from companion.papers.beyond.methods_claims import CLAIMS
from companion.papers.claims.evidence import Fetched
from companion.papers.claims.judge import Judge


def test_every_use_of_the_labels_spends_as_many():
    specs = studies.few_labels("mnist5k", counts=[100, 1000], seeds=1)
    assert [(spec.method, spec.grouping, spec.selection) for spec in specs] == [
        ("resampling", "AY_known_100", "none"),
        ("resampling", "AY_known_50", "AY_known_50"),
        ("erm", "none", "AY_known_100"),
        ("dfr", "AY_known_100", "none"),
        ("resampling", "AY_known_1000", "none"),
    ]
    assert {spec.recipe for spec in specs} == {spec.recipe for spec in studies.crossed("mnist5k")}
    assert specs[0].recipe.keep == "best"


def invented(study, seeds):
    """Each run's AUC is a sum of known effects, and of a seed's own level, which pairing must cancel."""
    trained = {"AY": 0.1, "AY_known_240": 0.07, "A": 0.01, "Y": 0.02, "S": 0.03}
    rows = []
    for spec in study.specs(seeds=None):
        auc = 0.9 if study.name == "ceiling" else 0.6 + trained.get(spec.grouping, 0)
        auc += 0.004 * (spec.method == "gdro") - 0.02 * (spec.method == "dfr") + 0.01 * spec.data.seed
        auc += 0.005 * spec.selection.startswith("AY")
        names = {name: getattr(spec, name) for name in ("method", "grouping", "selection")}
        rows.append(names | {"seed": spec.data.seed, "test_auc": auc})
    table = pd.DataFrame(rows).assign(dataset="mnist5k", study=study.name, val_auc=0.9, constant=False)
    return Fetched(table, "Invented.")


EXPECTED = {
    "newer-methods-need-groups": (0.07, "replicates"),
    "training-over-selection": (0.095, "replicates"),
    "selected-alike": (0.004, "replicates"),
    "few-labels": (0.02, "replicates"),
    "labels-for-training": (0.02, "replicates"),
    "annotation-ay-helps": (0.1, "replicates"),
    "annotation-ay-wins": (0.07, "replicates"),
    "presentation-not-mended": (-0.05, "replicates"),
    "underrepresentation-not-mended": (-0.05, "replicates"),
    "wrong-labels-harm": (0.109, "does not replicate"),
}


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.id)
def test_a_claim_finds_the_effect_that_was_planted(claim):
    row = Judge(invented).row(claim, claim.testbeds[0])
    effect, verdict = EXPECTED[claim.id]
    assert (row["ours"], row["verdict"]) == (pytest.approx(effect), verdict)
