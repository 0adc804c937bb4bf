"""The first paper's chapters on a few digits: their numbers and outcomes must follow the parameters.

What each should say is worked out again here, from the stored scores, with scikit-learn and SciPy.
"""

import os
import re
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import companion
from companion.papers.subgroups import studies
from companion.studies.scheduler import collect
from companion.studies.store import Store
from companion.theory.cells import biased
from companion.theory.divergence import reweight
from companion.theory.groupings import grouping


def test_quickstart_trains_afresh_although_the_store_has_its_runs(read, truth):
    page = read(
        "quickstart",
        {"size": 128, "epochs": 1, "aligned": truth.settings["aligned"], "groupings": ["AY"], "seed": 1},
    )
    assert any(abs(float(shown) - truth.auc("erm")[1]) < 0.003 for shown in re.findall(r" 0\.\d{3}", page))
    assert "80.0%" in page and "Trained in this build" in page and "Recorded" not in page


def test_quickstart_without_torch_shows_a_recorded_seed(read, truth, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['torch'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    page = read("quickstart", {"seed": 3})
    erm = truth.auc_of(collect(studies.shortcut(methods=["erm"], seeds=4)[3:]))[0]
    assert f" {erm:.3f}." in page and "PyTorch is not installed" in page
    assert "Trained in this build" not in page


def test_setting(read, truth):
    page = read("setting", {"aligned": truth.settings["aligned"]})
    assert " 0.450 " in page and page.says("90%", "70%")


def worst_ay(truth, *which, **changes):
    tests = (truth.right(run, "test") for run in truth.runs(*which, **changes))
    return np.array([test.groupby(["A", "y"])["right"].mean().min() for test in tests])


def test_erm_drop_finds_the_shifts_that_were_put_in_the_scores(read, truth, store):
    specs = studies.shortcut("mnist5k", methods=["erm"], **truth.settings | {"epochs": 7})
    planted = [
        replace(run, spec=spec, scores=np.float16(run.rows.eval("y + (A - 0.5) * (4 - 3 * S)")))
        for run, spec in zip(truth.runs("erm"), specs, strict=True)
    ]
    ceilings = studies.ceiling("mnist5k", **truth.settings | {"epochs": 7})
    perfect = [
        replace(run, spec=spec, scores=np.float16(run.rows["y"]))
        for run, spec in zip(planted, ceilings, strict=True)
    ]
    Store(store).add(planted + perfect)
    page = read("erm_drop", epochs=7)
    assert page.says(" 4.0 ", " 1.0 ", f" {2 * np.log(9):.1f} ", f" {2 * np.log(7 / 3):.1f}.")
    tests = [run.rows.assign(score=run.scores.astype(float)).query("split == 'test'") for run in planted]
    levelled = [
        roc_auc_score(test["y"], test["score"] - test["A"].map(test.groupby("A")["score"].mean()))
        for test in tests
    ]
    erm = truth.auc_of(planted)
    assert page.says(truth.interval(1 - erm, ".3f"), truth.interval(levelled - erm, ".3f"))
    gaps = [-truth.right(run, "test").groupby("S")["right"].mean().diff()[1] for run in planted]
    assert truth.interval(gaps) in page
    assert page.says("Accuracy, test", " 0.698")  # the paper's Table 2


def test_groupings_trains_nothing_but_the_data_set_that_it_is_given(read, truth, store):
    collect(studies.ceiling("mnist5k", **truth.settings), store=store, workers=1)
    before = sorted(store.rglob("*"))
    page, erm = read("groupings"), truth.auc("erm")
    blind = np.mean([truth.both(name) for name in ("A", "Y", "S", "SY", "SY_8", "Random")], axis=0)
    assert truth.interval(blind - erm) in page
    worst = worst_ay(truth, "erm")
    lift = (worst_ay(truth, "gdro", "AY") + worst_ay(truth, "resampling", "AY")) / 2 - worst
    assert page.says(f" {worst.mean():.2f} ", truth.interval(lift, "+.2f"))
    assert sorted(store.rglob("*")) == before


def test_groupings_gives_a_gain_as_a_share_of_the_loss(read, truth, store):
    """ERM ranks at random, AY is half way from there to perfect, and the ceiling is perfect."""
    settings = truth.settings | {"epochs": 8}
    specs = studies.shortcut("mnist5k", methods=["erm", "gdro"], groupings=["AY"], **settings)
    invented = []
    for spec in specs + studies.ceiling("mnist5k", **settings):
        run = truth.runs("erm")[spec.data.seed]
        y = run.rows["y"].to_numpy()
        every_other = run.rows.groupby(["split", "y"]).cumcount().to_numpy() % 2
        scores = y if spec not in specs else y * every_other * (spec.method == "gdro")
        invented.append(replace(run, spec=spec, scores=np.float16(scores)))
    Store(store).add(invented)
    assert read("groupings", epochs=8, methods=["gdro"], groupings=["AY"]).says("gDRO", "AY", " 50% ")


def test_noise(read, truth):
    page = read("noise", noise_levels=[0.8, 0.1])
    noisy = np.mean([worst_ay(truth, method, "noisy_AY_0.8") for method in ("gdro", "resampling")], axis=0)
    assert page.says("80%", truth.interval(noisy - worst_ay(truth, "erm"), "+.2f"))
    assert f" {0.8 * (1 - 2 * 0.4**2 - 2 * 0.1**2):.1%} " in page  # the rows whose group changes
    assert f" {0.2 * 0.5 + 0.8 * 0.2:.1%}." in page  # the weight of the conflicting rows


def test_granularity_with_a_margin_that_nothing_can_miss(read, truth):
    page, pairs = read("granularity", margin=1), product(("gdro", "resampling"), ("AY", "SY"))
    changes = [np.mean(truth.auc(method, f"{name}_8") - truth.auc(method, name)) for method, name in pairs]
    assert f" {np.abs(changes).max():.3f}." in page and re.search(r" 4 +0 +0 ", page)


def test_model_based(read, truth):
    suited = ("domainind", "A"), ("cfair", "A"), ("resampling", "AY")
    page, erm = read("model_based"), worst_ay(truth, "erm")
    assert page.says(*(truth.interval(worst_ay(truth, *each) - erm, "+.2f") for each in suited))
    noisy = (truth.auc("domainind", name) - truth.auc("erm") for name in ("A", "noisy_A_0.1"))
    assert page.says(*map(truth.interval, noisy))


MINE = """
import numpy as np
import pandas as pd

import companion
from companion.methods.erm import ERM


class Mine(ERM):
    def loss(self, batch):
        return self.group_losses(batch).max(1).values


def conflicting(rows):
    return rows["A"] != rows["y"]


rng = np.random.default_rng(0)
rows = pd.DataFrame(rng.integers(2, size=(3000, 3)), columns=["ill", "site", "sex"])
rows["x1"], rows["x2"] = rng.normal(rows["ill"]), rng.normal(3 * rows["site"])
DATA = companion.table_dataset(rows, label="ill", attributes=["site", "sex"], features="x*", name="clinic")
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """A reader's file, in the working folder."""
    (tmp_path / "theirs.py").write_text(MINE, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield {"dataset": "theirs:DATA", "methods": ["theirs:Mine"], "groupings": ["AY", "theirs:conflicting"]}
    sys.modules.pop("theirs", None)


def test_a_readers_method_grouping_and_data_set(read, truth, mine):
    def scores(method, grouping=None):
        return truth.auc(method, grouping, dataset="theirs:DATA")

    page = read("groupings", **mine)
    erm, own = scores("erm"), scores("theirs:Mine", "theirs:conflicting")
    assert page.says("clinic", "Mine", *map(truth.interval, (scores("theirs:Mine", "AY") - erm, own - erm)))

    mine["groupings"] = ["theirs:conflicting"]
    page = read("noise", noise_levels=[0.5], **mine)
    noisy = worst_ay(truth, "theirs:Mine", studies.redrawn("theirs:conflicting", 0.5), dataset="theirs:DATA")
    assert page.says("50%", truth.interval(noisy - worst_ay(truth, "erm", dataset="theirs:DATA"), "+.2f"))

    page = read("granularity", **mine)
    finer = scores("theirs:Mine", studies.halved("theirs:conflicting"))
    assert f" {abs(np.mean(finer - own)):.3f}." in page


def test_any_grouping_is_redrawn_and_halved_as_the_papers_are():
    training = biased([0.9, 0.7])
    balanced = reweight(training, grouping("YSA").membership(training))
    after = reweight(training, studies.redrawn("YSA", 0.3).membership(training))
    assert after == pytest.approx(0.7 * balanced + 0.3 * training)
    halves = studies.halved("YSA").membership(training)
    assert halves.shape[1] == 16 and reweight(training, halves) == pytest.approx(balanced)
    assert grouping(studies.redrawn("A", 0.1)).mistake == "redraw"  # the paper's noisy A flips


@pytest.mark.parametrize("settings", [{"methods": ["erm"]}, {"methods": ["jtt"], "on_groups_only": True}])
def test_a_study_with_nothing_to_compare_is_refused(settings):
    with pytest.raises(companion.UserError):
        studies.against_erm("mnist5k", **settings)
