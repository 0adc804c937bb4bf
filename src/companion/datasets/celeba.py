"""CelebA: aligned photographs of celebrities, about twenty of each."""

from pathlib import Path

import pandas as pd

from companion.datasets.checked import Checked
from companion.datasets.form import finish
from companion.datasets.layout import Layout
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


def _attributes(file: Stored) -> Checked:
    """The official file starts with a count of its rows, and has no name for its first column."""
    sheet = Checked.read(file, ("image_id", "row_name"), "Blond_Hair", "Male", "Smiling")
    with file.open() as stream:
        count = stream.readline().decode("utf-8-sig").strip()
        if count.isdigit() and int(count) != len(sheet.cells):
            raise ValueError(f"it should hold {int(count):,} rows")
    return sheet


def _people(file: Stored) -> pd.Series:
    sheet = Checked.read(file, "image", "person", header=["image", "person"])
    sheet.numbers("person", 0, 1_000_000)
    return sheet.ids("person", unique=False).set_axis(sheet.ids("image"))
