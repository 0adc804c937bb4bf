"""CelebA: aligned photographs of celebrities, about twenty of each."""

from dataclasses import replace
from typing import Any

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
    sample_images=89_931,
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


_SHARED: dict[str, Any] = {
    "label": "blond hair",
    "attributes": {"sex": ("labelled male", "not labelled male"), "smiling": ("not smiling", "smiling")},
    "shortcut": ("sex", "smiling"),
    "published": "CelebA",
    "credit": "Liu, Luo, Wang and Tang (2015)",
    "licence": "non-commercial research only",
    "anonymous": True,
}
_FINETUNING = PHOTOS | {"epochs": 10, "patience": 5, "augmentation": "celeba"}
DATASETS = (
    LAYOUT.dataset(
        _rows,
        name="celeba",
        title="CelebA",
        sizes=(8750, 1250, 2496),
        backbone="resnet50.tv_in1k",
        finetuning={"shortcut": _FINETUNING},
        **_SHARED,
    ),
    replace(LAYOUT, is_sample=True).dataset(
        _rows,
        name="celeba_sample",
        title="CelebA sample",
        sizes=(4000, 570, 1140),
        frozen_side=96,
        # Short enough for a CPU, and so with smaller batches at a gentler rate than the paper's.
        finetuning={
            "shortcut": _FINETUNING
            | {"epochs": 4, "batch_size": 128, "learning_rate": 2e-4, "image_size": 56}
        },
        stand_in="89,931 of CelebA's faces, cropped tightly to 64×64 pixels, stand in for the whole.",
        recorded_identity="b19ef29662d7cddf",
        **_SHARED,
    ),
)
