"""What a trial leaves behind: the saved model, which `predict` reads, and the file of scores."""

import io
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import logit
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from companion import UserError, predict, sweep
from companion.advice.predict import folder as folders
from companion.advice.trial import saving
from companion.advice.trial.findings import COLLECTED, overall
from companion.advice.trial.planning import plan_trial
from companion.methods import METHODS
from companion.methods.erm import ERM
from companion.studies import pools, scheduler

NAMED = {"label": "ill", "attributes": ["drain", "sex"], "seeds": 1}
BRIEF = NAMED | {"features": "x*", "epochs": 4, "top": 1, "methods": "optimal"}


def scans(size=600):
    """x1 is a sign of disease, x2 shows a drain, and x3 has a code for no value."""
    rng = np.random.default_rng(0)
    ill = rng.random(size) < 0.4
    drain = np.where(rng.random(size) < 0.85, ill, ~ill)
    return pd.DataFrame(
        {
            "name": [f"scan{row:04}" for row in range(size)],
            "ill": np.where(ill, "yes", "no"),
            "drain": np.where(drain, "in", "out"),
            "sex": rng.choice(["f", "m"], size),
            "x1": 1000 + ill + rng.normal(size=size),
            "x2": drain + 0.3 * rng.normal(size=size),
            "x3": np.where(rng.random(size) < 0.02 + 0.1 * ill, -9999, rng.normal(size=size)),
        }
    )


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """A folder with scans.csv and what a sweep of it left, and that sweep's result."""
    home = tmp_path_factory.mktemp("swept")
    scans().to_csv(home / "scans.csv", index=False)
    kept = {"save": home / "model", "scores": home / "scores.csv", "store": home / "store", "id": "name"}
    return home, sweep(home / "scans.csv", **BRIEF | kept | {"seeds": 2}, workers=1)


@pytest.fixture
def model(swept, tmp_path):
    return Path(shutil.copytree(swept[0] / "model", tmp_path / "model"))


@pytest.fixture(scope="module")
def tiny_bert(tmp_path_factory):
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "kind", "rude", "she", "it", "very"]
    transformers.set_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=12,
        intermediate_size=12,
        num_hidden_layers=1,
        initializer_range=0.3,
    )
    tokenizer = transformers.BertTokenizer(vocab=dict(zip(words, range(len(words)), strict=True)))
    folder = tmp_path_factory.mktemp("bert")
    for part in (transformers.BertModel(config), tokenizer):
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def cluster():
    """The address of a cluster whose worker is a thread here, and so has the libraries loaded."""
    distributed = pytest.importorskip("distributed")
    here = {"host": "127.0.0.1", "protocol": "tcp", "processes": False, "dashboard_address": None}
    here["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, memory_limit=0, **here) as running:
        yield running.scheduler_address


@pytest.fixture(autouse=True)
def _on_one_thread_of_the_cluster(cluster, monkeypatch):
    monkeypatch.setenv("COMPANION_SCHEDULER", cluster)
    monkeypatch.setattr(pools, "cores", lambda: 1)


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(scheduler, "train", lambda *_, **__: pytest.fail("It began to train."))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def logits(scores):
    return logit(scores.to_numpy()).clip(-20, 20)


def assert_predicts_its_scores(table, home, tolerance, **options):
    """Sweep and save, then predict the test rows. Logits agree to a share of the largest."""
    result = sweep(table, save=home / "model", scores=home / "scores.parquet", **options)
    scores = pd.read_parquet(home / "scores.parquet")
    own, rows = logits(scores[result.attrs["saved"]["column"]]), scores["row"] - 1
    given = {name: options[name] for name in ("embeddings", "image_folder") if name in options}
    predicted = predict(home / "model", table.drop(columns=["ill", "drain", "sex"]), **given).iloc[rows]
    size = abs(own + result.attrs["saved"]["threshold"]).max()
    assert own.std() > 5 * tolerance * size
    np.testing.assert_allclose(logits(predicted["score"]), own, atol=tolerance * size)
    for content in contents(home / "model").values():
        assert json.dumps(str(home.parent))[1:-1].encode() not in content
    assert {path.suffix for path in contents(home / "model")} == {".json", ".safetensors"}
    return result.attrs["saved"], predicted, scores


def test_a_fresh_process_without_torch_gives_the_sweeps_own_scores(swept, tmp_path):
    home, result = swept
    scans()[["x3", "name", "x1", "x2"]].rename(columns=str.upper).to_csv(tmp_path / "new.csv", index=False)
    program = "import sys; sys.modules['torch'] = None; from companion.cli import main; main()"
    words = [sys.executable, "-c", program, "predict", home / "model", tmp_path / "new.csv", "--id", "name"]
    predicted = pd.read_csv(io.BytesIO(subprocess.run(words, capture_output=True, check=True).stdout))
    scores = pd.read_csv(home / "scores.csv")
    both = scores.merge(predicted, on=["row", "name"])
    assert len(predicted) == 600 and len(both) == len(scores) == 180
    assert result.attrs["saved"]["column"] == "optimal_ill+drain_seed0"
    np.testing.assert_allclose(both["score"], both["optimal_ill+drain_seed0"], atol=1e-3)
    assert both["flagged"].tolist() == (both["optimal_ill+drain_seed0"] >= 0.5).tolist()


def test_the_scores_give_the_sweeps_own_results(swept):
    scores, measures = pd.read_csv(swept[0] / "scores.csv"), {}
    assert scores["ill"].tolist() == (scans()["ill"][scores["row"] - 1] == "yes").tolist()
    measures["auc"] = roc_auc_score
    measures["balanced_accuracy"] = lambda labels, score: balanced_accuracy_score(labels, score >= 0.5)
    for metric, measure in measures.items():
        for row in overall(swept[1], COLLECTED, metric).itertuples():
            seeds = [measure(scores["ill"], each) for _, each in scores.filter(like=row.method).items()]
            assert len(seeds) == 2 and np.mean(seeds) == pytest.approx(row.estimate)


def test_the_printed_audit_runs_on_the_trials_own_groups(tmp_path, command):
    rows = scans().assign(
        patient=lambda rows: rows.index // 2, sex=lambda rows: rows["sex"].mask(rows.index < 90)
    )
    rows = rows.assign(**{"ward, or site": rows.index % 30 * 1.5, "name": "=" + rows["name"]})
    rows.to_csv(file := tmp_path / "my scans.csv", index=False)
    status, _, said = command(
        *("sweep", file, "--label", "ill", "--attributes", 'sex,"ward, or site"', "--features", "x*"),
        *("--bins", "ward, or site=0", "--patient", "patient", "--missing", "keep", "--methods", "erm"),
        *("--seeds", 1, "--epochs", 2, "--id", "name", "--scores", tmp_path / "my scores.csv"),
    )
    words = shlex.split(said.partition("companion audit")[2].splitlines()[0])
    audited = command("audit", *words, "--resamples", 100, "--format", "csv")
    groups, scores = pd.read_csv(io.StringIO(audited[1])), pd.read_csv(tmp_path / "my scores.csv")
    assert status == audited[0] == 0 and scores["name"].str.startswith("'=scan").all()
    counts = groups.query("metric == 'auc'").groupby("attribute")["group"].nunique()
    assert counts["sex"] == 3 and counts["ward, or site"] == scores["ward, or site"].nunique() > 24


class Softer(ERM):
    def loss(self, batch):
        return self.group_losses(batch).square().sum(1)


class Squared(ERM):
    def score(self, features):
        return super().score(features) ** 2


@pytest.mark.parametrize("hidden", [0, 8])
def test_every_method_is_saved_as_it_scores(tmp_path, hidden):
    rows = scans()
    apart = "on_features" if hidden else "adversarial"
    methods = [*(name for name, info in METHODS.items() if not getattr(info, apart)), Softer]
    options = {"methods": methods, "hidden": hidden, "epochs": 2, "precision": "float32", "top": 2}
    specs = plan_trial(rows, **BRIEF | options).specs[:-2]
    specs += plan_trial(rows, **BRIEF | options | {"methods": "domainind", "inference": "largest"}).specs[1:2]
    trained = scheduler.train([spec.model_copy(update={"exported": True}) for spec in specs])
    runs = [run for cohort in trained for run in cohort]
    ordinary = {run.spec.key: run.scores for run in scheduler.collect(specs)}
    assert len({run.spec.method for run in runs}) == len(methods)
    for run in runs:
        about = {"label": "", "positive": "", "method": "", "grouping": "", "seed": 0, "chosen_by": ""}
        seen = {"inputs": "features", "columns": ["x1", "x2", "x3"], "grey_bits": 8, "threshold": 0}
        folders.write_model(tmp_path, run.files, recipe=run.spec.recipe, **about, **seen)
        predicted = logit(predict(tmp_path, rows.iloc[run.rows["row"]])["score"])
        np.testing.assert_allclose(
            predicted, ordinary[run.spec.key], rtol=1e-3, atol=1e-4, err_msg=str(run.spec)
        )


def test_a_stored_run_is_trained_again_to_the_same_scores(tmp_path, cluster):
    options = BRIEF | {"methods": "gdro", "top": 2}
    sweep(scans(), **options, scores=tmp_path / "stored.csv")
    saved, _, scores = assert_predicts_its_scores(scans(), tmp_path, 1e-3, **options, scheduler=cluster)
    assert (saved["method"], saved["chosen_by"]) == ("gdro", "validation")
    pd.testing.assert_frame_equal(scores, pd.read_csv(tmp_path / "stored.csv"), check_dtype=False, atol=1e-3)


def test_embeddings_wider_than_the_table_is_long_are_not_kept(tmp_path):
    rows = scans(200)
    matrix = np.random.default_rng(1).normal(size=(200, 300)) + (rows["ill"] == "yes").to_numpy()[:, None] / 4
    options = BRIEF | {"features": None, "embeddings": matrix}
    _, predicted, scores = assert_predicts_its_scores(rows, tmp_path, 1e-3, **options)
    assert sum(map(len, contents(tmp_path / "model").values())) < 5 * matrix[0].nbytes
    np.save(tmp_path / "new.npy", matrix[scores["row"] - 1])
    np.testing.assert_allclose(predict(tmp_path / "model", tmp_path / "new.npy")["score"], predicted["score"])
    for table, cause in ((matrix[:, 1:], "299"), (rows, "--embeddings")):
        with pytest.raises(UserError, match=cause):
            predict(tmp_path / "model", table)


@pytest.mark.parametrize(
    ("kind", "mode", "method"),
    [
        ("images", "frozen", "erm"),
        ("images", "finetune", "erasure"),
        ("text", "frozen", "erm"),
        ("text", "finetune", "erm"),
    ],
)
def test_images_and_text_need_only_the_saved_folder(tmp_path, request, monkeypatch, kind, mode, method):
    rows, rng = scans(80).assign(drain="in"), np.random.default_rng(0)
    options = {"mode": mode, "epochs": 1, "batch_size": 16, "precision": "float32", "methods": method}
    options |= {"learning_rate": 0.01, "label": "ill", "attributes": "sex", "seeds": 1, kind: "input"}
    if kind == "text":
        words = (" ".join(rng.choice(["she", "it", "very"], rng.integers(3, 12))) for _ in rows.index)
        rows["input"] = rows["ill"].map({"yes": "rude ", "no": "kind "}) + list(words)
    else:
        rows["input"], options = rows["name"] + ".png", options | {"image_size": 32, "image_folder": tmp_path}
        for row in rows.itertuples():  # greys of 12 bits, where those of the well alone fill 10
            greys = rng.integers(4000 if row.ill == "yes" else 900, size=(20, 20), dtype=np.uint16)
            Image.fromarray(greys).save(tmp_path / row.input)
    source = request.getfixturevalue("tiny_bert" if kind == "text" else "tiny_resnet")
    backbone = shutil.copytree(source, tmp_path / "backbone")
    monkeypatch.setattr(saving, "contenders", lambda trial: list(trial.arms)[-1:])
    options["backbone"] = str(backbone)
    _, predicted, scores = assert_predicts_its_scores(rows, tmp_path, 2e-3, **options)
    shutil.rmtree(backbone)
    well = rows.iloc[scores["row"] - 1].query("ill == 'no'")
    alone = predict(tmp_path / "model", well, image_folder=options.get("image_folder"))
    np.testing.assert_allclose(alone["score"], predicted["score"][well.index], atol=2e-3)


def test_rows_that_share_the_thresholds_score_are_flagged_as_in_the_sweep(tmp_path):
    rows = scans().assign(x1=lambda rows: (rows["x1"] > 1000.5) * 1, x2=lambda rows: rows["x2"].round(), x3=0)
    saved, predicted, scores = assert_predicts_its_scores(rows, tmp_path, 1e-3, **BRIEF, hidden=8)
    assert predicted["flagged"].tolist() == (scores[saved["column"]] >= 0.5).tolist()


def test_the_choice_follows_the_advice_or_the_weighted_validation_rows(tmp_path):
    rows = scans(1500)
    assert saving.contenders(plan_trial(rows, **NAMED, features="x*")) == [("optimal", "ill × drain")]
    assert saving.contenders(plan_trial(rows, **NAMED | {"attributes": "sex"}, features="x*")) == [
        ("erm", "none")
    ]

    trial = plan_trial(rows, **BRIEF | {"methods": "resampling"})
    runs = trial.train()
    first = saving.save_model(trial, runs, tmp_path)[1]
    for key, run in runs.items():  # ERM becomes perfect on the test rows, and the others useless
        oracle = (run.rows["y"] * 2 - 1) * (1 if run.spec.method == "erm" else -1)
        runs[key] = replace(run, scores=np.where(run.rows["split"] == "test", oracle, run.scores))
    assert saving.save_model(trial, runs, tmp_path)[1] == first and first["method"] == "resampling"


def test_named_groupings_are_the_runs_that_the_ranking_would_give():
    ranked = plan_trial(scans(), **NAMED, features="x*", top=1)
    named = plan_trial(scans(), **NAMED, features="x*", groupings=["DRAIN+ill", "ill × sex × drain", "sex"])
    assert list(dict.fromkeys(name for _, name in named.arms)) == [
        "none",
        "ill × drain",
        "ill × drain × sex",
        "sex",
    ]
    assert all(named.arms[arm][0].key == specs[0].key for arm, specs in ranked.arms.items())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"groupings": "ill+sex"}, "--top"),
        ({"groupings": "ill+age", "top": None}, "'age'"),
        ({"groupings": [], "top": None}, "--groupings"),
        ({"groupings": "ill+sex", "top": None, "methods": "jtt"}, "--groupings"),
        ({"save": "model", "methods": Squared}, "Squared"),
        ({"save": "model", "design": "shortcut", "top": None}, "--save"),
        ({"save": "scans.csv"}, "scans.csv"),
        ({"save": "theirs"}, "model.json"),
        ({"save": ""}, "--save"),
        ({"scores": "scans.csv"}, "never overwritten"),
        ({"scores": "scans.csv/scores.csv"}, "scans.csv"),
        ({"scores": "scores.txt"}, ".parquet"),
        ({"id": "name"}, "--scores"),
    ],
)
def test_mistakes_are_refused_before_training(tmp_path, monkeypatch, no_training, options, cause):
    monkeypatch.chdir(tmp_path)
    scans().to_csv("scans.csv", index=False)
    Path("theirs").mkdir()
    Path("theirs", "model.json").write_text('{"format": 1}')
    before = contents(tmp_path)
    with pytest.raises(UserError, match=cause):
        sweep("scans.csv", **BRIEF | options)
    assert contents(tmp_path) == before and not Path("model").exists()


@pytest.mark.parametrize("failing", ["head.safetensors", "model.json", None])
def test_saving_again_replaces_the_model_alone_and_a_failure_loses_nothing(model, monkeypatch, failing):
    (model / "notes.txt").write_text("mine")
    before, (saved, _) = contents(model), folders.read_model(model)
    write_bytes = Path.write_bytes

    def until_full(path, content):
        if failing and failing in path.name:
            raise OSError(28, "No space left on device")
        return write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", until_full)
    fields = {name: value for name, value in saved if name != "files"}
    try:
        new = folders.write_model(model, {"head.safetensors": b"other"}, **fields)
    except UserError:
        assert failing and contents(model) == before and len(list(model.iterdir())) == 3
    else:
        assert not failing
        assert {path.name for path in model.iterdir()} == {"model.json", "notes.txt", new.weights(model).name}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_what_is_saved_is_private(swept, tmp_path, command):
    home, _ = swept
    command("predict", home / "model", home / "scans.csv", "-o", tmp_path / "out.csv")
    for path in (home / "model", *(home / "model").rglob("*"), home / "scores.csv", tmp_path / "out.csv"):
        assert not path.stat().st_mode & 0o077


def edited(**fields):
    return lambda content: json.dumps(json.loads(content) | fields).encode()


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("model.json", None, "no saved model"),
        ("model.json", lambda content: b"[1]", "no saved model"),
        ("model.json", lambda content: content[:90], "damaged"),
        ("model.json", edited(format=2, threshold=None), "format 2"),
        ("model.json", edited(threshold="high"), "damaged"),
        ("model.json", edited(inputs="text"), "damaged"),
        ("model.json", edited(recipe={"mode": "other"}), "damaged"),
        ("model.json", edited(files={"../model.json": ""}), "damaged"),
        ("head.safetensors", None, "head.safetensors"),
        ("head.safetensors", lambda content: content[:-1] + b"?", "head.safetensors"),
    ],
)
def test_a_folder_that_is_not_as_it_was_saved_gets_one_line(model, swept, command, name, change, cause):
    (path,) = model.rglob(name)
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    status, out, error = command("predict", model, swept[0] / "scans.csv")
    assert (status, out, error.count("\n")) == (2, "", 1) and cause in error


def test_missing_columns_are_named_and_rows_keep_their_keys(model):
    rows = scans(5).set_axis(list("abcde")).assign(x2=[0, 1, None, 1, 0])
    for table, cause in ((rows.drop(columns="x3"), "no column 'x3'"), (rows, "row 3")):
        with pytest.raises(UserError, match=cause):
            predict(model, table)
    kept, dropped = (predict(model, rows, missing=way, id="name") for way in ("keep", "drop"))
    assert kept[["score", "flagged"]].isna().sum(axis=1).to_dict() == {"a": 0, "b": 0, "c": 2, "d": 0, "e": 0}
    assert dropped["row"].to_dict() == {"a": 1, "b": 2, "d": 4, "e": 5} and dropped["name"]["e"] == "scan0004"
    assert dropped["score"]["e"] == pytest.approx(predict(model, rows.tail(1), id="X1")["score"].item())
