"""Draws the README's figure from the recorded runs: python docs/finding.py"""

from pathlib import Path

import vl_convert

from companion.analysis.intervals import versus_erm
from companion.charts.estimates import by_category
from companion.papers.subgroups import studies as catalogue
from companion.site.page import vega_lite_version
from companion.studies.results import results

WORDS = {"S": "S: the gap", "Random": "Random", "AY": "AY: its cause", "YSA": "YSA: both"}

specs = [
    run for name in catalogue.SHORTCUT_DATASETS for run in catalogue.shortcut(name, groupings=list(WORDS))
]
changes = versus_erm(results(specs)).replace({"grouping": WORDS})
chart = by_category(changes, "grouping", title="Change in test AUC", reference=0).to_dict()
picture = vl_convert.vegalite_to_svg(chart | {"background": "white"}, vl_version=vega_lite_version())
Path(__file__).with_suffix(".svg").write_text(picture, encoding="utf-8")
