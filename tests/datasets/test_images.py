import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from companion.datasets import images
from companion.datasets.images import Pixels, signature
from companion.errors import UserError

pytestmark = pytest.mark.usefixtures("cache")


def loose(folder, names):
    return pd.DataFrame({"path": [str(folder / name) for name in names], "member": ""})


def cached(cache):
    return [path for path in cache.glob("images/**/*") if path.is_file()]


def test_rows_keep_their_order_across_batches_zipped_or_not(tmp_path, write, picture):
    files = {f"{shade}.png": picture((shade, 255 - shade, 7), "PNG", "RGB") for shade in range(150)}
    shades = np.random.default_rng(0).permutation(150)
    names = [f"{shade}.png" for shade in shades]
    zipped = pd.DataFrame({"path": str(write(tmp_path / "all.zip", files)), "member": names})
    unpacked = loose(write(tmp_path / "all", files), names)
    assert signature(zipped) == signature(unpacked) != signature(zipped[::-1])
    for table, size in ((zipped, 8), (unpacked, 5)):
        array = Pixels(table, size)[:]
        assert array.dtype == np.uint8
        assert array.shape == (150, size, size, 3)
        assert (array == np.stack([shades, 255 - shades, np.full(150, 7)], axis=1)[:, None, None]).all()


@pytest.mark.parametrize("grey", [100, 100 * 4, 100 * 16, 100 * 257])
def test_grey_jpegs_and_16_bit_pngs_keep_their_brightness(tmp_path, write, picture, grey):
    files = {"a.jpg": picture(100), "b.png": picture(grey, "PNG", "I;16")}
    assert (Pixels(loose(write(tmp_path, files), files), 4)[:] == 100).all()


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_a_burnt_in_mark_neither_moves_the_scale_nor_wraps_round(tmp_path, suffix):
    names = []
    for mark in (1023, 4096, 65535):
        deep = np.tile(np.array([0, 400, 800, 800], np.uint16), (32, 8))
        deep[-1, -3:] = mark
        names.append(f"{mark}.{suffix}")
        Image.fromarray(deep).save(tmp_path / names[-1])
    greys = Pixels(loose(tmp_path, names), 32)[:][..., 0]
    assert (greys[:, 0, :3] == [0, 100, 200]).all() and (greys[:, -1, -1] == 255).all()


def test_a_dim_image_takes_the_scale_of_its_table_whatever_was_cached(tmp_path, write, picture):
    files = {f"{grey}.png": picture(grey, "PNG", "I;16") for grey in (800, 3200)}
    table = pd.DataFrame({"path": str(write(tmp_path / "all.zip", files)), "member": list(files)})
    assert Pixels(table[:1], 4)[:][:, 0, 0, 0].tolist() == [200]
    assert Pixels(table, 4)[:][:, 0, 0, 0].tolist() == [50, 200]


def test_another_way_of_decoding_has_its_own_signature_and_cache(tmp_path, write, picture, monkeypatch):
    table = loose(write(tmp_path, {"a.png": picture(10, "PNG")}), ["a.png"])
    before = signature(table), Pixels(table, 4).names[0]
    monkeypatch.setattr(images, "DECODING", images.DECODING + 1)
    assert {signature(table), Pixels(table, 4).names[0]}.isdisjoint(before)


@pytest.mark.parametrize("name, content", [("IM0001", bytes(128) + b"DICM\2\0"), ("old.DCM", b"\x08\0\5\0")])
def test_a_dicom_file_is_told_from_a_damaged_one(tmp_path, write, name, content):
    with pytest.raises(UserError, match="DICOM"):
        Pixels(loose(write(tmp_path, {name: content}), [name]), 4)


def test_a_cache_of_empty_files_heals(tmp_path, write, picture, cache):
    table = loose(write(tmp_path, {"a.png": picture(800, "PNG", "I;16")}), ["a.png"])
    before = signature(table), Pixels(table, 4)[:].tolist()
    for file in filter(Path.is_file, cache.rglob("*")):
        file.write_bytes(b"")
    assert (signature(table), Pixels(table, 4)[:].tolist()) == before


@pytest.mark.parametrize("folder", ["images", "checksums"])
def test_a_file_in_place_of_a_cache_folder_is_refused(tmp_path, write, picture, cache, folder):
    table = loose(write(tmp_path, {"a.png": picture(10, "PNG")}), ["a.png"])
    (cache / folder).touch()
    with pytest.raises(UserError, match="COMPANION_CACHE"):
        signature(table), Pixels(table, 4)


def test_an_image_that_another_worker_wrote_first_and_holds_open_serves(
    tmp_path, write, picture, monkeypatch
):
    def refuse(partial, target):
        target.write_bytes(partial.read_bytes())
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse)
    assert (Pixels(loose(write(tmp_path, {"a.png": picture(10, "PNG")}), ["a.png"]), 4)[:] == 10).all()


def test_images_are_decoded_once_until_one_changes(tmp_path, write, picture, monkeypatch):
    table = loose(write(tmp_path, {"a.png": picture(10, "PNG")}), ["a.png"])
    Pixels(table, 4)
    with monkeypatch.context() as patch:
        patch.delattr(images, "_decode")
        assert (Pixels(table, 4)[:] == 10).all()
    write(tmp_path, {"a.png": picture((20, 20, 20), "PNG", "RGB")})
    assert (Pixels(table, 4)[:] == 20).all()


def test_draws_that_overlap_share_one_copy_of_each_image(tmp_path, write, picture, cache):
    files = {f"{shade}.png": picture(shade, "PNG") for shade in range(30)}
    table, rng = loose(write(tmp_path, files), files), np.random.default_rng(0)
    draws = [rng.permutation(30)[:12] for _ in range(3)]
    for rows in draws:
        assert Pixels(table.iloc[rows], 4)[np.array([5, 2])][:, 0, 0, 0].tolist() == rows[[5, 2]].tolist()
    assert [path.stat().st_size for path in cached(cache)] == [48] * len(np.unique(draws))


def test_a_cached_image_that_was_cut_short_is_decoded_again(tmp_path, write, picture, cache):
    table = loose(write(tmp_path, {"a.png": picture(10, "PNG")}), ["a.png"])
    Pixels(table, 4)
    cached(cache)[0].write_bytes(b"cut")
    assert (Pixels(table, 4)[:] == 10).all()


def test_memory_stays_far_below_the_size_of_the_images(tmp_path, write, picture):
    files = {f"{number}.jpg": picture() for number in range(500)}
    table = loose(write(tmp_path, files), files)
    tracemalloc.start()
    Pixels(table, 128)[:8]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 3 * 128**2 / 4


@pytest.mark.parametrize(
    "name, member",
    [
        ("cut.jpg", ""),
        ("cut.png", ""),
        ("page.jpg", ""),
        ("gone.jpg", ""),
        ("page.zip", "good.jpg"),
        ("cut.zip", "good.jpg"),
        ("real.zip", "cut.jpg"),
        ("real.zip", "gone.jpg"),
    ],
)
def test_a_bad_file_is_named_and_leaves_nothing_half_written(tmp_path, write, picture, cache, name, member):
    page = "<!DOCTYPE html><title>Quota exceeded</title>"
    files = {"good.jpg": picture(), "cut.jpg": picture()[:-6], "cut.png": picture(9, "PNG")[:45]}
    archive = write(tmp_path / "real.zip", files).read_bytes()
    write(tmp_path, files | {"page.jpg": page, "page.zip": page, "cut.zip": archive[:500]})
    table = loose(tmp_path, ["good.jpg"] * 70 + [name]).assign(member=[""] * 70 + [member])
    with pytest.raises(UserError) as error:
        Pixels(table, 8)
    assert name in str(error.value) and "\n" not in str(error.value)
    assert [path.read_bytes() for path in cached(cache)] in ([], [bytes([128]) * 3 * 8**2])  # good.jpg


@pytest.mark.parametrize(
    "columns, size, message",
    [
        ({"file": ["a"]}, 8, "no column 'path'"),
        ({"path": [None]}, 8, "no 'path'"),
        ({"path": ["a"]}, 0, "size"),
    ],
)
def test_an_unusable_request_is_refused(columns, size, message):
    with pytest.raises(UserError, match=message):
        Pixels(pd.DataFrame(columns), size)
