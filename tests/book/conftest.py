"""One store of tiny runs on the digits, and the pages of the first paper's chapters that are made from it."""

import re

import nbformat
import numpy as np
import pytest
from scipy.stats import ttest_1samp
from sklearn.metrics import roc_auc_score

import companion
from companion.analysis import words
from companion.papers.subgroups import studies
from companion.studies.results import thresholds
from companion.studies.scheduler import collect, known

TINY = {"seeds": 2, "size": 128, "epochs": 1, "aligned": [0.9, 0.7]}


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Trained in one go, so that each chapter need not start workers of its own."""
    folder = tmp_path_factory.mktemp("shared_store")
    usual = [studies.shortcut, studies.model_based, studies.jtt]
    specs = [spec for study in usual for spec in study("mnist5k", **TINY)]
    specs += studies.shortcut("mnist5k", groupings=["noisy_AY_0.8"], **TINY)
    specs += studies.full_size("mnist5k", **TINY | {"size": 192})
    specs += studies.weaker("mnist5k", **TINY | {"aligned": [0.7, 0.6]})
    collect(specs, store=folder)
    return folder


class Page(str):
    def says(self, *numbers):
        """Whether one paragraph, or one row of a table, has all of `numbers` in this order."""
        return bool(re.search(".*".join(map(re.escape, numbers)), self))


@pytest.fixture
def read(store, tmp_path):
    """All that a chapter's cells show."""

    def page(chapter, parameters=TINY | {"dataset": "mnist5k"}, **changes):
        file = companion.run(chapter, parameters | changes, out=tmp_path / "out.ipynb", store=store)
        outputs = [output for cell in nbformat.read(file, 4).cells for output in cell.get("outputs", [])]
        parts = [output.get("text") or output.data["text/plain"] for output in outputs]
        return Page("\n".join(parts).replace("\xa0", " "))

    return page


class Truth:
    """What a chapter should say, worked out again from the stored scores with scikit-learn and SciPy."""

    settings = TINY

    def __init__(self, store):
        self.store = store

    def runs(self, method, grouping=None, dataset="mnist5k", **changes):
        """One for each seed. It trains nothing."""
        groupings = [grouping] if grouping else None
        specs = studies.shortcut(dataset, methods=[method], groupings=groupings, **TINY | changes)
        found = known(specs, store=self.store)
        return [found[spec.key] for spec in specs]

    def auc(self, *which, **changes):
        return self.auc_of(self.runs(*which, **changes))

    def both(self, grouping, **changes):
        return (self.auc("gdro", grouping, **changes) + self.auc("resampling", grouping, **changes)) / 2

    def auc_of(self, runs):
        tests = [run.rows.assign(score=run.scores).query("split == 'test'") for run in runs]
        return np.array([roc_auc_score(test["y"], test["score"]) for test in tests])

    def right(self, run, split):
        rows = run.rows.assign(right=(run.scores > thresholds([run])[0]) == run.rows["y"])
        return rows[rows["split"] == split]

    def interval(self, sample, form="+.3f"):
        low, high = ttest_1samp(sample, 0).confidence_interval()
        return words.interval(np.mean(sample), low, high, form)


@pytest.fixture
def truth(store):
    return Truth(store)
