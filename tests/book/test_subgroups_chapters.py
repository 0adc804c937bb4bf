"""The first paper's chapters on a few digits: their numbers and outcomes must follow the parameters.

What each should say is worked out again here, from the stored scores, with scikit-learn and SciPy.
"""

import os
import re
import sys

import numpy as np
import pytest

import companion
from companion.papers.subgroups import studies
from companion.studies.scheduler import collect
from companion.theory.cells import biased
from companion.theory.divergence import reweight
from companion.theory.groupings import grouping


def test_index_with_one_seed(read, truth):
    page = read("index", seeds=1)
    for name in ("S", "AY"):
        assert f" {(truth.both(name) - truth.auc('erm'))[0]:+.3f}." in page


def test_quickstart_trains_afresh_although_the_store_has_its_runs(read, truth):
    page = read(
        "quickstart",
        {"size": 128, "epochs": 1, "aligned": truth.settings["aligned"], "groupings": ["AY"], "seed": 1},
    )
    assert any(abs(float(shown) - truth.auc("erm")[1]) < 0.003 for shown in re.findall(r" 0\.\d{3}", page))
    assert "80.0%" in page and "trained in this build" in page and "recorded." not in page


def test_quickstart_without_torch_shows_a_recorded_seed(read, truth, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['torch'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    page = read("quickstart", {"seed": 3})
    erm = truth.auc_of(collect(studies.shortcut(methods=["erm"], seeds=4)[3:]))[0]
    assert f" {erm:.3f}." in page and "PyTorch is not installed" in page
    assert "trained in this build" not in page


def test_setting(read, truth):
    page = read("setting", {"aligned": truth.settings["aligned"]})
    assert " 0.450 " in page and page.says("90%", "70%")


def test_erm_drop(read, truth):
    runs, page = truth.runs("erm"), read("erm_drop")
    drops = [
        truth.right(run, "val")["right"].mean() - truth.right(run, "test")["right"].mean() for run in runs
    ]
    assert truth.interval(drops, ".3f") in page and " 20.0% " in page
    ours = np.mean([truth.right(run, "test")["right"].mean() for run in runs])
    assert f"Accuracy test {ours:.3f} 0.698 0.659 0.865" in " ".join(page.split())  # then Table 2's figures


def test_groupings_trains_nothing_but_the_data_set_that_it_is_given(read, truth, store):
    before = sorted(store.rglob("*"))
    page = read("groupings")
    blind = np.mean([truth.both(name) for name in ("A", "Y", "S", "SY", "SY_8", "Random")], axis=0)
    assert truth.interval(blind - truth.auc("erm")) in page
    assert sorted(store.rglob("*")) == before


def test_noise(read, truth):
    page = read("noise", noise_levels=[0.8, 0.1])
    gain = truth.both("noisy_AY_0.8") - truth.auc("erm")
    assert f"80% {truth.interval(gain)}" in " ".join(page.split())
    assert f" {0.8 * (1 - 2 * 0.4**2 - 2 * 0.1**2):.1%} " in page  # the rows whose group changes
    assert f" {0.2 * 0.5 + 0.8 * 0.2:.1%}." in page  # the weight of the conflicting rows


def test_granularity_with_a_margin_that_nothing_can_miss(read, truth):
    page = " ".join(read("granularity", margin=1).split())
    for method, title in {"gdro": "gDRO", "resampling": "Resampling"}.items():
        for name in ("AY", "SY"):
            change = np.mean(truth.auc(method, f"{name}_8") - truth.auc(method, name))
            row = re.search(rf"{title} {name}_8 (\S+) \S+ (\w+)", page)
            assert (float(row[1]), row[2]) == (pytest.approx(change, abs=0.0006), "equivalent")


def test_model_based(read, truth):
    page = " ".join(read("model_based").split())
    for method, title in {"domainind": "DomainInd", "cfair": "CFair"}.items():
        assert f"{title} A {truth.interval(truth.auc(method, 'A') - truth.auc('erm'))}" in page
    assert f"gDRO AY {truth.interval(truth.auc('gdro', 'AY') - truth.auc('erm'))}" in page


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
    assert page.says("clinic", "Mine", truth.interval(scores("theirs:Mine", "AY") - erm))
    assert page.says("Mine", "conflicting", truth.interval(own - erm))

    mine["groupings"] = ["theirs:conflicting"]
    page = read("noise", noise_levels=[0.5], **mine)
    noisy = scores("theirs:Mine", studies.redrawn("theirs:conflicting", 0.5))
    assert page.says("Mine", "50%", truth.interval(noisy - erm))

    row = re.search(r"Mine +halved_conflicting +(\S+)", read("granularity", **mine))
    finer = scores("theirs:Mine", studies.halved("theirs:conflicting"))
    assert float(row[1]) == pytest.approx(np.mean(finer - own), abs=0.0006)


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
