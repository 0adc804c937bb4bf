"""Pretrained networks from timm or transformers, by name or from a folder, within the device's memory."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from companion.console import notice
from companion.errors import UserError
from companion.training.hardware import Hardware
from companion.training.pretrained.identity import first_line, loading, repository
from companion.training.recipe import Recipe

PADDING = -1  # marks the end of a text among token ids
LONGEST_TEXT = 128  # tokens
#: The share of a device's memory that one batch's activations may take.
MEMORY_SHARE = 0.5


class Backbone(nn.Module):
    """Maps [1, batch, ...] inputs to [1, batch, width] features, in mixed precision."""

    width: int
    largest_row: Tensor

    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        super().__init__()
        self.recipe, self.hardware, self.micro_batch = recipe, hardware, recipe.micro_batch

    def encode(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def mixed_precision(self) -> torch.autocast:
        reduced = self.hardware.dtype != torch.float32
        return torch.autocast(self.hardware.device.type, torch.bfloat16, enabled=reduced)

    def forward(self, x: Tensor) -> Tensor:
        with self.mixed_precision():
            return in_pieces(self.encode, self, x[0], self.micro_batch or x.shape[1]).float()[None]

    def fit_in_memory(self) -> None:
        """Split the training batches if they are too large for the device, unless the recipe says how."""
        if self.micro_batch or self.recipe.mode != "finetune":
            return
        self.eval()
        with self.mixed_precision():
            rows = rows_that_fit(
                self.encode, self.largest_row.to(self.hardware.device), self.hardware.memory()
            )
        if rows < self.recipe.batch_size:
            self.micro_batch = rows
            notice(
                f"A batch of {self.recipe.batch_size} does not fit in memory, so {rows} rows pass at a time."
            )


class ImageBackbone(Backbone):
    """Takes [batch, 3, side, side] floats from 0 to 1."""

    mean: Tensor
    spread: Tensor

    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        super().__init__(recipe, hardware)
        with loading(recipe.backbone_folder or recipe.backbone):
            self.network, mean, spread = _image_network(recipe)
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("spread", torch.tensor(spread).view(3, 1, 1))
        self.network.to(memory_format=torch.channels_last).eval()
        self.largest_row = torch.zeros(3, recipe.image_size, recipe.image_size)
        try:
            with torch.no_grad():
                self.width = self.encode(self.largest_row[None]).shape[1]
        except (AssertionError, RuntimeError, TypeError, ValueError) as refusal:
            raise UserError(
                f"{recipe.backbone} cannot take {recipe.image_size}-pixel images ({first_line(refusal)}). "
                "Set image_size to the size that it was trained on, or name another backbone."
            ) from None

    def encode(self, x: Tensor) -> Tensor:
        output = self.network(((x - self.mean) / self.spread).contiguous(memory_format=torch.channels_last))
        if isinstance(output, Tensor):
            return output
        states = output.last_hidden_state
        return states.mean((2, 3)) if states.ndim == 4 else states.mean(1)


class TextBackbone(Backbone):
    """Takes [batch, tokens] ids. Fine-tuning reads the pooler, as the paper does; frozen, the mean token."""

    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        super().__init__(recipe, hardware)
        with loading(recipe.backbone_folder or recipe.backbone):
            self.tokenizer = from_pretrained("AutoTokenizer", recipe)
            self.network = from_pretrained("AutoModel", recipe, dtype=torch.float32)
        self.width = self.network.config.hidden_size
        tokens = min(LONGEST_TEXT, getattr(self.network.config, "max_position_embeddings", LONGEST_TEXT))
        self.largest_row = torch.zeros(tokens, dtype=torch.int64)

    def tokens(self, texts: list[str]) -> list[Tensor]:
        encoded = self.tokenizer(texts, truncation=True, max_length=LONGEST_TEXT)["input_ids"]
        return [torch.tensor(ids or [0]) for ids in encoded]

    def encode(self, x: Tensor) -> Tensor:
        present = x != PADDING
        output = self.network(
            input_ids=x.where(present, self.tokenizer.pad_token_id or 0), attention_mask=present
        )
        if self.recipe.mode == "finetune" and output.get("pooler_output") is not None:
            return output.pooler_output
        return (output.last_hidden_state.float() * present[..., None]).sum(1) / present.sum(1, keepdim=True)


def _image_network(recipe: Recipe) -> tuple[nn.Module, list[float], list[float]]:
    """The network, with the mean and spread of the pixels that it was trained on."""
    import timm

    name, folder, revision = recipe.backbone, recipe.backbone_folder, recipe.backbone_identity
    options: dict[str, Any] = {"pretrained": True, "num_classes": None if recipe.keep_classifier else 0}
    if folder and "architecture" in json.loads(Path(folder, "config.json").read_text(encoding="utf-8")):
        name = f"local-dir:{folder}"
    elif name.startswith("hf-hub:"):
        name += f"@{revision}"
    elif folder or "/" in name:
        processor = from_pretrained("AutoImageProcessor", recipe)
        model = from_pretrained("AutoModel", recipe, dtype=torch.float32)
        return model, processor.image_mean, processor.image_std
    else:
        options["pretrained_cfg_overlay"] = {"hf_hub_id": f"{repository(name, for_images=True)}@{revision}"}
    network: Any = timm.create_model(name, **options)
    return network, network.pretrained_cfg["mean"], network.pretrained_cfg["std"]


def from_pretrained(class_name: str, recipe: Recipe, **options: Any) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options["trust_remote_code"] = False  # a folder or a repository never runs code of its own
    load = getattr(transformers, class_name).from_pretrained
    if recipe.backbone_folder:
        return load(recipe.backbone_folder, **options)
    return load(recipe.backbone.removeprefix("hf-hub:"), revision=recipe.backbone_identity, **options)


def rows_that_fit(encode: Callable[[Tensor], Tensor], row: Tensor, memory: int) -> int:
    """How many inputs like `row` can be differentiated at once, from what autograd keeps for two and four."""

    def kept(rows: int) -> int:
        storages: dict[int, Tensor] = {}

        def keep(tensor: Tensor) -> None:
            storages[tensor.untyped_storage().data_ptr()] = tensor.detach()

        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(keep, lambda _: row):
            encode(row.expand(rows, *row.shape))
        return sum(tensor.untyped_storage().nbytes() for tensor in storages.values())

    return max(2, int(MEMORY_SHARE * memory * 2 / max(1, kept(4) - kept(2))))


def in_pieces(encode: Callable[[Tensor], Tensor], network: nn.Module, x: Tensor, most: int) -> Tensor:
    """`encode(x)`, by at `most` so many rows at a time.

    gDRO's and CFair's losses are not sums over rows. So each sees the whole batch's features, and the
    pieces are computed again, one by one, as their gradients accumulate.
    """
    pieces = x.tensor_split(-(-len(x) // most))
    if len(pieces) == 1 or not torch.is_grad_enabled():
        return torch.cat([encode(piece) for piece in pieces])
    options: dict[str, Any] = {"context_fn": lambda: (nullcontext(), _statistics_held(network))}
    return torch.cat([checkpoint(encode, piece, use_reentrant=False, **options) for piece in pieces])


@contextmanager
def _statistics_held(network: nn.Module) -> Iterator[None]:
    """Batch normalisation must not count a piece a second time."""
    with ExitStack() as afterwards:
        for layer in network.modules():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                afterwards.callback(setattr, layer, "momentum", layer.momentum)
                layer.momentum = 0.0
        yield
