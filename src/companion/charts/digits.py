"""Sheets of sample digits."""

from base64 import b64encode
from io import BytesIO

import altair as alt
import numpy as np
import pandas as pd
from PIL import Image

from companion.charts import PANEL, palette, panels

COLUMNS, ROWS = 8, 3
_TILE = 30  # a digit of 28 pixels, and its frame


def _sheet(digits: np.ndarray) -> str:
    sheet = Image.new("RGB", (COLUMNS * _TILE, ROWS * _TILE), palette.NEUTRAL)
    for index, digit in enumerate(digits[: COLUMNS * ROWS]):
        down, across = divmod(index, COLUMNS)
        sheet.paste(Image.fromarray(digit), (across * _TILE + 1, down * _TILE + 1))
    file = BytesIO()
    sheet.resize((3 * sheet.width, 3 * sheet.height), Image.Resampling.NEAREST).save(file, "png")
    return "data:image/png;base64," + b64encode(file.getvalue()).decode()


def digit_sheets(digits: dict[str, np.ndarray]) -> alt.ConcatChart:
    """One panel for each titled array of [n, 28, 28, 3] bytes, showing its first digits."""
    width = PANEL + 60
    height = width * ROWS // COLUMNS
    sheets = [
        alt.Chart(pd.DataFrame({"url": [_sheet(pixels)]}), title=title, width=width, height=height)
        .mark_image(x=0, y=0, align="left", baseline="top", width=width, height=height)
        .encode(url="url:N", description=alt.value(title))
        for title, pixels in digits.items()
    ]
    return panels(*sheets, columns=2)
