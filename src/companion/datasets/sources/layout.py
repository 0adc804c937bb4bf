"""What the sources share: finding a publisher's files, however they were unpacked, and checking them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import pandas as pd

from companion.datasets.dataset import DataAbsent, DataIncomplete, Dataset
from companion.datasets.images import signature_of
from companion.datasets.stored import Stored, walk
from companion.errors import UserError
from companion.tables.columns import choose, gather
from companion.tables.rows import name_key, read_rows

#: Attributes, each with its groups 0 and 1 in words.
SEX = {"sex": ("male", "female")}
SEX_AGE = SEX | {"age": ("under 60", "60 or over")}
SEX_AGE_RACE = SEX_AGE | {"race": ("White", "Black or Asian")}
OLDEST = 120
RACES = r"\b(white|black|asian)\b"  # whole words, since "caucasian" ends in "asian"


def race_group(words: pd.Series) -> pd.Series:
    """0 for White, 1 for Black or Asian, and missing for anything else."""
    return words.str.extract(RACES, expand=False).map({"white": 0, "black": 1, "asian": 1}).astype("Int8")


@dataclass(frozen=True)
class Checked:
    """Some columns of one file, as text."""

    file: Stored
    cells: pd.DataFrame

    @classmethod
    def read(cls, file: Stored, *columns: str | Sequence[str], header: Sequence[str] = ()) -> Self:
        """A column with several spellings is given as a list of them, and takes the first as its name."""
        spellings = [[column] if isinstance(column, str) else column for column in columns]
        wanted = [name for names in spellings for name in names]
        with file.open() as stream:
            try:
                names, rows = read_rows(stream, file.name.removesuffix(".gz"), wanted, header=header)
                found = {name: each[0] for each in spellings if (name := _among(each, names)) is not None}
                absent = [each[0] for each in spellings if each[0] not in found.values()]
                cells = pd.DataFrame() if absent else gather(names, rows, choose(names, list(found)))
            except UserError as mistake:
                raise UserError(f"Cannot read {file}: {mistake}") from None
        if absent:
            raise UserError(f"{file} has no column {absent[0]!r}. Use the file as it is published.")
        return cls(file, cells[cells.ne("").any(axis=1)].rename(columns=found))

    def where(self, keep: pd.Series) -> Self:
        return type(self)(self.file, self.cells[keep])

    def refuse(self, column: str, bad: pd.Series, expected: str) -> None:
        """Raise for the first row where `bad` holds."""
        if bad.any():
            row = bad.idxmax()
            raise UserError(
                f"{self.file} has {self.cells[column][row][:60]!r} in column {column!r}, data row {row + 1}; "
                f"expected {expected}. Correct it, or use the file as it is published."
            )

    def words(self, column: str) -> pd.Series:
        return self.cells[column].str.strip().str.lower()

    def ids(self, column: str, *, unique: bool = True) -> pd.Series:
        ids = self.cells[column].str.strip()
        self.refuse(column, ids == "", "an id")
        if unique:
            self.refuse(column, ids.duplicated(), "an id that no earlier row has")
        return ids

    def coded(self, column: str, codes: Mapping[str, int | None]) -> pd.Series:
        """Each value's code, in any letter case. A code of None means unknown."""
        words = self.words(column)
        self.refuse(column, ~words.isin(list(codes)), f"one of {', '.join(map(repr, codes))}")
        return words.map(codes).astype("Int8")

    def numbers(self, column: str, low: float, high: float, *, blank: bool = False) -> pd.Series:
        """Numbers from `low` to `high`. With `blank`, an empty cell is allowed and is missing."""
        words = self.words(column)
        numbers = pd.to_numeric(words, errors="coerce").astype(float)
        allowed = numbers.between(low, high) | ((words == "") & blank)
        self.refuse(column, ~allowed, f"a number from {low} to {high}")
        return numbers.astype("Float64")

    def sexes(self, column: str) -> pd.Series:
        """Group 1 is female. Every source's spelling of "not recorded" is no group."""
        return self.coded(column, {"male": 0, "m": 0, "female": 1, "f": 1, "unknown": None, "": None})

    def ages(self, column: str) -> pd.Series:
        return self.numbers(column, 0, OLDEST, blank=True)

    def positive(self, column: str) -> pd.Series:
        """Whether a CheXpert-style label is 1. Uncertain (-1), absent (0) and blank are all negative."""
        return self.numbers(column, -1, 1, blank=True).eq(1).fillna(False)


def _among(spellings: Sequence[str], names: list[str]) -> str | None:
    return next((name for name in spellings if name_key(name) in map(name_key, names)), None)


@dataclass(frozen=True)
class Located:
    """A data set's tables by their role, and its images by their id."""

    folder: Path
    tables: dict[str, Stored]
    images: dict[str, Stored]

    def read(self, role: str, *columns: str | Sequence[str], header: Sequence[str] = ()) -> Checked:
        return Checked.read(self.tables[role], *columns, header=header)

    def fingerprint(self) -> str:
        """A hash of the tables' content and of each image's id and content. It parses nothing."""
        tables = sorted((role, file.checksum()) for role, file in self.tables.items())
        ids = sorted(self.images)
        images = (ids, signature_of([self.images[name] for name in ids])) if ids else (0, 0)
        return sha256(repr((tables, images)).encode()).hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The files that a publisher distributes."""

    #: Everything in the data folder whose name starts with this, in any letter case, is searched. So is
    #: the whole folder, if its own name does, and such a project in a `wget` mirror of PhysioNet.
    prefix: str
    #: For each role, the names that its table may have, best first. Each may also end in ".gz".
    #: The first role lists the examples.
    tables: dict[str, tuple[str, ...]]
    optional: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: A regular expression for the end of an image's path, whose one group is the image's id.
    images: str | None = None
    #: In words: what goes where, and where it comes from.
    expected: str
    origin: str
    #: A sample in this layout is told from the whole by its count of images. Neither passes for the other.
    sample_images: int = 0
    is_sample: bool = False
    #: What else a top folder's name may start with.
    other_prefixes: tuple[str, ...] = ()

    def dataset(self, rows: Callable[[Located], pd.DataFrame], **fields: Any) -> Dataset:
        """The data set that `rows` reads from these files, with the other `fields` of a `Dataset`."""
        return Dataset(
            modality="image" if self.images else "text",
            load=lambda folder: _loaded(self.find(folder), rows, self.is_sample),
            fingerprint=lambda folder: self.find(folder).fingerprint(),
            **fields,
        )

    def absent(self, folder: Path, problem: str, *, partly: bool = False) -> DataAbsent:
        return (DataIncomplete if partly else DataAbsent)(
            f"{problem} in {folder}, under a name that starts with {self.prefix!r}. "
            f"Expected {self.expected}, from {self.origin}. "
            "Put them there, or name your data folder with --data or COMPANION_DATA."
        )

    def find(self, folder: Path) -> Located:
        """Locate the files, or raise `DataAbsent` naming the first that is missing."""
        images, others = self._survey(folder)
        if self.sample_images and (len(images) == self.sample_images) != self.is_sample:
            which = "The sample's" if self.is_sample else "More than the sample's"
            raise self.absent(folder, f"{which} {self.sample_images:,} images are not")
        located = {role: _best(names, others) for role, names in (self.tables | self.optional).items()}
        tables = {role: file for role, file in located.items() if file}
        for role, names in self.tables.items():
            if role not in tables:
                raise self.absent(folder, f"There is no {names[0]}", partly=bool(tables or images))
        if self.images and not images:
            raise self.absent(folder, "The data set's images are not", partly=True)
        return Located(folder, tables, images)

    def _survey(self, folder: Path) -> tuple[dict[str, Stored], list[Stored]]:
        image = re.compile(f"/{self.images}$") if self.images else None
        images: dict[str, Stored] = {}
        others = []
        prefixes = self.prefix, *self.other_prefixes
        named = folder.name.lower().startswith(self.prefix)
        mirror = folder / "files" if folder.name == "physionet.org" else folder / "physionet.org" / "files"
        for top in sorted(path.absolute() for place in (folder, mirror) for path in place.glob("[!.]*")):
            for file in walk(str(top)) if named or top.name.lower().startswith(prefixes) else ():
                if not (match := image and image.search(f"/{file.name}")):
                    others.append(file)
                elif (first := images.setdefault(match[1], file)).size != file.size:
                    raise _rivals(first, file)
        return images, others


def _loaded(found: Located, rows: Callable[[Located], pd.DataFrame], is_sample: bool) -> pd.DataFrame:
    """Give a source's rows their types and order, and find each one's image by its `id`."""
    table, images, listed_in = rows(found), found.images, next(iter(found.tables.values()))
    if is_sample:  # it keeps the whole's tables
        table = table[table["id"].isin(list(images))]
    words = [column for column in ("id", "patient", "text", "split") if column in table]
    types = dict.fromkeys(table, "Int8") | {"y": "int8"} | dict.fromkeys(words, "str")
    table = table.astype(types).sort_values("id", ignore_index=True)
    if table.empty:
        raise UserError(f"No row of {listed_in} can be used. Check that the data set's files are complete.")
    if "split" in table and (table.groupby("patient")["split"].nunique() > 1).any():
        raise UserError(
            f"The split files put one patient of {listed_in} in two splits. "
            "Use both as they are published, or remove the split files to split by patient."
        )
    if not images:
        return table
    ids = table["id"].tolist()
    if missing := [name for name in ids if name not in images]:
        raise UserError(
            f"{len(missing):,} of the {len(ids):,} images needed from {listed_in} are missing, "
            f"such as {missing[0]!r}. Finish downloading or unpacking them."
        )
    return table.assign(path=[images[i].path for i in ids], member=[images[i].member for i in ids])


def _best(names: tuple[str, ...], files: list[Stored]) -> Stored | None:
    for name in names:
        endings = f"/{name.lower()}", f"/{name.lower()}.gz"
        if copies := [file for file in files if f"/{file.name}".lower().endswith(endings)]:
            for copy in copies[1:]:
                if copy.checksum() != copies[0].checksum():
                    raise _rivals(copies[0], copy)
            return copies[0]
    return None


def _rivals(one: Stored, other: Stored) -> UserError:
    return UserError(f"Two copies of one file differ: {one} and {other}. Move one out of the data folder.")
