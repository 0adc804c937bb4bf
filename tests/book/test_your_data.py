"""The chapter on the reader's own data: from its recorded tables, and on a file of the reader's."""

import os
import re
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

import companion
from companion.advice.trial.findings import overall
from companion.advice.trial.planning import plan_trial
from companion.datasets.dataset import DataAbsent
from companion.papers.walkthrough import steps


def said(notebook):
    """The page's computed sentences, as HTML."""
    outputs = [output for cell in nbformat.read(notebook, 4).cells for output in cell.get("outputs", [])]
    markup = [output.get("data", {}).get("text/html", "") for output in outputs]
    return "\n".join(re.findall('<p class="said.*?</p>', "\n".join(markup)))


def test_it_builds_from_recorded_tables_with_no_data(tmp_path):
    notebook = companion.run("your_data", {"seeds": 2}, out=tmp_path / "out.ipynb")
    result = steps(seeds=2).sweep
    assert overall(result)["seeds"].eq(2).all()
    assert f" {overall(result)['estimate'].iloc[0]:.3f}" in said(notebook)
    text = notebook.read_text(encoding="utf-8")
    assert "Recorded: HAM10000" in text and "Computed here" not in text


def test_the_records_hold_no_rows_and_answer_only_their_own_question():
    walk = steps()
    assert overall(walk.sweep)["seeds"].eq(5).all()
    assert walk.audit.query("metric == 'prevalence'")["n"].min() >= 10
    for table in (walk.advise, walk.audit, walk.sweep):
        assert not any(prefix in table.to_csv() + str(table.attrs) for prefix in ("ISIC_", "HAM_0"))
    with pytest.raises(DataAbsent):
        steps(attributes=["sex"])


def test_it_follows_the_readers_file(tmp_path):
    rng, size = np.random.default_rng(0), 2000
    ill = rng.random(size) < 0.5
    device = np.where(rng.random(size) < 0.85, ill, ~ill)
    rows = pd.DataFrame({"ill": np.where(ill, "sick", "well"), "<b>device": np.where(device, "*new*", "old")})
    rows = rows.assign(x1=1.5 * ill + rng.normal(size=size), x2=device + 0.1 * rng.normal(size=size))
    rows.to_csv(file := tmp_path / "mine.csv", index=False)
    options = {"label": "ill", "positive": ["sick"], "attributes": ["<b>device"], "features": ["x*"]}
    text = said(
        companion.run("your_data", options | {"file": str(file), "seeds": 1}, out=tmp_path / "o.ipynb")
    )
    assert "ill × &lt;b&gt;device" in text and "*new*" in text
    assert "<b>" not in text and "HAM10000" not in text
    assert companion.sweep(file, seeds=1, dry_run=True, **options)["missing"].item() == 0
    best = overall(companion.sweep(file, seeds=1, **options)).query("finding == 'gain'").iloc[0]
    assert f"by {best['difference']:+.3f}" in text


@pytest.mark.skipif(not os.environ.get("COMPANION_TEST_DATA"), reason="COMPANION_TEST_DATA names no data")
def test_the_recorded_ranking_is_what_the_metadata_gives():
    file = Path(os.environ["COMPANION_TEST_DATA"], "ham10000", "HAM10000_metadata.csv")
    ranking = plan_trial(file, embeddings=np.zeros((10_015, 1)), **steps().options).advice.groupings
    assert np.allclose(ranking["removed"], steps().advise["removed"])
