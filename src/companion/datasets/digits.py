"""Choosing digits and colouring them: the paper's coloured MNIST, and the separability dial."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from companion.datasets.dataset import Digits
from companion.errors import UserError


def choose(digits: Digits, *, train: int, least_test: int, rng: np.random.Generator) -> pd.DataFrame:
    """Disjoint splits in the paper's proportions, 8 : 1 : 2. The label is 1 for an odd digit."""
    val, test = max(train // 8, 32), max(train // 4, least_test)
    total = len(digits.value)
    pool = total - (digits.held_out or least_test)
    if train + val > pool:
        raise UserError(
            f"{train:,} training rows are more than these digits allow. Use at most {pool * 8 // 9:,}."
        )
    order = rng.permutation(total - digits.held_out)
    testable = pool + rng.permutation(digits.held_out) if digits.held_out else order[train + val :]
    chosen = {"train": order[:train], "val": order[train : train + val], "test": testable[:test]}
    parts = [pd.DataFrame({"split": split, "row": np.sort(rows)}) for split, rows in chosen.items()]
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(y=(digits.value[rows["row"]] % 2).astype(np.int8))


def _leans(a: np.ndarray, separability: float, rng: np.random.Generator) -> np.ndarray:
    gap = NormalDist().inv_cdf(separability) / 2**0.5  # ±δ + N(0, 1) has an AUC of Φ(√2·δ)
    return gap * (2.0 * a - 1) + rng.standard_normal(len(a))


def colour(
    grey: np.ndarray,
    *,
    a: np.ndarray,
    s: np.ndarray,
    rng: np.random.Generator,
    separability: float | None = None,
) -> np.ndarray:
    """A speckled red (S = 0) or green (S = 1) digit on black (A = 0) or white (A = 1), as [n, 28, 28, 3].

    With a `separability`, the background is a grey that leans that way by a noisy amount.
    """
    light = a if separability is None else np.clip(0.5 + 0.15 * _leans(a, separability, rng), 0, 1)
    images = np.empty((*grey.shape, 3), dtype=np.uint8)
    images[:] = np.rint(255.0 * light)[:, None, None, None]
    ink = np.nonzero(grey)
    shares = rng.random((len(ink[0]), 3), dtype=np.float32)
    shares[np.arange(len(shares)), s[ink[0]]] = 1
    images[ink] = grey[ink][:, None] * shares
    return images


def tint(grey: np.ndarray, *, a: np.ndarray, separability: float, rng: np.random.Generator) -> np.ndarray:
    """Digits on black that lean to blue in Group 0 and to orange in Group 1, by a noisy amount."""
    lean = _leans(a, separability, rng)
    shares = np.clip([0.5, 0.75, 0.5] + lean[:, None] * [0.1, 0, -0.1], 0, 1).astype(np.float32)
    return np.rint(grey[..., None] * shares[:, None, None, :]).astype(np.uint8)
