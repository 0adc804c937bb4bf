"""`companion claims` from a store to its output, on runs whose scores are made up."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import companion
from companion.cli import app
from companion.folders import book_root
from companion.papers.claims.rules import VERDICTS
from companion.papers.judging import PAPERS, as_html
from companion.papers.recording import RECORDED
from companion.papers.subgroups import evidence, studies
from companion.studies import scheduler
from companion.studies.spec import Run
from companion.studies.store import Store
from companion.theory.cells import CELLS

ALL = [claim for listed in PAPERS.values() for claim in listed]


@pytest.fixture(autouse=True)
def _no_records_and_no_training(monkeypatch):
    monkeypatch.setenv("COMPANION_RETRAIN", "1")
    monkeypatch.setattr(scheduler, "train", lambda *specs, **where: pytest.fail("claims must not train"))


def made_up(spec):
    rows = pd.concat([CELLS] * 50, ignore_index=True).assign(split=np.repeat(["val", "test"], 200))
    signal = 3 if spec.grouping in ("YSA", "S") else 1
    scores = signal * rows["y"] + np.random.default_rng(spec.data.seed).normal(size=len(rows))
    return Run(spec, rows.assign(row=rows.index), scores.to_numpy(np.float16))


def test_verdicts_come_from_the_store_and_one_missing_run_stops_them(tmp_path):
    runs = [made_up(spec) for spec in studies.shortcut(seeds=4) + studies.jtt(seeds=4)]
    Store(tmp_path).add(runs[:-1])
    found = companion.claims(seeds=4, store=tmp_path).set_index("id")
    assert found.loc[["large-gain", "s-hurts", "jtt-selection"], "verdict"].tolist() == [
        "replicates",
        "does not replicate",
        "not run",
    ]
    assert "1 of 40" in found.loc["jtt-selection", "evidence"]
    assert "4 seeds" in found.loc["large-gain", "evidence"]

    def mean_auc(name):
        chosen = [run for run in runs if run.spec.grouping == name and run.spec.method != "jtt"]
        return np.mean([roc_auc_score(run.rows["y"][200:], run.scores[200:]) for run in chosen])

    assert found.loc["large-gain", "ours"] == pytest.approx(mean_auc("YSA") - mean_auc("none"))


def test_the_command_with_no_runs_judges_only_what_is_exact():
    rows = json.loads(CliRunner().invoke(app, ["claims", "--format", "json"]).stdout)
    assert list(rows[0])[:7] == ["id", "claim", "paper", "ours", "low", "high", "verdict"]
    assert len({row["id"] for row in rows}) == len(rows)
    assert all((row["verdict"] == "not run") == (row["basis"] != "exact") for row in rows)
    assert all(row["rule"] and row["evidence"] for row in rows)
    failed = {row["id"]: row["ours"] for row in rows if row["verdict"] == "does not replicate"}
    assert failed == {"table-3-gdro": 13, "ay-links-s-and-y": 0, "lemmas-in-general": 5}

    text = CliRunner().invoke(app, ["claims"]).stdout
    assert "table-3-gdro: does not replicate" in text and max(map(len, text.splitlines())) <= 110
    table = pd.DataFrame(rows).assign(evidence="<b>", ours=1.0, low=0, high=2)
    assert "<b>" not in as_html(table, dict.fromkeys(VERDICTS, "grey"))


def test_a_level_given_as_a_percentage_is_refused():
    with pytest.raises(companion.UserError, match="cannot be 95"):
        companion.claims(level=95)


def test_claims_on_recorded_data_ask_for_recorded_runs_only():
    recorded = {spec.key for study in RECORDED.values() for spec in study()}
    stand_ins = [claim for claim in ALL if claim.basis == "stand-in"]
    on_mnist = {evidence.MAIN, evidence.FIRST_SEEDS, evidence.CONSTANT_ERM, evidence.MODEL_BASED}
    on_mnist |= {evidence.JTT, evidence.WEAKER, evidence.FULL_SIZE}
    for study in on_mnist.union(*(claim.studies for claim in stand_ins)):
        assert {spec.key for spec in study.specs(seeds=None, data=None)} <= recorded, study.words


def test_each_claim_names_a_chapter():
    chapters = re.findall(r"file: book/(\w+)", (book_root() / "_toc.yml").read_text(encoding="utf-8"))
    assert {claim.chapter for claim in ALL} <= set(chapters)
