"""A planted shortcut: the scale that a dermatoscope leaves at the edge of some pictures."""

import numpy as np
from PIL import Image, ImageDraw

from companion.streams import stream

#: Raise this when the drawing changes. It is part of the fingerprint of every data set that has the ruler.
DRAWING = 1
_CANVAS, _TICKS = 512, 21


def with_ruler(image: np.ndarray, opacity: float, row: int) -> np.ndarray:
    """A [height, width, 3] image of bytes with a dark ruler near one edge. `row` fixes where it lies."""
    rng, mask = stream(row, "ruler"), Image.new("L", (_CANVAS, _CANVAS))
    start, length, base = _CANVAS * rng.uniform((0.1, 0.55, 0.09), (0.2, 0.7, 0.14))
    pen = ImageDraw.Draw(mask)
    pen.line([start, base, start + length, base], fill=255, width=5)
    for tick, x in enumerate(np.linspace(start, start + length, _TICKS)):
        pen.line([x, base, x, base + (26 if tick % 5 else 46)], fill=255, width=5)
    mask = mask.rotate(90 * rng.integers(4) + rng.uniform(-5, 5)).resize(
        image.shape[1::-1], Image.Resampling.BOX
    )
    return np.rint(image * (1 - opacity * np.asarray(mask)[..., None] / 255)).astype(np.uint8)
