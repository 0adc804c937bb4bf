"""A reader's own methods, groupings, data sets and designs, with no edit to the library."""

import sys
from importlib import invalidate_caches

import numpy as np
import pandas as pd
import pytest
import torch

import companion
from companion.datasets.dataset import Dataset
from companion.datasets.designs import Shortcut
from companion.errors import UserError
from companion.methods import method
from companion.methods.erm import ERM
from companion.methods.gdro import GroupDRO
from companion.methods.resampling import Resampling
from companion.plugins import PluginError, fingerprint
from companion.studies.planning import plan
from companion.studies.scheduler import collect
from companion.studies.store import Store

MINE = """
from companion.methods.erm import ERM

SCALE = {scale}

def scaled(x):
    return SCALE * x

class Mine(ERM):{comment}
    def score(self, features):
        return scaled(super().score(features))
"""
BRIEF = {"seeds": 1, "epochs": 2}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(2, size=(1200, 3)), columns=["y", "drain", "sex"])
    features = rng.normal(rows.to_numpy() * [1, 3, 1]).astype(np.float32)
    described = {"attributes": dict.fromkeys(("drain", "sex"), ("no", "yes")), "shortcut": ("drain", "sex")}
    rows["patient"] = rows.index
    return Dataset.of_rows("ward", rows, identity="0", features=features, sizes=(320, 80, 160), **described)


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(text):
        (tmp_path / "mine.py").write_text(text, encoding="utf-8")
        sys.modules.pop("mine", None)
        invalidate_caches()

    yield write
    sys.modules.pop("mine", None)


def test_ones_own_copy_of_a_method_and_a_grouping_gives_the_books_scores(table):
    class Balanced(Resampling):
        pass

    def crossed(rows):
        return 2 * rows["A"] + rows["y"]

    runs = collect(plan(table, methods=["resampling", Balanced], groupings=["AY", crossed], **BRIEF))
    assert [(run.spec.method, run.spec.grouping) for run in runs][-1] == ("Balanced", "crossed")
    assert len({run.spec.key for run in runs}) == 4
    for run in runs[1:]:
        np.testing.assert_allclose(run.scores, runs[0].scores, atol=0.02)


def test_an_edit_trains_again_on_workers_that_knew_the_old_code_and_a_comment_does_not(table, write_module):
    def swept(scale, comment=""):
        write_module(MINE.format(scale=scale, comment=comment))
        (run,) = collect(plan(table, methods="mine:Mine", groupings="A", **BRIEF))
        return run.origin, bool(run.scores.any())

    assert swept(1) == ("trained now", True)
    assert swept(1, "  # a remark\n\n") == ("stored", True)
    assert swept(0) == ("trained now", False)


def test_a_fingerprint_follows_closures_defaults_arrays_and_base_classes():
    def made(closed=1, default=1, array=1, inherited=1):
        weights = torch.full((2,), array)

        class Base(ERM):
            rate = inherited

        class Mine(Base):
            def loss(self, batch, power=default):
                return closed * weights * super().loss(batch) ** power

        return fingerprint(Mine)

    assert made() == made()
    assert len({made(), *(made(**{name: 2}) for name in ("closed", "default", "array", "inherited"))}) == 5


def test_options_are_the_arguments_of_init_and_are_checked(table):
    class Gentle(GroupDRO):
        def __init__(self, problem, *, floor=-1.0, smooth=False, **options):
            super().__init__(problem, **options)

    assert method(Gentle).options == method("gdro").options | {"floor": -1.0, "smooth": False}
    (spec,) = plan(table, methods=Gentle, groupings="AY", floor=-2, smooth=True)
    assert spec.options == plan(table, methods="gdro")[0].options | {"floor": -2.0, "smooth": True}
    assert spec.selection == "AY"
    with pytest.raises(UserError, match="smooth"):
        plan(table, methods=Gentle, smooth="perhaps")


def test_a_second_stage_sees_the_validation_rows_and_its_weights_are_tested(table):
    class Counting(ERM):
        groupings = ()

        def second_stage(self, validation):
            self.head.weight.data.zero_()
            self.head.bias.data.fill_(validation.features.shape[1] + validation.labels.mean())

    (run,) = collect(plan(table, methods=Counting, **BRIEF))
    assert set(run.scores) == {80.5}


def test_a_design_alters_the_rows_and_its_runs_open_without_it(table, tmp_path):
    class Dropping(Shortcut):
        kept: int = 2

        def alter(self, rows, rng):
            return rows[(rows["split"] != "val") | (rows.groupby(["split", "y"]).cumcount() < self.kept)]

    (run,) = collect(plan(table, design=Dropping(kept=5), **BRIEF), store=tmp_path)
    assert (run.rows["split"] == "val").sum() == 10
    (stored,) = Store(tmp_path).specs()
    assert stored.key == run.spec.key and Store(tmp_path).find([stored])


def test_a_bias_that_features_cannot_show_is_refused(table):
    with pytest.raises(UserError, match="only features"):
        companion.sweep(table, attribute="sex", mechanism="presentation")


def test_a_mistake_in_a_method_gives_its_own_traceback(table):
    class Broken(ERM):
        def loss(self, batch):
            return batch.lables

    with pytest.raises(PluginError, match=r"(?s)test_plugins\.py.*batch\.lables.*AttributeError"):
        companion.sweep(table, methods=Broken, groupings="A", **BRIEF)


@pytest.mark.parametrize(
    ("given", "fragment"),
    [
        ({"methods": "absent:Mine"}, "no module 'absent'"),
        ({"methods": "mine:Mien"}, "Did you mean 'Mine'"),
        ({"methods": "mine:SCALE"}, "subclass"),
        ({"methods": "gdro", "groupings": lambda rows: rows["A"]}, "def"),
        ({"methods": type("Resampling", (ERM,), {})}, "another name"),
        ({"methods": [type("Twin", (ERM,), {}), type("Twin", (ERM,), {})]}, "Rename"),
    ],
)
def test_what_cannot_be_found_or_told_apart_is_one_line(write_module, given, fragment):
    write_module(MINE.format(scale=1, comment=""))
    with pytest.raises(UserError, match=fragment):
        plan("mnist5k", **given)


def test_a_module_that_fails_gives_its_own_error(write_module):
    write_module("import no_such_library")
    with pytest.raises(ModuleNotFoundError, match="no_such_library"):
        plan("mnist5k", methods="mine:Mine")


def test_the_divergence_of_ones_own_grouping():
    def conflicting(rows):
        return rows["A"] != rows["y"]

    table = companion.kl(groupings=[conflicting, "SC/no-SC"])
    assert table["resampling"][0] == table["resampling"][1]
