"""The primer's trained chapters on a tiny dial: their numbers and outcomes must follow the runs."""

import re
import shlex

import nbformat
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import companion
from companion.errors import UserError
from companion.site import sources
from companion.site.pairs import chosen, planned
from companion.studies import catalogue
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


def less_erm(runs, measure):
    erm, other = (
        [measure(run) for run in runs if (run.spec.method == "erm") == side] for side in (True, False)
    )
    return np.mean(other) - np.mean(erm)


@pytest.mark.parametrize("chapter", ["separability", "underdiagnosis", "fair_representations"])
def test_the_defaults_ask_for_the_recorded_runs(chapter):
    defaults = {name: each.default for name, each in sources.chapter(chapter).parameters.items()}
    more = {"strength": defaults.pop("strength")} if "strength" in defaults else {}
    asked = planned(getattr(catalogue, chapter), chosen(**defaults), **more)
    assert {spec.key for spec in asked} == {spec.key for spec in catalogue.RECORDED[chapter]()}


def test_one_real_pair_is_set_beside_the_recorded_dial():
    *dial, real = chosen("ham10000", "age", mode="finetune", epochs=2)
    assert (real["attribute"], real["mode"], real["epochs"]) == ("age", "finetune", 2)
    recorded = {spec.key for spec in catalogue.RECORDED["underdiagnosis"]()}
    assert {spec.key for spec in planned(catalogue.underdiagnosis, dial)} < recorded
    with pytest.raises(UserError, match="attribute"):
        chosen("ham10000", "view")


def test_separability_reports_its_error_and_commands_that_plan(read, trained, monkeypatch):
    errors = {
        dial: np.mean(list(map(auc, trained(catalogue.separability, dial)))) - dial for dial in TINY["dials"]
    }
    dial = max(errors, key=lambda dial: abs(errors[dial]))
    page = read("separability", **TINY)
    side = "within" if abs(errors[dial]) <= 0.02 else "outside"
    assert f"error is {errors[dial]:+.3f}, with the dial at {dial}. That is {side} our aim" in page
    assert page.count("not run here") == 11 and "0.723 ± 0.015" in page
    assert float(re.search(r"No point is further than ([\d.]+) from", page)[1]) < 0.02
    assert "a digit's score is 0.125 from its own group's rule on the left" in page
    assert float(re.search(r"Dial at 0.99: AUC ([\d.]+)", page)[1]) == pytest.approx(0.99, abs=0.005)

    from companion.cli import app

    monkeypatch.setattr("companion.datasets.catalogue.identity", lambda name, folder: "absent")
    commands = set(re.findall(r"^companion (sweep .*)$", page, re.MULTILINE))
    assert len(commands) == 11
    for command in commands:
        answer = CliRunner().invoke(app, [*shlex.split(command), "--dry-run", "--format", "csv"])
        assert answer.stdout.splitlines()[1].startswith("10,10,"), command


def test_underdiagnosis_at_another_strength(read, trained):
    def change(dial):
        runs = trained(catalogue.underdiagnosis, dial, strength=0.6)
        accuracies = list(map(group_1_accuracy, runs))
        return np.mean(accuracies[2:]) - np.mean(accuracies[:2]), runs

    (low, _), (high, runs) = map(change, TINY["dials"])
    page = read("underdiagnosis", strength=0.6, **TINY)
    assert "with probability 60%" in page and "here of 2 pairs" in page
    assert re.search(rf"and by {re.escape(f'{low:+.1f}')} \(.*\) in Group 1", page)
    assert f"change in accuracy by {high - low:+.1f} (" in page
    assert "Group 1's loss is significant nowhere" in page  # two runs against two cannot reach 5%
    at_risk = np.mean([run.rows.query("split == 'test'").eval("A * y").mean() for run in runs])
    assert f"about {60 * at_risk:.1f}% of them" in page
    assert "6 pass in two families" in page


def test_fair_representations_reports_gains_and_the_probe(read, trained):
    low, high = (trained(catalogue.fair_representations, dial) for dial in TINY["dials"])
    page = read("fair_representations", **TINY)
    tau = np.sign(less_erm(high, group_1_accuracy) - less_erm(low, group_1_accuracy))
    assert f"Group 1's gain shows no significant trend (τ = {tau:.2f}, p = 1.000)" in page
    annotated = [run for run in low + high if run.spec.data.design.mechanism == "annotation"]
    assert re.search(rf"annotation +{re.escape(f'{less_erm(annotated, group_1_accuracy):+.1f}')} \(", page)
    probe = np.mean([run.details["probe_auc"] for run in high if run.spec.method == "erm"])
    assert f"With the dial at 0.99, the probe's AUC averages {probe:.2f} on ERM's" in page


def test_futility_scores_networks_on_both_kinds_of_rows(read, trained):
    runs = trained(catalogue.fair_representations, 0.99, mechanisms=["presentation"])
    page = read("futility", mechanism="presentation", **TINY | {"dials": [0.99]})
    assert f"takes {-less_erm(runs, lambda run: run.details['probe_auc']):.2f} off" in page
    assert f"changes by {less_erm(runs, lambda run: auc(run, 'val')):+.3f} (" in page
    assert f"on the same bias, and by {less_erm(runs, auc):+.3f} (" in page


def test_the_guide_quotes_the_runs_behind_it(read, store):
    specs = catalogue.shortcut("mnist5k", methods=["erm", "resampling"], groupings=["AY", "A", "S"], **SMALL)
    runs = [run for run in collect(specs, store=store, workers=1) if run.spec.grouping in ("none", "AY")]
    page = read("guide", **TINY)
    assert f"changes test AUC by {less_erm(runs, auc):+.3f} (" in page
    assert "Separability 0.6" in page and "SY: the best weights leave a divergence of 0.527" in page


def test_mechanisms_strike_digits_at_the_strength_given(read):
    page = read("mechanisms", strength=1, simulated_rows=1000)
    before = re.search(r"labels, (\d+)% were positive", page)[1]
    assert 45 < int(before) < 55
    assert f"becomes {before}% under presentation, 0% under prevalence and 0% under annotation" in page
