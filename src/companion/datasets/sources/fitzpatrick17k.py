"""Fitzpatrick17k: clinical photographs of skin conditions, with skin types and no patient ids."""

from pathlib import Path

import pandas as pd

from companion.datasets.dataset import Dataset
from companion.datasets.sources.checked import Checked, finish
from companion.datasets.sources.layout import Layout

LAYOUT = Layout(
    prefix="fitzpatrick17k",
    tables={"metadata": ("fitzpatrick17k.csv",)},
    images=r"([0-9a-f]{32})\.jpg",
    expected="fitzpatrick17k/ with fitzpatrick17k.csv and the images, each named <md5hash>.jpg",
    origin="https://github.com/mattgroh/fitzpatrick17k (the images by its request form)",
)

DARKER = {"1": 0, "2": 0, "3": 0, "4": 1, "5": 1, "6": 1, "-1": None}
MALIGNANT = {"malignant": 1, "benign": 0, "non-neoplastic": 0}


def load(folder: Path) -> pd.DataFrame:
    found = LAYOUT.find(folder)
    skin = "fitzpatrick_scale", "fitzpatrick"
    sheet = Checked.read(found.tables["metadata"], "md5hash", "three_partition_label", skin)
    ids = sheet.ids("md5hash")
    table = pd.DataFrame(
        {
            "id": ids,
            "y": sheet.coded("three_partition_label", MALIGNANT),
            "patient": ids,
            "skin": sheet.coded("fitzpatrick_scale", DARKER),
        }
    )
    return finish(table, found.images, sheet.file)


DATASETS = (
    Dataset(
        name="fitzpatrick17k",
        title="Fitzpatrick17k",
        modality="image",
        label="malignant",
        attributes={"skin": ("skin types I to III", "skin types IV to VI")},
        published="Fitzpatrick17k",
        credit="Groh et al. (2021)",
        licence="CC BY-NC-SA 3.0",
        load=load,
        fingerprint=LAYOUT.fingerprint,
    ),
)
