import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from companion import UserError, advise, audit
from companion.advice.coding.table import prepare

OPTIONS = {"label": "ill", "attributes": ["sex", "site", "age"]}


def text_file(table, path, encoding="utf-8", edit=lambda text: text, **options):
    path.write_bytes(edit(table.to_csv(index=False, lineterminator="\n", **options)).encode(encoding))
    return path


def workbook(table, path):
    with pd.ExcelWriter(path.with_suffix(".xlsx")) as book:
        pd.DataFrame({"About": ["An export"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="Rows", startrow=3, startcol=1, index=False)
    return path.with_suffix(".xlsx")


def parquet(table, path):
    table.set_index("sex").to_parquet(path.with_suffix(".parquet"))
    return path.with_suffix(".parquet")


SAVED = {
    "European Excel": lambda t, p: text_file(t, p, "cp1252", sep=";", decimal=","),
    "level case": lambda t, p: text_file(t, p, edit=lambda s: s.replace("Male", "male ", 9)),
    "workbook": workbook,
    "parquet": parquet,
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_users_save_it_gives_the_clean_result(clinic, tmp_path, way):
    clean = clinic.head(300)
    path = SAVED[way](clean, tmp_path / "rows.csv")
    pd.testing.assert_frame_equal(advise(path, **OPTIONS), advise(clean, **OPTIONS))
    options = OPTIONS | {"score": "risk", "resamples": 100, "balance_on": []}
    pd.testing.assert_frame_equal(audit(path, **options), audit(clean, **options))


@pytest.mark.parametrize("form", ["list", "series", "csv"])
def test_a_missing_value_gives_one_error_with_the_column_and_count(form, tmp_path):
    table = {"ill": [0, 1, 0, 1], "risk": [0.2, 0.7, 0.4, 0.9], "sex": ["f", None, "m", np.nan]}
    if form == "series":
        table = {name: pd.Series(values) for name, values in table.items()}
    source = text_file(pd.DataFrame(table), tmp_path / "rows.csv") if form == "csv" else table
    with pytest.raises(UserError, match="missing: 2 in 'sex', first in data row 2"):
        audit(source, label="ill", score="risk", attributes="sex")


def test_missing_values_are_dropped_or_kept_only_on_request_and_counted():
    table = {"ill": [0, 1, 0, 1, "NA"], "sex": ["f", "nan", "m", " ", "f"]}
    dropped = prepare(table | {"ill": [0, 1, 1, 1, None]}, label="ill", attributes="sex", missing="drop")
    kept = prepare(table, label="ill", attributes="sex", missing="keep")
    assert (len(dropped), dropped.attributes["sex"].levels) == (2, ("f", "m"))
    assert (len(kept), kept.attributes["sex"].levels) == (4, ("f", "m", "(missing)"))
    assert kept.missing == dropped.missing == {"ill": 1, "sex": 2}
    assert "3 of 5 rows were left out" in dropped.notes[-1]


def test_levels_called_na_and_none_are_kept_with_a_note(tmp_path):
    table = pd.DataFrame({"ill": [0, 1, 0, 1], "region": ["NA", "EU", "None", "NA"]})
    coded = prepare(text_file(table, tmp_path / "rows.csv"), label="ill", attributes="region")
    assert coded.attributes["region"].levels == ("EU", "NA", "None")
    assert [note.split("'")[1] for note in coded.notes] == ["NA", "None"]


def test_bins_are_visible_and_hold_the_rows_that_they_name(clinic):
    coded = prepare(clinic, label="ill", attributes=["age", "risk"], bins={"age": [60, 40]})
    assert "age was binned: under 40; 40 to under 60; 60 and over" in coded.notes[0]
    expected = pd.cut(clinic["age"], [0, 40, 60, 100], right=False, labels=False)
    assert coded.attributes["age"].codes.tolist() == expected.tolist()
    assert np.bincount(coded.attributes["risk"].codes) == pytest.approx([1000] * 4, rel=0.1)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"attributes": "image"}, "like an id.*limit is 100"),
        ({"row": range(4000)}, {"attributes": "row"}, "like an id.*limit is 200"),
        ({"ill": 1}, {}, "only the class '1'"),
        ({}, {"label": "age", "attributes": "sex"}, "limit is 100"),
        ({}, {"attributes": "sexx"}, "Did you mean 'sex'"),
        ({}, {"attributes": "ILL"}, "the same column"),
        ({}, {"patient": "site"}, "at least 10"),
        ({}, {"positive": "2"}, "Choose from: 0, 1"),
        ({}, {"bins": {"sex": 3}}, "not a number"),
        ({}, {"bins": {"age": 1}}, "Cannot bin"),
        ({"age": ["4O", *range(3999)]}, {}, "holds '4O'"),
        ({"age": ["1,250", "900"] * 2000}, {}, "decimals or thousands"),
        ({"age": ["1.250", "900"] * 2000}, {}, "decimals or thousands"),
    ],
)
def test_refusals_name_the_cause(clinic, columns, options, message):
    with pytest.raises(UserError, match=message):
        advise(clinic.assign(**columns), **OPTIONS | options)


def test_two_fitting_sheets_need_a_choice(clinic, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "rows.xlsx") as book:
        clinic.head(40).to_excel(book, sheet_name="train")
        clinic.head(20).to_excel(book, sheet_name="test")
    with pytest.raises(UserError, match="--sheet"):
        advise(path, **OPTIONS)
    assert advise(path, sheet="test", **OPTIONS).attrs["rows"] == 20


@pytest.mark.skipif("COMPANION_TEST_DATA" not in os.environ, reason="COMPANION_TEST_DATA is not set")
def test_ham10000_metadata():
    path = Path(os.environ["COMPANION_TEST_DATA"], "ham10000", "HAM10000_metadata.csv")
    options = {"attributes": ["age", "sex", "localization"], "patient": "lesion_id", "missing": "keep"}
    summary = advise(path, label="dx", positive=["mel", "bcc", "akiec"], **options).attrs
    assert (summary["rows"], summary["patients"], summary["missing"]) == (10015, 7470, {"age": 57})
    assert "age" in summary["recommended"]
