"""Groupings: rules that put each row in a group."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from companion.errors import UserError, unknown
from companion.plugins import resolved
from companion.streams import stream
from companion.theory.cells import CELLS, cell_of


@dataclass(frozen=True)
class Grouping:
    """A group is a combination of `columns`, the entry of `cell_groups` for the row's cell, or what a
    `function` of the table of rows gives for the row.

    Each group is then cut at random into `pieces`, and a share `noise` of the rows is mislabelled:
    given a fresh draw from the groups' frequencies (`redraw`), or the other of two groups (`flip`).
    """

    name: str
    columns: tuple[str, ...] = ()
    cell_groups: tuple[int, ...] = ()
    pieces: int = 1
    noise: float = 0.0
    mistake: Literal["redraw", "flip"] = "redraw"
    function: Callable[[pd.DataFrame], Any] | None = None

    def clean_groups(self, rows: pd.DataFrame) -> np.ndarray:
        """Groups numbered from 0, before any random cut or noise."""
        if self.function:
            found = pd.Series(self.function(rows.copy(deep=False)))
            if len(found) != len(rows) or found.isna().any():
                raise UserError(f"Grouping {self.name!r} must give one group for each row, and none missing.")
            return pd.factorize(found, sort=True)[0].astype(np.int64)
        needed = CELLS.columns if self.cell_groups else self.columns
        if absent := [column for column in needed if column not in rows or rows[column].isna().any()]:
            raise UserError(
                f"Grouping {self.name!r} needs {', '.join(absent)} for every row, and this data lacks it. "
                "Choose another grouping."
            )
        if self.cell_groups:
            return np.array(self.cell_groups)[cell_of(rows)]
        if not self.columns:
            return np.zeros(len(rows), dtype=np.int64)
        return rows.groupby(list(self.columns), observed=True).ngroup().to_numpy(dtype=np.int64, copy=True)

    def _with_other_label(self, rows: pd.DataFrame) -> np.ndarray:
        """`clean_groups` if each row had the other label, numbered as now. A group with no rows is -1."""
        other = rows.assign(y=1 - rows["y"])
        if not (self.function or self.columns):
            return self.clean_groups(other)
        name = self.function or (lambda each: pd.MultiIndex.from_frame(each[list(self.columns)]))
        numbers = dict(zip(name(rows.copy(deep=False)), self.clean_groups(rows), strict=True))
        return np.array([numbers.get(group, -1) for group in name(other)], dtype=np.int64)

    def assign(self, rows: pd.DataFrame, seed: int, *, flipped: bool = False) -> np.ndarray:
        """The group of each row. Noise is drawn within each value of `split`, if there is that column.

        `flipped` gives the group that it would have with the other label, or -1 if no row is in that.
        """
        groups = self.clean_groups(rows)
        count, rng = groups.max(initial=0) + 1, stream(seed, "groups", self.name)
        if flipped:
            groups = self._with_other_label(rows)
        if self.pieces > 1:
            groups = np.where(groups < 0, -1, groups + count * rng.integers(self.pieces, size=len(rows)))
        if self.noise:
            splits = np.asarray(rows.get("split", np.zeros(len(rows))))
            for split in np.unique(splits):
                members = np.flatnonzero(splits == split)
                picked = rng.choice(members, int(self.noise * len(members) + 1e-9), replace=False)
                redrawn = rng.choice(groups[members], len(picked))
                groups[picked] = 1 - groups[picked] if self.mistake == "flip" else redrawn
        return groups

    def membership(self, distribution: np.ndarray) -> np.ndarray:
        """P(group | cell) as a cells × groups matrix, when the cells follow `distribution`.

        >>> grouping("noisy_A_0.25").membership(np.full(8, 1 / 8))[:2].tolist()
        [[0.75, 0.25], [0.25, 0.75]]
        """
        groups = self.clean_groups(CELLS)
        clean = np.tile(np.eye(groups.max() + 1)[groups], self.pieces) / self.pieces
        mistaken = clean[:, ::-1] if self.mistake == "flip" else distribution @ clean
        return (1 - self.noise) * clean + self.noise * mistaken


@dataclass(frozen=True)
class PartlyKnown(Grouping):
    """A is known for only `known` rows of each split. The rest are taken to follow the shortcut, A = Y.

    A larger number keeps the rows of a smaller one.
    """

    known: int = 0

    def assign(self, rows: pd.DataFrame, seed: int, *, flipped: bool = False) -> np.ndarray:
        self.clean_groups(rows)  # refuses rows that lack A
        splits, is_known = np.asarray(rows.get("split", np.zeros(len(rows)))), np.zeros(len(rows), dtype=bool)
        for split in np.unique(splits):
            members = stream(seed, "known", str(split)).permutation(np.flatnonzero(splits == split))
            is_known[members[: self.known]] = True
        return super().assign(rows.assign(A=rows["A"].where(is_known, rows["y"])), seed, flipped=flipped)

    def membership(self, distribution: np.ndarray) -> np.ndarray:
        raise UserError(
            f"{self.name} depends on the number of rows, so the cells cannot describe it. Use AY."
        )


GroupingLike = str | Grouping | Callable[[pd.DataFrame], Any]

NOISE_LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5)
NOISY_AY = tuple(f"noisy_AY_{level}" for level in NOISE_LEVELS)
NOISY_A = tuple(f"noisy_A_{level}" for level in NOISE_LEVELS)
#: The paper's 15 groupings for gDRO and resampling, in the order of its Table 3.
REWEIGHTING = ("A", "Y", "S", "AY", "SY", "YSA", "SC/no-SC", "AY_8", "SY_8", "Random", *NOISY_AY)
#: Its 12 for DomainInd, and the 8 of them with two groups, on which it runs CFair.
MODEL_BASED = ("A", "S", "SC/no-SC", "A_4", "S_4", "AS", "Random", *NOISY_A)
TWO_GROUPS = ("A", "S", "SC/no-SC", *NOISY_A)

_NAMED = (
    Grouping("none"),
    Grouping("A", ("A",)),
    Grouping("Y", ("y",)),
    Grouping("S", ("S",)),
    Grouping("AY", ("A", "y")),
    Grouping("SY", ("S", "y")),
    Grouping("AS", ("A", "S")),
    Grouping("YSA", ("y", "S", "A")),
    Grouping("SC/no-SC", cell_groups=(0, 1, 0, 1, 1, 0, 1, 0)),
    Grouping("AY_8", ("A", "y"), pieces=2),
    Grouping("SY_8", ("S", "y"), pieces=2),
    Grouping("A_4", ("A",), pieces=2),
    Grouping("S_4", ("S",), pieces=2),
    Grouping("Random", pieces=4),
    Grouping("AY_granular", ("A_granular", "y")),
    Grouping("SY_granular", ("S_granular", "y")),
)
_BY_NAME = {rule.name.casefold(): rule for rule in _NAMED}


def partition_name(cell_groups: Sequence[int]) -> str:
    """The name of the grouping that puts cell i in group `cell_groups[i]`, however these are numbered.

    >>> partition_name([5, 2, 5, 2, 2, 5, 2, 5])
    'cells_01011010'
    """
    order = list(dict.fromkeys(cell_groups))
    return "cells_" + "".join(str(order.index(group)) for group in cell_groups)


def grouping(given: GroupingLike) -> Grouping:
    """Look a grouping up by name, in any letter case. Noisy ones take any level from 0 to 1.

    `AY_known_100` is AY where A is known for 100 rows of each split, and is taken to equal Y on the rest.
    One's own is a `Grouping`, or a function from the table of rows to each row's group, or `module:name`.

    >>> def conflicting(rows):
    ...     return rows["A"] != rows["y"]
    >>> grouping(conflicting).clean_groups(CELLS).tolist()
    [0, 1, 0, 1, 1, 0, 1, 0]
    """
    if isinstance(found := resolved(given), str):
        if not (named := _named(found)):
            raise unknown("grouping", found, [*(rule.name for rule in _NAMED), *NOISY_AY, *NOISY_A])
        return named
    if not isinstance(found, Grouping):
        if not (callable(found) and getattr(found, "__name__", "").isidentifier()):
            raise UserError(f"{given!r:.80} is not a grouping. Give a function that is defined by `def`.")
        found = Grouping(found.__name__, function=found)
    if _named(found.name) not in (None, found):
        raise UserError(f"The book has a grouping called {found.name!r}. Give yours another name.")
    return found


def is_named(rule: Grouping) -> bool:
    """Whether its name alone says what a grouping is."""
    return _named(rule.name) == rule


def _named(name: str) -> Grouping | None:
    if name.casefold() in _BY_NAME:
        return _BY_NAME[name.casefold()]
    if noisy := re.fullmatch(r"noisy_(AY|A)_(0|1|[01]?\.\d+)", name, re.IGNORECASE):
        base, level = grouping(noisy[1]), float(noisy[2])
        if level > 1:
            raise UserError(f"The noise in {name!r} is a share of the rows. Give a number from 0 to 1.")
        mistake: Literal["redraw", "flip"] = "flip" if base.name == "A" else "redraw"
        return Grouping(f"noisy_{base.name}_{level:g}", base.columns, noise=level, mistake=mistake)
    if known := re.fullmatch(r"AY_known_(\d{1,9})", name, re.IGNORECASE):
        return PartlyKnown(f"AY_known_{int(known[1])}", ("A", "y"), known=int(known[1]))
    if cells := re.fullmatch(r"cells_(\d{8})", name):
        canonical = partition_name([int(digit) for digit in cells[1]])
        return Grouping(canonical, cell_groups=tuple(int(digit) for digit in canonical[-8:]))
    return None
