"""Injecting mechanisms of bias. The primer gives no recipes, so these are our own."""

from typing import Literal

import numpy as np
import pandas as pd
from PIL import Image

Mechanism = Literal["none", "presentation", "prevalence", "annotation", "underrepresentation"]


def inject(
    rows: pd.DataFrame, mechanism: Mechanism, *, strength: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Strike each positive of Group 1 (`A` = 1) outside the test split, with probability `strength`.

    Annotation relabels it as negative, prevalence removes it, and presentation marks it `degraded`,
    for `degrade_images` or `degrade_text` to act on. Underrepresentation removes negatives too.
    """
    exposed = (rows["y"] == 1) | (mechanism == "underrepresentation")
    struck = (rows["A"] == 1) & exposed & (rng.random(len(rows)) < strength)
    if "split" in rows:
        struck &= rows["split"] != "test"
    if mechanism == "annotation":
        return rows.assign(y=rows["y"].mask(struck, 0))
    if mechanism in ("prevalence", "underrepresentation"):
        return rows[~struck]
    return rows.assign(degraded=struck) if mechanism == "presentation" else rows


def degrade_images(images: np.ndarray) -> np.ndarray:
    """Lose the fine detail of [n, height, width, 3] bytes: shrink to a quarter of the side, and back."""
    height, width = images.shape[1:3]
    blurred = np.empty_like(images)
    for index, image in enumerate(images):
        blurred[index] = Image.fromarray(image).reduce(4).resize((width, height), Image.Resampling.BILINEAR)
    return blurred


def degrade_text(text: str) -> str:
    """
    >>> degrade_text("keep every other word")
    'keep other'
    """
    return " ".join(text.split()[::2])
