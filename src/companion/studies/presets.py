"""The recipe that each data set follows unless told otherwise."""

from typing import Any

from companion.datasets.catalogue import Dataset
from companion.datasets.designs import Design, Shortcut

# "Subgroups Matter", Table 7. The paper trains the CNN for 50 epochs; from the 31st its rate is 1e-6 or less.
_PAPER = {"batch_size": 128, "learning_rate": 1e-3, "weight_decay": 1e-4, "decay_every": 10}
_CNN = _PAPER | {"epochs": 30}
_PHOTOS = _PAPER | {"batch_size": 256, "image_size": 224}
_TABLE_7 = {
    "chexpert": _PHOTOS | {"learning_rate": 5e-4, "epochs": 100, "patience": 10, "augmentation": "chexpert"},
    "celeba": _PHOTOS | {"epochs": 10, "patience": 5, "augmentation": "celeba"},
}
_TEXT = _PAPER | {"batch_size": 32, "learning_rate": 5e-5, "optimiser": "adamw", "epochs": 10, "patience": 5}

# The primer's code, for its Table 1 and Figure 2.
_PRIMER = {
    "batch_size": 256,
    "learning_rate": 2e-4,
    "epochs": 50,
    "patience": 5,
    "keep": "last",
    "keep_classifier": True,
    "image_size": 224,
    "augmentation": "primer",
}

# Our own: the CNN's recipe, shorter on the dial. Heads converge at each of 30 penalties, from 2 to 4e-9.
_DIAL = _PAPER | {"epochs": 15}
_HEADS = {"optimiser": "ridge", "ridge": 2.0, "epochs": 30, "batch_size": 128, "learning_rate": 0.025}
#: Where no epoch is chosen, the penalty must not fade away. Validation rows prefer 0.01 to 0.1.
_LAST_PENALTY = 0.03
#: gDRO's weights must reach their equilibrium within a few short epochs.
HEAD_OPTIONS = {"step_size": 0.3}
_FROZEN_SIDE = {"ham10000": 128, "nih_sample": 128, "mnist": 56, "mnist5k": 56}
HIDDEN_UNITS = 64

_BACKBONES = {"chexpert": "densenet121.tv_in1k", "celeba": "resnet50.tv_in1k"}


def preset(entry: Dataset, design: Design, mode: str, keep: str | None = None) -> dict[str, Any]:
    """The fields of a `Recipe`, for a mode that is `scratch`, `finetune` or `frozen`."""
    fields: dict[str, Any] = {"mode": mode}
    if mode == "scratch":
        return fields | (_CNN if isinstance(design, Shortcut) else _DIAL)
    heads = _HEADS | ({"weight_decay": _LAST_PENALTY} if keep == "last" else {})
    if entry.modality == "features":
        return fields | heads
    if entry.modality == "text":
        return fields | {"backbone": "google-bert/bert-base-uncased"} | (heads if mode == "frozen" else _TEXT)
    fields["backbone"] = _BACKBONES.get(entry.name, "resnet18.tv_in1k")
    if mode == "frozen":
        return fields | heads | {"image_size": _FROZEN_SIDE.get(entry.name, 224)}
    if isinstance(design, Shortcut) and entry.name in _TABLE_7:
        return fields | _TABLE_7[entry.name]
    return fields | _PRIMER | ({"batch_size": 32} if entry.name == "papila" else {})
