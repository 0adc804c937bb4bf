"""The primer's studies, and the pairs on which a chapter runs them.

A study's defaults give the runs that are recorded. `seeds=None` means as many as are recorded.
Other keywords go to `plan`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from companion.analysis.words import listed
from companion.datasets import catalogue
from companion.datasets.dataset import Dataset
from companion.datasets.designs import Disease, Separability
from companion.datasets.mechanisms import Mechanism
from companion.errors import UserError, unknown
from companion.papers.expansion import Study, repeated
from companion.site.page import arguments, show_notice
from companion.studies import quick_plan
from companion.studies.briefs import known_in_brief
from companion.studies.planning import plan
from companion.studies.presets import HIDDEN_UNITS
from companion.studies.spec import RunSpec

#: The real data sets and attributes on which all three studies are recorded.
PAIRS = (("ham10000", "sex"), ("ham10000", "age"), ("fitzpatrick17k_sample", "skin"))
#: Only their separability is, as a head on these small images can hardly find the disease.
XRAY_PAIRS = (("nih_sample", "age"), ("nih_sample", "sex"), ("nih_sample", "view"))
#: The settings of the digits' dial, and those at which fair representations are recorded.
DIAL, SHORT_DIAL = (0.5, 0.65, 0.8, 0.9, 0.97, 0.999), (0.5, 0.9, 0.999)
#: The data set of the ruler's dial, and its settings: how often the ruler marks the group rightly.
RULER, RULER_DIAL = "ham10000_ruler", (0.5, 0.75, 0.9, 1.0)
MECHANISMS: tuple[Mechanism, ...] = ("presentation", "prevalence", "annotation")


def tinted_digits(dial: float, mechanism: Mechanism = "none", strength: float = 0.0) -> Disease:
    """The design of digits at one setting of the `dial`, under a `mechanism` of bias at a `strength`."""
    return Disease(attribute="tint", dial=dial, mechanism=mechanism, strength=strength)


def separability(
    dataset: str | Dataset = "mnist5k",
    attribute: str = "tint",
    *,
    dial: float | None = None,
    size: int | None = None,
    seeds: int | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """The primer's Table 1: predict the attribute. A `dial` sets how well a tint or a ruler allows that."""
    design = Separability(attribute=attribute, dial=dial, size=size)
    return plan(dataset, design=design, seeds=seeds or (5 if dial else 10), **settings)


def finetuned_separability(
    dataset: str | Dataset = "ham10000", attribute: str = "sex", *, seeds: int | None = None, **settings: Any
) -> list[RunSpec]:
    """Table 1 by the authors' recipe, but on 48-pixel crops in place of their 224."""
    settings = {"mode": "finetune", "image_size": 48, **settings}
    return separability(dataset, attribute, seeds=seeds or 3, **settings)


def underdiagnosis(
    dataset: str | Dataset = "mnist5k",
    attribute: str = "tint",
    *,
    dial: float | None = None,
    size: int | None = None,
    strength: float = 0.25,
    seeds: int | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """The primer's Figure 2: ERM on clean labels, and with some of Group 1's positives relabelled."""
    clean = {"attribute": attribute, "dial": dial, "size": size}
    designs = Disease(**clean), Disease(**clean, mechanism="annotation", strength=strength)
    return [
        spec for design in designs for spec in plan(dataset, design=design, seeds=seeds or 10, **settings)
    ]


def fair_representations(
    dataset: str | Dataset = "mnist5k",
    attribute: str = "tint",
    *,
    dial: float | None = None,
    size: int | None = None,
    mechanisms: Sequence[Mechanism] = ("none", *MECHANISMS),
    strength: float = 0.5,
    seeds: int | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """The primer's Figure 3: ERM and erasure under each mechanism. Under `none`, ERM alone, as a ceiling.

    Erasure's constraint holds at every penalty, so heads choose theirs on the biased validation rows, as
    usual. The CNN has a hidden layer to erase from, and keeps its last weights.
    """
    settings = {name: value for name, value in settings.items() if value is not None}
    if _is_digits(dataset) and settings.get("mode", "auto") == "auto":
        settings = {"keep": "last", "hidden": HIDDEN_UNITS} | settings
    clean, specs = {"attribute": attribute, "dial": dial, "size": size}, []
    seeds = seeds or (10 if attribute == "ruler" else 5)
    for mechanism in mechanisms:
        if mechanism == "none":
            specs += plan(dataset, design=Disease(**clean), seeds=seeds, **settings | {"methods": "erm"})
        else:
            design = Disease(**clean, mechanism=mechanism, strength=strength)
            specs += plan(dataset, design=design, seeds=seeds, **{"methods": ["erm", "erasure"]} | settings)
    return specs


def on_pairs(study: Study, pairs: Sequence[tuple[str, str]] = PAIRS, **fixed: Any) -> Study:
    """`study` on each of `pairs` of a data set and an attribute, with the keywords `fixed`."""
    return repeated(study, [{"dataset": name, "attribute": each} for name, each in pairs], **fixed)


def on_digits(study: Study, dials: Sequence[float] = DIAL, **fixed: Any) -> Study:
    """`study` at each of the `dials` of the digits' tint, with the keywords `fixed`."""
    return repeated(study, [{"dial": dial} for dial in sorted(dials)], **fixed)


def on_ruler(study: Study, dials: Sequence[float] = RULER_DIAL, **fixed: Any) -> Study:
    """`study` at each of the `dials` of the planted ruler, with the keywords `fixed`."""
    return on_digits(study, dials, dataset=RULER, attribute="ruler", **fixed)


#: The studies that are recorded with their scores, and those of which only the metrics are.
RECORDED: dict[str, Study] = {
    "separability": on_pairs(separability, PAIRS[2:]),
    "finetuned_separability": on_pairs(finetuned_separability, PAIRS[:2]),
    "underdiagnosis": on_pairs(underdiagnosis, PAIRS[2:]),
    "fair_representations": on_pairs(fair_representations, PAIRS[2:]),
    # What `verify` can retrain of the primer with no data folder.
    "separability_check": on_digits(separability, [0.9], seeds=2),
    "underdiagnosis_check": on_digits(underdiagnosis, [0.9], seeds=2),
    "fair_representations_on_ruler": on_ruler(fair_representations, seeds=3),
}
BRIEF: dict[str, Study] = {
    "separability_on_digits": on_digits(separability),
    "separability_on_ruler": on_ruler(separability),
    "separability_on_pairs": on_pairs(separability, PAIRS[:2] + XRAY_PAIRS),
    "underdiagnosis_on_digits": on_digits(underdiagnosis),
    "underdiagnosis_on_ruler": on_ruler(underdiagnosis),
    "underdiagnosis_on_pairs": on_pairs(underdiagnosis, PAIRS[:2]),
    "fair_representations_on_digits": on_digits(fair_representations, SHORT_DIAL),
    "fair_representations_on_ruler_in_full": on_ruler(fair_representations),
    "fair_representations_on_pairs": on_pairs(fair_representations, PAIRS[:2]),
}


@dataclass(frozen=True)
class Pairs:
    """The pairs of a chapter: digits at each of `dials`, the ruler at each of `ruler_dials`, and `real`.

    `attribute` keeps only the pairs of real images that have it.
    """

    dials: Sequence[float] = DIAL
    attribute: str = "all"
    ruler_dials: Sequence[float] = RULER_DIAL
    real: Sequence[tuple[str, str]] = PAIRS
    #: What the quick plan keeps of the digits' dial, unless the reader has set it. By default it is all.
    quick_dials: Sequence[float] = ()

    def __post_init__(self) -> None:
        source = _real_dataset()
        names = list(attribute_names(source).values()) if source else ["tint", "ruler"]
        names += [] if source else [name for _, name in self.real]
        if self.attribute != "all" and not any(map(self._wants, names)):
            raise unknown("attribute", self.attribute, dict.fromkeys(["all", *names]))

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that `settle` needs beside the studies."""
        kept = self.dials if "dials" in arguments().changed() else self.quick_dials or self.dials
        dropped = listed((f"{dial:g}" for dial in self.dials if dial not in kept), "")
        omits = f"It leaves out the digits' dial at {dropped}." if dropped else ""
        recorded_on = tuple(dict.fromkeys([quick_plan.DATASET, RULER, *(name for name, _ in self.real)]))
        return {"datasets": recorded_on, "quick": {"dials": kept}, "omits": omits, "brief": True}

    def on_dial(self, study: Study, **fixed: Any) -> Study:
        """`study` at each setting of the digits' dial, with the keywords `fixed`, for `settle`."""

        def dialled(dataset: str, dials: Sequence[float] = self.dials, **settings: Any) -> list[RunSpec]:
            return on_digits(study, dials, **fixed)(dataset=dataset, **settings)

        beside = self._yardstick(dialled) if _real_dataset() else []
        return lambda dataset, **settings: dialled(dataset, **settings) if _is_digits(dataset) else beside

    def on_real(self, study: Study, **fixed: Any) -> Study:
        """`study` on each attribute of a real data set that is not planted, for `settle`."""
        if (source := _real_dataset()) and not source.attributes:
            raise UserError(f"{source.title} has no attribute to study. Give it one that has two values.")

        def attributed(dataset: str, **settings: Any) -> list[RunSpec]:
            if self._has_ruler(dataset):
                return []
            names = attribute_names(source) if source else {a: a for on, a in self.real if on == dataset}
            pairs = [(dataset, attribute) for attribute, name in names.items() if self._wants(name)]
            return on_pairs(study, pairs, **fixed)(**settings)

        return attributed

    def on_both(self, study: Study, **fixed: Any) -> Study:
        """`study` on the two dials and on the real pairs, with the keywords `fixed`, for `settle`."""
        real, digits = self.on_real(study, **fixed), self.on_dial(study, **fixed)

        def everywhere(dataset: str, **settings: Any) -> list[RunSpec]:
            ruler = on_ruler(study, self.ruler_dials, **fixed)(**settings) if self._has_ruler(dataset) else []
            return ruler + digits(dataset, **settings) + real(dataset, **settings)

        return everywhere

    def _wants(self, attribute: str) -> bool:
        return self.attribute.casefold() in ("all", attribute.casefold())

    def _has_ruler(self, dataset: str | Dataset) -> bool:
        return catalogue.dataset(dataset).name == RULER and self._wants("ruler")

    def _yardstick(self, dialled: Study) -> list[RunSpec]:
        """The digits beside one real data set: their full study if it is at hand, or else the quick plan."""
        given, options = arguments(), self.options
        asked = {"seeds": given.values["seeds"] or None}
        full = dialled(quick_plan.DATASET, **asked)
        if len(known_in_brief(full)) == len(full):
            return full
        own = ("attribute", "mode", "size", "epochs")  # these bear on the real data set alone
        shared = {name: value for name, value in given.changed().items() if name not in own}
        show_notice(
            "The digits are only a yardstick here, and your parameters need new training for them. So they "
            f"follow the quick plan, and their numbers are rough. {options['omits']} This runs them in full:",
            given.command(shared | {"dataset": quick_plan.DATASET}),
        )
        return dialled(quick_plan.DATASET, **quick_plan.settings(dialled, asked, options["quick"]))


def attribute_names(source: Dataset) -> dict[str, str]:
    """What a page calls each attribute of `source`. A table's a0 and a1 have levels such as "sex = f"."""
    return {
        attribute: level.partition(" = ")[0] if " = " in level else attribute
        for attribute, (level, _) in source.attributes.items()
    }


def _is_digits(dataset: str | Dataset) -> bool:
    return catalogue.dataset(dataset).modality == "digits"


def _real_dataset() -> Dataset | None:
    """The real data set that the chapter's parameters name, if any."""
    dataset = arguments().values["dataset"]
    return None if dataset == "all" or _is_digits(dataset) else catalogue.dataset(dataset)
