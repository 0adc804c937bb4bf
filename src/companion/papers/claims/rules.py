"""Rules: where an interval must lie for a claim to replicate, and where for it to fail."""

from dataclasses import dataclass
from math import inf
from typing import Literal

import numpy as np
import pandas as pd

from companion.analysis.inference import MARGIN
from companion.analysis.words import interval

VERDICTS = ("replicates", "does not replicate", "inconclusive", "uninformative", "not run")
REPLICATES, FAILS, INCONCLUSIVE, UNINFORMATIVE, NOT_RUN = VERDICTS
#: A hypothesis of ours has nothing to replicate.
OF_OURS = {REPLICATES: "supported", FAILS: "refuted"}


@dataclass(frozen=True)
class Rule:
    """A claim holds if its interval is inside `holds` and its estimate inside `plausible`.

    It fails if the interval lies wholly outside `plausible`.
    """

    words: str
    holds: tuple[float, float]
    plausible: tuple[float, float]
    #: Two one-sided tests at 5% each amount to asking where the 90% interval lies.
    one_sided: bool = False
    #: Judge the estimate where it is `significant`, in place of the interval.
    by_test: bool = False

    def level(self, level: float) -> float:
        """The confidence of the interval that is judged, when `level` is asked for."""
        return 2 * level - 1 if self.one_sided else level

    @property
    def bounds(self) -> list[float]:
        return [bound for bound in (*self.holds, *self.plausible) if np.isfinite(bound)]

    def figure(self, estimate: float, low: float, high: float) -> str:
        """An estimate and its interval, with enough decimals to show on which side of each bound they lie.

        >>> positive().figure(0.0098, 0.004, 0.016), at_least(15).figure(13, 13, 13)
        ('0.0098 (0.0040 to 0.0160)', '13')
        """
        if low == high:
            return f"{estimate:.3g}"
        sides = np.sign(estimate - np.array(self.bounds))
        clear = (
            n for n in range(3, 9) if (np.sign(round(estimate, n) - np.array(self.bounds)) == sides).all()
        )
        return interval(estimate, low, high, f".{next(clear, 3)}f", bounds=self.bounds)

    def judge(self, parts: pd.DataFrame) -> tuple[str, int]:
        """The verdict on all `parts` together, which is that on the least favourable, and its position.

        >>> parts = pd.DataFrame({"estimate": [0.3, 0.1], "low": [0.2, -0.1], "high": [0.4, 0.3]})
        >>> above(0).judge(parts), above(0).judge(parts[:1]), above(0.35).judge(parts)
        (('inconclusive', 1), ('replicates', 0), ('does not replicate', 1))
        """
        low, high = parts["low"].to_numpy(float), parts["high"].to_numpy(float)
        if self.by_test:
            low = high = np.where(parts["significant"], parts["estimate"], np.nan)
        room = np.minimum(low - self.holds[0], self.holds[1] - high)
        outside = (high < self.plausible[0]) | (low > self.plausible[1])
        large = parts["estimate"].between(*self.plausible).to_numpy()
        ranks = np.select([(room > 0) & large, outside], [2, 0], 1)
        weakest = int(np.lexsort([room, ranks])[0])
        return (FAILS, INCONCLUSIVE, REPLICATES)[ranks[weakest]], weakest


def above(bound: float) -> Rule:
    words = f"Holds if the interval lies above {bound:g}, and fails if it lies below."
    return Rule(words, (bound, inf), (bound, inf))


def below(bound: float) -> Rule:
    words = f"Holds if the interval lies below {bound:g}, and fails if it lies above."
    return Rule(words, (-inf, bound), (-inf, bound))


def between(low: float, high: float) -> Rule:
    words = f"Holds if the interval lies between {low:g} and {high:g}, and fails if it lies outside."
    return Rule(words, (low, high), (low, high))


def positive(margin: float = MARGIN) -> Rule:
    """A claimed gain. One under the `margin` of interest is no gain, however surely it is above 0."""
    words = (
        f"Holds if the interval lies above 0 and the estimate is {margin:g} or more, "
        f"and fails if the interval lies below {margin:g}."
    )
    return Rule(words, (0, inf), (margin, inf))


def negative(margin: float = MARGIN) -> Rule:
    words = (
        f"Holds if the interval lies below 0 and the estimate is -{margin:g} or less, "
        f"and fails if the interval lies above -{margin:g}."
    )
    return Rule(words, (-inf, 0), (-inf, -margin))


def equivalent(margin: float = MARGIN) -> Rule:
    """A claim of no effect, judged as `analysis.inference.equivalence` judges it."""
    words = f"Holds if two one-sided tests put it within ±{margin:g}, and fails if they put it outside."
    return Rule(words, (-margin, margin), (-margin, margin), one_sided=True)


def at_least(count: int) -> Rule:
    """For a count, which has no interval."""
    bounds = (count - 0.5, inf)
    return Rule(f"Holds if that is at least {count}, and fails if it is fewer.", bounds, bounds)


def none() -> Rule:
    """For a count or a share of tests."""
    return Rule("Holds if that is 0, and otherwise fails.", (-inf, 1e-9), (-inf, 1e-9))


def significant(sign: Literal["positive", "negative"]) -> Rule:
    """For a statistic whose test is exact but whose interval is not. Its parts need `significant`."""
    bounds = (0, inf) if sign == "positive" else (-inf, 0)
    words = f"Holds if it is significantly {sign}, and fails if it is significantly the reverse."
    return Rule(words, bounds, bounds, by_test=True)
