"""Files: written whole or not at all, for the right people alone, and named when they cannot be read."""

import csv
import filecmp
import glob
import lzma
import os
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep
from uuid import uuid4
from zipfile import BadZipFile

from companion.errors import UserError

#: The waits, in seconds, for another process to close a file that is to be replaced.
_WAITS = (0.01, 0.05, 0.25, 1, 2)
_DAMAGED = (EOFError, KeyError, SyntaxError, RuntimeError, BadZipFile, csv.Error, lzma.LZMAError, zlib.error)
_guarded: set[Path] = set()


@contextmanager
def reading(file: object) -> Iterator[None]:
    """Turn a failure to read or parse `file` into a one-line error that names it."""
    try:
        yield
    except UserError:
        raise
    except UnicodeError:
        raise UserError(f"{file} mixes encodings, or is cut short. Save it as CSV UTF-8.") from None
    except (OSError, ValueError, *_DAMAGED) as error:
        if cause := getattr(error, "strerror", None):
            raise UserError(f"Cannot read {file}: {cause}. Check the file.") from None
        raise UserError(
            f"Cannot read {file}: {' '.join(str(error).split())[:200].rstrip('.')}. It may be damaged, "
            "cut short, in another format, or a web page saved in its place. Save or download it again."
        ) from None


def guard(root: Path) -> None:
    """From now on, what `atomic` writes in the folders under `root` is for the `audience` of `root` alone."""
    _guarded.add(root)


def audience(root: Path) -> int:
    """The mode of a folder under `root`: for its owner, and for those with whom `root` was shared on purpose.

    The signs of purpose are the setgid bit and leave to write, but not in a place like /tmp.
    """
    mode = stat.S_IMODE(root.stat().st_mode)
    if mode & stat.S_IWOTH:
        return stat.S_IRWXU if mode & stat.S_ISVTX else mode
    return mode & 0o2770 if mode & (stat.S_IWGRP | stat.S_ISGID) else stat.S_IRWXU


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and move it into place if the block succeeds.

    A file that is replaced keeps its permissions.
    """
    access = _prepare(path)
    with suppress(FileNotFoundError):
        access = stat.S_IMODE((old := path.stat()).st_mode), old.st_gid
    partial = path.with_name(f".{path.name[:40]}.{uuid4().hex}.partial")
    try:
        if access:
            partial.touch(0o600)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if access:
            _grant(partial, *access)
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def discard(path: Path) -> None:
    """Delete `path`, and whatever a killed write of it has left."""
    for file in (path, *path.parent.glob(f".{glob.escape(path.name[:40])}.*.partial")):
        with suppress(FileNotFoundError, PermissionError):  # Windows keeps a file that another has open
            file.unlink()


def _prepare(path: Path) -> tuple[int, int] | None:
    """Make the folders above `path`. If it is guarded, return the mode and group that it should have."""
    root = next((folder for folder in path.parent.parents if folder in _guarded), None)
    if root is None:
        path.parent.mkdir(parents=True, exist_ok=True)
        return None
    root.mkdir(0o700, parents=True, exist_ok=True)
    mode, group = audience(root), root.stat().st_gid
    for folder in reversed(path.parents[: path.parents.index(root)]):
        with suppress(FileExistsError):
            folder.mkdir(mode)
            _grant(folder, mode, group)
    return mode & 0o666, group


def _grant(path: Path, mode: int, group: int) -> None:
    with suppress(OSError):  # some disks have no permissions, and a user may be outside the group
        if path.stat().st_gid != group:
            shutil.chown(path, group=group)
    with suppress(OSError):
        path.chmod(mode)


def _replace(partial: Path, path: Path) -> None:
    """Windows refuses while another process has `path` open. Often that has just written the same."""
    for seconds in _WAITS:
        with suppress(PermissionError):
            partial.replace(path)
            return
        with suppress(OSError):
            if filecmp.cmp(partial, path, shallow=False):
                return
        sleep(seconds)
    partial.replace(path)
