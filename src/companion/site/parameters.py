"""A chapter's parameters: reading their declarations, and checking values by name, type and range."""

import ast
import math
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import yaml

from companion.errors import UserError, unknown

#: Takes a value of the right type, and returns it in its usual spelling or raises `UserError`.
Rule = Callable[[Any], Any]


def between(low: float, high: float) -> Rule:
    def rule(value: float) -> float:
        if not low <= value <= high:
            raise UserError(f"{value} is out of range. Give a number from {low:,} to {high:,}.")
        return value

    return rule


def one_of(*options: str) -> Rule:
    def rule(value: str) -> str:
        for option in options:
            if option.casefold() == value.casefold():
                return option
        raise unknown("value", value, options)

    return rule


def each(rule: Rule) -> Rule:
    """The rule for a list of things to try, in which a repeat counts once."""
    return lambda values: list(dict.fromkeys(map(rule, values)))


def known_to(module: str, lookup: str) -> Rule:
    """The rule for a name that `module.lookup` knows. The module is imported only if it is needed."""

    def rule(name: str) -> str:
        return getattr(getattr(import_module(module), lookup)(name), "name", name)

    return rule


def _rates(aligned: list[float]) -> list[float]:
    from companion.theory.cells import check_rates

    if {0, 1} & set(check_rates(aligned)):
        raise UserError("A rate of 0 or 1 leaves cells empty, and no weights refill those. Try 0.99 or 0.01.")
    return aligned


_dataset = known_to("companion.datasets.catalogue", "dataset")
_method = known_to("companion.methods", "method")
_grouping = known_to("companion.theory.groupings", "grouping")

#: The range of each parameter, by name: a name means the same in every chapter.
RULES: dict[str, Rule] = {
    "dataset": lambda name: "all" if name.casefold() == "all" else _dataset(name),
    "datasets": each(_dataset),
    "method": _method,
    "methods": each(_method),
    "grouping": _grouping,
    "groupings": each(_grouping),
    "seed": between(0, 2**31 - 1),
    "seeds": between(1, 1000),
    "epochs": between(0, 10_000),  # 0 is the data set's default, as for size
    "size": between(0, 10_000_000),
    "aligned": _rates,
    "weaker_aligned": _rates,
    "larger_size": between(0, 10_000_000),
    "margin": between(0.0001, 1),
    "sampled_partitions": between(10, 4140),
    "noise": between(0, 1),
    "noise_levels": each(between(0, 1)),
    "mode": one_of("auto", "finetune", "frozen"),
    "direction": one_of("reported", "written"),
    "mechanism": one_of("presentation", "prevalence", "annotation"),
    "unfair_strength": between(0.01, 1),
    "simulated_rows": between(100, 10**9),
    "missed": between(0, 1),
    "confidence": between(0.6, 0.9999),
    "attribute": str.casefold,  # checked against the data set when the runs are planned
    "dials": each(between(0.5, 0.9999)),
    "strength": between(0.01, 1),
}

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "int": int,
    "float": float,
    "str": str,
    "bool": lambda text: _TRUTH[text.strip().casefold()],
}
_IN_WORDS = {"int": "a whole number", "float": "a number", "str": "text", "bool": "true or false"}


@dataclass(frozen=True)
class Parameter:
    """One line of a chapter's parameters cell: `name: kind = default  # meaning`."""

    name: str
    kind: str
    default: Any
    meaning: str

    def checked(self, given: Any) -> Any:
        """`given` as this parameter's type, from a Python value or from command-line text.

        >>> Parameter("aligned", "list[float]", [0.95, 0.8], "").checked("0.9, 0.7")
        [0.9, 0.7]
        """
        try:
            value = self._typed(given.tolist() if hasattr(given, "tolist") else given)
            return value if value == self.default else RULES.get(self.name, lambda same: same)(value)
        except UserError as mistake:
            raise UserError(f"Parameter {self.name!r}: {mistake}") from None

    def _typed(self, given: Any) -> Any:
        element = self.kind.removeprefix("list[").removesuffix("]")
        try:
            if element == self.kind:
                return _scalar(element, given)
            values = [_scalar(element, item) for item in _items(given)]
            if self.default and not values:
                raise ValueError("The list is empty.")
            return values
        except (ValueError, KeyError, yaml.YAMLError):
            wanted = _IN_WORDS[element] if element == self.kind else f"a list, each item {_IN_WORDS[element]}"
            example = f", as in {self.name}={as_text(self.default)}" if as_text(self.default) else ""
            raise UserError(f"{given!r} will not do. Give {wanted}{example}.") from None


@dataclass(frozen=True)
class Arguments:
    """The checked values with which a chapter is executing."""

    chapter: str
    parameters: Mapping[str, Parameter]
    values: Mapping[str, Any]

    def changed(self) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if value != self.parameters[name].default}

    def rows(self) -> list[tuple[str, str, str]]:
        """Each parameter's name, value and meaning, to read."""
        return [
            (name, ", ".join(map(str, value)) if isinstance(value, list) else as_text(value), about.meaning)
            for (name, value), about in zip(self.values.items(), self.parameters.values(), strict=True)
        ]

    def command(self, values: Mapping[str, Any] | None = None) -> str:
        """The command that runs the chapter with `values`, or with all of its own."""
        words = ["companion", "run", self.chapter]
        for name, value in (self.values if values is None else values).items():
            words += ["-p", f"{name}={as_text(value)}"]
        return shlex.join([*words, "-o", f"{self.chapter}.html"])


def _scalar(kind: str, given: Any) -> Any:
    if isinstance(given, list | tuple | dict | None):
        raise ValueError("Not a single value.")
    value = _FROM_TEXT[kind](str(given))
    if kind == "float" and not math.isfinite(value):
        raise ValueError("Not a finite number.")
    return value


def _items(given: Any) -> Iterable[Any]:
    if not isinstance(given, str):
        return given if isinstance(given, list | tuple | range) else [given]
    if given.strip().startswith("["):
        return yaml.load(given, yaml.BaseLoader)  # this loader leaves every item as text
    return [item.strip() for item in given.split(",") if item.strip()]


def as_text(value: Any) -> str:
    """A value as it is typed after `-p NAME=`.

    >>> as_text([0.95, 0.8]), as_text(True), as_text(["age, years", "sex"])
    ('0.95,0.8', 'true', "['age, years', sex]")
    """
    if not isinstance(value, list):
        return str(value).lower() if isinstance(value, bool) else str(value)
    if any(re.search(r"[,\[]|^\s|\s$|^$", str(item)) for item in value):
        return yaml.safe_dump(value, default_flow_style=True, allow_unicode=True, width=math.inf).strip()
    return ",".join(map(str, value))


def declared(cell: str) -> dict[str, Parameter]:
    """The parameters that the source of a parameters cell declares."""
    lines, found = cell.encode().splitlines(), {}
    for node in ast.parse(cell).body:
        if not (
            isinstance(node, ast.AnnAssign)
            and node.value
            and re.fullmatch(r"int|float|str|bool|list\[(int|float|str)\]", ast.unparse(node.annotation))
        ):
            raise UserError(
                f"A parameters cell cannot hold {ast.unparse(node)!r}. "
                "Write `name: type = value  # meaning`, "
                "where the type is int, float, str, bool, list[int], list[float] or list[str]."
            )
        name = ast.unparse(node.target)
        meaning = lines[(node.end_lineno or 1) - 1][node.end_col_offset :].decode().strip().lstrip("# ")
        found[name] = Parameter(name, ast.unparse(node.annotation), ast.literal_eval(node.value), meaning)
    return found


def declaration(parameters: Iterable[Parameter], values: Mapping[str, Any]) -> str:
    """The source of a parameters cell whose defaults are `values`."""
    return "\n".join(f"{p.name}: {p.kind} = {values[p.name]!r}  # {p.meaning}" for p in parameters)


def check_names(given: Iterable[str], known: Iterable[str]) -> None:
    known = sorted(set(known))
    for name in given:
        if not known:
            raise UserError(f"There is no parameter to set, so leave {name!r} out.")
        if name not in known:
            raise unknown("parameter", name, known)
