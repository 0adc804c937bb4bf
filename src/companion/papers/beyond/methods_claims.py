"""Our hypotheses on newer methods and on other biases. Each was written down before its runs were trained."""

from functools import cache, partial

import pandas as pd

from companion.analysis.inference import MARGIN
from companion.analysis.words import heading
from companion.papers.beyond import methods_studies as studies
from companion.papers.claims.checks import LEARNS, bias_costs, requires
from companion.papers.claims.claim import Claim, Measure, Testbed, listing
from companion.papers.claims.evidence import Evidence
from companion.papers.claims.measures import ERM, Pick, contrast, over_seeds, paired, together
from companion.papers.claims.rules import above, below, equivalent
from companion.papers.expansion import Study

_NAMES = dict(zip(studies.DATASETS, ("digits", "ruler", "celeba", "comments"), strict=True))
_RIVALS = {"annotation": ["A", "Y", "S", "AY"]}
_STUDIES: dict[str, tuple[Study, str]] = {
    "newer": (
        partial(studies.newer, methods=["erm", *studies.NEWER], groupings=["S", "AY"]),
        "newer methods",
    ),
    "crossed": (studies.crossed, "training crossed with selection"),
    "few labels": (partial(studies.few_labels, counts=[240]), "few labels"),
    "ceiling": (studies.ceiling, "ERM on unbiased rows"),
    "mostly wrong": (partial(studies.mislabelled, shares=[0.9]), "90% mislabelled"),
    **{
        name: (partial(studies.biased, strengths={name: share}, groupings=_RIVALS.get(name, ["AY"])), name)
        for name, share in studies.STRENGTHS.items()
    },
}
_ON_AY: Pick = {"method": "resampling", "grouping": "AY"}
_UNAIDED: Pick = {"method": "erm", "selection": "none"}
_ON_FEW: Pick = {"method": "resampling", "grouping": "AY_known_240", "selection": "none"}


@cache
def _study(kind: str, dataset: str) -> Evidence:
    specs, words = _STUDIES[kind]
    return Evidence(kind, f"{heading(dataset)}, {words}", partial(specs, dataset))


def _under_shortcut(*kinds: str) -> tuple[Testbed, ...]:
    return tuple(
        Testbed(
            name,
            heading(dataset),
            tuple(_study(kind, dataset) for kind in kinds),
            checks=(LEARNS, bias_costs(_study(kinds[0], dataset), _study("ceiling", dataset))),
        )
        for dataset, name in _NAMES.items()
    )


def _under_bias(kind: str) -> tuple[Testbed, ...]:
    change = contrast({"study": kind, **ERM}, {"study": "ceiling"})
    costs = requires(change, below(0), "The bias changes ERM's test AUC by {figure}: no clear loss.")
    return tuple(
        Testbed(name, heading(dataset), (_study(kind, dataset), _study("ceiling", dataset)), checks=(costs,))
        for dataset, name in _NAMES.items()
    )


def _past_halfway(runs: Pick, start: Pick, goal: Pick) -> Measure:
    """How far `runs` lie beyond the middle between `start` and `goal`, paired by seed."""

    def measure(table: pd.DataFrame, level: float) -> pd.DataFrame:
        rows = pd.concat(paired(table, runs, end) for end in (start, goal))
        return over_seeds(rows, "difference", level, ["dataset"])

    return measure


def _not_mended(kind: str, claim: str) -> Claim:
    return Claim(
        chapter="other_biases",
        claim=claim,
        quantity="The gain in test AUC from resampling on AY, less half of what ERM lost",
        measure=_past_halfway(_ON_AY, {"study": kind, **ERM}, {"study": "ceiling"}),
        rule=below(0),
        testbeds=_under_bias(kind),
    )


CLAIMS = listing(
    {
        "newer-methods-need-groups": Claim(
            chapter="newer_methods",
            claim="SUBG, DFR and logit adjustment each do better on AY than on S.",
            quantity="Test AUC on AY less that on S, for each method",
            measure=contrast({"grouping": "AY"}, {"grouping": "S"}, matched=["method"]),
            rule=above(MARGIN),
            testbeds=_under_shortcut("newer"),
        ),
        "training-over-selection": Claim(
            chapter="newer_methods",
            claim="The grouping for training matters more than the grouping for model selection.",
            quantity="Test AUC of gDRO and of resampling, trained on AY and selected without groups, "
            "less that of ERM selected on AY",
            measure=contrast(
                {"grouping": "AY", "selection": "none"}, {**ERM, "selection": "AY"}, each=["method"]
            ),
            rule=above(MARGIN),
            testbeds=_under_shortcut("crossed"),
        ),
        "selected-alike": Claim(
            chapter="newer_methods",
            claim="gDRO and resampling tie when both are trained and selected on AY.",
            quantity="Test AUC of gDRO less that of resampling",
            measure=contrast({**_ON_AY, "method": "gdro", "selection": "AY"}, {**_ON_AY, "selection": "AY"}),
            rule=equivalent(),
            testbeds=_under_shortcut("crossed"),
        ),
        "few-labels": Claim(
            chapter="newer_methods",
            claim="Knowing the attribute for 240 training rows gives resampling over half of its gain.",
            quantity="The gain in test AUC over ERM with 240 labels, less half of the gain with all, "
            "each selected without groups",
            measure=_past_halfway(_ON_FEW, _UNAIDED, {**_ON_AY, "selection": "none"}),
            rule=above(0),
            testbeds=_under_shortcut("crossed", "few labels"),
        ),
        "labels-for-training": Claim(
            chapter="newer_methods",
            claim="A few group labels are better spent on training rows than on model selection or on DFR.",
            quantity="Test AUC of resampling with 240 labels, less that of each other use of as many",
            measure=together(
                {
                    "selection": contrast(_ON_FEW, {**ERM, "selection": "AY_known_240"}),
                    "dfr": contrast(_ON_FEW, {"method": "dfr"}),
                }
            ),
            rule=above(MARGIN),
            testbeds=_under_shortcut("crossed", "few labels"),
        ),
        "annotation-ay-helps": Claim(
            chapter="other_biases",
            claim="When half of one group's positives are labelled negative, resampling on AY helps.",
            quantity="Test AUC of resampling on AY, less ERM's",
            measure=contrast(_ON_AY, {"study": "annotation", **ERM}),
            rule=above(MARGIN),
            testbeds=_under_bias("annotation"),
        ),
        "annotation-ay-wins": Claim(
            chapter="other_biases",
            claim="Under annotation bias, resampling does better on AY than on A, Y or S alone.",
            quantity="Test AUC on AY, less that on each of the others",
            measure=together({name: contrast(_ON_AY, {**_ON_AY, "grouping": name}) for name in "AYS"}),
            rule=above(MARGIN),
            testbeds=_under_bias("annotation"),
        ),
        "presentation-not-mended": _not_mended(
            "presentation", "Resampling on AY wins back less than half of what presentation bias costs."
        ),
        "underrepresentation-not-mended": _not_mended(
            "underrepresentation", "Resampling on AY wins back less than half of what a group's rarity costs."
        ),
        "wrong-labels-harm": Claim(
            chapter="other_biases",
            claim="When 90% of one group's positives are labelled negative, balancing on AY lowers the AUC.",
            quantity="Test AUC of gDRO and of resampling on AY, less ERM's",
            measure=contrast({"grouping": "AY"}, {"study": "mostly wrong", **ERM}, each=["method"]),
            rule=below(-MARGIN),
            testbeds=_under_bias("mostly wrong"),
        ),
    }
)
