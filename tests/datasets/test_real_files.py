"""The loaders on the real files in COMPANION_TEST_DATA, against counts known from elsewhere."""

import gzip
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from companion.datasets.catalogue import dataset, load
from companion.datasets.dataset import DataAbsent
from companion.datasets.images import Pixels
from companion.datasets.sampling import shortcut_splits
from companion.theory.cells import PAPER_RATES, WEAKER_RATES


def check_default_draws(name, table, rates, seeds):
    entry = dataset(name)
    table = table.assign(A=table[entry.shortcut[0]], S=table[entry.shortcut[1]])
    for seed in range(seeds):
        rows = shortcut_splits(table, aligned=rates, sizes=entry.sizes, rng=np.random.default_rng(seed))
        assert not rows.drop_duplicates(["patient", "split"])["patient"].duplicated().any()
        cells = rows.groupby(["split", "y", "S", "A"]).size()
        assert len(cells) == 24
        for (split, y, s, a), count in cells.items():
            share = 1 / 8 if split == "test" else (rates[s] if a == y else 1 - rates[s]) / 4
            assert abs(count - share * entry.sizes[["train", "val", "test"].index(split)]) < 1


@pytest.mark.parametrize(
    "name", ["ham10000", "ham10000_ruler", "fitzpatrick17k_sample", "nih_sample", "civil_comments_sample"]
)
def test_the_recorded_identity_is_that_of_these_files(real_folder, name):
    load(name, real_folder)  # or an absent copy would pass
    assert dataset(name).identity(real_folder) == dataset(name).recorded_identity


@pytest.mark.parametrize("name", ["ham10000", "civil_comments_sample"])
def test_default_sizes_fill_at_both_rates(real_folder, name):
    table = load(name, real_folder)
    for rates in (PAPER_RATES, WEAKER_RATES):
        check_default_draws(name, table, rates, seeds=5)


def test_ham10000(real_folder):
    table = load("ham10000", real_folder)
    assert (len(table), table["patient"].nunique(), table["y"].sum()) == (10_015, 7_470, 1_113 + 514 + 327)
    assert table["sex"].value_counts().to_dict() == {0: 5_406, 1: 4_552}
    assert (table["age"].sum(), table["age"].isna().sum()) == (3_602 - 803, 57)
    assert table["split"].value_counts().to_dict() == {"train": 7_967, "val": 989, "test": 1_002}


def test_civil_comments_sample(real_folder):
    table = load("civil_comments_sample", real_folder)
    cells = table.groupby(["y", "gender", "religion"]).size().tolist()
    assert cells == [6_350, 7_353, 2_412, 1_504, 2_439, 1_838, 933, 480]
    for attribute in ("gender", "religion"):
        assert set(table[f"{attribute}_granular"]) == {0, 1, 2}
        assert (table[f"{attribute}_granular"].clip(upper=1) == table[attribute]).all()


def test_fitzpatrick17k_sample(real_folder):
    skin = load("fitzpatrick17k_sample", real_folder)["skin"]
    assert (skin.value_counts().to_dict(), skin.isna().sum()) == ({0: 2_932, 1: 1_011}, 144)


def test_celeba_sample(real_folder):
    if not dataset("celeba_sample").is_present(real_folder):
        pytest.skip("The data folder has no CelebA sample")
    table = load("celeba_sample", real_folder)
    assert (len(table), len(table.query("y == 1 and sex == 0"))) == (89_931, 785)
    assert dataset("celeba_sample").identity(real_folder) == dataset("celeba_sample").recorded_identity


def test_nih_sample(real_folder, cache):
    table = load("nih_sample", real_folder)
    assert (len(table), table["patient"].nunique()) == (2_075, 1_273)
    assert table[["y", "sex", "age", "view"]].sum().tolist() == [2_075 - 1_085, 970, 772, 753]
    last = table.iloc[-1]
    with ZipFile(last["path"]) as archive:
        original = np.asarray(Image.open(archive.open(f"images/{last['id']}.png")))
    assert (Pixels(table[-3:], 64)[-1:] == original[..., None]).all()
    with pytest.raises(DataAbsent, match="that is the data set nih_sample"):
        load("nih_cxr14", real_folder)


def test_fitzpatrick17k_with_empty_files_for_images(real_folder, tmp_path, write):
    listed = gzip.decompress((real_folder / "fitzpatrick17k/fitzpatrick17k.csv.gz").read_bytes()).decode()
    files = {f"{line[:32]}.jpg": "" for line in listed.splitlines()[1:]}
    write(tmp_path / "fitzpatrick17k.zip", files | {"fitzpatrick17k.csv": listed})
    table = load("fitzpatrick17k", tmp_path)
    assert (len(table), table["y"].sum()) == (16_577, 2_263)
    assert table["skin"].value_counts().to_dict() == {0: 2_947 + 4_808 + 3_308, 1: 2_781 + 1_533 + 635}
    assert table.dropna(subset="skin")["y"].sum() == 2_160


def test_real_pacemaker_lists_fill_the_papers_sizes_with_invented_labels(real_folder, tmp_path, write):
    lists = {
        name: gzip.decompress((real_folder / f"chexpert_pacemaker/{name}.gz").read_bytes()).decode()
        for name in ("pacemaker.txt", "no_support_device.txt")
    }
    paths = [path for text in lists.values() for path in text.split() if path.startswith("train/")]
    labels = pd.DataFrame({"Path": paths, "Age": 70})
    female = labels["Path"].str[13:18].astype(int) % 3 == 0
    effusion = pd.Series(np.random.default_rng(0).random(len(labels)) < 0.39)
    # As in the real labels, 603 pacemaker images of women show an effusion: the paper's sizes need them all.
    scarce = female & (labels.index < 4_862)
    effusion[scarce] = np.random.default_rng(0).permutation(scarce.sum()) < 603
    labels["Sex"], labels["Pleural Effusion"] = np.where(female, "Female", "Male"), effusion.astype(float)
    write(tmp_path / "chexpert.zip", lists | {"train.csv": labels.to_csv()} | dict.fromkeys(paths, ""))
    table = load("chexpert", tmp_path)
    assert table["pacemaker"].value_counts().to_dict() == {1: 4_862, 0: 14_357}
    check_default_draws("chexpert", table, PAPER_RATES, seeds=5)
