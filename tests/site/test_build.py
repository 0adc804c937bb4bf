from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup

import companion
from companion.errors import UserError
from companion.site import BuildError, sources
from companion.site.builder import MANIFEST, publish
from companion.site.rendering import _CAPTION, _with_links


def files(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def folder_of(name, *names):
    for file in names:
        Path(name, file).parent.mkdir(parents=True, exist_ok=True)
        Path(name, file).write_text(name, encoding="utf-8")
    return Path(name)


@pytest.fixture
def quick_book(book):
    (book / "book" / "squares.md").write_text("# Squares\n\n## Exercises\n", encoding="utf-8")
    return book


def test_a_parameter_reaches_every_chapter_that_has_it_and_the_sources_stay_as_they_were(book):
    before = files(book)
    index = companion.build({"seeds": "4", "label": "mine"}, out="site", strict=True)
    assert index == Path("site/index.html").resolve() and "book/index.html" in index.read_text("utf-8")
    assert files(book) == before

    pages = Path("site/book")
    squares = BeautifulSoup((pages / "squares.html").read_text("utf-8"), "html.parser").article
    assert "sum to 30.0, under mine" in squares.text
    assert (pages / squares.select_one(".vl-chart img")["src"]).read_bytes().startswith(b"\x89PNG")
    assert 'href="squares.html#exercises"' in (pages / "index.html").read_text("utf-8")
    assert "vega-bundle.js" not in (pages / "faults.html").read_text("utf-8")
    download = nbformat.read(pages / squares.select_one(".notebook-download a")["href"], 4)
    assert any("these squares is mine" in cell.source for cell in download.cells)
    assert nbformat.read("site/_sources/book/faults.ipynb", 4).cells[-1].outputs[0].text.startswith("4\n")


def test_a_caption_links_each_data_set_by_its_whole_title():
    caption = '<p class="source x">HAM10000 with a planted ruler, Tinted MNIST and HAM10000; not CelebAs.</p>'
    links = BeautifulSoup(_CAPTION.sub(_with_links, caption), "html.parser").select("a")
    assert [link["href"].partition("#testbed-")[2] for link in links] == [
        "ham10000-ruler",
        "mnist",
        "ham10000",
    ]


def test_a_failing_cell_fails_the_build_and_leaves_the_last_site(quick_book, command):
    publish(folder_of("last", "index.html"), Path("site"))
    result = command("build", "--out", "site", "-p", "fault=bug")
    assert result.returncode == 1
    assert "Error: Chapter 'faults' failed: ZeroDivisionError: division by zero" in result.stderr
    assert files("site") == {"index.html": b"last"}


def test_a_failure_stops_the_chapters_that_are_still_running(book):
    text = (book / "book" / "faults.md").read_text("utf-8")
    endless = text.replace(
        "import sys", "import sys\nimport threading\nthreading.Event().wait(600)\nopen('ended', 'w')"
    )
    (book / "book" / "squares.md").write_text(text, encoding="utf-8")
    (book / "book" / "faults.md").write_text(endless, encoding="utf-8")
    with pytest.raises(UserError, match="The data is absent"):
        companion.build({"fault": "user"})
    assert not Path("ended").exists()


def test_a_broken_reference_fails_the_build(quick_book):
    (quick_book / "book" / "index.md").write_text("# Index\n\n[Gone](gone.md)\n", encoding="utf-8")
    with pytest.raises(BuildError, match="index.md:3.*gone"):
        companion.build()


def test_a_warning_fails_a_strict_build(quick_book):
    with pytest.raises(BuildError, match="'faults' warned: CAREFUL"):
        companion.build({"fault": "warning"}, strict=True)


@pytest.mark.parametrize("out", ["mine", "mine/index.html", "mine/index.html/site"])
def test_a_folder_of_the_users_is_refused_before_anything_executes(book, capfd, out):
    folder_of("mine", "index.html")
    with pytest.raises(UserError, match="mine"):
        companion.build(out=out)
    assert files("mine") == {"index.html": b"mine"} and "PROGRESS" not in capfd.readouterr().err


def test_a_build_replaces_the_last_one_and_keeps_what_the_user_added(book):
    publish(folder_of("first", "index.html", "old/page.html"), Path("site"))
    folder_of("site", "CNAME", "notes.html")
    publish(folder_of("second", "index.html"), Path("site"))
    kept = {"index.html": b"second", "CNAME": b"site", "notes.html": b"site"}
    assert files("site") == kept
    with pytest.raises(UserError, match="would overwrite your .*notes.html"):
        publish(folder_of("third", "index.html", "notes.html"), Path("site"))
    assert files("site") == kept


def test_every_page_of_the_real_book_is_in_its_contents():
    assert sorted(sources.listed_pages()) == sorted(sources.pages())


def test_the_api_page_has_every_public_name():
    assert not [name for name in companion.__all__ if f":: companion.{name}\n" not in sources.pages()["api"]]
