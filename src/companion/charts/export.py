"""A chart as an SVG, PNG or PDF file, and a table as LaTeX."""

import re
from pathlib import Path

import altair as alt
import pandas as pd
import vl_convert

from companion.analysis.words import readable
from companion.errors import UserError
from companion.files import atomic

VEGA_LITE = alt.VEGALITE_VERSION.rpartition(".")[0]
_PNG_SCALE = 3
_TEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`"}  # these mean something after the end of a row, or before "?"
    | {sign: f"${sign}$" for sign in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\xa0": "~"}
    | {"≤": r"$\leq$", "≥": r"$\geq$", "−": "$-$", "∞": r"$\infty$", "≈": r"$\approx$", "≠": r"$\neq$"}
)


def save(shown: "alt.typing.ChartType | pd.DataFrame", file: str | Path) -> Path:
    """Write a chart or a table to a file, and return its path.

    Args:
        shown: An Altair chart, or a table.
        file: For a chart it ends in ``.svg``, ``.png`` or ``.pdf``, and for a table in ``.tex``.
    """
    path = Path(file).expanduser()
    suffix, is_table = path.suffix.lower(), isinstance(shown, pd.DataFrame)
    if suffix not in ((".tex",) if is_table else (".svg", ".png", ".pdf")):
        kind, endings = ("table", ".tex") if is_table else ("chart", ".svg, .png or .pdf")
        raise UserError(f"Cannot write a {kind} to {str(file)!r}. Name a file that ends in {endings}.")
    content = (
        latex(shown).encode() if isinstance(shown, pd.DataFrame) else picture(shown.to_dict(), suffix[1:])
    )
    with atomic(path) as partial:
        partial.write_bytes(content)
    return path


def picture(spec: dict, form: str, scale: float = _PNG_SCALE) -> bytes:
    """A chart's specification as "svg", "png" or "pdf". Nothing is fetched to draw it."""
    if form == "png":
        return vl_convert.vegalite_to_png(spec, vl_version=VEGA_LITE, scale=scale, allowed_base_urls=[])
    if form == "pdf":
        return vl_convert.vegalite_to_pdf(spec, vl_version=VEGA_LITE, allowed_base_urls=[])
    return vl_convert.vegalite_to_svg(spec, vl_version=VEGA_LITE, allowed_base_urls=[]).encode()


def latex(table: pd.DataFrame, digits: int = 3) -> str:
    """A `table` as a page shows it, to `digits` decimals, for LaTeX with the package booktabs."""
    return tabular(readable(table, digits))


def tabular(cells: pd.DataFrame) -> str:
    """A table of text as LaTeX, cell for cell."""
    if is_labelled(cells):
        cells = cells.reset_index(names=[name or "" for name in cells.index.names], allow_duplicates=True)
    headings = cells.columns.to_frame().T.to_numpy()

    def lines(rows: list) -> list[str]:
        return [" & ".join(map(_escaped, row)) + r" \\" for row in rows]

    body = [r"\toprule", *lines(list(headings)), r"\midrule", *lines(list(cells.to_numpy())), r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{'l' * cells.shape[1]}}}", *body, r"\end{tabular}", ""])


def is_labelled(table: pd.DataFrame) -> bool:
    """Whether its index is more than row numbers."""
    return any(table.index.names) or table.index.dtype.kind not in "iu"


def _escaped(cell: object) -> str:
    text = re.sub(r"[\x00-\x20]+", " ", str(cell)).translate(_TEX)
    return re.sub(r"-(?=-)", "-{}", re.sub(r"(?<![^ (~])-(?=\d)", "$-$", text))
