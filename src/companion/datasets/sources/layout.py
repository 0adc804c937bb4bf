"""Finding a data set's files in the data folder, however its download was unpacked, and loading them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd

from companion.datasets.dataset import DataAbsent, DataIncomplete, Dataset
from companion.datasets.images import signature_of
from companion.datasets.sources.checked import Checked
from companion.datasets.stored import Stored, walk
from companion.errors import UserError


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

    def dataset(self, rows: Callable[[Located], pd.DataFrame], **fields: Any) -> Dataset:
        """The data set that `rows` reads from these files, with the other `fields` of a `Dataset`."""
        return Dataset(
            modality="image" if self.images else "text",
            load=lambda folder: _loaded(self.find(folder), rows),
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
        named = folder.name.lower().startswith(self.prefix)
        mirror = folder / "files" if folder.name == "physionet.org" else folder / "physionet.org" / "files"
        for top in sorted(path.absolute() for place in (folder, mirror) for path in place.glob("[!.]*")):
            for file in walk(str(top)) if named or top.name.lower().startswith(self.prefix) else ():
                if not (match := image and image.search(f"/{file.name}")):
                    others.append(file)
                elif (first := images.setdefault(match[1], file)).size != file.size:
                    raise _rivals(first, file)
        return images, others


def _loaded(found: Located, rows: Callable[[Located], pd.DataFrame]) -> pd.DataFrame:
    """Give a source's rows their types and order, and find each one's image by its `id`."""
    table, images, listed_in = rows(found), found.images, next(iter(found.tables.values()))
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
