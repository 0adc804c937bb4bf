"""Our studies of newer methods, and of other biases. Their defaults are the runs that are recorded.

On digits they follow the largest quick plan, and elsewhere they train 5 seeds. Other keywords go to `plan`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from companion.datasets.catalogue import dataset as catalogued
from companion.datasets.designs import Biased, Shortcut
from companion.datasets.mechanisms import Mechanism
from companion.papers.expansion import Study, repeated
from companion.studies import quick_plan
from companion.studies.planning import plan
from companion.studies.spec import RunSpec
from companion.theory.cells import PAPER_RATES
from companion.theory.groupings import REWEIGHTING, GroupingLike

RULER = "ham10000_ruler"
DATASETS = (quick_plan.DATASET, RULER, "celeba_sample", "civil_comments_sample")
OLDER, NEWER = ("gdro", "resampling"), ("subg", "dfr", "logit_adjustment")
#: The groupings that stand for all fifteen, where those would cost too much.
FEW = ("A", "Y", "S", "AY", "YSA")
#: The most group labels that fit in every data set's validation rows.
MOST_IN_VALIDATION = 240
#: The share of its rows at risk that each bias strikes.
STRENGTHS: dict[Mechanism, float] = {"annotation": 0.5, "presentation": 0.9, "underrepresentation": 0.95}
_NO_SHORTCUT = (0.5, 0.5)


def _planned(dataset: str, design: type[Shortcut], fields: Mapping[str, Any], **given: Any) -> list[RunSpec]:
    settings = {name: value for name, value in given.items() if value is not None}
    if catalogued(dataset).modality == "digits":
        asked = {name: settings[name] for name in (*quick_plan.SCALE, "mode") if name in settings}
        settings = quick_plan.settings(lambda *_, **__: [], asked, {}) | settings
    size = settings.pop("size", None)
    settings.setdefault("seeds", 5)
    return plan(dataset, design=design(size=size, **fields), **settings)


def _shortcut(dataset: str, *, aligned: Sequence[float] = PAPER_RATES, **settings: Any) -> list[RunSpec]:
    return _planned(dataset, Shortcut, {"aligned": aligned}, **settings)


def newer(dataset: str, *, groupings: Sequence[GroupingLike] | None = None, **settings: Any) -> list[RunSpec]:
    """ERM, and two older and three newer methods on the fifteen groupings, or on digits on S and AY."""
    usual = ["S", "AY"] if catalogued(dataset).modality == "digits" else REWEIGHTING
    settings.setdefault("methods", ["erm", *OLDER, *NEWER])
    return _shortcut(dataset, groupings=groupings or usual, **settings)


def crossed(dataset: str, **settings: Any) -> list[RunSpec]:
    """Training on no groups, on S and on AY, each with selection on each."""
    settings |= {"methods": ["erm", *OLDER], "groupings": ["S", "AY"], "keep": "best"}
    return [spec for name in ("none", "S", "AY") for spec in _shortcut(dataset, selection=name, **settings)]


def few_labels(
    dataset: str,
    *,
    counts: Sequence[int] = (60, 240, 960),
    **settings: Any,
) -> list[RunSpec]:
    """Four ways to spend each of `counts` labels of A.

    They go to resampling, to ERM's selection, to DFR, or half to resampling and half to its selection.
    """
    specs, settings = [], settings | {"keep": "best"}
    for count in counts:
        known, half = f"AY_known_{count}", f"AY_known_{count // 2}"
        ways = [("resampling", [known], "none"), ("resampling", [half], half)]
        ways += [("erm", [], known), ("dfr", [known], "none")]
        for name, rules, selection in ways if count <= MOST_IN_VALIDATION else ways[:1]:
            specs += _shortcut(
                dataset, methods=[name], groupings=rules or None, selection=selection, **settings
            )
    return specs


def ceiling(dataset: str, **settings: Any) -> list[RunSpec]:
    """ERM on the rows of `biased`, before any bias has struck them."""
    return _shortcut(dataset, aligned=_NO_SHORTCUT, **settings)


def biased(
    dataset: str,
    *,
    strengths: Mapping[Mechanism, float] = STRENGTHS,
    groupings: Sequence[GroupingLike] | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """ERM, gDRO and resampling with no shortcut, under each mechanism of `strengths` in turn.

    The ruler has all fifteen groupings, and the others `FEW`. On digits only annotation bias has more than
    AY. Altered text is slow to embed, and gets 3 seeds.
    """
    modality, specs = catalogued(dataset).modality, []
    for mechanism, strength in strengths.items():
        few = ["AY"] if modality == "digits" and mechanism != "annotation" else FEW
        seeds = settings.get("seeds") or (3 if (modality, mechanism) == ("text", "presentation") else None)
        chosen = {"groupings": groupings or (REWEIGHTING if dataset == RULER else few), "seeds": seeds}
        fields = {"aligned": _NO_SHORTCUT, "mechanism": mechanism, "strength": strength}
        specs += _planned(dataset, Biased, fields, methods=["erm", *OLDER], **settings | chosen)
    return specs


def mislabelled(
    dataset: str, *, shares: Sequence[float] = (0.25, 0.5, 0.9), **settings: Any
) -> list[RunSpec]:
    """`biased` on AY, as annotation bias strikes each of `shares` of Group 1's positives."""
    settings["groupings"] = ["AY"]
    return [spec for share in shares for spec in biased(dataset, strengths={"annotation": share}, **settings)]


RECORDED: dict[str, Study] = {}
BRIEF: dict[str, Study] = {
    name: repeated(study, [{"dataset": dataset} for dataset in DATASETS])
    for name, study in {
        "newer_methods": newer,
        "crossed_selection": crossed,
        "few_labels": few_labels,
        "no_bias": ceiling,
        "other_biases": biased,
        "mislabelled": mislabelled,
    }.items()
}
