"""Each way of saving one table gives that table back, or a refusal with the cause and the line."""

import bz2
import gzip
import lzma
import tracemalloc
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from openpyxl import Workbook

from companion.advice.coding.table import prepare
from companion.errors import UserError
from companion.tables.numbers import as_numbers, distinct_text
from companion.tables.reading import read_table
from companion.tables.rows import MAX_MEGABYTES

NAMES = ["ill", "sex", "score"]
ROWS = [[str(at % 2), "fm"[at % 3 == 0], f"0.{at + 101}"] for at in range(60)]


def text(rows=ROWS, mark=",", names=NAMES):
    return "".join(mark.join(row) + "\n" for row in [names, *rows])


def with_notes(notes, mark=",", first=False):
    rows = [[*row, notes.get(line, "none")] for line, row in enumerate([NAMES, *ROWS], 1)]
    names, *rows = [row[::-1] for row in rows] if first else rows
    return text(rows, mark, names)


def zipped(files):
    with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def workbook(rows, **cells):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(saved := BytesIO())
    return saved.getvalue()


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, name="a.csv", columns=NAMES, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, columns, **options)

    return save_and_read


SAVED = {
    "mark-and-quotes.csv": text(names=[f'"{name}"' for name in NAMES]).encode("utf-8-sig"),
    "unicode.txt": text(mark="\t").replace("\n", "\r\n").encode("utf-16"),
    "old-mac.csv": text().replace("\n", "\r"),
    "title.csv": "The ill by sex and score in 2020\n\n" + text(),
    "blank-rows.csv": text().replace("\n", "\n\n,,,,\n", 5),
    "dashes.csv": text([["-", "", "---"], *ROWS]),
    "header-case.csv": text(names=[" ILL", "Sex ", "Score"], mark=";"),
    "rows-end-in-mark.csv": text([[*row, ""] for row in ROWS]),
    "header-ends-in-mark.csv": text(names=[*NAMES, ""]),
    "header-again.csv": text(ROWS[:9]).encode("utf-8-sig") + text(ROWS[9:]).encode("utf-8-sig"),
    "header-again-in-capitals.csv": text(ROWS[:9]) + text(ROWS[9:], names=["ILL ", " S_ex", "Score"]),
    "totals.csv": text() + "30,Total,7.83\n",
    "totals-and-notes.csv": text() + "Grand total:,,7.83\nMean,,0.13\n\nSource: ward 7, May\n* of 60,,\n",
    "stray-quotes.tsv": with_notes({5: '"see letter', 40: '"see letter'}, "\t"),
    "stray-quotes.csv": with_notes({5: '"see letter', 40: '"see letter'}, first=True),
    "open-quote.csv": with_notes({5: '"see letter'}),
    "column-twice.csv": text([[*row, row[2]] for row in ROWS], names=[*NAMES, "score"]),
    "spaces.txt": "Rows of the ill by sex and score\n" + text(mark=" "),
    "count-and-row-names.txt": "60\r\n" + text([["a.jpg", *row, "\r"] for row in ROWS], "  "),
    "a.csv.gz": gzip.compress(text().encode()),
    "a.csv.bz2": bz2.compress(text().encode()),
    "a.csv.XZ": lzma.compress(text().encode()),
    "from-a-mac.zip": zipped({"a/": "", "a/a.csv": text(), "__MACOSX/a/._a.csv": "\0"}),
    "stray-cell.xlsx": workbook([NAMES, *ROWS], XFD1=" ", XFD9="x", XFD1048576=" "),
    "totals.xlsx": workbook([["Ward 7"], [], NAMES, *ROWS, [], [30, "TOTAL", 7.83], ["Checked in May"]]),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_it_is_saved_gives_the_clean_table(read, name):
    assert read(SAVED[name], name).to_numpy().tolist() == ROWS


REFUSED = {
    "empty.csv": ("", "is empty"),
    "only-header.csv": (text([]), "no rows"),
    "long-row.csv": (text(ROWS[:2]) + "1,f,0,5\n", "line 4"),
    "after-two-lines.csv": (text([["1", '"f\nor m"', "0.5"], ["1", "f", "0", "5"]]), "line 4"),
    "cut.csv": (text() + "1,f", "line 62"),
    "cut-in-text.csv": (with_notes({61: '"one\ntwo'}), "line 61"),
    "ditto-marks.csv": (with_notes({5: '"', 6: '"'}), "line 5 .* line 6"),
    "two-columns.csv": ('ill,sex\n1,f\n0,"\n1,"\n', "line 3 .* line 4"),
    "inches.tsv": (with_notes({5: '"tall', 40: "6'2\""}, "\t"), "line 5 .* line 40"),
    "bare-totals.csv": (text() + "30,,7.83\n", "line 62.* sum"),
    "german-totals.csv": (text() + "30,Gesamt,7.83\n", "line 62.* sum"),
    "other-header.csv": (text() + text(names=NAMES[::-1]), "Line 62 is another header"),
    "unequal.csv": (text([["1", "f", "1", "1"], ["0", "f", "1", "2"]], names=[*NAMES, "score"]), "line 3"),
    "no-header.csv": (text(ROWS[1:], ", ", ROWS[0]), "no header: line 1"),
    "no-header.xlsx": (workbook(ROWS), "no header: line 1"),
    "other-names.csv": (text(names=["", "b", "c"]), "Unknown column 'ill'.* b, c"),
    "binary.csv": (bytes(range(256)), "encoding"),
    "cut.csv.gz": (gzip.compress(text().encode())[:-20], "damaged"),
    "two.zip": (zipped({"a.csv": text(), "b.csv": text()}), "2 files"),
    "a.xlsx": (text(), "damaged"),
    "a.parquet": (text(), "damaged"),
    "a.xls": ("", "Save a.xls as"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause_and_the_line(read, name):
    with pytest.raises(UserError, match=REFUSED[name][1]):
        read(REFUSED[name][0], name, NAMES[:2] if name == "two-columns.csv" else NAMES)


@pytest.mark.parametrize(
    "last",
    [
        [["1", "Total"], ["0", "Partial"], ["1", "Total"]],
        [["0", "Total knee"], *[["1", "none"]] * 9, ["1", "Total hip"]],
        [["1", "Well, yes\nand no, too\nor, not"], ["0", 'a "b"\n\nc']],
        [["", "f"]],
    ],
)
def test_rows_that_only_look_odd_are_kept(read, last):
    rows = [row[:2] for row in ROWS] + last
    saved = pd.DataFrame(rows, columns=NAMES[:2]).to_csv(index=False)
    assert read(saved, columns=NAMES[:2]).to_numpy().tolist() == rows


@pytest.mark.parametrize("plain_rows", [0, 40_000])
@pytest.mark.parametrize(
    ("word", "encoding"),
    [("≥65", "utf-8"), ("Ã©", "utf-8"), ("女😀", "utf-8"), ("né €5", "cp1252"), ("≥65", "utf-16")],
)
def test_encodings(read, word, encoding, plain_rows):
    saved = "ill,band\n" + "0,under\n" * plain_rows + f"1,{word}\n" * 40 + f"1,{word}"
    assert (
        read(saved.encode(encoding), columns=["band"])["band"].tolist()
        == ["under"] * plain_rows + [word] * 41
    )


def test_bytes_that_are_no_text_are_refused_with_nothing_logged(read, caplog):
    with pytest.raises(UserError):
        read(np.random.default_rng(0).bytes(5000))
    assert not [record for record in caplog.records if record.name.startswith("bs4")]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.zip", "a.xlsx"])
def test_the_size_limit_is_on_the_unpacked_content(read, monkeypatch, name):
    content = text(ROWS * 30).encode()
    packers = {"csv": bytes, "gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
    packers |= {"zip": lambda c: zipped({"a.csv": c}), "xlsx": lambda _: workbook([NAMES, *ROWS])}
    monkeypatch.setitem(MAX_MEGABYTES, "text", 0.015)
    with pytest.raises(UserError, match="limit"):
        read(packers[name.rpartition(".")[2]](content), name)


def test_only_the_named_columns_are_held(read):
    saved = text([["0.12345678"] * 200] * 4000, names=[f"x{at}" for at in range(200)]).encode()
    tracemalloc.start()
    table = read(saved, columns=["x7"])
    peak = tracemalloc.get_traced_memory()[1] + table.memory_usage().sum()
    tracemalloc.stop()
    assert table.shape == (4000, 1) and peak < 1.5 * len(saved)


def test_also_keeps_other_columns_under_their_own_names(read, tmp_path):
    frame = pd.DataFrame({"x1": ["1"], "ILL": ["0"], "other": ["2"], "X2": ["3"]})
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, pa.table(frame), tmp_path / "a.csv", tmp_path / "a.parquet"):
        table = read_table(source, ["ill"], also=lambda name: name != "other")
        assert [*table.iloc[0].items()] == [("ill", "0"), ("x1", "1"), ("X2", "3")]


def test_a_frame_may_repeat_a_column_but_not_contradict_it():
    assert read_table(pd.DataFrame([[1, 1], [np.nan, np.nan]], columns=["a", "a"]), ["a"]).shape == (2, 1)
    with pytest.raises(UserError, match="data row 2"):
        read_table(pd.DataFrame([[1, 1], [2, 3]], columns=["a", "a"]), ["a"])


def test_columns_that_were_not_asked_for_may_share_a_name(tmp_path):
    names, cells = ["ill", "n", "n", "n.1"], ["0", "1", "2", "3"]
    arrow = pa.table([[cell] for cell in cells], names)
    (tmp_path / "a.csv").write_text(text([cells], names=names))
    pyarrow.parquet.write_table(arrow, tmp_path / "a.parquet")
    for source in (pd.DataFrame([cells], columns=names), arrow, tmp_path / "a.csv", tmp_path / "a.parquet"):
        table = read_table(source, ["ill"], also=bool)
        assert table.iloc[0].to_dict() == {"ill": "0", "n": "1", "n.2": "2", "n.1": "3"}


@pytest.mark.parametrize(
    "source", [None, 7, object(), {"a": 1}, {"a": [1], "b": [1, 2]}, pa.chunked_array([[1]])]
)
def test_what_is_not_a_table_is_refused(source):
    with pytest.raises(UserError, match="not a table"):
        read_table(source, ["a"])


def test_coded_text_is_the_same_text_in_less_memory(read):
    rows = [[str(at), ["1 ", "1", "", "0,5"][at % 4], str(at % 300)] for at in range(40_000)]
    table = read(text(rows, ";"), coded=True)
    assert table.astype("str").to_numpy().tolist() == rows
    assert table[["sex", "score"]].memory_usage().sum() < 4 * len(rows)
    np.testing.assert_array_equal(as_numbers(table["sex"]), [1, 1, np.nan, 0.5] * 10_000)
    codes, spellings = distinct_text(table["sex"][table["sex"].astype("str") != ""])
    assert spellings.tolist() == ["1", "0,5"] and codes.tolist() == [0, 0, 1] * 10_000


@pytest.mark.parametrize("before", [98, 99, 100, 599, 9000])
@pytest.mark.parametrize("fault", ["1,f\n", "1,f,\0\n"])
def test_lines_are_counted_across_batches(read, before, fault):
    saved = text([ROWS[0]] * before + [["1", '"f\nor m"', "0.5"]] + ROWS * 3) + fault + text()
    with pytest.raises(UserError, match=rf"line {before + 184}\b"):
        read(saved.replace("\n", "\r\n"))


@pytest.mark.parametrize("options", [{"unknown": ["9"]}, {"cut": 0.5}, {"blank_is_negative": True}])
def test_a_coded_file_gives_the_levels_of_its_plain_text(tmp_path, options):
    rng = np.random.default_rng(0)
    values = {"ill": ["0", "1", "1.0", ""], "sex": ["f", "M", "m ", "9"], "split": ["train", "test"]}
    values |= {"age": [*map(str, range(20, 80)), "9"], "who": [f"0{at}" for at in range(200)]}
    frame = pd.DataFrame({name: rng.choice(some, 2000) for name, some in values.items()})
    frame.loc[frame["split"] == "test", "age"] = "withheld"
    frame.to_csv(tmp_path / "a.csv", index=False)
    roles = {"label": "ill", "attributes": ["sex", "age"], "patient": "who", "carry": ["who"]}
    plain, coded = (
        prepare(source, **roles, **options, missing="drop", only="training")
        for source in (frame, tmp_path / "a.csv")
    )
    assert coded.rows["who"].equals(plain.rows["who"]) and coded.notes == plain.notes
    assert coded.patients.tolist() == plain.patients.tolist()
    for ours, theirs in zip(*([c.label, *c.attributes.values()] for c in (coded, plain)), strict=True):
        assert (ours.levels, ours.codes.tolist()) == (theirs.levels, theirs.codes.tolist())


class ArrowStream:
    """What a polars frame offers to other libraries."""

    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


@pytest.mark.parametrize("form", ["pandas", "arrow", "stream", "parquet"])
def test_categories_stay_categories(tmp_path, form):
    values = {"site": [7, 3, 7], "sex": ["f", "m", "f"], "age": [30, 40, 50]}
    frame = pd.DataFrame(values).astype({"site": "category", "sex": "category"})
    arrow = pa.table(frame).replace_schema_metadata()
    pyarrow.parquet.write_table(arrow, tmp_path / "a.parquet")
    sources = {
        "pandas": frame,
        "arrow": arrow,
        "stream": ArrowStream(arrow),
        "parquet": tmp_path / "a.parquet",
    }
    table = read_table(sources[form], list(values))
    assert table.to_dict("list") == values
    assert table.dtypes.astype(str).tolist() == ["category", "category", "int64"]


@pytest.mark.parametrize(
    "texts", [["no finding", "small mass"], ["a.jpg", "b.jpg", "my c.jpg"], ["a; b", "c; d"]]
)
def test_a_lone_column_of_texts_is_read_whole(tmp_path, texts):
    (tmp_path / "new.csv").write_text("\n".join(["text", *texts]), encoding="utf-8")
    assert read_table(tmp_path / "new.csv", ["text"])["text"].tolist() == texts
