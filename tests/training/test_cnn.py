"""The fast CNN and augmentation against plain torch and torchvision."""

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.transforms import functional as vision

from companion.training.cnn import SmallCNN, rectified_pool
from companion.training.digit_inputs import Augmentation, DigitInputs
from companion.training.hardware import Hardware

CPU = Hardware(torch.device("cpu"), torch.float32)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_pooling_matches_torch_forward_and_backward(dtype):
    generator = torch.Generator().manual_seed(0)
    distinct = torch.rand(3, 5, 8 * 6, generator=generator).argsort(2).view(3, 5, 8, 6) - 36.5
    x = distinct.to(dtype).contiguous(memory_format=torch.channels_last).requires_grad_()
    upstream = torch.randn(3, 5, 4, 3, generator=generator).to(dtype)
    ours, theirs = rectified_pool(x), nn.functional.max_pool2d(x.relu(), 2)
    assert torch.equal(ours, theirs)
    assert torch.equal(*(torch.autograd.grad(output, x, upstream)[0] for output in (ours, theirs)))


def test_tied_pixels_share_one_gradient():
    x = torch.ones(1, 2, 4, 4, requires_grad=True)
    rectified_pool(x).sum().backward()
    assert x.grad.sum() == 8


@pytest.mark.parametrize("shared_images", [True, False])
def test_each_stacked_cnn_is_the_papers(shared_images):
    torch.manual_seed(0)
    stack = SmallCNN(models=3, seed=0)
    for parameter in stack.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    images = torch.randn(1 if shared_images else 3, 4, 28, 28, 3)
    features = stack(images)
    for model in range(3):
        convolutions = nn.Conv2d(3, 16, 5, padding=2), nn.Conv2d(16, 32, 5, padding=2)
        x = images[0 if shared_images else model].permute(0, 3, 1, 2)
        for layer, kernel, bias in zip(convolutions, stack.kernels, stack.biases, strict=True):
            layer.load_state_dict({"weight": kernel.chunk(3)[model], "bias": bias.chunk(3)[model]})
            x = nn.functional.max_pool2d(layer(x).relu(), 2)
        torch.testing.assert_close(features[model], x.permute(0, 2, 3, 1).flatten(1), atol=1e-4, rtol=1e-4)


def test_the_cnn_with_its_head_has_the_papers_size():
    assert sum(weight.numel() for weight in SmallCNN(1, 0).parameters()) + SmallCNN.width + 1 == 15_617


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.04)])
def test_augmentation_matches_torchvision(dtype, tolerance):
    rng = np.random.default_rng(0)
    images = torch.from_numpy(rng.integers(256, size=(40, 3, 28, 28), dtype=np.uint8))
    drawn = rng.random(40) < 0.5, rng.random(40) < 0.5, rng.uniform(-15, 15, 40), rng.uniform(0.1, 2, 40)
    ours = Augmentation.of(*drawn).apply(images, dtype).float().permute(0, 3, 1, 2)
    for image, result, mirror, upend, degrees, sigma in zip(images / 255, ours, *drawn, strict=True):
        image = vision.hflip(image) if mirror else image
        image = vision.vflip(image) if upend else image
        image = vision.gaussian_blur(vision.rotate(image, float(degrees)), [5, 9], [float(sigma)] * 2)
        torch.testing.assert_close(result, (image - 0.45) / 0.225, atol=tolerance, rtol=0)


def test_evaluation_only_normalises():
    images = np.random.default_rng(0).integers(256, size=(3, 28, 28, 3), dtype=np.uint8)
    plain = DigitInputs(images, 0, CPU).plain(np.array([2, 0]))
    assert plain[0].numpy() == pytest.approx((images[[2, 0]] / 255 - 0.45) / 0.225, abs=1e-5)


def test_a_repeated_row_is_augmented_afresh_whatever_runs_beside_it():
    inputs = DigitInputs(np.random.default_rng(0).integers(256, size=(4, 28, 28, 3), dtype=np.uint8), 0, CPU)
    repeats, shuffled = np.array([[2, 2, 1, 2]]), np.array([[3, 2, 1, 0]])
    (alone,) = inputs.batches([repeats], epoch=0, batch_size=4)[0]
    (beside,) = inputs.batches([shuffled, repeats], epoch=0, batch_size=4)[1]
    (later,) = inputs.batches([repeats], epoch=1, batch_size=4)[0]
    assert torch.equal(alone, beside)
    assert not torch.allclose(alone[0, 0], alone[0, 1])
    assert not torch.allclose(alone, later)
