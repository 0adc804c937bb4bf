"""The chapters that explain and probe the first paper's result, on a few digits.

Their numbers are worked out again here, from the stored scores, with scikit-learn and SciPy.
"""

from dataclasses import replace

import numpy as np

from companion.papers.subgroups import studies
from companion.studies.scheduler import collect
from companion.studies.store import Store


def test_disparities(read, truth):
    def worst(grouping):
        runs = truth.runs("gdro", grouping) + truth.runs("resampling", grouping)
        accuracies = [truth.right(run, "test").groupby("S")["right"].mean().min() for run in runs]
        return np.reshape(accuracies, (2, -1)).mean(axis=0)

    erm = [truth.right(run, "test").groupby("S")["right"].mean() for run in truth.runs("erm")]
    page = read("disparities")
    assert page.says(*(truth.interval(worst(name) - np.min(erm, axis=1)) for name in ("S", "AY")))
    assert truth.interval(np.ptp(erm, axis=1), ".3f") in page
    assert page.says("AY", f"{worst('AY').mean():.3f}", "0.779", "0.032")  # then the paper's Table 4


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
    page = read("jtt")
    ways = unaided, aided, truth.auc("resampling", "AY")
    assert page.says(*(truth.interval(way - truth.auc("erm")) for way in ways))
    firsts = [run.details for runs in grid for run in runs]
    shares = (
        np.mean([each[name] for each in firsts]) for name in ("first_stage_error", "conflicting_errors")
    )
    assert page.says(*map("{:.0%}".format, shares))


def test_ablations(read, truth):
    page, erm = read("ablations", weaker_aligned=[0.7, 0.6], larger_size=192), truth.auc("erm")
    assert page.says(
        "65.0%", "80.0%", f"{erm.mean():.3f}", f"{truth.auc('erm', aligned=[0.7, 0.6]).mean():.3f}"
    )
    for size in (128, 192):
        erm = truth.auc("erm", size=size)
        assert page.says(str(size), f"{erm.mean():.3f}", truth.interval(truth.both("AY", size=size) - erm))


def test_baseline_keeps_the_schedules_apart_when_the_constant_rate_is_made_perfect(read, truth, store):
    specs = studies.schedules("mnist5k", constant_epochs=1, **truth.settings)
    stepped, constant = specs[: len(specs) // 2], specs[len(specs) // 2 :]
    Store(store).add(
        [
            replace(run, spec=spec, scores=run.rows["y"].to_numpy(run.scores.dtype))
            for run, spec in zip(collect(stepped, store=store), constant, strict=True)
        ]
    )
    collect(studies.random_groups("mnist5k", **truth.settings), store=store, workers=1)
    page, erm = read("baseline"), truth.auc("erm")
    blind = (truth.both("S") + truth.both("Random")) / 2
    assert page.says(f"{erm.mean():.3f}", "1.000")
    assert page.says("Both stepped", truth.interval(blind - erm))
    assert page.says("Only ERM constant", truth.interval(blind - 1))
    assert truth.interval(truth.auc("resampling", "Random") - truth.auc("reweighting", "Random")) in page
