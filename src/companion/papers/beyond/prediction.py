"""The studies that test `theory.prediction`: on many partitions, and on shortcuts from invisible to plain.

`seeds=None` means as many as are recorded. Other keywords go to `plan`.
"""

from collections.abc import Sequence
from math import ceil
from typing import Any

from companion.datasets import catalogue
from companion.datasets.designs import Shortcut, Visibility
from companion.studies.planning import plan
from companion.studies.quick_plan import DATASET as LIBRARY_DIGITS
from companion.studies.spec import RunSpec
from companion.theory.cells import PAPER_RATES
from companion.theory.partitions import spread

#: The predictor was chosen on seeds 0 to 2 at the paper's rates. Its tests use neither.
FIRST_SEED, FRESH_RATES = 3, (0.9, 0.7)
PARTITIONED = ("mnist", "celeba_sample", "ham10000_ruler", "civil_comments_sample", "ham10000")
MAPPED = (LIBRARY_DIGITS, "ham10000_ruler", "celeba_sample", "civil_comments_sample", "ham10000")
RATES, OPACITIES, DIALS = (0.7, 0.875, 0.95), (0.0, 0.03, 0.06, 0.12, 1.0), (0.5, 0.8, 0.95, 1.0)
UNBIASED = (0.5, 0.5)


def _runs(dataset: str, design: Shortcut, seeds: Sequence[int], **settings: Any) -> list[RunSpec]:
    """Heads on frozen features, but on the library's digits a short CNN run, which needs no download."""
    settings = {name: value for name, value in settings.items() if value is not None}
    design = type(design)(**dict(design, size=settings.pop("size", None)))
    usual: dict[str, Any] = {"mode": "frozen"}
    if dataset == LIBRARY_DIGITS:
        epochs = settings.get("epochs", 8)
        usual = {"epochs": epochs, "batch_size": 64, "keep": "last", "decay_every": ceil(0.8 * epochs)}
    return plan(dataset, design=design, seeds=seeds, **usual | settings)


def _fresh(dataset: str, seeds: int | None) -> range:
    return range(FIRST_SEED, FIRST_SEED + (seeds or (3 if dataset == LIBRARY_DIGITS else 5)))


def _separability(dataset: str, look: dict[str, Any], settings: dict[str, Any]) -> list[RunSpec]:
    designs = (Visibility(role=role, aligned=UNBIASED, **look) for role in ("S", "A"))
    return [spec for design in designs for spec in _runs(dataset, design, [0], **settings)]


def partitions(
    dataset: str,
    *,
    count: int = 100,
    aligned: Sequence[float] = FRESH_RATES,
    seeds: int | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """Reweighting on `count` partitions that span the range of KL, and a model that tells each of S and A."""
    weighted = {"methods": ["reweighting"], "groupings": spread(count, aligned)}
    runs = _runs(dataset, Shortcut(aligned=aligned), _fresh(dataset, seeds), **weighted, **settings)
    return runs + _separability(dataset, {}, settings)


def dial(
    dataset: str,
    *,
    rates: Sequence[float] = RATES,
    opacities: Sequence[float] = OPACITIES,
    dials: Sequence[float] = DIALS,
    seeds: int | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """ERM and two groupings at each look of A and each of `rates`, with the ceiling and the separabilities.

    A real attribute has only its own look, and is studied at the paper's rates.
    """
    entry, fresh = catalogue.dataset(dataset), _fresh(dataset, seeds)
    looks: list[dict[str, Any]] = [{"opacity": each} for each in opacities if entry.planted]
    looks += [{"dial": each if each < 1 else None} for each in dials if entry.modality == "digits"]
    compared = {"methods": ["erm", "reweighting"], "groupings": ["AY", "noisy_AY_0.5"], **settings}
    if not looks:
        return _runs(dataset, Shortcut(aligned=PAPER_RATES), fresh, **compared) + _separability(
            dataset, {}, settings
        )
    specs = []
    for look in looks:
        for rate in rates:
            specs += _runs(dataset, Shortcut(aligned=(rate, rate), **look), fresh, **compared)
        specs += _runs(dataset, Shortcut(aligned=UNBIASED, **look), fresh, **settings)
        specs += _separability(dataset, look, settings)
    return specs
