"""Names, fingerprints, absent data and damaged downloads, with HAM10000 as the example."""

import subprocess
import sys

import pandas as pd
import pytest

from companion.datasets import stored
from companion.datasets.catalogue import DATASETS, dataset, load
from companion.datasets.dataset import DataAbsent
from companion.datasets.stored import Stored
from companion.errors import UserError

HEADER = "lesion_id,image_id,dx,dx_type,age,sex,localization\n"
LINES = [
    "HAM_1,ISIC_03,bcc,histo,65.0,female,back\n",
    "HAM_1,ISIC_01,bcc,histo,65.0,female,back\n",
    "HAM_2,ISIC_02,nv,histo,60.0,male,ear\n",
    "HAM_3,ISIC_04,mel,histo,,unknown,unknown\n",
]
METADATA = HEADER + "".join(LINES)
EXPECTED = pd.DataFrame(
    {
        "id": ["ISIC_01", "ISIC_02", "ISIC_03", "ISIC_04"],
        "y": pd.array([1, 0, 1, 1], dtype="int8"),
        "patient": ["HAM_1", "HAM_2", "HAM_1", "HAM_3"],
        "sex": pd.array([1, 0, 1, None], dtype="Int8"),
        "age": pd.array([1, 0, 1, None], dtype="Int8"),
    }
)


@pytest.fixture
def ham(tmp_path_factory, write, picture):
    """ham(metadata, ...) gives a new data folder."""

    def make(metadata=METADATA, name="HAM10000_metadata.csv", into="HAM10000_images_part_1.zip", more=None):
        folder = tmp_path_factory.mktemp("data")
        write(folder / "ham10000" / into, {f"{image}.jpg": picture() for image in EXPECTED["id"]})
        write(folder / "ham10000", {name: metadata} | (more or {}))
        return folder

    return make


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"into": "images", "more": {"copy/ISIC_01.txt": "", "__MACOSX/._ISIC_01.jpg": "junk"}},
        {"name": "HAM10000_metadata"},
        {"name": "HAM10000_metadata.tab", "metadata": METADATA.replace(",", "\t")},
        {"metadata": METADATA.replace(",", ";")},
        {"metadata": "Lesions, 2018\n\n" + METADATA + ",,\n"},
        {"metadata": HEADER.replace("\n", ",\n") + "".join(LINES)},
        {"metadata": HEADER + "".join(LINES).replace("\n", ",\n")},
        {"metadata": METADATA.replace("\n", "\r")},
        {"metadata": HEADER + "".join(reversed(LINES))},
        {"metadata": "\ufeff" + METADATA.upper().replace("\n", "\r\n") + ",,,,,,\r\n\r\n"},
    ],
)
def test_every_form_of_ham10000_gives_one_table(ham, options):
    pd.testing.assert_frame_equal(load("ham10000", ham(**options)).drop(columns=["path", "member"]), EXPECTED)


def test_identity_follows_content_and_not_packing(ham, picture):
    original = dataset("ham10000").identity(ham())
    assert dataset("ham10000").identity(ham(into="images", name="HAM10000_metadata.csv.gz")) == original
    assert dataset("ham10000").identity(ham(more={"unpacked/ISIC_01.jpg": picture()})) == original
    assert dataset("ham10000").identity(ham(METADATA.replace("mel", "bkl"))) != original
    assert dataset("ham10000").identity(ham(into="images", more={"images/ISIC_01.jpg": "other"})) != original


@pytest.mark.parametrize("into", ["images", "images.zip"])
def test_two_images_of_one_size_swapped_by_name_change_the_identity(tmp_path, write, into):
    write(tmp_path, {"ham10000/HAM10000_metadata.csv": METADATA})
    seen = []
    for one, two in (("left", "rite"), ("rite", "left"), ("left", "rite")):
        write(tmp_path / "ham10000" / into, {"ISIC_01.jpg": one, "ISIC_02.jpg": two})
        seen.append(dataset("ham10000").identity(tmp_path))
    assert seen[0] == seen[2] != seen[1]


def test_loose_images_are_read_again_only_near_one_that_moved(ham, monkeypatch):
    folder, read, checksum = ham(into="images", more={"images/ISIC_01.jpg": "other"}), [], Stored.checksum
    monkeypatch.setattr(stored, "FILES_A_NOTE", 2)
    monkeypatch.setattr(Stored, "checksum", lambda file: read.append(file.name[-6:]) or checksum(file))
    original = dataset("ham10000").identity(folder)
    read.clear()
    assert dataset("ham10000").identity(folder) == original
    assert read == ["ta.csv"]
    one, two, spare = (folder / "ham10000" / "images" / f"ISIC_0{number}.jpg" for number in (1, 2, 9))
    for source, target in ((one, spare), (two, one), (spare, two)):
        source.rename(target)
    assert dataset("ham10000").identity(folder) != original
    assert set(read) == {"ta.csv", "01.jpg", "02.jpg"}


@pytest.mark.parametrize(
    "options, message",
    [
        ({"metadata": METADATA.replace("sex", "s")}, "HAM10000_metadata.csv has no column 'sex'"),
        ({"metadata": METADATA[:-12]}, "Cannot read .*HAM10000_metadata.csv.*cut short"),
        ({"metadata": METADATA.replace("ear", "ear,left")}, "Cannot read .*Expected 7 columns, got 8"),
        ({"metadata": METADATA.replace("nv", "naevus")}, "'naevus' in column 'dx', data row 3"),
        ({"metadata": METADATA.replace("60.0", "sixty")}, "'sixty' in column 'age'"),
        ({"metadata": METADATA + LINES[0]}, "an id that no earlier row has"),
        ({"metadata": METADATA.replace("ISIC_04", "ISIC_05")}, "1 of the 4 images .* such as 'ISIC_05'"),
        ({"metadata": HEADER}, "has no rows"),
        ({"metadata": ""}, "HAM10000_metadata.csv has no column"),
        ({"more": {"HAM10000_images_part_2.zip": "<!DOCTYPE html>"}}, "Cannot read .*part_2.zip.*web page"),
        ({"more": {"small/ISIC_01.jpg": "other"}}, "Two copies of one file differ"),
        ({"more": {"old/HAM10000_metadata.csv": HEADER}}, "Two copies of one file differ"),
        ({"more": {"paper_splits/val.csv": "image_id\nISIC_01\n"}}, "no paper_splits/train.csv"),
        (
            {
                "more": {
                    f"paper_splits/{s}.csv": HEADER + LINES[i] for i, s in enumerate(["train", "val", "test"])
                }
            },
            "one patient .* in two splits",
        ),
    ],
)
def test_a_damaged_download_gets_one_line_with_the_cause(ham, options, message):
    with pytest.raises(UserError, match=message) as error:
        load("ham10000", ham(**options))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("name", [name for name, entry in DATASETS.items() if entry.modality != "digits"])
def test_absent_data_says_what_to_put_where(tmp_path, name):
    with pytest.raises(DataAbsent, match=r"Expected \w+/.*, from .*--data or COMPANION_DATA"):
        load(name, tmp_path / "nowhere")
    if recorded := DATASETS[name].recorded_identity:
        assert dataset(name).identity(tmp_path) == recorded
    else:
        with pytest.raises(DataAbsent):
            dataset(name).identity(tmp_path)


def test_a_data_sets_own_folder_serves_as_the_data_folder(ham):
    folder = ham(into="images")
    assert dataset("ham10000").identity(folder / "ham10000") == dataset("ham10000").identity(folder)


@pytest.mark.parametrize("given", ["", "physionet.org", "physionet.org/files"])
def test_physionets_wget_layout_is_found(tmp_path, write, given):
    files = {
        "mimic-cxr-jpg/2.1.0/mimic-cxr-2.0.0-metadata.csv.gz": "images",
        "mimic-cxr-jpg/2.1.0/mimic-cxr-2.0.0-chexpert.csv.gz": "labels",
        "mimic-cxr-jpg/2.1.0/files/p10/p100/s500/0a-1b.jpg": "pixels",
        "mimic-cxr-jpg/2.1.0/files/p10/index.html": "listing",
        "mimiciv/3.1/hosp/patients.csv.gz": "patients",
        "mimiciv/3.1/hosp/admissions.csv.gz": "admissions",
    }
    write(tmp_path / "by_hand" / "mimic", files)
    write(tmp_path / "wget" / "physionet.org" / "files", files | {"other/1.0/patients.csv": "strangers"})
    assert dataset("mimic_cxr").identity(tmp_path / "wget" / given) == dataset("mimic_cxr").identity(
        tmp_path / "by_hand"
    )


def test_links_to_folders_are_followed_and_a_loop_of_them_ends(ham, tmp_path):
    folder = ham(into="images")
    original, images = dataset("ham10000").identity(folder), folder / "ham10000" / "images"
    images.symlink_to(images.rename(tmp_path / "elsewhere"))
    (images / "back").symlink_to(folder / "ham10000")
    assert dataset("ham10000").identity(folder) == original
    assert len(list(stored.walk(str(folder / "ham10000")))) == 5


def test_the_recorded_copy_never_stands_in_for_part_of_the_readers(tmp_path, write):
    write(tmp_path, {"HAM10000_metadata.csv": METADATA})
    with pytest.raises(DataAbsent, match="images are not in .* starts with 'ham10000'"):
        dataset("ham10000").identity(tmp_path)


def test_names_take_any_case_and_a_slip_gets_a_hint():
    assert dataset("CelebA").name == "celeba"
    with pytest.raises(UserError, match="Did you mean 'chexpert'"):
        dataset("chexpret")


def test_shortcuts_name_attributes_and_come_with_sizes():
    for entry in DATASETS.values():
        assert set(entry.shortcut or ()) <= set(entry.attributes)
        assert (entry.shortcut is None) == (entry.sizes is None)


def test_the_catalogue_imports_no_heavy_library():
    code = "import sys, companion.datasets.catalogue; print({'torch', 'altair', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
