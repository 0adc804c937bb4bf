"""From names and numbers to run specifications, with every mistake caught before anything trains."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from companion import plugins
from companion.datasets import catalogue
from companion.datasets.dataset import Dataset
from companion.datasets.designs import Design, Shortcut
from companion.datasets.draws import DataSpec
from companion.errors import UserError, unknown
from companion.folders import data_folder
from companion.methods import MethodInfo, Option, inherited, method
from companion.methods.fingerprint import edited
from companion.settings import digest
from companion.studies.presets import HEAD_OPTIONS, HIDDEN_UNITS, preset
from companion.studies.spec import RunSpec
from companion.theory.groupings import Grouping, GroupingLike, grouping, is_named
from companion.training.pretrained.identity import identified
from companion.training.recipe import Recipe

#: A name, `module:Name`, or a subclass of `ERM`.
MethodLike = str | type

MOST_SEEDS = 1000
MODES = ("auto", "finetune", "frozen")
_SETTINGS = [name for name in Recipe.model_fields if not name.startswith("backbone_")]
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a word"}
_ONLY_IN = {
    "backbone": ("finetune", "frozen"),
    "image_size": ("finetune", "frozen"),
    "keep_classifier": ("finetune", "frozen"),
    "augmentation": ("finetune",),
    "micro_batch": ("finetune",),
}


def plan(
    dataset: str | Dataset,
    *,
    methods: MethodLike | Sequence[MethodLike] = ("erm",),
    groupings: GroupingLike | Sequence[GroupingLike] | None = None,
    seeds: int | Iterable[int] = 1,
    design: Design | None = None,
    selection: GroupingLike | None = None,
    mode: str = "auto",
    data: str | Path | None = None,
    **settings: Any,
) -> list[RunSpec]:
    """Specify one run for each seed, method and grouping. ERM and JTT train on no groups, so once a seed.

    Args:
        dataset: A data set's name, or one's own.
        methods: Names, or subclasses of `ERM`.
        groupings: Names, or functions of the rows. By default each method takes its usual ones.
        seeds: A count, or the seeds themselves.
        design: By default `Shortcut`.
        selection: The grouping whose mean validation loss picks the checkpoint. By default it is gDRO's own,
            and none for other methods. A head's checkpoint is its penalty, so there resampling and
            reweighting choose on their own groups too.
        mode: `frozen`, `finetune`, or `auto`: the CNN for digits, and frozen features otherwise.
        data: The folder of data sets.
        settings: Fields of `Recipe`, or the methods' options. None leaves one at its preset.

    >>> [str(run) for run in plan("mnist5k", methods=["erm", "gdro"], groupings=["ay"], epochs=5)]
    ['mnist5k erm on none, seed 0', 'mnist5k gdro on AY, seed 0']
    """
    entry = catalogue.dataset(dataset)
    design = (design or Shortcut()).fitted_to(entry)
    if not (infos := _distinct("method", map(method, plugins.several(methods)))):
        raise UserError("No method is named. Name one or more, such as erm and gdro.")
    rules = None if groupings is None else _distinct("grouping", map(grouping, plugins.several(groupings)))
    if rules is not None and not (rules and any(info.groupings for info in infos)):
        raise UserError(
            "Groupings need a method that trains on groups, such as gdro, and it needs at least one."
        )
    settings = {name: value for name, value in settings.items() if value is not None}
    options = {name: settings.pop(name) for name in list(settings) if any(name in i.options for i in infos)}
    recipe = _recipe(entry, design, mode, settings, infos)
    heads, none = recipe.mode == "frozen", grouping("none")

    treatments = []
    for info in infos:
        fields: dict[str, Any] = {"recipe": recipe, "options": _options(info, options, heads)}
        if info.adversarial and heads and not recipe.hidden:
            fields["recipe"] = recipe.model_copy(update={"hidden": HIDDEN_UNITS})
        if info.on_features and heads and recipe.hidden:
            raise UserError(f"{info.title} is a linear head, and cannot have a hidden layer. Sweep it apart.")
        on_own_groups, code = info.selects_on_groups or (heads and info.balances_groups), edited(info)
        for rule in (rules or map(grouping, info.groupings)) if info.groupings else [none]:
            chooser = grouping(selection) if selection else rule if on_own_groups else none
            for each in (rule, chooser):
                _check_columns(each, entry, design)
            treatments.append(fields | _treatment(info, code, grouping=rule, selection=chooser))

    rows: dict[str, Any] = {"dataset": entry.name, "identity": entry.identity(data_folder(data))}
    rows["own"] = None if entry.name in catalogue.DATASETS else entry
    rows["code"] = plugins.fingerprint(type(design)) if design.is_readers else ""
    draws = [DataSpec(design=design, seed=seed, **rows) for seed in _seeds(seeds)]
    return [RunSpec(data=draw, **fields) for draw in draws for fields in treatments]


def _distinct(kind: str, items: Iterable[Any]) -> list[Any]:
    """Methods or groupings, each once. A table of runs tells them apart by name alone."""
    by_name: dict[str, Any] = {}
    for item in items:
        if by_name.setdefault(item.name, item) != item:
            raise UserError(f"Two {kind}s are called {item.name!r}. Rename one.")
    return list(by_name.values())


def _treatment(info: MethodInfo, code: str, **rules: Grouping) -> dict[str, Any]:
    own: dict[str, Any] = {role: rule for role, rule in rules.items() if not is_named(rule)}
    if own:
        code = digest([code, {role: plugins.fingerprint(rule) for role, rule in own.items()}])
    names = {"method": info.name} | {role: rule.name for role, rule in rules.items()}
    return names | {"code": code, "own": own | ({"method": info} if info.plugin else {})}


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, int):
        return list(dict.fromkeys(seeds))
    if not 1 <= seeds <= MOST_SEEDS:
        raise UserError(
            f"seeds is how many to train, and cannot be {seeds}. Give a number from 1 to {MOST_SEEDS}."
        )
    return list(range(seeds))


def _check_columns(rule: Grouping, entry: Dataset, design: Design) -> None:
    needed = {"A", "S"} if rule.cell_groups else set(rule.columns)
    if absent := needed - {"y", *design.roles(entry).values()}:
        raise UserError(
            f"Grouping {rule.name} needs {min(absent)}, which {entry.name} lacks here. Choose another."
        )


def _options(info: MethodInfo, given: Mapping[str, Any], heads: bool) -> dict[str, Option]:
    options: dict[str, Any] = {}
    for name, default in info.options.items():
        ours = [each.options[name] for each in inherited(info.plugin) or [info] if name in each.options]
        value = given.get(name, HEAD_OPTIONS.get(name, default) if heads and default in ours else default)
        if name in info.choices and value not in info.choices[name]:
            raise unknown(name, str(value), info.choices[name])
        kind, least = type(default), int(isinstance(default, int))
        try:
            options[name] = TypeAdapter(kind).validate_python(value, strict=True)
        except ValidationError:
            options[name] = None
        if options[name] is None or (ours and kind is not str and not least <= value < 1e9):
            wanted = _KINDS[kind] + (f" from {least}" if ours and kind is not str else "")
            raise UserError(f"{name} of {info.name} cannot be {value!r}. Give {wanted}, such as {default}.")
    return options


def _recipe(
    entry: Dataset, design: Design, mode: str, settings: dict[str, Any], infos: list[MethodInfo]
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
