"""The one training loop. It serves the small CNN, fine-tuned backbones and heads on frozen features."""

import pickle
from pathlib import Path
from time import monotonic

import numpy as np
import torch

from companion.console import notice
from companion.files import atomic
from companion.streams import stream
from companion.training.inputs import Inputs
from companion.training.stack import Stack

SECONDS_BETWEEN_CHECKPOINTS = 30


def fit(stacks: list[Stack], inputs: Inputs, validation: np.ndarray, checkpoint: Path | None = None) -> None:
    """Train stacks that share a draw and a recipe, and leave each model with its selected weights.

    Chance depends only on the seed and the epoch, so a run that resumes from `checkpoint` ends as an
    unbroken one would.
    """
    recipe, seed = stacks[0].recipe, stacks[0].method.problem.seed
    saved_at = monotonic()
    for epoch in range(_resume(stacks, checkpoint), recipe.epochs):
        live = [stack for stack in stacks if stack.training().any()]
        if not live:
            break
        orders = [stack.method.order(epoch) for stack in live]
        for stack, order, batches in zip(
            live, orders, inputs.batches(orders, epoch, recipe.batch_size), strict=True
        ):
            if recipe.mode == "finetune":  # only dropout and crops use torch's generator
                torch.manual_seed(int(stream(seed, "torch", epoch).integers(2**63)))
            stack.train_epoch(order, batches, epoch)
            stack.validate(inputs, validation, epoch)
        if recipe.mode == "finetune":
            notice(f"Seed {seed}, epoch {epoch + 1}: lowest validation loss {float(live[0].best_loss):.4f}")
        if checkpoint and (recipe.mode == "finetune" or monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS):
            with atomic(checkpoint) as partial, partial.open("wb") as file:
                torch.save({"epochs": epoch + 1, "stacks": [stack.state() for stack in stacks]}, file)
            saved_at = monotonic()
    for stack in stacks:
        stack.network.load_state_dict(stack.kept)


def _resume(stacks: list[Stack], checkpoint: Path | None) -> int:
    if not checkpoint or not checkpoint.is_file():
        return 0
    try:
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
        notice(f"The checkpoint {checkpoint} is damaged, so its runs start again.")
        return 0
    for stack, state in zip(stacks, saved["stacks"], strict=True):
        stack.resume(state)
    return saved["epochs"]
