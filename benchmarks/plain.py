"""The baselines: the same experiments, written the way a torchvision tutorial would."""

import copy

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from companion.datasets.draws import Draw

loss_of = nn.functional.binary_cross_entropy_with_logits


class Images(Dataset):
    def __init__(self, pixels, labels, rows, transform):
        self.pixels, self.labels, self.rows, self.transform = pixels, labels, rows, transform

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.transform(np.array(self.pixels[self.rows[index]])), self.labels[self.rows[index]]


def fit(model, loaders, optimiser, epochs, decay_every=10):
    """Train with a validation pass each epoch, and return the best checkpoint's test logits.

    Like ours, it ends by scoring the training rows too.
    """
    train, val, test, unvaried = loaders
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, decay_every, 0.1)
    best_loss, best = np.inf, None
    for _ in range(epochs):
        model.train()
        for x, y in train:
            optimiser.zero_grad()
            loss_of(model(x)[:, 0], y).backward()
            optimiser.step()
        schedule.step()
        model.eval()
        with torch.no_grad():
            loss = np.mean([loss_of(model(x)[:, 0], y).item() for x, y in val])
        if loss < best_loss:
            best_loss, best = loss, copy.deepcopy(model.state_dict())
    model.load_state_dict(best)
    with torch.no_grad():
        logits = [torch.cat([model(x)[:, 0] for x, _ in rows]) for rows in (unvaried, test)]
    return logits[1].numpy()


def loaders(draw: Draw, pixels, varied, plain, batch_size, workers):
    labels = draw.rows["y"].to_numpy(np.float32)
    return [
        DataLoader(
            Images(pixels, labels, draw.positions(split), transform),
            batch_size,
            shuffle=transform is varied,
            num_workers=workers,
            persistent_workers=workers > 0,
        )
        for split, transform in (("train", varied), ("val", plain), ("test", plain), ("train", plain))
    ]


def cnn(draw: Draw, epochs: int, workers: int) -> np.ndarray:
    """ERM on coloured digits: per-image transforms, a DataLoader, float32."""
    torch.manual_seed(draw.spec.seed)
    normalise = transforms.Normalize([0.45] * 3, [0.225] * 3)
    augment = [
        transforms.RandomHorizontalFlip(),
        transforms.RandomVerticalFlip(),
        transforms.RandomRotation(15),
        transforms.GaussianBlur((5, 9), (0.1, 2)),
    ]
    varied = transforms.Compose([transforms.ToTensor(), *augment, normalise])
    plain = transforms.Compose([transforms.ToTensor(), normalise])
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(1568, 1)),
    )
    optimiser = torch.optim.Adam(model.parameters(), 1e-3, weight_decay=1e-4)
    return fit(model, loaders(draw, draw.pixels, varied, plain, 128, workers), optimiser, epochs)


def resnet(draw: Draw, pixels: np.ndarray, size: int, epochs: int, workers: int) -> np.ndarray:
    """The primer's fine-tuning of ResNet-18, in float32. Random weights take the same time."""
    from torchvision.models import resnet18

    normalise = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    augment = [transforms.RandomResizedCrop(size), transforms.RandomRotation(15)]
    varied = transforms.Compose([transforms.ToTensor(), *augment, normalise])
    plain = transforms.Compose([transforms.ToTensor(), transforms.CenterCrop(size), normalise])
    model = nn.Sequential(resnet18(), nn.Linear(1000, 1))
    optimiser = torch.optim.Adam(model.parameters(), 2e-4)
    return fit(model, loaders(draw, pixels, varied, plain, 256, workers), optimiser, epochs)


@torch.no_grad()
def embed_text(texts: list[str], backbone: str) -> torch.Tensor:
    """Mean-pooled features in float32, with every text padded to 128 tokens."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(backbone), AutoModel.from_pretrained(backbone)
    features = []
    for start in range(0, len(texts), 32):
        batch = tokenizer(
            texts[start : start + 32],
            padding="max_length",
            truncation=True,
            max_length=128,
            return_tensors="pt",
        )
        mask = batch["attention_mask"][..., None]
        features.append((model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
    return torch.cat(features)
