"""The claims of "Subgroups Matter" on the divergence, on disparities and on other settings (5.3 to 5.5).

Each rule was fixed from the paper's wording before any of our results was looked at.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from companion.papers.claims.claim import Claim, listing
from companion.papers.claims.measures import contrast, exact
from companion.papers.claims.rules import above, at_least, below, equivalent, negative, positive
from companion.papers.published import figure, published
from companion.papers.subgroups.claims import EVERYWHERE, FOUR, WITH_AY, WITH_S, on, on_mnist
from companion.papers.subgroups.evidence import (
    BOTH,
    FINETUNED,
    HAS_S_GAP,
    fairness_against_auc,
    jtt_as_selected,
    kl_against_auc,
    others,
    stand_ins,
    testbed,
)
from companion.theory.cells import CELLS, biased
from companion.theory.divergence import kl, reweight
from companion.theory.groupings import REWEIGHTING, grouping
from companion.theory.information import ZERO, information

#: Quoted from the paper.
APPENDIX_E3 = (0.136, 0.05, 0.114, 0.2, 0.05, 0.136, 0.2, 0.114)


def _matching(ours: ArrayLike, printed: ArrayLike) -> int:
    """How many of our values round to the three decimals that are printed.

    >>> _matching([0.1134, 0.1136], [0.113, 0.113])
    1
    """
    return int(np.isclose(np.round(np.asarray(ours), 3), printed, rtol=0, atol=1e-9).sum())


def _balanced_on_ay() -> np.ndarray:
    return reweight(biased(), grouping("AY").membership(biased()))


def _printed_table_3() -> pd.Series:
    """The authors' notebook to three decimals, but for the one value that the paper prints otherwise."""
    rows = pd.concat(map(published, ["kl_unbiased_to_weighted_nats", "table_3_kl"]))
    return rows.groupby(["method", "grouping"])["estimate"].last().round(3)


def _auc(method: str, name: str = "none") -> str:
    return figure("test_auc", dataset="MNIST", method=method, grouping=name)


def _table_4(column: str, wording: str, *names: str) -> str:
    figures = (figure(f"table_4_{column}", grouping=name) for name in names)
    return f"{wording.format(*figures)} (Table 4, over its data sets)"


def _table_3(method: str, title: str) -> Claim:
    return _exact(
        claim=f"The paper's Table 3 gives the least divergence that {title} can reach.",
        paper="the 15 values of Table 3",
        quantity="The number of the 15 values that ours round to, in the direction of the authors' code",
        measure=exact(
            lambda: _matching(_our_table_3()[method], _printed_table_3()[method][list(REWEIGHTING)])
        ),
        rule=at_least(15),
    )


_our_table_3 = cache(kl)
_divergence = partial(on_mnist, section="5.3", chapter="divergence")
_exact = partial(Claim, section="5.3", chapter="divergence")
_disparities = partial(on_mnist, section="5.4", chapter="disparities", testbeds=FOUR)
_jtt = partial(Claim, section="5.5 and Appendix C", chapter="jtt")
_ablations = partial(Claim, section="5.5 and Appendix G", chapter="ablations")

_BY_ID = {
    "table-3-resampling": _table_3("resampling", "resampling"),
    "table-3-gdro": _table_3("gdro", "gDRO"),
    "ay-distribution": _exact(
        section="Appendix E.3",
        claim="Equal weights on AY give the eight probabilities that the paper's appendix prints.",
        paper=", ".join(f"{share:.3f}" for share in APPENDIX_E3),
        quantity="The number of the eight that ours round to",
        measure=exact(lambda: _matching(_balanced_on_ay(), APPENDIX_E3)),
        rule=at_least(8),
    ),
    "ay-links-s-and-y": _exact(
        claim="Balancing the AY groups makes the second attribute S depend on the label.",
        paper='"an unwanted correlation between S and Y"',
        quantity="1 if S and Y share any information after the reweighting, and otherwise 0",
        measure=exact(lambda: information(CELLS.assign(p=_balanced_on_ay()), ["S"], ["y"]) > ZERO),
        rule=at_least(1),
    ),
    "kl-predicts-auc": _divergence(
        claim="The closer a grouping can bring training to the unbiased distribution (by KL divergence), "
        "the higher its AUC.",
        paper='a correlation "between 0.73 and 0.97"',
        quantity="Pearson's r over the 15 groupings, with Fisher's interval, for each of gDRO and resampling",
        measure=kl_against_auc,
        rule=below(-0.73),
        testbeds=EVERYWHERE,
    ),
    "ysa-best": _divergence(
        claim="On MNIST the best grouping is YSA, which crosses the label with both attributes.",
        paper=f"{_auc('gdro', 'YSA')} and {_auc('resampling', 'YSA')} (authors' notebook)",
        quantity="Test AUC on each other grouping less that on YSA, averaged over gDRO and resampling",
        measure=contrast(on(*(name for name in REWEIGHTING if name != "YSA")), on("YSA"), each=["grouping"]),
        rule=negative(),
    ),
    "gdro-like-resampling": _divergence(
        claim="gDRO and resampling give much the same results.",
        paper='"the similarity between results"',
        quantity="gDRO's test AUC less resampling's, averaged over the 15 groupings",
        measure=contrast({"method": "gdro"}, {"method": "resampling"}),
        rule=equivalent(),
        testbeds=FOUR,
    ),
    "low-training-error": _divergence(
        claim="Every method and grouping reaches about the same training error as ERM.",
        paper='"a similarly low train error"',
        quantity="Training error less ERM's, for each method and grouping",
        measure=contrast({"method": BOTH}, metric="train_error", each=["method", "grouping"]),
        rule=equivalent(),
        testbeds=(testbed("mnist", "first seeds"), *stand_ins()),  # the other seeds lack this column
    ),
    "ay-lifts-worst-s": _disparities(
        claim="The worse-off S group gains more from mitigating on the shortcut and label (AY) than from "
        "mitigating on S itself.",
        paper=_table_4("worst_S", "{} against {} to {}", "AY", "S", "SY_8"),
        quantity="Worst test accuracy over S on each of S, SY and SY_8, less that on AY, for each method "
        "(fine-tuned: resampling on S)",
        measure=contrast(on(*WITH_S), on("AY"), metric="test_worst_S", each=["grouping"], matched=["method"]),
        rule=negative(),
        testbeds=(*FOUR, FINETUNED, others()),
    ),
    "ay-narrows-s-gap": _disparities(
        claim="The gap between the S groups is smaller after mitigating on AY than on S.",
        paper=_table_4("gap_S", "{} against {} to {}", "AY", "S", "SY"),
        quantity="The test gap over S on each of S, SY and SY_8, less that on AY, for each method",
        measure=contrast(on(*WITH_S), on("AY"), metric="test_gap_S", each=["grouping"], matched=["method"]),
        rule=positive(),
        checks=(HAS_S_GAP,),
    ),
    "large-fairness-gain": _disparities(
        claim="Mitigating on AY in place of S can lift the worse-off S group by a great deal.",
        paper='"up to 0.21 higher"',
        quantity="gDRO's worst test accuracy over S on AY less that on S, the paper's largest such gain",
        measure=contrast(on("AY", by="gdro"), on("S", by="gdro"), metric="test_worst_S"),
        rule=above(0.105),
        testbeds=FOUR[:1],
    ),
    "s-lowers-fairness": _disparities(
        claim="Most groupings with S in them leave the worse S group worse off than ERM does.",
        paper=_table_4("worst_S", "{} to {} against {}", "S", "SY_8", "none"),
        quantity="Worst test accuracy over S less ERM's, averaged over gDRO and resampling on S, SY and SY_8",
        measure=contrast(on(*WITH_S), metric="test_worst_S"),
        rule=negative(),
    ),
    "fairness-follows-auc": _disparities(
        claim="Groupings that raise the AUC also lift the worse S group.",
        paper='"largely align"',
        quantity="Pearson's r between test AUC and worst accuracy over S, across the groupings, by method",
        measure=fairness_against_auc,
        rule=above(0),
    ),
    "jtt-selection": _jtt(
        claim="JTT does better when groups of shortcut and label select its model than when other groups do.",
        paper=f"{_auc('jtt', 'AY_8')} to {_auc('jtt', 'SC/no-SC')} against {_auc('jtt', 'S')} (Table 8)",
        quantity="Mean test AUC when AY, AY_8, YSA or SC/no-SC selects, less that when "
        "A, Y, S, SY or SY_8 does (on stand-ins: AY or YSA, against S or SY)",
        measure=contrast({"grouping": WITH_AY}, {"grouping": ("A", "Y", *WITH_S)}),
        prepare=jtt_as_selected,
        rule=positive(),
        testbeds=(testbed("mnist", "jtt"), *stand_ins("jtt by groups")),
    ),
    "jtt-on-par": _jtt(
        claim="With a good grouping to select it, JTT keeps up with the other methods.",
        paper='"mostly on par"',
        quantity="JTT's test AUC when AY selects, less the mean of gDRO and resampling on AY",
        measure=contrast(on("AY", by="jtt"), on("AY")),
        prepare=jtt_as_selected,
        rule=above(-0.01),
        testbeds=(testbed("mnist", "jtt", "main"), *stand_ins("jtt by groups", "main")),
    ),
    "jtt-without-groups": _jtt(
        claim="On MNIST, JTT beats ERM with no group labels at all.",
        paper=f"{_auc('jtt')} against {_auc('erm')} (Table 8)",
        quantity="JTT's test AUC when overall validation accuracy selects, less ERM's",
        measure=contrast(on("none", by="jtt")),
        rule=positive(),
        testbeds=(testbed("mnist", "jtt"),),
    ),
    "jtt-needs-groups": _jtt(
        claim="On real data, JTT without group labels does not beat ERM.",
        paper='"does not improve over ERM"',
        quantity="JTT's test AUC when overall validation accuracy selects, less ERM's, on each data set",
        measure=contrast(on("none", by="jtt")),
        rule=below(0.01),
        testbeds=(others("jtt"), *stand_ins("jtt")),
    ),
    "weaker-higher": _ablations(
        claim="On MNIST, a weaker shortcut raises every method's AUC.",
        paper='"all results are higher overall"',
        quantity="Test AUC under the weaker correlation less the stronger, by method, "
        "averaged over groupings",
        measure=contrast({"study": "weaker"}, {"study": "main"}, matched=["method"]),
        rule=positive(),
        testbeds=(testbed("mnist", "weaker", "main"),),
    ),
    "weaker-kl": _ablations(
        claim="On MNIST, a grouping's divergence still predicts its AUC under a weaker shortcut.",
        paper='"a significant correlation"',
        quantity="Pearson's r over the 15 groupings, with Fisher's interval, for each of gDRO and resampling",
        measure=kl_against_auc,
        rule=below(0),
        testbeds=(testbed("mnist", "weaker"),),
    ),
    "full-size": _ablations(
        claim="AY and YSA beat S on all of MNIST, as on a small part of it.",
        paper='"largely similar trends"',
        quantity="Test AUC on each of AY and YSA less that on S, for each of gDRO and "
        "resampling, at full size",
        measure=contrast(on("AY", "YSA"), on("S"), each=["grouping"], matched=["method"]),
        rule=positive(),
        testbeds=(testbed("mnist", "full size"),),
    ),
}
CLAIMS = listing(_BY_ID)
