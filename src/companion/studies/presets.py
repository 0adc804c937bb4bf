"""The recipe that each data set follows unless told otherwise."""

from typing import Any

from companion.datasets.dataset import Dataset
from companion.datasets.designs import Design
from companion.datasets.recipes import MEDICAL_IMAGES, STEPPED, TEXT
from companion.training.recipe import HEADS

#: Where no epoch is chosen, the penalty must not fade away. Validation rows prefer 0.01 to 0.1.
_LAST_PENALTY = 0.03
#: gDRO's weights must reach their equilibrium within a few short epochs, so each batch needs every group.
HEAD_OPTIONS = {"step_size": 1.2, "sampler": "balanced"}
HIDDEN_UNITS = 64


def preset(entry: Dataset, design: Design, mode: str, keep: str | None = None) -> dict[str, Any]:
    """The fields of a `Recipe`, for a mode that is `scratch`, `finetune` or `frozen`."""
    fields: dict[str, Any] = {"mode": mode}
    if mode == "scratch":
        return fields | STEPPED | {"epochs": design.cnn_epochs}
    of_text = entry.modality == "text"
    if entry.modality != "features":
        fields["backbone"] = entry.backbone or (
            "google-bert/bert-base-uncased" if of_text else "resnet18.tv_in1k"
        )
    if mode == "finetune":
        return fields | dict(entry.finetuning.get(design.family, TEXT if of_text else MEDICAL_IMAGES))
    if entry.modality in ("image", "digits"):
        fields["image_size"] = entry.frozen_side
    return fields | HEADS | ({"weight_decay": _LAST_PENALTY} if keep == "last" else {})
