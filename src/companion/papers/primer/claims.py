"""The claims of the primer.

Each rule was fixed from the paper's wording before any of our runs was looked at. One point of accuracy is
the smallest effect that counts, as 0.01 of AUC is for the first paper.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from companion.papers.claims.claim import Claim, Testbed, listing
from companion.papers.claims.evidence import Evidence
from companion.papers.claims.measures import exact
from companion.papers.claims.rules import above, at_least, between, negative, none, positive, significant
from companion.papers.expansion import Study, repeated
from companion.papers.primer import measures, studies
from companion.papers.primer.statistics import GROUPS
from companion.papers.primer.theory import counterexamples, pairings, primer_models

_POINT = 1.0
_GROUP_0, _GROUP_1 = GROUPS[:1], GROUPS[1:]
#: The rows of the primer's Table 1.
_TABLE_1 = (
    *((name, attribute) for name in ("papila", "ham10000") for attribute in ("sex", "age")),
    ("fitzpatrick17k", "skin"),
    *((name, each) for name in ("chexpert_demographics", "mimic_cxr") for each in ("age", "race", "sex")),
)


class _Experiment(NamedTuple):
    """One of the primer's experiments: on its own pairs, on the dial, and on our pairs."""

    paper: Evidence
    dial: Evidence
    pairs: Evidence


def _on(study: Study, pairs: Sequence[tuple[str, str]], **fixed: Any) -> Study:
    return repeated(study, [{"dataset": name, "attribute": each} for name, each in pairs], **fixed)


def _experiment(study: Study, seeds: int) -> _Experiment:
    evidence, dials = partial(Evidence, study.__name__), [{"dial": dial} for dial in studies.DIAL]
    return _Experiment(
        evidence("The primer's 11 pairs, fine-tuned", _on(study, _TABLE_1, seeds=seeds, mode="finetune")),
        evidence("Tinted digits with a separability dial", repeated(study, dials)),
        evidence("HAM10000 and an NIH sample, frozen features", _on(study, studies.PAIRS)),
    )


_SEPARABILITY = _experiment(studies.separability, 10)
_CROPS = Evidence(
    "separability",
    "HAM10000, fine-tuned on small crops",
    _on(studies.finetuned_separability, studies.PAIRS[:2]),
)
_PAPER = Testbed("paper", "The primer's 11 pairs", (_SEPARABILITY.paper,), "paper's data")
_SMALL_CROPS = Testbed("small-crops", "HAM10000 on small crops", (_CROPS,), paper="0.723 and 0.803")
_PAIRS = Testbed("pairs", "Our own pairs", (_SEPARABILITY.pairs,))


def _with_stand_ins(experiment: _Experiment, *, one_family: bool = False, **fields: Any) -> Claim:
    """A claim on the primer's pairs, the dial and our pairs. Holm's correction takes ours as `one_family`."""
    dial = Testbed("dial", "The dial on tinted digits", (experiment.dial,))
    pairs = _PAIRS.using(experiment.pairs, _SEPARABILITY.pairs)
    both = Testbed("dial-and-pairs", "The dial and our own pairs", dial.studies + pairs.studies)
    paper = _PAPER.using(experiment.paper, _SEPARABILITY.paper)
    return Claim(testbeds=(paper, both) if one_family else (paper, dial, pairs), **fields)


_futility = partial(Claim, section="4", chapter="futility", rule=none())
_separability = partial(Claim, section="3", chapter="separability", testbeds=(_PAPER, _PAIRS))
_underdiagnosis = partial(
    _with_stand_ins,
    _experiment(studies.underdiagnosis, 10),
    section="3",
    chapter="underdiagnosis",
    prepare=measures.placed_changes,
)
_underdiagnosis_tests = partial(_underdiagnosis, one_family=True, prepare=measures.placed_tests)
_fair = partial(
    _with_stand_ins,
    _experiment(studies.fair_representations, 3),
    section="4",
    chapter="fair_representations",
    prepare=measures.placed_gains,
)

_BY_ID = {
    "three-mechanisms": Claim(
        section="2",
        chapter="mechanisms",
        claim="Each of the three mechanisms makes the data biased, and the graph with none does not.",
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
        claim="The four lemmas hold on the graphs of Figure 1.",
        paper="Lemmas 4.2, 4.3, 4.6 and 4.7",
        quantity="The number of failures among the four lemmas, on a model of each graph",
        measure=exact(partial(measures.broken, "Lemma", primer_models)),
    ),
    "lemmas-in-general": _futility(
        claim="The lemmas hold whatever functions the causal model has.",
        paper='"Nor do we make assumptions about the functional mechanisms"',
        quantity="The number of failures among the four lemmas, on two models built to be awkward",
        measure=exact(partial(measures.broken, "Lemma", counterexamples)),
    ),
    "futility": _futility(
        claim="With no shift, no fair representation is both effective and harmless.",
        paper="Proposition 4.8",
        quantity="The number of those six models on which one is both, if ERM keeps only its score",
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
        claim="Each attribute is as separable as Table 1 says.",
        paper="0.642 to 0.986",
        quantity="Our test AUC less the published one, for each pair",
        measure=measures.from_table_1,
        rule=between(-0.05, 0.05),
        testbeds=(_PAPER, _SMALL_CROPS),
    ),
    "xrays-separable": _separability(
        claim="Chest X-rays give every attribute away.",
        paper="above 0.9 AUC",
        quantity="Test AUC for each of age, sex and race that a set of chest X-rays records",
        measure=measures.mean_auc(lambda runs: measures.is_xray(runs) & (runs["attribute"] != "view")),
        rule=above(0.9),
    ),
    "age-separable": _separability(
        claim="Age is well predicted from every kind of image.",
        paper="0.803 to 0.930",
        quantity="Test AUC for age on each data set, against the primer's lowest less 0.05",
        measure=measures.mean_auc(lambda runs: runs["attribute"] == "age"),
        rule=above(0.753),
    ),
    "separability-varies": _separability(
        claim="Separability varies substantially between kinds of image.",
        paper="for sex, 0.980 and 0.986 against 0.642 and 0.723",
        quantity="Mean test AUC for sex on chest X-rays, less that on the other images",
        measure=measures.sex_by_modality,
        rule=above(0.1),
    ),
    "low-not-significant": _underdiagnosis_tests(
        claim="Underdiagnosis causes no significant loss where separability is under 0.9.",
        paper='"no statistically significant performance degradation"',
        quantity="The share of those pairs' tests that are significant (one-sided "
        "Mann-Whitney, Holm by group)",
        measure=measures.significant_share(high=False),
        rule=none(),
    ),
    "low-recovers": _underdiagnosis(
        claim="There, both groups keep their accuracy.",
        paper='"mostly recover from label bias"',
        quantity="Each group's mean change in points of accuracy, over the pairs with separability under 0.9",
        measure=measures.mean_change(high=False),
        rule=above(-_POINT),
    ),
    "high-significant": _underdiagnosis_tests(
        claim="Where separability is high, Group 1 usually loses significantly.",
        paper="5 of 6 pairs (Figure 2)",
        quantity="The share of the pairs with separability of 0.9 or more in which "
        "Group 1's test is significant",
        measure=measures.significant_share(high=True, groups=_GROUP_1),
        rule=above(0.5),
    ),
    "loss-grows": _underdiagnosis(
        claim="Group 1 loses more as separability rises.",
        paper='"degrades more for the underdiagnosed group"',
        quantity="Kendall's τ between the pairs' separability and Group 1's mean change in accuracy",
        measure=measures.trend_of_group_1,
        rule=significant("negative"),
    ),
    "group-0-spared": _underdiagnosis(
        claim="Where separability is high, the loss falls on Group 1 more than on Group 0.",
        paper='Group 0 "remains somewhat unharmed"',
        quantity="Group 1's mean loss less Group 0's in points, over the pairs with "
        "separability of 0.9 or more",
        measure=measures.extra_loss_of_group_1,
        rule=positive(_POINT),
    ),
    "frl-and-separability": _fair(
        claim="Fair representations gain more over ERM as separability rises (Hypothesis 4.10).",
        paper='"a statistically significant monotonic association"',
        quantity="Kendall's τ between the pairs' separability and Group 1's mean gain over the mechanisms",
        measure=measures.trend_of_group_1,
        rule=significant("positive"),
    ),
    "frl-helps-high": _fair(
        claim="Where separability is high, they help Group 1.",
        paper='"improves performance relative to ERM"',
        quantity="Group 1's mean gain in points over ERM, over the pairs with separability of 0.9 or more",
        measure=measures.mean_change(high=True, groups=_GROUP_1),
        rule=positive(_POINT),
    ),
    "frl-spares-group-0": _fair(
        claim="Where separability is high, they cost Group 0 nothing.",
        paper='"maintaining performance"',
        quantity="Group 0's mean gain in points over ERM, over the pairs with separability of 0.9 or more",
        measure=measures.mean_change(high=True, groups=_GROUP_0),
        rule=above(-_POINT),
    ),
    "frl-harms-low": _fair(
        claim="Where separability is low, they harm both groups.",
        paper='"substantially worsens performance for both groups"',
        quantity="Each group's mean gain in points over ERM, over the pairs with separability under 0.9",
        measure=measures.mean_change(high=False),
        rule=negative(_POINT),
    ),
    "frl-and-mechanism": _fair(
        claim="Their gain depends on the mechanism of the bias (Hypothesis 4.9).",
        paper='"a large variation across bias mechanisms"',
        quantity="The widest gap in points between two mechanisms in Group 1's mean "
        "gain (Bonferroni's interval)",
        measure=measures.widest_mechanism_gap,
        rule=positive(_POINT),
    ),
}
CLAIMS = listing(_BY_ID)
