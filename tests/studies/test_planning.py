import importlib
import shutil
import sys

import pytest

from companion import methods
from companion.datasets.designs import Disease, Separability, Shortcut
from companion.errors import UserError
from companion.methods.fingerprint import RELEASED, fingerprint
from companion.studies.planning import plan
from companion.studies.store import Store
from companion.training.pretrained import identity as backbone_identity
from companion.training.recipe import Recipe


def test_the_papers_study_has_51_configurations_a_seed():
    assert len(plan("mnist", methods=["erm", "gdro", "resampling", "domainind", "cfair"], seeds=3)) == 51 * 3


def test_spelling_does_not_change_a_key():
    plain = plan("mnist", methods=["gdro"], groupings=["noisy_AY_0.1"])
    spelt = plan(
        "MNIST",
        methods=["gDRO"],
        groupings=["Noisy_ay_0.10"],
        design=Shortcut(size=5000),
        epochs=30,
        adjustment=1,
    )
    assert plain[0].key == spelt[0].key


def test_every_setting_changes_the_key():
    changes = {
        "epochs": 7,
        "batch_size": 16,
        "learning_rate": 0.5,
        "weight_decay": 0.0,
        "optimiser": "adamw",
        "decay_every": 3,
        "patience": 2,
        "keep": "best",
        "backbone": "resnet50.tv_in1k",
        "keep_classifier": False,
        "image_size": 32,
        "augmentation": "none",
        "micro_batch": 4,
        "hidden": 8,
        "precision": "float32",
        "mode": "frozen",
        "step_size": 0.1,
        "sampler": "balanced",
        "selection": "S",
        "seeds": [1],
        "groupings": ["AY_8"],
        "design": Shortcut(aligned=(0.9, 0.8)),
    }
    assert set(Recipe.model_fields) - set(changes) == {"backbone_identity", "backbone_folder", "ridge"}
    changes["weight_decay"] = 0.1
    usual = {"methods": ["gdro"], "groupings": ["AY"], "mode": "finetune"}
    keys = [plan("mnist5k", **usual | {name: value})[0].key for name, value in changes.items()]
    assert len({plan("mnist5k", **usual)[0].key, plan("mnist", **usual)[0].key, *keys}) == len(changes) + 2


def test_a_changed_copy_has_its_own_key():
    (spec,) = plan("mnist", methods=["resampling"], groupings=["AY"])
    assert spec.key != spec.model_copy(update={"grouping": "S"}).key


def test_a_run_names_its_sampler_and_its_groupings():
    gdro, resampling = plan("mnist", methods=["gdro", "resampling"], groupings=["AY"])
    assert (gdro.options["sampler"], gdro.grouping, gdro.selection) == ("shuffled", "AY", "AY")
    assert (resampling.grouping, resampling.selection) == ("AY", "none")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": ["gdor"]}, "Did you mean 'gdro'"),
        ({"methods": []}, "No method"),
        ({"methods": ["gdro"], "groupings": ["AYY"]}, "Did you mean 'AY'"),
        ({"methods": ["gdro"], "groupings": ["AY_granular"]}, "A_granular"),
        ({"groupings": ["AY"]}, "need a method that trains on groups"),
        ({"methods": ["resampling"], "step_size": 0.1}, "Unknown setting 'step_size'"),
        ({"methods": ["gdro"], "step_size": -1}, "a number from 0"),
        ({"methods": ["jtt"], "first_epochs": 1.5}, "a whole number"),
        ({"methods": ["domainind"], "inference": "max"}, "sum, largest"),
        ({"backbone": "resnet18"}, "no effect"),
        ({"mode": "frozen", "micro_batch": 8}, "no effect"),
        ({"ridge": 1.0}, "ridge is for heads"),
        ({"mode": "thawed"}, "Unknown mode"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"epochs": 0}, "epochs cannot be 0"),
        ({"learning_rate": float("nan")}, "learning_rate cannot be"),
        ({"seeds": 0}, "from 1 to 1000"),
        ({"seeds": [-1]}, "seed cannot be -1"),
        ({"design": Separability(attribute="sex", dial=0.9)}, "Choose from: tint"),
        ({"design": Disease(attribute="tint")}, "dial"),
    ],
)
def test_a_mistake_or_an_option_that_does_not_apply_is_one_line(settings, message):
    with pytest.raises(UserError, match=message) as refusal:
        plan("mnist5k", **settings)
    assert "\n" not in str(refusal.value)


def test_an_impossible_rate_is_refused():
    with pytest.raises(UserError, match="from 0 to 1"):
        Shortcut(aligned=(1.2, 0.8))


def test_a_bare_string_is_one_name():
    assert plan("mnist", methods="gdro", groupings="AY") == plan("mnist", methods=["gdro"], groupings=["AY"])


def test_heads_choose_their_penalty_by_their_own_objective():
    specs = plan("ham10000", methods=["erm", "resampling", "reweighting", "domainind"], groupings="A")
    assert [spec.selection for spec in specs] == ["none", "A", "A", "none"]


def test_no_settings_name_a_head_of_the_first_release():
    released = {"optimiser": "adam", "learning_rate": 1e-3, "weight_decay": 1e-4, "decay_every": 10}
    assert "ridge" in plan("ham10000", **released)[0].described()["recipe"]


def test_a_backbone_folder_is_its_content_at_any_depth_and_not_its_path(tmp_path):
    specs = []
    for name, weights in (("first", b"one"), ("second", b"one"), ("third", b"two")):
        (tmp_path / name / "encoder").mkdir(parents=True)
        (tmp_path / name / "encoder" / "model.safetensors").write_bytes(weights)
        specs += plan("mnist5k", mode="frozen", backbone=str(tmp_path / name))
    assert specs[0].key == specs[1].key != specs[2].key
    assert "first" not in str(specs[0].described()) and tmp_path.name not in str(specs[0].described())


def test_a_hub_name_is_keyed_by_its_commit_and_the_books_own_ask_no_hub(monkeypatch):
    asked = []

    def download(repository, file, revision):
        asked.append((repository, revision))
        return f"snapshots/{len(asked):040}/{file}"

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr(backbone_identity, "_commit", backbone_identity._commit.__wrapped__)
    plan("ham10000"), plan("civil_comments_sample")
    names = ["lab/model", "lab/model", "hf-hub:lab/model@v2"]
    assert len({plan("ham10000", backbone=name)[0].key for name in names}) == 3
    assert asked == [("lab/model", None), ("lab/model", None), ("lab/model", "v2")]


@pytest.fixture
def method_files(tmp_path, monkeypatch):
    """A copy of the methods' folder, which planning reads in place of the real one."""
    shutil.copytree(methods.__path__[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(methods, "__path__", [str(tmp_path)])
    for name in [name for name in sys.modules if name.startswith("companion.methods.")]:
        monkeypatch.delitem(sys.modules, name)
    return tmp_path


def test_the_released_methods_keep_their_keys():
    assert {name: fingerprint(methods.METHODS[name]) for name in RELEASED} == RELEASED
    assert not any("code" in spec.described() for spec in plan("mnist", methods=list(RELEASED)))


def test_editing_a_released_method_changes_its_keys_and_its_subclasses_but_a_comment_does_not(method_files):
    def keys():
        return [spec.key for spec in plan("mnist", methods=["erm", "resampling", "gdro"], groupings="AY")]

    before, file = keys(), method_files / "resampling.py"
    file.write_text(file.read_text().replace("Idrissi", "Others") + "# a remark\n")
    assert keys() == before
    file.write_text(file.read_text().replace("1 / ", "2 / "))
    assert [old == new for old, new in zip(before, keys(), strict=True)] == [True, False, False]


def test_a_new_methods_key_covers_its_file_and_its_base_class(method_files, monkeypatch):
    monkeypatch.setitem(methods.METHODS, "mine", methods.MethodInfo("mine", "Mine", "Mine"))
    keys = set()
    for own, inherited in ((1, 1), (2, 1), (2, 2)):
        (method_files / "mine.py").write_text(f"from .base import Base\nclass Mine(Base): own = {own}")
        (method_files / "base.py").write_text(f"from .erm import ERM\nclass Base(ERM): rate = {inherited}")
        importlib.invalidate_caches()
        keys.add(plan("mnist", methods="mine")[0].key)
    assert len(keys) == 3


def test_a_subclass_of_a_design_keeps_its_fields_and_its_kind(invent, tmp_path):
    class Flipped(Shortcut):
        share: float = 0.1

    class Renamed(Flipped):
        kind: str = "renamed"

    specs = [plan("mnist", design=each)[0] for each in (Shortcut(), Flipped(), Flipped(share=0.2), Renamed())]
    assert len({spec.key for spec in specs}) == 4
    Store(tmp_path).add([invent(spec) for spec in specs])
    assert {spec.key for spec in Store(tmp_path).specs()} == {spec.key for spec in specs}
