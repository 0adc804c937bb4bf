"""The primer's theory, on models small enough to compute exactly: no fair lunch, then futility.

A model has the variables A, X_Z, X_A and Y, with A and Y binary. An input is a pair (X_Z, X_A), and a
deterministic representation is a partition of the inputs: those in one part are no longer told apart.
"""

from dataclasses import dataclass
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd

from companion.errors import UserError, unknown
from companion.theory.causal import PRIMER_GRAPHS, graph_model, primer_graph
from companion.theory.information import ZERO, binary_model, information, mutual_information
from companion.theory.partitions import set_partitions

_OBSERVED = ["A", "X_A", "X_Z", "Y"]
#: How often the image shows the sign of disease, X_Z = 1, in the sick and in the healthy.
SIGN_IF_SICK, SIGN_IF_HEALTHY = 0.9, 0.1
#: A classifier's name lists its answers for (X_Z, X_A) = (0, 0), (0, 1), (1, 0) and (1, 1).
BLIND, AWARE = "0011", "0010"

_FEATURES = ["X_Z", "X_A"]
_MOST_INPUTS = 9
#: What ERM's representation might be: p(y | x), or the smallest or the largest Markov blanket of Y.
READINGS = ("posterior", "smallest blanket", "largest blanket")
_STATEMENTS = ("Lemma 4.2", "Lemma 4.3", "Lemma 4.6", "Lemma 4.7", "Proposition 4.8")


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
    shares = {name: world.model.groupby(_OBSERVED)["p"].sum() for name, world in worlds(missed).items()}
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


def has_bias(model: pd.DataFrame) -> bool:
    """Whether the distribution breaks Definition 2.1."""
    return information(model, ["Y"], ["X_A"], given=["X_Z"]) > ZERO


def erm_leak(model: pd.DataFrame, reading: str = "posterior") -> float:
    """I(A; R) for ERM's representation R, under one of the `READINGS` of Assumption 4.1."""
    if reading not in READINGS:
        raise unknown("reading", reading, READINGS)
    if reading == "posterior":
        sums = model.assign(positive=model["p"] * model["Y"]).groupby(_FEATURES)[["positive", "p"]]
        totals = sums.transform("sum")
        return information(model.assign(R=(totals["positive"] / totals["p"]).round(10)), ["A"], ["R"])
    subsets = [[], ["X_Z"], ["X_A"], _FEATURES]
    blankets = [kept for kept in subsets if information(model, ["Y"], _FEATURES, given=kept) <= ZERO]
    return information(model, ["A"], blankets[0 if reading == "smallest blanket" else -1])


def representations(train: pd.DataFrame, test: pd.DataFrame, *, reading: str = "posterior") -> pd.DataFrame:
    """Every deterministic representation R, named by the code that it gives each input in sorted order.

    `leak` is I(A; R) in training, and R is `fair` if that is 0. `kept` is I(Y; R) at test time, and `lost`
    is what it lacks of I(Y; X). `effective` and `harmless` are Definitions 4.4 and 4.5, and `reads_group`
    says that R is no function of X_Z alone.
    """
    inputs, index = np.unique(pd.concat([train, test])[_FEATURES].to_numpy(), axis=0, return_inverse=True)
    if len(inputs) > _MOST_INPUTS:
        raise UserError(f"{len(inputs)} inputs have too many partitions. Use {_MOST_INPUTS} inputs at most.")
    codes = set_partitions(len(inputs))
    in_train, in_test = np.split(index.ravel(), [len(train)])

    def shared_with(variable: str, model: pd.DataFrame, states: np.ndarray) -> np.ndarray:
        joint = np.zeros((2, len(inputs)))
        np.add.at(joint, (model[variable].to_numpy(), states), model["p"].to_numpy())
        return mutual_information(joint @ np.eye(len(inputs))[codes])

    leak, kept = shared_with("A", train, in_train), shared_with("Y", test, in_test)
    same_features = inputs[:, None, 0] == inputs[None, :, 0]
    return pd.DataFrame(
        {
            "representation": ["".join(map(str, code)) for code in codes],
            "leak": leak,
            "kept": kept,
            "lost": kept.max() - kept,
            "fair": leak <= ZERO,
            "effective": (leak <= ZERO) & (erm_leak(train, reading) > ZERO),
            "harmless": kept.max() - kept <= ZERO,
            "reads_group": (same_features & (codes[:, :, None] != codes[:, None, :])).any(axis=(1, 2)),
        }
    )


def primer_models(strength: float = 0.5) -> dict[str, pd.DataFrame]:
    """A binary model of each graph in the primer's Figure 1."""
    return {name: graph_model(primer_graph(name), strength=strength) for name in PRIMER_GRAPHS}


def pairings(strength: float = 0.5) -> pd.DataFrame:
    """For each graph in `train` and in `test`: is some fair representation effective, harmless, or both?

    >>> pairings().query("both")[["train", "test"]].to_numpy().tolist()
    [['annotation', 'unbiased']]
    """
    models = primer_models(strength)
    rows = []
    for train, test in product(models, repeat=2):
        found = representations(models[train], models[test])
        effective, harmless = found["effective"], found["fair"] & found["harmless"]
        rows.append((train, test, effective.any(), harmless.any(), (effective & harmless).any()))
    return pd.DataFrame(rows, columns=["train", "test", "effective", "harmless", "both"])


def counterexamples() -> dict[str, pd.DataFrame]:
    """Two models whose independences differ from those of their graphs, so that lemmas fail on them.

    In `perfect sign` the groups differ in prevalence, and X_Z shows the disease without error. In
    `known offset` the group adds 1 to X_Z, and X_A shows the group without error.
    """
    perfect = binary_model(A=0.5, Z=lambda v: 0.2 + 0.4 * v.A)
    offset = binary_model(A=0.5, Z=0.4, sign=lambda v: 0.1 + 0.8 * v.Z)
    return {
        "perfect sign": perfect.assign(X_Z=perfect["Z"], X_A=perfect["A"], Y=perfect["Z"]),
        "known offset": offset.assign(X_Z=offset["sign"] + offset["A"], X_A=offset["A"], Y=offset["Z"]),
    }


def statements(models: dict[str, pd.DataFrame], *, reading: str = "posterior") -> pd.DataFrame:
    """Whether each `statement` of the primer `holds` for each `model`, used for both training and test.

    >>> bool(statements(primer_models())["holds"].all())
    True
    >>> statements(counterexamples()).query("not holds").groupby("model")["statement"].agg(list).to_dict()
    {'known offset': ['Lemma 4.2', 'Lemma 4.3', 'Lemma 4.7'], 'perfect sign': ['Lemma 4.3', 'Lemma 4.6']}
    """
    rows = []
    for name, model in models.items():
        fair = representations(model, model, reading=reading).query("fair")
        bias = has_bias(model)
        outcomes = (
            not fair["reads_group"].any(),
            (erm_leak(model, reading) > ZERO) == bias,
            bias or not fair["effective"].any(),
            not bias or not fair["harmless"].any(),
            not (fair["effective"] & fair["harmless"]).any(),
        )
        rows += [(name, statement, holds) for statement, holds in zip(_STATEMENTS, outcomes, strict=True)]
    return pd.DataFrame(rows, columns=["model", "statement", "holds"])
