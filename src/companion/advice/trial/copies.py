"""Rows whose inputs are copies of each other. A model that trains on one has seen the others."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from companion.advice.trial.inputs import Inputs, row_codes

#: Equal feature rows are copies where they are this many times as common as chance would make them.
OVER_CHANCE = 10
#: The share of the rows that copies may join into one set. No split could keep a larger one whole.
LARGEST_SET = 0.1
#: An input that no more patients share than this is never taken for a stock one.
FEW_PATIENTS = 3


def joined_patients(inputs: Inputs, patients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the sets of rows that patients and copies link, by any chain, in order of appearance.

    Also gives each row's code among the equal inputs. Two kinds of equal input link nothing: coincidences,
    as among a few discrete features, and stock inputs, such as a standard phrase or a blank image.
    """
    equal = inputs.codes()
    sharers = pd.Series(patients).groupby(equal).transform("nunique").to_numpy()
    room = LARGEST_SET * len(patients)
    most = max(room, FEW_PATIENTS)
    linking = (sharers > 1) & (sharers <= most)
    if inputs.modality == "features" and linking.any():
        uncommon = sharers <= most
        linking[uncommon] &= _beyond_chance(inputs.values[uncommon], equal[uncommon])
    room += FEW_PATIENTS * np.bincount(patients).max()
    while True:
        sets = _linked(patients, equal, linking & (sharers <= most))
        if most == FEW_PATIENTS or np.bincount(sets).max() <= room:
            return sets, equal
        most = max(most // 2, FEW_PATIENTS)


def _linked(patients: np.ndarray, equal: np.ndarray, linking: np.ndarray) -> np.ndarray:
    count = len(patients)
    ends = patients[linking], count + equal[linking]
    graph = coo_array((np.ones(linking.sum()), ends), shape=(2 * count, 2 * count))
    return pd.factorize(connected_components(graph, directed=False)[1][patients])[0]


def _beyond_chance(features: np.ndarray, equal: np.ndarray) -> np.ndarray:
    """Mark the rows that chance would hardly repeat, for as long as it explains few of their repeats.

    Chance here pairs the first half of a row with the second half of any other. That keeps most of what
    ties neighbouring columns together, such as a one-hot code. The halves are equally varied.
    """
    variety = np.cumsum([-np.log(np.mean(_others(pd.factorize(x)[0]) + 1) / len(x)) for x in features.T])
    cut = 1 + int(abs(variety - variety[-1] / 2).argmin())
    first, second = (_others(row_codes(half)) for half in (features[:, :cut], features[:, cut:]))
    expected = first * second / max(len(equal) - 1, 1)
    levels, level = np.unique(expected, return_inverse=True)
    beyond = np.bincount(level, _others(equal)).cumsum() > OVER_CHANCE * np.bincount(level, expected).cumsum()
    return expected <= levels[beyond].max(initial=-1)


def _others(codes: np.ndarray) -> np.ndarray:
    """How many other rows have each row's code."""
    return np.bincount(codes)[codes] - 1
