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
from companion.papers import judging
from companion.papers.claims import showing
from companion.papers.claims.evidence import Evidence
from companion.papers.judging import OURS, PAPERS
from companion.papers.recording import BRIEF, RECORDED
from companion.papers.subgroups import studies
from companion.studies import scheduler
from companion.studies.spec import Run
from companion.studies.store import Store
from companion.theory.cells import CELLS

ALL = [claim for listed in (*PAPERS.values(), OURS) for claim in listed]


@pytest.fixture(autouse=True)
def _no_records_and_no_training(monkeypatch):
    monkeypatch.setenv("COMPANION_RETRAIN", "1")
    monkeypatch.setattr(scheduler, "train", lambda *specs, **where: pytest.fail("claims must not train"))


def made_up(spec):
    rows = pd.concat([CELLS] * 50, ignore_index=True).assign(split=np.repeat(["val", "test"], 200))
    signal = 3 if spec.grouping in ("YSA", "S") or spec.data.design.aligned == (0.5, 0.5) else 1
    scores = signal * rows["y"] + np.random.default_rng(spec.data.seed).normal(size=len(rows))
    return Run(spec, rows.assign(row=rows.index), scores.to_numpy(np.float16))


def test_verdicts_come_from_the_store_and_one_missing_run_stops_them(tmp_path):
    runs = [made_up(spec) for spec in studies.shortcut(seeds=4) + studies.jtt(seeds=4)]
    checks = [made_up(spec) for spec in studies.ceiling() + studies.shortcut(methods=["erm"])]
    Store(tmp_path).add(runs[:-1] + checks)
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
    assert len({(row["entry"], row["claim"]) for row in rows}) == len(ALL)
    failed = {row["id"]: row["ours"] for row in rows if row["verdict"] == "does not replicate"}
    assert failed == {"table-3-gdro": 13, "ay-links-s-and-y": 0, "lemmas-in-general": 5}

    text = CliRunner().invoke(app, ["claims"]).stdout
    assert "table-3-gdro: does not replicate" in text and max(map(len, text.splitlines())) <= 110
    table = pd.DataFrame(rows).assign(
        **dict.fromkeys(["claim", "testbed", "reason", "evidence"], "<b>"), ours=1.0
    )
    assert "<b>" not in showing.as_entries(table, {}) + showing.as_lines(table, "")["text/html"]


def test_a_chapter_shows_its_own_claims_on_the_records_even_when_retraining(monkeypatch):
    shown, fetched, fetch = [], [], Evidence.fetch
    monkeypatch.setattr("IPython.display.display", lambda bundle, raw: shown.append(bundle))
    monkeypatch.setattr(
        Evidence, "fetch", lambda study, **asked: fetched.append(study.name) or fetch(study, **asked)
    )
    judging.show_claims("baseline")
    anchors = re.findall(r'href="claims.html#claim-([\w-]+)"', shown[0]["text/html"])
    assert anchors == [claim.id for claim in ALL if claim.chapter == "baseline"]
    assert "constant" in fetched and not {"jtt", "model-based", "weaker"} & set(fetched)
    assert not scheduler.uses_recorded(False)
    assert set(judging.verdicts("s-hurts-constant-erm")["verdict"]) == {"supported"}


def test_evidence_takes_runs_in_brief_unless_it_needs_their_scores(monkeypatch):
    specs = studies.ceiling(seeds=2)
    in_brief = {spec.key: Run(spec, details={"test_auc": 0.75}, origin="recorded") for spec in specs}
    monkeypatch.setattr("companion.papers.claims.evidence.briefs", lambda specs: in_brief)
    asked = {"seeds": 2, "data": None, "store": None}
    assert Evidence("", "", studies.ceiling).fetch(**asked).table["test_auc"].tolist() == [0.75, 0.75]
    assert Evidence("", "", studies.ceiling, table=pd.DataFrame).fetch(**asked).table is None


def test_a_level_given_as_a_percentage_is_refused():
    with pytest.raises(companion.UserError, match="cannot be 95"):
        companion.claims(level=95)


def test_claims_on_our_data_ask_for_recorded_runs_only():
    with_scores, in_brief = (
        {spec.key for study in kind.values() for spec in study()} for kind in (RECORDED, BRIEF)
    )
    asked = {
        study
        for claim in ALL
        for testbed in claim.testbeds
        if testbed.basis == "stand-in" or testbed.name == "mnist"
        for holder in (testbed, *testbed.checks, *claim.checks)
        for study in holder.studies
        if isinstance(study, Evidence)
    }
    for study in asked:
        missing = {spec.key for spec in study.specs(seeds=None, data=None)} - with_scores
        assert not (missing if study.table else missing - in_brief), study.words


def test_each_claim_names_a_chapter():
    chapters = re.findall(r"file: book/(\w+)", (book_root() / "_toc.yml").read_text(encoding="utf-8"))
    assert {claim.chapter for claim in ALL} <= set(chapters)
