import csv
import io
import json
import re
from html.parser import HTMLParser

import pandas as pd
import pytest

from companion import advise
from companion.charts.markup import inline_assets

HOSTILE = ["<script>alert(1)</script>", "=1+1", "@x{{7*7}}'\"]"]
NAME = "=<img src=x>.a[0]"
BOTH = pytest.mark.parametrize("verb", [["advise"], ["audit", "--score", "risk"]], ids=["advise", "audit"])


@pytest.fixture
def rows(clinic, tmp_path):
    """The arguments for a file whose shortcut has a name and levels that look like code."""
    clinic[NAME] = (
        clinic["drain"].map({"yes": HOSTILE[0], "no": HOSTILE[1]}).mask(clinic["age"] > 80, HOSTILE[2])
    )
    clinic.to_csv(tmp_path / "rows.csv", index=False)
    return [tmp_path / "rows.csv", "--label", "ill", "--attributes", f"{NAME}, site"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        body = path.read_text(encoding="utf-8").replace(inline_assets(), "")
        assert "<script>" not in body
        self.feed(re.sub(r'<script type="application/json">[^<]*</script>', "", body))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.text += data


def test_advise_prints_strict_json(command, clinic, tmp_path):
    clinic.to_csv(tmp_path / "rows.csv")
    attributes = ["--attributes", "drain,site,age,sex", "--bins", "age=60", "--max-order", 1]
    status, out, _ = command(
        "advise", tmp_path / "rows.csv", "--label", "ill", *attributes, "--format", "json"
    )
    result = json.loads(out, parse_constant=pytest.fail)
    assert (status, result["verdict"], result["recommended"]) == (0, "mitigate", ["drain"])
    assert result["divergence"] is None
    assert result["groupings"][0]["grouping"] == "ill × drain"


def test_the_command_prints_what_the_function_returns(command, rows):
    printed = json.loads(command("advise", *rows, "--format", "json")[1])
    returned = advise(rows[0], label="ill", attributes=[NAME, "site"])
    pd.testing.assert_frame_equal(pd.DataFrame(printed.pop("groupings")), returned, check_dtype=False)
    assert printed == returned.attrs


def test_audit_prints_tidy_json(command, rows):
    first = json.loads(command("audit", *rows, "--score", "risk", "--format", "json")[1])[0]
    assert list(first)[:7] == ["attribute", "group", "metric", "estimate", "low", "high", "n"]


@BOTH
def test_a_report_is_self_contained_and_text_stays_text(command, rows, verb, tmp_path):
    status, out, _ = command(*verb, *rows, "--report", tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert status == 0 and NAME in out
    assert "svg" in page.tags and not page.tags & {"img", "link"}
    assert all(address.startswith("data:") for address in page.addresses)
    assert all(level in page.text for level in HOSTILE[1:]) and "<script>" in page.text


@BOTH
def test_csv_has_no_formula(command, rows, verb):
    cells = [
        cell for row in csv.reader(io.StringIO(command(*verb, *rows, "--format", "csv")[1])) for cell in row
    ]
    assert f"'{NAME}" in cells
    assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]


def test_weights_keep_ids_as_they_were_written(command, paper, tmp_path):
    paper.loc[0, "image"] = "=1+1"
    paper.to_csv(tmp_path / "rows.csv")
    arguments = ["advise", tmp_path / "rows.csv", "--label", "y", "--attributes", "A", "--id", "image"]
    assert "apostrophe" in command(*arguments, "--weights", tmp_path / "w.csv")[2]
    assert pd.read_csv(tmp_path / "w.csv", dtype=str)["image"][:2].tolist() == ["'=1+1", "00001"]
    command(*arguments, "--weights", tmp_path / "w.parquet")
    written = pd.read_parquet(tmp_path / "w.parquet")
    assert written["image"].tolist() == paper["image"].tolist()
    assert written["weight"].tolist() == pytest.approx(
        [4 / 7 if same else 4 for same in paper["y"] == paper["A"]]
    )


@pytest.mark.parametrize("way", ["same", "roundabout", "symlink_to", "hardlink_to"])
def test_an_input_is_never_overwritten(command, rows, tmp_path, way):
    source, before = rows[0], rows[0].read_bytes()
    path = {"same": source, "roundabout": tmp_path / "new" / ".." / "rows.csv"}.get(
        way, tmp_path / "link.csv"
    )
    if way.endswith("_to"):
        getattr(path, way)(source)
    for arguments in (
        ["advise", *rows, "--id", "image", "--weights", path],
        [
            "advise",
            path.resolve() if way == "roundabout" else path,
            *rows[1:],
            "--id",
            "image",
            "--weights",
            source,
        ],
        ["advise", "other.csv", *rows[1:], "--target", source, "--report", path],
        ["audit", *rows, "--score", "risk", "--report", path],
    ):
        status, _, error = command(*arguments)
        assert status == 2 and "never overwritten" in error
    assert source.read_bytes() == before


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--weights", "w.csv"], "--id"),
        (["--weights", "w.csv", "--id", "sex"], "repeats"),
        (["--report", "page.pdf"], ".html"),
        (["--bins", "site"], "Cannot read --bins"),
        (["--missing", "ignore"], "error, drop, keep"),
        (["--target", "absent.csv"], "Cannot read absent.csv"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(command, rows, more, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, error = command("advise", *rows, *more)
    assert (status, out, error.count("\n")) == (2, "", 1) and message in error
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]
