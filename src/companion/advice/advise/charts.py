"""Charts of the advice."""

import altair as alt
import pandas as pd

from companion.advice.looks import keyed


def removed(groupings: pd.DataFrame, category: str = "grouping") -> alt.typing.ChartType:
    """The divergence that each grouping removes, beside its noise floor. Takes the result of `advise`."""
    standing = groupings["status"].where(
        groupings["status"].isin(["recommended", "helps", "perhaps"]), "not advised"
    )
    rows = groupings.assign(estimate=groupings["removed"], standing=standing)
    return keyed(rows, category, "standing", title="Nats removed (tick: noise floor)", tick="noise_floor")


def cell_sizes(cells: pd.DataFrame) -> alt.typing.ChartType:
    """Each `group`'s `rows` beside its `target_rows`."""
    sizes = {"in training": cells["rows"], "in the target": cells["target_rows"]}
    rows = pd.concat(cells.assign(estimate=size, among=among) for among, size in sizes.items())
    return keyed(rows, "group", "among", title="Rows", limits=(0, 1.05 * rows["estimate"].max()))
