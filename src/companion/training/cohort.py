"""Training a cohort: runs that share a draw and a recipe, and so share inputs and augmentation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from companion.datasets.draws import Draw
from companion.methods.erm import Problem
from companion.methods.layers import StackedLinear, group_means
from companion.streams import stream
from companion.theory.groupings import Grouping
from companion.training.cnn import SmallCNN
from companion.training.digit_inputs import DigitInputs
from companion.training.features import FeatureInputs
from companion.training.hardware import Hardware
from companion.training.inputs import Inputs
from companion.training.loop import fit
from companion.training.pretrained.embedding import embed
from companion.training.recipe import HEADS, Recipe, Treatment
from companion.training.ridge import pace
from companion.training.stack import Stack

PLAIN = Treatment(method="erm")
#: A fresh network that looks for the attribute in a finished model's representation.
PROBE = Recipe(mode="frozen", hidden=64, epochs=8, batch_size=128, learning_rate=1e-3, weight_decay=1e-4)


@dataclass
class Trained:
    """One model's logits on the validation and test rows; `scores` is None if it diverged."""

    scores: np.ndarray | None
    details: dict[str, Any] = field(default_factory=dict)
    #: Where its weights are: the cohort, the stack, and its place in that.
    home: tuple["Cohort", Stack, int] | None = None


class Cohort:
    """Builds stacks on one draw. `features` replaces the draw's inputs, and `target` its label."""

    #: The trained network whose representation these heads read, if any.
    beneath: Stack | None = None

    def __init__(
        self,
        draw: Draw,
        recipe: Recipe,
        hardware: Hardware,
        features: Tensor | None = None,
        target: str = "y",
    ) -> None:
        self.draw, self.hardware, self.seed = draw, hardware, draw.spec.seed
        self.labels = draw.rows[target].to_numpy(dtype=np.float32)
        self.training, self.validation = draw.positions("train"), draw.positions("val")
        if recipe.ridge and len(self.training) < recipe.batch_size:  # or a batch would hold several passes
            recipe = recipe.model_copy(update={"batch_size": len(self.training)})
        self.recipe = recipe
        self.inputs: Inputs
        self._groups: dict[Grouping, np.ndarray] = {}
        self._erm_logits: dict[int, np.ndarray] = {}
        if features is None and draw.features is not None:
            features = torch.from_numpy(draw.features)
        if recipe.mode == "frozen":
            features = embed(draw, recipe, hardware) if features is None else features
            self.inputs = FeatureInputs(features, self.training, hardware, whiten=recipe != PROBE)
        elif recipe.mode == "scratch":
            assert draw.pixels is not None
            self.inputs = DigitInputs(draw.pixels, self.seed, hardware)

    def encoder(self, models: int) -> tuple[nn.Module, int]:
        """A fresh encoder for so many models, and the width of its representation."""
        base: nn.Module
        if self.recipe.mode == "scratch":
            base, width = SmallCNN(models, self.seed), SmallCNN.width
        elif self.recipe.mode == "frozen":
            assert isinstance(self.inputs, FeatureInputs)
            base, width = nn.Identity(), self.inputs.width
        else:
            from companion.training.pretrained.inputs import backbone_for, inputs_for

            base = backbone_for(self.draw, self.recipe, self.hardware)
            self.inputs, width = inputs_for(self.draw, base), base.width
        if not (units := self.recipe.hidden):
            return base, width
        hidden = StackedLinear(models, width, units, stream(self.seed, "hidden"), self.hardware.dtype)
        return nn.Sequential(base, hidden, nn.ReLU()), units

    def groups(self, rule: Grouping) -> np.ndarray:
        if rule not in self._groups:
            self._groups[rule] = rule.assign(self.draw.rows, self.seed)
        return self._groups[rule]

    def stack(self, treatments: Sequence[Treatment], recipe: Recipe | None = None) -> Stack:
        """Untrained models for treatments that differ only in their groupings."""
        groups = np.stack([self.groups(treatment.rule("grouping")) for treatment in treatments])
        selection = np.stack([self.groups(treatment.rule("selection")) for treatment in treatments])
        encoder, width = self.encoder(len(treatments))
        linear = isinstance(encoder, nn.Identity) and isinstance(self.inputs, FeatureInputs)
        whitening = getattr(self.inputs, "whitening", None) if linear else None
        rows, attribute = self.draw.rows, self.draw.rows.get("A")

        def flipped_groups() -> np.ndarray:
            rules = (each.rule("grouping") for each in treatments)
            return np.stack([rule.assign(rows, self.seed, flipped=True)[self.training] for rule in rules])

        problem = Problem(
            self.labels[self.training],
            groups[:, self.training],
            width,
            self.seed,
            self.hardware.dtype,
            self.erm_logits,
            group_count=int(groups.max()) + 1,
            pace=pace(len(self.training), self.recipe.batch_size) if self.recipe.ridge else None,
            features=(lambda: self.inputs.plain(self.training)[0]) if whitening else None,
            spreads=whitening.variances.sqrt().to(self.hardware.device) if whitening else None,
            flipped_groups=flipped_groups,
            conflicting=None if attribute is None else (attribute != rows["y"]).to_numpy()[self.training],
        )
        head = treatments[0].method_info().load()(problem, **treatments[0].options)
        targets = (
            torch.tensor(array, device=self.hardware.device) for array in (self.labels, groups, selection)
        )
        return Stack(encoder, head, recipe or self.recipe, *targets)

    def erm_logits(self, epochs: int) -> np.ndarray:
        if epochs not in self._erm_logits:
            brief = self.stack([PLAIN], self.recipe.model_copy(update={"epochs": epochs, "keep": "last"}))
            fit([brief], self.inputs, self.validation)
            self._erm_logits[epochs] = brief.scores(self.inputs, self.training)[0]
        return self._erm_logits[epochs]

    def representation(self, stack: Stack, model: int) -> Tensor:
        """What one model's encoder makes of every row."""
        chunks = stack.features(self.inputs, np.arange(len(self.labels)))
        return torch.cat([x.expand(stack.method.models, -1, -1)[model] for _, x in chunks])

    def probe(self, stack: Stack, model: int) -> float:
        """The test AUC with which a fresh network reads A from one model's representation."""
        from sklearn.metrics import roc_auc_score

        reader = Cohort(self.draw, PROBE, self.hardware, self.representation(stack, model), target="A")
        fit([probe := reader.stack([PLAIN])], reader.inputs, self.validation)
        test = self.draw.positions("test")
        return round(float(roc_auc_score(reader.labels[test], probe.scores(reader.inputs, test)[0])), 4)

    def train(
        self, treatments: Sequence[Treatment], *, probe: bool = False, checkpoint: Path | None = None
    ) -> list[Trained]:
        # A CPU is fastest on one CNN at a time, whose activations stay in its cache.
        frozen = self.recipe.mode == "frozen"
        together = frozen or (self.recipe.mode == "scratch" and self.hardware.device.type != "cpu")
        members: dict[object, list[int]] = defaultdict(list)
        later = {
            i: each for i, each in enumerate(treatments) if each.method_info().on_features and not frozen
        }
        for index, treatment in enumerate(treatments):
            if index in later:
                continue
            alike = treatment.method_info().load(), *sorted(treatment.options.items())
            members[alike if together else index].append(index)
        stacks = [self.stack([treatments[index] for index in indices]) for indices in members.values()]
        stacks += [self.stack([PLAIN])] if later else []
        fit(stacks, self.inputs, self.validation, checkpoint)

        results: dict[int, Trained] = {}
        if later:
            features = self.representation(network := stacks.pop(), 0).float()
            heads = Cohort(self.draw, Recipe(mode="frozen", **HEADS), self.hardware, features)
            heads.beneath = network
            results |= dict(zip(later, heads.train(list(later.values())), strict=True))
        for stack, indices in zip(stacks, members.values(), strict=True):
            results |= dict(zip(indices, self._finished(stack, probe), strict=True))
        return [results[index] for index in range(len(treatments))]

    def _finished(self, stack: Stack, probe: bool) -> Iterator[Trained]:
        stack.second_stage(self.inputs, self.validation)
        scores = stack.scores(self.inputs, self.draw.positions("val", "test"))
        errors = ((stack.scores(self.inputs, self.training) > 0) != self.labels[self.training]).mean(1)
        pieces = max(getattr(layer, "micro_batch", 0) for layer in stack.encoder.modules())
        right = (scores[:, : len(self.validation)] > 0) == self.labels[self.validation]
        selection = stack.selection[:, self.validation].cpu()
        means, sizes = group_means(torch.from_numpy(right).float(), selection, int(selection.max()) + 1)
        worst = means.where(sizes > 0, 1).amin(1)
        for model, own in enumerate(scores):
            details: dict[str, Any] = {"epochs_run": int(stack.last_epoch[model])}
            if stack.diverged[model] or not np.isfinite(own).all():
                yield Trained(None, details)
                continue
            details |= {
                "best_epoch": int(stack.best_epoch[model]),
                "train_error": round(errors[model].item(), 4),
                "selection_accuracy": round(worst[model].item(), 4),
            }
            details |= stack.method.learned(model) | ({"micro_batch": pieces} if pieces else {})
            details |= {"probe_auc": self.probe(stack, model)} if probe else {}
            yield Trained(own, details, (self, stack, model))
