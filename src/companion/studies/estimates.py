"""How long runs should take: a rough rate at first, then the rate last measured on this machine."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from companion.datasets.catalogue import dataset
from companion.files import atomic
from companion.folders import cache_folder
from companion.settings import digest
from companion.studies.spec import Run, RunSpec

#: Seconds for one worker to train on one row once, on a recent CPU core.
_FIRST_GUESS = {"scratch": 8e-5, "frozen": 1e-6, "finetune": 5e-2}
#: A run that sees fewer rows spends its time on setting up, and says little of the rate.
_LEAST_TO_MEASURE = {"scratch": 20_000, "frozen": 20_000, "finetune": 1_000}
_UNKNOWN_SIZE = 10_000
_START_UP = 4


def _rows_seen(spec: RunSpec, epochs: int) -> int:
    sizes = None if spec.data.design.size else dataset(spec.data.dataset).sizes
    return epochs * (spec.data.design.size or (sizes[0] if sizes else _UNKNOWN_SIZE))


def _rate_file(spec: RunSpec) -> Path:
    recipe = spec.recipe
    kind = spec.data.dataset, spec.data.design.kind, recipe.mode, recipe.backbone, recipe.image_size
    return cache_folder() / "rates" / digest(kind)


def _guess(spec: RunSpec) -> float:
    side = spec.recipe.image_size if spec.recipe.mode == "finetune" else 0
    return _FIRST_GUESS[spec.recipe.mode] * ((side or 224) / 224) ** 2


def remember(run: Run) -> None:
    if (rows := _rows_seen(run.spec, run.details["epochs_run"])) < _LEAST_TO_MEASURE[run.spec.recipe.mode]:
        return
    rate = run.details["seconds"] / rows
    with suppress(OSError), atomic(_rate_file(run.spec)) as partial:
        partial.write_text(repr(rate), encoding="ascii")


def seconds(specs: Iterable[RunSpec], workers: int) -> float:
    """Time to train `specs` to their last epoch. It leaves out embedding, which happens once."""
    rates: dict[tuple, float] = {}
    costs = []
    for spec in specs:
        if (kind := (spec.data.dataset, spec.data.design.kind, spec.recipe)) not in rates:
            file = _rate_file(spec)
            rates[kind] = float(file.read_text(encoding="ascii")) if file.is_file() else _guess(spec)
        alone = spec.recipe.mode == "finetune"
        costs.append(rates[kind] * _rows_seen(spec, spec.recipe.epochs) * (workers if alone else 1))
    return _START_UP + sum(costs) / min(workers, len(costs)) if costs else 0.0
