"""Fine-tuning and frozen features, on tiny local backbones; and on the pretrained four when asked for."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from companion.datasets.designs import Shortcut
from companion.datasets.draws import Draw, draw
from companion.errors import UserError
from companion.methods import METHODS
from companion.methods.erm import Batch
from companion.studies.planning import plan
from companion.training import hardware
from companion.training.cohort import Cohort
from companion.training.hardware import Hardware
from companion.training.pretrained import inputs as backbone_inputs
from companion.training.pretrained.augmentation import augment
from companion.training.pretrained.backbones import in_pieces, rows_that_fit
from companion.training.pretrained.embedding import embed

CPU = Hardware(torch.device("cpu"), torch.float32)
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "kind", "rude", "she", "it", "very"]


@pytest.fixture(scope="module")
def tiny_bert(tmp_path_factory):
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(WORDS), **sizes)).save_pretrained(folder)
    BertTokenizer(vocab={word: index for index, word in enumerate(WORDS)}).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def toy(tmp_path_factory, tiny_bert, tiny_resnet):
    """toy(modality, mode) gives a draw whose label is plain to see, and plan's keywords for it."""
    torch.set_num_threads(1)
    folder, cells = tmp_path_factory.mktemp("images"), np.arange(96) % 8
    rows = pd.DataFrame({"split": np.repeat(["train", "val", "test"], [64, 16, 16]), "row": np.arange(96)})
    rows = rows.assign(y=cells // 4, S=cells // 2 % 2, A=cells % 2)
    texts = [
        f"{['it', 'she'][r.A]} {'very ' * (r.row % 5)}{['kind', 'rude'][r.y]}" for r in rows.itertuples()
    ]
    for r in rows.itertuples():
        Image.new("RGB", (40, 30), (220 * r.y, 40 * r.A + r.row // 4, 220 - 220 * r.y)).save(
            folder / f"{r.row}.png"
        )
    images = rows.assign(path=[str(folder / f"{row}.png") for row in rows["row"]])

    def made(modality, mode):
        if modality == "text":
            table, settings = (
                rows.assign(text=texts),
                {"dataset": "civil_comments_sample", "backbone": tiny_bert},
            )
        else:
            table, settings = images, {"dataset": "ham10000", "backbone": tiny_resnet, "image_size": 32}
        settings |= {"mode": mode, "epochs": 6, "batch_size": 16, "learning_rate": 0.005, "keep": "last"}
        return Draw(plan(**settings)[0].data, table), settings

    return made


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("mode", ["finetune", "frozen"])
@pytest.mark.parametrize("modality", ["image", "text"])
def test_each_method_learns_in_both_modes_on_images_and_text(toy, modality, mode, name):
    drawn, settings = toy(modality, mode)
    grouped = {"groupings": ["A"]} if METHODS[name].groupings else {"upweight": 2} if name == "jtt" else {}
    (spec,) = plan(methods=[name], **settings | grouped | ({"epochs": 12} if mode == "frozen" else {}))
    (result,) = Cohort(drawn, spec.recipe, CPU).train([spec])
    labels = drawn.rows["y"].to_numpy()[64:]
    assert np.corrcoef(result.scores, labels)[0, 1] > 0.6


def test_accumulated_gradients_are_the_whole_batchs_even_for_gdro(toy):
    drawn, settings = toy("text", "finetune")
    gradients = []
    for micro_batch in (0, 5):
        (spec,) = plan(methods=["gdro"], groupings=["AY"], micro_batch=micro_batch, **settings)
        cohort = Cohort(drawn, spec.recipe, CPU)
        stack, rows = cohort.stack([spec]), np.arange(13)
        stack.network.eval()  # no dropout
        features = stack.encoder(cohort.inputs.plain(rows))
        stack.method.loss(Batch(features, stack.labels[None, :13], stack.groups[:, :13])).backward()
        gradients.append(torch.cat([weight.grad.flatten() for weight in stack.encoder.parameters()]))
    assert gradients[0].abs().max() > 1e-4
    torch.testing.assert_close(*gradients)


def test_a_batch_is_split_only_where_it_does_not_fit(toy, monkeypatch):
    drawn, settings = toy("image", "finetune")
    (spec,) = plan(**settings | {"epochs": 1})
    assert "micro_batch" not in Cohort(drawn, spec.recipe, CPU).train([spec])[0].details
    monkeypatch.setattr(Hardware, "memory", lambda self: 1_000_000)
    assert 2 <= Cohort(drawn, spec.recipe, CPU).train([spec])[0].details["micro_batch"] < 16


def test_the_rows_that_fit_follow_from_what_autograd_keeps():
    layer = torch.nn.Linear(100, 50)  # keeps its input, and tanh its output: 150 floats a row
    assert rows_that_fit(lambda x: layer(x.clone()).tanh(), torch.zeros(100), 2 * 600 * 40) == 40


def test_batch_normalisation_counts_each_piece_once():
    layer, x = torch.nn.BatchNorm1d(1, momentum=0.5), torch.tensor([[1.0], [3.0], [5.0], [7.0]])
    in_pieces(layer, layer, x, 2).square().sum().backward()
    assert (layer.running_mean.item(), layer.momentum) == ((2 / 2 + 6) / 2, 0.5)


def test_a_finetune_resumes_from_its_last_epoch(toy, tmp_path):
    drawn, settings = toy("image", "finetune")
    (spec,) = plan(**settings | {"epochs": 3, "keep": "best"})
    Cohort(drawn, spec.recipe.model_copy(update={"epochs": 2}), CPU).train(
        [spec], checkpoint=tmp_path / "state.pt"
    )
    assert torch.load(tmp_path / "state.pt")["epochs"] == 2
    (resumed,) = Cohort(drawn, spec.recipe, CPU).train([spec], checkpoint=tmp_path / "state.pt")
    assert np.array_equal(resumed.scores, Cohort(drawn, spec.recipe, CPU).train([spec])[0].scores)


def test_text_features_are_the_mean_token_whatever_the_padding(toy, tiny_bert):
    from transformers import AutoModel, AutoTokenizer

    drawn, settings = toy("text", "frozen")
    features = embed(drawn, plan(**settings)[0].recipe, CPU)
    model, tokenizer = AutoModel.from_pretrained(tiny_bert), AutoTokenizer.from_pretrained(tiny_bert)
    for row in (0, 9, 14):
        expected = model(**tokenizer(drawn.rows["text"][row], return_tensors="pt")).last_hidden_state.mean(1)
        torch.testing.assert_close(features[row].float(), expected[0], atol=2e-3, rtol=2e-3)


def test_features_are_made_once_and_again_if_damaged(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("COMPANION_CACHE", str(tmp_path))
    drawn, settings = toy("image", "frozen")
    recipe = plan(**settings)[0].recipe
    features = embed(drawn, recipe, CPU)
    with monkeypatch.context() as patch:
        patch.delattr(backbone_inputs, "backbone_for")
        assert torch.equal(embed(replace(drawn, rows=drawn.rows[::-2]), recipe, CPU), features.flip(0)[::2])
    (shard,) = tmp_path.glob("features/*/*.npz")
    shard.with_name("empty.npz").touch()
    shard.write_bytes(shard.read_bytes()[:300])
    assert torch.equal(embed(drawn, recipe, CPU), features)


def test_a_transformers_image_model_serves_too(toy, tmp_path):
    from transformers import ViTConfig, ViTImageProcessor, ViTModel

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    ViTModel(ViTConfig(image_size=32, **sizes)).save_pretrained(tmp_path)
    ViTImageProcessor().save_pretrained(tmp_path)
    drawn, settings = toy("image", "frozen")
    settings["backbone"] = str(tmp_path)
    assert embed(drawn, plan(**settings)[0].recipe, CPU).shape == (96, 8)
    with pytest.raises(UserError, match="cannot take 48-pixel images"):
        embed(drawn, plan(**settings | {"image_size": 48})[0].recipe, CPU)


def test_an_unknown_backbone_is_one_line(toy):
    drawn, settings = toy("image", "frozen")
    with pytest.raises(UserError, match="Cannot load the backbone 'resnet19'"):
        embed(drawn, plan(**settings | {"backbone": "resnet19"})[0].recipe, CPU)


@pytest.mark.parametrize(
    ("recipe", "mirrored", "upended"), [("primer", 0, 0), ("chexpert", 0.5, 0), ("celeba", 0.5, 0.5)]
)
def test_each_photo_recipe_flips_as_the_papers_do(recipe, mirrored, upended):
    torch.manual_seed(0)
    ramp = torch.linspace(0.2, 0.7, 32)
    image = torch.stack([ramp.expand(32, 32), ramp[:, None].expand(32, 32), torch.full((32, 32), 0.5)])
    crops = augment(image.expand(300, -1, -1, -1), recipe, 28)
    assert crops.shape == (300, 3, 28, 28)
    assert (crops[:, 0, 14, 9] > crops[:, 0, 14, 18]).float().mean() == pytest.approx(mirrored, abs=0.08)
    assert (crops[:, 1, 9, 14] > crops[:, 1, 18, 14]).float().mean() == pytest.approx(upended, abs=0.08)


@pytest.mark.skipif(
    not (os.environ.get("COMPANION_TEST_DATA") and os.environ.get("COMPANION_TEST_PRETRAINED")),
    reason="it downloads weights: set COMPANION_TEST_PRETRAINED=1 and COMPANION_TEST_DATA",
)
@pytest.mark.parametrize(
    "backbone",
    ["resnet18.tv_in1k", "resnet50.tv_in1k", "densenet121.tv_in1k", "google-bert/bert-base-uncased"],
)
def test_each_pretrained_backbone_finetunes_on_real_inputs(backbone, monkeypatch):
    folder, losses, loss = Path(os.environ["COMPANION_TEST_DATA"]), [], METHODS["erm"].load().loss
    monkeypatch.setattr(METHODS["erm"].load(), "loss", lambda *args: losses.append(loss(*args)) or losses[-1])
    settings = (
        {"dataset": "civil_comments_sample"}
        if "bert" in backbone
        else {"dataset": "ham10000", "image_size": 64}
    )
    settings |= {"design": Shortcut(size=64), "epochs": 4, "batch_size": 16, "data": folder}
    (spec,) = plan(mode="finetune", backbone=backbone, **settings)
    Cohort(draw(spec.data, folder), spec.recipe, hardware.choose()).train([spec])
    first, *_, last = torch.cat(losses).view(4, -1).mean(1).tolist()
    assert last < 0.9 * first
