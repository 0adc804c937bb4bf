"""The primer's trained chapters on a tiny dial: their numbers and outcomes must follow the runs."""

import re
import shlex
from functools import partial

import nbformat
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import companion
from companion.datasets.dataset import Dataset
from companion.errors import UserError
from companion.papers.primer import studies as primer_studies
from companion.papers.primer.studies import Pairs
from companion.papers.recording import RECORDED
from companion.papers.subgroups import studies as subgroups
from companion.site import scope, sources
from companion.site.page import check_parameters
from companion.studies.scheduler import collect
from companion.studies.store import recorded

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


def less_erm(runs, measure):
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
    placing = [spec for spec in RECORDED["separability"]() if spec.data.design.dial is None]
    assert keys(asked(chapter)) == keys(RECORDED[chapter]() + placing)


def test_a_new_dial_is_trained_briefly_beside_the_recorded_real_pairs(asked):
    specs = asked("fair_representations", dials=[0.6, 0.7, 0.95], attribute="view")
    assert dials(specs) == {0.6, 0.7, 0.95} and {spec.recipe.epochs for spec in on("mnist5k", specs)} == {8}
    real = primer_studies.fair_representations("nih_sample", "view") + primer_studies.separability(
        "nih_sample", "view"
    )
    assert keys(specs) - keys(on("mnist5k", specs)) == keys(real)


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
        shipped = recorded().find(specs)
        return {spec.method for spec in specs if spec.key not in shipped}

    assert to_train() == set()
    assert to_train(dials=[0.6, 0.95]) == {"erm", "adversarial"}
    assert to_train(epochs=3) == {"erm", "adversarial", "resampling"}


def test_separability_reports_its_error_and_commands_that_plan(read, trained, monkeypatch):
    errors = {
        dial: np.mean(list(map(auc, trained(primer_studies.separability, dial)))) - dial
        for dial in TINY["dials"]
    }
    dial = max(errors, key=lambda dial: abs(errors[dial]))
    page = read("separability", **TINY)
    assert f"{errors[dial]:+.3f}, with the dial at {dial}." in page
    assert ("is within" if abs(errors[dial]) <= 0.02 else "is outside") in page
    assert page.count("not run here") == 11 and "0.723 ± 0.015" in page
    assert float(re.search(r"further than ([\d.]+)", page)[1]) < 0.02
    assert "0.125" in page  # the blend lies halfway between rules that are 0.25 apart
    assert float(re.search(r"Dial at 0.99: AUC ([\d.]+)", page)[1]) == pytest.approx(0.99, abs=0.005)

    from companion.cli import app

    monkeypatch.setattr(Dataset, "identity", lambda self, folder: "absent")
    # A forecast would read the data.
    monkeypatch.setattr("companion.studies.scheduler.forecast", lambda specs, **where: {})
    commands = set(re.findall(r"^companion (sweep .*)$", page, re.MULTILINE))
    assert len(commands) == 11
    for command in commands:
        answer = CliRunner().invoke(app, [*shlex.split(command), "--dry-run", "--format", "csv"])
        assert answer.stdout.splitlines()[1].startswith("10,10,"), command


def test_underdiagnosis_at_another_strength(read, trained):
    def change(dial):
        runs = trained(primer_studies.underdiagnosis, dial, strength=0.6)
        accuracies = list(map(group_1_accuracy, runs))
        return np.mean(accuracies[2:]) - np.mean(accuracies[:2]), runs

    (low, _), (high, runs) = map(change, TINY["dials"])
    page = read("underdiagnosis", strength=0.6, **TINY)
    assert all(f"{value:+.1f} (" in page for value in (low, high, high - low))
    assert "is significant" not in page  # two runs against two cannot reach 5%
    at_risk = np.mean([run.rows.query("split == 'test'").eval("A * y").mean() for run in runs])
    assert f"{60 * at_risk:.1f}%" in page and "6 pass" in page


def test_fair_representations_reports_gains_and_the_probe(read, trained):
    low, high = (trained(primer_studies.fair_representations, dial) for dial in TINY["dials"])
    page = read("fair_representations", **TINY)
    assert all(f"{less_erm(runs, group_1_accuracy):+.1f} (" in page for runs in (low, high))
    annotated = [run for run in low + high if run.spec.data.design.mechanism == "annotation"]
    assert re.search(rf"annotation +{re.escape(f'{less_erm(annotated, group_1_accuracy):+.1f}')} \(", page)
    probe = np.mean([run.details["probe_auc"] for run in high if run.spec.method == "erm"])
    assert f"{probe:.2f} for ERM" in page


def test_futility_scores_networks_on_both_kinds_of_rows(read, trained):
    runs = trained(primer_studies.fair_representations, 0.99, mechanisms=["presentation"])
    page = read("futility", mechanism="presentation", **TINY | {"dials": [0.99]})
    assert f"by {abs(less_erm(runs, lambda run: run.details['probe_auc'])):.2f}." in page
    same, shifted = (f"{less_erm(runs, partial(auc, split=split)):+.3f} (" for split in ("val", "test"))
    assert re.search(f"{re.escape(same)}.* same bias.*{re.escape(shifted)}", page)


def test_the_guide_quotes_the_runs_behind_it(read, store):
    specs = subgroups.shortcut("mnist5k", methods=["erm", "resampling"], groupings=["AY", "A", "S"], **SMALL)
    runs = [run for run in collect(specs, store=store, workers=1) if run.spec.grouping in ("none", "AY")]
    page = read("guide", **TINY)
    assert f"AUC by {less_erm(runs, auc):+.3f} (" in page
    assert "Separability 0.6" in page and "SY: the best weights leave a divergence of 0.527" in page


def test_mechanisms_strike_digits_at_the_strength_given(read):
    page = read("mechanisms", strength=1, simulated_rows=1000)
    [said] = [line for line in page.splitlines() if "% under presentation" in line]
    struck, before, *after = map(int, re.findall(r"(\d+)%", said))
    assert struck == 100 and 45 < before < 55 and after == [before, 0, 0]
