"""Which runs a chapter gets, by its parameters and by the data at hand. Nothing trains here."""

from functools import partial

import pytest

import companion
from companion.errors import UserError
from companion.methods.erm import ERM
from companion.papers.recording import RECORDED
from companion.papers.subgroups import studies as catalogue
from companion.site import page, scope, sources
from companion.studies import quick_plan
from companion.studies.results import results
from companion.studies.spec import Run
from companion.studies.store import recorded


@pytest.fixture
def settled(monkeypatch):
    notices = []
    monkeypatch.setattr(scope, "show_notice", lambda text, command: notices.append(command))
    monkeypatch.setattr(scope, "collect", lambda specs: [Run(s, details={"seconds": 1.0}) for s in specs])

    def settle(methods=("erm", "gdro", "resampling"), **given):
        namespace = sources.chapter("groupings").settings(given)
        page.check_parameters("groupings", namespace)
        found = scope.settle(
            catalogue.SHORTCUT_DATASETS,
            main=partial(catalogue.shortcut, aligned=namespace["aligned"], methods=methods),
        )
        specs = [run.spec for run in found.runs["main"]]
        scale = len({s.data.seed for s in specs}), quick_plan.rows(specs[0]), specs[0].recipe.epochs
        return found.datasets, scale, notices

    return settle


def test_recorded_settings_get_the_recorded_runs(settled):
    assert settled() == (list(catalogue.SHORTCUT_DATASETS), (10, 5000, 30), [])
    assert settled(seeds=3)[:2] == (list(catalogue.SHORTCUT_DATASETS), (3, 5000, 30))


def test_a_change_gets_the_quick_plan_and_the_command_for_the_full_study(settled, monkeypatch):
    monkeypatch.setattr(scope, "_is_present", lambda name: True)
    command = "companion run groupings -p aligned=0.9,0.7 -p dataset=mnist -o groupings.html"
    assert settled(aligned=[0.9, 0.7]) == (["mnist5k"], (1, 3200, 8), [command])


def test_a_small_study_spends_the_budget_on_seeds(settled):
    assert settled(methods=["erm"], aligned=[0.9, 0.7])[1] == (3, 3200, 8)


@pytest.mark.parametrize(
    ("given", "scale"),
    [({"epochs": 12}, (1, 1600, 12)), ({"size": 1000}, (1, 1000, 8)), ({"seeds": 11}, (11, 800, 6))],
)
def test_what_the_reader_sets_is_obeyed_and_the_rest_gives_way(settled, given, scale):
    assert settled(**given)[:2] == (["mnist5k"], scale)


def test_a_named_data_set_gets_the_full_study(settled):
    assert settled(dataset="mnist5k", seeds=2) == (["mnist5k"], (2, 3200, 30), [])


def test_with_a_scale_set_all_means_those_that_are_present(settled, monkeypatch):
    monkeypatch.setattr(scope, "_is_present", lambda name: name != "ham10000")
    datasets, scale, notices = settled(epochs=7)
    assert (datasets, scale) == (
        [name for name in catalogue.SHORTCUT_DATASETS if name != "ham10000"],
        (10, 5000, 7),
    )
    assert "dataset=ham10000" in notices[0]


def test_a_named_data_set_that_is_absent_is_refused(settled):
    with pytest.raises(UserError, match="--data"):
        settled(dataset="celeba")


def test_with_ones_own_method_only_its_runs_train_and_the_recorded_data_sets_stay(settled):
    class Mine(ERM):
        pass

    page.check_parameters("groupings", sources.chapter("groupings").settings({"groupings": "AY,S"}))
    study = partial(catalogue.shortcut, methods=["erm", "gdro", Mine], groupings=["AY", "S"])
    found = scope.settle(catalogue.SHORTCUT_DATASETS, main=study)
    specs = [run.spec for run in found.runs["main"]]
    free = recorded().find(specs)
    assert found.datasets == ["mnist5k", *catalogue.SHORTCUT_DATASETS]
    assert {(s.data.dataset, s.method) for s in specs if s.key not in free} == {("mnist5k", "Mine")}


def test_each_seed_of_the_quick_plan_tells_the_full_studys_story():
    full = companion.sweep("mnist", seeds=10).groupby(["method", "grouping"])["test_auc"].mean()
    quick = results([spec for spec in RECORDED["quick_plan"]() if spec.data.design.aligned != (0.5, 0.5)])
    quick = quick.pivot(index=["method", "grouping"], columns="seed", values="test_auc")
    assert quick.shape == (31, 3) and quick.corrwith(full).min() >= 0.9
