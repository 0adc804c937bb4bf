"""PAPILA: fundus photographs of both eyes of each patient."""

from pathlib import Path

import pandas as pd

from companion.datasets.layout import Layout
from companion.datasets.sheets import OLDEST, Sheet, finish
from companion.datasets.stored import Stored
from companion.errors import UserError

LAYOUT = Layout(
    prefix="papila",
    tables={"OD": ("patient_data_od.xlsx",), "OS": ("patient_data_os.xlsx",)},
    images=r"FundusImages/(RET\d+O[DS])\.jpg",
    expected="papila/ with PAPILA.zip, or its folders ClinicalData and FundusImages",
    origin="https://doi.org/10.6084/m9.figshare.14798004",
)
fingerprint = LAYOUT.fingerprint

#: Healthy, glaucoma, and suspect, which has no label and is left out.
DIAGNOSES = {"0": 0, "1": 1, "2": None}


def load(folder: Path) -> pd.DataFrame:
    found = LAYOUT.find(folder)
    eyes = pd.concat([_eye(file, side) for side, file in found.tables.items()])
    return finish(eyes.dropna(subset="y"), found.images, found.tables["OD"])


def _eye(file: Stored, side: str) -> pd.DataFrame:
    # The header takes three rows, the last with only "ID". A column's name is the lowest one given.
    cells = Sheet.workbook(file, header=None)
    ends = cells.index[cells.iloc[:, :1].isin(["ID"]).any(axis=1)]
    if ends.empty:
        raise UserError(f"{file} has no column 'ID'. Use the file as it is published.")
    names = cells.loc[: ends[0]].ffill().iloc[-1]
    sheet = Sheet.of(
        file, cells.loc[ends[0] + 1 :].set_axis(names, axis=1), "ID", "Age", "Gender", "Diagnosis"
    )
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
