"""Coloured digits, the dial, and the mechanisms of bias."""

import gzip
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from companion.datasets.designs import Disease, Separability, Shortcut
from companion.datasets.draws import draw
from companion.datasets.images import Pixels
from companion.datasets.mechanisms import inject
from companion.datasets.sources import mnist
from companion.errors import UserError
from companion.studies.planning import plan
from companion.theory.cells import biased, cell_of, unbiased


def drawn(design, folder=None, dataset="mnist5k", seed=0):
    return draw(plan(dataset, design=design, seeds=[seed], data=folder)[0].data, folder)


@pytest.mark.parametrize("aligned", [(0.95, 0.8), (0.6, 1.0)])
def test_cells_follow_the_design(aligned):
    rows = pd.concat(drawn(Shortcut(aligned=aligned), seed=seed).rows for seed in range(5))
    for split, expected in (("train", biased(aligned)), ("val", biased(aligned)), ("test", unbiased())):
        cells = cell_of(rows[rows["split"] == split])
        assert np.bincount(cells, minlength=8) / len(cells) == pytest.approx(
            expected, abs=2 / len(cells) ** 0.5
        )


def test_splits_share_no_digit_and_the_label_is_parity():
    rows = drawn(Shortcut()).rows
    assert rows["split"].value_counts().to_dict() == {"train": 3200, "val": 400, "test": 1250}
    assert rows["row"].is_unique
    assert (rows["y"] == mnist.embedded().value[rows["row"]] % 2).all()


def test_pixels_follow_the_authors_rule():
    made = drawn(Shortcut(size=64))
    for row, image in zip(made.rows.head(20).itertuples(), made.pixels, strict=False):
        grey = mnist.embedded().grey[row.row]
        assert (image[grey == 0] == 255 * row.A).all()
        assert (image[..., row.S] == grey)[grey > 0].all()
        speckle = image[grey > 200][:, [1 - row.S, 2]] / grey[grey > 200, None]
        assert speckle.max() < 1
        assert speckle.mean() == pytest.approx(0.5, abs=0.15)


def test_all_methods_and_groupings_of_a_seed_share_their_rows():
    specs = plan("mnist5k", methods=["erm", "gdro", "cfair"], seeds=2)
    assert len({spec.data.key for spec in specs}) == 2
    first, again, other = (draw(spec.data, None) for spec in (specs[0], specs[5], specs[-1]))
    assert first.rows.equals(again.rows)
    assert np.array_equal(first.pixels, again.pixels)
    assert not first.rows["row"].equals(other.rows["row"])


def test_too_many_rows_are_refused_with_a_size_that_works():
    with pytest.raises(UserError, match="at most 3,333"):
        drawn(Shortcut(size=4000))
    assert drawn(Shortcut(size=3333)).rows["row"].is_unique


@pytest.fixture
def lesions(tmp_path, write, picture):
    """A HAM10000 with 50 images a cell. They are all of the deep grey 800, but for the first."""
    lines, pictures = ["lesion_id,image_id,dx,age,sex"], {}
    for row in range(400):
        dx, age, sex = ("nv", "mel")[row % 2], (30, 70)[row // 2 % 2], ("male", "female")[row // 4 % 2]
        lines.append(f"HAM_{row},ISIC_{row},{dx},{age},{sex}")
        pictures[f"ISIC_{row}.jpg"] = picture(800 if row else 3200, "PNG", "I;16")
    write(tmp_path / "ham10000" / "images.zip", pictures)
    return write(tmp_path, {"HAM10000_metadata.csv": "\n".join(lines)})


def test_only_a_size_that_was_not_set_shrinks_and_it_says_so_once(lesions, capsys):
    design = Shortcut(aligned=(0.75, 0.75))
    first, second = (drawn(design, lesions, "ham10000", seed).rows for seed in range(2))
    size = int((first["split"] == "train").sum())
    assert np.bincount(cell_of(first)).max() == 50
    assert first["split"].tolist() == second["split"].tolist()
    said = capsys.readouterr().err.splitlines()
    assert len(said) == 1 and str(size) in said[0]
    assert drawn(Shortcut(aligned=design.aligned, size=size), lesions, "ham10000").rows.equals(first)
    with pytest.raises(UserError, match=str(size)):
        drawn(Shortcut(aligned=design.aligned, size=size + 1), lesions, "ham10000")


def test_a_draw_has_the_grey_scale_of_its_whole_data_set(lesions):
    rows = drawn(Shortcut(size=64), lesions, "ham10000").rows
    assert (Pixels(rows[rows["id"] != "ISIC_0"][:5], 4)[:] == 800 // 16).all()


@pytest.mark.parametrize("dial", [0.5, 0.8, 0.999])
def test_the_tint_in_the_pixels_has_the_separability_asked_for(dial):
    made = drawn(Separability(attribute="tint", dial=dial))
    red, green, blue = made.pixels.sum(axis=(1, 2), dtype=float).T
    assert roc_auc_score(made.rows["y"], (red - blue) / green) == pytest.approx(dial, abs=0.02)


@pytest.mark.parametrize("mechanism", ["presentation", "prevalence", "annotation"])
def test_a_mechanism_strikes_only_group_ones_positives_outside_the_test_set(mechanism):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"y": rng.integers(2, size=12_000), "A": rng.integers(2, size=12_000)})
    rows["split"] = rng.choice(["train", "val", "test"], 12_000)
    after = inject(rows, mechanism, strength=0.3, rng=rng).reindex(rows.index)
    struck = after["degraded"] if mechanism == "presentation" else after["y"] != rows["y"]
    exposed = (rows["y"] == 1) & (rows["A"] == 1) & (rows["split"] != "test")
    assert not struck[~exposed].any()
    assert struck[exposed].mean() == pytest.approx(0.3, abs=0.03)
    assert after["y"].isna().any() == (mechanism == "prevalence")


def test_biased_and_clean_draws_differ_only_where_struck():
    dial = {"attribute": "tint", "dial": 0.9, "size": 400}
    clean = drawn(Disease(**dial))
    blurred = drawn(Disease(**dial, mechanism="presentation", strength=0.5))
    assert np.array_equal((clean.pixels != blurred.pixels).any(axis=(1, 2, 3)), blurred.degraded)
    thinned = drawn(Disease(**dial, mechanism="prevalence", strength=0.5))
    assert np.array_equal(thinned.pixels, clean.pixels[~blurred.degraded])


def test_absent_and_unreachable_mnist_is_one_line_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("torchvision.datasets.MNIST.mirrors", [(tmp_path / "nowhere").as_uri() + "/"])
    with pytest.raises(UserError, match="could not be downloaded.*mnist5k") as refusal:
        drawn(Shortcut(), tmp_path / "data", "mnist")
    assert "\n" not in str(refusal.value)
    assert not (tmp_path / "data").exists()


def test_a_wrong_file_is_not_taken_for_mnist(tmp_path):
    (tmp_path / "mnist").mkdir()
    for name in mnist.CHECKSUMS:
        (tmp_path / "mnist" / name).write_bytes(gzip.compress(b"<html>quota exceeded</html>"))
    with pytest.raises(UserError, match="train-images-idx3-ubyte.gz is not the official"):
        drawn(Shortcut(), tmp_path, "mnist")


def test_official_mnist_downloads_and_tests_on_its_own_test_set(real_folder, tmp_path, monkeypatch):
    mirror = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=real_folder / "mnist"))
    Thread(target=mirror.serve_forever, daemon=True).start()
    monkeypatch.setattr("torchvision.datasets.MNIST.mirrors", [f"http://127.0.0.1:{mirror.server_port}/"])
    with mirror:
        rows = drawn(Shortcut(), tmp_path, "mnist").rows
        mirror.shutdown()
    assert rows["split"].value_counts().to_dict() == {"train": 5000, "val": 625, "test": 1250}
    assert ((rows["row"] >= 60_000) == (rows["split"] == "test")).all()
