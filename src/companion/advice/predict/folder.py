"""The folder of a saved model: `model.json`, and the weights that it lists. Loading them runs no code."""

import json
from collections.abc import Iterable
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import expit

from companion.errors import UserError
from companion.files import atomic, discard
from companion.settings import digest
from companion.training.folded import HEAD_FILE, FoldedHead
from companion.training.recipe import Recipe
from companion.writing import check_writable, writing

KIND, FORMAT = "companion model", 1
DESCRIPTION = "model.json"
LARGEST_DESCRIPTION = 10_000_000  # bytes


class SavedModel(BaseModel):
    """What `model.json` holds beside its `kind` and `format`. docs/predict.md describes each field."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    label: str
    positive: str
    inputs: Literal["features", "embeddings", "images", "text"]
    columns: list[str]
    method: str
    grouping: str
    seed: int
    chosen_by: str
    threshold: float
    grey_bits: int = Field(ge=8, le=16)
    recipe: Recipe
    #: The SHA-256 of each file of weights, by its name.
    files: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*\.(json|safetensors)$")], str]

    def weights(self, folder: Path) -> Path:
        """Their folder is named by their content, so that new ones never overwrite those in use."""
        return folder / f"weights-{digest(self.files)[:8]}"


def as_scores(logits: np.ndarray, threshold: float) -> np.ndarray:
    """From 0 to 1, with the threshold at one half.

    >>> as_scores(np.array([-2.0, -2 + np.log(3)]), threshold=-2).round(9).tolist()
    [0.5, 0.75]
    """
    return expit(logits.astype(float) - threshold)


def check_folder(folder: Path) -> SavedModel | None:
    """Refuse a folder that cannot take a model without harm. Returns the model that would be replaced."""
    check_writable(folder)
    if not any(path.name.casefold() == DESCRIPTION for path in folder.glob("*")):
        return None
    try:
        return _described(folder)
    except UserError:
        raise UserError(
            f"{folder / DESCRIPTION} is not a model that this version saved, and is never overwritten. "
            "Give --save another folder."
        ) from None


def write_model(folder: Path, files: dict[str, bytes], **fields: Any) -> SavedModel:
    """Save a model for this user alone. An earlier one stays whole until the new one is, and then goes."""
    earlier = check_folder(folder)
    model = SavedModel(**fields, files={name: sha256(files[name]).hexdigest() for name in sorted(files)})
    described = {"kind": KIND, "format": FORMAT} | model.model_dump(mode="json")
    contents = {model.weights(folder) / name: content for name, content in files.items()}
    contents[folder / DESCRIPTION] = json.dumps(described, indent=2, ensure_ascii=False).encode()
    unused: SavedModel | None = model
    try:
        with writing(folder):
            for each in (folder, model.weights(folder)):
                each.mkdir(0o700, parents=True, exist_ok=True)
            for path, content in contents.items():
                with atomic(path) as partial:
                    partial.touch(0o600)
                    partial.write_bytes(content)
        unused = earlier
    finally:
        if unused and (earlier is None or earlier.files != model.files):
            _remove(unused.weights(folder), unused.files)
    return model


def _remove(weights: Path, names: Iterable[str]) -> None:
    with suppress(OSError):  # the folder stays if it holds anything else
        for name in names:
            discard(weights / name)
        weights.rmdir()


def read_model(folder: Path) -> tuple[SavedModel, FoldedHead]:
    """The description and the head, once every file is known to be as it was saved."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    model = _described(folder)
    weights = model.weights(folder)
    for name, expected in model.files.items():
        try:
            with (weights / name).open("rb") as file:
                if file_digest(file, "sha256").hexdigest() != expected:
                    raise _damaged(folder, f"{name} has changed")
        except OSError as problem:
            raise _damaged(folder, f"{weights.name}/{name}: {problem.strerror}") from None
    try:
        head = FoldedHead(**load_file(weights / HEAD_FILE))
        head.logits(head.median[None])
    except (OSError, SafetensorError, TypeError, ValueError, IndexError):
        raise _damaged(folder, f"{HEAD_FILE} is not a head") from None
    return model, head


def _described(folder: Path) -> SavedModel:
    foreign = UserError(f"{folder} holds no saved model. Give the folder that `sweep --save` wrote.")
    try:
        with (folder / DESCRIPTION).open("rb") as file:
            fields = json.loads(file.read(LARGEST_DESCRIPTION))
    except (FileNotFoundError, NotADirectoryError):
        raise foreign from None
    except OSError as problem:
        raise UserError(f"Cannot read {folder / DESCRIPTION}: {problem.strerror}. Ask its owner.") from None
    except (ValueError, RecursionError):
        raise _damaged(folder, f"{DESCRIPTION} is not whole JSON") from None
    if not isinstance(fields, dict) or fields.get("kind") != KIND:
        raise foreign
    if isinstance(number := fields.get("format"), int) and number > FORMAT:
        raise UserError(
            f"The model in {folder} is in format {number}, newer than {FORMAT}. Upgrade companion."
        )
    with suppress(ValueError):
        model = SavedModel.model_validate(fields)
        sizes = {"features": max(len(model.columns), 1), "embeddings": 0}
        has_backbone = "model.safetensors" in model.files
        fits = len(model.columns) == sizes.get(model.inputs, 1) and has_backbone == (
            model.inputs not in sizes
        )
        if number == FORMAT and fits:
            return model
    raise _damaged(folder, f"{DESCRIPTION} lacks a field, or has a wrong one")


def _damaged(folder: Path, fault: str) -> UserError:
    return UserError(
        f"The model in {folder} is damaged ({fault}). Copy the whole folder again, or save it anew."
    )
