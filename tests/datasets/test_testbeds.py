"""The planted ruler, the designs built on the shortcut's rows, and samples of larger data sets."""

from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from companion.datasets.catalogue import dataset
from companion.datasets.dataset import DataAbsent, DataIncomplete, Dataset, identified_once
from companion.datasets.designs import Biased, Disease, Shortcut, Visibility
from companion.datasets.draws import draw
from companion.datasets.ruler import with_ruler
from companion.datasets.sources import fitzpatrick17k
from companion.errors import UserError
from companion.studies.planning import plan
from companion.training.pretrained.embedding import names_of


def lesions(**fields):
    cells = np.arange(8000) % 8
    rows = pd.DataFrame({"y": cells // 4, "sex": cells // 2 % 2, "ruler": cells % 2, "patient": range(8000)})
    like = dataset("ham10000_ruler")
    fields = {name: getattr(like, name) for name in ("attributes", "planted", "shortcut")} | fields
    return Dataset.of_rows(
        "lesions", rows, identity="x", features=np.zeros((8000, 1)), sizes=(4000, 400, 2000), **fields
    )


def drawn(source, design):
    return draw(plan(source, design=design)[0].data)


def test_the_ruler_follows_the_label_at_the_rates_on_the_same_rows():
    biased, unbiased = (drawn(lesions(), Shortcut(aligned=r, opacity=0.4)) for r in ((0.95, 0.7), (0.5, 0.5)))
    rows = biased.rows
    agreement = (rows["A"] == rows["y"]).groupby([rows["split"] == "test", rows["S"]]).mean()
    assert agreement.tolist() == pytest.approx([0.95, 0.7, 0.5, 0.5], abs=0.035)
    assert biased.rulers.tolist() == (0.4 * rows["A"]).tolist()
    assert rows["row"].equals(unbiased.rows["row"])
    assert rows[-2000:].equals(unbiased.rows[-2000:])


@pytest.mark.parametrize("dial", [0.5, 0.8, 1])
def test_the_rulers_dial_is_its_separability(dial):
    made = drawn(lesions(), Disease(attribute="ruler", dial=dial))
    assert roc_auc_score(made.rows["A"], made.rulers) == pytest.approx(dial, abs=0.015)
    assert abs(made.rows["A"].corr(made.rows["y"])) < 0.03


def test_features_are_shared_only_by_images_that_look_the_same():
    faint, solid = (drawn(lesions(), Shortcut(opacity=opacity)) for opacity in (0.2, None))
    assert ((names_of(faint) == names_of(solid)) == (solid.rows["A"] == 0)).all()
    assert plan(lesions(), design=Shortcut(opacity=1))[0].key == plan(lesions())[0].key


def test_the_ruler_darkens_a_little_of_the_edge_by_its_opacity():
    skin = np.full((128, 128, 3), 200, dtype=np.uint8)
    for row in range(8):
        solid, half, none = (200.0 - with_ruler(skin, opacity, row) for opacity in (1, 0.5, 0))
        assert np.abs(half - solid / 2).max() <= 1 and not none.any()
        assert 0.005 < solid.mean() / 200 < 0.03 and not solid[38:90, 38:90].any()


@pytest.mark.parametrize(
    ("source", "design"),
    [
        ("mnist5k", Shortcut(opacity=0.5)),
        ("mnist5k", Disease(attribute="tint", dial=1)),
        ("ham10000_ruler", Shortcut(dial=0.7)),
        ("ham10000_ruler", Disease(attribute="ruler")),
        ("ham10000_ruler", Disease(attribute="sex", dial=0.7)),
    ],
)
def test_a_dial_or_an_opacity_is_refused_where_it_has_no_effect(source, design):
    with pytest.raises(UserError, match=r"dial|opacity"):
        plan(source, design=design)


def test_the_backgrounds_dial_is_its_separability():
    made = drawn("mnist5k", Shortcut(dial=0.8))
    assert roc_auc_score(made.rows["A"], made.pixels[:, 0, 0, 0]) == pytest.approx(0.8, abs=0.02)


def test_underrepresentation_thins_both_classes_of_group_1_outside_the_test_rows():
    def counts(design):
        rows = drawn(lesions(), design).rows
        return rows.groupby([rows["split"] == "test", "A", "y"]).size()

    thinned = counts(Biased(aligned=(0.5, 0.5), mechanism="underrepresentation", strength=0.75))
    kept = thinned / counts(Shortcut(aligned=(0.5, 0.5)))
    assert kept.tolist() == pytest.approx([1, 1, 0.25, 0.25, 1, 1, 1, 1], abs=0.04)


def test_visibility_makes_an_attribute_the_label_of_the_same_rows():
    plain, seen = (drawn(lesions(), design).rows for design in (Shortcut(), Visibility(role="S")))
    assert seen["y"].tolist() == plain["S"].tolist()


def test_files_are_listed_once_only_within_one_job(tmp_path):
    counter = count()
    source = replace(lesions(), fingerprint=lambda folder: str(next(counter)))
    with identified_once():
        assert [source.identity(tmp_path), source.identity(tmp_path)] == ["0", "0"]
    assert source.identity(tmp_path) == "1"


def test_runs_on_celeba_do_not_say_which_rows_they_scored():
    assert dataset("celeba").anonymous and dataset("celeba_sample").anonymous
    assert set(drawn(lesions(anonymous=True), Shortcut()).held_out()) == {"split", "y", "A", "S"}


@pytest.mark.parametrize(("images", "loads"), [(2, "sample"), (3, "whole")])
def test_a_sample_and_its_whole_never_pass_for_each_other(tmp_path, write, picture, images, loads):
    ids = [digit * 32 for digit in "abc"]
    table = "md5hash,fitzpatrick_scale,three_partition_label\n" + "".join(f"{i},1,benign\n" for i in ids)
    files = {"fitzpatrick17k.csv": table} | {f"{i}.jpg": picture() for i in ids[:images]}
    write(tmp_path / "fitzpatrick17k", files)
    for name in ("sample", "whole"):
        layout = replace(fitzpatrick17k.LAYOUT, sample_images=2, is_sample=name == "sample")
        entry = layout.dataset(fitzpatrick17k._rows, name=name, title=name)
        if name == loads:
            assert entry.load(tmp_path)["id"].tolist() == ids[:images]
        else:
            with pytest.raises(DataAbsent) as absent:
                entry.load(tmp_path)
            assert not isinstance(absent.value, DataIncomplete)  # so the recorded runs still show
