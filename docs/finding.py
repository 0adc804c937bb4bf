"""Save the front page's picture as finding.svg, for the README: python docs/finding.py"""

from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

import companion
from companion.charts.export import picture
from companion.site.page import CHART_MIME

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        page = nbformat.read(companion.run("index", out=Path(folder, "index.ipynb")), 4)
    shown = [output.get("data", {}) for cell in page.cells for output in cell.get("outputs", [])]
    (chart,) = [each[CHART_MIME] for each in shown if CHART_MIME in each]
    opaque = chart | {"background": "white", "padding": 12}  # a README may be read in dark mode
    Path(__file__).with_suffix(".svg").write_bytes(picture(opaque, "svg"))
