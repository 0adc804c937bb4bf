"""What a run is: its specification, and its result."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from companion.datasets.draws import DataSpec
from companion.settings import digest
from companion.training.recipe import Recipe, Treatment

#: Part of every key. Raise it when the same specification would train a different model.
PROTOCOL = 1


class RunSpec(Treatment):
    """Everything that decides one trained model."""

    data: DataSpec
    recipe: Recipe
    #: A fingerprint of the method's code, unless that is as released, and of any grouping of the reader's.
    code: str = ""
    #: Whether the worker sends the model back too. It is no part of the key.
    exported: bool = Field(default=False, exclude=True, repr=False)

    @cached_property
    def key(self) -> str:
        return digest([PROTOCOL, self.described()])

    @property
    def runs_readers_code(self) -> bool:
        functions = [rule.function for role, rule in self.own.items() if role != "method"]
        return "method" in self.own or any(functions) or self.data.design.is_readers

    def __str__(self) -> str:
        return f"{self.data.dataset} {self.method} on {self.grouping}, seed {self.data.seed}"


@dataclass(frozen=True)
class Run:
    """A model's logits (`scores`) on the validation and test `rows`, or the `error` that stopped it."""

    spec: RunSpec
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    scores: np.ndarray = field(default_factory=lambda: np.empty(0))
    details: dict[str, Any] = field(default_factory=dict)
    origin: Literal["trained now", "stored", "recorded", "failed"] = "trained now"
    error: str = ""
    #: For a run that is `exported`, the content of its model's files by name. No store keeps them.
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
