"""A file that lies loose, gzipped or inside a zip archive, read the same way in each case."""

import csv
import gzip
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from companion.errors import UserError

_UNREADABLE = (OSError, EOFError, ValueError, SyntaxError, RuntimeError, BadZipFile, zlib.error, csv.Error)


@contextmanager
def reading(file: object) -> Iterator[None]:
    """Turn a failure to read or parse `file` into a one-line error that names it."""
    try:
        yield
    except UserError:
        raise
    except _UNREADABLE as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())[:200].rstrip(".")
        raise UserError(
            f"Cannot read {file}: {cause}. It may be cut short, saved in another format, or a web page "
            "saved in its place; replace it with the original file."
        ) from error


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


def walk(path: str, within: frozenset[str] = frozenset()) -> Iterator[Stored]:
    """Every file at or under `path`, looking inside zip archives and following links to folders."""
    with reading(path):
        if Path(path).is_dir():
            if (real := os.path.realpath(path)) in within:
                return
            with os.scandir(path) as listing:
                entries = sorted((e for e in listing if not e.name.startswith(".")), key=lambda e: e.name)
            for entry in entries:
                if entry.is_dir() or entry.name.lower().endswith(".zip"):
                    yield from walk(entry.path, within | {real})
                elif entry.is_file():
                    yield Stored(entry.path, "", entry.stat().st_size)
        elif path.lower().endswith(".zip"):
            with ZipFile(path) as archive:
                yield from (Stored(path, info.filename, info.file_size) for info in archive.infolist())
        else:
            yield Stored(path, "", Path(path).stat().st_size)
