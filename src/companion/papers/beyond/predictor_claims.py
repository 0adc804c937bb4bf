"""Our hypotheses on what predicts a grouping's gain. Each was written down before its runs were trained."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from companion.analysis.inference import MARGIN
from companion.analysis.words import heading
from companion.papers.beyond import prediction
from companion.papers.claims.checks import LEARNS
from companion.papers.claims.claim import Check, Claim, Measure, Testbed, listing
from companion.papers.claims.evidence import Evidence
from companion.papers.claims.measures import contrast, over_seeds, together
from companion.papers.claims.rules import above, below
from companion.papers.subgroups.evidence import DATASETS, testbed


def _partitioned(name: str) -> Testbed:
    dataset, usual = DATASETS[name], testbed(name)
    runs = Evidence(
        "partitions", f"{heading(dataset)}, 100 partitions", partial(prediction.partitions, dataset)
    )
    title = f"{usual.title}, on frozen features" if name == "mnist" else usual.title
    return usual.using(runs)._replace(title=title, basis="stand-in")


def _cannot_decide(table: pd.DataFrame) -> str:
    seen = table.query("design == 'visibility' and role == 'A'")["test_auc"]
    if seen.min() > 0.6 or seen.max() < 0.95:
        return f"A is never invisible, or never plain: its AUC is {seen.min():.2f} to {seen.max():.2f}."
    return LEARNS.objection(table[table["design"] == "shortcut"])


def _dialled(name: str, dataset: str) -> Testbed:
    runs = Evidence("dial", f"{heading(dataset)}, from invisible to plain", partial(prediction.dial, dataset))
    return Testbed(name, heading(dataset), (runs,), checks=(Check(_cannot_decide),))


def _whole(share_left: Callable[[pd.DataFrame, float], pd.DataFrame]) -> Measure:
    return lambda table, level: share_left(table, level).assign(part="")


def _gains(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """With the `corner` of the map in which each run on AY lies, if any."""
    gains = prediction.with_gains(prediction.with_predictors(table))
    look = gains["look"].map({gains["look"].min(): "invisible", gains["look"].max(): "plain"})
    rate = gains["rate"].map({gains["rate"].min(): "weak", gains["rate"].max(): "strong"})
    return gains.assign(corner=(look + " and " + rate).where(gains["grouping"] == "AY"))


def _where_invisible(gains: pd.DataFrame, level: float) -> pd.DataFrame:
    rows = gains[(gains["look"] == gains["look"].min()) & (gains["grouping"] == "AY")]
    return over_seeds(rows.assign(rate=rows["rate"].map("a rate of {:g}".format)), "gain", level, ["rate"])


_visibility = partial(
    Claim,
    chapter="visibility",
    prepare=_gains,
    testbeds=(_dialled("ruler", "ham10000_ruler"), _dialled("digits", prediction.LIBRARY_DIGITS)),
)
CLAIMS = listing(
    {
        "predictor-halves-kl": Claim(
            chapter="predictor",
            claim="The shortcut that a model can still see, with the cost of the weights, leaves at most "
            "half of the variance in AUC that the KL divergence leaves unexplained.",
            quantity="The ratio of the two held-out variances over 100 partitions, at rates and seeds that "
            "played no part in choosing the predictor",
            prepare=lambda table, level: prediction.with_predictors(table),
            measure=_whole(prediction.left_of_kl),
            rule=below(0.5),
            testbeds=tuple(map(_partitioned, ("ruler", "celeba", "comments", "mnist", "ham10000"))),
        ),
        "invisible-gains-nothing": _visibility(
            claim="Balancing an attribute that the model cannot see gains nothing, however closely it "
            "follows the label.",
            quantity="Test AUC after reweighting on AY less ERM's, at each rate, where A is invisible",
            measure=_where_invisible,
            rule=below(MARGIN),
        ),
        "gain-takes-both": _visibility(
            claim="Balancing gains most where the attribute is both plain to see and tied to the label.",
            quantity="The gain of AY where A is plain and its rate highest, less that where either is least",
            measure=together(
                {
                    f"an A that is {other}": contrast(
                        {"corner": "plain and strong"}, {"corner": other}, metric="gain"
                    )
                    for other in ("invisible and strong", "plain and weak")
                }
            ),
            rule=above(MARGIN),
        ),
        "gain-is-predictable": _visibility(
            claim="ERM's AUC, the cells and the attribute's separability predict what a grouping gains, "
            "with no constant fitted.",
            quantity="The share of the variance in gain, over looks, rates and two groupings, that is left",
            measure=_whole(prediction.left_of_gains),
            rule=below(0.25),
        ),
    }
)
