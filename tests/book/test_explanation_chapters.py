"""The chapters that explain and probe the first paper's result, on a few digits.

Their numbers are worked out again here, from the stored scores, with scikit-learn and SciPy.
"""

import re
from dataclasses import replace

import nbformat
import numpy as np
import pytest
from scipy.stats import pearsonr, ttest_1samp
from sklearn.metrics import roc_auc_score

import companion
from companion.papers.subgroups import studies as catalogue
from companion.papers.subgroups.every_grouping import at_hand, every_grouping
from companion.studies.results import thresholds
from companion.studies.scheduler import collect, known
from companion.studies.store import Store
from companion.theory.partitions import partitions

ALIGNED = [0.9, 0.7]
TINY = {"seeds": 2, "size": 128, "epochs": 1, "aligned": ALIGNED}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Trained in one go, so that each chapter need not start workers of its own."""
    folder = tmp_path_factory.mktemp("shared_store")
    studies = [catalogue.shortcut, catalogue.jtt]
    specs = [spec for study in studies for spec in study("mnist5k", **TINY)]
    specs += catalogue.full_size("mnist5k", **TINY | {"size": 192})
    specs += catalogue.weaker("mnist5k", **TINY | {"aligned": [0.7, 0.6]})
    collect(specs, store=folder)
    return folder


@pytest.fixture
def read(store, tmp_path):
    def page(chapter, **changes):
        parameters = TINY | {"dataset": "mnist5k"} | changes
        file = companion.run(chapter, parameters, out=tmp_path / "out.ipynb", store=store)
        outputs = [output for cell in nbformat.read(file, 4).cells for output in cell.get("outputs", [])]
        parts = [output.get("text") or output.data["text/plain"] for output in outputs]
        return "\n".join(parts).replace("\xa0", " ")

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


def says(page, *numbers):
    """Whether one paragraph, or one row of a table, has all of `numbers` in this order."""
    return bool(re.search(".*".join(map(re.escape, numbers)), page))


def test_divergence(read, stored):
    page, table = read("divergence"), companion.kl(aligned=ALIGNED)
    r = pearsonr(table["resampling"], [auc(stored("resampling", name)).mean() for name in table["grouping"]])
    assert "{:.2f} ({:.2f} to {:.2f})".format(r.statistic, *r.confidence_interval()) in page
    on_ay = -np.log(np.array([0.9 / 1.6, 0.7 / 1.6, 0.1 / 0.4, 0.3 / 0.4]) * 2).mean()
    unweighted = -np.log(4 * 0.9 * 0.1 * 4 * 0.7 * 0.3) / 4
    assert says(page, f"{on_ay:.3f}", f"{unweighted:.3f}")
    assert says(page, "AY", f"{np.sqrt(on_ay / 2):.3f}")
    assert says(page, " 28 ", " 30 ")  # the entries of Table 3 that we agree with


def test_disparities(read, stored):
    def worst(grouping):
        runs = stored("gdro", grouping) + stored("resampling", grouping)
        accuracies = [right(run, "test").groupby("S")["right"].mean().min() for run in runs]
        return np.reshape(accuracies, (2, -1)).mean(axis=0)

    lift = worst("AY") - worst("S")
    erm = [right(run, "test").groupby("S")["right"].mean() for run in stored("erm")]
    page = read("disparities")
    assert says(page, with_interval(worst("S") - np.min(erm, axis=1)), with_interval(lift))
    assert says(page, f"{np.ptp(erm, axis=1).mean():.3f}", f"{np.ptp(np.mean(erm, axis=0)):.3f}")


def test_jtt_selects_on_validation_rows(read, stored):
    grid = [stored("jtt", first_epochs=first, upweight=weight) for first, weight in catalogue.JTT_GRID]
    picks = [max(runs, key=lambda run: right(run, "val")["right"].mean()) for runs in zip(*grid, strict=True)]

    def worst(run):
        return right(run, "val").groupby(["y", "A"])["right"].mean().min()

    unaided, aided = auc(picks), auc([max(runs, key=worst) for runs in zip(*grid, strict=True)])
    steps = unaided - auc(stored("erm")), aided - unaided, aided - auc(stored("resampling", "AY"))
    assert says(read("jtt"), *map(with_interval, steps))


def test_ablations(read, stored):
    page = read("ablations", weaker_aligned=[0.7, 0.6], larger_size=192)
    erm, weak = auc(stored("erm")), auc(stored("erm", aligned=[0.7, 0.6]))
    large = auc(stored("erm", size=192))
    assert says(page, "65.0%", "80.0%")
    weak_gain, usual_gain = both(stored, "AY", aligned=[0.7, 0.6]) - weak, both(stored, "AY") - erm
    assert says(page, *map(with_interval, (weak - erm, weak_gain, usual_gain)))
    gains = map(with_interval, (usual_gain, both(stored, "AY", size=192) - large))
    assert says(page, "128", "192", f"{erm.mean():.3f}", f"{large.mean():.3f}", *gains)


def test_baseline_keeps_the_schedules_apart_when_the_constant_rate_is_made_perfect(read, stored, store):
    specs = catalogue.schedules("mnist5k", constant_epochs=1, **TINY)
    stepped, constant = specs[: len(specs) // 2], specs[len(specs) // 2 :]
    Store(store).add(
        [
            replace(run, spec=spec, scores=run.rows["y"].to_numpy(run.scores.dtype))
            for run, spec in zip(collect(stepped, store=store), constant, strict=True)
        ]
    )
    page, erm = read("baseline"), auc(stored("erm"))
    blind = (both(stored, "S") + both(stored, "Random")) / 2
    assert says(page, f"{erm.mean():.3f}", "1.000", with_interval(1 - erm))
    assert says(page, *(f"{np.mean(change):+.3f}" for change in (blind - erm, 0, blind - 1)))
    assert with_interval(blind - 1) in page


def test_every_grouping(read, store, tiny_resnet, monkeypatch):
    monkeypatch.setenv("COMPANION_STORE", str(store))
    few = {"seeds": 1, "backbone": tiny_resnet}
    assert not at_hand("mnist5k", **TINY | few)
    page = read("every_grouping", sampled_partitions=10, **few)
    assert at_hand("mnist5k", **TINY | few) and not at_hand("mnist5k", **TINY | few | {"seeds": 2})

    theory = partitions(ALIGNED).set_index("grouping")
    heads = every_grouping("mnist5k", **TINY | few).join(theory, on="grouping")
    assert len(heads) == 4140
    assert says(page, "Pearson", f"{pearsonr(heads['kl'], heads['test_auc']).statistic:.2f}")
    networks = collect(catalogue.partition_sample("mnist5k", count=10, **TINY | {"seeds": 1}))[1:]
    r = pearsonr(theory.loc[[run.spec.grouping for run in networks], "kl"], auc(networks))
    assert says(page, " 10 ", "{:.2f} ({:.2f} to {:.2f})".format(r.statistic, *r.confidence_interval()))
