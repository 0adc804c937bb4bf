"""Each loader on small files in its publisher's layout, with that publisher's quirks."""

from io import BytesIO

import pandas as pd
import pytest
from openpyxl import Workbook

from companion.datasets.catalogue import dataset, load
from companion.datasets.dataset import DataAbsent
from companion.datasets.images import Pixels
from companion.datasets.sources import nih_cxr14
from companion.errors import UserError

pytestmark = pytest.mark.usefixtures("cache")


def rows(name, folder, *columns):
    """The table as lists, with None for unknown, after checking the form that every table has."""
    table = load(name, folder)
    assert table["id"].is_unique and table["id"].is_monotonic_increasing
    assert table.index.equals(pd.RangeIndex(len(table)))
    assert (table["y"].dtype, table["patient"].dtype) == ("int8", "str")
    assert all(table[attribute].dtype == "Int8" for attribute in dataset(name).attributes)
    assert len(dataset(name).identity(folder)) == 16
    if dataset(name).modality == "image":
        assert (Pixels(table, 4)[:] == 128).all()
    table = table[list(columns)].astype(object)
    return table.where(table.notna(), None).to_numpy().tolist()


def workbook(cells):
    encoded = BytesIO()
    book = Workbook()
    for row in cells:
        book.active.append(row)
    book.save(encoded)
    return encoded.getvalue()


@pytest.fixture
def chexpert(tmp_path, write, picture):
    views = {  # Sex, Age, Frontal/Lateral, AP/PA, No Finding, Pleural Effusion
        "patient00004/study1/view1_frontal": "Unknown,0,Frontal,AP,,",
        "patient00001/study1/view1_frontal": "Female,60,Frontal,AP,,1.0",
        "patient00001/study1/view2_lateral": "Female,60,Lateral,,,1.0",
        "patient00002/study1/view1_frontal": "Male,59,Frontal,PA,,-1.0",
        "patient00003/study1/view1_frontal": "Male,30,Frontal,LL,1.0,0.0",
        "patient00005/study1/view1_frontal": "Male,30,Frontal,AP,1.0,",
        "patient00006/study1/view1_frontal": "Male,30,Frontal,AP,1.0,",
    }
    paths = [f"train/{view}.jpg" for view in views]
    labels = "Path,Sex,Age,Frontal/Lateral,AP/PA,No Finding,Pleural Effusion\n" + "".join(
        f"CheXpert-v1.0-small/train/{view}.jpg,{rest}\n" for view, rest in views.items()
    )
    release = {"train.csv": labels} | dict.fromkeys(paths, picture())
    write(tmp_path / "CheXpert-v1.0-small.zip", {f"CheXpert-v1.0-small/{k}": v for k, v in release.items()})
    people = [
        ["PATIENT", "GENDER", "AGE_AT_CXR", "PRIMARY_RACE", "ETHNICITY"],
        ["patient00001", "Female", 60, "White or Caucasian", "Non-Hispanic/Non-Latino"],
        ["patient00002", "Male", 59, "Black or African American", "Not Hispanic"],
        ["patient00003", "Male", 30, "Asian, non-Hispanic", "Non-Hispanic/Non-Latino"],
        ["patient00004", "Male", 30, None, "Non-Hispanic/Non-Latino"],
        ["patient00005", "Male", 30, "White", "Hispanic/Latino"],
    ]
    extras = {
        "pacemaker.txt": "\n".join(paths[1:4]),
        "no_support_device.txt": f"{paths[0]}\n{paths[4]}\nvalid/patient64541/study1/view1_frontal.jpg\n",
        "CHEXPERT DEMO.xlsx": workbook(people),
    }
    write(tmp_path / "chexpert", extras)
    return tmp_path


def test_chexpert_pacemaker_pool(chexpert):
    assert rows("chexpert", chexpert, "patient", "y", "pacemaker", "sex", "age") == [
        ["patient00001", 1, 1, 1, 1],
        ["patient00001", 1, 1, 1, 1],
        ["patient00002", 0, 1, 0, 0],
        ["patient00003", 0, 0, 0, 0],
        ["patient00004", 0, 0, None, None],
    ]


def test_chexpert_demographics_pool_and_its_split_file(chexpert, write):
    assert "split" not in load("chexpert_demographics", chexpert)
    write(chexpert / "chexpert", {"chexpert_split_2021_08_20.csv": ",index,split\n0,3,validate\n1,1,test\n"})
    assert rows("chexpert_demographics", chexpert, "patient", "y", "race", "split") == [
        ["patient00001", 1, 0, "test"],
        ["patient00002", 1, 1, "val"],
        ["patient00003", 0, 1, None],
    ]


def test_a_web_page_is_not_a_pacemaker_list(chexpert, write):
    write(chexpert / "chexpert", {"pacemaker.txt": "<!DOCTYPE html>"})
    with pytest.raises(UserError, match="pacemaker.txt is not a list"):
        load("chexpert", chexpert)


def test_chexpert_labels_that_lack_listed_images_are_refused(chexpert, write):
    write(chexpert / "chexpert", {"pacemaker.txt": "train/patient09999/study1/view1_frontal.jpg"})
    with pytest.raises(UserError, match=r"train.csv in .* lacks 1 of the images in .*pacemaker.txt"):
        load("chexpert", chexpert)


@pytest.mark.parametrize(
    "attributes",
    [
        "2\nBlond_Hair Male Smiling\n1.jpg 1 1 1\n",
        "2\nBlond_Hair Male Smiling\n1.jpg 1 1 1\n2.jpg 1 1",
        "2\nMale Smiling\n1.jpg 1 1 1\n2.jpg 1 1 1\n",
        "<!DOCTYPE html>\n<title>Quota exceeded</title>\n",
    ],
)
def test_celeba_attributes_that_are_not_whole_are_refused(tmp_path, write, picture, attributes):
    files = {"list_attr_celeba.txt": attributes, "identity_CelebA.txt": "1.jpg 7\n2.jpg 8\n"}
    write(tmp_path / "celeba", files | {f"img_align_celeba/{number}.jpg": picture() for number in (1, 2)})
    with pytest.raises(UserError, match="list_attr_celeba.txt"):
        load("celeba", tmp_path)


@pytest.mark.parametrize("form", ["official", "kaggle"])
def test_celeba(tmp_path, write, picture, form):
    names = ["000001.jpg", "000002.jpg", "000003.jpg"]
    if form == "official":
        attributes = "3\r\nBald Blond_Hair Male Smiling \r\n000002.jpg -1  1 -1  1\r\n"
        attributes += "000001.jpg  1 -1  1 -1\r\n000003.jpg -1 -1 -1 -1\r\n"
        files = {"list_attr_celeba.txt": attributes} | {f"img_celeba/{name}": picture(0) for name in names}
        write(tmp_path / "celeba/img_align_celeba.zip", {f"img_align_celeba/{n}": picture() for n in names})
    else:
        attributes = "image_id,Bald,Blond_Hair,Male,Smiling\n000001.jpg,1,-1,1,-1\n"
        files = {"list_attr_celeba.csv": attributes + "000002.jpg,-1,1,-1,1\n000003.jpg,-1,-1,-1,-1\n"}
        files |= {f"img_align_celeba/img_align_celeba/{name}": picture() for name in names}
    write(tmp_path / "celeba", files)
    with pytest.raises(DataAbsent, match="no identity_CelebA.txt"):
        load("celeba", tmp_path)
    write(tmp_path / "celeba", {"identity_CelebA.txt": "000003.jpg 7\n000001.jpg 28\n000002.jpg 7\n"})
    assert rows("celeba", tmp_path, "patient", "y", "sex", "smiling") == [
        ["28", 0, 0, 0],
        ["7", 1, 1, 1],
        ["7", 0, 1, 0],
    ]


@pytest.mark.parametrize(
    "file, label",
    [
        ("civilcomments_v1.0/all_data_with_identities.csv", "toxicity"),
        ("civil_comments/all_data.csv", "toxicity"),
        ("civil_comments/train.csv", "target"),
    ],
)
def test_civil_comments(tmp_path, write, file, label):
    identities = "male female transgender other_gender christian jewish muslim hindu buddhist atheist"
    rated = dict.fromkeys([*identities.split(), "other_religion"], 0.0) | {"identity_annotator_count": 4}
    comments = [
        rated
        | {"comment_text": 'Two "quoted",\nlines', label: 0.5, "male": 0.5, "female": 1, "atheist": 0.6},
        rated | {"comment_text": "NA", label: 0.49, "male": 0.49, "christian": 1.0, "muslim": 1.0},
        rated | {"comment_text": 'two "quoted", LINES', label: 0.0, "transgender": 0.7},
        rated | {"comment_text": None, label: 0.0},
        {"comment_text": "Nobody rated identities", label: 1.0, "identity_annotator_count": 0},
    ]
    frame = pd.DataFrame(comments).assign(id=range(11, 16))
    write(tmp_path, {file: frame.to_csv(index="identities" in file, lineterminator="\n")})
    columns = "text", "y", "gender", "gender_granular", "religion", "religion_granular"
    assert rows("civil_comments", tmp_path, *columns) == [
        ['Two "quoted",\nlines', 1, 1, 1, 1, 2],
        ["NA", 0, 0, 0, 1, 1],
        ['two "quoted", LINES', 0, 1, 2, 0, 0],
    ]
    patient = load("civil_comments", tmp_path)["patient"]
    assert patient[0] == patient[2] != patient[1]
    with pytest.raises(DataAbsent):
        load("civil_comments_sample", tmp_path)


def test_papila(tmp_path, write, picture):
    header = [
        [None, None, None, None, "Refractive_Defect", None],
        [None, "Age", "Gender", "Diagnosis", "dioptre_1", "dioptre_2"],
        ["ID", None, None, None, None, None],
    ]
    files = {
        "ClinicalData/patient_data_od.xlsx": workbook(
            [*header, ["#002", 59, 0, 2], ["#010", 60, 1, 1, 0.75]]
        ),
        "ClinicalData/patient_data_os.xlsx": workbook([*header, ["#002", 59, 0, 0], [], ["#010", 60, 1, 0]]),
        "ExpertsSegmentations/ImagesWithContours/Opht_cont_RET002OS.jpg": picture(0),
    } | {f"FundusImages/RET{eye}.jpg": picture() for eye in ("002OD", "002OS", "010OD", "010OS")}
    write(tmp_path / "papila/PAPILA.zip", {f"PapilaDB-PAPILA-17f8/{k}": v for k, v in files.items()})
    assert rows("papila", tmp_path, "id", "patient", "y", "sex", "age") == [
        ["RET002OS", "002", 0, 0, 0],
        ["RET010OD", "010", 1, 1, 1],
        ["RET010OS", "010", 0, 1, 1],
    ]


@pytest.mark.parametrize("skin", ["fitzpatrick_scale", "fitzpatrick"])
def test_fitzpatrick17k(tmp_path, write, picture, skin):
    a, b, c = ("0" * 31 + digit for digit in "123")  # hashes that look like numbers
    listed = f"md5hash,{skin},three_partition_label\n{a},3,malignant\n{b},4,benign\n{c},-1,non-neoplastic\n"
    files = {"fitzpatrick17k.csv": listed} | {
        f"data/finalfitz17k/{name}.jpg": picture() for name in (a, b, c)
    }
    write(tmp_path / "fitzpatrick17k", files)
    assert rows("fitzpatrick17k", tmp_path, "patient", "y", "skin") == [[a, 1, 0], [b, 0, 1], [c, 0, None]]


@pytest.mark.parametrize("race", ["race", "ethnicity"])
def test_mimic_cxr(tmp_path, write, picture, race):
    images = [  # dicom_id, subject, study, view, date
        ("aa-01", 1, 51, "PA", 21800506),
        ("aa-02", 1, 51, "LATERAL", 21800506),
        ("aa-03", 1, 52, "AP", 21820101),
        ("aa-04", 1, 53, "AP", 21820101),  # a study with no labels
        ("aa-05", 2, 54, "AP", 21500101),
        ("aa-06", 2, 54, "", 21500101),
        ("aa-07", 3, 55, "AP", 21500101),  # conflicting races
        ("aa-08", 4, 56, "AP", 21500101),  # not in MIMIC-IV
    ]
    files = {f"files/p10/p{row[1]}/s{row[2]}/{row[0]}.jpg": picture() for row in images} | {
        "mimic-cxr-2.0.0-metadata.csv.gz": "dicom_id,subject_id,study_id,ViewPosition,StudyDate\n"
        + "".join(",".join(map(str, row)) + "\n" for row in images),
        "mimic-cxr-2.0.0-chexpert.csv.gz": "subject_id,study_id,Edema,No Finding\n"
        "1,51,,1.0\n1,52,-1.0,\n2,54,1.0,\n3,55,,1.0\n4,56,,1.0\n",
    }
    write(tmp_path / "mimic_cxr", files)
    hospital = {
        "patients.csv.gz": "subject_id,gender,anchor_age,anchor_year\n"
        "1,F,58,2180\n2,M,91,2150\n3,M,20,2150\n",
        "admissions.csv.gz": f"subject_id,{race}\n1,WHITE\n1,WHITE - RUSSIAN\n2,BLACK/CAPE VERDEAN\n"
        "3,ASIAN\n3,WHITE\n",
    }
    write(tmp_path / "mimiciv/2.2/hosp", hospital)
    assert rows("mimic_cxr", tmp_path, "id", "patient", "y", "sex", "age", "race") == [
        ["aa-01", "1", 0, 1, 0, 0],
        ["aa-03", "1", 1, 1, 1, 0],
        ["aa-05", "2", 1, 0, 1, 1],
    ]


@pytest.mark.parametrize("name, other", [("nih_cxr14", "nih_sample"), ("nih_sample", "nih_cxr14")])
def test_nih_and_its_sample_never_pass_for_each_other(tmp_path, write, picture, monkeypatch, name, other):
    monkeypatch.setitem(nih_cxr14.ROWS, name, 3)
    listed = (
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,View Position,"
        "OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y]\n"
        "00000001_000.png,Edema|Pleural_Thickening,0,1,60,M,PA,2682,2749,0.143,0.143\n"
        "00000001_001.png,No Finding,1,1,414,M,AP,2682,2749,0.143,0.143\n"
        "00000002_000.png,No Finding,0,2,59,F,PA,2682,2749,0.143,0.143\n"
    )
    files = {f"images_001/images/{line[:16]}": picture(format="PNG") for line in listed.splitlines()[1:]}
    write(tmp_path / "nih_cxr14", files | {"Data_Entry_2017.csv": listed})
    assert rows(name, tmp_path, "patient", "y", "sex", "age", "view") == [
        ["1", 1, 0, 1, 0],
        ["1", 0, 0, None, 1],
        ["2", 0, 1, 0, 0],
    ]
    with pytest.raises(DataAbsent, match=f"that is the data set {name}"):
        load(other, tmp_path)
