"""The claims of "Subgroups Matter" on ERM and on the groupings (its Sections 5.1 and 5.2).

Each rule was fixed from the paper's wording before any of our results was looked at, unless its claim is
marked `late`. Where the paper gives only the largest effect that it saw, the rule asks for half of it.
A claim that the paper makes of MNIST alone, or of its largest effect, is judged on MNIST alone.
"""

from functools import partial

from companion.papers.claims.claim import Claim, Testbed, listing
from companion.papers.claims.measures import Pick, contrast, count_below_zero, together
from companion.papers.claims.rules import above, at_least, below, between, equivalent, negative, positive
from companion.papers.published import figure
from companion.papers.subgroups.evidence import (
    BOTH,
    CONTROL,
    FINETUNED,
    MNIST,
    against_mnist,
    cfair_against_domainind,
    gap,
    of_erm,
    others,
    stand_ins,
    testbed,
)
from companion.theory.groupings import MODEL_BASED, NOISY_A, NOISY_AY

FOUR = (MNIST, *stand_ins())
EVERYWHERE = (*FOUR, CONTROL, others())
WITH_S = ("S", "SY", "SY_8")
WITH_AY = ("AY", "AY_8", "YSA", "SC/no-SC")
_EACH = ("method", "grouping")
_MODEL_RUNS = "model-based"
_MODELS = ("domainind", "cfair")
_NOT_A = [name for name in MODEL_BASED if name != "A"]


def _table_2(column: str) -> str:
    return figure(f"table_2_{column}", dataset="MNIST")


def on(*groupings: str, by: str | tuple[str, ...] = BOTH) -> Pick:
    """The runs on these groupings `by` some methods: gDRO and resampling, unless others are named."""
    return {"method": by, "grouping": groupings}


def four(*kinds: str) -> tuple[Testbed, ...]:
    return testbed("mnist", *kinds), *stand_ins(*kinds)


on_mnist = partial(Claim, testbeds=(MNIST,))
_erm = partial(on_mnist, section="5.1", chapter="erm_drop")
_groupings = partial(on_mnist, section="5.2", chapter="groupings")
_noise = partial(on_mnist, section="5.2", chapter="noise", testbeds=FOUR)
_granularity = partial(on_mnist, section="5.2", chapter="granularity", rule=equivalent())
_models = partial(
    Claim, section="5.2 and Appendix B", chapter="model_based", testbeds=(testbed("mnist", _MODEL_RUNS),)
)
_models_elsewhere = partial(_models, testbeds=(others(_MODEL_RUNS), *stand_ins(_MODEL_RUNS)))
#: On frozen features CFair has a hidden layer, and so has the ERM that it is compared with.
_like_erm = partial(contrast, alike=["hidden"])
_baseline = partial(Claim, chapter="baseline", testbeds=(testbed("mnist", "main", "constant"),))

_BY_ID = {
    "erm-auc-drop": _erm(
        claim="A model trained with a shortcut, and no mitigation (ERM), scores 0.10 to 0.25 less AUC on "
        "unbiased test rows than on biased validation rows.",
        paper='"a decrease of 0.10 to 0.25 in AUC"',
        quantity="ERM's validation AUC less its test AUC",
        measure=of_erm(lambda runs: runs["val_auc"] - runs["test_auc"]),
        rule=between(0.1, 0.25),
        testbeds=(*FOUR, FINETUNED, others()),
    ),
    "erm-accuracy-drop": _erm(
        claim="ERM's accuracy falls sharply on test rows where the shortcut no longer works.",
        paper=f"{_table_2('val_accuracy')} to {_table_2('test_accuracy')} (Table 2)",
        quantity="ERM's validation accuracy less its test accuracy",
        measure=of_erm(lambda runs: runs["val_accuracy"] - runs["test_accuracy"]),
        rule=above(0.1),
    ),
    "erm-disparity": _erm(
        claim="ERM's accuracy differs between the groups of a second attribute, S, on validation and on "
        "test rows.",
        paper=f"gaps of {_table_2('val_gap_S')} and {_table_2('test_gap_S')} (Table 2)",
        quantity="The lead in accuracy of the S group that is ahead on average, on each split",
        measure=together(
            {
                name: of_erm(partial(gap, split=split, attribute="S"))
                for split, name in (("val", "validation"), ("test", "test"))
            }
        ),
        rule=positive(),
        testbeds=(MNIST, testbed("ruler")),  # the paper finds it on MNIST and CheXpert
    ),
    "erm-s-gap-larger": _erm(
        claim="On MNIST, ERM's disparity is larger for the second attribute S than for the shortcut A "
        "itself.",
        paper=f"{_table_2('test_gap_S')} against {_table_2('test_gap_A')} (Table 2)",
        quantity="ERM's test gap for S less that for A, each signed as its mean over seeds",
        measure=of_erm(lambda runs: gap(runs, "test", "S") - gap(runs, "test", "A")),
        rule=positive(),
    ),
    "large-gain": _groupings(
        claim="A good grouping can add more than 0.10 of AUC.",
        paper='"more than 0.10"',
        quantity="Test AUC on YSA, the paper's best grouping, less ERM's, averaged over gDRO and resampling",
        measure=contrast(on("YSA")),
        rule=above(0.1),
    ),
    "ay-helps": _groupings(
        claim="Balancing groups made of the shortcut and the label (A and Y) beats plain training (ERM).",
        paper='"better generalisation performance"',
        quantity="Test AUC less ERM's, for gDRO and resampling on each of AY, AY_8, YSA and SC/no-SC "
        "(fine-tuned: resampling on AY and YSA)",
        measure=contrast(on(*WITH_AY), each=_EACH),
        rule=positive(),
        testbeds=(*FOUR, FINETUNED, CONTROL, others()),
    ),
    "others-hurt": _groupings(
        claim="Balancing groups that do not cross the shortcut with the label tends to do worse than plain "
        "training.",
        paper='"tend to result in worse performance"',
        quantity="Test AUC less ERM's, averaged over gDRO and resampling on S, SY, SY_8, Y, A and Random",
        measure=contrast(on(*WITH_S, "Y", "A", "Random")),
        rule=negative(),
        testbeds=EVERYWHERE,
    ),
    "large-loss": _groupings(
        claim="Random groups cost as much as 0.04 of AUC.",
        paper='"reduce it by up to 0.04"',
        quantity="Test AUC on Random, the paper's worst grouping, less ERM's, averaged over "
        "gDRO and resampling",
        measure=contrast(on("Random")),
        rule=below(-0.02),
        late=True,
    ),
    "s-hurts": _groupings(
        claim="Mitigating on the attribute where the disparity shows (S), and not on its cause, is worse "
        "than doing nothing.",
        paper='"detrimental to generalisation performance"',
        quantity="Test AUC on S less ERM's, for each of gDRO and resampling (fine-tuned: resampling)",
        measure=contrast(on("S"), each=["method"]),
        rule=negative(),
        testbeds=(*FOUR, FINETUNED),
    ),
    "s-hurts-often": _groupings(
        claim="Mitigating on S lowers AUC in most pairings of a data set with a method.",
        paper='"10 out of 16 experiments"',
        quantity="The number of the 16 pairings in which mean test AUC on S is below ERM's",
        measure=count_below_zero(contrast({"grouping": "S"}, each=["method"])),
        rule=at_least(10),
        testbeds=(
            others().using(
                *testbed("mnist", "main", _MODEL_RUNS).studies,
                *others().studies,
                *others(_MODEL_RUNS).studies,
            ),
        ),
    ),
    "random-hurts": _groupings(
        claim="Balancing random groups generally does worse than plain training.",
        paper='"generally worsens performance relative to ERM"',
        quantity="Test AUC on Random less ERM's, averaged over gDRO and resampling",
        measure=contrast(on("Random")),
        rule=negative(),
        testbeds=FOUR,
    ),
    "same-pattern": _groupings(
        claim="The groupings that help on MNIST are those that help on other data.",
        paper='"similar patterns across groupings"',
        quantity="Pearson's r between the 15 groupings' AUCs on MNIST and on each other data set, by method",
        measure=against_mnist,
        rule=above(0),
        testbeds=tuple(
            each.using(*MNIST.studies, *each.studies) for each in (others(), *stand_ins(), CONTROL)
        ),
    ),
    "random-splits": _granularity(
        claim="Splitting each group in two at random leaves the AUC as it was.",
        paper='"little difference"',
        quantity="Test AUC on AY_8 less AY, and on SY_8 less SY, for each of gDRO and resampling",
        measure=together({g: contrast(on(f"{g}_8"), on(g), matched=["method"]) for g in ("AY", "SY")}),
        testbeds=FOUR,
    ),
    "real-splits": _granularity(
        claim="Finer real groups leave the AUC on Civil Comments as it was.",
        paper='"no significant difference"',
        quantity="Test AUC on the fine groups less the coarse, for AY and SY under each "
        "of gDRO and resampling",
        measure=together({g: contrast(on(f"{g}_granular"), on(g), matched=["method"]) for g in ("AY", "SY")}),
        testbeds=(others("granular", ("civil_comments",)), testbed("comments", "granular")),
    ),
    "little-noise": _noise(
        claim="Noise in up to 10% of the AY group labels costs next to no AUC.",
        paper='degrades when noise "exceeds 10%"',
        quantity="Mean test AUC at 1%, 5% and 10% noise less that on clean AY, for each "
        "of gDRO and resampling",
        measure=contrast(on(*NOISY_AY[:3]), on("AY"), matched=["method"]),
        rule=above(-0.01),
    ),
    "much-noise": _noise(
        claim="Noise in more than 10% of the AY group labels lowers the AUC.",
        paper='degrades when noise "exceeds 10%"',
        quantity="Mean test AUC at 25% and 50% noise less that on clean AY, for each of gDRO and resampling",
        measure=contrast(on(*NOISY_AY[3:]), on("AY"), matched=["method"]),
        rule=negative(),
    ),
    "noise-beats-erm": _noise(
        claim="Groups of shortcut and label still beat plain training when up to half of their labels are "
        "redrawn at random.",
        paper='"still outperform the baseline"',
        quantity="Test AUC less ERM's, for gDRO and resampling at each of 25% and 50% noise",
        measure=contrast(on(*NOISY_AY[3:]), each=_EACH),
        rule=positive(),
        testbeds=EVERYWHERE,
    ),
    "models-gain-less": _models(
        claim="Averaged together, DomainInd and CFair gain less than gDRO and resampling.",
        paper='"less improvement"',
        quantity="Mean test AUC of DomainInd and CFair on A, less that of gDRO and resampling on AY",
        measure=contrast(on("A", by=_MODELS), on("AY")),
        rule=negative(),
        testbeds=four("main", _MODEL_RUNS),
    ),
    "models-s-hurts": _models(
        claim="Grouping by S harms both DomainInd and CFair.",
        paper='"consistently harm performance"',
        quantity="Test AUC on S less ERM's, for each of DomainInd and CFair",
        measure=_like_erm({"grouping": "S"}, each=["method"]),
        rule=negative(),
        testbeds=(*four(_MODEL_RUNS), others(_MODEL_RUNS)),
    ),
    "cfair-s-loss": _models(
        claim="CFair on S loses a great deal on MNIST.",
        paper='"by up to 0.14"',
        quantity="CFair's test AUC on S less ERM's",
        measure=contrast(on("S", by="cfair")),
        rule=below(-0.07),
    ),
    "domainind-random-hurts": _models(
        claim="Random groups harm DomainInd.",
        paper='"generally worsens performance relative to ERM"',
        quantity="DomainInd's test AUC on Random less ERM's",
        measure=_like_erm(on("Random", by="domainind")),
        rule=negative(),
        testbeds=four(_MODEL_RUNS),
    ),
    "domainind-a-best": _models(
        claim="On MNIST, DomainInd does best when grouped by the shortcut A.",
        paper='"higher than for any other grouping"',
        quantity="DomainInd's test AUC on each of its other 11 groupings less that on A",
        measure=contrast(on(*_NOT_A, by="domainind"), on("A", by="domainind"), each=["grouping"]),
        rule=negative(),
    ),
    "models-ineffective": _models(
        claim="On MNIST neither DomainInd nor CFair improves on ERM, with clean or noisy A.",
        paper='"both methods are ineffective"',
        quantity="Test AUC less ERM's, for each method on A and at each level of noise",
        measure=contrast({"grouping": ["A", *NOISY_A]}, each=_EACH),
        rule=below(0.01),
    ),
    "domainind-a-helps": _models_elsewhere(
        claim="On real data, DomainInd beats ERM when grouped by the shortcut A.",
        paper='"increased by 0.07" on CheXpert',
        quantity="DomainInd's test AUC on A less ERM's, on each data set",
        measure=_like_erm(on("A", by="domainind")),
        rule=positive(),
    ),
    "domainind-noise": _models_elsewhere(
        claim="On real data, a little noise in the labels of A harms DomainInd.",
        paper='"sensitive to even low levels of noise"',
        quantity="DomainInd's mean test AUC at 1%, 5% and 10% noise less that on clean A, on each data set",
        measure=contrast(on(*NOISY_A[:3], by="domainind"), on("A", by="domainind"), matched=["method"]),
        rule=negative(),
    ),
    "cfair-noise": _models_elsewhere(
        claim="On real data, noise in the labels of A harms CFair less than DomainInd.",
        paper='"less degraded by noise"',
        quantity="CFair's mean change in test AUC from clean to noisy A, less DomainInd's, on each data set",
        measure=cfair_against_domainind,
        rule=positive(),
    ),
}
CLAIMS = listing(_BY_ID)

#: The paper does not say which schedule its baseline had, so these are hypotheses of ours.
OURS = listing(
    {
        "s-hurts-constant-erm": _baseline(
            claim="Mitigating on S is worse than an ERM whose learning rate never "
            "decays, as in the authors' code.",
            quantity="Test AUC on S less that of ERM at a constant rate, for each of gDRO and resampling",
            measure=contrast(on("S"), {"study": "constant"}, each=["method"]),
            rule=negative(),
        ),
        "large-gain-constant-erm": _baseline(
            claim="A good grouping can add more than 0.10 of AUC to an ERM whose learning rate never decays.",
            quantity="Test AUC on YSA less that of ERM at a constant rate, averaged over gDRO and resampling",
            measure=contrast(on("YSA"), {"study": "constant"}),
            rule=above(0.1),
            late=True,
        ),
    }
)
