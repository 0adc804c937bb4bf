"""The rows of a text file or a workbook, from the header on. The columns asked for show where that is."""

import csv
import io
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, islice, tee
from pathlib import Path
from statistics import mode
from typing import IO, TypeAlias
from zipfile import ZipFile

import openpyxl
from bs4 import UnicodeDammit
from openpyxl.cell.cell import ERROR_CODES

from companion.errors import UserError, unknown

#: A row's first line in the file, and its cells.
Row: TypeAlias = tuple[int, list[str]]

MAX_MEGABYTES = {"text": 1000, "workbook": 100}
HEADER_ROWS = 50
LONGEST_LINE = 10_000_000
NUMBER = re.compile(r"[-+\s$€£]*[\d.,\s]*(\de[-+]?\d+)?%?", re.IGNORECASE)  # or blank

# Text that cannot be decoded is refused, so this logger's warning that characters were replaced is untrue.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


@lru_cache(4096)
def name_key(name: str) -> str:
    """What two spellings of one column's name share."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name)).casefold()


def read_rows(
    stream: IO[bytes],
    name: str,
    wanted: Sequence[str],
    *,
    sheet: str | None = None,
    header: Sequence[str] = (),
) -> tuple[list[str], Iterator[Row]]:
    """The header of the file called `name`, and the rows under it. `header` stands in for a missing one."""
    suffix = Path(name).suffix.lower()
    if suffix in {".xls", ".ods", ".numbers", ".json", ".tar", ".zst", ".parquet"}:
        raise UserError(f"This kind of file is not read. Save {name} as .csv, .tsv, .xlsx or plain .parquet.")
    is_workbook = suffix in {".xlsx", ".xlsm"}
    limit = MAX_MEGABYTES["workbook" if is_workbook else "text"]
    stream.seek(int(limit * 1e6))
    if not (too_big := stream.read(1) != b"") and is_workbook:
        limit = MAX_MEGABYTES["text"]
        too_big = sum(part.file_size for part in ZipFile(stream).infolist()) > limit * 1e6
    if too_big:
        raise UserError(f"{name} holds more than the limit of {limit:,} MB. Save it as Parquet instead.")
    stream.seek(0)
    rows = _workbook_rows(stream, wanted, sheet) if is_workbook else _text_rows(stream, wanted, header)
    line, names = next(rows, (1, []))
    if wanted and "".join(names).strip() and {*map(name_key, wanted)}.isdisjoint(map(name_key, names)):
        top = list(islice(rows, HEADER_ROWS))
        below = {(at, cell) for _, cells in top if cells != names for at, cell in enumerate(cells) if cell}
        if below.intersection(enumerate(names)) or all(map(NUMBER.fullmatch, names)):
            raise UserError(f"{name} has no header: line {line} holds values. Add a line of column names.")
        rows = chain(top, rows)
    return names, rows


def _header(top: list[list[str]], wanted: Sequence[str]) -> tuple[tuple[int, ...], int]:
    """The row most like a header, after its likeness: the names that it holds, its fit, its filled cells."""
    usual, keys = mode([len(row) for row in top if row] or [0]), {*map(name_key, wanted)} - {""}

    def likeness(at: int) -> tuple[int, ...]:
        found, filled = len(keys & {*map(name_key, top[at])}), sum(bool(cell.strip()) for cell in top[at])
        fits = min(usual, len(top[at])) > 1 and abs(len(top[at]) - usual) < 2
        return found, fits, filled if found else min(filled, 2), -at

    return max(((likeness(at), at) for at in range(len(top))), default=((0,), 0))


def _workbook_rows(stream: IO[bytes], wanted: Sequence[str], sheet: str | None) -> Iterator[Row]:
    book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    if sheet is not None and sheet not in book.sheetnames:
        raise unknown("sheet", sheet, book.sheetnames)

    def cells(name: str, **window: int) -> Iterator[list[str]]:
        book[name].reset_dimensions()  # or one stray cell would pad every row out to itself
        for row in book[name].iter_rows(values_only=True, **window):
            filled = row if row.count(None) < len(row) else ()
            yield ["" if cell is None or cell in ERROR_CODES else str(cell) for cell in filled]

    names = [page.title for page in book.worksheets if sheet in (None, page.title)]
    headers = {name: _header(list(cells(name, max_row=HEADER_ROWS)), wanted) for name in names}
    if len(fitting := [name for name in names if headers[name][0][0] >= len(set(wanted))]) > 1:
        raise UserError(f"The sheets {', '.join(fitting)} all have these columns. Choose one with --sheet.")
    name = max(names, key=headers.__getitem__)
    start = headers[name][1] + 1
    header = next(cells(name, min_row=start), [])
    width = max((at for at, cell in enumerate(header, 1) if cell.strip()), default=1)
    yield from enumerate(cells(name, min_row=start, max_col=width), start)


def _text_rows(stream: IO[bytes], wanted: Sequence[str], header: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(max(LONGEST_LINE, csv.field_size_limit()))
    lines = chain.from_iterable(_lines(stream))
    top = list(islice(lines, HEADER_ROWS))
    split = {mark: [_cells(line, mark) for line in top] for mark in ",;\t| "}
    guesses = {mark: _header(rows, wanted) for mark, rows in split.items()}
    mark = max(guesses, key=lambda mark: (guesses[mark][0][:2], mark != " ", guesses[mark][0]))
    start = 0 if header else guesses[mark][1]
    rows = chain.from_iterable(_records(chain(top[start:], lines), mark, start + 1))
    line, names = (0, list(header)) if header else next(rows, (1, []))
    unnamed_rows = mark == " " and [len(row) for row in split[mark][line : line + 1]] == [len(names) + 1]
    return chain([(line, ["row_name"] * unnamed_rows + names)], rows)


def _lines(stream: IO[bytes]) -> Iterator[list[str]]:
    blocks = iter(partial(stream.read, 1 << 18), b"")
    sample = next((block for block in blocks if not block.isascii()), b"") + stream.readline()
    sample += b"\n" * (2 - len(sample) % 2)  # whole characters, in UTF-16 too
    encoding = UnicodeDammit(sample, user_encodings=["utf-8", "cp1252"]).original_encoding
    stream.seek(0)
    text, done = io.TextIOWrapper(stream, encoding, newline=""), 0
    while block := text.read(1 << 16) + text.readline(LONGEST_LINE):
        lines = io.StringIO(block.replace("\ufeff", ""), newline="").readlines()
        done += len(lines)
        if "\0" in block or len(block) >= LONGEST_LINE + (1 << 16):
            at = done - next((len(lines) - n for n, line in enumerate(lines, 1) if "\0" in line), 0)
            raise csv.Error(f"line {at} has null bytes, an unknown encoding or {LONGEST_LINE:,} characters")
        yield lines


def _cells(line: str, mark: str, quote: str | None = '"') -> list[str]:
    return next(csv.reader([line.strip("\r\n ")], delimiter=mark, quotechar=quote, skipinitialspace=True))


def _records(lines: Iterable[str], mark: str, at: int) -> Iterator[Iterable[Row]]:
    """Runs of rows. Only where there are more lines than rows is each row looked at."""
    parse = partial(csv.reader, delimiter=mark, skipinitialspace=True)
    ahead, behind = tee((line.strip() + "\n" for line in lines) if mark == " " else lines)
    reader, width, done = parse(ahead), 0, 0
    while rows := list(islice(reader, 100)):
        held, width = list(islice(behind, reader.line_num - done)), width or len(rows[0])
        if len(held) == len(rows):
            yield enumerate(rows, at + done)
        else:
            again, start = parse(held), 0
            for row in again:
                span, line, start = held[start : again.line_num], at + done + start, again.line_num
                yield enumerate(_spanning(span, row, mark, width, line) if span[1:] else [row], line)
        done = reader.line_num


def _spanning(lines: list[str], row: list[str], mark: str, width: int, at: int) -> list[list[str]]:
    """Lines that quotes join: one row with a long text, or several rows with a stray quote."""
    apart = [[cell.strip('"') for cell in _cells(line, mark, None)] for line in lines]
    like_rows = all(len(cells) in (0, width, len(row)) for cells in apart)
    inside = "".join(cell for cell in row if "\n" in cell or "\r" in cell)
    try:
        list(csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True))
    except csv.Error:  # no program wrote these quotes
        if all(len(cells) in (0, width) for cells in apart):
            return apart
    else:
        separators = inside.count(mark) - inside.count(f"{mark} ")  # prose has a space after a comma
        if not like_rows or separators < (2 if " " in inside else 1):
            return [row]
    raise UserError(
        f"A quote on line {at} runs on to line {at + len(lines) - 1}, and would swallow the rows between. "
        "Remove the stray quote, or save the table as Parquet."
    )
