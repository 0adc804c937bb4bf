"""Training speed, as ratios to the plain baselines measured in the same run. Run it on an idle machine.

    python benchmarks/training.py [cnn] [agreement] [frozen] [partitions] [text] [resnet] [--data DIR]

Neither side's time includes loading torch. Both include validation, and scoring the training and test rows.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from functools import partial
from time import perf_counter

import numpy as np
import plain
import psutil
import torch
from scipy import stats

from companion.analysis.metrics import auc
from companion.datasets import images
from companion.datasets.designs import Separability, Shortcut
from companion.datasets.draws import draw
from companion.folders import data_folder
from companion.papers.subgroups.every_grouping import every_grouping, templates
from companion.papers.subgroups.studies import SHORTCUT_DATASETS
from companion.studies import scheduler
from companion.studies.planning import plan
from companion.studies.pools import cores
from companion.studies.results import results
from companion.theory.partitions import partitions as every_partition
from companion.training import hardware, worker
from companion.training.pretrained.embedding import embed

PAPER_METHODS = ("erm", "gdro", "resampling", "domainind", "cfair")


def timed(work, *arguments):
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start


def sweep(specs):
    for runs in scheduler.train(specs):
        assert not any(run.error for run in runs)


def report(name, ours, theirs, note=""):
    print(f"{name:<44}{ours:9.2f} s{theirs:9.2f} s{theirs / ours:7.1f} times  {note}", flush=True)


def best_plain_cnn(drawn):
    """The loader workers and torch threads at which the baseline is fastest."""
    times = {}
    for workers, threads in sorted({(0, cores()), (1, 1), (2, 1), (2, cores())}):
        torch.set_num_threads(threads)
        times[workers, threads] = timed(plain.cnn, drawn, 2, workers)
    workers, threads = min(times, key=times.get)
    torch.set_num_threads(threads)
    return workers


def cnn(epochs=4, dataset="mnist"):
    drawn = draw(plan(dataset)[0].data, data_folder())
    plain.cnn(drawn, 1, 0)
    workers = best_plain_cnn(drawn)
    baseline = min(timed(plain.cnn, drawn, epochs, workers) for _ in range(3))  # every ratio rests on it
    rate = len(drawn.positions("train")) * epochs / baseline
    print(f"Plain: {rate:,.0f} images a second, {workers} loader workers, {torch.get_num_threads()} threads")
    sweep(plan(dataset, seeds=2 * cores(), epochs=1))  # starts the workers
    for name in PAPER_METHODS:
        specs = plan(dataset, methods=[name], seeds=cores(), epochs=epochs)
        report(f"{name}: a sweep of {len(specs)} runs", timed(sweep, specs), baseline * len(specs))
    specs = plan(dataset, methods=PAPER_METHODS[:3], seeds=cores(), epochs=epochs, precision="float32")
    specs = [spec for spec in specs if spec.grouping in ("none", "S", "AY", "YSA")]
    report(f"float32: a sweep of {len(specs)} runs", timed(sweep, specs), baseline * len(specs))
    memory = max(child.memory_info().rss for child in psutil.Process().children())
    print(f"Largest worker: {memory / 1e9:.2f} GB")
    sweep(plan(dataset, epochs=1))
    report("one single run", timed(sweep, plan(dataset, epochs=epochs)), baseline)


def agreement(seeds=3):
    """Whether the fast path is the same experiment: ERM's test AUC on the same draws, to epoch 30."""
    specs = plan("mnist", seeds=seeds)
    ours, theirs = results(specs)["test_auc"].to_numpy(), []
    for spec in specs:
        drawn = draw(spec.data, data_folder())
        labels = drawn.rows["y"].to_numpy()[drawn.positions("test")]
        theirs.append(auc(labels, plain.cnn(drawn, spec.recipe.epochs, 0)[None])[0])
        print(f"Seed {spec.data.seed}: ours {ours[len(theirs) - 1]:.4f}, plain {theirs[-1]:.4f}", flush=True)
    low, high = stats.ttest_rel(ours, theirs).confidence_interval()
    print(
        f"Mean AUC: ours {ours.mean():.4f}, plain {np.mean(theirs):.4f}; difference {low:+.4f} to {high:+.4f}"
    )


def one_by_one(specs):
    """Seconds to train each run alone, on all cores, once its features are cached and torch is warm."""
    worker.train(specs[-1:], data_folder())
    return timed(lambda: [worker.train([spec], data_folder(), cores()) for spec in specs])


def frozen(seeds=10, rounds=3):
    """The 51 configurations over 10 seeds, against the same heads one by one, timed on one seed a round."""
    for dataset in ("civil_comments_sample", "ham10000"):
        specs = plan(dataset, methods=PAPER_METHODS, seeds=seeds)
        sweep(plan(dataset, seeds=seeds, epochs=1))  # fills the cache of features
        for seed in range(rounds):
            alone = seeds * one_by_one([spec for spec in specs if spec.data.seed == seed])
            sweep(plan(dataset, seeds=cores(), epochs=1))  # the workers may have gone meanwhile
            report(f"frozen {dataset}: {len(specs)} runs", timed(sweep, specs), alone)


def partitions(sample=20):
    """One seed of all 4,140 partitions, against a sample of the same heads one by one."""
    names = every_partition()["grouping"]
    for dataset in SHORTCUT_DATASETS:
        (template,) = templates(dataset, seeds=1)
        sweep([template])  # fills the cache of features
        with tempfile.TemporaryDirectory() as store:
            together = timed(partial(every_grouping, dataset, seeds=1, store=store, retrain=True))
        some = [
            template.model_copy(update={"grouping": name}) for name in names.sample(sample, random_state=0)
        ]
        report(f"{len(names):,} partitions of {dataset}", together, one_by_one(some) * len(names) / sample)


def text(rows=256):
    (spec,) = plan("civil_comments_sample")
    drawn = draw(spec.data, data_folder())
    drawn = replace(drawn, rows=drawn.rows.sample(rows, random_state=0))
    torch.set_num_threads(cores())
    plain.embed_text(["warm"], spec.recipe.backbone)
    theirs = timed(plain.embed_text, drawn.rows["text"].tolist(), spec.recipe.backbone)
    with tempfile.TemporaryDirectory() as os.environ["COMPANION_CACHE"]:
        ours = timed(embed, drawn, spec.recipe, hardware.choose())
    del os.environ["COMPANION_CACHE"]
    report(f"embedding {rows} comments", ours, theirs)


def resnet():
    for size, design, epochs in (
        (64, Separability(attribute="sex", size=2048), 2),
        (224, Shortcut(size=256), 1),
    ):
        (spec,) = plan("ham10000", design=design, mode="finetune", image_size=size, epochs=epochs)
        drawn = draw(spec.data, data_folder())
        pixels = images.Pixels(drawn.rows, round(size * 8 / 7))[:]
        torch.set_num_threads(cores())
        theirs = min(timed(plain.resnet, drawn, pixels, size, epochs, workers) for workers in (0, 1))
        sweep(plan("ham10000", design=Shortcut(size=64), mode="finetune", image_size=size, epochs=1))
        report(f"fine-tuning ResNet-18 at {size} pixels", timed(sweep, [spec]), theirs)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cnn, agreement, resnet, text, frozen, partitions)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)} (default: all)")
    parser.add_argument("--data", help="the folder of data sets")
    arguments = parser.parse_args()
    os.environ["COMPANION_DATA"] = str(data_folder(arguments.data))
    print(f"{cores()} cores, {hardware.choose().describe()}\n{'':<44}{'ours':>11}{'plain':>11}")
    for name in arguments.parts or parts:
        parts[name]()
