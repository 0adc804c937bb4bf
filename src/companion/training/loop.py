"""The one training loop. It serves the small CNN, fine-tuned backbones and heads on frozen features."""

from pathlib import Path
from time import monotonic

import numpy as np
import torch

from companion.console import notice
from companion.files import atomic
from companion.streams import stream
from companion.training.features import FeatureInputs
from companion.training.inputs import Inputs
from companion.training.ridge import Ridge, whole_batches
from companion.training.stack import Stack

SECONDS_BETWEEN_CHECKPOINTS = 30
#: Part of a checkpoint's name. Raise it when what is saved changes, and earlier ones are passed over.
CHECKPOINT_FORMAT = 2


def fit(stacks: list[Stack], inputs: Inputs, validation: np.ndarray, checkpoint: Path | None = None) -> None:
    """Train stacks that share a draw and a recipe, and leave each model with its selected weights.

    Chance depends only on the seed and the epoch, so a run that resumes from `checkpoint` ends as an
    unbroken one would.
    """
    recipe, seed = stacks[0].recipe, stacks[0].method.problem.seed
    optimiser, saved_at = _optimiser(stacks, inputs), monotonic()
    for epoch in range(_resume(stacks, optimiser, checkpoint), recipe.epochs):
        live = [stack for stack in stacks if stack.training().any()]
        if not live:
            break
        if isinstance(optimiser, Ridge):
            orders = [whole_batches(stack.method, epoch, recipe.batch_size) for stack in live]
        else:
            orders = [stack.method.order(epoch) for stack in live]
        batches = inputs.batches(orders, epoch, recipe.batch_size)
        losses = list(map(Stack.losses, live, orders, batches))
        optimiser.param_groups[0] |= {"lr": recipe.rate(epoch), "penalty": recipe.penalty(epoch)}
        # Heads are so small that a step is mostly overhead, which they share. Larger models go in turn.
        for together in [losses] if recipe.mode == "frozen" else zip(losses):
            if recipe.mode == "finetune":  # only dropout and crops use torch's generator
                torch.manual_seed(int(stream(seed, "torch", epoch).integers(2**63)))
            for step in zip(*together, strict=True):
                torch.autograd.backward(step)
                optimiser.step()
                optimiser.zero_grad()
        if isinstance(optimiser, Ridge):
            optimiser.average()
        for stack in live:
            stack.validate(inputs, validation, epoch)
        if recipe.mode == "finetune":
            notice(f"Seed {seed}, epoch {epoch + 1}: lowest validation loss {float(live[0].best_loss):.4f}")
        if checkpoint and (recipe.mode == "finetune" or monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS):
            with atomic(checkpoint) as partial, partial.open("wb") as file:
                states = [stack.state() for stack in stacks]
                torch.save({"epochs": epoch + 1, "stacks": states, "optimiser": optimiser.state_dict()}, file)
            saved_at = monotonic()
    for stack in stacks:
        stack.network.load_state_dict(stack.kept)


def _optimiser(stacks: list[Stack], inputs: Inputs) -> torch.optim.Optimizer:
    """One for all the stacks. It skips the weights of those that are idle."""
    recipe = stacks[0].recipe
    if recipe.optimiser == "ridge":
        assert isinstance(inputs, FeatureInputs) and inputs.whitening
        return Ridge(stacks, inputs.whitening.variances)
    weights = [weight for stack in stacks for weight in stack.network.parameters()]
    adam = torch.optim.AdamW if recipe.optimiser == "adamw" else torch.optim.Adam
    return adam(weights, weight_decay=recipe.weight_decay, fused=True)


def _resume(stacks: list[Stack], optimiser: torch.optim.Optimizer, checkpoint: Path | None) -> int:
    if not checkpoint or not checkpoint.is_file():
        return 0
    try:
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except Exception:  # damaged bytes can raise nearly anything in the unpickler
        notice(f"The checkpoint {checkpoint} is damaged, so its runs start again.")
        return 0
    for stack, state in zip(stacks, saved["stacks"], strict=True):
        stack.resume(state)
    optimiser.load_state_dict(saved["optimiser"])
    return saved["epochs"]
