"""What a trial found: paired differences from ERM on the test rows, and the same in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from companion.advice.advise import wording
from companion.advice.coding.counts import combinations_seen
from companion.advice.text import EVERYONE, cell_names
from companion.advice.trial import summary
from companion.advice.trial.contrasts import METRICS, HeldOut
from companion.advice.trial.expectation import expected_gain, seen_within_classes
from companion.advice.trial.planning import FEWEST, Trial, rarer_class
from companion.advice.trial.rates import GAPS, Cells
from companion.analysis.metrics import best_threshold
from companion.analysis.words import heading
from companion.errors import UserError
from companion.studies.spec import Run

TARGET, COLLECTED = "target", "as collected"
ERM = ("erm", "none")
#: The share of findings that may be false, and the smallest difference that counts as one.
RISK, NEGLIGIBLE = 0.05, 0.005
COLUMNS = [
    *("method", "grouping", "population", "attribute", "group", "metric", "estimate", "low", "high"),
    *("difference", "difference_low", "difference_high", "finding", "n", "seeds"),
    *("reference", "cell", "clear", "predicted"),
]
#: The numbers of seeds that the summary may suggest.
MORE_SEEDS = (5, 10, 20, 50)


def on_test_rows(run: Run) -> tuple[np.ndarray, float]:
    """A run's test scores, in the table's order, and the threshold that does best on its validation rows."""
    val, scores = (run.rows["split"] == "val").to_numpy(), run.scores.astype(float)
    return scores[~val], float(best_threshold(run.rows["y"].to_numpy()[val], scores[val][None])[0])


def findings(trial: Trial, runs: dict[str, Run]) -> pd.DataFrame:
    """One row an estimate. docs/trial.md describes the columns, and the `attrs`."""
    models = {
        arm: {spec.data.seed: on_test_rows(runs[spec.key]) for spec in specs if not runs[spec.key].error}
        for arm, specs in trial.arms.items()
    }
    if not models[ERM]:
        reason = runs[trial.arms[ERM][0].key].error
        raise UserError(f"ERM failed ({reason}), so there is nothing to compare with. Change the settings.")
    rows = [
        about | row
        for about, used, held in _populations(trial)
        for row in _compared(models, held, used, foresee=about["attribute"] == EVERYONE)
    ]
    test = trial.table.numbered["patient"].to_numpy()[trial.table.rows("test")]
    for (name, group), spec in trial.separators.items():
        if not (run := runs[spec.key]).error:
            held = HeldOut(run.rows.query("split == 'test'")["y"].to_numpy(), test, np.ones(len(test)))
            about = {"population": COLLECTED, "attribute": name, "group": group, "metric": "separability"}
            found = _level(held, [held.measure(*on_test_rows(run))["auc"]])
            rows.append({"method": "erm", "grouping": "none", "n": len(test), "seeds": 1} | about | found)

    working = ["benefit", "p", "p_level", *(f"p_{count}" for count in MORE_SEEDS)]
    result = pd.DataFrame([*rows, *_rates(trial, models)], columns=COLUMNS + working)
    gaps = result[result["metric"].isin(GAPS)].groupby(["method", "grouping"])["p_level"]
    clear = (gaps.transform(lambda p: p * len(p)) <= RISK).astype("boolean")
    result = result.assign(finding=_judged(result), clear=clear, predicted=_predicted(trial, runs, result))
    untested, seeds_needed, result = max(1 - trial.raked.reach, 0.0), _seeds_needed(result), result[COLUMNS]
    leading = beside_erm(result)
    points = summary.points(leading, untested=untested, seeds_needed=seeds_needed)
    result.attrs = {
        "verdict": "gain" if (overall(result)["finding"] == "gain").any() else "no-clear-gain",
        "summary": " ".join(points),
        "points": points,
        "leader": leading[["method", "grouping"]].iloc[0].to_dict(),
        "losers": summary.losers(leading)[["attribute", "group", "metric", "difference"]].to_dict("records"),
        "untested": untested,
        "seeds_needed": seeds_needed,
        "advice": wording.advice(trial.advice),
        "assumption": wording.assumption(trial.advice),
        "failed": sum(bool(run.error) for run in runs.values()),
        "notes": _notes(trial, runs, result),
    }
    return result


def overall(result: pd.DataFrame, population: str = TARGET, metric: str = "auc") -> pd.DataFrame:
    """One row for each model tried, ERM first: its result on all the test rows."""
    whole = (result["attribute"] == EVERYONE) & (result["group"] == EVERYONE)
    return result[whole & (result["population"] == population) & (result["metric"] == metric)]


def leader(result: pd.DataFrame) -> pd.Series | None:
    """The row of `overall` that is highest in the ranking among the clear gains, or else among all tried."""
    tried = overall(result).dropna(subset="difference")
    tried = tried[tried["finding"] == "gain"] if (tried["finding"] == "gain").any() else tried
    return tried.iloc[0] if len(tried) else None


def beside_erm(result: pd.DataFrame, model: pd.Series | None = None) -> pd.DataFrame:
    """The rows of a `model`, by default the leader or else ERM, with ERM's as `erm_estimate` and so on."""
    if model is None and (model := leader(result)) is None:
        model = result.iloc[0]
    own, erm = (
        result[
            (result["method"] == name)
            & (result["grouping"] == grouping)
            & (result["metric"] != "separability")
        ]
        for name, grouping in ((model["method"], model["grouping"]), ERM)
    )
    before = erm.set_index(keys := ["population", "attribute", "group", "metric"])
    before = before[["estimate", "low", "high", "cell", "clear"]].add_prefix("erm_")
    return own.join(before, on=keys).assign(model=title(model["method"], model["grouping"]))


def title(name: str, grouping: str) -> str:
    """A model in words. A reader's method goes by the name of its class."""
    return heading(name) + ("" if grouping == "none" else f" on {grouping}")


def _populations(trial: Trial) -> Iterator[tuple[dict[str, Any], np.ndarray, HeldOut | None]]:
    """Each set of test rows to report on: what it is, its rows, and their `HeldOut` if they are enough."""
    test, attributes = trial.table.rows("test"), trial.table.coded.attributes
    labels, patients = (trial.table.numbered[name].to_numpy()[test] for name in ("y", "patient"))
    first, everyone = trial.advice.candidates[0].attributes, np.ones(len(labels), dtype=bool)
    strata = combinations_seen([np.zeros_like(labels), *(attributes[name].codes[test] for name in first)])
    sets = [(TARGET, EVERYONE, EVERYONE, everyone), (COLLECTED, EVERYONE, EVERYONE, everyone)]
    for name, column in attributes.items():
        sets += [(TARGET, name, level, column.codes[test] == at) for at, level in enumerate(column.levels)]
    for population, name, group, members in sets:
        weights = trial.raked.weights if population == TARGET else np.ones(len(labels))
        used, held = members & (weights > 0), None
        if rarer_class(labels[used], patients[used]) >= FEWEST["test"]:
            fixed = population == TARGET and trial.raked.fixes({*first, name} - {EVERYONE})
            held = HeldOut(labels[used], patients[used], weights[used], strata[used] if fixed else None)
        yield {"population": population, "attribute": name, "group": group, "n": members.sum()}, used, held


def _predicted(trial: Trial, runs: dict[str, Run], result: pd.DataFrame) -> pd.Series:
    """For the rows of `overall`, the difference in AUC that theory expects."""
    erm, *tried = overall(result).itertuples()
    seen = seen_within_classes(trial, runs)
    gains = {
        row.Index: expected_gain(trial, trial.arms[row.method, row.grouping][0], erm.estimate, seen)
        for row in tried
    }
    return pd.Series(gains, dtype=float).reindex(result.index)


def _adjusted(p: pd.Series) -> pd.Series:
    """By Benjamini and Hochberg's rule, which unlike Bonferroni's does not punish models for being alike."""
    from scipy.stats import false_discovery_control  # slow to import, and every sweep imports this module

    tested = p.dropna()
    return pd.Series(false_discovery_control(tested), tested.index).reindex(p.index)


def _level(held: HeldOut, seeds: list) -> dict[str, float]:
    estimate, low, high, _ = held.interval(seeds)
    return {"estimate": estimate, "low": low, "high": high}


def _compared(
    models: dict, held: HeldOut | None, used: np.ndarray, *, foresee: bool
) -> Iterator[dict[str, Any]]:
    """With `foresee`, the rows have the p-values that more seeds would give."""

    def measured(arm: tuple[str, str]) -> dict[int, dict]:
        """Only on the seeds that ERM finished too, so that every run has its pair."""
        paired = {seed: model for seed, model in models[arm].items() if seed in models[ERM]}
        return {seed: held.measure(s[used], cut) if held else {} for seed, (s, cut) in paired.items()}

    erm = measured(ERM)
    for arm in models:
        seeds = erm if arm == ERM else measured(arm)
        for metric in METRICS:
            row = {"method": arm[0], "grouping": arm[1], "metric": metric, "seeds": len(seeds)}
            if held and seeds:
                row |= _level(held, [found[metric] for found in seeds.values()])
            if held and seeds and arm != ERM:
                paired = [seeds[seed][metric] - erm[seed][metric] for seed in seeds]
                change = held.interval(paired)
                row |= dict(
                    zip(["difference", "difference_low", "difference_high", "p"], change, strict=True)
                )
                row |= {
                    f"p_{count}": held.interval(paired, as_if=count)[3] for count in MORE_SEEDS if foresee
                }
            yield row


def _rates(trial: Trial, models: dict) -> Iterator[dict[str, Any]]:
    """The rows of `Cells.compared`, for every attribute and model."""
    test, coded = trial.table.rows("test"), trial.table.coded
    labels, patients = (trial.table.numbered[name].to_numpy()[test] for name in ("y", "patient"))
    right = {
        arm: {seed: (scores > cut) == labels for seed, (scores, cut) in seeds.items() if seed in models[ERM]}
        for arm, seeds in models.items()
    }
    for name, column in coded.attributes.items():
        named = cell_names(coded.label.name, coded.label.levels, name, column.levels)
        cells = Cells(labels, patients, column.codes[test], column.levels, named)
        for arm, seeds in right.items():
            about = {"method": arm[0], "grouping": arm[1], "population": COLLECTED, "attribute": name}
            own, erm = (np.array([right[each][seed] for seed in seeds]) for each in (arm, ERM))
            for row in cells.compared(own, None if arm == ERM else erm) if seeds else ():
                yield about | row | {"seeds": len(seeds)}


def _judged(result: pd.DataFrame, p: str = "p") -> pd.Series:
    """The `finding` of each row, by the p-values in the column `p`."""
    families = result.groupby(["population", "metric", result["attribute"] == EVERYONE])
    clear, size = families[p].transform(_adjusted) <= RISK, result["benefit"].fillna(result["difference"])
    words = np.select([~clear, size.abs() < NEGLIGIBLE, size > 0], ["unclear", "negligible", "gain"], "loss")
    return pd.Series(words, result.index).mask(size.isna())


def _seeds_needed(result: pd.DataFrame) -> int | None:
    """The fewest seeds at which the same differences would give a gain, or show the first choice to lose."""
    tried = overall(result).dropna(subset="difference")
    if tried.empty or (tried["finding"] == "gain").any():
        return None
    for count in MORE_SEEDS:
        found = _judged(tried, f"p_{count}")
        settled = (found == "gain").any() or (tried["finding"].iloc[0], found.iloc[0]) == ("unclear", "loss")
        if settled and count > tried["seeds"].max():
            return count
    return None


def _notes(trial: Trial, runs: dict[str, Run], result: pd.DataFrame) -> list[str]:
    table, recipe, seeds = trial.table, trial.specs[0].recipe, len(trial.arms[ERM])
    label, backbone = table.coded.label, recipe.backbone.replace("\\", "/").rpartition("/")[2]
    model = f"a head with {recipe.hidden} hidden units" if recipe.hidden else "a linear head"
    model += f" on {'frozen' if recipe.mode == 'frozen' else 'fine-tuned'} {backbone}" if backbone else ""
    units = "rows, taken to be independent," if table.coded.patients is None else "patients"
    notes = [
        *table.coded.notes,
        f"Each model is {model}. It sees {table.inputs.name}, and predicts {label.name} = {label.levels[1]}.",
        f"The groupings were ranked on {table.rows('train').sum():,} training rows. All seeds share "
        f"{table.rows('test').sum():,} test rows, which no ranking, training or threshold saw.",
        trial.raked.note(),
        f"Intervals are 95%. They cover the sampling of test {units} and "
        + (f"the spread of {seeds} seeds" if seeds > 1 else "not that of seeds, as there is one")
        + ". They hold for models trained on these rows, and each stands alone. A gain or loss must also "
        f"allow for the number of comparisons, and reach {NEGLIGIBLE}.",
    ]
    if {"resampling", "reweighting"} & set(result["method"]):
        notes.append("Resampling and reweighting give groups equal shares, not their shares in the target.")
    if result["predicted"].notna().any():
        notes.append(
            "Predicted is the difference that theory expects from ERM's AUC, the training cells and how well "
            "the model sees the attributes. It is a rough guide: go by the measured one."
        )
    if small := result.query("method == 'erm' and metric == 'auc'")["estimate"].isna().sum():
        notes.append(f"Groups not measured, with under {FEWEST['test']} test patients of a class: {small}.")
    if unmeasured := [name for name in table.coded.attributes if name not in dict(trial.separators.keys())]:
        notes.append(f"Too few rows to measure the separability of: {', '.join(unmeasured)}.")
    if failed := [run for run in runs.values() if run.error]:
        notes.append(
            f"{len(failed)} of {len(runs)} runs failed, and are left out. The first: {failed[0].error}."
        )
    if overall(result, COLLECTED)["low"].iloc[0] <= 0.5:
        notes.append("ERM is not clearly better than chance. Check the inputs, or try --set hidden=64.")
    return notes
