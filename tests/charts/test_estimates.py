"""The interval charts must draw what is in the table, whoever chose its names."""

import numpy as np
import pandas as pd
import pytest
import vl_convert

from companion.charts import palette
from companion.charts.estimates import along, by_category, scatter

CHARTS = [by_category, along, scatter]
ESTIMATES = pd.DataFrame(
    {
        "dataset": "mnist5k",
        "method": "gdro",
        "x": [1, 2, 3],
        "estimate": [0.0, 0.1, np.nan],
        "low": [-0.02, np.nan, np.nan],
        "high": [0.02, np.nan, np.nan],
    }
)


def items(node, role):
    if node.get("role") == role:
        yield from (item | {"kind": node["marktype"]} for item in node["items"])
    for child in node.get("items", []):
        yield from items(child, role)


def drawn(draw, table, **options):
    options |= {} if draw is by_category else {"x_title": "X"}
    return vl_convert.vegalite_to_scenegraph(draw(table, "x", title="AUC", **options).to_dict())["scenegraph"]


def marks(scene, kind):
    return [item for item in items(scene, "mark") if item["kind"] == kind]


def texts(scene, role):
    return [item["text"] for item in items(scene, role)]


@pytest.mark.parametrize("draw", CHARTS)
def test_ours_are_solid_and_quoted_ones_hollow(draw):
    ours, quoted = (ESTIMATES.assign(source=source) for source in palette.SOURCE)
    scene = drawn(draw, pd.concat([ours, quoted, quoted.assign(dataset="celeba")]))
    fills = [item["fillOpacity"] for item in marks(scene, "symbol") if "fillOpacity" in item]
    assert sorted(fills) == [0] * 4 + [1] * 2
    ends = [
        (bar["x"], bar["y"], bar.get("x2", bar["x"]), bar.get("y2", bar["y"])) for bar in marks(scene, "rule")
    ]
    assert sum(end[:2] != end[2:] for end in ends) == 3
    assert [len(lines) for lines in texts(scene, "title-text")] == [1, 2]  # CelebA says that it was not run


@pytest.mark.parametrize("draw", CHARTS)
def test_a_readers_methods_and_data_set_are_drawn_apart_under_their_names(draw):
    methods = [*palette.METHOD, "First", "Second", "Third"]
    scene = drawn(draw, pd.concat(ESTIMATES[:1].assign(dataset="mine", method=name) for name in methods))
    *ours, first, second, third = marks(scene, "symbol")
    for look in ("fill", "shape"):
        own = {first[look], second[look], third[look]}
        assert len(own) == 3 and own.isdisjoint(point[look] for point in ours)
    assert texts(scene, "legend-label")[-3:] == methods[-3:]
    assert texts(scene, "title-text") == [["mine"]]


def test_long_and_odd_names_stay_whole_and_in_order_with_their_values():
    names = ["z.a[0] = 'x'", 'datum["y"] \\', "a name that goes on for far longer than any of the book's own"]
    table = pd.DataFrame({"x": names, "estimate": [0.25, 0.5, 0.75], "floor": [0.1, 0.2, 0.3]})
    scene = drawn(by_category, table, series=None, panel=None, limits=(0, 1), tick="floor")
    labels = sorted((item["y"], item["text"]) for item in items(scene, "axis-label") if item["text"] in names)
    assert [text for _, text in labels] == names
    points, ticks = marks(scene, "symbol"), marks(scene, "rect")
    width = points[1]["x"] / 0.5
    assert [point["x"] / width for point in points] == pytest.approx([0.25, 0.5, 0.75])
    assert [(tick["x"] + tick["width"] / 2) / width for tick in ticks] == pytest.approx([0.1, 0.2, 0.3])
