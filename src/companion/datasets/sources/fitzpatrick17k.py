"""Fitzpatrick17k: clinical photographs of skin conditions, with skin types and no patient ids."""

from dataclasses import replace
from typing import Any

import pandas as pd

from companion.datasets.sources.layout import Layout, Located

LAYOUT = Layout(
    prefix="fitzpatrick17k",
    tables={"metadata": ("fitzpatrick17k.csv",)},
    images=r"([0-9a-f]{32})\.jpg",
    expected="fitzpatrick17k/ with fitzpatrick17k.csv and the images, each named <md5hash>.jpg",
    origin="https://github.com/mattgroh/fitzpatrick17k (the images by its request form)",
    sample_images=4087,
)

DARKER = {"1": 0, "2": 0, "3": 0, "4": 1, "5": 1, "6": 1, "-1": None}
MALIGNANT = {"malignant": 1, "benign": 0, "non-neoplastic": 0}


def _rows(found: Located) -> pd.DataFrame:
    skin = "fitzpatrick_scale", "fitzpatrick"
    sheet = found.read("metadata", "md5hash", "three_partition_label", skin)
    ids = sheet.ids("md5hash")
    malignant, darker = sheet.coded("three_partition_label", MALIGNANT), sheet.coded(skin[0], DARKER)
    return pd.DataFrame({"id": ids, "y": malignant, "patient": ids, "skin": darker})


_SHARED: dict[str, Any] = {
    "label": "malignant",
    "attributes": {"skin": ("skin types I to III", "skin types IV to VI")},
    "published": "Fitzpatrick17k",
    "credit": "Groh et al. (2021)",
    "licence": "CC BY-NC-SA 3.0",
}
DATASETS = (
    LAYOUT.dataset(_rows, name="fitzpatrick17k", title="Fitzpatrick17k", **_SHARED),
    replace(LAYOUT, is_sample=True, other_prefixes=("skin_sample",)).dataset(
        _rows,
        name="fitzpatrick17k_sample",
        title="Fitzpatrick17k sample",
        shares=(0.6, 0.1, 0.3),
        frozen_side=128,
        stand_in="4,087 photographs of 21 conditions at 128×128 pixels, not drawn at random, "
        "stand in for Fitzpatrick17k.",
        recorded_identity="22886b64f61dd917",
        **_SHARED,
    ),
)
