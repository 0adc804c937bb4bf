"""The chapters that explain and probe the first paper's result, on a few digits.

Their numbers are worked out again here, from the stored scores, with scikit-learn and SciPy.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import pearsonr

import companion
from companion.papers.subgroups import studies
from companion.papers.subgroups.every_grouping import every_grouping, is_stored
from companion.studies.scheduler import collect
from companion.studies.store import Store
from companion.theory.partitions import partitions


def test_divergence(read, truth):
    page, table = read("divergence"), companion.kl(aligned=truth.settings["aligned"])
    r = pearsonr(table["resampling"], [truth.auc("resampling", name).mean() for name in table["grouping"]])
    assert "{:.2f} ({:.2f} to {:.2f})".format(r.statistic, *r.confidence_interval()) in page
    on_ay = -np.log(np.array([0.9 / 1.6, 0.7 / 1.6, 0.1 / 0.4, 0.3 / 0.4]) * 2).mean()
    unweighted = -np.log(4 * 0.9 * 0.1 * 4 * 0.7 * 0.3) / 4
    assert page.says(f"{on_ay:.3f}", f"{unweighted:.3f}")
    assert page.says("AY", f"{np.sqrt(on_ay / 2):.3f}")
    assert page.says(" 28 ", " 30 ")  # the entries of Table 3 that we agree with


def test_disparities(read, truth):
    def worst(grouping):
        runs = truth.runs("gdro", grouping) + truth.runs("resampling", grouping)
        accuracies = [truth.right(run, "test").groupby("S")["right"].mean().min() for run in runs]
        return np.reshape(accuracies, (2, -1)).mean(axis=0)

    lift = worst("AY") - worst("S")
    erm = [truth.right(run, "test").groupby("S")["right"].mean() for run in truth.runs("erm")]
    page = read("disparities")
    assert page.says(truth.interval(worst("S") - np.min(erm, axis=1)), truth.interval(lift))
    assert page.says(f"{np.ptp(erm, axis=1).mean():.3f}", f"{np.ptp(np.mean(erm, axis=0)):.3f}")


def test_jtt_selects_on_validation_rows(read, truth):
    grid = [truth.runs("jtt", first_epochs=first, upweight=weight) for first, weight in studies.JTT_GRID]
    picks = [
        max(runs, key=lambda run: truth.right(run, "val")["right"].mean()) for runs in zip(*grid, strict=True)
    ]

    def worst(run):
        return truth.right(run, "val").groupby(["y", "A"])["right"].mean().min()

    unaided, aided = (
        truth.auc_of(picks),
        truth.auc_of([max(runs, key=worst) for runs in zip(*grid, strict=True)]),
    )
    steps = unaided - truth.auc("erm"), aided - unaided, aided - truth.auc("resampling", "AY")
    assert read("jtt").says(*map(truth.interval, steps))


def test_ablations(read, truth):
    page = read("ablations", weaker_aligned=[0.7, 0.6], larger_size=192)
    erm, weak = truth.auc("erm"), truth.auc("erm", aligned=[0.7, 0.6])
    large = truth.auc("erm", size=192)
    assert page.says("65.0%", "80.0%")
    weak_gain, usual_gain = truth.both("AY", aligned=[0.7, 0.6]) - weak, truth.both("AY") - erm
    assert page.says(*map(truth.interval, (weak - erm, weak_gain, usual_gain)))
    gains = map(truth.interval, (usual_gain, truth.both("AY", size=192) - large))
    assert page.says("128", "192", f"{erm.mean():.3f}", f"{large.mean():.3f}", *gains)


def test_baseline_keeps_the_schedules_apart_when_the_constant_rate_is_made_perfect(read, truth, store):
    specs = studies.schedules("mnist5k", constant_epochs=1, **truth.settings)
    stepped, constant = specs[: len(specs) // 2], specs[len(specs) // 2 :]
    Store(store).add(
        [
            replace(run, spec=spec, scores=run.rows["y"].to_numpy(run.scores.dtype))
            for run, spec in zip(collect(stepped, store=store), constant, strict=True)
        ]
    )
    page, erm = read("baseline"), truth.auc("erm")
    blind = (truth.both("S") + truth.both("Random")) / 2
    assert page.says(f"{erm.mean():.3f}", "1.000", truth.interval(1 - erm))
    assert page.says(*(f"{np.mean(change):+.3f}" for change in (blind - erm, 0, blind - 1)))
    assert truth.interval(blind - 1) in page


def test_every_grouping(read, truth, store, tiny_resnet, monkeypatch):
    monkeypatch.setenv("COMPANION_STORE", str(store))
    few = {"seeds": 1, "backbone": tiny_resnet}
    assert not is_stored("mnist5k", **truth.settings | few)
    page = read("every_grouping", sampled_partitions=10, **few)
    assert is_stored("mnist5k", **truth.settings | few) and not is_stored(
        "mnist5k", **truth.settings | few | {"seeds": 2}
    )

    theory = partitions(truth.settings["aligned"]).set_index("grouping")
    heads = every_grouping("mnist5k", **truth.settings | few).join(theory, on="grouping")
    assert len(heads) == 4140
    assert page.says("Pearson", f"{pearsonr(heads['kl'], heads['test_auc']).statistic:.2f}")
    networks = collect(studies.partition_sample("mnist5k", count=10, **truth.settings | {"seeds": 1}))[1:]
    r = pearsonr(theory.loc[[run.spec.grouping for run in networks], "kl"], truth.auc_of(networks))
    assert page.says(" 10 ", "{:.2f} ({:.2f} to {:.2f})".format(r.statistic, *r.confidence_interval()))
