"""Each method against a step worked by hand. A head of weight w and no bias gives the logit w·x."""

from itertools import permutations
from math import exp, log, sqrt

import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge

from companion.methods import METHODS
from companion.methods.erm import Batch, Problem

X = [2.0, -1.0, 0.5, 1.0]
Y = [1, 0, 0, 1]


def bce(logit, label):
    return log(1 + exp(-logit if label else logit))


def sigmoid(logit):
    return 1 / (1 + exp(-logit))


LOSSES = [bce(x, y) for x, y in zip(X, Y, strict=True)]


def made(name, groups, labels=Y, head=(1.0,), erm_logits=None, **options):
    problem = Problem(np.array(labels), np.array([groups]), width=1, seed=0, erm_logits=erm_logits)
    model = METHODS[name].load()(problem, **METHODS[name].options | options)
    with torch.no_grad():
        model.head.weight[0, :, 0] = torch.tensor(head)
        model.head.bias.zero_()
    return model


def batch(groups, x=X, y=Y):
    features = torch.tensor(x).view(1, -1, 1).requires_grad_()
    return Batch(features, torch.tensor([y]).float(), torch.tensor([groups]))


def test_erm_loss_and_gradient():
    model = made("erm", [0] * 4)
    loss = model.loss(batch([0] * 4))
    loss.backward()
    assert loss.item() == pytest.approx(sum(LOSSES) / 4)
    slope = sum((sigmoid(x) - y) * x for x, y in zip(X, Y, strict=True)) / 4
    assert model.head.weight.grad.item() == pytest.approx(slope)


def test_erm_sees_each_row_once_in_a_new_order_each_epoch():
    model = made("erm", [0] * 100, labels=[0, 1] * 50)
    assert sorted(model.order(0)[0]) == list(range(100))
    assert model.order(0).tolist() != model.order(1).tolist()


def test_resampling_draws_each_group_equally_often():
    assert made("resampling", [0, 0, 0, 1]).sampling_weights().tolist() == [[1 / 3, 1 / 3, 1 / 3, 1]]
    groups = np.repeat([0, 1, 2], [9000, 900, 100])
    drawn = groups[made("resampling", groups, labels=groups % 2).order(0)[0]]
    assert len(drawn) == 10_000
    assert np.bincount(drawn) / 10_000 == pytest.approx([1 / 3] * 3, abs=0.015)


def test_reweighting_is_the_mean_of_group_means():
    loss = made("reweighting", [0, 0, 0, 1]).loss(batch([0, 0, 0, 1]))
    assert loss.item() == pytest.approx((sum(LOSSES[:3]) / 3 + LOSSES[3]) / 2)


def test_gdro_updates_its_weights_then_normalises_once():
    groups = [0, 0, 0, 1]
    model = made("gdro", groups, step_size=0.5)
    first, second = sum(LOSSES[:3]) / 3, LOSSES[3]
    raised = np.array([exp(0.5 * (first + 1 / sqrt(3))), exp(0.5 * (second + 1))])
    q = raised / raised.sum()
    loss = model.loss(batch(groups))
    assert loss.item() == pytest.approx(q[0] * first + q[1] * second)

    loss.backward()  # no gradient flows through q
    slopes = [(sigmoid(x) - y) * x for x, y in zip(X, Y, strict=True)]
    assert model.head.weight.grad.item() == pytest.approx(q[0] * sum(slopes[:3]) / 3 + q[1] * slopes[3])

    model.loss(batch(groups))  # and q is kept from step to step
    assert model.weights[0].tolist() == pytest.approx(raised**2 / (raised**2).sum())


def test_jtt_reports_the_share_of_its_errors_that_conflict():
    logits, conflicting = np.array([-1, 1, 1, 1]), np.array([True, False, False, True])
    problem = Problem(
        np.array(Y), np.zeros((1, 4), int), 1, 0, erm_logits=lambda _: logits, conflicting=conflicting
    )
    learned = METHODS["jtt"].load()(problem, first_epochs=1, upweight=2).learned(0)
    assert learned == {"first_stage_error": 0.75, "conflicting_errors": 0.3333}


def test_gdro_with_one_group_is_erm():
    assert made("gdro", [0] * 4).loss(batch([0] * 4)).item() == pytest.approx(sum(LOSSES) / 4)


def test_gdro_with_no_step_on_equal_counts_is_resampling():
    groups = [0, 1, 0, 1]
    gdro, resampling = made("gdro", groups, step_size=0.0, sampler="balanced"), made("resampling", groups)
    assert gdro.loss(batch(groups)).item() == pytest.approx(resampling.loss(batch(groups)).item())
    assert gdro.order(3).tolist() == resampling.order(3).tolist()
    assert made("gdro", groups).sampling_weights() is None


def test_gdro_counts_a_group_absent_from_the_batch_as_no_loss():
    model = made("gdro", [0, 0, 1, 2], step_size=0.0)
    assert model.loss(batch([0, 0, 1, 1])).item() == pytest.approx(sum(LOSSES) / 2 / 3)


def test_gdro_gives_no_weight_to_a_group_without_training_rows():
    model = made("gdro", [0, 1, 3, 3])
    assert model.loss(batch([0, 1, 3, 3])).isfinite()
    assert model.weights[0, 2] == 0


def test_domainind_trains_each_rows_own_head():
    groups = [0, 1, 1, 0]
    loss = made("domainind", groups, head=(1.0, -3.0)).loss(batch(groups))
    assert loss.item() == pytest.approx((bce(2, 1) + bce(3, 0) + bce(-1.5, 0) + bce(1, 1)) / 4)


@pytest.mark.parametrize(("inference", "weight"), [("sum", -2), ("largest", -3)])
def test_domainind_predicts_without_the_group(inference, weight):
    model = made("domainind", [0, 1, 1, 0], head=(1.0, -3.0), inference=inference)
    assert model.score(batch([0] * 4).features)[0].tolist() == pytest.approx([weight * x for x in X])


def guess_group_one_from_x(adversary):
    """Make each class's logits (0, relu(x))."""
    with torch.no_grad():
        for parameter in adversary.parameters():
            parameter.zero_()
        adversary.hidden.weight[:, 0, 0] = adversary.output.weight[:, 1, 0] = 1


def test_cfair_balances_each_class_by_group_and_reverses_the_gradient():
    x, y, groups = [1.0, 2.0, 3.0, 0.5, 1.5], [0, 0, 0, 1, 1], [0, 0, 1, 0, 1]
    model = made("cfair", groups, labels=y, mu=0.4)
    guess_group_one_from_x(model.adversaries)
    rows = batch(groups, x, y)
    loss = model.loss(rows)
    class_0 = ((bce(1, 0) + bce(2, 0)) / 2 + bce(3, 1)) / 2
    class_1 = (bce(0.5, 0) + bce(1.5, 1)) / 2
    task = sum(map(bce, x, y)) / 5
    assert loss.item() == pytest.approx(task + 0.4 * (class_0 + class_1) / 2)

    loss.backward()
    assert rows.features.grad[0, 0].item() == pytest.approx(sigmoid(1) / 5 - 0.4 / 2 * sigmoid(1) / 4)
    assert model.adversaries.output.bias.grad[1, 1].item() == pytest.approx(
        0.4 / 2 * (sigmoid(0.5) + sigmoid(1.5) - 1) / 2
    )


def test_cfair_uses_all_four_groups():
    groups, y = [0, 1, 2, 3] * 2, [0] * 4 + [1] * 4
    guesses = made("cfair", groups, labels=y).adversaries.guesses(torch.zeros(2, 1, 1)).exp()
    assert guesses.shape == (2, 4, 1)
    assert guesses.min() > 0.05


def test_cfair_is_finite_on_a_one_class_batch_and_with_one_class_groups():
    model = made("cfair", Y)
    rows = batch([1, 1], [2.0, 1.0], [1, 1])
    model.loss(rows).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_adversarial_pays_for_what_kernel_ridge_regression_explains_beyond_chance():
    x, y, groups = np.array([1.0, 3.0, 2.0, 3.5]), [0, 1, 1, 0], np.array([0, 1, 0, 1])
    scaled = ((x - x.mean()) / sqrt(x.var() + 0.1))[:, None]
    ridge = KernelRidge(alpha=1, kernel="rbf", gamma=1 / (2 * scaled.var() + 1))

    def explained(order):
        target = groups[list(order)] - 0.5
        return ridge.fit(scaled, target).predict(scaled) @ target / (target @ target)

    beyond_chance = explained(range(4)) - np.mean([explained(order) for order in permutations(range(4))])
    loss = made("adversarial", groups, labels=y, penalty=2.0).loss(batch(groups.tolist(), x.tolist(), y))
    assert beyond_chance > 0.1
    assert loss.item() == pytest.approx(sum(map(bce, x, y)) / 4 + 2 * beyond_chance**2, rel=1e-5)


def test_jtt_upweights_exactly_the_first_stages_errors():
    asked = []

    def first_stage(epochs):
        asked.append(epochs)
        return np.array([2.0, -1.0, 0.5, -0.2, -3.0, 4.0])

    model = made("jtt", [0] * 6, [1, 0, 0, 1, 0, 1], erm_logits=first_stage, first_epochs=5, upweight=20.0)
    assert model.sampling_weights().tolist() == [[1, 1, 20, 20, 1, 1]]
    assert asked == [5]
