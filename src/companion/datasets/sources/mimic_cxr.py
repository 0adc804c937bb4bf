"""MIMIC-CXR-JPG, joined to MIMIC-IV for sex, age and race."""

import pandas as pd

from companion.datasets.sources.layout import RACES, SEX_AGE_RACE, Layout, Located, race_group

LAYOUT = Layout(
    prefix="mimic",
    tables={
        "images": ("mimic-cxr-2.0.0-metadata.csv",),
        "labels": ("mimic-cxr-2.0.0-chexpert.csv",),
        "patients": ("patients.csv",),
        "admissions": ("admissions.csv",),
    },
    images=r"s\d+/([0-9a-f-]+)\.jpg",
    expected="mimic_cxr/ with mimic-cxr-2.0.0-metadata.csv.gz, mimic-cxr-2.0.0-chexpert.csv.gz, "
    "files/p*/p*/s*/*.jpg, and MIMIC-IV's patients.csv.gz and admissions.csv.gz",
    origin="https://physionet.org/content/mimic-cxr-jpg/ and https://physionet.org/content/mimiciv/ "
    "(apply for credentialed access)",
)


def _rows(found: Located) -> pd.DataFrame:
    images = found.read("images", "dicom_id", "subject_id", "study_id", "ViewPosition", "StudyDate")
    images = images.where(images.words("ViewPosition").isin(["ap", "pa"]))
    labels = found.read("labels", "study_id", "No Finding")
    findings = (~labels.positive("No Finding")).set_axis(labels.ids("study_id"))
    patient = images.ids("subject_id", unique=False)
    people = _people(found).reindex(patient).set_axis(patient.index)
    year = images.numbers("StudyDate", 1900_01_01, 2999_12_31, blank=True) // 10_000
    table = pd.DataFrame(
        {
            "id": images.ids("dicom_id"),
            "y": images.ids("study_id", unique=False).map(findings),
            "patient": patient,
            "sex": people["sex"],
            "age": year - people["born"] >= 60,
            "race": patient.map(_races(found)),
        }
    )
    return table.dropna(subset=["y", "race"])


def _people(found: Located) -> pd.DataFrame:
    """Dates are shifted for each patient, alike in both databases, so ages are differences of years."""
    sheet = found.read("patients", "subject_id", "gender", "anchor_age", "anchor_year")
    year, age = sheet.numbers("anchor_year", 1900, 2999), sheet.ages("anchor_age")
    people = pd.DataFrame({"sex": sheet.sexes("gender"), "born": year - age})
    return people.set_axis(sheet.ids("subject_id"))


def _races(found: Located) -> pd.Series:
    """The race group of each patient whose admissions all agree on White, Black or Asian."""
    sheet = found.read("admissions", "subject_id", ("race", "ethnicity"))
    broad = sheet.words("race").str.extract(RACES, expand=False).fillna("other")
    recorded = broad.groupby(sheet.ids("subject_id", unique=False))
    return race_group(recorded.first()[recorded.nunique() == 1])


DATASETS = (
    LAYOUT.dataset(
        _rows,
        name="mimic_cxr",
        title="MIMIC-CXR",
        label="any finding",
        attributes=SEX_AGE_RACE,
        shares=(0.6, 0.1, 0.3),
        published="MIMIC",
        credit="Johnson et al. (2019), with demographics from MIMIC-IV",
        licence="PhysioNet's credentialed licence",
    ),
)
