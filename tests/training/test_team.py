"""Micro-batches, and the processes that share them out over gloo on loopback."""

import os
import shutil
import sys
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from helpers import assert_identical, in_processes, snapshot
from jobs import KINDS, job_on
from projects import (
    MAIN_PATH,
    ROOT,
    edit_params,
    finished,
    logged,
    new_project,
    run_script,
    run_stage,
    started,
)
from server import free_port
from services import with_database

from shotlab.core.storage import read_json
from shotlab.models.loading import load_model
from shotlab.training.device import Hardware
from shotlab.training.loop import Session, train
from shotlab.training.team import Team

pytestmark = pytest.mark.slow

MODEL = "artifacts/demo/glyphs/seed-0/pretrain/model.safetensors"


def trained(kind, folder, team, steps=2, **changes):
    job = job_on(Hardware(team=team), kind, folder, steps=steps, **changes)
    score = {"score": "val_mse", "minimise": True} if kind == "sinusoids" else {}
    state = train(job, Session(team=team, **score))
    return job.model.state_dict(), state.curve[-1]["train_loss"]


def member(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    found = {kind: trained(kind, folder, Team.current()) for kind in KINDS}
    found["idle"] = trained("episodes", folder, Team.current(), episodes_per_step=1)
    for attempt in ("whole", "resumed"):  # The second has only the first process's checkpoint.
        job = job_on(Hardware(team=Team.current()), "classification", folder)
        if attempt == "resumed":
            job.step = None
        train(job, Session(folder=folder / f"host-{rank}", team=Team.current()))
        found[attempt] = job.model.state_dict()
    torch.save(found, folder / f"{rank}.pt")
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    in_processes(member, 2, folder)
    return [torch.load(folder / f"{rank}.pt") for rank in (0, 1)]


@pytest.fixture
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize("kind", KINDS)
def test_two_processes_make_the_update_of_one_that_accumulates_two_micro_batches(
    pair, kind, tmp_path
):
    assert_identical(pair[0][kind], pair[1][kind])
    assert_identical(pair[0][kind], trained(kind, tmp_path, Team(), micro_batches=2))


def test_a_process_with_no_part_of_the_batch_keeps_in_step(pair):
    assert_identical(pair[0]["idle"], pair[1]["idle"])


def test_all_processes_resume_from_the_first_ones_checkpoint(pair):
    assert_identical(pair[1]["resumed"], pair[0]["whole"])


@pytest.mark.parametrize("kind", ["controllers", "conv4"])
def test_where_episodes_share_no_statistics_micro_batches_give_the_whole_batchs_update(
    kind, tmp_path
):
    size = {"tasks_per_step" if kind == "conv4" else "episodes_per_step": 3}
    gradients = []
    for parts in (1, 2):
        job = job_on(Hardware(), kind, tmp_path, micro_batches=parts, **size)
        job.step(0)
        gradients.append([weight.grad for weight in job.model.parameters()])
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("kind", ["episodes", "search"])
def test_micro_batches_hold_a_share_of_the_activations(kind, tmp_path):
    def largest(parts):
        job, sizes = (
            job_on(Hardware(), kind, tmp_path, episodes_per_step=4, micro_batches=parts),
            [],
        )
        before = snapshot(job.network.block)
        with torch.autograd.graph.saved_tensors_hooks(
            lambda x: sizes.append(x.numel()) or x, lambda x: x
        ):
            job.step(0)
        assert job.network.block.drop.steps == before["drop.steps"] + 1
        return max(sizes)

    assert largest(1) > 3 * largest(4)


def launch(folder, address):
    """With torchrun's agent in this process, which has its imports already."""
    with mock.patch.dict(os.environ), mock.patch("signal.signal"):
        run_script(folder, "tune" if address.startswith("tune") else "train", address, mlflow=True)


@pytest.mark.usefixtures("one_thread")
def test_a_parameter_runs_a_stage_in_two_processes_or_on_two_hosts(tmp_path):
    with_database(alone := new_project(tmp_path / "alone", MAIN_PATH))
    run_stage(alone, "download@demo-glyphs")
    two, *hosts = (shutil.copytree(alone, tmp_path / name) for name in ("two", "a", "b"))
    edit_params(two, {"parallel.processes": 2})
    launch(two, "pretrain@demo-glyphs-0")
    meeting = {"parallel.hosts": 2, "parallel.rendezvous": f"127.0.0.1:{free_port()}"}
    for host in hosts:
        edit_params(host, meeting)
    command = sys.executable, ROOT / "src/shotlab/launch.py", "train", "pretrain@demo-glyphs-0"
    other_host = started(hosts[1], *command, OMP_NUM_THREADS="1")
    launch(hosts[0], "pretrain@demo-glyphs-0")
    finished(other_host)
    edit_params(alone, {"pretrain.micro_batches": 2})
    run_stage(alone, "pretrain@demo-glyphs-0")

    for folder in (two, *hosts):
        assert_identical(
            load_model(folder / MODEL).state_dict(), load_model(alone / MODEL).state_dict()
        )
        assert (
            read_json(folder / "results/demo/glyphs/seed-0/pretrain.json", "record")["machine"][
                "processes"
            ]
            == 2
        )
    for folders in ([two], hosts):
        runs = [run for folder in folders for run in logged(folder, "tags.stage = 'pretrain'")[1]]
        assert [run.info.status for run in runs] == ["FINISHED"]

    launch(two, "tune@demo-glyphs")
    assert len(logged(two, "tags.trial LIKE '%'")[1]) == 2
