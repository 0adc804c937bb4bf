import pytest

from companion.datasets.designs import Disease, Separability, Shortcut
from companion.errors import UserError
from companion.studies.planning import plan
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
    assert set(Recipe.model_fields) - set(changes) == {"backbone_identity"}
    changes["weight_decay"] = 0.1
    usual = {"methods": ["gdro"], "groupings": ["AY"], "mode": "finetune"}
    keys = [plan("mnist5k", **usual | {name: value})[0].key for name, value in changes.items()]
    assert len({plan("mnist5k", **usual)[0].key, plan("mnist", **usual)[0].key, *keys}) == len(changes) + 2


def test_a_changed_copy_has_its_own_key():
    (spec,) = plan("mnist", methods=["resampling"], groupings=["AY"])
    assert spec.key != spec.model_copy(update={"grouping": "S"}).key


def test_a_changed_backbone_folder_changes_the_key(tmp_path):
    keys = set()
    for weights in (b"one", b"two"):
        (tmp_path / "model.safetensors").write_bytes(weights)
        keys.add(plan("mnist5k", mode="frozen", backbone=str(tmp_path))[0].key)
    assert len(keys) == 2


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
