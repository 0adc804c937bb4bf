"""What a trial leaves behind: one model, chosen without the test rows, and every model's test scores."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from companion.advice.coding.columns import MAX_UNBINNED
from companion.advice.coding.spellings import MISSING_LEVEL
from companion.advice.coding.table import names
from companion.advice.predict.folder import as_scores, write_model
from companion.advice.predict.predicting import keyed
from companion.advice.trial.findings import ERM, on_test_rows, title
from companion.advice.trial.planning import Trial, cell_weights
from companion.console import notice
from companion.datasets.images import grey_bits
from companion.errors import UserError
from companion.studies import scheduler
from companion.studies.spec import Run, RunSpec
from companion.writing import write_table

#: A method and a grouping.
Arm = tuple[str, str]
#: Logits that differ by more than this, as a share of their spread, differ by more than rounding.
ROUNDING = 0.05


def contenders(trial: Trial) -> list[Arm]:
    """The models that may be saved: the advice's own if it is tried, and else all that are."""
    arms = [advised] if (advised := _advised(trial)) else list(trial.arms)
    for arm in arms:
        info, recipe = trial.arms[arm][0].method_info(), trial.arms[arm][0].recipe
        if info.on_features and recipe.mode == "finetune" and recipe.hidden:
            raise UserError(f"{arm[0]} on a fine-tuned hidden layer cannot be saved. Leave out --set hidden.")
        if info.plugin and not info.plugin.score.__module__.startswith("companion.methods."):
            raise UserError(
                f"{arm[0]} has a `score` of its own, and a saved model holds no code. Leave out that "
                "method, or keep its scores with --scores in place of --save."
            )
    return arms


def _advised(trial: Trial) -> Arm | None:
    advice = trial.advice
    arm = ("optimal", advice.chosen.name(advice.coded)) if advice.chosen else ERM
    return arm if arm in trial.arms and advice.repairable else None


def save_model(trial: Trial, runs: dict[str, Run], folder: Path, **where: Any) -> tuple[Run, dict[str, Any]]:
    """Train the chosen run again, as stores keep no weights, and save it. Returns it and its description."""
    arms = contenders(trial)
    finished = {arm: [runs[s.key] for s in trial.arms[arm] if not runs[s.key].error] for arm in arms}
    if not (finished := {arm: found for arm, found in finished.items() if found}):
        raise UserError(f"No model was saved, as {title(*arms[0])} failed. Change the settings.")
    arm = max(finished, key=lambda arm: _validated(trial, finished[arm]) if len(arms) > 1 else 0)
    stored = finished[arm][0]  # each seed validates on other rows, so the best would be the luckiest
    notice(f"Training {title(*arm)} once more, to save its weights.")
    run = _with_files(trial, stored.spec, **where)
    old, new = stored.scores.astype(float), run.scores.astype(float)
    if (change := abs(new - old).max()) > ROUNDING * old.std():
        notice(f"Its logits moved by up to {change:.2g} from the stored run's. The results use the new ones.")

    seen, label = trial.table.inputs, trial.table.coded.label
    kinds = {"features": "features" if seen.columns else "embeddings", "image": "images", "text": "text"}
    about = {"method": arm[0], "grouping": arm[1], "seed": run.spec.data.seed}
    about |= {"chosen_by": "advice" if _advised(trial) else "validation", "threshold": threshold_of(run)}
    write_model(
        folder,
        run.files,
        label=label.name,
        positive=label.levels[1],
        inputs=kinds[seen.modality],
        columns=seen.columns,
        grey_bits=grey_bits(pd.DataFrame({"path": seen.values})) if seen.modality == "image" else 8,
        recipe=run.spec.recipe,
        **about,
    )
    notice(f"Saved it in {folder}")
    return run, about | {"column": score_column(arm, run.spec)}


def saved_note(saved: dict[str, Any]) -> str:
    reason = "of those tried it has the best AUC on the validation rows, weighted to the target"
    reason = "that is the advice" if saved["chosen_by"] == "advice" else reason
    model = title(saved["method"], saved["grouping"])
    return f"The saved model is {model}, seed {saved['seed']}, since {reason}. No test row had a say."


def _validated(trial: Trial, runs: list[Run]) -> float:
    """The runs' mean AUC on their validation rows, under the weights of the recommended grouping."""
    from sklearn.metrics import roc_auc_score

    table, grouping = trial.table, trial.advice.candidates[0]
    groups, labels = table.rule(grouping).clean_groups(table.numbered), table.numbered["y"].to_numpy()
    # Never quite 0, so that a class is left even where no training row shares its cells.
    weights = cell_weights(table, trial.advice, grouping)[groups, labels].clip(min=1e-9)
    aucs = []
    for run in runs:
        val = (run.rows["split"] == "val").to_numpy()
        rows = run.rows["row"].to_numpy()[val]
        aucs.append(roc_auc_score(labels[rows], run.scores[val].astype(float), sample_weight=weights[rows]))
    return float(np.mean(aucs))


def _with_files(trial: Trial, spec: RunSpec, **where: Any) -> Run:
    """Train a run beside the heads that shared its stack, since other company would round otherwise."""

    def stack(each: RunSpec) -> tuple[object, ...]:
        return each.data.key, each.method, each.options, each.recipe.mode == "frozen" or each.key

    specs = [
        each.model_copy(update={"exported": each is spec})
        for each in trial.specs
        if stack(each) == stack(spec)
    ]
    pool = {name: where[name] for name in ("scheduler", "workers") if name in where}
    trained = [run for cohort in scheduler.train(specs, asked=len(trial.specs), **pool) for run in cohort]
    run = next(run for run in trained if run.spec.exported)
    if run.error:
        raise UserError(f"No model was saved, as its training failed: {run.error}. Give the command again.")
    return run


def threshold_of(run: Run) -> float:
    """The logit from which the trial flags a row: just past the validation score that set it.

    A backbone rounds otherwise in other batches. So where rows share that score, as a stock text does, the
    threshold lies halfway to the next.
    """
    val, last = run.scores[(run.rows["split"] == "val").to_numpy()], np.float16(on_test_rows(run)[1])
    is_shared = run.spec.recipe.backbone and (val == last).sum() > 2 and val.max() > last
    following = val[val > last].min() if is_shared else np.nextafter(last, np.float16(np.inf))
    return (float(last) + float(following)) / 2


def score_column(arm: Arm, spec: RunSpec) -> str:
    grouping = "" if arm[1] == "none" else f"_{arm[1].replace(' × ', '*' if '+' in arm[1] else '+')}"
    return f"{arm[0]}{grouping}_seed{spec.data.seed}"


def write_scores(trial: Trial, runs: dict[str, Run], path: Path, id: str | None, column: str | None) -> None:
    """Write the test rows with each run's scores, and say how to audit `column`, or else the first."""
    coded, test = trial.table.coded, trial.table.rows("test")
    theirs = {name: coded.rows[name].array[test] for name in names(id)}
    theirs[coded.label.name] = coded.label.codes[test]
    theirs |= {name: np.array(each.levels)[each.codes[test]] for name, each in coded.attributes.items()}
    ours = {} if coded.patients is None else {"patient": trial.table.numbered["patient"].to_numpy()[test]}
    for arm, specs in trial.arms.items():
        for run in (runs[spec.key] for spec in specs if not runs[spec.key].error):
            ours[score_column(arm, run.spec)] = as_scores(on_test_rows(run)[0], threshold_of(run))
    table = keyed(coded.rows.index.to_numpy()[test], theirs, ours)
    write_table(path, table)

    written = dict(zip(ours, table.columns[-len(ours) :], strict=True))
    words = ["--patient", written.pop("patient")] if "patient" in written else []
    for name, each in coded.attributes.items():
        words += ["--bins", f"{name}=0"] * (len(each.levels) > MAX_UNBINNED)
    words += ["--missing", "keep"] * any(MISSING_LEVEL in each.levels for each in coded.attributes.values())
    listed = ",".join('"{}"'.format(n.replace('"', '""')) if "," in n else n for n in coded.attributes)
    score = written[column or next(iter(written))]
    command = ["companion", "audit", str(path), "--label", coded.label.name, "--attributes", listed, *words]
    notice(f"To audit a model: {shlex.join([*command, '--score', score])}")
