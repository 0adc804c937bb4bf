"""NIH ChestX-ray14, and the small sample of it that has the same layout."""

from pathlib import Path
from typing import Any

import pandas as pd

from companion.datasets.dataset import Dataset
from companion.datasets.sources.checked import OLDEST, SEX_AGE, SEXES, Checked, finish
from companion.datasets.sources.layout import Layout, Located

LAYOUT = Layout(
    prefix="nih_cxr14",
    tables={"metadata": ("Data_Entry_2017_v2020.csv", "Data_Entry_2017.csv")},
    images=r"(\d{8}_\d{3})\.png",
    expected="nih_cxr14/ with Data_Entry_2017_v2020.csv and the PNG images, in folders or zip archives",
    origin="https://nihcc.app.box.com/v/ChestXray-NIHCC",
)
ROWS = {"nih_cxr14": 112_120, "nih_sample": 2_075}
FINDINGS = (
    "atelectasis|cardiomegaly|consolidation|edema|effusion|emphysema|fibrosis|hernia|infiltration|mass|"
    "nodule|pleural_thickening|pneumonia|pneumothorax"
)


def _find(folder: Path, name: str) -> Located:
    """The files, provided that they are the set asked for: neither may pass for the other."""
    found = LAYOUT.find(folder)
    with found.tables["metadata"].open() as stream:
        rows = stream.read().lower().count(b".png")
    if rows != ROWS[name]:
        other = "".join(f" (that is the data set {key})" for key, count in ROWS.items() if count == rows)
        problem = f"{name} has {ROWS[name]:,} images, but {rows:,}{other} are listed"
        raise LAYOUT.absent(folder, problem, partly=not other)
    return found


def _table(found: Located) -> pd.DataFrame:
    file = found.tables["metadata"]
    sex = "Patient Gender", "Patient Sex"
    sheet = Checked.read(
        file, "Image Index", "Finding Labels", "Patient ID", "Patient Age", sex, "View Position"
    )
    findings = sheet.words("Finding Labels")
    known = findings.str.fullmatch(rf"no finding|(?:{FINDINGS})(?:\|(?:{FINDINGS}))*")
    sheet.refuse("Finding Labels", ~known, "'No Finding', or findings joined by '|'")
    age = sheet.numbers("Patient Age", 0, 999, blank=True)
    table = pd.DataFrame(
        {
            "id": sheet.ids("Image Index").str.removesuffix(".png"),
            "y": findings != "no finding",
            "patient": sheet.ids("Patient ID", unique=False),
            "sex": sheet.coded("Patient Gender", SEXES),
            "age": age.mask(age > OLDEST) >= 60,  # an impossible age is an unknown one
            "view": sheet.coded("View Position", {"pa": 0, "ap": 1, "": None}),
        }
    )
    return finish(table, found.images, file)


def load(folder: Path) -> pd.DataFrame:
    return _table(_find(folder, "nih_cxr14"))


def load_sample(folder: Path) -> pd.DataFrame:
    return _table(_find(folder, "nih_sample"))


def fingerprint(folder: Path) -> str:
    return _find(folder, "nih_cxr14").fingerprint()


def fingerprint_sample(folder: Path) -> str:
    return _find(folder, "nih_sample").fingerprint()


_SHARED: dict[str, Any] = {
    "modality": "image",
    "label": "any finding",
    "attributes": SEX_AGE | {"view": ("PA view", "AP view")},
    "shares": (0.6, 0.1, 0.3),
    "credit": "NIH Clinical Center: Wang et al. (2017), https://nihcc.app.box.com/v/ChestXray-NIHCC",
    "licence": "free to use with credit",
}
DATASETS = (
    Dataset(
        name="nih_cxr14",
        title="NIH ChestX-ray14",
        load=load,
        fingerprint=fingerprint,
        **_SHARED,
    ),
    Dataset(
        name="nih_sample",
        title="NIH ChestX-ray14 sample",
        published="CheXpert",
        stand_in="2,075 NIH chest X-rays at 64×64 pixels, not drawn at random, "
        "stand in for CheXpert and MIMIC-CXR.",
        recorded_identity="ba962cb0f8f089be",
        load=load_sample,
        fingerprint=fingerprint_sample,
        frozen_side=128,
        **_SHARED,
    ),
)
