"""The chapters on newer methods and other biases, against the runs' own scores."""

import pytest

from companion.papers.beyond import methods_studies as studies
from companion.studies.scheduler import known

SMALL = {"seeds": 1, "size": 96, "epochs": 1}


@pytest.fixture
def auc(store, truth):
    def of(study, **wanted):
        specs = [s for s in study if all(getattr(s, name) == value for name, value in wanted.items())]
        (run,) = known(specs, store=store).values()
        return truth.auc_of([run])[0]

    return of


def test_newer_methods(read, auc):
    page, newer = read("newer_methods", SMALL), studies.newer("mnist5k", **SMALL)
    lead = auc(newer, method="dfr", grouping="AY") - auc(newer, method="dfr", grouping="S")
    assert page.says("DFR", f"{abs(lead):.3f}")
    plain = auc(studies.crossed("mnist5k", **SMALL), method="erm", selection="none")
    split = auc(studies.few_labels("mnist5k", **SMALL), selection="AY_known_120")
    assert page.says("Training and selection", f"{abs(split - plain):.3f}")


def test_other_biases(read, auc):
    page = read("other_biases", SMALL, strength=0.4)
    biased = studies.biased("mnist5k", strengths={"annotation": 0.4}, **SMALL)
    erm = auc(biased, method="erm")
    assert page.says("40%", f"{abs(erm - auc(studies.ceiling('mnist5k', **SMALL))):.3f}")
    gains = [auc(biased, method=method, grouping="AY") - erm for method in ("gdro", "resampling")]
    assert page.says("40%", *(f"{abs(gain):.3f}" for gain in gains))
