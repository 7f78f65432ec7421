"""Damaged checkpoints, other code or data, a full disk, and too little memory."""

import contextlib
import resource
import shutil
from itertools import pairwise
from unittest import mock

import pytest
import torch
from helpers import assert_identical, blobs
from jobs import job_on
from projects import MAIN_PATH, edit_params, logged, new_project, run_stage

from shotlab.core import hashing
from shotlab.data.imageset import ImageSet
from shotlab.methods.metadapt.search import SearchJob
from shotlab.pipeline.run import scratch
from shotlab.pipeline.run.failures import plain_errors
from shotlab.training import loop
from shotlab.training.checkpoints import Checkpoint
from shotlab.training.device import Hardware
from shotlab.training.loop import Session, train
from shotlab.training.pretrain import PretrainJob

pytestmark = pytest.mark.slow

MODEL = "artifacts/demo/glyphs/seed-0/pretrain/model.safetensors"


@pytest.fixture(scope="module")
def downloaded(tmp_path_factory):
    folder = new_project(tmp_path_factory.mktemp("lab"), MAIN_PATH | {"methods.first_dataset": []})
    run_stage(folder, "download@demo-glyphs")
    return folder


@pytest.fixture
def project(downloaded, tmp_path):
    return shutil.copytree(downloaded, tmp_path / "lab")


def watched(monkeypatch, kind, stop_at=None):
    """The steps that are made. The one with the count `stop_at` is interrupted."""
    step, steps = kind.step, []

    def counted(job, number):
        steps.append(number)
        if len(steps) == stop_at:
            raise KeyboardInterrupt
        return step(job, number)

    monkeypatch.setattr(kind, "step", counted)
    return steps


@contextlib.contextmanager
def no_room_past(size):
    """The kernel refuses the write, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_slow_steps_are_saved_within_a_minute_of_each_other(tmp_path, monkeypatch):
    job, saved = job_on(Hardware(), "classification", tmp_path, steps=30, validate_every=30), []
    steps = watched(monkeypatch, PretrainJob)
    monkeypatch.setattr(loop, "time", mock.Mock(monotonic=lambda: 10.0 * len(steps)))
    monkeypatch.setattr(Checkpoint, "save", lambda _, state: saved.append(10 * state.step))
    train(job, Session(folder=tmp_path))
    assert (saved[0], saved[-1]) == (0, 300)
    assert max(after - before for before, after in pairwise(saved)) < 60


@pytest.mark.parametrize("damage", ["cut short", "one bit", "empty", "both"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, monkeypatch, damage):
    whole, resumed = (job_on(Hardware(), "classification", tmp_path) for _ in range(2))
    train(whole, Session(folder=tmp_path))
    content = bytearray((tmp_path / "checkpoint.pt").read_bytes())
    weights = whole.network.block.third.conv.weight.permute(0, 2, 3, 1).detach().numpy().tobytes()
    content[content.index(weights)] ^= 1
    kept = {"cut short": 999, "empty": 0}.get(damage)
    for name in ["checkpoint.pt", "previous.pt"][: 1 + (damage == "both")]:
        (tmp_path / name).write_bytes(content[:kept])
    steps = watched(monkeypatch, PretrainJob)
    train(resumed, Session(folder=tmp_path))
    assert steps == list(range(0 if damage == "both" else 3, 6))
    assert_identical(resumed.model.state_dict(), whole.model.state_dict())


@pytest.mark.parametrize("change", ["nothing", "parameters", "code", "data"])
def test_a_checkpoint_is_resumed_only_if_nothing_has_changed(project, monkeypatch, change):
    steps = watched(monkeypatch, PretrainJob, stop_at=5)
    with pytest.raises(SystemExit, match="Interrupted"):
        run_stage(project, "pretrain@demo-glyphs-0")
    if change == "parameters":
        edit_params(project, {"pretrain.augment.jitter": 0.3})
    elif change == "code":
        digest = hashing.file_digest
        monkeypatch.setattr(
            hashing,
            "file_digest",
            lambda path: digest(path) + "edited" * (path.name == "augment.py"),
        )
    elif change == "data":
        old = ImageSet.load(path := project / "artifacts/demo/glyphs/data/train.safetensors")
        ImageSet(255 - old.images, old.counts).save(path, dataset="glyphs", fingerprint="f")
    run_stage(project, "pretrain@demo-glyphs-0")
    assert steps[5] == (3 if change == "nothing" else 0)


def test_a_stage_that_ended_but_that_dvc_did_not_note_is_not_trained_again(project, monkeypatch):
    run_stage(project, "pretrain@demo-glyphs-0")
    first, steps = (project / MODEL).read_bytes(), watched(monkeypatch, PretrainJob)
    (project / MODEL).unlink()
    run_stage(project, "pretrain@demo-glyphs-0")
    assert (steps, (project / MODEL).read_bytes()) == ([], first)
    monkeypatch.setattr(scratch, "GRACE_SECONDS", 0)
    run_stage(project, "download@demo-glyphs")
    assert not list(project.glob(".work/runs/*/*.pt"))


def test_an_interrupted_trial_carries_on_in_its_own_run(project, monkeypatch):
    run_stage(project, "pretrain@demo-glyphs-0")
    whole = shutil.copytree(project, project.with_name("whole"))
    run_stage(whole, "tune@demo-glyphs")
    steps = watched(monkeypatch, SearchJob, stop_at=4)
    with pytest.raises(SystemExit, match="Interrupted"):
        run_stage(project, "tune@demo-glyphs", mlflow=True)
    run_stage(project, "tune@demo-glyphs", mlflow=True)
    assert steps == [0, 1, 0, 1, 1]
    winner = "artifacts/demo/glyphs/tune/winner.json"
    assert (project / winner).read_bytes() == (whole / winner).read_bytes()
    client, trials = logged(project, "tags.trial LIKE '%'")
    assert [run.info.status for run in trials] == ["FINISHED"] * 2
    assert [m.step for m in client.get_metric_history(trials[0].info.run_id, "train_loss")] == [
        1,
        2,
    ]


@pytest.mark.parametrize("what", ["checkpoint", "images"])
def test_a_full_disk_gives_a_clear_error_and_leaves_earlier_files_whole(tmp_path, what):
    def write(steps):
        if what == "images":
            return blobs(seed=steps).save(tmp_path / "images", dataset="", fingerprint="")
        return train(
            job_on(Hardware(), "episodes", tmp_path, steps=steps), Session(folder=tmp_path)
        )

    write(3)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(SystemExit, match="The disk is full"), plain_errors(), no_room_past(20_000):
        write(6)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "allocate",
    [
        lambda *_: torch.empty(1 << 50),
        lambda *_: bytearray(1 << 50),
        mock.Mock(side_effect=torch.OutOfMemoryError("CUDA out of memory.")),
    ],
)
def test_running_out_of_memory_names_the_parameter(project, monkeypatch, allocate):
    monkeypatch.setattr(PretrainJob, "step", allocate)
    with pytest.raises(SystemExit, match=r"Memory ran out.\nRaise pretrain.micro_batches"):
        run_stage(project, "pretrain@demo-glyphs-0")
