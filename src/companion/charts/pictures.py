"""Drawings that are not plots: sheets of digits and of photographs, and causal graphs."""

import re
from base64 import b64encode
from collections.abc import Collection, Iterable
from io import BytesIO

import altair as alt
import networkx as nx
import numpy as np
import pandas as pd
from PIL import Image

from companion.charts import PANEL, palette, panels
from companion.datasets import catalogue
from companion.datasets.images import Pixels
from companion.datasets.ruler import with_ruler
from companion.errors import UserError
from companion.folders import data_folder
from companion.theory.causal import SELECTION

_RADIUS = 17
_LETTER = 3.7  # half the width of a letter, in pixels
_LEVEL = 72  # the least distance between two rows of nodes
_PHOTOS, _PHOTO = 3, 96  # how many to a sheet, and their side in pixels
_SKIN, _MOLE = (226, 180, 164), (122, 78, 58)
_EDGES = palette.Key(
    {
        "causes": palette.Look(palette.NEUTRAL),
        "unfair": palette.Look(palette.FAILS),
        "open path": palette.Look(palette.FAILS),
    }
)


def _nodes(graph: nx.DiGraph) -> tuple[pd.DataFrame, float, float]:
    """Each node's box in pixels, and the picture's size. Nodes with no `place` go round a circle."""
    places = nx.get_node_attributes(graph, "place")
    if len(places) == len(graph):
        steps = np.diff(np.unique([down for _, down in places.values()]))
        width, height = PANEL, 2 * _RADIUS + max(_LEVEL / steps.min(initial=1), 100)
    else:
        turns = 2 * np.pi * np.arange(len(graph)) / len(graph)
        circle = np.column_stack([1 + np.sin(turns), 1 - np.cos(turns)]) / 2
        places = dict(zip(nx.dfs_preorder_nodes(graph.to_undirected()), circle, strict=True))
        width = height = max(280, 36 * len(graph))
    nodes = pd.DataFrame.from_dict(places, orient="index", columns=["x", "y"])
    nodes["half"] = [max(_RADIUS, _LETTER * len(name) + 6) for name in nodes.index]
    margin = nodes.loc[(nodes["x"] - 0.5).abs() > 0.25, "half"].max()
    nodes["x"] = margin + nodes["x"] * (width - 2 * margin)
    nodes["y"] = _RADIUS + (nodes["y"] - nodes["y"].min()) * (height - 2 * _RADIUS)
    nodes["latent"] = [graph.nodes[name].get("latent", False) for name in nodes.index]
    return nodes, width, height


def _arrows(graph: nx.DiGraph, nodes: pd.DataFrame, path: Collection[tuple[str, str]]) -> pd.DataFrame:
    def rim(node: str, heading: np.ndarray, gap: float) -> np.ndarray:
        x, y, half = nodes.loc[node, ["x", "y", "half"]]
        reach = 1 / np.hypot(*(heading / [half, _RADIUS]))
        return np.array([x, y]) + (reach + gap) * heading

    rows = []
    for cause, effect, unfair in graph.edges(data="unfair"):
        start, end = nodes.loc[[cause, effect], ["x", "y"]].to_numpy()
        heading = (end - start) / np.hypot(*(end - start))
        angle = np.degrees(np.arctan2(heading[0], -heading[1])) % 360
        kind = "open path" if (cause, effect) in path else "unfair" if unfair else "causes"
        rows.append((*rim(cause, heading, 2), *rim(effect, -heading, 8), angle, kind))
    return pd.DataFrame(rows, columns=["x", "y", "x2", "y2", "angle", "edge"])


def _picture(graph: nx.DiGraph, path: Collection[tuple[str, str]], kinds: set[str]) -> alt.LayerChart:
    nodes, width, height = _nodes(graph)
    arrows = alt.Chart(_arrows(graph, nodes, path))
    key = alt.Legend(symbolType="stroke", symbolStrokeWidth=3)
    colour = alt.Color("edge:N", title=None, scale=_EDGES.colours(kinds), legend=key)
    x, y = alt.X("x:Q", scale=None), alt.Y("y:Q", scale=None)
    thickness = alt.when(alt.datum.edge == "causes").then(alt.value(1.5)).otherwise(alt.value(3.5))
    shafts = arrows.mark_rule().encode(x, y, colour, x2="x2:Q", y2="y2:Q", strokeWidth=thickness)
    heads = arrows.mark_point(shape="triangle-up", size=150).encode(
        x=alt.X("x2:Q", scale=None),
        y=alt.Y("y2:Q", scale=None),
        angle=alt.Angle("angle:Q", scale=None),
        color=colour,
    )

    boxes = nodes.assign(
        x=nodes["x"] - nodes["half"],
        x2=nodes["x"] + nodes["half"],
        y=nodes["y"] - _RADIUS,
        y2=nodes["y"] + _RADIUS,
        shade=np.where(nodes.index == SELECTION, 0.35, 0),
    )
    dashes = alt.ExprRef(f"datum.latent ? {list(palette.DASHED)} : {list(palette.SOLID)}")
    outlines = (
        alt.Chart(boxes)
        .mark_rect(cornerRadius=_RADIUS, stroke=palette.NEUTRAL, strokeDash=dashes, fill=palette.NEUTRAL)
        .encode(x, y, x2="x2:Q", y2="y2:Q", fillOpacity=alt.FillOpacity("shade:Q", scale=None))
    )

    parts = [name.split("_") if re.fullmatch("[^_]_[^_]", name) else [name, ""] for name in nodes.index]
    words = nodes.assign(word=[word for word, _ in parts], subscript=[subscript for _, subscript in parts])
    labels = alt.Chart(words.assign(x=words["x"] - 4 * (words["subscript"] != ""))).encode(x, y)
    names = labels.mark_text(fontSize=14).encode(text="word:N")
    subscripts = labels.mark_text(fontSize=10, dx=9, dy=5).encode(text="subscript:N")
    layers = alt.LayerChart(layer=[shafts, heads, outlines, names, subscripts])
    return layers.properties(width=round(width), height=round(nodes["y"].max() + _RADIUS))


def graph_panels(graphs: dict[str, nx.DiGraph], *, path: Collection[tuple[str, str]] = ()) -> alt.ConcatChart:
    """A panel for each title in `graphs`. Unfair edges and those in `path` are red; latent nodes dashed."""
    any_unfair = any(unfair for graph in graphs.values() for *_, unfair in graph.edges(data="unfair"))
    kinds = {kind for kind, used in zip(_EDGES, (True, any_unfair, path), strict=True) if used}
    charts = [_picture(graph, path, kinds).properties(title=title) for title, graph in graphs.items()]
    return panels(*charts, columns=2).properties(spacing={"row": 24, "column": 56})


def _sheet(title: str, images: np.ndarray, columns: int, rows: int) -> alt.Chart:
    """The first of `images`, which are [n, side, side, 3] bytes, each in a thin frame."""
    tile, width = images.shape[1] + 2, PANEL + 60
    sheet = Image.new("RGB", (columns * tile, rows * tile), palette.NEUTRAL)
    for index, image in enumerate(images[: columns * rows]):
        down, across = divmod(index, columns)
        sheet.paste(Image.fromarray(image), (across * tile + 1, down * tile + 1))
    file, zoom = BytesIO(), max(_PHOTO // tile, 1)  # a browser would blur small pixels
    sheet.resize((zoom * sheet.width, zoom * sheet.height), Image.Resampling.NEAREST).save(file, "png")
    url = "data:image/png;base64," + b64encode(file.getvalue()).decode()
    height = width * rows // columns
    return (
        alt.Chart(pd.DataFrame({"url": [url]}), title=title, width=width, height=height)
        .mark_image(x=0, y=0, align="left", baseline="top", width=width, height=height)
        .encode(url="url:N", description=alt.value(title))
    )


def digit_sheets(digits: dict[str, np.ndarray]) -> alt.ConcatChart:
    """A panel for each title in `digits`, showing the first of its array of [n, 28, 28, 3] bytes."""
    return panels(*(_sheet(title, pixels, 8, 3) for title, pixels in digits.items()), columns=2)


def sample_sheets(dataset: str) -> alt.ConcatChart:
    """A few images of each class of a `dataset` in the data folder, unless its licence forbids that."""
    entry = catalogue.dataset(dataset)
    if entry.anonymous:
        raise UserError(f"The licence of {entry.title} does not allow its images to be shown.")
    sample = entry.load(data_folder()).groupby("y").sample(_PHOTOS, random_state=0)
    classes = {f"Y = {y}" + f": {entry.label}" * y: sample[sample["y"] == y] for y in (0, 1)}
    sheets = (_sheet(title, Pixels(rows, _PHOTO)[:], _PHOTOS, 1) for title, rows in classes.items())
    return panels(*sheets, columns=2)


def ruler_sheets(opacities: Iterable[float]) -> alt.ConcatChart:
    """The planted ruler at each of `opacities`, on made-up patches of skin."""
    spot = np.exp(-(np.square(np.mgrid[-2 : 2 : _PHOTO * 1j, -2 : 2 : _PHOTO * 1j]).sum(0) ** 2))[..., None]
    patch = ((1 - spot) * _SKIN + spot * _MOLE).astype(np.uint8)
    drawn = {
        level: np.stack([with_ruler(patch, level, row) for row in range(_PHOTOS)]) for level in opacities
    }
    return panels(*(_sheet(f"Opacity {level:g}", row, _PHOTOS, 1) for level, row in drawn.items()), columns=2)
