"""The first paper's own figures: its quoted results beside ours, the eight cells, and their partitions."""

from collections.abc import Mapping, Sequence

import altair as alt
import numpy as np
import pandas as pd

from companion.analysis.words import heading, wide
from companion.charts import PANEL, WIDTH, palette, panels
from companion.charts.estimates import OURS, QUOTED
from companion.datasets import catalogue
from companion.papers.published import published
from companion.theory.cells import CELLS, PAPER_RATES, biased, check_rates, unbiased
from companion.theory.divergence import divergence, reweight
from companion.theory.groupings import grouping, partition_name

INTERVALS = "Our bars are 95% intervals over seeds."
_QUOTED_NOTE = "The paper's are quoted, with one standard deviation; it fine-tunes, except on MNIST."

#: The groupings in the explorer's menu.
CHOICES = ("S", "A", "Y", "SY", "AS", "AY", "SC/no-SC", "YSA")

_HEADROOM = 1.1
_EXPLORER_TOP = 0.295  # no cell passes a quarter of the rows under those groupings
_PARTITION_TOP = 0.59  # leaves room for the caption: a cell alone in one of two groups gets half of the rows
_PARTITION_HEIGHT = 260
_CLOUD_BINS = 45


def beside_paper(ours: pd.DataFrame, metric: str = "test_auc", *, change: bool = True) -> pd.DataFrame:
    """`ours`, then the paper's rows for the same methods and groupings, told apart by `source`.

    They cover our data sets, or what those stand in for. With `change`, the paper's mean for ERM is taken
    from each.
    """
    quoted = published(
        metric, datasets=[name for name in ours["dataset"].unique() if name in catalogue.DATASETS]
    )
    if change:
        erm = quoted["dataset"].map(quoted[quoted["method"] == "erm"].set_index("dataset")["estimate"])
        quoted = quoted.assign(**{name: quoted[name] - erm for name in ("estimate", "low", "high")})
    quoted = quoted.drop(columns="paper_dataset").merge(ours[["method", "grouping"]].drop_duplicates())
    return pd.concat([ours.assign(source=OURS), quoted.assign(source=QUOTED)], ignore_index=True)


def notes(both: pd.DataFrame) -> str:
    """What a caption must say of the bars in a table from `beside_paper`."""
    return f"{INTERVALS} {_QUOTED_NOTE}" if (both["source"] == QUOTED).any() else INTERVALS


def quoted_mnist() -> pd.DataFrame:
    """The paper's test AUC on MNIST, as `estimate` and `sd`, indexed by method and grouping."""
    return published("test_auc", datasets=["mnist"]).set_index(["method", "grouping"])[["estimate", "sd"]]


def quoted_divergences() -> pd.DataFrame:
    """The paper's Table 3 as it is printed: `method`, `grouping` and `kl`."""
    table = published("kl_unbiased_to_weighted_nats").rename(columns={"estimate": "kl"})
    printed = published("table_3_kl").rename(
        columns={"estimate": "kl"}
    )  # where the authors' notebook differs
    both = pd.concat([table, printed]).groupby(["method", "grouping"], sort=False, as_index=False)
    return both[["kl"]].last()


def quoted_table(number: int, metrics: Sequence[str], datasets: Sequence[str] | None = None) -> pd.DataFrame:
    """The `metrics` of the paper's Table 2 or 4 as printed, for what our `datasets` are or stand in for."""
    names = datasets and [name for name in datasets if name in catalogue.DATASETS]
    parts = (published(f"table_{number}_{name}", datasets=names).assign(metric=name) for name in metrics)
    return pd.concat(parts, ignore_index=True).assign(source=QUOTED)


def side_by_side(
    columns: Mapping[str, pd.DataFrame], rows: Sequence[str] = ("dataset",), *, form: str = "+.3f"
) -> pd.DataFrame:
    """A table to read, with a column for each table of estimates in `columns`, under its key."""
    estimates = pd.concat(table.assign(column=title) for title, table in columns.items())
    return wide(estimates, rows, "column", form=form)


def paired_columns(both: pd.DataFrame, rows: Sequence[str]) -> pd.DataFrame:
    """A table to read, with our estimate and the paper's next to each other under each data set's title."""
    sides = both["source"].map({OURS: "ours", QUOTED: "quoted"})
    headings = [(heading(name), side) for name, side in zip(both["dataset"], sides, strict=True)]
    estimates = both[[*rows, "estimate"]].assign(column=headings)
    table = wide(estimates, rows, "column", form=".3f")
    table.columns = pd.MultiIndex.from_tuples([name if name in headings else (name, "") for name in table])
    return table[table.columns.unique(0)]


def _cell_bars(rows: alt.Chart, share: str, top: float, *, groups: bool = False) -> alt.LayerChart:
    """Draw rows that have a `cell` number, the field `share` and, if `groups`, a `group` number."""
    names = [f"Y={cell.y} S={cell.S} A={cell.A}" for cell in CELLS.itertuples()]
    kinds = ["bias-aligned" if cell.y == cell.A else "bias-conflicting" for cell in CELLS.itertuples()]
    labels = alt.Axis(labelAngle=0, labelExpr="split(datum.label, ' ')", labelFontSize=11, ticks=False)
    y_scale = alt.Scale(domain=[0, top], nice=False)
    cells = rows.transform_calculate(name=f"{names}[datum.cell]", kind=f"{kinds}[datum.cell]").encode(
        x=alt.X("name:N", title=None, axis=labels),
        y=alt.Y(f"{share}:Q", title="Share of rows", scale=y_scale, axis=alt.Axis(format="%", tickCount=4)),
    )
    bars = cells.mark_bar().encode(
        color=alt.Color("kind:N", title=None, scale=palette.ALIGNMENT.colours()),
        tooltip=[alt.Tooltip("name:N", title="Cell"), alt.Tooltip(f"{share}:Q", title="Share", format=".2%")],
    )
    target = (
        alt.Chart(pd.DataFrame({"line": ["test set"], "target": unbiased()[:1]}))
        .mark_rule(strokeWidth=1.5)
        .encode(
            y="target:Q", strokeDash=alt.StrokeDash("line:N", title=None).scale(range=[list(palette.DASHED)])
        )
    )
    layers = [bars, target]
    if groups:
        marks = cells.transform_calculate(mark="'g' + (datum.group + 1)")
        layers.append(marks.mark_text(dy=52, fontWeight="bold").encode(y=alt.datum(0), text="mark:N"))
    return alt.LayerChart(layer=layers, width=PANEL, height=170)


def _resampled(rows: alt.Chart) -> alt.Chart:
    """In the browser, turn each cell's share `before` into its share `balanced` under equal group weights."""
    return (
        rows.transform_joinaggregate(size="sum(before)", groupby=["group"])
        .transform_calculate(within="datum.before > 0 ? datum.before / datum.size : 0")
        .transform_joinaggregate(filled="sum(within)")
        .transform_calculate(balanced="datum.within / datum.filled")
    )


def cell_panels(
    distributions: dict[str, np.ndarray], *, groups: dict[str, np.ndarray] | None = None
) -> alt.ConcatChart:
    """One panel for each titled distribution, with its KL. `groups` gives, by title, each cell's group."""
    top = _HEADROOM * max(float(shares.max()) for shares in [*distributions.values(), unbiased()])
    charts = []
    for title, shares in distributions.items():
        table = pd.DataFrame({"cell": CELLS.index, "share": shares, "group": (groups or {}).get(title, 0)})
        kl = f"{divergence(shares, unbiased()):.3f}".replace("inf", "∞")
        chart = _cell_bars(alt.Chart(table), "share", top, groups=title in (groups or {}))
        charts.append(chart.properties(title=alt.Title(title, subtitle=f"KL = {kl}")))
    return panels(*charts, columns=2)


def before_and_after(*names: str, aligned: Sequence[float] = PAPER_RATES) -> alt.ConcatChart:
    """The training cells, and the same after resampling on each named grouping.

    The mark under a cell, such as g1, is its group before any noise or random cut.
    """
    training = biased(aligned)
    rules = {f"Resampled on {name}": grouping(name) for name in names}
    after = {title: reweight(training, rule.membership(training)) for title, rule in rules.items()}
    groups = {title: pd.factorize(rule.clean_groups(CELLS))[0] for title, rule in rules.items()}
    return cell_panels({"Training data": training, **after}, groups=groups)


def _as_partition(name: str) -> str:
    return partition_name(grouping(name).clean_groups(CELLS).tolist())


def _snapped(values: pd.Series) -> pd.Series:
    step = (values.max() - values.min()) / _CLOUD_BINS or 1
    return ((values / step).round() * step).round(4)


def clouds(table: pd.DataFrame) -> alt.ConcatChart:
    """A panel for each `dataset`, from rows of `grouping`, `kl` and `auc`. Crowded places are darker."""
    x = alt.X(
        "kl:Q",
        title="KL divergence (nats)",
        axis=alt.Axis(tickCount=4),
        scale=alt.Scale(padding=8, nice=False),
    )
    y = alt.Y("auc:Q", title="Test AUC", axis=alt.Axis(tickCount=5), scale=alt.Scale(zero=False, padding=16))
    width = PANEL - 50 if table["dataset"].nunique() > 1 else WIDTH - 100
    ringed = {_as_partition(name): name for name in ("S", "AY", "YSA")}
    charts = []
    for name, rows in table.groupby("dataset", sort=False):
        counts = rows[["kl", "auc"]].apply(_snapped).value_counts().reset_index()
        shade = alt.Opacity("count:Q", legend=None, scale=alt.Scale(type="log", range=[0.25, 1]))
        cloud = alt.Chart(counts).mark_circle(size=18, aria=False).encode(x, y, shade)
        named = rows[["kl", "auc"]].assign(name=rows["grouping"].map(ringed)).dropna()
        picked = alt.Chart(named).encode(x, y)
        rings = picked.mark_point(filled=False, size=90, strokeWidth=2.5, color=palette.NEUTRAL)
        words = picked.mark_text(
            align="left", dx=5, dy=alt.ExprRef("datum.name == 'AY' ? 13 : -11"), fontWeight="bold"
        ).encode(text="name:N")
        charts.append(
            (cloud + rings + words if len(named) else cloud).properties(
                title=heading(str(name)), width=width, height=220
            )
        )
    return panels(*charts)


def _slider(name: str, value: float, label: str) -> alt.Parameter:
    return alt.param(name=name, value=value, bind=alt.binding_range(min=0, max=1, step=0.01, name=label))


def _panel(rows: alt.Chart, share: str, title: str, *, groups: bool) -> alt.LayerChart:
    summary = (
        rows.transform_calculate(term=f"datum.{share} > 0 ? -log(8 * datum.{share}) / 8 : 0")
        .transform_aggregate(kl="sum(term)", least=f"min({share})")
        .transform_calculate(text="'KL = ' + (datum.least > 0 ? format(max(datum.kl, 0), '.3f') : '∞')")
        .mark_text(align="left", baseline="top", x=6, y=0, fontSize=16, fontWeight="bold")
        .encode(text="text:N")
    )
    return (_cell_bars(rows, share, _EXPLORER_TOP, groups=groups) + summary).properties(title=title)


def explorer(*, aligned: Sequence[float] = PAPER_RATES) -> alt.ConcatChart:
    """The cells before and after resampling, with controls for the grouping, `aligned` and label noise."""
    table = pd.concat(
        CELLS.assign(
            cell=CELLS.index, grouping=name, group=pd.factorize(grouping(name).clean_groups(CELLS))[0]
        )
        for name in CHOICES
    )
    rate_0, rate_1 = check_rates(aligned)
    menu = alt.binding_select(
        options=list(CHOICES), name="Grouping\nGuess first: which ones move the bars at all?"
    )
    controls = (
        alt.param(name="grouping", value=CHOICES[0], bind=menu),
        _slider("rate_0", rate_0, "How often A equals Y where S is 0\nPush it to 1. Can any grouping cope?"),
        _slider(
            "rate_1", rate_1, "How often A equals Y where S is 1\nMatch the rate above. Is AY enough now?"
        ),
        _slider(
            "noise", 0, "Share of group labels redrawn at random\nHow much does AY take before it suffers?"
        ),
    )
    rows = (
        alt.Chart(table)
        .transform_filter("datum.grouping == grouping")
        .transform_calculate(rate="datum.S ? rate_1 : rate_0")
        .transform_calculate(before="(datum.A == datum.y ? datum.rate : 1 - datum.rate) / 4")
    )
    rows = _resampled(rows).transform_calculate(after="(1 - noise) * datum.balanced + noise * datum.before")
    before = _panel(rows, "before", "Training data", groups=False)
    after = _panel(rows, "after", "After resampling", groups=True)
    return panels(before, after, columns=2).add_params(*controls)


def partition_explorer(table: pd.DataFrame, *, aligned: Sequence[float] = PAPER_RATES) -> alt.ConcatChart:
    """KL against AUC, for the rows of `partitions(aligned)` with an `auc` column added.

    Hovering over a point, or tapping it, draws the cells after resampling on that partition.
    """
    points = table[["grouping", "kl", "auc"]].dropna().round(5)
    first = _as_partition("AY")
    picked = alt.selection_point(
        name="picked",
        fields=["grouping"],
        value=first if first in set(points["grouping"]) else points["grouping"].iloc[0],
        on="pointerover, pointerdown",
        nearest=True,
        toggle=False,
        clear=False,
        empty=False,
    )
    rows = alt.Chart(points)
    placed = rows.encode(
        x=alt.X("kl:Q", title="KL divergence after resampling (nats)"),
        y=alt.Y("auc:Q", title="Test AUC", scale=alt.Scale(zero=False)),
    )
    cloud = placed.mark_circle(size=12, opacity=0.35, aria=False).add_params(picked)
    ring = placed.transform_filter(picked).mark_point(
        filled=False, size=160, strokeWidth=3, color=palette.NEUTRAL
    )
    scatter = (cloud + ring).properties(
        width=PANEL + 60, height=_PARTITION_HEIGHT, title="Point at a partition"
    )

    chosen = rows.transform_filter(picked)
    cells = (
        chosen.transform_calculate(cell=f"sequence({len(CELLS)})")
        .transform_flatten(["cell"])
        .transform_calculate(
            group=f"toNumber(slice(datum.grouping, -{len(CELLS)})[datum.cell])",
            before=f"{biased(aligned).tolist()}[datum.cell]",
        )
    )
    caption = (
        chosen.transform_calculate(
            text="[datum.grouping, 'KL = ' + format(datum.kl, '.3f') + ', AUC = ' + format(datum.auc, '.3f')]"
        )
        .mark_text(align="left", baseline="top", x=6, y=0, fontSize=13, fontWeight="bold")
        .encode(text="text:N")
    )
    detail = (
        _cell_bars(_resampled(cells), "balanced", _PARTITION_TOP, groups=True).properties(
            height=_PARTITION_HEIGHT
        )
        + caption
    )
    return panels(scatter, detail.properties(title="Its groups, after resampling"), columns=2)
