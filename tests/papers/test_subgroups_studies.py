"""Which runs the first paper's studies ask for, and how JTT's are chosen."""

from collections import Counter

import pandas as pd
import pytest

from companion.papers.subgroups import studies
from companion.studies.spec import Run


def test_figure_12_has_every_grouping_on_one_seed_and_five_on_three():
    seeds = Counter(spec.grouping for spec in studies.full_size() if spec.method == "gdro")
    assert Counter(seeds.values()) == {1: 10, 3: 5}


@pytest.mark.parametrize(
    "change",
    [{"dataset": "mnist"}, {"aligned": [0.9, 0.7]}, {"size": 500}, {"epochs": 2}, {"mode": "frozen"}],
)
def test_a_changed_parameter_starts_no_fine_tuning(change):
    assert studies.finetuned(**change) == []


def test_more_seeds_start_no_fine_tuning():
    usual = studies.finetuned(aligned=[0.95, 0.8], size=None, epochs=None)
    assert len(usual) == 12 and studies.finetuned(seeds=10) == usual


def test_fine_tuned_runs_are_a_testbed_of_their_own_beside_the_heads():
    specs = [studies.shortcut(name, methods=["erm"], seeds=1)[0] for name in ("celeba_sample", "mnist")]
    table = studies.by_testbed([Run(spec) for spec in specs + studies.finetuned()[:1]])
    assert table["dataset"].nunique() == 3 and table["mode"].tolist() == ["frozen", "finetune", "scratch"]


def test_groups_select_jtts_epoch_on_heads_only():
    specs = studies.jtt_by_groups("ham10000_ruler", seeds=1)
    assert Counter(spec.selection for spec in specs) == dict.fromkeys(["S", "SY", "AY", "YSA"], 9)
    assert studies.jtt_by_groups("mnist") == []


def test_each_selecting_grouping_picks_by_its_own_validation_score():
    table = pd.DataFrame(
        {
            "pairing": ["first"] * 4 + ["second"] * 2,
            "selection": ["S", "S", "AY", "AY", "AY", "AY"],
            "selection_accuracy": [0.9, 0.8, 0.4, 0.6, None, 0.1],
            "test_auc": [0.5, 0.9, 0.8, 0.6, None, 0.7],
        }
    )
    picked = studies.best_by_selection(table)
    assert picked[["grouping", "test_auc"]].to_numpy().tolist() == [["S", 0.5], ["AY", 0.6], ["AY", 0.7]]
