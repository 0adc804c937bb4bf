"""Designs: what is to be predicted from a data set, and how its splits are biased."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, field_serializer, field_validator, model_serializer
from pydantic_core import to_jsonable_python

from companion.settings import Settings, digest
from companion.theory.cells import PAPER_RATES, check_rates

Mechanism = Literal["none", "presentation", "prevalence", "annotation"]
#: On digits: the best AUC with which the group can be told from the digit's tint.
Dial = Annotated[float | None, Field(ge=0.5, lt=1)]
Size = Annotated[int | None, Field(ge=64)]


class Design(Settings):
    kind: str
    #: The number of training rows; None takes the data set's own.
    size: Size = None

    @model_serializer(mode="wrap")
    def _always_with_kind(self, serialised: Callable[["Design"], dict[str, Any]]) -> dict[str, Any]:
        if type(self).__module__ == __name__:
            return {"kind": self.kind} | serialised(self)
        # A reader's subclass may change its defaults, so every field counts.
        return {"class": type(self).__name__} | to_jsonable_python(dict(self))

    @classmethod
    def named(cls, name: str) -> "type[Design] | None":
        """The subclass of that name, if this process has defined one."""
        found = (each if each.__name__ == name else each.named(name) for each in cls.__subclasses__()[::-1])
        return next(filter(None, found), None)


class Shortcut(Design):
    """The first paper: A agrees with Y at the rates `aligned` in training, and by chance in testing."""

    kind: Literal["shortcut"] = "shortcut"
    aligned: tuple[float, float] = PAPER_RATES

    _checked = field_validator("aligned", mode="before")(check_rates)


class Separability(Design):
    """The primer's Table 1: the attribute itself is the label."""

    kind: Literal["separability"] = "separability"
    attribute: str
    dial: Dial = None


class Disease(Design):
    """Predict the label after `mechanism` has struck a share `strength` of Group 1's positives.

    It strikes the training and validation rows. The test rows stay clean.
    """

    kind: Literal["disease"] = "disease"
    attribute: str
    dial: Dial = None
    mechanism: Mechanism = "none"
    strength: float = Field(default=0.0, ge=0, le=1)


class Own(Design):
    """The reader's table, whose labels, attributes, patients and splits have the hash `table`.

    With an `attribute`, the task is to tell its `levels` from the rest. `size` counts the training rows.
    """

    kind: Literal["own"] = "own"
    table: str
    size: int
    attribute: str = ""
    levels: tuple[int, ...] = ()


class DataSpec(Settings):
    """Everything that fixes a run's rows. Runs that share one are paired."""

    dataset: str
    identity: str
    design: Shortcut | Separability | Disease | Own = Field(discriminator="kind")
    seed: int = Field(ge=0)

    @field_validator("design", mode="wrap")
    @classmethod
    def _with_subclasses(cls, design: Any, validated: Callable[[Any], Design]) -> Design:
        if isinstance(design, dict) and (subclass := Design.named(design.get("class", ""))):
            return subclass(**{name: value for name, value in design.items() if name != "class"})
        return design if isinstance(design, Design) else validated(design)

    @field_serializer("design")
    def _as_its_own_class(self, design: Design) -> dict[str, Any]:
        return design.described()

    @cached_property
    def key(self) -> str:
        return digest(self.described())
