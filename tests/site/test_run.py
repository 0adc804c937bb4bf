import sys
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup

import companion
from companion.errors import UserError
from companion.site import BuildError
from companion.site.page import CHART_MIME

MARKUP = "</script><b>*x*</b> $5 $6 `c` {{d}} [e](f) | \\"


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def test_a_page_stands_alone_and_keeps_the_users_text_as_text(book):
    file = companion.run("squares", {"seeds": 4, "label": MARKUP}, out="page.html")
    page = BeautifulSoup(file.read_text(encoding="utf-8"), "html.parser")
    article = page.article
    assert f"squares is {MARKUP}." in article.text and f"They sum to 30.0, under {MARKUP}." in article.text
    assert f"Computed here, for {MARKUP}." in article.text
    assert [cell.text for cell in article.select("table")[-1].select("td")[1::3]] == ["4", "1, 2, 3", MARKUP]
    assert "seeds: int" not in article.text and "# Parameters" not in article.text
    assert "companion run squares -p seeds=4 -p 'label=" in article.text and "powers=" not in article.text
    assert article.select("details.book-parameters:not([open]) table")
    assert "Euclid and Heath, 1908" in article.text and "see What can go wrong?, the same" in article.text
    assert [fold.text for fold in article.select("summary .collapsed")][-2:] == ["Show the code", "Solution"]
    assert not article.select("b") and len(article.select(".vl-chart")) == 2
    assert not page.select("script[src], link[href], img:not([src^='data:'])")
    assert all(link["href"].startswith(("#", "data:")) for link in article.select("a"))
    assert list(Path().iterdir()) == [Path("page.html")]


def test_a_notebook_reads_without_sphinx_and_runs_under_plain_papermill(command):
    notebook = nbformat.read(companion.run("squares", {"seeds": "4"}, out="ours.ipynb"), 4)
    nbformat.validate(notebook)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    for plain in (
        "these squares is plain",
        "(Euclid and Heath, 1908)",
        r"\tag{1}",
        "> **Note.**",
        "Equation (1)",
    ):
        assert plain in prose
    assert "}`" not in prose and "```{" not in prose
    assert [cell.source[:14] for cell in notebook.cells if "seeds:" in cell.source] == ["seeds: int = 4"]
    charts = [output.data for output in outputs(notebook) if CHART_MIME in output.get("data", {})]
    assert len(charts) == 2 and all(chart["image/png"].startswith("iVBOR") for chart in charts)

    assert command("ours.ipynb", "theirs.ipynb", "-p", "seeds", "2", module="papermill").returncode == 0
    again = outputs(nbformat.read("theirs.ipynb", 4))
    texts = "\n".join(output.get("text") or output.data["text/plain"] for output in again)
    assert "They sum to 5.0" in texts and "-p seeds=2" in texts
    assert "30.0" not in texts and "seeds=4" not in texts


def test_plain_papermill_refuses_a_misspelt_parameter(book, command):
    command("--to", "ipynb", str(book / "book" / "faults.md"), "-o", "in.ipynb", module="jupytext")
    result = command("in.ipynb", "out.ipynb", "-p", "seedz", "2", module="papermill")
    assert result.returncode != 0 and "Did you mean 'seeds'?" in result.stderr


def test_options_reach_this_interpreters_kernel_and_progress_reaches_the_terminal(command, monkeypatch):
    monkeypatch.setenv("PATH", "")
    Path("$HOME").mkdir()
    options = ["--data", "$HOME", "--store", "runs", "--retrain"]
    result = command("run", "faults", "-p", "fault=warning", "-o", "out.ipynb", *options)
    assert result.stdout.strip() == str(Path("out.ipynb").resolve())
    assert result.stderr.splitlines() == ["PROGRESS", "Chapter 'faults' warned: CAREFUL"]
    (printed,) = outputs(nbformat.read("out.ipynb", 4))
    assert printed.text.splitlines() == ["3", sys.prefix, "$HOME", "runs", "1"]


def test_a_users_mistake_inside_a_cell_is_one_line(command):
    result = command("run", "faults", "-p", "fault=user")
    assert (result.returncode, result.stderr) == (2, "PROGRESS\nError: The data is absent. Fetch it.\n")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("chapter", "options", "fix"),
    [
        ("fault", {}, "Did you mean 'faults'"),
        ("faults", {"parameters": {"seedz": 2}}, "Did you mean 'seeds'"),
        ("faults", {"parameters": {"seeds": -1}}, "from 1 to 1,000"),
        ("faults", {"parameters": {"fault": print}}, "module:Name"),
        ("faults", {"out": "out.pdf"}, "ends in .html or .ipynb"),
        ("faults", {"data": "absent"}, "no folder 'absent'"),
    ],
)
def test_mistakes_are_refused_before_anything_executes(book, capfd, chapter, options, fix):
    with pytest.raises(UserError, match=fix):
        companion.run(chapter, **options)
    assert "PROGRESS" not in capfd.readouterr().err


def test_prose_cannot_use_a_value_that_no_cell_gives(book):
    with (book / "book" / "faults.md").open("a", encoding="utf-8") as chapter:
        chapter.write("\nIt is {glue:text}`absent:.1f`.\n")
    with pytest.raises(BuildError, match=r"no cell calls values\(absent="):
        companion.run("faults", out="out.ipynb")


def test_help_lists_a_chapters_parameters(command):
    assert "powers=1,2,3  (list[int])\n      a panel for each" in command("run", "squares", "--help").stdout


def test_a_chapter_that_leaves_workers_behind_ends_quietly(book, command):
    cell = "import loky\nloky.get_reusable_executor(1, timeout=600).submit(abs, -1).result()"
    with (book / "book" / "faults.md").open("a", encoding="utf-8") as chapter:
        chapter.write(f"\n```{{code-cell}}\n{cell}\n```\n")
    result = command("run", "faults", "-o", "out.ipynb")
    assert (result.returncode, result.stderr) == (0, "PROGRESS\n")


SLOW_TO_SHUT_DOWN = """
import pathlib, time

kernel = get_ipython().kernel
usual = kernel.control_handlers["shutdown_request"]

async def dawdle(*request):
    await usual(*request)
    time.sleep(1)
    pathlib.Path("output_open").write_text(str(kernel.iopub_thread.thread.is_alive()))

kernel.control_handlers["shutdown_request"] = dawdle
"""


def test_a_kernel_keeps_its_output_open_until_it_has_answered_the_request_to_shut_down(book):
    with (book / "book" / "faults.md").open("a", encoding="utf-8") as chapter:
        chapter.write(f"\n```{{code-cell}}{SLOW_TO_SHUT_DOWN}```\n")
    companion.run("faults", out="out.ipynb")
    assert Path("output_open").read_text() == "True"


def with_cells(book, *cells):
    with (book / "book" / "faults.md").open("a", encoding="utf-8") as chapter:
        chapter.writelines(f"\n```{{code-cell}}\nimport companion\n{cell}\n```\n" for cell in cells)


def test_any_kind_of_users_mistake_is_one_line(book, command):
    with_cells(book, 'companion.sweep("celeba")')
    result = command("run", "faults")
    assert result.returncode == 2 and len(result.stderr.splitlines()) == 2 and "--data" in result.stderr


def test_a_dry_run_counts_every_cells_runs_once_and_writes_nothing(book):
    sweep = 'runs = companion.sweep("mnist5k", methods="erm", size=64, epochs=1, seeds={})'
    with_cells(book, sweep.format(2), "print(runs)", sweep.format(3))
    table = companion.run("faults", dry_run=True, workers=1, store="runs")
    assert table[["chapter", "missing"]].values.tolist() == [["faults", 3]] and table["seconds"].item() > 0
    assert [path.name for path in Path().rglob("*")] == ["runs"]


def test_a_dry_run_refuses_what_the_real_run_would(book):
    with pytest.raises(UserError, match="1 or more"):
        companion.run("faults", dry_run=True, workers=-3)
    with_cells(book, 'runs = companion.sweep("mnist5k", size=9000)', "print(runs)")
    with pytest.raises(UserError, match="at most 3,333"):
        companion.run("faults", dry_run=True)


def test_a_readers_file_is_found_in_the_kernel_and_its_fault_shows_its_traceback(book, command):
    chapter = book / "book" / "faults.md"
    chapter.write_text(chapter.read_text().replace("fault: str", 'method: str = "erm"  # any\nfault: str'))
    with_cells(book, 'companion.sweep("mnist5k", methods=method, groupings="A", size=64, epochs=1, seeds=1)')
    Path("mine.py").write_text(
        "from companion.methods.erm import ERM\n\nclass Mine(ERM):\n"
        "    def loss(self, *_):\n        return 1 / 0\n"
    )
    result = command("run", "faults", "-p", "method=mine:Mine", "--workers", "1", "--store", "runs")
    assert result.returncode == 1 and "in loss" in result.stderr and "ZeroDivisionError" in result.stderr

    Path("mine.py").write_text("import no_such_library\n")
    result = command("run", "faults", "-p", "method=mine:Mine")
    assert result.returncode == 1 and "mine.py" in result.stderr
