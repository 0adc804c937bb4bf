"""NIH ChestX-ray14, and the small sample of it that has the same layout."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from companion.datasets.dataset import Dataset
from companion.datasets.sources.layout import OLDEST, SEX_AGE, Layout, Located

ROWS = {"nih_cxr14": 112_120, "nih_sample": 2_075}
FINDINGS = (
    "atelectasis|cardiomegaly|consolidation|edema|effusion|emphysema|fibrosis|hernia|infiltration|mass|"
    "nodule|pleural_thickening|pneumonia|pneumothorax"
)


@dataclass(frozen=True, kw_only=True)
class _Counted(Layout):
    name: str

    def find(self, folder: Path) -> Located:
        """The files, provided that they are the set asked for: neither may pass for the other."""
        found = super().find(folder)
        with found.tables["metadata"].open() as stream:
            rows = stream.read().lower().count(b".png")
        if rows != ROWS[self.name]:
            other = "".join(f" (that is the data set {key})" for key, count in ROWS.items() if count == rows)
            problem = f"{self.name} has {ROWS[self.name]:,} images, but {rows:,}{other} are listed"
            raise self.absent(folder, problem, partly=not other)
        return found


def _rows(found: Located) -> pd.DataFrame:
    columns = "Image Index", "Finding Labels", "Patient ID", "Patient Age", "View Position"
    sheet = found.read("metadata", *columns, ("Patient Gender", "Patient Sex"))
    findings = sheet.words("Finding Labels")
    known = findings.str.fullmatch(rf"no finding|(?:{FINDINGS})(?:\|(?:{FINDINGS}))*")
    sheet.refuse("Finding Labels", ~known, "'No Finding', or findings joined by '|'")
    age = sheet.numbers("Patient Age", 0, 999, blank=True)
    return pd.DataFrame(
        {
            "id": sheet.ids("Image Index").str.removesuffix(".png"),
            "y": findings != "no finding",
            "patient": sheet.ids("Patient ID", unique=False),
            "sex": sheet.sexes("Patient Gender"),
            "age": age.mask(age > OLDEST) >= 60,  # an impossible age is an unknown one
            "view": sheet.coded("View Position", {"pa": 0, "ap": 1, "": None}),
        }
    )


def _dataset(name: str, title: str, **fields: Any) -> Dataset:
    layout = _Counted(
        name=name,
        prefix="nih_cxr14",
        tables={"metadata": ("Data_Entry_2017_v2020.csv", "Data_Entry_2017.csv")},
        images=r"(\d{8}_\d{3})\.png",
        expected="nih_cxr14/ with Data_Entry_2017_v2020.csv and the PNG images, in folders or zip archives",
        origin="https://nihcc.app.box.com/v/ChestXray-NIHCC",
    )
    return layout.dataset(
        _rows,
        name=name,
        title=title,
        label="any finding",
        attributes=SEX_AGE | {"view": ("PA view", "AP view")},
        shares=(0.6, 0.1, 0.3),
        credit="NIH Clinical Center: Wang et al. (2017), https://nihcc.app.box.com/v/ChestXray-NIHCC",
        licence="free to use with credit",
        **fields,
    )


DATASETS = (
    _dataset("nih_cxr14", "NIH ChestX-ray14"),
    _dataset(
        "nih_sample",
        "NIH ChestX-ray14 sample",
        published="CheXpert",
        stand_in="2,075 NIH chest X-rays at 64×64 pixels, not drawn at random, "
        "stand in for CheXpert and MIMIC-CXR.",
        recorded_identity="ba962cb0f8f089be",
        frozen_side=128,
    ),
)
