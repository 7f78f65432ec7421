"""The sensor network, as real processes."""

import contextlib
import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import CompletedProcess
from unittest import mock

import psutil
import pytest
import torch
from helpers import DROPOUT, META, in_processes
from pydantic import ValidationError
from server import free_port

from shotlab.errors import ShotlabError
from shotlab.methods.bsmall import sensors
from shotlab.methods.bsmall.job import MetaJob
from shotlab.methods.bsmall.radio import fill, flattened
from shotlab.methods.bsmall.sensor_params import SensorRun, neighbours_in
from shotlab.methods.bsmall.sensors import metropolis, run_network
from shotlab.methods.bsmall.sinusoids import Sinusoids
from shotlab.methods.bsmall.sparse import SparseModel
from shotlab.training.device import Hardware

pytestmark = pytest.mark.slow

LINE = [[0, 1], [1, 2]]
LAST = META.changed({"validate_every": META.steps})
PRUNING = DROPOUT.changed({"log_sigma": -2.0})
WEIGHTS, BIASES = 80, 17
MESSAGES = {"centre": 4, "complete": 6, "neighbours": 4}  # A step, on the line


def run(scheme, dropout=None, prune_every=1000, meta=LAST, links=LINE):
    return SensorRun(
        scheme=scheme, links=links, meta=meta, dropout=dropout, prune_every=prune_every, seed=0
    )


RUNS = {
    f"{kind}-{scheme}": run(scheme, *arguments)
    for scheme in MESSAGES
    for kind, arguments in {"maml": (), "dense": (DROPOUT,), "sparse": (PRUNING, 1)}.items()
}


def node(rank, folder, nodes, port):
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(nodes), GLOO_SOCKET_IFNAME="lo")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    torch.set_num_threads(1)
    logging.basicConfig(filename=folder / f"{rank}.log", level=logging.INFO)
    sensors.main(folder)


def run_forked(runs, folder):
    """`run_network` with forked nodes, since each of torchrun's takes seconds to import torch."""

    def start(command, **_):
        in_processes(node, nodes, folder, nodes, free_port())
        return CompletedProcess(command, 0)

    nodes = len(neighbours_in(next(iter(runs.values())).links))
    with mock.patch.object(sensors, "subprocess", mock.Mock(run=start)):
        return run_network(runs, folder)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a network")
    results = run_forked(RUNS, folder)
    return {
        name: (SparseModel.load(folder / name / "model.safetensors"), result["curve"][-1])
        for name, result in results.items()
    }


def local_job(dropout):
    return MetaJob(Sinusoids(LAST, Hardware()), dropout, seed=0)


def assert_same_weights(model, job):
    torch.testing.assert_close(model.network.state_dict(), job.export().network.state_dict())


@pytest.mark.parametrize("scheme", ["centre", "complete"])
@pytest.mark.parametrize("kind", ["maml", "dense"])
def test_with_dense_messages_the_network_makes_a_single_processs_update(trained, kind, scheme):
    job = local_job(RUNS[f"{kind}-{scheme}"].dropout)
    for step in range(job.steps):
        gradients = []
        for node in range(3):
            job.backward(step, node)
            gradients.append(flattened(w.grad for w in job.model.parameters()))
        assert not torch.equal(gradients[0], gradients[1])
        fill([w.grad for w in job.model.parameters()], sum(gradients) / 3)
        job.update(step)
    assert_same_weights(trained[f"{kind}-{scheme}"][0], job)


def test_neighbours_average_over_the_graphs_links_alone(trained):
    mixing = torch.tensor([[2.0, 1, 0], [1, 1, 1], [0, 1, 2]]) / 3
    jobs = [local_job(None) for _ in mixing]
    for step in range(LAST.steps):
        for node, job in enumerate(jobs):
            job.backward(step, node)
            job.update(step)
        mixed = mixing @ torch.stack([flattened(job.model.parameters()) for job in jobs])
        for job, weights in zip(jobs, mixed, strict=True):
            fill(list(job.model.parameters()), weights)
    assert_same_weights(trained["maml-neighbours"][0], jobs[0])


@pytest.mark.parametrize("scheme", MESSAGES)
def test_the_bytes_count_log_sigma_and_the_masks_and_no_pruned_weight(trained, scheme):
    maml, dense, sparse = (
        trained[f"{kind}-{scheme}"][1]["bytes"] / LAST.steps / MESSAGES[scheme]
        for kind in ("maml", "dense", "sparse")
    )
    assert maml == 4 * (WEIGHTS + BIASES)
    assert dense == 4 * (2 * WEIGHTS + BIASES) + WEIGHTS / 8
    pruned = trained[f"sparse-{scheme}"][0].sparsity / 100 * WEIGHTS
    assert dense - 8 * pruned <= sparse < dense - 8


def test_pruning_gives_the_centre_and_the_complete_graph_the_same_model(trained):
    centre, complete = (trained[f"sparse-{scheme}"][0] for scheme in ("centre", "complete"))
    torch.testing.assert_close(centre.network.state_dict(), complete.network.state_dict())


def test_the_averaging_weights_are_symmetric_on_an_uneven_graph():
    graph = neighbours_in([[0, 1], [0, 2], [0, 3], [3, 4]])
    shares = {
        (node, other): share
        for node, linked in enumerate(graph)
        for other, share in zip(linked, metropolis(graph, node), strict=True)
    }
    assert shares == {(b, a): share for (a, b), share in shares.items()}
    assert max(sum(metropolis(graph, node)) for node in range(5)) < 1


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ([[0, 1], [2, 3]], r"disconnected: node 0 cannot reach \[2, 3\]"),
        ([[1, 2]], "number the nodes from 0"),
        ([[0, 1], [1, 1]], "node 1 is linked to itself"),
        ([[0, 1000]], "less than 64"),
    ],
)
def test_a_graph_that_cannot_work_is_refused(links, message):
    with pytest.raises(ValidationError, match=message):
        run("neighbours", links=links)


def node_process(rank):
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if sensors.__name__ in process.cmdline() and process.environ().get("RANK") == str(rank):
                return process
    raise LookupError(f"Node {rank} is not running.")


def test_a_dead_node_ends_the_run_and_the_run_resumes_to_the_same_model(tmp_path):
    meta = META.changed({"steps": 100, "validate_every": 10})
    pair = run("neighbours", PRUNING, 7, meta, links=[[0, 1]])
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_network, {"broken": pair}, tmp_path)
        while not running.done() and not list(tmp_path.glob("broken/node-1/[2-9]0.pt")):
            time.sleep(0.01)
        node_process(1).kill()
        with pytest.raises(ShotlabError, match="A node of the sensor network stopped"):
            running.result(timeout=180)
    assert not (tmp_path / "broken" / "model.safetensors").exists()

    results = run_forked({"broken": pair, "unbroken": pair}, tmp_path)
    assert "broken, node 0: resuming from step" in (tmp_path / "0.log").read_text()
    assert results["broken"]["curve"] == results["unbroken"]["curve"]
    broken, unbroken = ((tmp_path / name / "model.safetensors").read_bytes() for name in results)
    assert broken == unbroken
