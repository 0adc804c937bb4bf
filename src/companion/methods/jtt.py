"""Just train twice (Liu et al., 2021): train again, with a brief first model's errors upweighted."""

import numpy as np

from companion.methods.erm import ERM, Problem


class JustTrainTwice(ERM):
    """Errors are drawn `upweight` times as often as other rows. An epoch stays as long as ERM's."""

    def __init__(self, problem: Problem, *, first_epochs: int, upweight: float) -> None:
        super().__init__(problem)
        assert problem.erm_logits is not None
        self.errors = (problem.erm_logits(first_epochs) > 0) != problem.labels
        self.upweight = upweight

    def sampling_weights(self) -> np.ndarray:
        return np.where(self.errors, self.upweight, 1.0)[None]

    def learned(self, model: int) -> dict[str, float]:
        """The share of the rows that were errors, and the share of those that conflict with the shortcut."""
        shares = {"first_stage_error": self.errors}
        if self.problem.conflicting is not None and self.errors.any():
            shares["conflicting_errors"] = self.problem.conflicting[self.errors]
        return {name: round(float(rows.mean()), 4) for name, rows in shares.items()}
