"""What the charts of cells and graphs really draw, read from Vega's scene."""

import json

import numpy as np
import pytest
import vl_convert

from companion.charts import palette
from companion.charts.export import VEGA_LITE
from companion.charts.pictures import graph_panels
from companion.papers.subgroups.figures import before_and_after, partition_explorer
from companion.theory.causal import primer_graph, subgroups_graph
from companion.theory.partitions import partitions


def drawn(chart, kind):
    def walk(node):
        if node.get("role") == "mark" and node.get("marktype") == kind:
            yield from node["items"]
        for child in node.get("items", []):
            yield from walk(child)

    return list(walk(vl_convert.vegalite_to_scenegraph(chart.to_dict(), VEGA_LITE)["scenegraph"]))


def test_bars_have_the_heights_of_appendix_e_and_the_colours_of_their_cells():
    chart = before_and_after("AY")
    after = sorted(drawn(chart, "rect")[8:], key=lambda bar: bar["x"])
    heights = np.array([bar["height"] for bar in after])
    assert (heights / heights.sum()).round(3).tolist() == [0.136, 0.05, 0.114, 0.2, 0.05, 0.136, 0.2, 0.114]
    assert [cell for cell, bar in enumerate(after) if bar["fill"] == palette.ALIGNED] == [0, 2, 5, 7]
    assert " ".join(mark["text"] for mark in drawn(chart, "text")) == "g1 g2 g1 g2 g3 g4 g3 g4"


@pytest.mark.parametrize("graph", [primer_graph("annotation"), subgroups_graph(selection=True)])
def test_arrows_point_from_cause_to_effect(graph):
    chart = graph_panels({"graph": graph})
    boxes = dict(zip(graph, drawn(chart, "rect"), strict=True))

    def nearest(x, y):
        def distance(node):
            box = boxes[node]
            return np.hypot(box["x"] + box["width"] / 2 - x, box["y"] + box["height"] / 2 - y)

        return min(boxes, key=distance)

    edges = {}
    for shaft, head in zip(drawn(chart, "rule"), drawn(chart, "symbol"), strict=True):
        step = np.array([head["x"] - shaft["x"], head["y"] - shaft["y"]])
        turn = np.radians(head["angle"])
        assert step / np.hypot(*step) == pytest.approx([np.sin(turn), -np.cos(turn)])
        edges[nearest(shaft["x"], shaft["y"]), nearest(head["x"], head["y"])] = head["fill"] == palette.FAILS
    assert edges == {(cause, effect): unfair for cause, effect, unfair in graph.edges(data="unfair")}
    dashed = {node for node, box in boxes.items() if box["strokeDash"] == list(palette.DASHED)}
    assert dashed == {node for node, latent in graph.nodes(data="latent") if latent}


def test_every_partition_fits_in_a_light_page():
    table = partitions().assign(auc=lambda rows: 1 / (1 + rows["kl"]))
    assert len(json.dumps(partition_explorer(table).to_dict())) < 400_000
