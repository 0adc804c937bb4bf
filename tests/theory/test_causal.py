from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chi2, kstest

from companion.errors import UserError
from companion.theory.causal import (
    FALSE_ALARMS,
    UNFAIR_EDGES,
    check_bias,
    graph_model,
    is_unbiased,
    open_path,
    parse_graph,
    primer_graph,
    subgroups_graph,
)
from companion.theory.information import ZERO, information, simulate

BASE = ["A->X_A", "Z->X_Z", "Z->Y"]


def bias(model):
    return information(model, ["Y"], ["X_A"], given=["X_Z"])


@pytest.mark.parametrize("name", UNFAIR_EDGES)
def test_each_mechanism_is_biased_through_its_unfair_edge(name):
    graph = primer_graph(name)
    assert UNFAIR_EDGES[name] in open_path(graph)
    assert bias(graph_model(graph, strength=0)) <= ZERO < bias(graph_model(graph, strength=0.1))
    graph.remove_edge(*UNFAIR_EDGES[name])
    assert is_unbiased(graph) and open_path(graph) == []


def test_presentation_leaves_the_label_independent_of_the_group():
    assert information(graph_model(primer_graph("presentation")), ["A"], ["Y"]) <= ZERO


def test_selection_biases_the_first_papers_training_data():
    assert is_unbiased(subgroups_graph(selection=False), features="X_Y")
    assert not is_unbiased(subgroups_graph(selection=True), features="X_Y")


@pytest.mark.parametrize(
    ("extra", "unbiased"),
    [
        (["A->Hospital->Y"], False),
        (["Age->A", "Age->Z"], False),
        (["A->Cost", "Y->Cost"], True),
        (["A->Cost->selection", "Y->Cost"], False),
        (["A->Selection"], True),
    ],
)
def test_textbook_chains_forks_and_colliders(extra, unbiased):
    row = check_bias({"own": parse_graph(BASE + extra)}).iloc[0]
    assert (row["unbiased"], row["exact"] <= ZERO, not row["detected"]) == (unbiased,) * 3


def test_d_separation_agrees_with_exact_information_on_random_graphs():
    rng = np.random.default_rng(0)
    verdicts = []
    for _ in range(40):
        order = rng.permutation(["A", "Z", "Y", "X_A", "X_Z", "Selection"]).tolist()
        graph = nx.empty_graph(order, create_using=nx.DiGraph)
        graph.add_edges_from((pair for pair in combinations(order, 2) if rng.random() < 0.3), unfair=False)
        verdicts.append(is_unbiased(graph))
        assert verdicts[-1] == (bias(graph_model(graph)) <= ZERO) == (not open_path(graph))
    assert 10 <= sum(verdicts) <= 30


def test_the_noise_floor_is_that_of_a_g_test():
    model = graph_model(primer_graph("unbiased"))
    statistics = [2 * 5000 * bias(simulate(model, 5000, seed)) for seed in range(200)]
    assert kstest(statistics, chi2(2).cdf).pvalue > 0.01
    assert check_bias(rows=5000)["noise_floor"].iloc[0] == pytest.approx(chi2(2).isf(FALSE_ALARMS) / 10_000)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([*BASE, "A-Y"], "Cannot read the edge 'A-Y'"),
        ([*BASE, "A->"], "Cannot read"),
        ([*BASE, "A<->Y"], "Cannot read"),
        ([*BASE, "<b>->Y"], "Cannot read"),
        ([*BASE, "Y->Z"], "cycle, Z->Y->Z"),
        ([*BASE, "A->A"], "cycle, A->A"),
        (["A->XA", "Z->X_Z", "Z->Y"], "lacks X_A"),
        ([], "lacks Y and X_Z and X_A"),
        ([*BASE, *(f"cause {i}->Z" for i in range(12))], "17 variables"),
        ([*BASE, "p->Z"], "Rename"),
    ],
)
def test_a_bad_graph_is_refused_with_its_cause(edges, message):
    with pytest.raises(UserError, match=message):
        check_bias({"own": parse_graph(edges)})
