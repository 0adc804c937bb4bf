"""Writing the files that a command was asked for, and never over one of its inputs."""

from collections.abc import Iterable
from pathlib import Path

from companion.console import notice
from companion.errors import UserError
from companion.files import atomic


def check_destination(path: Path | None, suffixes: tuple[str, ...], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, a path that is an input by any name or link, or is of the wrong kind."""
    if path is None:
        return
    # Resolved first: in `new/../data.csv` the folder `new` does not exist until the file is written.
    place = path.expanduser().resolve()
    for source in (given.expanduser() for given in inputs if given):
        if place.exists() and source.exists() and place.samefile(source):
            raise UserError(
                f"{path} is the input file {source}, which is never overwritten. Give another name."
            )
    if place.is_dir() or path.suffix.casefold() not in suffixes:
        raise UserError(f"Cannot write to {path}. Give a file name that ends in {' or '.join(suffixes)}.")


def write(path: Path, content: bytes) -> None:
    try:
        with atomic(path.expanduser()) as partial:
            partial.write_bytes(content)
    except OSError as problem:
        raise UserError(f"Cannot write {path}: {problem.strerror}. Choose another folder.") from None
    notice(f"Wrote {path}")
