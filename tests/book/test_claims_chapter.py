"""The front page, and the reference pages: the claims, the credits, and the index of both papers."""

import re

import nbformat
import pandas as pd
import pytest

import companion
from companion.folders import book_root
from companion.papers.judging import OURS, PAPERS, verdicts
from companion.papers.subgroups import studies
from companion.studies.briefs import known_in_brief
from companion.studies.results import tabulate

BOOK = book_root() / "book"
ALL = [claim for listed in (*PAPERS.values(), OURS) for claim in listed]


def page(chapter, folder, **parameters):
    cells = nbformat.read(companion.run(chapter, parameters, out=folder / "out.ipynb"), 4).cells
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    return "\n".join(output.get("text/html", "") for output in outputs)


def errata(html):
    """The recomputed values, by the number of their erratum."""
    found = {}
    for number, value in re.findall(r"<tr>\s*<td>(\d+)</td>\s*<td>.*</td>\s*<td>(.*)</td>\s*</tr>", html):
        found.setdefault(int(number), []).append(value)
    return found


def test_claims_follow_the_parameters_and_errata_are_recomputed(tmp_path):
    html = page("claims", tmp_path, confidence=0.8, seeds=11)
    assert " 80%." in html
    assert f"of {31 * 11} runs" in html
    anchors = re.findall(r' id="claim-([\w-]+)"', html)
    assert sorted(anchors) == sorted(claim.id for claim in ALL)
    headlines = re.findall(r'<li[^>]*>[^<]*<a href="#claim-([\w-]+)"', html)
    assert len(set(headlines) & set(anchors)) == 10
    counts = re.search(r"<td>not run</td>(.*?)</tr>", html, re.DOTALL)[1]
    need_runs = [
        sum(bool(each.studies) for claim in PAPERS[name] for each in claim.testbeds)
        for name in sorted(PAPERS)
    ]
    assert list(map(int, re.findall(r"\d+", counts))) == need_runs

    aligned, conflicting = 7 / 16, 1 / 16  # the shares of AY's groups
    values = errata(html)
    assert values[6] == [f"{0.5 * (1 - 2 * aligned**2 - 2 * conflicting**2):.1%}"]
    assert values[2][1] == "0.0625, 0.4375, 0.4375 and 0.0625"
    assert values[3] == [f"{0.95 / 2:.3f} and {0.8 / 2:.3f}"]
    assert values[8] == ["10 and 6"] and values[7][0] == "153"
    assert values[19][0] == "6"  # the stars of the primer's Figure 2


def pictured(seeds):
    """The front page's four accuracies in per cent, from the recorded runs."""
    specs = studies.shortcut(
        "ham10000_ruler", methods=["erm", "resampling"], groupings=["S", "AY"], seeds=seeds
    )
    specs += studies.ceiling("ham10000_ruler", seeds=seeds)
    runs = known_in_brief(specs)
    table = tabulate([runs[spec.key] for spec in specs])
    return (100 * table.groupby(["aligned", "grouping"], sort=False)["test_accuracy"].mean()).tolist()


def test_the_front_page_follows_its_parameters_and_its_findings_follow_the_verdicts(tmp_path):
    html = page("index", tmp_path, seeds=1)
    plain, by_sex, by_ruler, ceiling = pictured(1)
    assert re.search(".*".join(f" {each:.0f}%" for each in (plain, ceiling, by_sex, by_ruler)), html)

    worded_for = {
        "ay-helps": "replicates",
        "others-hurt": "does not replicate",
        "frl-helps-high/ruler": "replicates",
        "frl-spares-group-0/ruler": "does not replicate",
        "predictor-halves-kl": "supported",
        "newer-methods-need-groups/ruler": "supported",
    }
    found = verdicts(*(name.partition("/")[0] for name in worded_for)).set_index("id")
    assert found.loc[list(worded_for), "verdict"].to_dict() == worded_for
    assert f" {found.loc['frl-helps-high/ruler', 'ours']:.1f} " in html


def test_the_readmes_picture_is_of_the_recorded_runs():
    svg = (book_root() / "docs" / "finding.svg").read_text(encoding="utf-8")
    points = re.findall(r': ([\d.]+); category: [^"]*Training:', svg)
    assert list(map(float, points)) == pytest.approx(pictured(10), abs=1e-3), "Run: python docs/finding.py"


def test_every_chapter_with_claims_shows_them():
    for chapter in {claim.chapter for claim in ALL}:
        assert f'show_claims("{chapter}")' in (BOOK / f"{chapter}.md").read_text(encoding="utf-8")


def test_credits_give_the_transcribed_share(tmp_path):
    html = page("credits", tmp_path)
    extraction = pd.read_csv(BOOK / "published.csv")["extraction"]
    assert f"{sum('model' in text for text in extraction) / len(extraction):.0%} of all" in html


@pytest.mark.parametrize(
    ("heading", "items"),
    [
        ("Subgroups Matter", {"Table": [1, 2, 3, 4, 5, 7, 8], "Figure": range(1, 13)}),
        (
            "The primer",
            {
                "Table": [1],
                "Figure": [1, 2, 3],
                "Equation": range(1, 12),
                "Definition": ["2.1", "4.4", "4.5"],
                "Assumption": ["4.1"],
                "Lemma": ["4.2", "4.3", "4.6", "4.7"],
                "Proposition": ["4.8"],
                "Hypothesis": ["4.9", "4.10"],
            },
        ),
    ],
)
def test_the_index_links_every_item_to_a_label_that_exists(heading, items):
    index = (BOOK / "paper_index.md").read_text(encoding="utf-8")
    section = index.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (.+?) \| .+ \| \{ref\}`[^<]+ <(.+)>` \|$", section, re.MULTILINE)
    listed = {name for names, _ in rows for name in names.split(", ")}
    assert {f"{kind} {number}" for kind, numbers in items.items() for number in numbers} <= listed

    book = "\n".join(path.read_text(encoding="utf-8") for path in BOOK.glob("*.md"))
    labels = re.findall(r"^(?:\(|:name: )([\w-]+)(?:\)=)?$", book, re.MULTILINE)
    assert {label for _, label in rows} <= set(labels)
