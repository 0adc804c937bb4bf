"""What a model sees of each row of a reader's table, and which rows are copies of each other in that."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from companion.advice.coding.spellings import fold
from companion.datasets.dataset import Dataset
from companion.datasets.images import Pixels, signature
from companion.errors import UserError
from companion.tables.numbers import as_numbers, as_text
from companion.tables.reading import Table, read_table

LARGEST_FEATURE = 1e30
#: Images are compared at this size, once decoded, so that a copy is found in any lossless format.
THUMBNAIL = 32
#: Equal feature rows are copies where they are this many times as common as chance would make them.
OVER_CHANCE = 10
#: The share of the rows that copies may join into one set. No split could keep a larger one whole.
LARGEST_SET = 0.1
#: An input that no more patients share than this is never taken for a stock one.
FEW_PATIENTS = 3


@dataclass(frozen=True)
class TableInputs:
    """`values` has a vector, a path or a text for each row. `absent` marks the unusable."""

    modality: Literal["features", "image", "text"]
    values: np.ndarray
    absent: np.ndarray
    #: In words, for messages.
    name: str
    #: Those of the table that it was read from, in order. Embeddings have none.
    columns: tuple[str, ...] = ()

    def keep(self, rows: np.ndarray) -> "TableInputs":
        """The rows at these increasing places. Keeping them all copies nothing."""
        if len(rows) == len(self.values):
            return self
        return replace(self, values=self.values[rows], absent=self.absent[rows])

    def identity(self) -> str:
        """A hash of the content of the inputs, however and wherever they were saved."""
        values = self.values
        if self.modality == "image":
            return signature(pd.DataFrame({"path": values}))
        content = json.dumps(values.tolist()).encode() if self.modality == "text" else values.data
        return sha256(content).hexdigest()[:24]

    def dataset(self, name: str, rows: pd.DataFrame, **fields: Any) -> Dataset:
        """The data set of these inputs and their `rows`. `fields` go to `Dataset.of_rows`."""
        if self.modality == "features":
            return Dataset.of_rows(name, rows, features=self.values, **fields)
        column = "path" if self.modality == "image" else "text"
        return Dataset.of_rows(name, rows.assign(**{column: self.values}), **fields)

    def codes(self) -> np.ndarray:
        """A number for each row, which those with equal inputs share. Case and spacing do not part texts."""
        if self.modality == "image":
            pixels = Pixels(pd.DataFrame({"path": self.values}), THUMBNAIL)
            return _row_codes(pixels[row : row + 1] for row in range(len(self.values)))
        if self.modality == "text":
            return pd.factorize(np.array([hash(fold(text)) for text in self.values]))[0]
        return _row_codes(self.values)


def _row_codes(rows: Iterable[np.ndarray]) -> np.ndarray:
    """Number arrays by their content, in order of appearance."""
    return pd.factorize(np.array([hash(row.tobytes()) for row in rows]))[0]


def matcher(name: str) -> Callable[[str], bool]:
    """A test of whether a header is `name`, in any letter case and with anything for each `*`."""
    pattern = re.compile(".*".join(map(re.escape, fold(name).split("*"))))
    return lambda header: bool(header.strip() and pattern.fullmatch(fold(header)))


def from_features(table: pd.DataFrame, asked: Sequence[str], roles: Collection[str]) -> TableInputs:
    """Numeric columns, or columns of lists. In a name, `*` stands for anything, but never matches `roles`.

    >>> table = pd.DataFrame({"x2": ["0,5"], "x1": [3], "xray": ["yes"]})
    >>> from_features(table, ["X*"], roles=["xray"]).values.tolist()
    [[3.0, 0.5]]
    """
    chosen: set[str] = set()
    for name in asked:
        found = set(filter(matcher(name), table.columns)) - set(roles)
        if "*" in name and not found:
            raise UserError(
                f"No column but the label, attributes and ids matches {name!r}. Check --features."
            )
        chosen |= found if "*" in name else {name}
    return from_columns(read_table(table, sorted(chosen, key=fold)))


def from_columns(table: pd.DataFrame) -> TableInputs:
    """Every column of the table as features, in its order."""
    with np.errstate(over="ignore"):
        matrix = np.column_stack([_numbers(column).astype(np.float32) for _, column in table.items()])
    names = tuple(table.columns)
    listed = ", ".join(names[:6]) + (f" and {len(names) - 6:,} more" if len(names) > 6 else "")
    return replace(_vectors(matrix, f"the features ({listed})"), columns=names)


def _numbers(column: pd.Series) -> np.ndarray:
    is_list = column.map(pd.api.types.is_list_like) if column.dtype.kind == "O" else pd.Series([False])
    if not is_list.any():
        return np.asarray(as_numbers(column, required=True))
    try:
        vectors = np.array(column[is_list].tolist(), dtype=float)
        matrix = np.full((len(column), vectors.shape[1]), np.nan)
        matrix[is_list] = vectors
    except (ValueError, TypeError):
        raise UserError(
            f"Column {column.name!r} holds lists that differ in length, or are not of numbers. "
            "Give every row one flat list of the same length."
        ) from None
    return matrix


def from_embeddings(source: str | Path | np.ndarray, rows: int | None) -> TableInputs:
    """A matrix with a row for each of the `rows` of any table. A file is never unpickled."""
    name, matrix = "the embeddings", source
    if isinstance(source, str | Path):
        name = f"the embeddings in {Path(source).name}"
        try:
            matrix = np.lib.format.open_memmap(Path(source).expanduser(), mode="r")
        except OSError as problem:
            raise UserError(f"Cannot read {source}: {problem.strerror}. Check the path.") from None
        except (ValueError, EOFError):
            raise UserError(
                f"{source} is not a whole .npy file of numbers, and pickled objects are never loaded. "
                "Save one float array with numpy.save."
            ) from None
    matrix = np.asarray(matrix)
    if matrix.dtype.kind not in "biuf" or matrix.ndim != 2:
        raise UserError(
            f"Found {matrix.dtype} of shape {matrix.shape} for {name}. Give numbers, as rows × features."
        )
    if rows not in (None, len(matrix)):
        raise UserError(
            f"The table has {rows:,} rows, but {name} have {len(matrix):,}. "
            "Give one for every row, in the table's order, rows with missing values included."
        )
    return _vectors(matrix, name)


def _vectors(matrix: np.ndarray, name: str) -> TableInputs:
    if not matrix.shape[1]:
        raise UserError(f"There are no numbers in {name}. Give at least one feature.")
    with np.errstate(over="ignore"):
        values = np.add(matrix, 0, dtype=np.float32, order="C")  # adding 0 makes -0 and 0 hash alike
    if (huge := ((values > LARGEST_FEATURE) | (values < -LARGEST_FEATURE)).any(axis=1)).any():
        raise UserError(f"Data row {huge.argmax() + 1:,} of {name} is infinite, or over 1e30. Correct it.")
    return TableInputs("features", values, np.isnan(values).any(axis=1), name)


def from_images(column: pd.Series, folder: str | Path | None, table: Table) -> TableInputs:
    """Paths. Unless they are absolute, they start from `folder`, or else from beside their `table`."""
    beside = Path(table).parent if isinstance(table, str | Path) else Path()
    written, start = as_text(column), Path(folder or beside).expanduser().absolute()
    paths = [start / text.replace("\\", "/") for text in written]
    values, name = np.array(list(map(str, paths)), dtype=object), str(column.name)
    return TableInputs("image", values, (written == "").to_numpy(), f"the images in {name!r}", (name,))


def check_images(paths: np.ndarray) -> None:
    try:
        lost = [path for path in paths if not Path(path).is_file()]
    except OSError as problem:
        raise UserError(
            f"Cannot look for an image: {problem.strerror}. Give --images a column of paths."
        ) from None
    if lost:
        raise UserError(
            f"{len(lost):,} of {len(paths):,} images are missing, such as {lost[0]!r}. "
            "Correct the paths, or give the folder that they start from with --image-folder."
        )


def from_text(column: pd.Series) -> TableInputs:
    text, name = as_text(column).str.replace("\r\n", "\n"), str(column.name)
    values = text.to_numpy(dtype=object)
    return TableInputs("text", values, (text == "").to_numpy(), f"the text in {name!r}", (name,))


def joined_patients(inputs: TableInputs, patients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the sets of rows that patients and copies link, by any chain, in order of appearance.

    Also gives each row's code among the equal inputs. Two kinds of equal input link nothing: coincidences,
    as among a few discrete features, and stock inputs, such as a standard phrase or a blank image.
    """
    equal = inputs.codes()
    sharers = pd.Series(patients).groupby(equal).transform("nunique").to_numpy()
    room = LARGEST_SET * len(patients)
    most = max(room, FEW_PATIENTS)
    linking = (sharers > 1) & (sharers <= most)
    if inputs.modality == "features" and linking.any():
        uncommon = sharers <= most
        linking[uncommon] &= _beyond_chance(inputs.values[uncommon], equal[uncommon])
    room += FEW_PATIENTS * np.bincount(patients).max()
    while True:
        sets = _linked(patients, equal, linking & (sharers <= most))
        if most == FEW_PATIENTS or np.bincount(sets).max() <= room:
            return sets, equal
        most = max(most // 2, FEW_PATIENTS)


def _linked(patients: np.ndarray, equal: np.ndarray, linking: np.ndarray) -> np.ndarray:
    count = len(patients)
    ends = patients[linking], count + equal[linking]
    graph = coo_array((np.ones(linking.sum()), ends), shape=(2 * count, 2 * count))
    return pd.factorize(connected_components(graph, directed=False)[1][patients])[0]


def _beyond_chance(features: np.ndarray, equal: np.ndarray) -> np.ndarray:
    """Mark the rows that chance would hardly repeat, for as long as it explains few of their repeats.

    Chance here pairs the first half of a row with the second half of any other. That keeps most of what
    ties neighbouring columns together, such as a one-hot code. The halves are equally varied.
    """
    variety = np.cumsum([-np.log(np.mean(_others(pd.factorize(x)[0]) + 1) / len(x)) for x in features.T])
    cut = 1 + int(abs(variety - variety[-1] / 2).argmin())
    first, second = (_others(_row_codes(half)) for half in (features[:, :cut], features[:, cut:]))
    expected = first * second / max(len(equal) - 1, 1)
    levels, level = np.unique(expected, return_inverse=True)
    beyond = np.bincount(level, _others(equal)).cumsum() > OVER_CHANCE * np.bincount(level, expected).cumsum()
    return expected <= levels[beyond].max(initial=-1)


def _others(codes: np.ndarray) -> np.ndarray:
    """How many other rows have each row's code."""
    return np.bincount(codes)[codes] - 1
