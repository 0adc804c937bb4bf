import pytest

from companion.papers.primer.lunch import AWARE, BLIND, classifiers, observed, worlds
from companion.theory.information import ZERO, information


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
