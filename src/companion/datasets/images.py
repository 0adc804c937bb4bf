"""Decoding and resizing images once, into a cache on disk, so that memory does not grow with the data."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from hashlib import sha256
from io import BytesIO
from itertools import repeat
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import numpy as np
import pandas as pd
from PIL import Image, ImageOps, UnidentifiedImageError

from companion.console import progress
from companion.datasets.stored import Stored, reading
from companion.errors import UserError
from companion.files import atomic
from companion.folders import cache_folder

LARGEST_SIDE = 2048
IMAGES_IN_MEMORY = 64
THREADS = 8


def pixels(table: pd.DataFrame, size: int) -> np.memmap:
    """The images of `table` as a read-only uint8 array on disk, of shape (rows, size, size, 3).

    `table` has a column `path`. Where that is a zip archive, its column `member` names the image inside.
    Only these rows are decoded, and only the first time that their content is asked for at this size.
    """
    if not 1 <= size <= LARGEST_SIDE:
        raise UserError(f"Cannot resize images to {size} pixels. Give a size from 1 to {LARGEST_SIDE}.")
    cached = cache_folder() / "images" / f"{signature(table)}-{size}.npy"
    if not cached.exists():
        _write(_files(table), int(size), cached)
    return np.load(cached, mmap_mode="r")


def signature(table: pd.DataFrame) -> str:
    """A hash of the content of the table's images, in order: the same wherever they lie, zipped or not."""
    files = _files(table)
    # Reading every image is slow, so the answer is kept for as long as no file is touched.
    untouched = sha256(repr([(file.path, file.member) for file in files]).encode())
    for path in dict.fromkeys(file.path for file in files):
        with reading(path):
            status = Path(path).stat()
        untouched.update(repr((status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
    kept = cache_folder() / "signatures" / untouched.hexdigest()
    if not kept.exists():
        content = sha256()
        with _archives() as archive, progress("Checking images", len(files)) as advance:
            for file in files:
                info = _member(archive(file.path), file) if file.member else None
                content.update(repr((info.CRC, info.file_size) if info else file.checksum()).encode())
                advance(1)
        with atomic(kept) as partial:
            partial.write_text(content.hexdigest()[:24], encoding="ascii")
    return kept.read_text(encoding="ascii")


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


def _write(files: list[Stored], size: int, cached: Path) -> None:
    needed, free = len(files) * size * size * 3, shutil.disk_usage(cache_folder()).free
    if needed > free:
        raise UserError(
            f"The decoded images need {needed / 1e9:.1f} GB, and {cache_folder()} has {free / 1e9:.1f} free. "
            "Point COMPANION_CACHE at a larger disk."
        )
    header = {"descr": "|u1", "fortran_order": False, "shape": (len(files), size, size, 3)}
    with (
        atomic(cached) as partial,
        partial.open("wb") as out,
        _archives() as archive,
        ThreadPoolExecutor(THREADS) as pool,
        progress("Decoding images", len(files)) as advance,
    ):

        def encoded(file: Stored) -> bytes:
            with reading(file):
                return archive(file.path).read(file.member) if file.member else Path(file.path).read_bytes()

        np.lib.format.write_array_header_1_0(out, header)
        for start in range(0, len(files), IMAGES_IN_MEMORY):
            batch = files[start : start + IMAGES_IN_MEMORY]
            out.writelines(pool.map(_decode, batch, map(encoded, batch), repeat(size)))
            advance(len(batch))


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
