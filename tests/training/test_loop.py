"""The loop, on small draws of digits and on made-up features."""

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score
from torch import nn

from companion.analysis.metrics import auc
from companion.datasets.designs import Shortcut
from companion.datasets.draws import draw
from companion.methods import METHODS
from companion.studies.planning import plan
from companion.theory.groupings import MODEL_BASED, REWEIGHTING
from companion.training import hardware, loop
from companion.training.cohort import Cohort
from companion.training.hardware import Hardware
from companion.training.stack import Stack

CPU = Hardware(torch.device("cpu"), torch.float32)
SMALL = Shortcut(size=256)
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="this machine has no CUDA device")


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    torch.set_num_threads(1)
    return draw(plan("mnist5k", design=SMALL)[0].data, tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def features(drawn):
    """A weak sign of the label, a plain one of A, and noise."""
    noise = np.random.default_rng(0).standard_normal((len(drawn.rows), 12))
    noise[:, :2] += drawn.rows[["y", "A"]].to_numpy() * [1.5, 4]
    return torch.from_numpy(noise)


def frozen(**settings):
    return plan("mnist5k", design=SMALL, mode="frozen", **{"epochs": 4, "learning_rate": 0.05} | settings)


def trained(drawn, specs, features=None, machine=CPU, **options):
    return Cohort(drawn, specs[0].recipe, machine, features).train(specs, **options)


def test_the_loop_is_a_plain_torch_loop(drawn, features):
    (spec,) = frozen(
        epochs=6, decay_every=2, batch_size=100, learning_rate=0.3, optimiser="adam", weight_decay=1e-4
    )
    cohort = Cohort(drawn, spec.recipe, CPU, features)
    start = cohort.stack([spec]).method
    x, y = cohort.inputs.features, torch.tensor(cohort.labels)
    head = nn.Linear(12, 1)
    head.load_state_dict({"weight": start.head.weight[0], "bias": start.head.bias[0]})
    optimiser = torch.optim.Adam(head.parameters(), lr=0.3, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, 2, 0.1)
    history = []
    for epoch in range(6):
        for rows in torch.from_numpy(start.order(epoch)[0]).split(100):
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(head(x[rows])[:, 0], y[rows]).backward()
            optimiser.step()
        schedule.step()
        logits = head(x)[:, 0].detach()
        loss = nn.functional.binary_cross_entropy_with_logits(logits[cohort.validation], y[cohort.validation])
        history.append((loss.item(), epoch + 1, logits.numpy()))

    (result,) = cohort.train([spec])
    _, best_epoch, scores = min(history)
    assert result.details["best_epoch"] == best_epoch
    assert result.scores == pytest.approx(scores[256:], abs=1e-3)
    error = 1 - accuracy_score(y[:256], scores[:256] > 0)
    assert result.details["train_error"] == pytest.approx(error, abs=1e-4) and error > 0


@pytest.mark.parametrize("name", METHODS)
def test_every_method_trains_on_every_grouping_whatever_is_stacked_beside_it(drawn, features, name):
    groupings = [*REWEIGHTING, *MODEL_BASED] if METHODS[name].groupings else None
    # Few small steps, as a hidden layer magnifies the rounding in which stacks of different sizes differ.
    specs = frozen(methods=[name], groupings=groupings, epochs=1, learning_rate=0.003)
    together = trained(drawn, specs, features)
    assert all(np.isfinite(result.scores).all() and result.scores.std() > 0 for result in together)
    for index in {0, len(specs) // 7, len(specs) - 1}:
        (alone,) = trained(drawn, [specs[index]], features)
        assert alone.scores == pytest.approx(together[index].scores, abs=1e-3)


def test_each_method_trains_the_cnn_to_the_same_bits_alone_or_in_a_cohort(drawn):
    specs = plan("mnist5k", methods=list(METHODS), groupings=["AY"], design=SMALL, epochs=1)
    together = trained(drawn, specs)
    assert len({result.scores.tobytes() for result in together}) == len(METHODS)
    assert np.array_equal(trained(drawn, [specs[1]])[0].scores, together[1].scores)


def test_heads_that_step_together_end_as_they_would_apart_even_if_one_stops_early(drawn, features):
    methods = ["erm", "gdro", "resampling", "domainind"]
    specs = frozen(methods=methods, groupings=["AY"], epochs=40, patience=2, decay_every=0, learning_rate=0.2)
    together = trained(drawn, specs, features)
    assert len({result.details["epochs_run"] for result in together}) > 1
    for spec, result in zip(specs, together, strict=True):
        assert np.array_equal(trained(drawn, [spec], features)[0].scores, result.scores)


@pytest.mark.parametrize("name", ["gdro", "resampling", "domainind"])
def test_heads_stepped_in_bfloat16_score_in_float32_and_end_close_to_it(drawn, features, name):
    specs = frozen(methods=[name], groupings=["A", "S"], keep="last")
    exact, mixed = (
        np.stack([result.scores for result in trained(drawn, specs, features, machine)])
        for machine in (CPU, Hardware(CPU.device, torch.bfloat16))
    )
    assert 0 < np.abs(exact - mixed).max() < 0.02 * exact.std()
    assert len(np.unique(mixed[0])) > 0.99 * len(mixed[0])  # bfloat16 scores would tie


def test_the_right_grouping_removes_the_shortcut(drawn, features):
    specs = frozen(methods=["erm", "resampling"], groupings=["AY", "S"], epochs=10)
    scores = np.stack([result.scores for result in trained(drawn, specs, features)])
    erm, ay, s = auc(drawn.rows["y"].to_numpy()[288:], scores[:, 32:])
    assert ay > max(erm, s) + 0.05


def test_selection_never_sees_the_test_rows(drawn, features):
    specs = frozen(methods=["gdro"], groupings=["AY"])
    scrambled = features.clone()
    scrambled[drawn.positions("test")] *= -50
    first, second = (trained(drawn, specs, x)[0] for x in (features, scrambled))
    assert first.details == second.details
    assert np.array_equal(first.scores[:32], second.scores[:32])


def test_patience_stops_each_model_of_a_stack_by_itself(drawn, features):
    specs = frozen(methods=["resampling"], epochs=60, patience=2, decay_every=0, learning_rate=0.2)
    details = [result.details for result in trained(drawn, specs, features)]
    assert all(run["epochs_run"] == run["best_epoch"] + 2 for run in details)
    assert len({run["epochs_run"] for run in details}) > 1


def test_a_diverged_model_leaves_its_stack_unharmed(drawn, features):
    specs = frozen(methods=["resampling"], groupings=["AY", "S"])
    cohort = Cohort(drawn, specs[0].recipe, CPU, features)
    stack = cohort.stack(specs)
    stack.method.head.weight.data[0] = torch.nan
    loop.fit([stack], cohort.inputs, cohort.validation)
    assert stack.diverged.tolist() == [True, False]
    healthy = stack.scores(cohort.inputs, drawn.positions("val", "test"))[1]
    assert healthy == pytest.approx(cohort.train(specs)[1].scores, abs=1e-5)


@pytest.mark.parametrize("damaged", [False, True])
def test_an_interrupted_run_resumes_to_the_same_result(drawn, features, tmp_path, monkeypatch, damaged):
    specs = frozen(methods=["gdro"], groupings=["AY", "S", "Y"], epochs=12, decay_every=0, learning_rate=0.5)
    unbroken = trained(drawn, specs, features)
    assert min(result.details["best_epoch"] for result in unbroken) <= 9  # so the best must survive too
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", -1)
    epochs, validate = [], Stack.validate

    def interrupted_once(stack, inputs, rows, epoch):
        epochs.append(epoch)
        if len(epochs) == 10:
            raise KeyboardInterrupt
        validate(stack, inputs, rows, epoch)

    monkeypatch.setattr(Stack, "validate", interrupted_once)
    checkpoint = tmp_path / "state.pt"
    with pytest.raises(KeyboardInterrupt):
        trained(drawn, specs, features, checkpoint=checkpoint)
    if damaged:
        checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    resumed = trained(drawn, specs, features, checkpoint=checkpoint)
    assert epochs[10] == (0 if damaged else 9)
    for before, after in zip(unbroken, resumed, strict=True):
        assert before.details == after.details
        assert np.array_equal(before.scores, after.scores)


def test_loading_a_checkpoint_runs_no_code_from_it(drawn, features, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"epochs": Touch()}, tmp_path / "state.pt")
    assert trained(drawn, frozen(), features, checkpoint=tmp_path / "state.pt")[0].scores is not None
    assert not (tmp_path / "ran").exists()


def test_the_probe_finds_an_attribute_only_where_it_is(drawn, features):
    (spec,) = frozen()
    copies = features.repeat(1, 20)
    noise = torch.randn(copies.shape, generator=torch.Generator().manual_seed(0))
    present, absent = (trained(drawn, [spec], x, probe=True)[0].details["probe_auc"] for x in (copies, noise))
    assert present > 0.8
    assert absent == pytest.approx(0.5, abs=0.06)


def test_cnns_stacked_as_on_a_gpu_match_single_ones(drawn):
    specs = plan("mnist5k", methods=["resampling"], groupings=["AY", "S"], design=SMALL, epochs=1)
    cohort = Cohort(drawn, specs[0].recipe, CPU)
    loop.fit([stack := cohort.stack(specs)], cohort.inputs, cohort.validation)
    stacked = stack.scores(cohort.inputs, drawn.positions("val", "test"))
    assert stacked == pytest.approx(np.stack([result.scores for result in cohort.train(specs)]), abs=5e-3)


@cuda
@pytest.mark.parametrize("name", METHODS)
def test_a_gpu_stack_matches_the_cpu(drawn, name):
    groupings = ["A", "AS"] if METHODS[name].groupings else None
    specs = plan("mnist5k", methods=[name], groupings=groupings, design=SMALL, epochs=1)
    on_gpu = trained(drawn, specs, machine=Hardware(torch.device("cuda"), torch.float32))
    for ours, reference in zip(on_gpu, trained(drawn, specs), strict=True):
        assert np.corrcoef(ours.scores, reference.scores)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("flags", "precision", "dtype"),
    [
        ({"avx512_bf16": True}, "auto", torch.bfloat16),
        ({"avx512_bf16": True}, "float32", torch.float32),
        ({"avx2": True}, "auto", torch.float32),
    ],
)
def test_bfloat16_only_where_the_hardware_has_it(monkeypatch, flags, precision, dtype):
    monkeypatch.setenv("COMPANION_DEVICE", "cpu")
    monkeypatch.setattr(hardware, "_cpu", lambda: flags)
    assert hardware.choose(precision).dtype == dtype
