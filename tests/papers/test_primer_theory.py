"""The primer's theory, against hand calculations."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from companion.errors import UserError
from companion.papers.primer.theory import (
    AWARE,
    BLIND,
    READINGS,
    classifiers,
    counterexamples,
    erm_leak,
    has_bias,
    observed,
    pairings,
    primer_models,
    representations,
    statements,
    worlds,
)
from companion.theory.causal import graph_model, parse_graph
from companion.theory.information import ZERO, binary_model, information


@pytest.mark.parametrize("missed", [0, 0.25, 0.6, 1])
def test_both_worlds_give_the_same_data(missed):
    data = observed(missed)
    assert data["healthier"].sum() == pytest.approx(1)
    assert data["healthier"].tolist() == pytest.approx(data["underdiagnosed"].tolist(), abs=1e-15)


def test_the_worlds_differ_in_what_is_not_recorded():
    first, second = (world.model for world in worlds().values())
    assert information(first, ["A"], ["Z"]) <= ZERO < information(second, ["A"], ["Z"])
    assert (second["Y"] == second["Z"]).all() and (first["Y"] != first["Z"]).any()


def test_each_world_has_its_own_best_classifier():
    table = classifiers(0.6).set_index("classifier")[["underdiagnosed", "healthier"]]
    assert table.idxmax().tolist() == [BLIND, AWARE]
    # By hand: 90% in Group 0. In Group 1, 50% or 20% are sick, and blind is right for 0.18 + 0.48.
    assert table.loc[BLIND].tolist() == pytest.approx([0.9, (0.9 + 0.66) / 2])
    assert table.loc[AWARE].tolist() == pytest.approx([(0.9 + 0.5) / 2, (0.9 + 0.8) / 2])


@pytest.mark.parametrize(("missed", "lunch"), [(0, True), (0.44, True), (0.45, False), (1, False)])
def test_the_lunch_ends_at_four_ninths(missed, lunch):
    assert (classifiers(missed)["regret"].min() == 0) == lunch


def failures(model, reading="posterior"):
    return statements({"model": model}, reading=reading).query("not holds")["statement"].tolist()


def test_the_search_agrees_with_one_representation_at_a_time():
    models = primer_models()
    train, test = models["presentation"], models["annotation"]
    table = representations(train, test)
    assert table["representation"].nunique() == 15
    assert table.query("not reads_group")["representation"].tolist() == ["0000", "0011"]
    for row in table.itertuples():
        codes = np.array([int(digit) for digit in row.representation])
        coded_train, coded_test = (m.assign(R=codes[2 * m["X_Z"] + m["X_A"]]) for m in (train, test))
        assert row.leak == pytest.approx(information(coded_train, ["A"], ["R"]))
        assert row.lost == pytest.approx(information(coded_test, ["Y"], ["X_Z", "X_A"], given=["R"]))


@pytest.mark.parametrize("strength", [0.01, 0.5, 1])
def test_the_lemmas_describe_the_four_graphs(strength):
    table = pairings(strength)
    assert (table["effective"] == (table["train"] != "unbiased")).all()
    assert set(table.query("harmless")["test"]) == {"unbiased"}
    assert table.query("both")[["train", "test"]].to_numpy().tolist() == [["annotation", "unbiased"]]
    for reading in READINGS[:2]:
        assert statements(primer_models(strength), reading=reading)["holds"].all()


def test_a_perfect_sign_is_unbiased_and_yet_leaks():
    model = counterexamples()["perfect sign"]
    by_hand = entropy([0.4, 0.6]) - (entropy([0.2, 0.8]) + entropy([0.6, 0.4])) / 2
    assert not has_bias(model)
    assert erm_leak(model) == pytest.approx(by_hand)
    assert failures(model) == ["Lemma 4.3", "Lemma 4.6"]


def test_faithfulness_is_not_enough_outside_the_four_graphs():
    assert failures(graph_model(parse_graph(["A->X_A", "A->X_Z->Y"]))) == ["Lemma 4.3", "Lemma 4.6"]


def test_a_known_offset_can_be_undone():
    model = counterexamples()["known offset"]
    undone = representations(model, model).query("fair and harmless")
    assert has_bias(model)
    assert undone["representation"].tolist() == ["0101"]  # X_Z - X_A at (0, 0), (1, 0), (1, 1) and (2, 1)
    assert "Proposition 4.8" in failures(model, "smallest blanket")


def test_the_blanket_must_be_the_smallest():
    model = primer_models()["unbiased"]
    assert failures(model, "largest blanket") == ["Lemma 4.3", "Lemma 4.6", "Proposition 4.8"]


def test_the_proposition_holds_on_random_unfaithful_models():
    rng = np.random.default_rng(0)
    lemma_failed = 0
    for _ in range(40):
        chances = rng.choice([0, 0.2, 0.5, 0.8, 1], size=(3, 4))
        model = binary_model(
            A=0.5,
            X_A=lambda v, p=chances[0]: p[v.A],
            X_Z=lambda v, p=chances[1]: p[v.A],
            Y=lambda v, p=chances[2]: p[2 * v.A + v.X_Z],
        )
        failed = failures(model)
        assert "Proposition 4.8" not in failed
        lemma_failed += bool(failed)
    assert lemma_failed >= 5


def test_mistakes_are_refused():
    large = pd.DataFrame({"X_Z": range(10), "X_A": 0, "A": 0, "Y": 0, "p": 0.1})
    with pytest.raises(UserError, match="9 inputs at most"):
        representations(large, large)
    with pytest.raises(UserError, match="Did you mean 'posterior'"):
        erm_leak(large, "posterio")
