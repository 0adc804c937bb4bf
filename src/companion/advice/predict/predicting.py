"""`predict`: a saved model's scores for new rows."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from companion.advice.coding.table import names, one_name
from companion.advice.predict.folder import SavedModel, as_scores, read_model
from companion.advice.trial import inputs
from companion.advice.trial.reading import check_sheet
from companion.datasets.images import grey_bits
from companion.errors import UserError, unknown
from companion.tables.reading import Table, read_table
from companion.tables.rows import name_key
from companion.training.folded import FoldedHead


def predict(
    model: str | Path,
    table: Table | np.ndarray,
    *,
    id: str | None = None,
    embeddings: str | Path | np.ndarray | None = None,
    image_folder: str | Path | None = None,
    missing: str = "error",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Score new rows with the model that `sweep` saved. They need no label and no attribute.

    Args:
        model: The folder that was given to `sweep` as `save`.
        table: A DataFrame or a path, with the columns that the model sees. For a model of embeddings, it
            may be the array or `.npy` file itself.
        id: A column to copy into the result.
        embeddings: For a model of embeddings, an array or a `.npy` file with a row for each of the table's.
        image_folder: Where the paths of images start: by default beside the table.
        missing: Whether a row that lacks an input is an `"error"`, to `"drop"`, or to `"keep"` with no score.
        sheet: The sheet of a workbook.

    Returns:
        `row`, counted from 1, any `id`, a `score` from 0 to 1, and `flagged`, which is 1 from a score of 0.5
        up. The index is that of the DataFrame that was given. The `attrs` describe the model.
    """
    if missing not in (ways := ("error", "drop", "keep")):
        raise unknown("way to treat missing values", missing, ways)
    check_sheet(table, sheet)
    folder, id = Path(model).expanduser(), None if id is None else one_name(id, "id")
    saved, head = read_model(folder)
    id = next((name for name in saved.columns if id and name_key(name) == name_key(id)), id)
    is_matrix = isinstance(table, np.ndarray) or (
        isinstance(table, str | Path) and Path(table).suffix == ".npy"
    )
    for option, kind, given in (
        ("--embeddings", "embeddings", embeddings is not None or is_matrix),
        ("--image-folder", "images", image_folder is not None),
    ):
        if given and saved.inputs != kind:
            raise UserError(f"This model sees {saved.inputs}, not {kind}. Give a table, without {option}.")

    source: Any = table
    if not is_matrix:
        read = _read(source, saved, names(id), sheet)
        seen = _inputs(saved, read, source, embeddings, image_folder)
    elif id is None and embeddings is None:
        read, seen = pd.DataFrame(), inputs.from_embeddings(source, None)
    else:
        raise UserError("--id and --embeddings go with a table. Give one in place of the matrix.")
    if seen.absent.any() and missing == "error":
        raise UserError(
            f"Values of {seen.name} are missing in {seen.absent.sum():,} of {len(seen.absent):,} rows, first "
            f"in data row {seen.absent.argmax() + 1:,}. Fill them in, or give --missing drop or keep."
        )

    scores, usable = np.full(len(seen.absent), np.nan), np.flatnonzero(~seen.absent)
    if len(usable):
        scores[usable] = as_scores(_logits(folder, saved, head, seen.keep(usable)), saved.threshold)
    flagged = pd.arrays.IntegerArray((scores >= 0.5).astype(np.int8), np.isnan(scores))
    ours = {
        "score": scores,
        "flagged": flagged if missing == "keep" else flagged.to_numpy(np.int8, na_value=0),
    }
    result = keyed(np.arange(len(scores)), {name: read[name].array for name in names(id)}, ours)
    result.index = table.index if isinstance(table, pd.DataFrame) else result.index
    result.attrs = saved.model_dump(exclude={"columns", "grey_bits", "recipe", "files"})
    return result[~seen.absent] if missing == "drop" else result


def keyed(places: np.ndarray, theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> pd.DataFrame:
    """`row`, the reader's columns, and ours. A name of ours that the reader uses ends in underscores.

    >>> list(keyed(np.arange(1), {"Row": ["a"]}, {"score": [0.5]}))
    ['row_', 'Row', 'score']
    """
    taken = {name.casefold() for name in theirs}

    def free(name: str) -> str:
        return free(f"{name}_") if name.casefold() in taken else name

    return pd.DataFrame({free("row"): places + 1, **theirs, **{free(name): ours[name] for name in ours}})


def _read(table: Table, saved: SavedModel, ids: Sequence[str], sheet: str | None) -> pd.DataFrame:
    wanted = [*saved.columns, *ids]
    try:
        return read_table(table, wanted, sheet=sheet, also=None if wanted else bool)
    except UserError as problem:
        for name in (name for name in saved.columns if str(problem).startswith(f"Unknown column {name!r}.")):
            raise UserError(
                f"The table has no column {name!r}, which the model sees. Add or rename it."
            ) from None
        raise


def _inputs(
    saved: SavedModel,
    read: pd.DataFrame,
    table: Table,
    embeddings: str | Path | np.ndarray | None,
    image_folder: str | Path | None,
) -> inputs.TableInputs:
    if saved.inputs == "features":
        return inputs.from_columns(read[saved.columns])
    if saved.inputs == "images":
        return inputs.from_images(read[saved.columns[0]], image_folder, table)
    if saved.inputs == "text":
        return inputs.from_text(read[saved.columns[0]])
    if embeddings is None:
        raise UserError("This model sees embeddings. Give those of the new rows with --embeddings.")
    return inputs.from_embeddings(embeddings, len(read))


def _logits(folder: Path, saved: SavedModel, head: FoldedHead, seen: inputs.TableInputs) -> np.ndarray:
    if seen.modality == "features":
        if (width := seen.values.shape[1]) != len(head.median):
            raise UserError(
                f"A row of {seen.name} has {width:,} numbers, and the model takes {len(head.median):,}. "
                "Make them as for the sweep."
            )
        return head.logits(seen.values)
    rows = pd.DataFrame({"path" if seen.modality == "image" else "text": seen.values})
    rows["row"] = rows.index
    if seen.modality == "image":
        inputs.check_images(seen.values)
        rows["grey_bits"] = max(saved.grey_bits, grey_bits(rows))  # a few dark images keep the sweep's scale
    from companion.training.pretrained.portable import features_of

    # Any `micro_batch` saves measuring the memory that training would take.
    recipe = saved.recipe.model_copy(
        update={"backbone_folder": str(saved.weights(folder)), "micro_batch": 64}
    )
    logits = np.empty(len(rows))
    for places, features in features_of(rows, recipe):
        logits[places] = head.logits(features)
    return logits
