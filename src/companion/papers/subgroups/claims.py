"""The claims of "Subgroups Matter" on ERM and on the groupings (its Sections 5.1 and 5.2).

Each rule was fixed from the paper's wording before any of our results was looked at, unless its claim is
marked `late`. Where the paper gives only the largest effect that it saw, the rule asks for half of it.
"""

from functools import partial

from companion.papers.claims.claim import Claim, Elsewhere, listing
from companion.papers.claims.measures import Pick, contrast, count_below_zero, together
from companion.papers.claims.rules import above, at_least, below, between, equivalent, negative, positive
from companion.papers.subgroups import evidence
from companion.papers.subgroups.evidence import BOTH, against_mnist, cfair_against_domainind, gap, of_erm
from companion.theory.groupings import MODEL_BASED, NOISY_A, NOISY_AY

OTHERS = Elsewhere("others", "On the other three data sets", (evidence.OTHERS,), "paper's data")
STAND_INS = (
    Elsewhere("comments", "Stand-in, a sample of Civil Comments", (evidence.COMMENTS,)),
    Elsewhere("ham10000", "Stand-in, HAM10000", (evidence.LESIONS,)),
)
EVERYWHERE = (OTHERS, *STAND_INS)
WITH_S = ("S", "SY", "SY_8")
WITH_AY = ("AY", "AY_8", "YSA", "SC/no-SC")
_EACH = ("method", "grouping")
_MODELS = ("domainind", "cfair")
_NOT_A = [name for name in MODEL_BASED if name != "A"]


def on(*groupings: str, by: str | tuple[str, ...] = BOTH) -> Pick:
    """The runs on these groupings `by` some methods: gDRO and resampling, unless others are named."""
    return {"method": by, "grouping": groupings}


on_mnist = partial(Claim, studies=(evidence.MAIN,))
_erm = partial(on_mnist, section="5.1", chapter="erm_drop")
_groupings = partial(on_mnist, section="5.2", chapter="groupings")
_noise = partial(on_mnist, section="5.2", chapter="noise")
_granularity = partial(on_mnist, section="5.2", chapter="granularity", rule=equivalent())
_models = partial(Claim, section="5.2 and Appendix B", chapter="model_based", studies=(evidence.MODEL_BASED,))
_baseline = partial(_groupings, chapter="baseline", studies=(evidence.MAIN, evidence.CONSTANT_ERM))
_models_elsewhere = partial(_models, studies=(evidence.OTHERS_MODEL_BASED,))

_BY_ID = {
    "erm-auc-drop": _erm(
        claim="ERM loses 0.10 to 0.25 of AUC on the unbiased test set.",
        paper='"a decrease of 0.10 to 0.25 in AUC"',
        quantity="ERM's validation AUC less its test AUC",
        measure=of_erm(lambda runs: runs["val_auc"] - runs["test_auc"]),
        rule=between(0.1, 0.25),
    ).also(OTHERS),
    "erm-accuracy-drop": _erm(
        claim="ERM's accuracy falls sharply on the unbiased test set.",
        paper="0.943 to 0.698 (Table 2)",
        quantity="ERM's validation accuracy less its test accuracy",
        measure=of_erm(lambda runs: runs["val_accuracy"] - runs["test_accuracy"]),
        rule=above(0.1),
    ),
    "erm-disparity": _erm(
        claim="ERM's accuracy differs between the S groups, on validation and on test data.",
        paper="gaps of 0.052 and 0.194 (Table 2)",
        quantity="The lead in accuracy of the S group that is ahead on average, on each split",
        measure=together(
            {split: of_erm(partial(gap, split=split, attribute="S")) for split in ("val", "test")}
        ),
        rule=positive(),
    ),
    "erm-s-gap-larger": _erm(
        claim="The disparity is larger for S than for A, although A is the shortcut.",
        paper="0.194 against 0.008 (Table 2)",
        quantity="ERM's test gap for S less that for A, each signed as its mean over seeds",
        measure=of_erm(lambda runs: gap(runs, "test", "S") - gap(runs, "test", "A")),
        rule=positive(),
    ),
    "large-gain": _groupings(
        claim="A good grouping adds more than 0.10 of AUC.",
        paper='"more than 0.10"',
        quantity="Test AUC on YSA, the paper's best grouping, less ERM's, averaged over gDRO and resampling",
        measure=contrast(on("YSA")),
        rule=above(0.1),
    ),
    "ay-helps": _groupings(
        claim="Groupings built on A and Y beat ERM.",
        paper="+0.07 to +0.12 (authors' notebook)",
        quantity="Test AUC less ERM's, for gDRO and resampling on each of AY, AY_8, YSA and SC/no-SC",
        measure=contrast(on(*WITH_AY), each=_EACH),
        rule=positive(),
    ).also(*EVERYWHERE, paper='"better generalisation performance"'),
    "others-hurt": _groupings(
        claim="Groupings that ignore the pair of A and Y tend to do worse than ERM.",
        paper='"tend to result in worse performance"',
        quantity="Test AUC less ERM's, averaged over gDRO and resampling on S, SY, SY_8, Y, A and Random",
        measure=contrast(on(*WITH_S, "Y", "A", "Random")),
        rule=negative(),
    ).also(*EVERYWHERE),
    "large-loss": _groupings(
        claim="A poor grouping costs up to 0.04 of AUC.",
        paper='"reduce it by up to 0.04"',
        quantity="Test AUC on Random, the paper's worst grouping, less ERM's, averaged over "
        "gDRO and resampling",
        measure=contrast(on("Random")),
        rule=below(-0.02),
        late=True,
    ),
    "s-hurts": _groupings(
        claim="Mitigating on S, where the disparity shows, is worse than not mitigating.",
        paper="0.756 and 0.755 against 0.792 (authors' notebook)",
        quantity="Test AUC on S less ERM's, for each of gDRO and resampling, all on one schedule",
        measure=contrast(on("S"), each=["method"]),
        rule=negative(),
    ),
    "s-hurts-constant-erm": _baseline(
        claim="Mitigating on S is worse than an ERM whose learning rate never "
        "decays, as in the authors' code.",
        paper="0.756 and 0.755 against 0.792 (authors' notebook)",
        quantity="Test AUC on S less that of ERM at a constant rate, for each of gDRO and resampling",
        measure=contrast(on("S"), {"study": "constant"}, each=["method"]),
        rule=negative(),
    ),
    "large-gain-constant-erm": _baseline(
        claim="A good grouping adds more than 0.10 of AUC to an ERM whose learning rate never decays.",
        paper='"more than 0.10"',
        quantity="Test AUC on YSA less that of ERM at a constant rate, averaged over gDRO and resampling",
        measure=contrast(on("YSA"), {"study": "constant"}),
        rule=above(0.1),
        late=True,
    ),
    "s-hurts-often": _groupings(
        claim="S is harmful in most pairings of a data set with a method.",
        paper='"10 out of 16 experiments"',
        quantity="The number of the 16 pairings in which mean test AUC on S is below ERM's",
        measure=count_below_zero(contrast({"grouping": "S"}, each=["method"])),
        rule=at_least(10),
        studies=(evidence.MAIN, evidence.MODEL_BASED, evidence.OTHERS, evidence.OTHERS_MODEL_BASED),
    ),
    "random-hurts": _groupings(
        claim="Random groups generally do worse than ERM.",
        paper="0.748 and 0.759 against 0.792 (authors' notebook)",
        quantity="Test AUC on Random less ERM's, averaged over gDRO and resampling",
        measure=contrast(on("Random")),
        rule=negative(),
    ),
    "same-pattern": _groupings(
        claim="The groupings follow the same pattern on every data set.",
        paper='"similar patterns across groupings"',
        quantity="Pearson's r between the 15 groupings' AUCs on MNIST and on each other data set, by method",
        measure=against_mnist,
        rule=above(0),
        studies=(evidence.MAIN, evidence.OTHERS),
    ).also(*(each._replace(studies=(evidence.MAIN, *each.studies)) for each in STAND_INS)),
    "random-splits": _granularity(
        claim="Splitting each group in two at random changes nothing.",
        paper='"little difference"',
        quantity="Test AUC on AY_8 less AY, and on SY_8 less SY, for each of gDRO and resampling",
        measure=together({g: contrast(on(f"{g}_8"), on(g), matched=["method"]) for g in ("AY", "SY")}),
    ),
    "real-splits": _granularity(
        claim="Finer real groups change nothing in Civil Comments.",
        paper='"no significant difference"',
        quantity="Test AUC on the fine groups less the coarse, for AY and SY under each "
        "of gDRO and resampling",
        measure=together({g: contrast(on(f"{g}_granular"), on(g), matched=["method"]) for g in ("AY", "SY")}),
        studies=(evidence.GRANULAR,),
    ).also(STAND_INS[0]._replace(studies=(evidence.COMMENTS_GRANULAR,))),
    "little-noise": _noise(
        claim="Noise of up to 10% in the AY labels costs next to nothing.",
        paper='degrades when noise "exceeds 10%"',
        quantity="Mean test AUC at 1%, 5% and 10% noise less that on clean AY, for each "
        "of gDRO and resampling",
        measure=contrast(on(*NOISY_AY[:3]), on("AY"), matched=["method"]),
        rule=above(-0.01),
    ),
    "much-noise": _noise(
        claim="Noise above 10% lowers the AUC.",
        paper='degrades when noise "exceeds 10%"',
        quantity="Mean test AUC at 25% and 50% noise less that on clean AY, for each of gDRO and resampling",
        measure=contrast(on(*NOISY_AY[3:]), on("AY"), matched=["method"]),
        rule=negative(),
    ),
    "noise-beats-erm": _noise(
        claim="Even very noisy AY groups beat ERM.",
        paper='"still outperform the baseline"',
        quantity="Test AUC less ERM's, for gDRO and resampling at each of 25% and 50% noise",
        measure=contrast(on(*NOISY_AY[3:]), each=_EACH),
        rule=positive(),
    ).also(*EVERYWHERE),
    "models-gain-less": _models(
        claim="DomainInd and CFair gain less than gDRO and resampling.",
        paper='"less improvement"',
        quantity="Mean test AUC of DomainInd and CFair on A, less that of gDRO and resampling on AY",
        measure=contrast(on("A", by=_MODELS), on("AY")),
        rule=negative(),
        studies=(evidence.MAIN, evidence.MODEL_BASED),
    ),
    "models-s-hurts": _models(
        claim="S harms both DomainInd and CFair.",
        paper='"consistently harm performance"',
        quantity="Test AUC on S less ERM's, for each of DomainInd and CFair",
        measure=contrast({"grouping": "S"}, each=["method"]),
        rule=negative(),
    ).also(OTHERS._replace(studies=(evidence.OTHERS_MODEL_BASED,))),
    "cfair-s-loss": _models(
        claim="CFair on S loses a great deal on MNIST.",
        paper='"by up to 0.14"',
        quantity="CFair's test AUC on S less ERM's",
        measure=contrast(on("S", by="cfair")),
        rule=below(-0.07),
    ),
    "domainind-random-hurts": _models(
        claim="Random groups harm DomainInd too.",
        paper="0.702 against 0.792 (authors' notebook)",
        quantity="DomainInd's test AUC on Random less ERM's",
        measure=contrast(on("Random", by="domainind")),
        rule=negative(),
    ),
    "domainind-a-best": _models(
        claim="A is DomainInd's best grouping on MNIST.",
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
        claim="DomainInd on A beats ERM on the other three data sets.",
        paper='"increased by 0.07" on CheXpert',
        quantity="DomainInd's test AUC on A less ERM's, on each data set",
        measure=contrast(on("A", by="domainind")),
        rule=positive(),
    ),
    "domainind-noise": _models_elsewhere(
        claim="On those data sets, a little noise in A harms DomainInd.",
        paper='"sensitive to even low levels of noise"',
        quantity="DomainInd's mean test AUC at 1%, 5% and 10% noise less that on clean A, on each data set",
        measure=contrast(on(*NOISY_A[:3], by="domainind"), on("A", by="domainind"), matched=["method"]),
        rule=negative(),
    ),
    "cfair-noise": _models_elsewhere(
        claim="On those data sets, noise in A harms CFair less than DomainInd.",
        paper='"less degraded by noise"',
        quantity="CFair's mean change in test AUC from clean to noisy A, less DomainInd's, on each data set",
        measure=cfair_against_domainind,
        rule=positive(),
    ),
}
CLAIMS = listing(_BY_ID)
