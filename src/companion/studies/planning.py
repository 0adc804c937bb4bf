"""From names and numbers to run specifications, with every mistake caught before anything trains."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from companion.datasets import catalogue
from companion.datasets.designs import DataSpec, Design, Own, Shortcut
from companion.errors import UserError, unknown
from companion.folders import data_folder
from companion.methods import MethodInfo, Option, method
from companion.methods.fingerprint import edited
from companion.studies.presets import HEAD_OPTIONS, HIDDEN_UNITS, preset
from companion.studies.spec import RunSpec
from companion.theory.groupings import grouping
from companion.training.backbone_identity import identified
from companion.training.recipe import Recipe

MOST_SEEDS = 1000
MODES = ("auto", "finetune", "frozen")
_SETTINGS = [name for name in Recipe.model_fields if not name.startswith("backbone_")]
_ONLY_IN = {
    "backbone": ("finetune", "frozen"),
    "image_size": ("finetune", "frozen"),
    "keep_classifier": ("finetune", "frozen"),
    "augmentation": ("finetune",),
    "micro_batch": ("finetune",),
}


def plan(
    dataset: str | catalogue.Dataset,
    *,
    methods: str | Sequence[str] = ("erm",),
    groupings: str | Sequence[str] | None = None,
    seeds: int | Iterable[int] = 1,
    design: Design | None = None,
    selection: str | None = None,
    mode: str = "auto",
    data: str | Path | None = None,
    identity: str | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """One run for each seed, method and grouping. ERM and JTT train on no groups, so once a seed.

    `seeds` is a count or the seeds themselves. With no `groupings`, each method takes the paper's.
    `design` is the first paper's shortcut by default. `selection` names the grouping whose mean
    validation loss picks the checkpoint: by default gDRO's own, and none for the other methods. A head's
    checkpoint is its penalty, so there resampling and reweighting choose on their own groups too.
    `mode="auto"` is the CNN for digits and frozen features otherwise. `settings` are fields of `Recipe`
    or the methods' options; None leaves one at its preset.
    A reader's table is in no catalogue, so it brings its own entry and `identity`.

    >>> [str(run) for run in plan("mnist5k", methods=["erm", "gdro"], groupings=["ay"], epochs=5)]
    ['mnist5k erm on none, seed 0', 'mnist5k gdro on AY, seed 0']
    """
    entry = catalogue.dataset(dataset) if isinstance(dataset, str) else dataset
    design = design or Shortcut()
    _check_design(entry, design)
    if entry.sizes and design.size == entry.sizes[0] and isinstance(design, Shortcut):
        design = design.model_copy(update={"size": None})  # the same runs, so the same keys
    methods = [methods] if isinstance(methods, str) else methods
    groupings = [groupings] if isinstance(groupings, str) else groupings
    infos = [method(name) for name in dict.fromkeys(name.casefold() for name in methods)]
    if not infos:
        raise UserError("No method is named. Name one or more, such as erm and gdro.")
    if groupings is not None and not (groupings and any(info.groupings for info in infos)):
        raise UserError(
            "Groupings need a method that trains on groups, such as gdro, and it needs at least one."
        )
    settings = {name: value for name, value in settings.items() if value is not None}
    options = {name: settings.pop(name) for name in list(settings) if any(name in i.options for i in infos)}
    recipe = _recipe(entry, design, mode, settings, infos)
    heads = recipe.mode == "frozen"
    options = (HEAD_OPTIONS if heads else {}) | options

    treatments = []
    for info in infos:
        fields: dict[str, Any] = {"method": info.name, "options": _options(info, options), "recipe": recipe}
        fields["code"] = edited(info)
        on_own_groups = info.selects_on_groups or (heads and info.balances_groups)
        if info.adversarial and heads and not recipe.hidden:
            fields["recipe"] = recipe.model_copy(update={"hidden": HIDDEN_UNITS})
        names = (groupings or info.groupings) if info.groupings else ("none",)
        for name in dict.fromkeys(_grouping(entry, design, name) for name in names):
            chooser = _grouping(entry, design, selection) if selection else name if on_own_groups else "none"
            treatments.append(fields | {"grouping": name, "selection": chooser})

    identity = (
        identity
        if identity and isinstance(design, Own)
        else catalogue.identity(entry.name, data_folder(data))
    )
    draws = [
        DataSpec(dataset=entry.name, identity=identity, design=design, seed=seed) for seed in _seeds(seeds)
    ]
    return [RunSpec(data=draw, **fields) for draw in draws for fields in treatments]


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, int):
        return list(dict.fromkeys(seeds))
    if not 1 <= seeds <= MOST_SEEDS:
        raise UserError(
            f"seeds is how many to train, and cannot be {seeds}. Give a number from 1 to {MOST_SEEDS}."
        )
    return list(range(seeds))


def _check_design(entry: catalogue.Dataset, design: Design) -> None:
    if isinstance(design, Own):
        return
    if isinstance(design, Shortcut):
        if not entry.shortcut:
            able = ", ".join(name for name, other in catalogue.DATASETS.items() if other.shortcut)
            raise UserError(
                f"{entry.name} has no attributes A and S to build a shortcut from. Use one of: {able}."
            )
        return
    attribute, dial = design.attribute, design.dial  # type: ignore[attr-defined]
    known = ["tint"] if entry.modality == "digits" else entry.attributes
    if attribute not in known:
        raise unknown(f"attribute of {entry.name}", attribute, known)
    if (dial is None) == (entry.modality == "digits"):
        raise UserError(
            "The dial sets the separability of tinted digits. Give it for digits, and only for them."
        )


def _grouping(entry: catalogue.Dataset, design: Design, name: str) -> str:
    rule = grouping(name)
    if isinstance(design, Own):
        return rule.name
    columns = {"y", "A", "S"} if isinstance(design, Shortcut) else {"y", "A"}
    if isinstance(design, Shortcut) and entry.modality == "text":
        columns |= {"A_granular", "S_granular"}
    if absent := set("S" if rule.cell_groups else rule.columns) - columns:
        raise UserError(
            f"Grouping {rule.name} needs {min(absent)}, which {entry.name} lacks here. Choose another."
        )
    return rule.name


def _options(info: MethodInfo, given: Mapping[str, Any]) -> dict[str, Option]:
    options = {}
    for name, default in info.options.items():
        value = given.get(name, default)
        if name in info.choices:
            if value not in info.choices[name]:
                raise unknown(name, str(value), info.choices[name])
        else:
            whole = isinstance(default, int)
            if (
                isinstance(value, bool)
                or not isinstance(value, int if whole else int | float)
                or not whole <= value < 1e9
            ):
                kind = "a whole number from 1" if whole else "a number from 0"
                raise UserError(f"{name} of {info.name} cannot be {value!r}. Give {kind}, such as {default}.")
        options[name] = type(default)(value)
    return options


def _recipe(
    entry: catalogue.Dataset, design: Design, mode: str, settings: dict[str, Any], infos: list[MethodInfo]
) -> Recipe:
    if mode not in MODES:
        raise unknown("mode", mode, MODES)
    if mode == "auto":
        mode = "scratch" if entry.modality == "digits" else "frozen"
    if entry.modality == "features" and (idle := settings.keys() & _ONLY_IN or {mode} - {"frozen"}):
        raise UserError(f"{min(idle)} does not apply to ready-made features. Leave it out.")
    for name in settings:
        if name not in _SETTINGS:
            raise unknown("setting", name, [*_SETTINGS, *(key for info in infos for key in info.options)])
        for_images = name in ("image_size", "augmentation", "keep_classifier")
        if mode not in _ONLY_IN.get(name, (mode,)) or (for_images and entry.modality == "text"):
            raise UserError(
                f"{name} has no effect on {entry.name} in the mode {mode}. Leave it out, or change mode."
            )
    fields = preset(entry, design, mode, settings.get("keep")) | settings
    if mode != "frozen" and (fields.get("optimiser") == "ridge" or "ridge" in settings):
        raise UserError("ridge is for heads on frozen features. Leave it out, or change mode.")
    if "ridge" in settings and fields["optimiser"] != "ridge":
        raise UserError("ridge has no effect with another optimiser. Leave one of them out.")
    if fields.get("backbone"):
        fields |= identified(str(fields["backbone"]), for_images=entry.modality != "text")
    return Recipe(**fields)
