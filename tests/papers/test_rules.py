"""Each rule shape, on intervals whose verdict is plain, and against the book's equivalence test."""

import re

import numpy as np
import pandas as pd
import pytest

from companion.analysis.inference import equivalence
from companion.analysis.intervals import summarise
from companion.papers.claims import rules
from companion.papers.claims.rules import FAILS, INCONCLUSIVE, REPLICATES


def parts(*intervals):
    table = pd.DataFrame(intervals, columns=["low", "high"])
    return table.assign(estimate=table.mean(axis=1))


@pytest.mark.parametrize(
    ("rule", "replicates", "inconclusive", "fails"),
    [
        (rules.above(0.1), (0.11, 0.3), (0.1, 0.3), (0.05, 0.09)),
        (rules.below(-0.73), (-0.99, -0.8), (-0.9, -0.5), (-0.7, 0.1)),
        (rules.between(0.1, 0.25), (0.12, 0.2), (0.2, 0.3), (0.26, 0.3)),
        (rules.between(0.1, 0.25), (0.12, 0.2), (0.0, 0.3), (0.0, 0.05)),
        (rules.positive(), (0.001, 0.02), (-0.001, 0.03), (-0.004, 0.004)),
        (rules.positive(), (0.011, 0.02), (0.001, 0.018), (0.001, 0.004)),
        (rules.negative(), (-0.02, -0.001), (-0.013, -0.001), (-0.004, -0.001)),
        (rules.negative(), (-0.2, -0.1), (-0.02, 0.001), (-0.004, 0.004)),
        (rules.negative(1), (-3, -0.1), (-1.5, 0.5), (-0.5, 0.5)),
        (rules.equivalent(), (-0.009, 0.009), (-0.05, 0.05), (0.011, 0.02)),
        (rules.at_least(15), (15, 15), (np.nan, np.nan), (14, 14)),
        (rules.none(), (0, 0), (np.nan, np.nan), (0.01, 0.01)),
    ],
)
def test_a_rule_gives_each_verdict(rule, replicates, inconclusive, fails):
    assert rule.judge(parts(replicates)) == (REPLICATES, 0)
    assert rule.judge(parts(replicates, inconclusive)) == (INCONCLUSIVE, 1)
    assert rule.judge(parts(inconclusive, fails, replicates)) == (FAILS, 1)
    assert rule.judge(parts((np.nan, np.nan)))[0] == INCONCLUSIVE


@pytest.mark.parametrize(
    "numbers", [(-0.005, -0.00996, 0.00004), (-0.00998, -0.01003, -0.0001), (-0.2, -0.3, -0.1)]
)
def test_a_figure_as_printed_gets_the_verdict_of_the_figure_itself(numbers):
    rule = rules.negative()
    printed = np.array(re.findall(r"-?[\d.]+", rule.figure(*numbers)), dtype=float)
    assert printed == pytest.approx(numbers, abs=5e-4)
    for bound in (0, -0.01):
        assert np.sign(printed - bound).tolist() == np.sign(np.array(numbers) - bound).tolist()


def test_the_part_shown_is_the_nearest_to_the_bound():
    assert rules.above(0).judge(parts((0.3, 0.4), (0.1, 0.9), (0.2, 0.3))) == (REPLICATES, 1)


@pytest.mark.parametrize(
    ("estimate", "significant", "verdict"),
    [(1, True, REPLICATES), (0.6, False, INCONCLUSIVE), (-1, True, FAILS)],
)
def test_a_test_is_judged_without_its_interval(estimate, significant, verdict):
    found = parts((np.nan, np.nan)).assign(estimate=estimate, significant=significant)
    assert rules.significant("positive").judge(found)[0] == verdict
    assert rules.significant("negative").judge(found.assign(estimate=-estimate))[0] == verdict


def test_equivalence_agrees_with_the_chapters_test():
    rng, rule = np.random.default_rng(0), rules.equivalent()
    cases = np.repeat(np.arange(60), 6)
    pairs = pd.DataFrame({"case": cases, "difference": rng.normal(cases / 2500, 0.006)})
    intervals = summarise(pairs, "difference", by=["case"], level=rule.level(0.95))
    verdicts = [rule.judge(intervals.iloc[[case]])[0] for case in range(60)]
    words = {"equivalent": REPLICATES, "different": FAILS, "undecided": INCONCLUSIVE}
    assert verdicts == equivalence(pairs, by=["case"])["outcome"].map(words).tolist()
    assert set(verdicts) == set(words.values())
