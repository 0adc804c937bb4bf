"""Where the data, the caches, the run store and the book's sources live."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from platformdirs import user_cache_path, user_data_path

from companion.errors import UserError
from companion.files import audience, guard


def _chosen(given: str | Path | None, variable: str, default: Path) -> Path:
    return Path(os.path.realpath(Path(given or os.environ.get(variable) or default).expanduser()))


def _private(given: str | Path | None, variable: str, default: Path) -> Path:
    """A folder for what is derived from the reader's data. One that they name keeps its own mode."""
    folder = _chosen(given, variable, default)
    guard(folder)
    if folder == default.parent.resolve() / default.name:
        with suppress(OSError):
            folder.chmod(audience(folder))
    return folder


def data_folder(given: str | Path | None = None) -> Path:
    """The folder of data sets: `given`, else COMPANION_DATA, else one in the user's data folder."""
    return _chosen(given, "COMPANION_DATA", user_data_path("companion", appauthor=False) / "data")


def store_folder(given: str | Path | None = None) -> Path:
    """The writable run store: `given`, else COMPANION_STORE, else one in the user's data folder."""
    return _private(given, "COMPANION_STORE", user_data_path("companion", appauthor=False) / "store")


def cache_folder() -> Path:
    """Decoded images and embeddings, all safe to delete: COMPANION_CACHE, else the user's cache folder.

    It is made if it is absent, and refused if it cannot be written to.
    """
    folder = _private(None, "COMPANION_CACHE", user_cache_path("companion", appauthor=False))
    with writing_to_cache(folder):
        if not folder.exists():
            folder.mkdir(0o700, parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    return folder


@contextmanager
def writing_to_cache(place: Path) -> Iterator[None]:
    """Turn a failure to write at `place` in the cache into a one-line error."""
    try:
        yield
    except OSError as failure:
        raise UserError(
            f"Cannot write to the cache at {place}: {failure.strerror}. "
            "Mend that, or point COMPANION_CACHE at another folder."
        ) from None


def book_root() -> Path:
    """The folder that holds `_config.yml`, `_toc.yml` and `book/`: inside a wheel, or the checkout."""
    package = Path(__file__).resolve().parent
    return package / "_book" if (package / "_book").is_dir() else package.parents[1]
