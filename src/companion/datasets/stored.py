"""A file that lies loose, gzipped or inside a zip archive, read the same way in each case."""

import gzip
import json
import os
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import ZipFile

from companion.console import progress
from companion.errors import UserError
from companion.files import atomic, reading
from companion.folders import cache_folder, writing_to_cache
from companion.settings import digest

FILES_A_NOTE = 512
THREADS = 8


class Stored(NamedTuple):
    """The file at `path`, or with a `member`, that file inside the zip archive at `path`."""

    path: str
    member: str = ""
    size: int = 0

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else self.path

    @property
    def name(self) -> str:
        """The file's own path, with forward slashes."""
        return self.member or self.path.replace(os.sep, "/")

    @property
    def gzipped(self) -> bool:
        return self.name.lower().endswith(".gz")

    def unlisted(self) -> UserError:
        return UserError(f"There is no {self}. Correct the table's column 'member'.")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the unpacked bytes as a stream. An error in the block names this file."""
        with reading(self), ExitStack() as stack:
            stream: Any = stack.enter_context(Path(self.path).open("rb"))
            if self.member:
                stream = stack.enter_context(ZipFile(stream).open(self.member))
            if self.gzipped:
                stream = stack.enter_context(gzip.open(stream))
            yield stream

    def checksum(self) -> tuple[int, int]:
        """The CRC-32 and length of the unpacked content, as zip and gzip themselves record them."""
        if self.gzipped and not self.member and self.size > 8:
            with reading(self), Path(self.path).open("rb") as packed:
                packed.seek(-8, os.SEEK_END)
                crc, length = struct.unpack("<II", packed.read())
            if length > self.size:  # otherwise the trailer may describe only the last of several parts
                return crc, length
        crc = length = 0
        with self.open() as stream:
            while block := stream.read(1 << 20):
                crc, length = zlib.crc32(block, crc), length + len(block)
        return crc, length


def walk(path: str) -> Iterator[Stored]:
    """Every file at or under `path`, looking inside zip archives and following links to folders."""
    with reading(path):
        if Path(path).is_dir():
            yield from _folder(path, (os.path.realpath(path),))
        elif path.lower().endswith(".zip"):
            yield from (Stored(path, name, size) for name, (_, size) in _members(path, stamp(path)).items())
        else:
            yield Stored(path, "", Path(path).stat().st_size)


def _folder(path: str, within: tuple[str, ...]) -> Iterator[Stored]:
    """`within` has the real paths of the folders down to this one, so that a loop of links ends."""
    with reading(path), os.scandir(path) as listing:
        entries = sorted((e for e in listing if not e.name.startswith(".")), key=lambda e: e.name)
    for entry in entries:
        if entry.is_dir():
            real = os.path.realpath(entry) if entry.is_symlink() else within[-1] + os.sep + entry.name
            if real not in within:
                yield from _folder(entry.path, (*within, real))
        elif entry.name.lower().endswith(".zip"):
            yield from walk(entry.path)
        elif entry.is_file():
            yield Stored(entry.path, "", entry.stat().st_size)


def stamp(path: str) -> str:
    """Text that changes when the file at `path` is touched or replaced, and needs no reading of it."""
    with reading(path):
        found = os.stat(path)  # noqa: PTH116, since pathlib would take longer than the call
    place = os.path.abspath(path)  # noqa: PTH100
    return f"{place} {found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


@lru_cache(maxsize=16)
def _members(path: str, _stamp: str) -> dict[str, tuple[int, int]]:
    with reading(path), ZipFile(path) as archive:
        return {info.filename: (info.CRC, info.file_size) for info in archive.infolist()}


def checksums(files: Sequence[Stored]) -> list[tuple[int, int]]:
    """Each file's checksum. An archive lists those of its members, and a loose file is read only once."""
    members = cache(lambda path: _members(path, stamp(path)))
    for file in files:
        if file.member and file.member not in members(file.path):
            raise file.unlisted()
    loose = iter(measured([file for file in files if not file.member], Stored.checksum, "checksums"))
    return [members(file.path)[file.member] if file.member else tuple(next(loose)) for file in files]


def measured(files: Sequence[Stored], measure: Callable[[Stored], Any], name: str) -> list[Any]:
    """`measure` of each file, as JSON holds it, noted in the cache under `name` until the file is touched.

    A note covers a few hundred files, so one touched file or an interruption costs little reading.
    """
    if not files:
        return []
    folder, stamped = cache_folder() / name, lru_cache(maxsize=16)(stamp)
    parts = [files[start : start + FILES_A_NOTE] for start in range(0, len(files), FILES_A_NOTE)]
    notes = [folder / digest([(stamped(file.path), file.member) for file in part]) for part in parts]
    values = {}
    for note in notes:
        with suppress(OSError, ValueError):  # absent or damaged, and so made again
            values[note] = json.loads(note.read_bytes())
    if missing := {note: part for note, part in zip(notes, parts, strict=True) if not values.get(note)}:
        with ThreadPoolExecutor(THREADS) as pool, progress("Checking images", len(missing)) as advance:
            for note, part in missing.items():
                values[note] = list(pool.map(measure, part))
                with writing_to_cache(folder), atomic(note) as partial:
                    partial.write_text(json.dumps(values[note]), encoding="ascii")
                advance(1)
    return [value for note in notes for value in values[note]]
