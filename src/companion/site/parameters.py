"""A chapter's parameters: reading their declarations, and checking values by name, type and range."""

import ast
import math
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from typing import Any

import yaml
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from companion.errors import UserError, unknown
from companion.plugins import several

# A name means the same in every chapter. For a list, these hold of each item.
RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, 2**31 - 1),
    "seeds": (1, 1000),
    "epochs": (0, 10_000),  # 0 is the data set's default, as for size
    "size": (0, 10_000_000),
    "larger_size": (0, 10_000_000),
    "margin": (0.0001, 1),
    "sampled_partitions": (10, 4140),
    "noise": (0, 1),
    "noise_levels": (0, 1),
    "unfair_strength": (0.01, 1),
    "simulated_rows": (100, 10**9),
    "missed": (0, 1),
    "caution": (0, 1),
    "confidence": (0.6, 0.9999),
    "dials": (0.5, 1),
    "strength": (0.01, 1),
    "ruler_dials": (0.5, 1),
    "strengths": (0.01, 1),
    "rates": (0.5, 0.999),
    "label_shares": (0.001, 1),
    "opacity": (0, 1),
    "opacities": (0, 1),
    "marked": (0.5, 1),
    "tints": (0, 1),
}
_CHOICES = {
    "mode": ("auto", "finetune", "frozen"),
    "direction": ("reported", "written"),
    "mechanism": ("presentation", "prevalence", "annotation"),
}
_RATES = ("aligned", "weaker_aligned")
#: These take the library's names, `module:Name`, and in a notebook the object itself.
_OPEN = ("dataset", "datasets", "method", "methods", "grouping", "groupings")

_TYPES: dict[str, tuple[Any, str]] = {
    "int": (int, "a whole number"),
    "float": (FiniteFloat, "a number"),
    "str": (str, "text"),
    "bool": (bool, "true or false"),
}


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
            return value if value == self.default else _allowed(self.name, value)
        except UserError as mistake:
            raise UserError(f"Parameter {self.name!r}: {mistake}") from None

    def _typed(self, given: Any) -> Any:
        element = self.kind.removeprefix("list[").removesuffix("]")
        kind, wanted = _TYPES[element]

        def typed(item: Any) -> Any:
            if self.name in _OPEN and is_object(item):
                return item
            # Going by its text, True is no number, and 7 is a fine name for a column.
            if not isinstance(item, list | tuple | dict | None):
                item = str(item) if kind is str else str(item).strip()
            return TypeAdapter(kind).validate_python(item)

        with suppress(ValidationError, yaml.YAMLError):
            if element == self.kind:
                return typed(given)
            if (values := list(map(typed, _items(given)))) or not self.default:
                return values
        wanted = wanted if element == self.kind else f"a list, each item {wanted}"
        example = f", as in {self.name}={as_text(self.default)}" if as_text(self.default) else ""
        raise UserError(f"{given!r} will not do. Give {wanted}{example}.")


def _items(given: Any) -> Iterable[Any]:
    if not isinstance(given, str):
        return given if isinstance(given, list | tuple | range) else [given]
    if given.strip().startswith("["):
        return yaml.load(given, yaml.BaseLoader)  # this loader leaves every item as text
    return [item.strip() for item in given.split(",") if item.strip()]


def _allowed(name: str, value: Any) -> Any:
    """A value of the right type, in its usual spelling. In a list of things to try, a repeat counts once."""
    if name in _RATES:
        from companion.theory.cells import check_rates

        if {0, 1} & set(check_rates(value)):
            raise UserError(
                "A rate of 0 or 1 leaves cells empty, and no weights refill those. Try 0.99 or 0.01."
            )
    elif isinstance(value, list):
        if name in (*RANGES, *_OPEN):
            return list(dict.fromkeys(_allowed(name, item) for item in value))
    elif name in RANGES:
        low, high = RANGES[name]
        if not low <= value <= high:
            raise UserError(f"{value} is out of range. Give a number from {low:,} to {high:,}.")
    elif name in _CHOICES:
        if value.casefold() not in _CHOICES[name]:
            raise unknown("value", value, _CHOICES[name])
        return value.casefold()
    elif name == "attribute" or (name == "dataset" and str(value).casefold() == "all"):
        return value.casefold()  # an attribute is checked against the data set when the runs are planned
    elif name in _OPEN:
        usual = _looked_up(name, value).name
        return value if is_object(value) or ":" in value else usual  # a reader's own has no name to go by
    return value


def _looked_up(name: str, value: Any) -> Any:
    from companion.datasets.catalogue import dataset
    from companion.methods import method
    from companion.theory.groupings import grouping

    lookups: dict[str, Any] = {"dataset": dataset, "method": method, "grouping": grouping}
    return lookups[name.removesuffix("s")](value)


def is_object(value: Any) -> bool:
    """Whether a value is a class, a function, a grouping or a data set, which no text can stand for."""
    return callable(value) or is_dataclass(value)


def _name(value: Any) -> str:
    return str(getattr(value, "__name__", None) or getattr(value, "name", value))


def _to_read(value: Any) -> str:
    return ", ".join(_name(item) if is_object(item) else as_text(item) for item in several(value))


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
        return [(name, _to_read(value), self.parameters[name].meaning) for name, value in self.values.items()]

    def suggested(self, change: str) -> dict[str, Any]:
        """The checked values of a chapter's own `name=value ...`, which must differ from the defaults."""
        pairs = dict(word.partition("=")[::2] for word in shlex.split(change))
        try:
            check_names(pairs, self.parameters)
            values = {name: self.parameters[name].checked(text) for name, text in pairs.items()}
        except UserError as mistake:  # the author's fault, not the reader's
            raise ValueError(f"{{parameters}} {change}: {mistake}") from None
        if any(value == self.parameters[name].default for name, value in values.items()):
            raise ValueError(f"{{parameters}} {change}: that is the default. Suggest another value.")
        return values

    def command(self, values: Mapping[str, Any] | None = None) -> str:
        """The command that runs the chapter with `values`, or with those of its own that are changed."""
        words = ["companion", "run", self.chapter]
        for name, value in (self.changed() if values is None else values).items():
            words += ["-p", f"{name}={as_text(value)}"]
        return shlex.join([*words, "-o", f"{self.chapter}.html"])


def as_text(value: Any) -> str:
    """A value as it is typed after `-p NAME=`.

    >>> as_text([0.95, 0.8]), as_text(True), as_text(["age, years", "sex"])
    ('0.95,0.8', 'true', "['age, years', sex]")
    """
    if is_object(value):  # the reader must save it in a file, unless it came from one
        home = value.__module__ if hasattr(value, "__name__") else "__main__"
        return f"{'your_file' if home == '__main__' else home}:{_name(value)}"
    if not isinstance(value, list):
        return str(value).lower() if isinstance(value, bool) else str(value)
    value = [as_text(item) if is_object(item) else item for item in value]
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
