"""Decoding and resizing images once, into a cache on disk, so that memory does not grow with the data."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import IO
from zipfile import ZipFile

import numpy as np
import pandas as pd
from PIL import Image, ImageOps, UnidentifiedImageError

from companion.console import progress
from companion.datasets.stored import THREADS, Stored, checksums, measured, reading, stamp
from companion.errors import UserError
from companion.files import atomic
from companion.folders import cache_folder, writing_to_cache
from companion.settings import digest

LARGEST_SIDE = 2048
IMAGES_A_BATCH = 64
#: The share of an image's lit pixels that its scale must hold. The rest may be burnt-in marks.
HELD = 0.99
#: Raise this when any file would decode to other pixels. It is in every key that rests on an image.
DECODING = 2


class Pixels:
    """The images of `table` as squares on disk. Indexing by rows gives a uint8 array (rows, size, size, 3).

    `table` has a column `path`. Where that is a zip archive, its column `member` names the image inside.
    Each image is cached on its own, so every seed, design and table that needs it shares one copy.
    Deep greys share one scale: that of `grey_bits`, or a column of that name if `table` is part of a larger.
    """

    def __init__(self, table: pd.DataFrame, size: int) -> None:
        if not 1 <= size <= LARGEST_SIDE:
            raise UserError(f"Cannot resize images to {size} pixels. Give a size from 1 to {LARGEST_SIDE}.")
        self.size, files, stamped = int(size), _files(table), cache(stamp)
        self.bits = int(table["grey_bits"].max()) if "grey_bits" in table else grey_bits(table)
        self.folder = cache_folder() / "images" / str(self.size)
        self.names = np.array([digest([DECODING, self.bits, stamped(f.path), f.member]) for f in files])
        with writing_to_cache(self.folder):
            self._fill({name: f for name, f in zip(self.names, files, strict=True) if self._lacks(name)})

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
        needed, free = len(missing) * 3 * self.size**2, shutil.disk_usage(cache_folder()).free
        if needed > free:
            raise UserError(
                f"The decoded images need {needed / 1e9:.1f} GB, and {cache_folder()} has "
                f"{free / 1e9:.1f} free. Point COMPANION_CACHE at a larger disk."
            )

        def save(name: str) -> None:
            if self._lacks(name):
                with opened(missing[name]) as stream:
                    decoded = _decode(missing[name], stream, self.size, self.bits)
                with atomic(self._path(name)) as partial:
                    partial.write_bytes(decoded)

        batches = np.array_split(list(missing), -(-len(missing) // IMAGES_A_BATCH))
        with (
            _opener() as opened,
            ThreadPoolExecutor(THREADS) as pool,
            progress("Decoding images", len(missing)) as advance,
        ):
            for index in np.random.default_rng().permutation(len(batches)):  # so that workers share the job
                advance(len(list(pool.map(save, batches[index]))))


def grey_bits(table: pd.DataFrame) -> int:
    """The bits that the table's 16-bit greys fill: X-rays often fill only 10 or 12. With none, it is 8."""

    def bits(file: Stored) -> int:
        with opened(file) as stream, suppress(UnidentifiedImageError, Image.DecompressionBombError):
            if (image := Image.open(stream)).mode.startswith("I;16"):
                deep = np.asarray(image)
                top = np.quantile(deep[deep > 0], HELD, method="lower") if deep.any() else 0
                return max(8, (int(top).bit_length() + 1) // 2 * 2)
        return 8

    with _opener() as opened:
        return max(measured(sorted(set(_files(table))), bits, f"grey-bits-{DECODING}"))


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
def _opener() -> Iterator[Callable[[Stored], AbstractContextManager[IO[bytes]]]]:
    """Yield a function that opens a file. It opens each archive once, as reading its directory is slow."""
    with ExitStack() as stack:
        archive, one_at_a_time = cache(lambda path: stack.enter_context(ZipFile(path))), Lock()

        @contextmanager
        def opened(file: Stored) -> Iterator[IO[bytes]]:
            with reading(file):
                try:
                    with one_at_a_time:
                        packed = archive(file.path).open(file.member) if file.member else None
                except KeyError:
                    raise file.unlisted() from None
                with packed or Path(file.path).open("rb") as stream:
                    yield stream

        yield opened


def _decode(file: Stored, stream: IO[bytes], size: int, bits: int) -> bytes:
    encoded = stream.read()  # to the end, where an archive checks it
    try:
        image: Image.Image = Image.open(BytesIO(encoded))
    except UnidentifiedImageError:
        if encoded[128:132] == b"DICM" or file.name.lower().endswith((".dcm", ".dicom")):
            raise UserError(
                f"{file} is a DICOM file, which needs converting. Save its pixels as an 8- or 16-bit PNG, "
                "with DCMTK or pydicom for example."
            ) from None
        raise ValueError("it is not an image") from None
    except Image.DecompressionBombError:
        raise UserError(f"{file} has too many pixels to decode safely. Shrink it first.") from None
    image.draft(None, (size, size))  # a JPEG can be decoded at a fraction of its size
    ImageOps.exif_transpose(image, in_place=True)
    # Converting deep greys straight to RGB would clip nearly all of them to white.
    if image.mode.startswith("I;16"):
        image = Image.fromarray(np.minimum(np.asarray(image) >> (bits - 8), 255).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise UserError(f"{file} has 32-bit pixels, whose range is unknown. Save it with 8 or 16 bits.")
    if image.mode != "L":
        image = image.convert("RGB")
    return image.resize((size, size), Image.Resampling.BILINEAR).convert("RGB").tobytes()
