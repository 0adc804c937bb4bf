"""PAPILA: fundus photographs of both eyes of each patient."""

import pandas as pd

from companion.datasets.recipes import MEDICAL_IMAGES
from companion.datasets.sources.layout import SEX_AGE, Layout, Located

LAYOUT = Layout(
    prefix="papila",
    tables={"OD": ("patient_data_od.xlsx",), "OS": ("patient_data_os.xlsx",)},
    images=r"FundusImages/(RET\d+O[DS])\.jpg",
    expected="papila/ with PAPILA.zip, or its folders ClinicalData and FundusImages",
    origin="https://doi.org/10.6084/m9.figshare.14798004",
)

#: Healthy, glaucoma, and suspect, which has no label and is left out.
DIAGNOSES = {"0": 0, "1": 1, "2": None}


def _rows(found: Located) -> pd.DataFrame:
    return pd.concat([_eye(found, side) for side in found.tables]).dropna(subset="y")


def _eye(found: Located, side: str) -> pd.DataFrame:
    # The header takes three rows. The first column is named only in the last of them.
    sheet = found.read(side, ("ID", ""), "Age", "Gender", "Diagnosis")
    sheet = sheet.where(~sheet.words("ID").eq("id")[::-1].cummax()[::-1])
    patient = sheet.ids("ID").str.removeprefix("#")
    return pd.DataFrame(
        {
            "id": "RET" + patient + side,
            "y": sheet.coded("Diagnosis", DIAGNOSES),
            "patient": patient,
            "sex": sheet.coded("Gender", {"0": 0, "1": 1, "": None}),
            "age": sheet.ages("Age") >= 60,
        }
    )


DATASETS = (
    LAYOUT.dataset(
        _rows,
        name="papila",
        title="PAPILA",
        label="glaucoma",
        attributes=SEX_AGE,
        shares=(0.7, 0.1, 0.2),
        published="PAPILA",
        credit="Kovalyk et al. (2022)",
        licence="see https://doi.org/10.6084/m9.figshare.14798004",
        finetuning={"plain": MEDICAL_IMAGES | {"batch_size": 32}},
    ),
)
