"""Civil Comments in its WILDS and Kaggle forms, and a sample whose attributes are partly keyword proxies."""

from functools import reduce
from hashlib import blake2b
from operator import or_
from typing import Any

import pandas as pd

from companion.datasets.sources.layout import Checked, Layout, Located

LAYOUT = Layout(
    prefix="civil",
    tables={"comments": ("all_data_with_identities.csv", "all_data.csv", "train.csv")},
    expected="civil_comments/ with all_data_with_identities.csv (WILDS), all_data.csv or train.csv (Kaggle)",
    origin="https://wilds.stanford.edu or "
    "https://www.kaggle.com/c/jigsaw-unintended-bias-in-toxicity-classification",
)
SAMPLE = Layout(
    prefix="civil",
    tables={"comments": ("civilcomments_wilds_test_partial.csv",)},
    expected="civil_comments/civilcomments_wilds_test_partial.csv.gz",
    origin="the recipe in docs/datasets.md (the published data is the data set civil_comments)",
)

#: The columns that count as a mention. The first is the one that the granular groups single out.
IDENTITIES = {
    "gender": ["male", "female", "transgender", "other_gender"],
    "religion": ["christian", "jewish", "muslim", "hindu", "buddhist", "atheist", "other_religion"],
}
#: The `kw_` columns are model-written keyword rules, applied alike to toxic and other comments.
SAMPLE_IDENTITIES = {
    "gender": ["kw_male", "kw_female"],
    "religion": ["kw_christian", "muslim", "other_religions"],
}


def _rows(found: Located) -> pd.DataFrame:
    columns = "id", "comment_text", ("toxicity", "target"), "identity_annotator_count"
    sheet = found.read("comments", *columns, *IDENTITIES["gender"], *IDENTITIES["religion"])
    raters = sheet.numbers("identity_annotator_count", 0, 1_000_000, blank=True).fillna(0)
    sheet = sheet.where(raters > 0)  # first, as it drops three quarters of Kaggle's rows
    sheet = sheet.where(sheet.words("comment_text") != "")
    return _table(sheet, sheet.ids("id"), "toxicity", IDENTITIES)


def _sample_rows(found: Located) -> pd.DataFrame:
    columns = "comment_text", "toxic", "in_common_frame"
    sheet = found.read("comments", *columns, *SAMPLE_IDENTITIES["gender"], *SAMPLE_IDENTITIES["religion"])
    # Comments outside the frame are all toxic, which would be a shortcut of its own.
    sheet = sheet.where(sheet.numbers("in_common_frame", 0, 1) == 1)
    text = sheet.cells["comment_text"]
    sheet.refuse("comment_text", text.duplicated(), "a comment that no earlier row has")
    return _table(sheet, text.map(_digest), "toxic", SAMPLE_IDENTITIES)


def _table(sheet: Checked, ids: pd.Series, label: str, identities: dict[str, list[str]]) -> pd.DataFrame:
    text = sheet.cells["comment_text"]
    # Comments that an uncased model cannot tell apart are one "patient", so they stay in one split.
    same = text.str.normalize("NFC").map(lambda comment: _digest(" ".join(comment.casefold().split())))
    table = pd.DataFrame({"id": ids, "y": sheet.numbers(label, 0, 1) >= 0.5, "patient": same})
    for attribute, columns in identities.items():
        first, *others = (sheet.numbers(column, 0, 1, blank=True) >= 0.5 for column in columns)
        mentioned = reduce(or_, others, first)  # unknown, unless some column is known to be a mention
        table[attribute] = mentioned
        table[f"{attribute}_granular"] = 2 * mentioned.astype("Int8") - first.astype("Int8")
    return table.assign(text=text)


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()


_SHARED: dict[str, Any] = {
    "granular": True,
    "label": "toxic",
    "attributes": {
        "gender": ("no gender mentioned", "gender mentioned"),
        "religion": ("no religion mentioned", "religion mentioned"),
    },
    "shortcut": ("gender", "religion"),
    "published": "CivilComments",
    "credit": "Civil Comments and Jigsaw: Borkan et al. (2019); WILDS: Koh et al. (2021)",
    "licence": "CC0",
}
DATASETS = (
    LAYOUT.dataset(
        _rows,
        name="civil_comments",
        title="Civil Comments",
        sizes=(6562, 938, 1400),
        **_SHARED,
    ),
    SAMPLE.dataset(
        _sample_rows,
        name="civil_comments_sample",
        title="Civil Comments sample",
        sizes=(1600, 240, 800),
        stand_in="23,309 comments of the WILDS test split stand in for Civil Comments; "
        "mentions of gender and of Christianity come from model-written keyword rules.",
        recorded_identity="18f2f98a5270cb4f",
        **_SHARED,
    ),
)
