"""How long runs should take. A worker answers, since its hardware, data and cache decide that."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import perf_counter

import numpy as np
import torch

from companion.datasets.draws import DataSpec, Draw, draw
from companion.files import atomic
from companion.folders import cache_folder
from companion.settings import digest
from companion.training import hardware
from companion.training.hardware import Hardware
from companion.training.pretrained import embedding
from companion.training.recipe import Recipe
from companion.training.ridge import STEPS

#: Seconds that a core takes to train on one row once, until this machine has been seen to.
_FIRST_GUESS = {
    ("scratch", torch.bfloat16): 1.1e-4,
    ("scratch", torch.float32): 3e-4,
    ("frozen", torch.bfloat16): 1e-6,
    ("frozen", torch.float32): 1.5e-6,
}
_CNN_ON_A_GPU = 2e-6
#: What a cohort of heads pays for each row, however few they are.
_COHORT_OF_HEADS = 3e-6
#: A run that sees fewer rows spends its time on setting up, and says little of the rate.
_LEAST_TO_MEASURE = 15_000
#: Later draws are taken to need as much embedding as the last of these.
_DRAWS_TO_COUNT = 12


def seconds(runs: Sequence[tuple[DataSpec, Recipe]], data: Path) -> float:
    """The time that one worker needs to embed what `runs` lack, and to train them to their last epoch."""
    alike = defaultdict(list)
    for rows, recipe in runs:
        alike[rows.dataset, digest(rows.design.described()), recipe].append(rows)
    embedded: dict[Path, set[int]] = defaultdict(set)
    return sum(_seconds(specs, recipe, data, embedded) for (*_, recipe), specs in alike.items())


def _seconds(specs: list[DataSpec], recipe: Recipe, data: Path, embedded: dict[Path, set[int]]) -> float:
    """For runs of one design. `embedded` names the inputs that earlier ones will have embedded."""
    draws = list({spec.key: spec for spec in specs}.values())
    first, machine = draw(draws[0], data), hardware.choose(recipe.precision)
    rows = _rows_an_epoch(first, recipe) * recipe.epochs
    if recipe.mode == "finetune":  # a pass with no gradient costs a third
        scored = recipe.epochs * len(first.positions("val")) + len(first.rows)
        return len(specs) * (rows + scored / 3) * _backbone_rate(first, recipe, machine)
    training = rows * len(specs) * _rate(first, recipe, machine)
    if recipe.mode == "scratch":
        return training
    training += rows * len(draws) * _COHORT_OF_HEADS
    if first.features is not None:
        return training
    new = []
    for each in [first, *(draw(spec, data) for spec in draws[1:_DRAWS_TO_COUNT])]:
        folder = embedding.folder_of(each, recipe, machine)
        had = embedded[folder] = embedded[folder] or embedding.names_in(folder)
        new.append(len(lacking := set(embedding.names_of(each).tolist()) - had))
        had |= lacking
    count = sum(new) + new[-1] * (len(draws) - len(new))
    return training + (count and count * _backbone_rate(first, recipe, machine))


def _rows_an_epoch(drawn: Draw, recipe: Recipe) -> int:
    rows = len(drawn.positions("train"))
    return max(rows, STEPS * min(rows, recipe.batch_size)) if recipe.ridge else rows


def _backbone_rate(drawn: Draw, recipe: Recipe, machine: Hardware) -> float:
    """Seconds for each row, timed on a few: with gradients if they train the backbone."""
    from companion.training.pretrained.inputs import backbone_for, inputs_for

    rows = np.random.default_rng(0).permutation(len(drawn.rows))[:16]
    few = Draw(drawn.spec, drawn.rows.iloc[rows], None if drawn.pixels is None else drawn.pixels[rows])
    backbone = backbone_for(few, recipe, machine).eval()
    inputs, tuning = inputs_for(few, backbone), recipe.mode == "finetune"
    order = np.argsort(inputs.lengths(np.arange(len(rows))))
    # Embedding sorts texts by length, so pads them little. Training takes them as they come.
    batches = list(map(inputs.plain, np.array_split(order, 1 if tuning or "text" not in few.rows else 4)))
    with torch.set_grad_enabled(tuning), backbone.mixed_precision():
        for _ in ("warm up", "time"):
            start = perf_counter()
            total = torch.stack([backbone(batch).sum() for batch in batches]).sum()
            if tuning:
                total.backward()
            total.item()  # waits for a GPU
    return (perf_counter() - start) / len(rows)


def _rate_file(drawn: Draw, recipe: Recipe, machine: Hardware) -> Path:
    model = [drawn.spec.dataset, recipe.backbone] if recipe.mode == "frozen" else []
    return cache_folder() / "rates" / digest([recipe.mode, recipe.hidden, *model, machine.describe()])


def _rate(drawn: Draw, recipe: Recipe, machine: Hardware) -> float:
    with suppress(OSError, ValueError):
        return float(_rate_file(drawn, recipe, machine).read_text(encoding="ascii"))
    on_a_gpu = recipe.mode == "scratch" and machine.device.type != "cpu"
    return _CNN_ON_A_GPU if on_a_gpu else _FIRST_GUESS[recipe.mode, machine.dtype]


def remember(drawn: Draw, recipe: Recipe, machine: Hardware, *, epochs: Sequence[int], taken: float) -> None:
    """Keep the rate of a cohort that has `taken` so many seconds to train its runs for their `epochs`."""
    rows = _rows_an_epoch(drawn, recipe)
    if recipe.mode == "finetune" or rows * max(epochs) < _LEAST_TO_MEASURE:
        return
    if recipe.mode == "frozen":
        taken = max(taken - rows * max(epochs) * _COHORT_OF_HEADS, taken / 10)
    with suppress(OSError), atomic(_rate_file(drawn, recipe, machine)) as partial:
        partial.write_text(repr(taken / rows / sum(epochs)), encoding="ascii")
