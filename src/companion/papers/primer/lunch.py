"""No fair lunch: two worlds that give the same data, and in which different classifiers are the fair one."""

from dataclasses import dataclass
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd

from companion.theory.causal import primer_graph
from companion.theory.information import binary_model

OBSERVED = ["A", "X_A", "X_Z", "Y"]
#: How often the image shows the sign of disease, X_Z = 1, in the sick and in the healthy.
SIGN_IF_SICK, SIGN_IF_HEALTHY = 0.9, 0.1
#: A classifier's name lists its answers for (X_Z, X_A) = (0, 0), (0, 1), (1, 0) and (1, 1).
BLIND, AWARE = "0011", "0010"


@dataclass(frozen=True)
class World:
    """A causal graph, its model, and the `fair` model that is left when the unfair edges are cut."""

    graph: nx.DiGraph
    model: pd.DataFrame
    fair: pd.DataFrame


def worlds(missed: float = 0.6) -> dict[str, World]:
    """Two reasons why Group 1 has fewer diagnoses, by the share `missed`, than Group 0.

    In `underdiagnosed` the groups are equally sick, and doctors miss that share of Group 1's cases. In
    `healthier` every label is right: Group 1 has less disease, and a harmless condition that looks like it.
    """

    def diagnosed(miss: float) -> pd.DataFrame:
        return binary_model(
            A=0.5,
            X_A=lambda v: v.A,
            Z=0.5,
            X_Z=lambda v: np.where(v.Z, SIGN_IF_SICK, SIGN_IF_HEALTHY),
            Y=lambda v: v.Z * (1 - miss * v.A),
        )

    look_alike = (missed * SIGN_IF_SICK + SIGN_IF_HEALTHY) / (missed + 1)
    healthier = binary_model(
        A=0.5,
        X_A=lambda v: v.A,
        Z=lambda v: 0.5 * (1 - missed * v.A),
        X_Z=lambda v: np.where(v.Z, SIGN_IF_SICK, np.where(v.A, look_alike, SIGN_IF_HEALTHY)),
        Y=lambda v: v.Z,
    )
    natural = primer_graph("unbiased")
    natural.add_edges_from([("A", "Z"), ("A", "X_Z")], unfair=False)
    return {
        "underdiagnosed": World(primer_graph("annotation"), diagnosed(missed), fair=diagnosed(0)),
        "healthier": World(natural, healthier, fair=healthier),
    }


def observed(missed: float = 0.6) -> pd.DataFrame:
    """The probability of each row that a data set could hold, with one column for each world."""
    shares = {name: world.model.groupby(OBSERVED)["p"].sum() for name, world in worlds(missed).items()}
    return pd.DataFrame(shares).fillna(0).reset_index()


def predict(classifier: str, model: pd.DataFrame) -> np.ndarray:
    """A classifier's answer in each state of a model."""
    return np.array([int(answer) for answer in classifier])[2 * model["X_Z"] + model["X_A"]]


def classifiers(missed: float = 0.6) -> pd.DataFrame:
    """All 16 classifiers of the image, with the accuracy of each in each world's fair model.

    `regret` is how far it falls short of a world's best, in the world where it falls further. There is a
    fair lunch only if some classifier has none.

    >>> print(f"{classifiers()['regret'].min():.2f}")
    0.07
    """
    names = ["".join(answers) for answers in product("01", repeat=4)]
    accuracy = pd.DataFrame(
        {
            world_name: [world.fair["p"] @ (predict(name, world.fair) == world.fair["Y"]) for name in names]
            for world_name, world in worlds(missed).items()
        },
        index=pd.Index(names, name="classifier"),
    )
    return accuracy.assign(regret=(accuracy.max() - accuracy).max(axis=1).round(12)).reset_index()
