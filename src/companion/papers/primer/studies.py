"""The primer's studies, and the pairs on which a chapter runs them.

A study's defaults give the runs that are recorded. `seeds=None` means as many as are recorded.
Other keywords go to `plan`.
"""

from collections.abc import Iterable, Sequence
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
from companion.studies.planning import plan
from companion.studies.presets import HIDDEN_UNITS
from companion.studies.scheduler import known
from companion.studies.spec import RunSpec

#: The real data sets and attributes on which the primer's studies are recorded, and the dial's settings.
PAIRS = (
    ("ham10000", "sex"),
    ("ham10000", "age"),
    ("nih_sample", "age"),
    ("nih_sample", "sex"),
    ("nih_sample", "view"),
)
DIAL = (0.5, 0.65, 0.8, 0.9, 0.97, 0.999)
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
    """The primer's Table 1: predict the attribute. On digits, `dial` sets how well that can be done."""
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
    mechanisms: Sequence[Mechanism] = MECHANISMS,
    strength: float = 0.5,
    seeds: int | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """The primer's Figure 3: ERM and the adversarial method, with one architecture, under each mechanism.

    The last weights are tested: the biased validation loss would pick an epoch that still uses the attribute.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    settings = {"methods": ["erm", "adversarial"], "keep": "last", "hidden": HIDDEN_UNITS, "epochs": 15}
    specs = []
    for mechanism in mechanisms:
        design = Disease(attribute=attribute, dial=dial, size=size, mechanism=mechanism, strength=strength)
        specs += plan(dataset, design=design, seeds=seeds or 5, **settings | given)
    return specs


@dataclass(frozen=True)
class Pairs:
    """The pairs of a chapter: digits at each of `dials`, and real data sets by `attribute`."""

    dials: Sequence[float] = DIAL
    attribute: str = "all"
    #: What the quick plan keeps of the dial, unless the reader has set it.
    quick_dials: Sequence[float] = DIAL

    def __post_init__(self) -> None:
        source = _real_dataset()
        names = source.attributes if source else ["tint", *(name for _, name in PAIRS)]
        if self.attribute != "all" and not self._among(names):
            raise unknown("attribute", self.attribute, dict.fromkeys(["all", *names]))

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that `settle` needs beside the studies."""
        kept = self.quick_dials if tuple(self.dials) == DIAL else self.dials
        dropped = listed((f"{dial:g}" for dial in self.dials if dial not in kept), "")
        omits = f"It leaves out the dial at {dropped}." if dropped else ""
        recorded_on = tuple(dict.fromkeys([quick_plan.DATASET, *(name for name, _ in PAIRS)]))
        return {"datasets": recorded_on, "quick": {"dials": kept}, "omits": omits}

    def on_dial(self, study: Study, **fixed: Any) -> Study:
        """`study` at each setting of the dial, with the keywords `fixed`, for `settle`."""

        def dialled(dataset: str, dials: Sequence[float] = self.dials, **settings: Any) -> list[RunSpec]:
            places = [{"dial": dial} for dial in sorted(dials)]
            return repeated(study, places, **fixed)(dataset=dataset, **settings)

        beside = self._yardstick(dialled) if _real_dataset() else []
        return lambda dataset, **settings: dialled(dataset, **settings) if _is_digits(dataset) else beside

    def on_real(self, study: Study, **fixed: Any) -> Study:
        """`study` on each attribute of a real data set, with the keywords `fixed`, for `settle`."""
        if (source := _real_dataset()) and not source.attributes:
            raise UserError(f"{source.title} has no attribute to study. Give it one that has two values.")

        def attributed(dataset: str, **settings: Any) -> list[RunSpec]:
            names = source.attributes if source else [name for on, name in PAIRS if on == dataset]
            places = [{"attribute": name} for name in self._among(names)]
            return repeated(study, places, **fixed)(dataset=dataset, **settings)

        return attributed

    def on_both(self, study: Study, **fixed: Any) -> Study:
        """The runs of `on_dial`, then those of `on_real`."""
        real, dial = self.on_real(study, **fixed), self.on_dial(study, **fixed)
        return lambda dataset, **settings: dial(dataset, **settings) + real(dataset, **settings)

    def _among(self, attributes: Iterable[str]) -> list[str]:
        return [name for name in attributes if self.attribute.casefold() in ("all", name.casefold())]

    def _yardstick(self, dialled: Study) -> list[RunSpec]:
        """The dial beside one real data set: its full study if that is at hand, or else the quick plan."""
        given, options = arguments(), self.options
        asked = {"seeds": given.values["seeds"] or None}
        full = dialled(quick_plan.DATASET, **asked)
        if {spec.key for spec in full} <= known(full).keys():
            return full
        own = ("attribute", "mode", "size", "epochs")  # these bear on the real data set alone
        shared = {name: value for name, value in given.changed().items() if name not in own}
        show_notice(
            "The dial is only a yardstick here, and these parameters need new training for it. So it follows "
            f"the quick plan, and its numbers are rough. {options['omits']} This command runs it in full.",
            given.command(shared | {"dataset": quick_plan.DATASET}),
        )
        return dialled(quick_plan.DATASET, **quick_plan.settings(dialled, asked, options["quick"]))


def _is_digits(dataset: str | Dataset) -> bool:
    return catalogue.dataset(dataset).modality == "digits"


def _real_dataset() -> Dataset | None:
    """The real data set that the chapter's parameters name, if any."""
    dataset = arguments().values["dataset"]
    return None if dataset == "all" or _is_digits(dataset) else catalogue.dataset(dataset)
