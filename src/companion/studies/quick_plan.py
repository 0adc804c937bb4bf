"""The quick plan: a study shrunk to a fixed amount of work on the digits that come with the library.

It depends on the parameters alone, so every machine trains the same runs.
"""

from collections.abc import Callable, Mapping, Sequence
from math import ceil, prod
from typing import Any

from companion.studies.spec import Run, RunSpec
from companion.studies.store import recorded

DATASET = "mnist5k"
#: The settings that the plan chooses, unless the reader has.
SCALE = ("seeds", "size", "epochs")
#: Training rows times epochs, over all runs that are not recorded: about 40 seconds of the CNN on two cores.
BUDGET = 800_000

# Half the usual batch lets few epochs go far enough. Choosing among so few only adds noise.
_CNN = {"batch_size": 64, "keep": "last"}
_SCALES = [(3, 3200, 8), (2, 3200, 8), (1, 3200, 8), (1, 3200, 6), (1, 2400, 6), (1, 1600, 6), (1, 800, 6)]
#: For each mode, the plans from the largest to the smallest.
_PLANS: dict[str, list[dict[str, Any]]] = {
    "auto": [_CNN | dict(zip(SCALE, scale, strict=True)) for scale in _SCALES],
    "frozen": [{"seeds": 2, "size": 1600}],
    "finetune": [{"seeds": 1, "size": 320, "epochs": 2, "batch_size": 64, "image_size": 28}],
}


def settings(
    planned: Callable[..., list[RunSpec]], asked: Mapping[str, Any], changes: Mapping[str, Any]
) -> dict[str, Any]:
    """The largest plan whose runs fit the budget, or else the smallest. What the reader `asked` is obeyed."""
    chosen = {name: value for name, value in asked.items() if value}
    for plan in _PLANS[asked.get("mode", "auto")]:
        found = plan | dict(changes) | chosen
        if "keep" in plan:  # the rate falls for the last fifth, which steadies the models
            found.setdefault("decay_every", ceil(0.8 * found["epochs"]))
        specs = planned(DATASET, **found)
        free = recorded().find(specs)
        work = _work([spec for spec in specs if spec.key not in free])
        if plan["seeds"] > 1:  # a reader who asks for less wants the page sooner, so that buys no more seeds
            work *= max(1, prod(plan[name] / found[name] for name in chosen.keys() & plan.keys() - {"seeds"}))
        if work <= BUDGET:
            break
    return found


def rows(spec: RunSpec) -> int:
    """The training rows of a run on digits."""
    sizes = spec.data.source.sizes
    assert sizes
    return spec.data.design.size or sizes[0]


def seconds_in_full(quick: Sequence[Run], full: Sequence[RunSpec]) -> float:
    """How long one worker would take over the `full` study, at the pace of its `quick` runs."""
    done = [run for run in quick if not run.error]
    done = [run for run in done if run.origin != "recorded"] or done  # this machine's, if it has any
    pace = sum(run.details["seconds"] for run in done) / max(
        _work([run.spec for run in done], pixels=True), 1
    )
    return pace * _work(full, pixels=True)


def _work(specs: Sequence[RunSpec], *, pixels: bool = False) -> int:
    def side(spec: RunSpec) -> int:
        return spec.recipe.image_size if pixels and spec.recipe.mode == "finetune" else 1

    return sum({spec.key: rows(spec) * spec.recipe.epochs * side(spec) ** 2 for spec in specs}.values())
