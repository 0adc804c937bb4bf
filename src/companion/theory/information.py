"""Small discrete models, and mutual information on them.

A model is a table with one column a variable, one row a state, and the state's probability in `p`.
"""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import numpy.typing as npt
import pandas as pd
from scipy.special import rel_entr

from companion.streams import stream

#: Exact information below this many nats is rounding error.
ZERO = 1e-13

Equation = float | Callable[[pd.DataFrame], npt.ArrayLike]


def binary_model(**equations: Equation) -> pd.DataFrame:
    """The model in which each variable is 1 with the probability that its equation gives from its causes.

    >>> binary_model(Z=0.5, Y=lambda v: 0.8 * v.Z)
       Z  Y    p
    0  0  0  0.5
    1  1  0  0.1
    2  1  1  0.4
    """
    states = pd.DataFrame(product((0, 1), repeat=len(equations)), columns=list(equations))
    p = np.ones(len(states))
    for name, equation in equations.items():
        chance = np.asarray(equation(states) if callable(equation) else equation)
        p *= np.where(states[name], chance, 1 - chance)
    return states.assign(p=p)[p > 0].reset_index(drop=True)


def simulate(model: pd.DataFrame, rows: int, seed: int = 0) -> pd.DataFrame:
    """Draw `rows` independent rows, and return each state's share of them in `p`."""
    return model.assign(p=stream(seed, "simulate").multinomial(rows, model["p"] / model["p"].sum()) / rows)


def mutual_information(joint: np.ndarray) -> np.ndarray:
    """The information in nats between the last two axes of a joint probability table, or of a stack."""
    independent = joint.sum(axis=-1, keepdims=True) * joint.sum(axis=-2, keepdims=True)
    return np.maximum(rel_entr(joint, independent).sum(axis=(-2, -1)), 0)


def information(
    model: pd.DataFrame, first: Sequence[str], second: Sequence[str], *, given: Sequence[str] = ()
) -> float:
    """I(first; second | given) in nats, each a list of variables. It is 0 just when they are independent.

    >>> round(information(binary_model(Z=0.5, Y=lambda v: v.Z), ["Y"], ["Z"]), 3)
    0.693
    """

    def codes(variables: Sequence[str]) -> np.ndarray:
        return np.unique(model[list(variables)].to_numpy(), axis=0, return_inverse=True)[1].ravel()

    index = tuple(codes(variables) for variables in (given, first, second))
    joint = np.zeros([code.max() + 1 for code in index])
    np.add.at(joint, index, model["p"].to_numpy())
    return float(sum(table.sum() * mutual_information(table / table.sum()) for table in joint if table.any()))
