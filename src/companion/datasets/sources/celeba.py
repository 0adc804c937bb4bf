"""CelebA: aligned photographs of celebrities, about twenty of each."""

import pandas as pd

from companion.datasets.recipes import PHOTOS
from companion.datasets.sources.layout import Layout, Located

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

SIGNS = {"1": 1, "-1": 0}


def _rows(found: Located) -> pd.DataFrame:
    # The official file starts with a count of its rows, and has no name for its first column.
    sheet = found.read("attributes", ("image_id", "row_name"), "Blond_Hair", "Male", "Smiling")
    with sheet.file.open() as stream:
        count = stream.readline().decode("utf-8-sig").strip()
        if count.isdigit() and int(count) != len(sheet.cells):
            raise ValueError(f"it should hold {int(count):,} rows")
    ids = sheet.ids("image_id")
    people = found.read("people", "image", "person", header=["image", "person"])
    people.numbers("person", 0, 1_000_000)
    person = ids.map(people.ids("person", unique=False).set_axis(people.ids("image")))
    sheet.refuse("image_id", person.isna(), f"an image that {people.file} lists")
    return pd.DataFrame(
        {
            "id": ids,
            "y": sheet.coded("Blond_Hair", SIGNS),
            "patient": person,
            "sex": 1 - sheet.coded("Male", SIGNS),
            "smiling": sheet.coded("Smiling", SIGNS),
        }
    )


DATASETS = (
    LAYOUT.dataset(
        _rows,
        name="celeba",
        title="CelebA",
        label="blond hair",
        attributes={"sex": ("labelled male", "not labelled male"), "smiling": ("not smiling", "smiling")},
        shortcut=("sex", "smiling"),
        sizes=(8750, 1250, 2496),
        published="CelebA",
        credit="Liu, Luo, Wang and Tang (2015)",
        licence="non-commercial research only",
        backbone="resnet50.tv_in1k",
        finetuning={"shortcut": PHOTOS | {"epochs": 10, "patience": 5, "augmentation": "celeba"}},
    ),
)
