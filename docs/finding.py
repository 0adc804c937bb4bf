"""Draws the README's figure from the recorded runs: python docs/finding.py"""

from pathlib import Path

import vl_convert

from companion.analysis.intervals import versus_erm
from companion.charts.estimates import by_category
from companion.papers.expansion import repeated
from companion.papers.subgroups import studies
from companion.site.page import vega_lite_version
from companion.studies.results import results

WORDS = {"S": "S: the gap", "Random": "Random", "AY": "AY: its cause", "YSA": "YSA: both"}

study = repeated(studies.shortcut, [{"dataset": name} for name in studies.SHORTCUT_DATASETS])
changes = versus_erm(results(study(groupings=list(WORDS)))).replace({"grouping": WORDS})
chart = by_category(changes, "grouping", title="Change in test AUC", reference=0).to_dict()
picture = vl_convert.vegalite_to_svg(chart | {"background": "white"}, vl_version=vega_lite_version())
Path(__file__).with_suffix(".svg").write_text(picture, encoding="utf-8")
