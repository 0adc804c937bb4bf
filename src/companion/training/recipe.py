"""Recipes: the model and the optimiser's settings. This file imports no torch."""

from typing import Any, Literal

from pydantic import Field

from companion.methods import MethodInfo, Option, method
from companion.settings import Settings
from companion.theory.groupings import Grouping, grouping

#: Heads converge at each of 30 penalties, from 2 to 4e-9.
HEADS: dict[str, Any] = {
    "optimiser": "ridge",
    "ridge": 2.0,
    "epochs": 30,
    "batch_size": 128,
    "learning_rate": 0.025,
}


class Recipe(Settings):
    """How a run trains. Every method of a study follows the same recipe, ERM included."""

    #: The small CNN from scratch, a pretrained backbone with all layers training, or heads on its features.
    mode: Literal["scratch", "finetune", "frozen"]
    epochs: int = Field(ge=1, le=10_000)
    batch_size: int = Field(ge=2)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    optimiser: Literal["adam", "adamw", "ridge"] = "adam"
    #: For heads: the penalty in the first epoch, which then halves in each. `weight_decay` adds to it.
    ridge: float | None = Field(default=None, gt=0)
    #: The rate falls tenfold after every so many epochs; 0 keeps it constant.
    decay_every: int = Field(default=0, ge=0)
    #: Stop after so many epochs with no better validation loss; 0 never stops.
    patience: int = Field(default=0, ge=0)
    #: Test the weights with the best validation loss, or the last ones.
    keep: Literal["best", "last"] = "best"
    backbone: str = ""
    #: The backbone's commit on Hugging Face, or a hash of its folder's files.
    backbone_identity: str = ""
    #: Where that folder is, which no key or store holds.
    backbone_folder: str = Field(default="", exclude=True)
    #: Read features after the pretrained 1000-way layer, as the primer's code does.
    keep_classifier: bool = False
    image_size: int = Field(default=0, ge=0, le=2048)
    augmentation: Literal["none", "chexpert", "celeba", "primer"] = "none"
    #: Rows that pass through a backbone at once while gradients accumulate; 0 takes as many as fit.
    micro_batch: int = Field(default=0, ge=0)
    #: Units of a trainable layer between the features and the head; 0 for none.
    hidden: int = Field(default=0, ge=0, le=4096)
    #: `auto` is bfloat16 where the hardware has it.
    precision: Literal["auto", "float32"] = "auto"

    def rate(self, epoch: int) -> float:
        """The learning rate of an epoch, counted from 0."""
        return self.learning_rate * 0.1 ** (epoch // self.decay_every if self.decay_every else 0)

    def penalty(self, epoch: int) -> float:
        """The `ridge` optimiser's penalty in an epoch, counted from 0."""
        return self.weight_decay + (self.ridge or 0) * 0.5**epoch


class Treatment(Settings):
    """What sets a run apart from the others that share its rows and its recipe."""

    method: str
    options: dict[str, Option] = Field(default_factory=dict)
    #: The groups that the method trains on.
    grouping: str = "none"
    #: The groups over which the validation loss is averaged, to select a checkpoint.
    selection: str = "none"
    #: By the names above, what is the reader's own. It travels to the workers, and never to a store.
    own: dict[Literal["method", "grouping", "selection"], Any] = Field(default={}, exclude=True, repr=False)

    def method_info(self) -> MethodInfo:
        return self.own.get("method") or method(self.method)

    def rule(self, role: Literal["grouping", "selection"]) -> Grouping:
        return self.own.get(role) or grouping(getattr(self, role))
