"""Every chapter's printed command, with a training parameter changed, on a machine with no data."""

import shlex

import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

from companion.cli import app
from companion.site import sources
from companion.site.parameters import Arguments

CHAPTERS = [sources.chapter(name) for name in sources.chapter_names()]
TINY = {"seeds": 1, "size": 96, "epochs": 1, "sampled_partitions": 10}
CHANGES = {"aligned": [0.9, 0.7], "strength": 0.4, "dials": [0.6, 0.95]}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("shared_store")


@pytest.mark.parametrize(
    "chapter",
    [chapter for chapter in CHAPTERS if "dataset" in chapter.parameters],
    ids=lambda each: each.name,
)
def test_a_changed_command_gives_a_page_from_the_quick_plan(chapter, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = Arguments(chapter.name, chapter.parameters, chapter.settings(TINY | CHANGES)).command()
    answer = CliRunner().invoke(app, [*shlex.split(command)[1:], "--store", str(store)])
    assert answer.exit_code == 0, answer.exception or answer.output
    page = BeautifulSoup(
        (tmp_path / f"{chapter.name}.html").read_text(encoding="utf-8"), "html.parser"
    ).article
    assert any("dataset=mnist" in block.text for block in page.select(".book-notice pre"))
    assert command in [block.text for block in page.select(".cell_output pre")]
    said = " ".join(paragraph.text for paragraph in page.select("p.said")).split()
    assert said and not {"nan", "+nan", "inf", "None"} & {word.strip(".,()%") for word in said}


@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda each: each.name)
def test_no_result_is_written_into_the_markdown(chapter):
    """It would not follow a run by papermill or JupyterLab."""
    assert not [cell.source for cell in chapter.notebook.cells if "{glue" in cell.source]
