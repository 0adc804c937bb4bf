"""A backbone as a folder of its own, which gives features on any machine with no download."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch

from companion.console import progress
from companion.datasets.designs import AsSplit
from companion.datasets.draws import DataSpec, Draw
from companion.errors import UserError
from companion.training import hardware
from companion.training.pretrained.backbones import Backbone, TextBackbone, from_pretrained
from companion.training.pretrained.inputs import backbone_for, inputs_for
from companion.training.recipe import Recipe

_KINDS = (".json", ".safetensors")


def backbone_files(backbone: Backbone) -> dict[str, bytes]:
    """The files that its library saves, by name. Only JSON and safetensors are kept."""
    network: Any = backbone.network
    network.to(memory_format=torch.contiguous_format)
    with TemporaryDirectory() as folder:
        if hasattr(network, "save_pretrained"):
            is_text = isinstance(backbone, TextBackbone)
            reader: Any = (
                backbone.tokenizer if is_text else from_pretrained("AutoImageProcessor", backbone.recipe)
            )
            for part in (network, reader):
                part.save_pretrained(folder)
        else:
            from timm.models._hub import save_for_hf

            save_for_hf(network, folder, safe_serialization=True)
        files = {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.suffix in _KINDS}
    if isinstance(backbone, TextBackbone) and "tokenizer.json" not in files:
        raise UserError(
            f"The tokenizer of {backbone.recipe.backbone} has no JSON form. Save another backbone."
        )
    return files


@torch.no_grad()
def features_of(rows: pd.DataFrame, recipe: Recipe) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunks of the places of `rows`, which have a `path` or a `text`, each with the backbone's features."""
    draw = Draw(DataSpec(dataset="", identity="", design=AsSplit(table="", size=len(rows)), seed=0), rows)
    backbone = backbone_for(draw, recipe, hardware.choose(recipe.precision)).eval()
    inputs = inputs_for(draw, backbone)
    order = np.argsort(inputs.lengths(np.arange(len(rows))), kind="stable")  # to pad little
    with progress("Predicting", len(rows)) as advance, backbone.mixed_precision():
        for chunk in np.split(order, range(inputs.chunk, len(order), inputs.chunk)):
            features = backbone(inputs.plain(chunk))[0]
            # Frozen features were kept at half precision, and the head was fitted to those.
            yield chunk, (features.half() if recipe.mode == "frozen" else features).cpu().numpy()
            advance(len(chunk))
