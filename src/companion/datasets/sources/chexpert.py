"""CheXpert: the first paper's pool of pacemaker images, and the primer's pool with demographics."""

import pandas as pd

from companion.datasets.recipes import PHOTOS
from companion.datasets.sources.layout import SEX_AGE, SEX_AGE_RACE, Checked, Layout, Located, race_group
from companion.datasets.stored import Stored
from companion.errors import UserError

#: An image's id is the end of its path, which is the same in every release and in the pacemaker lists.
IMAGE = r"(patient\d+/study\d+/view\d+_(?:frontal|lateral))\.jpg"
_RELEASE = "chexpert/ with train.csv and train/patient*/study*/*.jpg, zipped or unpacked"
_STANFORD = "https://stanfordmlgroup.github.io/competitions/chexpert/ (sign the research agreement)"

PACEMAKERS = Layout(
    prefix="chexpert",
    tables={"labels": ("train.csv",), "with": ("pacemaker.txt",), "without": ("no_support_device.txt",)},
    images=IMAGE,
    expected=f"{_RELEASE}, and the lists pacemaker.txt and no_support_device.txt",
    origin=f"{_STANFORD} and https://github.com/HarryAnthony/Mahalanobis-OOD-detection",
)
DEMOGRAPHICS = Layout(
    prefix="chexpert",
    tables={"labels": ("train.csv",), "people": ("CHEXPERT DEMO.xlsx", "CHEXPERT_DEMO.xlsx")},
    optional={"splits": ("chexpert_split_2021_08_20.csv",)},
    images=IMAGE,
    expected=f"{_RELEASE}, and CHEXPERT DEMO.xlsx",
    origin=_STANFORD,
)


def _pacemaker_rows(found: Located) -> pd.DataFrame:
    sheet, table = _train(found, "Pleural Effusion")
    paced, free = (_listed(found.tables[role], table["id"], sheet.file) for role in ("with", "without"))
    table["y"] = sheet.positive("Pleural Effusion")
    table["pacemaker"] = paced.astype("Int8").mask(paced & free)
    return table[paced | free]


def _demographic_rows(found: Located) -> pd.DataFrame:
    sheet, table = _train(found, "No Finding", "Frontal/Lateral")
    table["y"] = ~sheet.positive("No Finding")
    table["race"] = table["patient"].map(_races(found))
    if "splits" in found.tables:
        table["split"] = _published_splits(found, len(table))
    frontal = sheet.coded("Frontal/Lateral", {"frontal": 1, "lateral": 0}) == 1
    return table[frontal & table["race"].notna()]


def _train(found: Located, *columns: str) -> tuple[Checked, pd.DataFrame]:
    sheet = found.read("labels", "Path", "Sex", "Age", *columns)
    ids = sheet.ids("Path").str.extract(f"{IMAGE}$", expand=False)
    sheet.refuse("Path", ids.isna(), "a path that ends like patient00001/study1/view1_frontal.jpg")
    patient = ids.str.extract(r"(patient\d+)", expand=False)
    age = sheet.ages("Age")
    older = age.mask(age == 0) >= 60  # the patients are adults, so an age of 0 is a gap
    return sheet, pd.DataFrame({"id": ids, "patient": patient, "sex": sheet.sexes("Sex"), "age": older})


def _listed(file: Stored, known: pd.Series, labels: Stored) -> pd.Series:
    """Which of the `known` images a list names. It may also name images of valid.csv."""
    with file.open() as stream:
        lines = pd.Series(stream.read().decode("utf-8-sig").split(), dtype=str)
    ids = lines.str.extract(f"{IMAGE}$", expand=False)
    if ids.empty or ids.isna().any():
        raise UserError(f"{file} is not a list of CheXpert image paths. Download the raw file again.")
    if len(absent := lines[~ids.isin(known) & ~lines.str.contains("valid/")]):
        raise UserError(
            f"{labels} lacks {len(absent):,} of the images in {file}, such as {absent.iloc[0]}. "
            "It may be cut short; replace it with the original file."
        )
    return known.isin(ids)


def _races(found: Located) -> dict[str, int]:
    """The race group of each non-Hispanic patient who is White, Black or Asian."""
    sheet = found.read("people", "PATIENT", "PRIMARY_RACE", "ETHNICITY")
    race = race_group(sheet.words("PRIMARY_RACE"))
    kept = race.notna() & sheet.words("ETHNICITY").isin(["non-hispanic/non-latino", "not hispanic"])
    return dict(zip(sheet.ids("PATIENT")[kept], race[kept], strict=True))


def _published_splits(found: Located, rows: int) -> pd.Series:
    """The split file names each image by its position in train.csv."""
    sheet = found.read("splits", "index", "split")
    sheet.ids("index")
    names = sheet.words("split").replace("validate", "val")
    sheet.refuse("split", ~names.isin(["train", "val", "test", ""]), "train, validate or test")
    return names.mask(names == "").set_axis(sheet.numbers("index", 0, rows - 1).astype(int))


DATASETS = (
    PACEMAKERS.dataset(
        _pacemaker_rows,
        name="chexpert",
        title="CheXpert, pacemakers",
        label="pleural effusion",
        attributes={"pacemaker": ("no support device", "pacemaker")} | SEX_AGE,
        shortcut=("pacemaker", "sex"),
        sizes=(2329, 333, 560),
        shares=(0.6, 0.1, 0.3),
        published="CXP",
        credit="Irvin et al. (2019); pacemaker lists by Anthony and Kamnitsas (2023)",
        licence="Stanford's research use agreement; the lists are MIT",
        backbone="densenet121.tv_in1k",
        finetuning={
            "shortcut": PHOTOS
            | {"learning_rate": 5e-4, "epochs": 100, "patience": 10, "augmentation": "chexpert"}
        },
    ),
    DEMOGRAPHICS.dataset(
        _demographic_rows,
        name="chexpert_demographics",
        title="CheXpert",
        label="any finding",
        attributes=SEX_AGE_RACE,
        shares=(0.6, 0.1, 0.3),
        published="CheXpert",
        credit="Irvin et al. (2019)",
        licence="Stanford's research use agreement",
    ),
)
