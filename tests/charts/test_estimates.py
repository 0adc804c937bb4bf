"""The interval charts must draw what is in the table, and keep quoted figures apart from ours."""

import numpy as np
import pandas as pd
import pytest
import vl_convert

from companion.charts.estimates import along, by_category, scatter
from companion.papers.subgroups.quoted import beside_paper

OURS = pd.DataFrame(
    {
        "dataset": "mnist5k",
        "method": "gdro",
        "grouping": ["S", "AY", "YSA"],
        "estimate": [0.0, 0.1, np.nan],
        "low": [-0.02, np.nan, np.nan],
        "high": [0.02, np.nan, np.nan],
    }
)


def marks(node):
    if node.get("role") == "mark":
        yield from ((node["marktype"], item) for item in node["items"])
    for child in node.get("items", []):
        yield from marks(child)


def test_the_papers_figures_are_changes_from_its_own_baseline():
    quoted = beside_paper(OURS).query("source != 'ours'").set_index(["dataset", "grouping"])
    assert set(quoted.index.levels[0]) == {"mnist5k", "chexpert", "celeba"}
    assert quoted.loc[("mnist5k", "AY"), "estimate"] == pytest.approx(0.876 - 0.792)
    assert set(quoted["method"]) == {"gdro"} and len(quoted) == 9


@pytest.mark.parametrize("draw", [by_category, along, scatter])
def test_ours_are_solid_and_quoted_ones_hollow(draw):
    table = beside_paper(OURS)
    options = {} if draw is by_category else {"x_title": "Letters"}
    spec = draw(table.assign(x=table["grouping"].str.len()), "x", title="AUC", **options).to_dict()
    drawn = list(marks(vl_convert.vegalite_to_scenegraph(spec)["scenegraph"]))
    fills = [item["fillOpacity"] for kind, item in drawn if kind == "symbol" and "fillOpacity" in item]
    assert sorted(fills) == [0] * 9 + [1] * 2
    bars = [item for kind, item in drawn if kind == "rule"]
    assert (
        sum((bar["x"], bar["y"]) != (bar.get("x2", bar["x"]), bar.get("y2", bar["y"])) for bar in bars) == 10
    )
    assert spec["facet"]["sort"][1:] == ["CheXpert, pacemakers\n(not run here)", "CelebA\n(not run here)"]
