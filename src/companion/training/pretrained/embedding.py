"""Frozen features: each input passes through the backbone once, and its features are kept on disk."""

from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from uuid import uuid4

import numpy as np
import torch
from torch import Tensor

from companion.console import progress
from companion.datasets.draws import Draw
from companion.files import atomic
from companion.folders import cache_folder
from companion.settings import digest
from companion.training.hardware import Hardware
from companion.training.recipe import Recipe

ROWS_A_SHARD = 512


def names_of(draw: Draw) -> np.ndarray:
    """A 64-bit name for the content of each row's input."""
    if draw.pixels is not None:
        contents = [image.tobytes() for image in draw.pixels]
    elif "text" in draw.rows:
        contents = [text.encode() for text in draw.rows["text"].tolist()]
    else:
        looks = zip(draw.rows["row"].tolist(), draw.degraded.tolist(), draw.rulers.tolist(), strict=True)
        contents = [repr(look if look[2] else look[:2]).encode() for look in looks]
    return np.frombuffer(
        b"".join(blake2b(content, digest_size=8).digest() for content in contents), np.uint64
    )


def folder_of(draw: Draw, recipe: Recipe, hardware: Hardware) -> Path:
    made_by = recipe.backbone, recipe.backbone_identity, recipe.image_size, recipe.keep_classifier
    return cache_folder() / "features" / digest([draw.spec.identity, *made_by, str(hardware.dtype)])


def names_in(folder: Path) -> set[int]:
    """The inputs whose features are kept there."""
    found: set[int] = set()
    for path in folder.glob("*.npz"):
        with suppress(Exception), np.load(path) as shard:
            found.update(shard["names"].tolist())
    return found


class _Shards:
    """The features of `names`, gathered from a folder of files that any worker may add to."""

    def __init__(self, folder: Path, names: np.ndarray) -> None:
        self.folder, self.names = folder, names
        self.found = np.zeros(len(names), dtype=bool)
        self.features = np.empty((0, 0), dtype=np.float16)
        self.seen: set[Path] = set()

    def refresh(self) -> None:
        for path in sorted(set(self.folder.glob("*.npz")) - self.seen):
            self.seen.add(path)
            with suppress(Exception), np.load(path) as shard:  # however it is damaged, it is made again
                _, ours, theirs = np.intersect1d(self.names, shard["names"], return_indices=True)
                if len(ours):
                    features = shard["features"]
                    if not self.features.size:
                        self.features = np.empty((len(self.names), features.shape[1]), dtype=np.float16)
                    self.features[ours], self.found[ours] = features[theirs], True

    def add(self, which: np.ndarray, features: Tensor) -> None:
        with atomic(self.folder / f"{uuid4().hex}.npz") as partial, partial.open("wb") as file:
            np.savez(file, names=self.names[which], features=features.half().cpu().numpy())
        self.refresh()


@torch.no_grad()
def embed(draw: Draw, recipe: Recipe, hardware: Hardware) -> Tensor:
    """[rows, width] features of a draw. Only inputs that no earlier draw had reach the backbone."""
    names, first_rows, places = np.unique(names_of(draw), return_index=True, return_inverse=True)
    shards = _Shards(folder_of(draw, recipe, hardware), names)
    shards.refresh()
    if not shards.found.all():
        # Imported late: with features at hand, no run waits for torchvision or transformers.
        from companion.training.pretrained.inputs import backbone_for, inputs_for

        backbone = backbone_for(draw, recipe, hardware).eval()
        inputs = inputs_for(draw, backbone)
        missing = np.flatnonzero(~shards.found)
        missing = missing[np.argsort(inputs.lengths(first_rows[missing]), kind="stable")]  # to pad little
        parts = np.array_split(missing, -(-len(missing) // ROWS_A_SHARD))
        with progress(f"Embedding {len(missing):,} rows", len(parts)) as advance, backbone.mixed_precision():
            for index in np.random.default_rng().permutation(len(parts)):  # so that workers share the job
                if len(part := parts[index][~shards.found[parts[index]]]):
                    chunks = np.split(first_rows[part], range(inputs.chunk, len(part), inputs.chunk))
                    shards.add(part, torch.cat([backbone(inputs.plain(rows))[0] for rows in chunks]))
                advance(1)
    return torch.from_numpy(shards.features[places])
