"""The methods by name. Each is a short file here that changes one or two things about ERM."""

from dataclasses import dataclass, field, replace
from importlib import import_module
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any

from companion.errors import UserError, unknown
from companion.plugins import resolved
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
    on_features: bool = False  # a linear head on fixed features: a network is first trained by ERM
    selects_on_groups: bool = False
    balances_groups: bool = False  # its objective is the mean of its groups' losses
    plugin: type["ERM"] | None = None  # a reader's class

    def load(self) -> type["ERM"]:
        return self.plugin or getattr(import_module(f"companion.methods.{self.name}"), self.class_name)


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
    MethodInfo("erasure", "Erasure", "Erasure", ("A",), on_features=True),
    MethodInfo("subg", "SUBG", "Subsampling", REWEIGHTING, balances_groups=True),
    MethodInfo("dfr", "DFR", "LastLayerRetraining", REWEIGHTING),
    MethodInfo("logit_adjustment", "Logit adjustment", "LogitAdjustment", REWEIGHTING),
)
METHODS = {info.name: info for info in _ALL}


#: What a reader's class may declare, as attributes.
_DECLARED = ("title", "groupings", "choices", "adversarial", "selects_on_groups", "balances_groups")


def method(given: "str | type[ERM]") -> MethodInfo:
    """A method by its name, in any letter case, or one's own: a subclass of `ERM`, or `module:Name`."""
    if isinstance(found := resolved(given), str):
        if found.casefold() not in METHODS:
            raise unknown("method", found, METHODS)
        return METHODS[found.casefold()]
    if not (bases := inherited(found)):
        raise UserError(f"{given!r:.80} is not a method. Give a subclass of companion.methods.erm.ERM.")
    if bases[0].load() is found:
        return bases[0]
    if (name := found.__name__).casefold() in METHODS:
        raise UserError(f"The book has a method called {name!r}. Give your class another name.")
    fields: dict[str, Any] = {"name": name, "title": name, "class_name": name, "plugin": found}
    fields |= {"groupings": REWEIGHTING} if bases[0].name == "erm" else {}
    fields |= {key: getattr(found, key) for key in _DECLARED if hasattr(found, key)}
    return replace(bases[0], options=_options(found, bases[0].options), **fields)


def inherited(plugin: Any) -> list[MethodInfo]:
    """The book's methods that a class builds on, the nearest first."""
    ours = {(f"{__name__}.{info.name}", info.class_name): info for info in METHODS.values()}
    places = [(base.__module__, base.__name__) for base in getattr(plugin, "__mro__", ())]
    return [ours[place] for place in places if place in ours]


def _options(plugin: type["ERM"], usual: dict[str, Option]) -> dict[str, Option]:
    """A class's options are the arguments of its `__init__`, after the problem."""
    options: dict[str, Any] = {}
    for base in reversed(plugin.__mro__[: plugin.__mro__.index(METHODS["erm"].load())]):
        if "__init__" in vars(base):
            arguments = list(signature(vars(base)["__init__"]).parameters.values())[2:]
            passes_on = any(argument.kind is Parameter.VAR_KEYWORD for argument in arguments)
            options = (options if passes_on else {}) | {
                each.name: usual.get(each.name) if each.default is Parameter.empty else each.default
                for each in arguments
                if each.kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
            }
    for name in (name for name, default in options.items() if not isinstance(default, Option)):
        raise UserError(
            f"The option {name} of {plugin.__name__} needs a default: a number, a word or a bool."
        )
    return options
