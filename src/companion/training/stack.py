"""A stack: independent models of one method that take their steps together."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from companion.methods.erm import ERM, Batch
from companion.methods.layers import group_means
from companion.training.inputs import Inputs
from companion.training.recipe import Recipe

#: A penalty shrinks a head's logits, which raises its loss however well it ranks the rows. So validation
#: tries the head's weights at each of these multiples, and keeps the best.
STRETCHES = (1.0, 1.5, 2.0, 3.0)


class Stack:
    """Holds the models, and the weights that each has selected so far.

    `labels` is [rows]; `groups` and `selection`, the groups for training and for choosing a
    checkpoint, are [models, rows]. All cover the whole draw, training rows first.
    """

    def __init__(
        self,
        encoder: nn.Module,
        method: ERM,
        recipe: Recipe,
        labels: Tensor,
        groups: Tensor,
        selection: Tensor,
    ) -> None:
        self.encoder, self.method, self.recipe = encoder, method, recipe
        self.labels, self.groups, self.selection = labels, groups, selection
        self.network = nn.ModuleList([encoder, method]).to(labels.device)
        self.kept = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
        self.best_loss = torch.full((method.models,), torch.inf)
        self.best_epoch = torch.zeros(method.models, dtype=torch.int64)
        self.last_epoch = torch.zeros(method.models, dtype=torch.int64)
        self.diverged = torch.zeros(method.models, dtype=torch.bool)

    def training(self) -> Tensor:
        """Which models have neither diverged nor run out of patience."""
        waited = self.last_epoch - self.best_epoch
        return ~self.diverged & (waited < (self.recipe.patience or self.recipe.epochs))

    def _targets(self, order: np.ndarray) -> tuple[Tensor, Tensor]:
        rows = torch.from_numpy(order).to(self.labels.device).expand(self.method.models, -1)
        return self.labels[rows], self.groups.gather(1, rows)

    def losses(self, order: np.ndarray, batches: Iterable[Tensor]) -> Iterator[Tensor]:
        """The models' summed loss on each batch of an epoch, computed when it is asked for."""
        self.network.train()
        labels, groups = (target.split(self.recipe.batch_size, dim=1) for target in self._targets(order))
        for x, *targets in zip(batches, labels, groups, strict=True):
            yield self.method.loss(Batch(self.encoder(x), *targets)).sum()

    @torch.no_grad()
    def features(self, inputs: Inputs, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Chunks of `rows`, each with its representation."""
        self.network.eval()
        for start in range(0, len(rows), inputs.chunk):
            chunk = rows[start : start + inputs.chunk]
            yield chunk, self.encoder(inputs.plain(chunk))

    @torch.no_grad()
    def scores(self, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        return torch.cat([self.method.score(x) for _, x in self.features(inputs, rows)], dim=1).cpu().numpy()

    @torch.no_grad()
    def validate(self, inputs: Inputs, rows: np.ndarray, epoch: int) -> None:
        """Keep the weights of each model whose mean loss over its selection groups is the lowest yet."""
        stretched = self.recipe.optimiser == "ridge" and self.recipe.keep == "best"
        stretches = STRETCHES if stretched else (1.0,)
        parts: list[list[Tensor]] = [[] for _ in stretches]
        for chunk, x in self.features(inputs, rows):
            targets = self._targets(chunk[None])
            for part, stretch in zip(parts, stretches, strict=True):
                part.append(self.method.row_losses(Batch(x * stretch, *targets)))
        selection, losses = self.selection[:, rows], []
        for part in parts:
            means, sizes = group_means(torch.cat(part, dim=1), selection, int(selection.max()) + 1)
            losses.append(means.sum(1) / (sizes > 0).sum(1))
        loss, best = torch.stack(losses).cpu().min(0)

        training = self.training()
        improved = training & (loss < self.best_loss)
        self.diverged |= training & ~loss.isfinite()
        self.last_epoch[training] = self.best_epoch[improved] = epoch + 1
        self.best_loss[improved] = loss[improved]
        self._keep(improved if self.recipe.keep == "best" else training)
        if stretched:
            factors = torch.tensor(stretches)[best].where(improved, 1)
            self.kept["1.head.weight"] *= factors.to(self.labels.device)[:, None, None]

    def second_stage(self, inputs: Inputs, rows: np.ndarray) -> None:
        if type(self.method).second_stage is not ERM.second_stage:
            features = torch.cat([x for _, x in self.features(inputs, rows)], dim=1).float()
            self.method.second_stage(Batch(features, *self._targets(rows[None])))

    def _keep(self, models: Tensor) -> None:
        if not models.any():
            return
        chosen, by_model = models.nonzero()[:, 0].to(self.labels.device), (len(models), -1)
        for name, tensor in self.network.state_dict().items():
            if models.all():
                self.kept[name].copy_(tensor)
            else:
                kept, now = self.kept[name].unflatten(0, by_model), tensor.unflatten(0, by_model)
                kept.index_copy_(0, chosen, now.index_select(0, chosen))

    _PROGRESS = ("kept", "best_loss", "best_epoch", "last_epoch", "diverged")

    def state(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in self._PROGRESS}
        return state | {"network": self.network.state_dict()}

    def resume(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        for name in self._PROGRESS:
            setattr(self, name, state[name])
        self.kept = {name: tensor.to(self.labels.device) for name, tensor in self.kept.items()}
