"""HAM10000: dermatoscopic images of skin lesions, several of some lesions."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from companion.datasets.ruler import DRAWING
from companion.datasets.sampling import SPLITS
from companion.datasets.sources.layout import SEX, Layout, Located
from companion.settings import digest
from companion.streams import stream

LAYOUT = Layout(
    prefix="ham10000",
    tables={"metadata": ("HAM10000_metadata.csv", "HAM10000_metadata", "HAM10000_metadata.tab")},
    optional={split: (f"paper_splits/{split}.csv",) for split in SPLITS},
    images=r"(ISIC_\d+)\.jpg",
    expected="ham10000/ with HAM10000_metadata.csv and HAM10000_images_part_1 and _2, zipped or unpacked",
    origin="https://doi.org/10.7910/DVN/DBW86T",
)

#: Basal cell carcinoma (bcc) is a cancer, though the primer's code counts it as benign.
MALIGNANT = {"mel": 1, "bcc": 1, "akiec": 1, "nv": 0, "bkl": 0, "vasc": 0, "df": 0}


def _rows(found: Located) -> pd.DataFrame:
    sheet = found.read("metadata", "image_id", "lesion_id", "dx", "sex", "age")
    table = pd.DataFrame(
        {
            "id": sheet.ids("image_id"),
            "y": sheet.coded("dx", MALIGNANT),
            "patient": sheet.ids("lesion_id", unique=False),
            "sex": sheet.sexes("sex"),
            "age": sheet.ages("age") > 60,
        }
    )
    if any(split in found.tables for split in SPLITS):
        table["split"] = table["id"].map(_published_splits(found))
    return table


def _published_splits(found: Located) -> dict[str, str]:
    splits: dict[str, str] = {}
    for split in SPLITS:
        if split not in found.tables:
            problem = f"Beside the other split files there is no paper_splits/{split}.csv"
            raise LAYOUT.absent(found.folder, problem, partly=True)
        sheet = found.read(split, "image_id")
        ids = sheet.ids("image_id")
        sheet.refuse("image_id", ids.isin(list(splits)), "an image that no other split has")
        splits |= dict.fromkeys(ids, split)
    return splits


def _balanced_rows(folder: Path) -> pd.DataFrame:
    """Every malignant image, and as many benign ones. `ruler` is dealt evenly until a design assigns it."""
    table = _LESIONS.load(folder).drop(columns=["age", "split"], errors="ignore").dropna(subset="sex")
    shuffled = table.iloc[stream(0, "balance").permutation(len(table))]
    kept = shuffled.groupby("y").head(table["y"].value_counts().min()).sort_values("id", ignore_index=True)
    return kept.assign(ruler=(kept.groupby(["y", "sex"]).cumcount() % 2).astype("Int8"))


def _with_ruler(identity: str) -> str:
    return digest([identity, "ruler", DRAWING])[:16]


_RECORDED = "45dbe49bdac5bb2a"
_LESIONS = LAYOUT.dataset(
    _rows,
    name="ham10000",
    title="HAM10000",
    label="malignant",
    attributes=SEX | {"age": ("60 or under", "over 60")},
    shortcut=("age", "sex"),
    sizes=(1300, 200, 400),
    published="HAM10000",
    credit="Tschandl, Rosendahl and Kittler (2018)",
    licence="CC BY-NC 4.0",
    recorded_identity=_RECORDED,
    recorded_copy="All 10,015 images, shrunk from 600×450 to 128×96 pixels.",
    frozen_side=128,
)
DATASETS = (
    _LESIONS,
    replace(
        _LESIONS,
        name="ham10000_ruler",
        title="HAM10000 with a planted ruler",
        load=_balanced_rows,
        fingerprint=lambda folder: _with_ruler(_LESIONS.fingerprint(folder)),
        recorded_identity=_with_ruler(_RECORDED),
        attributes=SEX | {"ruler": ("no ruler", "a planted ruler")},
        planted="ruler",
        shortcut=("ruler", "sex"),
        sizes=(1800, 300, 700),
        shares=(0.6, 0.1, 0.3),
        published=None,
        stand_in="The lesions are real, with the classes balanced. We draw the ruler on the image.",
    ),
)
