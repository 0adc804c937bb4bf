"""The first paper's chapters on a few digits: their numbers and outcomes must follow the parameters.

What each should say is worked out again here, from the stored scores, with scikit-learn and SciPy.
"""

import os
import re

import nbformat
import numpy as np
import pytest
from scipy.stats import ttest_1samp
from sklearn.metrics import roc_auc_score

import companion
from companion.papers.subgroups import studies as catalogue
from companion.studies.results import thresholds
from companion.studies.scheduler import collect, known

ALIGNED = [0.9, 0.7]
TINY = {"seeds": 2, "size": 128, "epochs": 1, "aligned": ALIGNED}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Trained in one go, so that each chapter need not start workers of its own."""
    folder = tmp_path_factory.mktemp("shared_store")
    studies = [catalogue.shortcut, catalogue.model_based]
    specs = [spec for study in studies for spec in study("mnist5k", **TINY)]
    specs += catalogue.shortcut("mnist5k", groupings=["noisy_AY_0.8"], **TINY)
    collect(specs, store=folder)
    return folder


@pytest.fixture
def read(store, tmp_path):
    def page(chapter, parameters=TINY | {"dataset": "mnist5k"}, **changes):
        file = companion.run(chapter, parameters | changes, out=tmp_path / "out.ipynb", store=store)
        cells = nbformat.read(file, 4).cells
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        parts = [cell.source for cell in cells if cell.cell_type == "markdown"]
        parts += [output.get("text") or output.data["text/plain"] for output in outputs]
        return "\n".join(parts).replace("\\", "").replace("\xa0", " ")

    return page


@pytest.fixture
def stored(store):
    def runs(method, grouping=None, **changes):
        groupings = [grouping] if grouping else None
        specs = catalogue.shortcut("mnist5k", methods=[method], groupings=groupings, **TINY | changes)
        found = known(specs, store=store)
        return [found[spec.key] for spec in specs]

    return runs


def auc(runs):
    tests = [
        (run.rows["y"][test], run.scores[test]) for run in runs for test in [run.rows["split"] == "test"]
    ]
    return np.array([roc_auc_score(*test) for test in tests])


def right(run, split):
    rows = run.rows.assign(right=(run.scores > thresholds([run])[0]) == run.rows["y"])
    return rows[rows["split"] == split]


def both(stored, grouping, **changes):
    return (auc(stored("gdro", grouping, **changes)) + auc(stored("resampling", grouping, **changes))) / 2


def with_interval(sample, form="+.3f"):
    low, high = ttest_1samp(sample, 0).confidence_interval()
    return f"{np.mean(sample):{form}} ({low:{form}} to {high:{form}})"


def test_index_with_one_seed(read, stored):
    page = read("index", seeds=1)
    for grouping in ("S", "AY"):
        assert f" {(both(stored, grouping) - auc(stored('erm')))[0]:+.3f}." in page


def test_quickstart_trains_afresh_although_the_store_has_its_runs(read, stored):
    page = read("quickstart", {"size": 128, "epochs": 1, "aligned": ALIGNED, "groupings": ["AY"], "seed": 1})
    assert any(abs(float(shown) - auc(stored("erm"))[1]) < 0.003 for shown in re.findall(r" 0\.\d{3}", page))
    assert "80.0%" in page and "trained in this build" in page and "recorded." not in page


def test_quickstart_without_torch_shows_a_recorded_seed(read, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['torch'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    page = read("quickstart", {"seed": 3})
    erm = auc(collect(catalogue.shortcut(methods=["erm"], seeds=4)[3:]))[0]
    assert f" {erm:.3f}." in page and "PyTorch is not installed" in page
    assert "trained in this build" not in page


def test_setting(read):
    page = read("setting", {"aligned": ALIGNED})
    assert " 0.450 " in page and "90% and 70%" in page


def test_erm_drop(read, stored):
    runs, page = stored("erm"), read("erm_drop")
    drops = [right(run, "val")["right"].mean() - right(run, "test")["right"].mean() for run in runs]
    assert with_interval(drops, ".3f") in page and " 20.0% " in page
    ours = np.mean([right(run, "test")["right"].mean() for run in runs])
    assert f"Accuracy test {ours:.3f} 0.698 0.659 0.865" in " ".join(page.split())  # then Table 2's figures


def test_groupings_trains_nothing_but_the_data_set_that_it_is_given(read, stored, store):
    before = sorted(store.rglob("*"))
    page = read("groupings")
    blind = np.mean([both(stored, name) for name in ("A", "Y", "S", "SY", "SY_8", "Random")], axis=0)
    assert with_interval(blind - auc(stored("erm"))) in page
    assert "CNN trained from scratch" in page and "2 seeds, from your run store" in page
    assert sorted(store.rglob("*")) == before


def test_noise(read, stored):
    page = read("noise", noise_levels=[0.8, 0.1])
    gain = both(stored, "noisy_AY_0.8") - auc(stored("erm"))
    assert f"80% {with_interval(gain)}" in " ".join(page.split())
    assert f" {0.8 * (1 - 2 * 0.4**2 - 2 * 0.1**2):.1%} " in page  # the rows whose group changes
    assert f" {0.2 * 0.5 + 0.8 * 0.2:.1%}." in page  # the weight of the conflicting rows


def test_granularity_with_a_margin_that_nothing_can_miss(read, stored):
    page = " ".join(read("granularity", margin=1).split())
    for method, title in {"gdro": "gDRO", "resampling": "Resampling"}.items():
        for name in ("AY", "SY"):
            change = np.mean(auc(stored(method, f"{name}_8")) - auc(stored(method, name)))
            row = re.search(rf"{title} {name}_8 (\S+) \S+ (\w+)", page)
            assert (float(row[1]), row[2]) == (pytest.approx(change, abs=0.0006), "equivalent")


def test_model_based(read, stored):
    page = " ".join(read("model_based").split())
    for method, title in {"domainind": "DomainInd", "cfair": "CFair"}.items():
        assert f"{title} A {with_interval(auc(stored(method, 'A')) - auc(stored('erm')))}" in page
    assert f"gDRO AY {with_interval(auc(stored('gdro', 'AY')) - auc(stored('erm')))}" in page
