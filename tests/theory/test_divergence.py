import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import entropy

from companion.errors import UserError
from companion.theory.cells import WEAKER_RATES, biased, unbiased
from companion.theory.divergence import (
    DIRECTIONS,
    best_weights,
    divergence,
    effective_share,
    kl,
    partition_weights,
    reweight,
    shortcut_left,
    solved_weights,
    total_variation,
)
from companion.theory.groupings import NOISY_AY, grouping

TABLE_3_RESAMPLING = [0.527, 0.527, 0.527, 0.113, 0.527, 0, 0.113, 0.113, 0.527, 0.527]
TABLE_3_RESAMPLING += [0.113, 0.114, 0.116, 0.131, 0.189]


def reached(weigh, distribution, membership, target, direction):
    weights = weigh(distribution, membership, target, direction=direction)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    return divergence(reweight(distribution, membership, weights), target, direction=direction)


def scipy_minimum(distribution, membership, target, direction):
    joint = distribution[:, None] * membership
    groups = membership.shape[1]

    def objective(weights):
        mixed = joint / joint.sum(axis=0) @ weights
        return entropy(target, mixed) if direction == "reported" else entropy(mixed, target)

    simplex = {"bounds": [(1e-12, 1)] * groups, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
    return minimize(objective, np.full(groups, 1 / groups), method="SLSQP", tol=1e-12, **simplex).fun


def program(*arguments):
    command = [sys.executable, "-m", "companion", "kl", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def test_table_3():
    table = kl()
    assert table["resampling"].round(3).tolist() == TABLE_3_RESAMPLING
    assert table["gdro"].round(3).tolist() == TABLE_3_RESAMPLING[:10] + [0.113] * 5


def test_the_written_direction_gives_other_numbers():
    table = kl(direction="written", groupings=["none", "S", "AY", "noisy_AY_0.5"]).round(4)
    assert table["resampling"].tolist() == [0.3437, 0.3437, 0.0982, 0.1348]
    assert table["gdro"].tolist() == [0.3437, 0.3323, 0.0937, 0.0937]


def test_the_weaker_correlation():
    table = kl(aligned=WEAKER_RATES, groupings=["none", *NOISY_AY])
    assert table["resampling"].round(4).tolist() == [0.2119, 0.0318, 0.0322, 0.0333, 0.0413, 0.0711]


def test_weights_undo_noise_up_to_four_sevenths_and_no_further():
    clean, below, above = kl(groupings=["AY", "noisy_AY_0.57", "noisy_AY_0.7"])["gdro"]
    assert below == pytest.approx(clean, abs=1e-12)
    assert above > clean + 0.01


def test_hand_calculated_distance_and_sample_size():
    training = biased()
    membership = grouping("SC/no-SC").membership(training)
    assert total_variation(training, unbiased()) == pytest.approx(0.375)
    assert effective_share(training, membership) == pytest.approx(4 * 0.875 * 0.125)
    assert effective_share(training, membership, np.array([0.875, 0.125])) == pytest.approx(1)


def test_the_shortcut_left_by_hand():
    """The odds of Y = A are 19 and 4. AY divides both by 7."""
    left = kl(groupings=["none", "S", "AY", "YSA"])["shortcut_left"]
    unweighted, balanced = (np.hypot(np.log(19 / by), np.log(4 / by)) / np.sqrt(2) for by in (1, 7))
    assert left.tolist() == pytest.approx([unweighted, unweighted, balanced, 0])


def test_an_offset_that_all_rows_share_leaves_no_shortcut():
    mostly_positive = np.repeat([0.05, 0.2], 4)
    assert divergence(mostly_positive, unbiased()) > 0.2
    assert shortcut_left(mostly_positive, unbiased()) == pytest.approx(0)


def test_the_shortcut_left_weighs_offsets_by_the_target():
    """Against the target's odds of 1 and 3, the offsets are 0 and log 2, on 20% and 80% of the rows."""
    left = shortcut_left(np.array([0.15, 0.1, 0.15, 0.6]), np.array([0.1, 0.2, 0.1, 0.6]))
    assert left == pytest.approx(np.log(2) * np.sqrt(0.2 * 0.8))


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("seed", range(5))
def test_solver_agrees_with_scipy_on_soft_groupings(direction, seed):
    rng = np.random.default_rng(seed)
    cells = 4 + 2 * seed
    distribution, target = rng.dirichlet(np.full(cells, 2), size=2)
    problem = distribution, rng.dirichlet(np.full(2 + seed, 0.5), size=cells), target, direction
    assert reached(best_weights, *problem) == pytest.approx(scipy_minimum(*problem), abs=1e-6)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("seed", range(5))
def test_closed_form_agrees_with_the_solver_on_partitions(direction, seed):
    rng = np.random.default_rng(seed)
    distribution, target = rng.dirichlet(np.ones(8), size=2)
    problem = distribution, np.eye(5)[rng.integers(5, size=8)], target, direction
    assert reached(partition_weights, *problem) == pytest.approx(reached(solved_weights, *problem), abs=1e-6)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("name", ["AY_8", "Random", "noisy_AY_0.25", "noisy_AY_1", "noisy_A_0.5"])
def test_shortcut_agrees_with_the_solver(direction, name):
    problem = biased(), grouping(name).membership(biased()), unbiased(), direction
    assert reached(best_weights, *problem) == pytest.approx(reached(solved_weights, *problem), abs=1e-6)


def test_no_weights_fill_an_empty_cell():
    assert np.isinf(kl(aligned=(1, 0.8))[["resampling", "gdro", "shortcut_left"]]).all(axis=None)


def test_empty_groups_get_no_weight():
    row = kl(aligned=(1, 1), direction="written", groupings=["YSA"]).iloc[0]
    assert [row["resampling"], row["gdro"]] == pytest.approx([np.log(2)] * 2)
    training = biased((1, 1))
    assert effective_share(training, np.eye(8)) == pytest.approx(1)


@pytest.mark.parametrize("weigh", [best_weights, solved_weights])
def test_a_cell_that_the_target_lacks(weigh):
    distribution, target = np.array([0.5, 0.25, 0.25]), np.array([0, 0.5, 0.5])
    apart, together = np.eye(2)[[0, 0, 1]], np.ones((3, 1))
    assert reached(weigh, distribution, apart, target, "written") == pytest.approx(np.log(2), abs=1e-6)
    assert reached(weigh, distribution, together, target, "written") == np.inf
    assert reached(weigh, distribution, together, target, "reported") == pytest.approx(np.log(2), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"aligned": (95, 80)}, "from 0 to 1"),
        ({"aligned": (float("nan"), 0.5)}, "from 0 to 1"),
        ({"direction": "writen"}, "Did you mean 'written'"),
        ({"groupings": ["AYY"]}, "Did you mean 'AY'"),
    ],
)
def test_mistakes_name_their_fix(options, message):
    with pytest.raises(UserError, match=message):
        kl(**options)


def test_table_3_needs_no_solver():
    code = "import sys, companion; companion.kl(); companion.kl(direction='written'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").split()
    assert "pandas" in modules and "cvxpy" not in modules


def test_the_command_prints_what_the_function_returns():
    rows = json.loads(program("--format", "json").stdout)
    pd.testing.assert_frame_equal(pd.DataFrame(rows), kl())
    printed = program("--aligned", "0.85", "0.7", "--direction", "written", "--format", "csv").stdout
    expected = kl(aligned=WEAKER_RATES, direction="written")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected)


def test_the_command_refuses_an_impossible_rate_in_one_line():
    result = program("--aligned", "1.2", "0.8")
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert "from 0 to 1" in result.stderr
