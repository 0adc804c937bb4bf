"""The primer's studies. Each function gives a study's runs; its defaults are the runs that are recorded.

`seeds=None` means as many as are recorded for that data set. Other keywords go to `plan`.
"""

from collections.abc import Sequence
from typing import Any

from companion.datasets.designs import Disease, Separability
from companion.datasets.mechanisms import Mechanism
from companion.studies.planning import plan
from companion.studies.presets import HIDDEN_UNITS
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


def separability(
    dataset: str = "mnist5k",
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
    dataset: str = "ham10000", attribute: str = "sex", *, seeds: int | None = None, **settings: Any
) -> list[RunSpec]:
    """Table 1 by the authors' recipe, but on 48-pixel crops in place of their 224."""
    settings = {"mode": "finetune", "image_size": 48, **settings}
    return separability(dataset, attribute, seeds=seeds or 3, **settings)


def underdiagnosis(
    dataset: str = "mnist5k",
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
    dataset: str = "mnist5k",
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
