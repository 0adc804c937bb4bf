"""The claims of the primer.

Each rule was fixed from the paper's wording before any of our runs was looked at. One point of accuracy is
the smallest effect that counts, as 0.01 of AUC is for the first paper. The checks, and the test of a trend on
a dial, came before the runs of erasure and of the ruler were read. Two came after, and can only withdraw a
verdict: the constraint at low separability, and the control with nothing to erase.
"""

from collections.abc import Sequence
from functools import partial

from companion.papers.claims.checks import LEARNS, requires
from companion.papers.claims.claim import Check, Claim, Testbed, listing
from companion.papers.claims.evidence import Evidence
from companion.papers.claims.measures import exact
from companion.papers.claims.rules import (
    above,
    at_least,
    below,
    between,
    negative,
    none,
    positive,
    significant,
)
from companion.papers.expansion import Study
from companion.papers.primer import measures, studies
from companion.papers.primer.measures import POINT
from companion.papers.primer.statistics import GROUPS
from companion.papers.primer.studies import on_digits, on_pairs, on_ruler
from companion.papers.primer.theory import counterexamples, pairings, primer_models
from companion.papers.published import figure

_GROUP_0, _GROUP_1 = GROUPS[:1], GROUPS[1:]
#: The rows of the primer's Table 1.
_TABLE_1 = (
    *((name, attribute) for name in ("papila", "ham10000") for attribute in ("sex", "age")),
    ("fitzpatrick17k", "skin"),
    *((name, each) for name in ("chexpert_demographics", "mimic_cxr") for each in ("age", "race", "sex")),
)


def _table_1(wording: str, *pairs: str) -> str:
    """`wording`, with the primer's figure for each of `pairs`, such as "MIMIC sex"."""
    named = map(str.split, pairs)
    return wording.format(*(figure("separability_auc", dataset=on, grouping=name) for on, name in named))


def _measured(title: str, pairs: Sequence[tuple[str, str]], study: Study = studies.separability) -> Evidence:
    return Evidence("separability", title, on_pairs(study, pairs))


_PAPERS_PAIRS = _measured("The primer's 11 pairs", _TABLE_1, partial(studies.separability, mode="finetune"))
_HAM10000 = _measured("HAM10000, frozen features", studies.PAIRS[:2])
_CROPS = _measured("HAM10000, fine-tuned on small crops", studies.PAIRS[:2], studies.finetuned_separability)
_SKIN = _measured("A sample of Fitzpatrick17k, frozen features", studies.PAIRS[2:])
_NIH = _measured("A sample of NIH chest X-rays, frozen features", studies.XRAY_PAIRS)

_PAPER = Testbed("paper", "The primer's 11 pairs", (_PAPERS_PAIRS,), "paper's data")
_OF_LESIONS = _table_1("{} and {}", "HAM10000 sex", "HAM10000 age")
_LESIONS = Testbed("pairs", "HAM10000 on frozen features", (_HAM10000,))
_XRAYS = Testbed("pairs", "NIH sample", (_NIH,), checks=(Check(measures.xrays_too_coarse),))


def _testbeds(study: Study, seeds: int, dials: Sequence[float]) -> tuple[Testbed, ...]:
    """Those of a `study` that predicts the disease: the paper's pairs, the two dials, and our real pairs."""

    def on(name: str, title: str, specs: Study, *placing: Evidence) -> Testbed:
        return Testbed(name, title, (Evidence(study.__name__, title, specs), *placing), checks=(LEARNS,))

    finetuned = on_pairs(study, _TABLE_1, seeds=seeds, mode="finetune")
    return (
        on(_PAPER.name, _PAPER.title, finetuned, _PAPERS_PAIRS)._replace(basis=_PAPER.basis),
        on("ruler", "HAM10000 with a planted ruler", on_ruler(study)),
        on("dial", "Tinted digits", on_digits(study, dials)),
        on("pairs", "Our three real pairs", on_pairs(study), _HAM10000, _SKIN),
    )


_UNDERDIAGNOSED = _paper, _ruler, _digits, _pairs = _testbeds(studies.underdiagnosis, 10, studies.DIAL)
# Holm's correction takes a testbed as one family.
_FAMILY = Testbed("dial-and-pairs", "Tinted digits plus our real pairs", checks=(LEARNS,))
_TESTED = _paper, _ruler, _FAMILY.using(*_digits.studies, *_pairs.studies)

_RANKABLE = Check(measures.too_few_to_rank)
_UNMET = "On validation rows erasure leaves {figure} of ERM's gap in mean logit: its constraint is not met."
_ERASABLE = (
    requires(measures.logit_gap_left, below(0.25), _UNMET),
    requires(
        measures.cost_to_erm,
        above(POINT),
        "The biases cost ERM {figure} points in Group 1, not clearly over one: there is little to win back.",
    ),
)
# A gain that is the same everywhere cancels in a trend or a contrast, so only claims of a level need this.
_LEVEL = (*_ERASABLE, Check(measures.gains_with_nothing_to_erase))
_TREND = (
    "on a dial, its rise in points from end to end (a line for each seed, and a rise under one point "
    "does not count); on real pairs, Kendall's τ"
)

_futility = partial(Claim, section="4", chapter="futility", rule=none())
_separability = partial(Claim, section="3", chapter="separability")
_underdiagnosis = partial(
    Claim, section="3", chapter="underdiagnosis", testbeds=_UNDERDIAGNOSED, prepare=measures.placed_changes
)
_underdiagnosis_tests = partial(_underdiagnosis, testbeds=_TESTED, prepare=measures.placed_tests)
_fair = partial(
    Claim,
    section="4",
    chapter="fair_representations",
    testbeds=_testbeds(studies.fair_representations, 3, studies.SHORT_DIAL),
    prepare=measures.placed_gains,
    checks=_ERASABLE,
)

_BY_ID = {
    "three-mechanisms": Claim(
        section="2",
        chapter="mechanisms",
        claim="Presentation, prevalence and annotation each bias a data set, and a graph with none does not.",
        paper="Figure 1 and Definition 2.1",
        quantity="The number of the four graphs on which d-separation and mutual "
        "information both agree with it",
        measure=exact(measures.graphs_as_drawn),
        rule=at_least(4),
    ),
    "no-fair-lunch": Claim(
        section="2",
        chapter="no_fair_lunch",
        claim="Two causal models can give the same data and call for different classifiers.",
        paper='"equally compatible with the observed data"',
        quantity="The least accuracy that any classifier gives up in one of two worlds with the same data",
        measure=exact(measures.least_regret),
        rule=above(0),
    ),
    "lemmas-on-the-graphs": _futility(
        claim="The four lemmas on fair representations hold on the primer's causal graphs.",
        paper="Lemmas 4.2, 4.3, 4.6 and 4.7",
        quantity="The number of failures among the four lemmas, on a model of each graph",
        measure=exact(partial(measures.broken, "Lemma", primer_models)),
    ),
    "lemmas-in-general": _futility(
        claim="The four lemmas on fair representations hold whatever functions the causal model has.",
        paper='"Nor do we make assumptions about the functional mechanisms"',
        quantity="The failures of the four lemmas, summed over two models built to be awkward",
        measure=exact(partial(measures.broken, "Lemma", counterexamples)),
    ),
    "futility": _futility(
        claim="With no shift from training to test, no fair representation is both effective and harmless.",
        paper="Proposition 4.8",
        quantity="The number of six small models on which one is both, if ERM keeps only its score",
        measure=exact(partial(measures.broken, "Proposition", primer_models, counterexamples)),
    ),
    "shift-allows-both": _futility(
        claim="Under a shift, a fair representation can be both effective and harmless.",
        paper='"Potential validity under distribution shift"',
        quantity="The number of pairings of two different graphs in which some representation is both",
        measure=exact(lambda: len(pairings().query("both and train != test"))),
        rule=at_least(1),
    ),
    "separability-values": _separability(
        claim="An attribute such as sex, age or skin type can be told from images as well as Table 1 says.",
        paper=_table_1("{} to {}", "PAPILA sex", "MIMIC sex"),
        quantity="Our test AUC less the published one, for each pair",
        measure=measures.from_table_1,
        rule=between(-0.05, 0.05),
        testbeds=(
            _PAPER,
            _LESIONS._replace(paper=_OF_LESIONS),
            Testbed("small-crops", "HAM10000 on small crops", (_CROPS,), paper=_OF_LESIONS),
            Testbed(
                "skin-type", "Fitzpatrick17k sample", (_SKIN,), paper=_table_1("{}", "Fitzpatrick17k skin")
            ),
        ),
    ),
    "xrays-separable": _separability(
        claim="Chest X-rays give every attribute away.",
        paper="above 0.9 AUC",
        quantity="Test AUC for each of age, sex and race that a set of chest X-rays records",
        measure=measures.mean_auc(lambda runs: measures.is_xray(runs) & (runs["attribute"] != "view")),
        rule=above(0.9),
        testbeds=(_PAPER, _XRAYS),
    ),
    "age-separable": _separability(
        claim="Age is well predicted from every kind of medical image.",
        paper=_table_1("{} to {} (authors' notebook)", "HAM10000 age", "MIMIC age"),
        quantity="Test AUC for age on each data set, against the primer's lowest less 0.05",
        measure=measures.mean_auc(lambda runs: runs["attribute"] == "age"),
        rule=above(0.753),
        testbeds=(_PAPER, _LESIONS, _XRAYS._replace(name="xrays")),
    ),
    "separability-varies": _separability(
        claim="Separability varies substantially between kinds of image.",
        paper=_table_1(
            "for sex, {} and {} against {} and {}", "CheXpert sex", "MIMIC sex", "PAPILA sex", "HAM10000 sex"
        ),
        quantity="Mean test AUC for sex on chest X-rays, less that on the other images (shrunken X-rays "
        "understate it)",
        measure=measures.sex_by_modality,
        rule=above(0.1),
        testbeds=(_PAPER, Testbed("pairs", "NIH sample against HAM10000", (_NIH, _HAM10000))),
    ),
    "low-not-significant": _underdiagnosis_tests(
        claim="Underdiagnosis causes no significant loss where separability is under 0.9.",
        paper='"no statistically significant performance degradation"',
        quantity="The share of significant tests at separability under 0.9 (one-sided "
        "Mann-Whitney, Holm by group)",
        measure=measures.significant_share(high=False),
        rule=none(),
    ),
    "low-recovers": _underdiagnosis(
        claim="Where separability is low, both groups keep their accuracy when one is underdiagnosed.",
        paper='"mostly recover from label bias"',
        quantity="Each group's mean change in points of accuracy, over the pairs with separability under 0.9",
        measure=measures.mean_change(high=False),
        rule=above(-POINT),
    ),
    "high-significant": _underdiagnosis_tests(
        claim="Where separability is high, an underdiagnosed group usually loses accuracy significantly.",
        paper="5 of 6 pairs (Figure 2)",
        quantity="The share of the pairs with separability of 0.9 or more in which "
        "that group's test is significant",
        measure=measures.significant_share(high=True, groups=_GROUP_1),
        rule=above(0.5),
    ),
    "loss-grows": _underdiagnosis(
        claim="An underdiagnosed group loses more accuracy as separability rises.",
        paper='"degrades more for the underdiagnosed group"',
        quantity=f"The trend in that group's change in accuracy: {_TREND}",
        measure=measures.trend_of_group_1,
        rule=significant("negative"),
        checks=(_RANKABLE,),
    ),
    "group-0-spared": _underdiagnosis(
        claim="Where separability is high, an underdiagnosed group loses more accuracy than the other.",
        paper='Group 0 "remains somewhat unharmed"',
        quantity="Its mean loss less the other group's in points, over the pairs with "
        "separability of 0.9 or more",
        measure=measures.extra_loss_of_group_1,
        rule=positive(POINT),
    ),
    "frl-and-separability": _fair(
        claim="Fair representations gain more over ERM as separability rises (Hypothesis 4.10).",
        paper='"a statistically significant monotonic association"',
        quantity=f"The trend in the disadvantaged group's gain from linear erasure: {_TREND}",
        measure=measures.trend_of_group_1,
        rule=significant("positive"),
        checks=(*_ERASABLE, _RANKABLE),
    ),
    "frl-helps-high": _fair(
        claim="Where separability is high, fair representations help the disadvantaged group.",
        paper='"improves performance relative to ERM"',
        quantity="That group's mean gain in points from linear erasure, at separability of 0.9 or more",
        measure=measures.mean_change(high=True, groups=_GROUP_1),
        rule=positive(POINT),
        checks=_LEVEL,
    ),
    "frl-spares-group-0": _fair(
        claim="Where separability is high, fair representations cost the unaffected group nothing.",
        paper='"maintaining performance"',
        quantity="That group's mean gain in points from linear erasure, at separability of 0.9 or more",
        measure=measures.mean_change(high=True, groups=_GROUP_0),
        rule=above(-POINT),
        checks=_LEVEL,
    ),
    "frl-harms-low": _fair(
        claim="Where separability is low, fair representations harm both groups.",
        paper='"substantially worsens performance for both groups"',
        quantity="Each group's mean gain in points from linear erasure, at separability under 0.9",
        measure=measures.mean_change(high=False),
        rule=negative(POINT),
        checks=(requires(measures.logit_gap_left_if_low, below(0.25), _UNMET), *_LEVEL),
    ),
    "frl-and-mechanism": _fair(
        claim="What fair representations gain depends on the mechanism of the bias (Hypothesis 4.9).",
        paper='"a large variation across bias mechanisms"',
        quantity="The widest gap in points between two mechanisms in the disadvantaged group's "
        "gain from linear erasure (Bonferroni's interval)",
        measure=measures.widest_mechanism_gap,
        rule=positive(POINT),
    ),
}
CLAIMS = listing(_BY_ID)
