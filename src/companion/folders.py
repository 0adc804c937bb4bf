"""Where the data, the caches, the run store and the book's sources live."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_data_path


def _chosen(given: str | Path | None, variable: str, default: Path) -> Path:
    return Path(given or os.environ.get(variable) or default).expanduser().resolve()


def data_folder(given: str | Path | None = None) -> Path:
    """The folder of data sets: `given`, else COMPANION_DATA, else one in the user's data folder."""
    return _chosen(given, "COMPANION_DATA", user_data_path("companion", appauthor=False) / "data")


def store_folder(given: str | Path | None = None) -> Path:
    """The writable run store: `given`, else COMPANION_STORE, else one in the user's data folder."""
    return _chosen(given, "COMPANION_STORE", user_data_path("companion", appauthor=False) / "store")


def cache_folder() -> Path:
    """Decoded images and embeddings, all safe to delete: COMPANION_CACHE, else the user's cache folder."""
    return _chosen(None, "COMPANION_CACHE", user_cache_path("companion", appauthor=False))


def book_root() -> Path:
    """The folder that holds `_config.yml`, `_toc.yml` and `book/`: inside a wheel, or the checkout."""
    package = Path(__file__).resolve().parent
    return package / "_book" if (package / "_book").is_dir() else package.parents[1]
