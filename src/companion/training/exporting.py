"""One trained model as files of safetensors and JSON, which a worker sends back."""

from typing import Any

import numpy as np
import torch
from safetensors.numpy import save
from torch import Tensor

from companion.errors import UserError
from companion.methods.domainind import DomainInd
from companion.training.cohort import Cohort
from companion.training.features import FeatureInputs, Whitening
from companion.training.folded import HEAD_FILE, FoldedHead
from companion.training.stack import Stack

#: A weight and a bias.
Layer = tuple[np.ndarray, np.ndarray]


def exported(
    cohort: Cohort, stack: Stack, model: int, scores: np.ndarray
) -> tuple[dict[str, bytes], np.ndarray]:
    """The head and any backbone, by file name, and the held-out `scores` as that model gives them.

    Among discrete features many rows share a score, and rounding alone would move them all past a threshold.
    """
    base: Any = (cohort.beneath or stack).encoder
    layers = [_outputs(cohort, stack, model)]
    if cohort.recipe.hidden:
        base, hidden, _ = base
        layers.insert(0, (_array(hidden.weight[model]), _array(hidden.bias[model])))
    whitening = cohort.inputs.whitening if isinstance(cohort.inputs, FeatureInputs) else None
    head = FoldedHead(*_folded(*layers[0], whitening), *(layers[1] if layers[1:] else ()))
    arrays = {name: np.ascontiguousarray(part) for name, part in head._asdict().items() if part is not None}
    files = {HEAD_FILE: save(arrays)}
    if cohort.draw.features is not None:
        return files, head.logits(cohort.draw.features[cohort.draw.positions("val", "test")])

    from companion.training.pretrained.inputs import backbone_for
    from companion.training.pretrained.portable import backbone_files

    if isinstance(base, torch.nn.Identity):
        base = backbone_for(cohort.draw, cohort.recipe, cohort.hardware)
    return files | backbone_files(base), scores


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().double().numpy()


@torch.no_grad()
def _outputs(cohort: Cohort, stack: Stack, model: int) -> Layer:
    """The layer that gives the method's score. Being linear, it is read off at 0 and along each axis."""
    method, width = stack.method, stack.method.problem.width
    if isinstance(method, DomainInd) and method.inference == "largest":
        trained = method.sizes[model] > 0
        return _array(method.head.weight[model, trained]), _array(method.head.bias[model, trained])
    _, seen = next(stack.features(cohort.inputs, cohort.validation))
    seen = seen.expand(method.models, -1, -1)[model].float()
    points = torch.cat([seen.new_zeros(1, width), torch.eye(width, device=seen.device), seen])
    bias, along, scores = np.split(_array(method.score(points[None])[model]), [1, width + 1])
    if not np.allclose(_array(seen) @ (along - bias) + bias, scores, rtol=0.01, atol=0.01):
        raise UserError(f"The head of {type(method).__name__} is not linear, so it cannot be saved.")
    return (along - bias)[None], bias


def _folded(weight: np.ndarray, bias: np.ndarray, whitening: Whitening | None) -> tuple[np.ndarray, ...]:
    """A first layer that reads features as they come. The axes, which span the training rows, stay here."""
    if whitening is None:
        columns = weight.shape[1]
        return np.zeros(columns), np.full(columns, np.inf), weight, np.zeros_like(weight), bias
    median, reach, flagged, mean, spread, axes, variances = map(_array, whitening)
    weight = (weight / np.sqrt(variances)) @ axes.T / spread
    wild_weight = np.zeros((len(weight), len(median)))
    wild_weight[:, flagged.astype(int)] = weight[:, len(median) :]
    return median, reach, weight[:, : len(median)], wild_weight, bias - weight @ mean
