"""`sweep` on the user's own table, from the file to the report."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import companion
from companion.advice.trial.findings import COLLECTED, leader, overall
from companion.advice.trial.planning import plan_trial
from companion.advice.weights import row_weights
from companion.cli import app
from companion.errors import UserError
from companion.folders import cache_folder
from companion.studies.store import Store

NAMED = {"label": "ill", "attributes": ["drain", "ward"], "patient": "patient"}
FLAGS = ["--label", "ill", "--attributes", "drain,ward", "--patient", "patient"]
QUICK = {"methods": ["resampling"], "top": 1, "seeds": 2, "workers": 1}


@pytest.fixture
def scans():
    """The drain is a shortcut, which x2 shows plainly. x1 is a sign of disease, on a far smaller scale."""
    rng, size = np.random.default_rng(0), 3000
    ill = rng.random(size) < 0.4
    drain = np.where(rng.random(size) < 0.9, ill, ~ill)
    return pd.DataFrame(
        {
            "patient": [f"p{number // 2}" for number in range(size)],
            "ill": ill.astype(int),
            "drain": np.where(drain, "inserted", "absent"),
            "ward": rng.choice(["<script>", "=1+1"], size),
            "x1": ((ill + rng.normal(size=size)) / 1000).round(7),
            "x2": ((drain + 0.3 * rng.normal(size=size)) * 1e6).round(1),
        }
    )


def keys(table, **options):
    return {spec.key for spec in plan_trial(table, **NAMED | {"seeds": 1, "top": 1} | options).specs}


def test_the_planted_shortcut_is_seen_and_mitigated(scans, tmp_path, command, capsys):
    scans.to_csv(file := tmp_path / "scans.csv", index=False)
    result = companion.sweep(scans, **NAMED, features="x*", **QUICK)
    erm, mitigated = (row for _, row in overall(result).iterrows())
    assert (result.attrs["verdict"], mitigated["grouping"]) == ("gain", "ill × drain")
    assert mitigated["difference"] == pytest.approx(mitigated["estimate"] - erm["estimate"])
    assert mitigated["low"] < 0.76 < mitigated["high"]  # Φ(1 / √2), the AUC of x1 alone
    assert overall(result, COLLECTED)["finding"].iloc[1] == "loss"
    separability = result.query("metric == 'separability'").set_index("attribute")["estimate"]
    assert separability["drain"] > 0.95 and abs(separability["ward"] - 0.5) < 0.06

    trial, store = plan_trial(scans, **NAMED, features="x*", seeds=2), Path(os.environ["COMPANION_STORE"])
    aucs = []
    for run in Store(store).find(trial.arms["erm", "none"]).values():
        test = scans.iloc[run.rows["row"]].assign(score=run.scores.astype(float))
        test = test[(run.rows["split"] == "test").to_numpy()]
        profile = test.groupby(["drain", "ward"])["ill"]
        weights = 1 / np.where(test["ill"], profile.transform("mean"), 1 - profile.transform("mean"))
        aucs.append(roc_auc_score(test["ill"], test["score"], sample_weight=weights))
    assert erm["estimate"] == pytest.approx(np.mean(aucs))
    for path in store.rglob("*.parquet"):
        assert not any(word in path.read_bytes() for word in (b"drain", b"inserted", b"script"))
        assert os.name == "nt" or path.stat().st_mode & 0o077 == 0
    assert not list(cache_folder().glob("table-*"))

    assert "Training 6 runs" in capsys.readouterr().err
    arguments = ["sweep", file, *FLAGS, "--features", "X2,x1", "--methods", "resampling", "--top", 1]
    status, out, err = command(*arguments, "--seeds", 2, "--format", "csv", "--report", tmp_path / "r.html")
    assert status == 0 and "Training" not in err and ",'=1+1," in out
    assert np.allclose(pd.read_csv(io.StringIO(out))["estimate"], result["estimate"])
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("<figure>") == 4 and "ward: <script>" not in page and "ward: &lt;script&gt;" in page
    assert f"{mitigated['difference']:+.3f}" in command(*arguments, "--seeds", 2)[1]
    planned = json.loads(command(*arguments, "--seeds", 3, "--dry-run", "--format", "json")[1])[0]
    assert (planned["runs"], planned["missing"]) == (8, 2)


def test_the_report_is_written_though_the_reader_closes_the_pipe(scans, tmp_path, monkeypatch):
    def closed(text):
        raise BrokenPipeError

    monkeypatch.setattr("companion.cli.studies.emit", closed)
    scans.to_csv(file := tmp_path / "scans.csv", index=False)
    quick = ["--features", "x*", "--methods", "erm", "--seeds", "1", "--epochs", "1", "--workers", "1"]
    with pytest.raises(BrokenPipeError):
        app(["sweep", str(file), *FLAGS, *quick, "--report", str(tmp_path / "r.html")], standalone_mode=False)
    assert "<figure>" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_the_advised_weights_are_tried_first_and_beat_erm(scans):
    result = companion.sweep(scans, **NAMED, features="x*", top=1, seeds=1, workers=1)
    assert overall(result)["method"].tolist() == ["erm", "optimal", "gdro", "resampling"]
    assert leader(result)[["method", "grouping", "finding"]].tolist() == ["optimal", "ill × drain", "gain"]
    assert overall(result)["low"].iloc[1] < 0.76 < overall(result)["high"].iloc[1]
    with pytest.raises(UserError, match="has no run whose data"):
        companion.verify(records=os.environ["COMPANION_STORE"])


def test_a_run_holds_the_weights_that_advise_gives_its_training_rows():
    cells = pd.DataFrame({"ill": [0, 0, 1, 1], "drain": [0, 1, 0, 1]})
    training = cells.loc[cells.index.repeat([240, 60, 20, 80])].assign(part="train")
    rows = pd.concat([training, *[cells.assign(part="test")] * 20]).assign(x=range(480))
    named = {"label": "ill", "attributes": ["drain"]}

    def planned(**options):
        trial = plan_trial(rows, **named, features="x", split="part", top=1, seeds=1, **options)
        (spec,) = trial.arms["optimal", "ill × drain"]
        return spec.key, np.sum(json.loads(spec.options["weights"]), axis=1)

    # 3/4 are well and 65% have no drain, so the target wants 195, 105, 65 and 35 of the 400 rows.
    key, weights = planned()
    assert weights == pytest.approx([195 / 240, 105 / 60, 65 / 20, 35 / 80])
    assert weights == pytest.approx(row_weights(rows[:400], **named, id="x")["weight"].unique())
    other_key, weights = planned(target=cells.assign(share=1))
    assert weights == pytest.approx([100 / 240, 100 / 60, 100 / 20, 100 / 80], abs=1e-6) and other_key != key


def test_keys_follow_the_content_and_not_the_file(scans, tmp_path):
    before, matrix = keys(scans, features="x*"), scans[["x1", "x2"]].to_numpy()
    scans.iloc[:, ::-1].to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    scans.assign(vector=list(matrix.astype("float32"))).to_parquet(tmp_path / "t.parquet")
    np.save(tmp_path / "e.npy", np.asfortranarray(matrix))
    assert keys(tmp_path / "t.csv", features="*") == before
    assert keys(tmp_path / "t.parquet", features="vector") == before
    assert keys(scans, embeddings=tmp_path / "e.npy") == before
    for column, value in {"x1": 0.5, "ill": 1 - scans["ill"][7], "patient": "p0", "drain": "other"}.items():
        changed = scans.copy()
        changed.loc[7, column] = value
        assert not keys(changed, features="x*") & before


def test_dropped_rows_keep_the_embeddings_aligned(scans):
    matrix, holed = scans[["x1", "x2"]].to_numpy(copy=True), scans.copy()
    holed.loc[3, "ward"], matrix[10, 1] = None, np.nan
    assert keys(holed, embeddings=matrix, missing="drop") == keys(scans.drop([3, 10]), features="x*")
    with pytest.raises(UserError, match="embeddings are missing in 1 of 3,000 rows, first in data row 11"):
        keys(scans, embeddings=matrix)


def test_the_ranking_never_sees_held_out_rows(scans):
    part = np.repeat(["Train", "validation", "TEST"], 1000)
    scans = scans.assign(part=part, drain=scans["drain"].mask(part == "Train", ["absent", "inserted"] * 1500))
    assert companion.advise(scans, **NAMED, split=False).attrs["verdict"] == "mitigate"
    advice = plan_trial(scans, **NAMED, features="x*", split="part").advice.summary()
    assert (advice["verdict"], advice["rows"]) == ("do-not-mitigate", 1000)
    scans.loc[5, "part"] = "test"
    with pytest.raises(UserError, match="Patient 'p2' is in the splits train and test"):
        keys(scans, features="x*", split="part")


def test_no_patient_is_in_two_splits_and_methods_get_groups_that_suit_them(scans):
    methods = ["cfair", "jtt", "gdro"]
    trial = plan_trial(scans, **NAMED, features="x*", methods=methods, top=1, seeds=1, step_size=0.1)
    assert list(trial.arms) == [("erm", "none"), ("cfair", "drain"), ("jtt", "none"), ("gdro", "ill × drain")]
    assert len({spec.recipe for spec in trial.specs}) == 1
    assert trial.arms["gdro", "ill × drain"][0].options["step_size"] == 0.1
    test = trial.table.rows("test")
    assert not set(scans["patient"][test]) & set(scans["patient"][~test]) and test.mean() == 0.3


def test_images_are_found_beside_the_table_and_known_by_their_content(scans, tmp_path, tiny_resnet):
    rows = scans.head(120).assign(path=[f"pictures\\{n}.png" for n in range(120)], drain=["a", "b"] * 60)
    (tmp_path / "pictures").mkdir()
    for number, ill in enumerate(rows["ill"]):
        Image.new("RGB", (8, 8), (40 + 150 * ill, 100 + number % 11, 100 + number // 11)).save(
            tmp_path / "pictures" / f"{number}.png"
        )
    rows.to_csv(file := tmp_path / "t.csv", index=False)
    options = {"attributes": ["drain"], "images": "path", "backbone": tiny_resnet, "image_size": 32}
    result = companion.sweep(file, **NAMED | options, **QUICK | {"seeds": 1})
    assert overall(result)["estimate"].min() > 0.95
    before = keys(file, **options)
    assert keys(rows, image_folder=tmp_path, **options) == before
    Image.new("L", (8, 8)).save(tmp_path / "pictures" / "5.png")
    assert not keys(file, **options) & before
    (tmp_path / "pictures" / "5.png").unlink()
    with pytest.raises(UserError, match=r"1 of 120 images are missing, such as .*5\.png"):
        keys(file, **options)


def test_text_is_known_by_its_content(scans):
    scans = scans.assign(note=[f"visit {number}" for number in scans.index])
    before = keys(scans, text="note")
    scans.loc[0, "note"] = " visit 0 "
    assert keys(scans, text="note") == before
    scans.loc[0, "note"] = "another visit"
    assert not keys(scans, text="note") & before


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("", "give one of --features"),
        ("--features x1 --text ward", "give one of --features"),
        ("--features x3", "Unknown column 'x3'"),
        ("--features z*", "matches 'z*'"),
        ("--features ward", "not a number"),
        ("--features ill,x1", "'ill' is the label"),
        ("--embeddings short.npy", "has 3,000 rows, but the embeddings in short.npy have 5"),
        ("--embeddings objects.npy", "pickled objects are never loaded"),
        ("--embeddings t.csv", "not a whole .npy file"),
        ("--embeddings none.npy", "Cannot read none.npy"),
        ("--features x1 --label grade", "A sweep needs two classes"),
        ("--features x1 --split ward", "Write train, val or test"),
        ("--features x1 --backbone resnet18", "backbone does not apply"),
        ("--features x1 --mode finetune", "finetune does not apply"),
        ("--features x1 --groupings AY", "'AY'"),
        ("--features x1 --set selection=A", "selection is for a design"),
        ("--features x1 --set label=ill", "label is not a setting"),
        ("--features x1 --design shortcut --top 2", "--top is for the trial"),
        ("--features x1 --design shortcut --all-rows", "--all-rows is for the trial"),
        ("--features x1 --design shortcut --report r.html", "nothing to --report"),
        ("--features x1 --design shortcut --attributes drain,x2", "--bins x2=2"),
        ("--features x1 --design shortcut --attributes drain", "no two attributes"),
        ("--features x1 --design disease --attribute sex", "Unknown attribute 'sex'"),
        ("--features x1 --dataset mnist", "Give one of them"),
        ("--features x1 --image-folder .", "--image-folder is where"),
        ("--features x1 --sheet one", "not one"),
        ("--features x1 --top 0", "from 1 to 50"),
        ("--features x1 --set mu=1", "Unknown setting 'mu'"),
        ("--features x1 --report t.csv", "never overwritten"),
        ("--features x1 --report r.html --dry-run", "nothing to --report"),
    ],
)
def test_a_mistake_gets_one_line(scans, tmp_path, monkeypatch, command, extra, message):
    monkeypatch.chdir(tmp_path)
    scans.assign(grade=scans.index % 3).to_csv("t.csv", index=False)
    np.save("short.npy", np.zeros((5, 2)))
    np.save("objects.npy", np.full((3000, 2), None))
    status, out, err = command("sweep", "t.csv", *FLAGS, *extra.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_an_option_for_tables_needs_one(command):
    assert "--top is for your own table" in command("sweep", "--dataset", "mnist5k", "--top", 2)[2]


@pytest.mark.parametrize("path", ["scans.csv", r"C:\scans.csv", "C:scans.csv"])
def test_a_path_is_not_taken_for_a_module(path):
    with pytest.raises(UserError, match="needs --label"):
        companion.sweep(path)


def test_completion_sees_the_whole_api():
    assert {name for name in dir(companion) if not name.startswith("_")} == set(companion.__all__)
    assert [getattr(companion, name).__name__ for name in companion.__all__] == companion.__all__


def test_a_readers_method_is_tried_and_its_mistake_is_shown(scans, tmp_path, monkeypatch, command):
    (tmp_path / "tried.py").write_text(
        "from companion.methods.erm import ERM\n"
        "from companion.methods.resampling import Resampling\n"
        "class Again(Resampling): pass\n"
        "class Broken(ERM):\n"
        "    def loss(self, batch): return 1 / 0\n"
    )
    monkeypatch.chdir(tmp_path)
    scans.to_csv("t.csv", index=False)
    quick = [
        "sweep",
        "t.csv",
        *FLAGS,
        *["--features", "x*", "--top", "1", "--seeds", "1", "--epochs", "5", "--workers", "1"],
    ]
    status, out, _ = command(*quick, "--methods", "resampling,tried:Again", "--format=csv", "--report=r.html")
    aucs = overall(pd.read_csv(io.StringIO(out))).set_index("method")["estimate"]
    assert status == 0 and aucs["Again"] == pytest.approx(aucs["resampling"], abs=1e-3)
    assert aucs["Again"] > aucs["erm"] + 0.05
    status, out, err = command(*quick, "--methods", "tried:Broken")
    assert (status, out) == (1, "") and "line 5, in loss" in err and "ZeroDivisionError" in err


def test_a_sweep_on_text_leaves_none_on_disk_and_clears_what_a_release_left(scans, tmp_path, monkeypatch):
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "poorly", "thriving", "confidential"]
    BertTokenizer(vocab={word: at for at, word in enumerate(words)}).save_pretrained(tmp_path / "bert")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(tmp_path / "bert")
    monkeypatch.setenv("COMPANION_CACHE", str(cache := tmp_path / "cache"))
    left, others = cache / "table-a1b2c3d4", cache / "table-linen123"
    for file in (left / "rows.parquet", others / "notes.txt"):
        file.parent.mkdir(parents=True)
        file.write_text("kept by mistake")
    rows = scans.head(200).assign(drain=["a", "b"] * 100)
    rows["note"] = [f"{words[6 - ill]} confidential {at}" for at, ill in enumerate(rows["ill"])]
    options = {"text": "note", "backbone": str(tmp_path / "bert"), "methods": "erm", "seeds": 1}
    result = companion.sweep(rows, **NAMED, **QUICK | options)
    assert overall(result)["estimate"].item() > 0.95
    assert not left.exists() and (others / "notes.txt").exists()
    written = [path for top in (cache, Path(os.environ["COMPANION_STORE"])) for path in top.rglob("*.*")]
    assert any(path.suffix == ".parquet" for path in written)
    for path in filter(Path.is_file, written):
        decoded = pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else b""
        assert b"confidential" not in path.read_bytes() + decoded
