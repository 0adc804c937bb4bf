"""The primer's trained chapters on a tiny dial: their numbers and outcomes must follow the runs."""

import re
from functools import partial

import nbformat
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import companion
from companion.analysis import words
from companion.errors import UserError
from companion.papers.primer import studies as primer_studies
from companion.papers.primer.studies import Pairs
from companion.papers.subgroups import studies as subgroups
from companion.site import scope, sources
from companion.site.page import check_parameters
from companion.studies.briefs import known_in_brief
from companion.studies.scheduler import collect

SMALL = {"seeds": 2, "size": 128, "epochs": 1}
TINY = {"dataset": "mnist5k", "dials": [0.6, 0.99]} | SMALL


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture
def trained(store):
    def runs_of(study, dial, **more):
        return collect(study(dial=dial, **SMALL, **more), store=store, workers=1)

    return runs_of


@pytest.fixture
def read(store, tmp_path, monkeypatch):
    def everything_shown(chapter, **parameters):
        monkeypatch.setenv("COMPANION_STORE", str(store))
        cells = nbformat.read(companion.run(chapter, parameters, out=tmp_path / "out.ipynb"), 4).cells
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        prose = [cell.source.replace("\\", "") for cell in cells if cell.cell_type == "markdown"]
        return "\n".join(prose + [output.get("text") or output.data["text/plain"] for output in outputs])

    return everything_shown


def auc(run, split="test"):
    here = run.rows["split"] == split
    return roc_auc_score(run.rows["y"][here], run.scores[here])


def group_1_accuracy(run):
    here = (run.rows["split"] == "test") & (run.rows["A"] == 1)
    return 100 * ((run.scores[here] > 0) == run.rows["y"][here]).mean()


def group_1_sensitivity(run):
    return 100 * (run.scores[run.rows.eval("split == 'test' and A == 1 and y == 1")] > 0).mean()


def validation_logit_gap(run):
    rows = run.rows.assign(logit=run.scores.astype(float)).query("split == 'val'")
    return rows.groupby("A")["logit"].mean().diff()[1]


def is_stated(value, page):
    """Whether an estimate with an interval is `value`, to however many decimals it has."""
    found = re.findall(r"([+-]?\d+\.(\d+)) \(", page)
    return any(abs(float(text) - value) <= 0.501 * 10 ** -len(decimals) for text, decimals in found)


def less_erm(runs, measure):
    runs = [run for run in runs if getattr(run.spec.data.design, "mechanism", "") != "none"]
    erm, other = (
        [measure(run) for run in runs if (run.spec.method == "erm") == side] for side in (True, False)
    )
    return np.mean(other) - np.mean(erm)


class Asked(Exception):
    """Carries the runs that a chapter asked for, in place of training them."""


@pytest.fixture
def asked(monkeypatch):
    """The runs that a chapter asks for, and its Python executed no further."""

    def refuse(specs):
        raise Asked(specs)

    monkeypatch.setattr(scope, "collect_in_brief", refuse)
    monkeypatch.setattr(scope, "collect", refuse)
    monkeypatch.setattr("companion.site.page._checked", [])

    def runs_of(chapter, **parameters):
        source = sources.chapter(chapter)
        namespace = source.settings(parameters)
        cells = [cell for cell in source.notebook.cells if cell.cell_type == "code"][1:]
        with pytest.raises(Asked) as stop:
            for cell in cells[:1] + [cell for cell in cells if "settle(" in cell.source]:
                exec(cell.source, namespace)
        return stop.value.args[0]

    return runs_of


def keys(specs):
    return {spec.key for spec in specs}


def on(dataset, specs):
    return [spec for spec in specs if spec.data.dataset == dataset]


def dials(specs):
    return {spec.data.design.dial for spec in on("mnist5k", specs)}


@pytest.mark.parametrize("chapter", ["separability", "underdiagnosis", "fair_representations"])
def test_the_defaults_ask_for_the_recorded_runs(asked, chapter):
    shipped = primer_studies.RECORDED | primer_studies.BRIEF
    own = [spec for name, study in shipped.items() if name.startswith(chapter) for spec in study()]
    placing = primer_studies.on_pairs(primer_studies.separability)()
    assert keys(asked(chapter)) == keys(own + placing)


def test_a_new_dial_is_trained_briefly_beside_the_recorded_real_pairs(asked):
    specs = asked("fair_representations", dials=[0.6, 0.7, 0.95], attribute="skin")
    assert dials(specs) == {0.6, 0.7, 0.95} and {spec.recipe.epochs for spec in on("mnist5k", specs)} == {8}
    pair = "fitzpatrick17k_sample", "skin"
    real = primer_studies.fair_representations(*pair) + primer_studies.separability(*pair)
    assert keys(specs) - keys(on("mnist5k", specs)) == keys(real)


def test_each_dial_has_its_own_parameter(asked):
    specs = asked("underdiagnosis", dataset="ham10000_ruler", ruler_dials=[0.6, 1])
    assert {spec.data.design.dial for spec in on("ham10000_ruler", specs)} == {0.6, 1}
    assert dials(specs) == set(primer_studies.DIAL)


def test_erasure_on_frozen_digits_is_a_linear_head():
    specs = primer_studies.fair_representations(dial=0.9, mode="frozen", seeds=1)
    assert {(spec.method, spec.recipe.hidden) for spec in specs} == {("erm", 0), ("erasure", 0)}


def test_a_new_strength_keeps_the_ends_of_the_dial_alone(asked):
    specs = asked("fair_representations", strength=0.4)
    assert specs == on("mnist5k", specs) and dials(specs) == {0.5, 0.999}


@pytest.mark.parametrize(("strength", "epochs"), [(0.25, 15), (0.4, 8)])
def test_beside_one_real_pair_the_dial_is_recorded_or_else_quick(asked, strength, epochs):
    specs = asked("underdiagnosis", dataset="ham10000", attribute="age", epochs=2, strength=strength)
    assert {(spec.data.design.attribute, spec.recipe.epochs) for spec in specs} == {
        ("age", 2),
        ("tint", epochs),
    }


@pytest.mark.parametrize(("dataset", "attribute"), [("ham10000", "view"), ("all", "race")])
def test_an_attribute_that_no_pair_has_is_refused(monkeypatch, dataset, attribute):
    monkeypatch.setattr("companion.site.page._checked", [])
    check_parameters("separability", {"dataset": dataset})
    with pytest.raises(UserError, match=attribute):
        Pairs(attribute=attribute)


def test_the_guide_retrains_only_what_a_parameter_bears_on(asked):
    def to_train(**parameters):
        specs = asked("guide", **parameters)
        shipped = known_in_brief(specs)
        return {spec.method for spec in specs if spec.key not in shipped}

    assert to_train() == set()
    assert to_train(dials=[0.6, 0.95]) == {"erm", "erasure"}
    assert to_train(epochs=3) == {"erm", "erasure", "resampling"}


def test_separability_reports_its_error(read, trained):
    errors = [np.mean(list(map(auc, trained(primer_studies.separability, d)))) - d for d in TINY["dials"]]
    page = read("separability", **TINY)
    assert f"{np.abs(errors).max():.3f}" in page
    assert float(re.search(r"Dial at 0.99: AUC ([\d.]+)", page)[1]) == pytest.approx(0.99, abs=0.005)


def test_underdiagnosis_at_another_strength(read, trained):
    def change(dial, measure):
        runs = trained(primer_studies.underdiagnosis, dial, strength=0.6)
        return np.mean(list(map(measure, runs[2:]))) - np.mean(list(map(measure, runs[:2])))

    low, high = (change(dial, group_1_accuracy) for dial in TINY["dials"])
    page = read("underdiagnosis", strength=0.6, **TINY)
    assert all(is_stated(value, page) for value in (low, high, high - low))
    assert is_stated(change(0.99, group_1_sensitivity), page)


def test_fair_representations_reports_gains_and_the_constraint(read, trained):
    low, high = (trained(primer_studies.fair_representations, dial) for dial in TINY["dials"])
    page = read("fair_representations", **TINY)
    assert all(is_stated(less_erm(runs, group_1_accuracy), page) for runs in (low, high))
    annotated = [run for run in high if run.spec.data.design.mechanism == "annotation"]
    assert is_stated(less_erm(annotated, group_1_accuracy), page)
    for method in ("erm", "erasure"):
        gap = np.mean([validation_logit_gap(run) for run in annotated if run.spec.method == method])
        assert words.number(gap, "+.2f") in page


def test_futility_scores_networks_on_both_kinds_of_rows(read, trained):
    runs = trained(primer_studies.fair_representations, 0.99, mechanisms=["presentation"])
    page = read("futility", mechanism="presentation", **TINY | {"dials": [0.99]})
    assert f"{-less_erm(runs, lambda run: abs(validation_logit_gap(run))):z.2f}" in page
    assert all(is_stated(less_erm(runs, partial(auc, split=split)), page) for split in ("val", "test"))


def test_the_guide_quotes_the_runs_behind_it(read, store):
    specs = subgroups.shortcut("mnist5k", methods=["erm", "resampling"], groupings=["AY", "A", "S"], **SMALL)
    runs = [run for run in collect(specs, store=store, workers=1) if run.spec.grouping in ("none", "AY")]
    page = read("guide", **TINY)
    assert f"AUC by {less_erm(runs, auc):+.3f} (" in page
    assert "Separability 0.6" in page and "SY: the best weights leave a divergence of 0.527" in page
