"""What theory expects each model of a trial to gain, from the training cells and the separabilities."""

import json
from collections import defaultdict
from collections.abc import Mapping
from math import prod

import numpy as np

from companion.advice.coding.counts import Candidate
from companion.advice.trial.planning import Trial
from companion.analysis.metrics import auc
from companion.studies.spec import Run, RunSpec
from companion.theory.prediction import noise, predicted_gain

#: The methods whose weights are known before they train.
FIXED_WEIGHTS = ("optimal", "resampling", "reweighting")
#: With fewer training rows a cell, on average, the offsets are mostly chance.
FEWEST_A_CELL = 10
#: No attribute counts as plainer than this, so that an empty cell has a finite offset.
PLAINEST = 0.9999


def seen_within_classes(trial: Trial, runs: Mapping[str, Run]) -> dict[str, float]:
    """Each attribute's separability among test rows of one class, where the label cannot give it away.

    It is a mean over the classes and the separated groups, by their numbers of pairs to rank.
    """
    labels = trial.table.numbered["y"].to_numpy()[trial.table.rows("test")]
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for (name, _), spec in trial.separators.items():
        if not (run := runs[spec.key]).error:
            test = (run.rows["split"] == "test").to_numpy()
            members, scores = run.rows["y"].to_numpy(int)[test], run.scores[test].astype(float)
            for here in (labels == 0, labels == 1):
                if pairs := members[here].sum() * (1 - members[here]).sum():
                    totals[name] += pairs * auc(members[here], scores[None, here])[0], pairs
    return {name: float(ranked / pairs) for name, (ranked, pairs) in totals.items()}


def expected_gain(trial: Trial, spec: RunSpec, erm_auc: float, separabilities: Mapping[str, float]) -> float:
    """The gain in AUC on the target that is expected of one run, or NaN if nothing can be said.

    The cells are those of the label, the run's attributes and the advised ones. It is for heads alone: a
    network that trains end to end can pay far more for uneven weights.
    """
    table, advice, rule = trial.table, trial.advice, spec.rule("grouping")
    advised = advice.chosen.attributes if advice.chosen else ()
    cells = Candidate(
        tuple(
            name for name in table.coded.attributes if name in advised or table.column(name) in rule.columns
        )
    )
    shape, seen = cells.shape(advice.coded), [separabilities.get(name, np.nan) for name in cells.attributes]
    too_fine = prod(shape) * FEWEST_A_CELL > len(advice.coded)
    if spec.method not in FIXED_WEIGHTS or spec.recipe.mode != "frozen" or too_fine or np.isnan(seen).any():
        return np.nan

    training = table.rows("train")
    groups = rule.clean_groups(table.numbered)[training]
    if spec.method == "optimal":
        weights = np.array(json.loads(str(spec.options["weights"])))[groups, table.numbered["y"][training]]
    else:
        weights = 1 / np.bincount(groups)[groups]
    counts, target, _ = advice.tables(cells)
    shares = np.stack(
        [each.ravel() / each.sum() for each in (counts, cells.table(advice.coded, None, weights))]
    )
    before, after = noise(shares, shares[0], target.ravel(), np.minimum(seen, PLAINEST).tolist(), shape[1:])
    return float(predicted_gain(np.asarray(erm_auc), before, after))
