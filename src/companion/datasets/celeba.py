"""CelebA: aligned photographs of celebrities, about twenty of each."""

from pathlib import Path

import pandas as pd

from companion.datasets.layout import Layout
from companion.datasets.sheets import Sheet, finish
from companion.datasets.stored import Stored

LAYOUT = Layout(
    prefix="celeba",
    # Kaggle's copy lacks the identities. They are required, or one face would be in training and in test.
    tables={
        "attributes": ("list_attr_celeba.txt", "list_attr_celeba.csv"),
        "people": ("identity_CelebA.txt",),
    },
    images=r"img_align_celeba/(\d+\.jpg)",
    expected="celeba/ with list_attr_celeba.txt (or Kaggle's .csv), identity_CelebA.txt, "
    "and img_align_celeba, zipped or unpacked",
    origin="https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html",
)
fingerprint = LAYOUT.fingerprint

COLUMNS = "image_id", "Blond_Hair", "Male", "Smiling"
SIGNS = {"1": 1, "-1": 0}


def load(folder: Path) -> pd.DataFrame:
    found = LAYOUT.find(folder)
    sheet = _attributes(found.tables["attributes"])
    ids = sheet.ids("image_id")
    person = ids.map(_people(found.tables["people"]))
    sheet.refuse("image_id", person.isna(), f"an image that {found.tables['people']} lists")
    table = pd.DataFrame(
        {
            "id": ids,
            "y": sheet.coded("Blond_Hair", SIGNS),
            "patient": person,
            "sex": 1 - sheet.coded("Male", SIGNS),
            "smiling": sheet.coded("Smiling", SIGNS),
        }
    )
    return finish(table, found.images, sheet.file)


def _attributes(file: Stored) -> Sheet:
    if ".csv" in Path(file.name.lower()).suffixes:
        return Sheet.read(file, *COLUMNS)
    # The first line is a count, and the header has no name for the file column.
    with file.open() as stream:
        count, names = int(stream.readline().decode("utf-8-sig")), stream.readline().decode().split()
        names = ["image_id", *(name for name in names if name != "image_id")]
        cells = pd.read_csv(stream, sep=r"\s+", header=None, dtype=str)
        if cells.dropna().shape != (count, len(names)):
            raise ValueError(f"it should hold {count:,} rows of {len(names)} values")
    return Sheet.of(file, cells.set_axis(names, axis=1), *COLUMNS)


def _people(file: Stored) -> pd.Series:
    with file.open() as stream:
        cells = pd.read_csv(stream, sep=r"\s+", names=["image", "person"], dtype=str, na_filter=False)
    sheet = Sheet.of(file, cells, "image", "person")
    sheet.numbers("person", 0, 1_000_000)
    return sheet.ids("person", unique=False).set_axis(sheet.ids("image"))
