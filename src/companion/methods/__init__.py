"""The methods by name. Each is a short file here that changes one or two things about ERM."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING

from companion.errors import unknown
from companion.theory.groupings import MODEL_BASED, REWEIGHTING, TWO_GROUPS

if TYPE_CHECKING:
    from companion.methods.erm import ERM

Option = bool | int | float | str


@dataclass(frozen=True)
class MethodInfo:
    """What can be known of a method without importing torch."""

    name: str  # also the name of its file
    title: str
    class_name: str
    groupings: tuple[str, ...] = ()  # trained when none are named; empty if it trains on no groups
    options: dict[str, Option] = field(default_factory=dict)
    choices: dict[str, tuple[str, ...]] = field(default_factory=dict)
    adversarial: bool = False  # needs a representation that can change
    selects_on_groups: bool = False
    balances_groups: bool = False  # its objective is the mean of its groups' losses

    def load(self) -> type["ERM"]:
        return getattr(import_module(f"companion.methods.{self.name}"), self.class_name)


_ALL = (
    MethodInfo("erm", "ERM", "ERM"),
    MethodInfo("resampling", "Resampling", "Resampling", REWEIGHTING, balances_groups=True),
    MethodInfo("reweighting", "Reweighting", "Reweighting", REWEIGHTING, balances_groups=True),
    MethodInfo("optimal", "Optimal weights", "OptimalWeights", ("A", "S", "AS")),
    MethodInfo(
        "gdro",
        "gDRO",
        "GroupDRO",
        REWEIGHTING,
        {"step_size": 0.01, "adjustment": 1.0, "sampler": "shuffled"},
        {"sampler": ("shuffled", "balanced")},
        selects_on_groups=True,
    ),
    MethodInfo(
        "domainind",
        "DomainInd",
        "DomainInd",
        MODEL_BASED,
        {"inference": "sum"},
        {"inference": ("sum", "largest")},
    ),
    MethodInfo("cfair", "CFair", "CFair", TWO_GROUPS, {"mu": 0.1}, adversarial=True),
    MethodInfo("jtt", "JTT", "JustTrainTwice", (), {"first_epochs": 2, "upweight": 20.0}),
    MethodInfo("adversarial", "Adversarial", "Adversarial", ("A",), {"penalty": 3.0}, adversarial=True),
)
METHODS = {info.name: info for info in _ALL}


def method(name: str) -> MethodInfo:
    if name.casefold() not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name.casefold()]
