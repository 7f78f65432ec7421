import pytest
import torch
from helpers import CONTROL, PRETRAIN, SEARCH, assert_identical, blobs, snapshot
from jobs import job_on

from shotlab.core import progress
from shotlab.errors import DivergedError, ShotlabError
from shotlab.methods.metadapt.controller_training import ControllerJob
from shotlab.methods.metadapt.search import SearchJob
from shotlab.training import loop
from shotlab.training.device import Hardware
from shotlab.training.loop import Session, train
from shotlab.training.params import HardwareParams, SGDParams
from shotlab.training.pretrain import PretrainJob
from shotlab.training.schedules import rate

KINDS = ["episodes", "classification", "search", "gumbel", "controllers"]


def job_of(kind, features):
    if kind in ("episodes", "classification"):
        return PretrainJob(blobs(), features.validation, PRETRAIN.changed({"objective": kind}), 0)
    mixing = "gumbel" if kind == "gumbel" else "softmax"
    search = SearchJob(features, SEARCH.changed({"block.mixing": mixing}), 0)
    return ControllerJob(features, search.network, CONTROL, 0) if kind == "controllers" else search


def before_step(job, number, action):
    step = job.step

    def wrapped(current):
        if current == number:
            action()
        return step(current)

    job.step = wrapped
    return job


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_resumed_training_ends_with_the_same_weights(kind, features, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "POINTS", 1)

    def short_job():
        job = job_of(kind, features)
        job.steps = 2
        return job

    whole = short_job()
    expected = train(whole, Session())

    monkeypatch.setattr(loop.Checkpoint, "seconds_between", 0)
    session = Session(folder=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        train(before_step(short_job(), 1, interrupt), session)
    resumed = before_step(short_job(), 0, lambda: pytest.fail("started again"))
    assert train(resumed, session).curve == expected.curve
    assert_identical(resumed.model.state_dict(), whole.model.state_dict())


def test_training_neither_reads_nor_moves_the_global_random_state(features):
    curves = []
    for seed in (1, 2):
        state = torch.manual_seed(seed).get_state()
        curves.append(train(job_of("episodes", features), Session()).curve)
        assert torch.equal(torch.get_rng_state(), state)
    assert curves[0] == curves[1]


def test_the_best_validated_weights_are_kept_and_never_the_untrained_ones(features):
    job, seen, scores = job_of("classification", features), [], iter([99, 10, 30, 20])
    job.validate_every = 2

    def validate():
        seen.append(snapshot(job.model))
        return {"val_accuracy": next(scores)}

    job.validate = validate
    assert train(job, Session()).best["step"] == 4
    assert_identical(job.model.state_dict(), seen[2])


@pytest.mark.parametrize("kind", ["episodes", "search"])
def test_a_loss_that_is_not_finite_stops_and_keeps_the_last_good_checkpoint(
    kind, features, tmp_path
):
    job = job_of(kind, features)
    before_step(job, 3, lambda: job.network.head.scale.data.fill_(torch.inf))
    with pytest.raises(DivergedError, match=r"not finite by step 4(.|\n)*learning rate"):
        train(job, Session(folder=tmp_path))
    kept = torch.load(tmp_path / "checkpoint.pt")
    assert kept["state"]["step"] == job.validate_every
    assert all(value.isfinite().all() for value in kept["parts"][0].values())


@pytest.mark.parametrize("objective", ["episodes", "classification"])
def test_both_objectives_learn(validation, objective):
    easy = {"augment": {"crop_padding": 0, "flip": False}, "backbone.dropout": 0.0}
    params = PRETRAIN.changed({"objective": objective, "steps": 40, "validate_every": 40, **easy})
    curve = train(PretrainJob(blobs(), validation, params, 0), Session()).curve
    assert sum(point["train_accuracy"] for point in curve[-5:]) / 5 > 80


@pytest.mark.parametrize("kind", KINDS)
def test_bfloat16_training_stays_close_to_float32(kind, features):
    torch.manual_seed(0)
    full = job_of(kind, features).step(0)["train_loss"].item()
    features.hardware = features.validation.hardware = Hardware(bfloat16=True)
    torch.manual_seed(0)
    half = job_of(kind, features).step(0)["train_loss"].item()
    assert half != full
    assert half == pytest.approx(full, rel=0.2)


@pytest.mark.parametrize("native", [False, True])
def test_bfloat16_is_used_where_the_hardware_has_it(monkeypatch, native):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert Hardware.pick(HardwareParams(device="cpu")).bfloat16 == native
    assert not Hardware.pick(HardwareParams(device="cpu", precision="float32")).bfloat16


def test_asking_for_a_gpu_that_is_not_there_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ShotlabError, match="finds no GPU"):
        Hardware.pick(HardwareParams(device="cuda"))


def test_the_metaoptnet_schedule_has_the_papers_rates():
    params = SGDParams(steps=120_000, lr=0.1, schedule="metaoptnet")
    rates = [rate(params, step) for step in (0, 39_999, 40_000, 80_000, 100_000, 119_999)]
    assert rates == pytest.approx([0.1, 0.1, 0.006, 0.0012, 0.00024, 0.00024])


def test_a_log_gets_plain_lines_with_the_time_remaining(features, capsys, monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    train(job_of("classification", features), Session("pretrain"))
    output = capsys.readouterr().err
    assert "pretrain: 6/6 steps, 0:00:00 left, loss" in output
    assert not {"\r", "\x1b"} & set(output)


def test_the_last_step_is_kept_when_that_is_asked_for(tmp_path):
    kept = []
    for keep_last in (False, True):
        job, scores = job_on(Hardware(), "classification", tmp_path), iter([0.0, 9.0, 1.0])
        job.validate = lambda scores=scores: {"val_accuracy": next(scores)}
        kept.append(train(job, Session(keep_last=keep_last)).best["step"])
    assert kept == [3, 6]
