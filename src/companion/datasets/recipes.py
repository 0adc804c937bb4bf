"""Published recipes that several sources share, as fields of `training.recipe.Recipe`."""

from typing import Any

# "Subgroups Matter", Table 7.
STEPPED: dict[str, Any] = {"batch_size": 128, "learning_rate": 1e-3, "weight_decay": 1e-4, "decay_every": 10}
PHOTOS = STEPPED | {"batch_size": 256, "image_size": 224}
TEXT = STEPPED | {"batch_size": 32, "learning_rate": 5e-5, "optimiser": "adamw", "epochs": 10, "patience": 5}
# The primer's code, for its Table 1 and Figure 2.
MEDICAL_IMAGES: dict[str, Any] = {
    "batch_size": 256,
    "learning_rate": 2e-4,
    "epochs": 50,
    "patience": 5,
    "keep": "last",
    "keep_classifier": True,
    "image_size": 224,
    "augmentation": "primer",
}
