"""PAPILA: fundus photographs of both eyes of each patient."""

from pathlib import Path

import pandas as pd

from companion.datasets.dataset import Dataset
from companion.datasets.recipes import MEDICAL_IMAGES
from companion.datasets.sources.checked import OLDEST, SEX_AGE, Checked, finish
from companion.datasets.sources.layout import Layout
from companion.datasets.stored import Stored

LAYOUT = Layout(
    prefix="papila",
    tables={"OD": ("patient_data_od.xlsx",), "OS": ("patient_data_os.xlsx",)},
    images=r"FundusImages/(RET\d+O[DS])\.jpg",
    expected="papila/ with PAPILA.zip, or its folders ClinicalData and FundusImages",
    origin="https://doi.org/10.6084/m9.figshare.14798004",
)

#: Healthy, glaucoma, and suspect, which has no label and is left out.
DIAGNOSES = {"0": 0, "1": 1, "2": None}


def load(folder: Path) -> pd.DataFrame:
    found = LAYOUT.find(folder)
    eyes = pd.concat([_eye(file, side) for side, file in found.tables.items()])
    return finish(eyes.dropna(subset="y"), found.images, found.tables["OD"])


def _eye(file: Stored, side: str) -> pd.DataFrame:
    # The header takes three rows. The first column is named only in the last of them.
    sheet = Checked.read(file, ("ID", ""), "Age", "Gender", "Diagnosis")
    sheet = sheet.where(~sheet.words("ID").eq("id")[::-1].cummax()[::-1])
    patient = sheet.ids("ID").str.removeprefix("#")
    return pd.DataFrame(
        {
            "id": "RET" + patient + side,
            "y": sheet.coded("Diagnosis", DIAGNOSES),
            "patient": patient,
            "sex": sheet.coded("Gender", {"0": 0, "1": 1, "": None}),
            "age": sheet.numbers("Age", 0, OLDEST, blank=True) >= 60,
        }
    )


DATASETS = (
    Dataset(
        name="papila",
        title="PAPILA",
        modality="image",
        label="glaucoma",
        attributes=SEX_AGE,
        shares=(0.7, 0.1, 0.2),
        published="PAPILA",
        credit="Kovalyk et al. (2022)",
        licence="see https://doi.org/10.6084/m9.figshare.14798004",
        load=load,
        fingerprint=LAYOUT.fingerprint,
        finetuning={"plain": MEDICAL_IMAGES | {"batch_size": 32}},
    ),
)
