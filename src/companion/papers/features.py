"""Frozen features, for the few summaries that read them directly."""

import numpy as np

from companion.datasets.draws import Draw
from companion.training.recipe import Recipe


def features_of(drawn: Draw, recipe: Recipe) -> np.ndarray:
    """A vector for each row, as the heads of `recipe` see it before whitening."""
    if drawn.features is not None:
        return drawn.features
    from companion.training import hardware
    from companion.training.pretrained import embedding

    return embedding.embed(drawn, recipe, hardware.choose()).numpy()
