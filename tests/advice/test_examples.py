"""The worked examples of the manual, run from its own text."""

import re
import shlex
from pathlib import Path

import pytest
import torch
from sklearn.linear_model import LogisticRegression

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def follow(command, tmp_path, monkeypatch):
    """Run a page's Python and commands in turn. Each must print what is shown, where … is any lines."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        names, text = {}, (DOCS / page).read_text(encoding="utf-8")
        for language, block in re.findall(r"```(python|console)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(block, names)
                continue
            typed, _, shown = block.partition("\n")
            status, out, _ = command(*shlex.split(typed.removeprefix("$ companion ")))
            assert status == 0 and re.fullmatch(
                ".*".join(map(re.escape, shown.split("…\n"))), out, re.DOTALL
            ), out
        return names

    return run


def test_the_advised_weights_stop_both_trainers_from_leaning_on_the_shortcut(follow):
    torch.manual_seed(0)
    made = follow("advice.md")
    train = made["train"]
    sign, shortcut = LogisticRegression().fit(train[["x1", "x2"]], train["ill"]).coef_[0]
    assert shortcut > 3 * sign
    # Two normal classes one deviation apart have log-odds of slope 1.
    assert made["model"].coef_[0] == pytest.approx([1, 0], abs=0.2)
    assert made["network"].weight[0].tolist() == pytest.approx([1, 0], abs=0.2)
    assert made["finer"]["weight"].nunique() == 8


def test_the_audit_prints_what_its_page_shows(follow):
    follow("audit.md")
