"""The causal graphs of both papers, and the primer's test for bias (its Definition 2.1).

Graphs are `networkx.DiGraph` objects. An edge may be marked `unfair`, and a node `latent`. If a graph has
a node named `Selection`, the data holds only the rows that it selects.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit, logit

from companion.errors import UserError, unknown
from companion.theory.information import Equation, binary_model, information, simulate

SELECTION = "Selection"
MOST_NODES = 16
#: The one unfair edge that each mechanism adds to the unbiased graph.
UNFAIR_EDGES = {"presentation": ("A", "X_Z"), "prevalence": ("A", "Z"), "annotation": ("A", "Y")}
PRIMER_GRAPHS = ("unbiased", *UNFAIR_EDGES)
#: How far a cause moves its effect's log-odds, up or down, in `graph_model`.
LOG_ODDS = 2.0
#: How often `check_bias` may take sampling noise for bias.
FALSE_ALARMS = 0.001

_SPELLINGS = {name.casefold(): name for name in ("A", "Z", "Y", "X_A", "X_Z", SELECTION)}
_PRIMER_PLACES = {"A": (0.25, 0), "Z": (0.75, 0), "X_A": (0, 1), "X_Z": (0.5, 1), "Y": (1, 1)}


def causal_graph(
    edges: Iterable[tuple[str, str]], *, unfair: Iterable[tuple[str, str]] = (), latent: Iterable[str] = ()
) -> nx.DiGraph:
    """A graph of fair `edges` and `unfair` ones, in which the `latent` variables are not recorded."""
    graph = nx.DiGraph()
    graph.add_edges_from(edges, unfair=False)
    graph.add_edges_from(unfair, unfair=True)
    nx.set_node_attributes(graph, dict.fromkeys(latent, True), "latent")
    return graph


def primer_graph(name: str) -> nx.DiGraph:
    """One of the four graphs in the primer's Figure 1, by its name in `PRIMER_GRAPHS`."""
    if name not in PRIMER_GRAPHS:
        raise unknown("mechanism", name, PRIMER_GRAPHS)
    unfair = [UNFAIR_EDGES[name]] if name in UNFAIR_EDGES else []
    graph = causal_graph([("A", "X_A"), ("Z", "X_Z"), ("Z", "Y")], unfair=unfair, latent=["Z", "X_A", "X_Z"])
    nx.set_node_attributes(graph, _PRIMER_PLACES, "place")
    return graph


def subgroups_graph(*, selection: bool) -> nx.DiGraph:
    """Figure 1 of "Subgroups Matter": the training data with `selection`, and the test data without."""
    features = {"Y": "X_Y", "A": "X_A", "S": "X_S"}
    graph = causal_graph(
        [*features.items(), *((feature, "X") for feature in features.values())],
        unfair=[(cause, SELECTION) for cause in features if selection],
        latent=features.values(),
    )
    places = {SELECTION: (0.5, 0.0), "X": (0.5, 1.0)}
    for column, (cause, feature) in enumerate(features.items()):
        places |= {cause: (column / 2, 1 / 3), feature: (column / 2, 2 / 3)}
    nx.set_node_attributes(graph, places, "place")
    return graph


def parse_graph(edges: Sequence[str]) -> nx.DiGraph:
    """A graph from edges such as `A->X_A`, or chains such as `A->Z->Y`. Names ignore letter case.

    >>> list(parse_graph(["z -> x_z", "A->Z->Y", "A->X_A"]).edges)
    [('Z', 'X_Z'), ('Z', 'Y'), ('A', 'Z'), ('A', 'X_A')]
    """
    spellings = dict(_SPELLINGS)
    pairs: list[tuple[str, str]] = []
    for edge in edges:
        names = [name.strip() for name in re.split("->|→", edge)]
        if len(names) < 2 or not all(re.fullmatch(r"\w[\w ]{0,19}", name) for name in names):
            raise UserError(
                f"Cannot read the edge {edge!r}. Write cause->effect, such as A->X_A, "
                "with names of up to 20 letters, digits, spaces and underscores."
            )
        pairs += pairwise(spellings.setdefault(name.casefold(), name) for name in names)
    graph = causal_graph(pairs, latent=["Z", "X_A", "X_Z"])
    if len(graph) > MOST_NODES:
        raise UserError(f"The graph has {len(graph)} variables. Merge some, to leave {MOST_NODES} at most.")
    if absent := [name for name in ("Y", "X_Z", "X_A") if name not in graph]:
        raise UserError(
            f"The graph lacks {' and '.join(absent)}. Add edges so that it has the label Y, "
            "the disease's features X_Z and the group's features X_A."
        )
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [cause for cause, _ in nx.find_cycle(graph)]
        raise UserError(f"The graph has a cycle, {'->'.join([*cycle, cycle[0]])}. Remove one of its edges.")
    return graph


def is_unbiased(graph: nx.DiGraph, *, features: str = "X_Z") -> bool:
    """Definition 2.1 by d-separation: is Y independent of X_A, given the class's own `features`?

    >>> [name for name in PRIMER_GRAPHS if is_unbiased(primer_graph(name))]
    ['unbiased']
    """
    return nx.is_d_separator(graph, "X_A", "Y", {features} | ({SELECTION} & set(graph)))


def open_path(graph: nx.DiGraph, *, features: str = "X_Z") -> list[tuple[str, str]]:
    """Edges that are enough to make the graph biased, with none to spare. An unbiased graph has none."""
    kept = graph.copy()
    for edge in reversed(list(graph.edges)):
        kept.remove_edge(*edge)
        if is_unbiased(kept, features=features):
            kept.add_edge(*edge)
    return [] if is_unbiased(kept, features=features) else list(kept.edges)


def graph_model(graph: nx.DiGraph, *, strength: float = 0.5, base_rate: float = 0.4) -> pd.DataFrame:
    """A binary model of the graph. Each cause moves its effect's log-odds from those of `base_rate`.

    A fair edge moves them by `LOG_ODDS`: up where the cause is 1, down where it is 0. An unfair edge moves
    them `strength` times as far, the other way, so that Group 1 has fewer signs, cases or diagnoses.
    """

    def equation(node: str) -> Equation:
        causes = {c: -strength if unfair else 1 for c, _, unfair in graph.in_edges(node, data="unfair")}
        pulls = LOG_ODDS * np.array(list(causes.values()))
        return lambda states: expit(logit(base_rate) + (2 * states[list(causes)].to_numpy() - 1) @ pulls)

    if "p" in graph:
        raise UserError("The name p is kept for the probability of each state. Rename that variable.")
    model = binary_model(**{node: equation(node) for node in graph})
    if SELECTION in graph:
        model = model[model[SELECTION] == 1]
    return model.assign(p=model["p"] / model["p"].sum())


def check_bias(
    graphs: dict[str, nx.DiGraph] | None = None, *, strength: float = 0.5, rows: int = 100_000, seed: int = 0
) -> pd.DataFrame:
    """Definition 2.1 three ways, for each named graph; by default for the primer's four.

    `unbiased` is by d-separation. `exact` is I(Y; X_A | X_Z) in `graph_model`, and `simulated` is its
    estimate from `rows` draws. It is `detected` when it exceeds the `noise_floor` of a G-test.

    >>> check_bias()[["graph", "unbiased", "detected"]]
              graph  unbiased  detected
    0      unbiased      True     False
    1  presentation     False      True
    2    prevalence     False      True
    3    annotation     False      True
    """
    # Without bias, 2 · rows · I is chi-squared on two degrees of freedom, so rows · I is exponential.
    floor = -np.log(FALSE_ALARMS) / rows
    results = []
    for name, graph in (graphs or {name: primer_graph(name) for name in PRIMER_GRAPHS}).items():
        model = graph_model(graph, strength=strength)
        exact, simulated = (
            information(table, ["Y"], ["X_A"], given=["X_Z"])
            for table in (model, simulate(model, rows, seed))
        )
        results.append((name, is_unbiased(graph), exact, simulated, floor, simulated > floor))
    return pd.DataFrame(
        results, columns=["graph", "unbiased", "exact", "simulated", "noise_floor", "detected"]
    )
