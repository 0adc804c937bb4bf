import pytest

from companion.datasets.designs import Shortcut
from companion.datasets.draws import draw
from companion.studies.planning import plan
from companion.training import forecast, hardware
from companion.training.pretrained import embedding


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPANION_CACHE", str(tmp_path / "cache"))


def seconds(specs, folder):
    return forecast.seconds([(spec.data, spec.recipe) for spec in specs], folder)


def test_the_first_guess_follows_rows_epochs_and_precision(tmp_path):
    specs = plan("mnist5k", design=Shortcut(size=500), epochs=4, seeds=3, precision="float32")
    assert seconds(specs, tmp_path) == pytest.approx(3 * 500 * 4 * 3e-4)


def test_a_measured_rate_replaces_the_guess_unless_its_file_is_empty(tmp_path):
    (spec,) = plan("mnist5k", epochs=10)
    guess = seconds([spec], tmp_path)
    forecast.remember(draw(spec.data, tmp_path), spec.recipe, hardware.choose(), epochs=[5, 5], taken=70)
    assert seconds([spec], tmp_path) == pytest.approx(70)
    next((tmp_path / "cache" / "rates").iterdir()).write_text("")
    assert seconds([spec], tmp_path) == guess


def test_only_rows_that_lack_features_cost_embedding(tmp_path, tiny_resnet, monkeypatch):
    specs = plan(
        "mnist5k", mode="frozen", backbone=tiny_resnet, image_size=16, design=Shortcut(size=64), seeds=2
    )
    assert seconds(specs, tmp_path) > 0
    monkeypatch.setattr(forecast, "_backbone_rate", lambda *_: 1000.0)
    rows = 64 + 32 + 1250
    assert seconds(specs, tmp_path) // 1000 == 2 * rows
    embedding.embed(draw(specs[0].data, tmp_path), specs[0].recipe, hardware.choose())
    assert seconds(specs, tmp_path) // 1000 == rows
