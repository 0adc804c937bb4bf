"""Decoding and resizing images once, into a cache on disk, so that memory does not grow with the data."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import numpy as np
import pandas as pd
from PIL import Image, ImageOps, UnidentifiedImageError

from companion.console import progress
from companion.datasets.stored import THREADS, Stored, checksums, reading, stamp
from companion.errors import UserError
from companion.files import atomic
from companion.folders import cache_folder
from companion.settings import digest

LARGEST_SIDE = 2048
IMAGES_IN_MEMORY = 64
#: Raise this when any file would decode to other pixels. It is in every key that rests on an image.
DECODING = 2


class Pixels:
    """The images of `table` as squares on disk. Indexing by rows gives a uint8 array (rows, size, size, 3).

    `table` has a column `path`. Where that is a zip archive, its column `member` names the image inside.
    Each image is cached on its own, so every seed, design and table that needs it shares one copy.
    """

    def __init__(self, table: pd.DataFrame, size: int) -> None:
        if not 1 <= size <= LARGEST_SIDE:
            raise UserError(f"Cannot resize images to {size} pixels. Give a size from 1 to {LARGEST_SIDE}.")
        self.size, files = int(size), _files(table)
        self.folder, self.names = cache_folder() / "images" / str(self.size), _stamps(files)
        self._fill({name: file for name, file in zip(self.names, files, strict=True) if self._lacks(name)})

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        names = self.names[rows]
        images = np.empty((len(names), self.size, self.size, 3), dtype=np.uint8)
        for image, name in zip(images, names, strict=True):
            image[:] = np.fromfile(self._path(name), dtype=np.uint8).reshape(image.shape)
        return images

    def _path(self, name: str) -> Path:
        return self.folder / name[:2] / name

    def _lacks(self, name: str) -> bool:
        return not (path := self._path(name)).is_file() or path.stat().st_size != 3 * self.size**2

    def _fill(self, missing: dict[str, Stored]) -> None:
        if not missing:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        needed, free = len(missing) * 3 * self.size**2, shutil.disk_usage(self.folder).free
        if needed > free:
            raise UserError(
                f"The decoded images need {needed / 1e9:.1f} GB, and {cache_folder()} has "
                f"{free / 1e9:.1f} free. Point COMPANION_CACHE at a larger disk."
            )

        def save(name: str, encoded: bytes) -> None:
            decoded = _decode(missing[name], encoded, self.size)
            with atomic(self._path(name)) as partial:
                partial.write_bytes(decoded)

        batches = np.array_split(list(missing), -(-len(missing) // IMAGES_IN_MEMORY))
        with (
            _archives() as archive,
            ThreadPoolExecutor(THREADS) as pool,
            progress("Decoding images", len(missing)) as advance,
        ):
            for index in np.random.default_rng().permutation(len(batches)):  # so that workers share the job
                names = list(filter(self._lacks, batches[index]))
                list(pool.map(save, names, (_encoded(missing[name], archive) for name in names)))
                advance(len(batches[index]))


def _stamps(files: list[Stored]) -> np.ndarray:
    stamped = cache(stamp)
    return np.array([digest([stamped(file.path), file.member]) for file in files])


def signature(table: pd.DataFrame) -> str:
    """A hash of the table's images, in order, and of how they decode: the same wherever they lie."""
    return signature_of(_files(table))


def signature_of(files: list[Stored]) -> str:
    return digest([DECODING, checksums(files)])


def _files(table: pd.DataFrame) -> list[Stored]:
    if "path" not in table:
        raise UserError("The table has no column 'path'. Add one that names each row's image file.")
    if table.empty or table["path"].isna().any():
        raise UserError("The table is empty, or a row has no 'path'. Name an image file in every row.")
    members = table["member"].fillna("").tolist() if "member" in table else [""] * len(table)
    return [Stored(str(path), member) for path, member in zip(table["path"].tolist(), members, strict=True)]


@contextmanager
def _archives() -> Iterator[Callable[[str], ZipFile]]:
    """Yield a function that opens each archive once, since reading its directory is the slow part."""
    with ExitStack() as stack:

        @cache
        def archive(path: str) -> ZipFile:
            with reading(path):
                return stack.enter_context(ZipFile(path))

        yield archive


def _member(archive: ZipFile, file: Stored) -> ZipInfo:
    try:
        return archive.getinfo(file.member)
    except KeyError:
        raise UserError(f"There is no {file}. Correct the table's column 'member'.") from None


def _encoded(file: Stored, archive: Callable[[str], ZipFile]) -> bytes:
    with reading(file):
        if not file.member:
            return Path(file.path).read_bytes()
        return archive(file.path).read(_member(archive(file.path), file))


def _decode(file: Stored, encoded: bytes, size: int) -> bytes:
    with reading(file):
        try:
            image: Image.Image = Image.open(BytesIO(encoded))
        except UnidentifiedImageError:
            raise ValueError("it is not an image") from None
        except Image.DecompressionBombError:
            raise UserError(f"{file} has too many pixels to decode safely. Shrink it first.") from None
        image.draft(None, (size, size))  # a JPEG can be decoded at a fraction of its size
        ImageOps.exif_transpose(image, in_place=True)
        # Converting deep greys straight to RGB would clip nearly all of them to white.
        if image.mode.startswith("I;16"):
            deep = np.asarray(image)
            bits = max(8, (int(deep.max()).bit_length() + 1) // 2 * 2)  # X-rays often fill only 10 or 12
            image = Image.fromarray((deep >> (bits - 8)).astype(np.uint8))
        elif image.mode in ("I", "F"):
            raise UserError(f"{file} has 32-bit pixels, whose range is unknown. Save it with 8 or 16 bits.")
        if image.mode != "L":
            image = image.convert("RGB")
        return image.resize((size, size), Image.Resampling.BILINEAR).convert("RGB").tobytes()
