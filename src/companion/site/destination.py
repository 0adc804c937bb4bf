"""The folder that a site goes to. A build replaces the files of the last build there, and no others."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from companion.errors import UserError
from companion.files import atomic

#: Lists the files that a build wrote.
MANIFEST = ".companion-site"


def check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UserError(f"{str(nearest)!r} is not a folder that you can write to. Choose another place.")


def check_destination(folder: Path) -> None:
    check_writable(folder)
    if folder.exists() and any(folder.iterdir()) and not (folder / MANIFEST).is_file():
        raise UserError(
            f"{str(folder)!r} holds files that are not a build of this book. Name a new or empty folder."
        )


def publish(site: Path, folder: Path) -> None:
    """Copy a finished site into `folder`, in place of the last one."""
    check_destination(folder)
    manifest = folder / MANIFEST
    new, present = _files(site), _files(folder)
    old = present & set(manifest.read_text(encoding="utf-8").splitlines()) if present else set()
    if theirs := sorted(new & present - old):
        raise UserError(f"The site would overwrite your {str(folder / theirs[0])!r}. Move that file away.")
    _write_manifest(manifest, old | new)  # first, so that an interrupted copy is still known to be ours
    shutil.copytree(site, folder, dirs_exist_ok=True)
    for stale in old - new:
        (folder / stale).unlink()
        with suppress(OSError):  # it is not empty
            (folder / stale).parent.rmdir()
    _write_manifest(manifest, new)


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def _write_manifest(manifest: Path, files: set[str]) -> None:
    with atomic(manifest) as partial:
        partial.write_text("\n".join(sorted(files)), encoding="utf-8")
