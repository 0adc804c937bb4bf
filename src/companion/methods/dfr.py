"""Last-layer retraining (DFR; Kirichenko et al., 2023): fit ERM's head again, on balanced validation rows."""

import numpy as np
import torch

from companion.methods.erm import ERM, Batch

#: The ridge penalties among which each half of the validation rows chooses for the other.
PENALTIES = (10.0, 1.0, 0.1, 0.01)


class LastLayerRetraining(ERM):
    """The original averages lasso fits on balanced subsamples. This is one ridge fit, with weights.

    Its scores on the validation rows are those of rows that it has seen, so only test rows can judge it.
    """

    @torch.no_grad()
    def second_stage(self, validation: Batch) -> None:
        for model, features in enumerate(validation.features.expand(self.models, -1, -1)):
            if not features.isfinite().all():  # it diverged, and is reported so
                continue
            spreads = self.problem.spreads
            scales = features.std(0).add(1e-3).reciprocal() if spreads is None else spreads
            x, y, groups = (
                each.cpu().numpy()
                for each in (features * scales, validation.labels[model], validation.groups[model])
            )
            slopes, intercept = _tuned(x.astype(float), y, groups)
            self.head.weight[model, 0] = scales * torch.from_numpy(slopes).to(scales)
            self.head.bias[model, 0] = intercept


def _tuned(x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, float]:
    from sklearn.linear_model import LogisticRegression

    weights = 1 / np.bincount(groups)[groups]

    def fitted(rows: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
        model = LogisticRegression(C=1 / (penalty * len(rows)), max_iter=1000)
        model.fit(x[rows], y[rows], sample_weight=weights[rows] / weights[rows].mean())
        return model.coef_[0], float(model.intercept_[0])

    def held_out_loss(penalty: float) -> float:
        total = 0.0
        for seen, unseen in (halves, halves[::-1]):
            slopes, intercept = fitted(seen, penalty)
            total += np.logaddexp(0, (1 - 2 * y[unseen]) * (x[unseen] @ slopes + intercept)) @ weights[unseen]
        return total

    rows = np.lexsort([groups, y])
    halves = rows[::2], rows[1::2]
    both_classes_twice = min(y.sum(), (1 - y).sum()) >= 2
    return fitted(rows, min(PENALTIES, key=held_out_loss) if both_classes_twice else PENALTIES[0])
