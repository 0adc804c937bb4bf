"""The chapters on the divergence, on a few digits. Their numbers are worked out again with SciPy."""

import numpy as np
from scipy.stats import pearsonr

import companion
from companion.papers.subgroups import studies
from companion.papers.subgroups.every_grouping import every_grouping, is_stored
from companion.studies.scheduler import collect
from companion.theory.partitions import partitions


def test_divergence(read, truth):
    page, table = read("divergence"), companion.kl(aligned=truth.settings["aligned"])
    r = pearsonr(table["resampling"], [truth.auc("resampling", name).mean() for name in table["grouping"]])
    assert "{:.2f} ({:.2f} to {:.2f})".format(r.statistic, *r.confidence_interval()) in page
    on_ay = -np.log(np.array([0.9 / 1.6, 0.7 / 1.6, 0.1 / 0.4, 0.3 / 0.4]) * 2).mean()
    unweighted = -np.log(4 * 0.9 * 0.1 * 4 * 0.7 * 0.3) / 4
    assert page.says(f"{on_ay:.3f}", f"{unweighted:.3f}")
    assert page.says("AY", f"{np.sqrt(on_ay / 2):.3f}")


def test_every_grouping(read, truth, store, tiny_resnet, monkeypatch):
    monkeypatch.setenv("COMPANION_STORE", str(store))
    few = truth.settings | {"seeds": 1, "backbone": tiny_resnet}
    assert not is_stored("mnist5k", **few)
    page = read("every_grouping", sampled_partitions=10, seeds=1, backbone=tiny_resnet)
    assert is_stored("mnist5k", **few) and not is_stored("mnist5k", **few | {"seeds": 2})

    theory = partitions(truth.settings["aligned"]).set_index("grouping")
    heads = every_grouping("mnist5k", **few).join(theory, on="grouping")
    assert len(heads) == 4140
    assert page.says("5k", f"{pearsonr(heads['kl'], heads['test_auc']).statistic:z.2f}")
    networks = collect(studies.partition_sample("mnist5k", count=10, **truth.settings | {"seeds": 1}))[1:]
    r = pearsonr(theory.loc[[run.spec.grouping for run in networks], "kl"], truth.auc_of(networks))
    assert page.says("end to end", f"{r.statistic:z.2f}")
