"""A second-order search step, beside the textbook loop."""

import copy
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.speed import plain
from benchmarks.speed.setting import (
    PRETRAIN,
    SEARCH,
    Row,
    images,
    in_turns,
    validation,
)
from shotlab.data.episodes import sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.methods.metadapt.features import StemFeatures
from shotlab.methods.metadapt.search import SearchJob
from shotlab.models.network import PretrainedNetwork


class Textbook:
    """DARTS's step. Each of its five passes starts from the images."""

    def __init__(self, job: SearchJob, data: ImageSet) -> None:
        self.params, self.data = job.params, data
        self.network = plain.plain(job.network).train()
        self.network.stem.eval()
        self.ahead, self.alpha = copy.deepcopy(self.network), self.network.block.alpha
        self.optimizer = torch.optim.SGD(self.w(self.network), 0.001, 0.9, weight_decay=5e-4)
        self.alpha_optimizer = torch.optim.Adam([self.alpha])

    def w(self, network: PretrainedNetwork) -> list[Tensor]:
        return [*network.block.edges.parameters(), network.head.scale]

    def loss(self, network: PretrainedNetwork, seed: int) -> Tensor:
        count = self.params.episodes_per_step
        episodes = sample_episodes(self.data.rows, self.params.episode, seed, range(count))
        rows = torch.cat([torch.tensor(episodes.support), torch.tensor(episodes.query)], 1)
        with torch.no_grad():
            x = plain.stem(network, plain.scaled(torch.tensor(self.data.images[rows.flatten()])))
        features = plain.graph(network.block, x, lambda edge, _: self.alpha[edge])
        support, query = features.unflatten(0, rows.shape).tensor_split(
            [episodes.support.shape[1]], 1
        )
        labels, truth = map(torch.tensor, (episodes.support_labels, episodes.query_labels))
        return F.cross_entropy(network.head(support, labels, query, episodes.way).mT, truth)

    def step(self) -> None:
        w, ahead, lr = self.w(self.network), self.w(self.ahead), 0.001
        gradients = torch.autograd.grad(self.loss(self.network, 0), w)
        with torch.no_grad():
            for moved, weight, gradient in zip(ahead, w, gradients, strict=True):
                velocity = self.optimizer.state[weight].get("momentum_buffer", 0)
                moved.copy_(weight - lr * (0.9 * velocity + gradient + 5e-4 * weight))
        direct, *direction = torch.autograd.grad(self.loss(self.ahead, 1), [self.alpha, *ahead])
        epsilon, sides = 0.01 / float(torch.nn.utils.get_total_norm(direction)), []
        for move in (epsilon, -2 * epsilon, epsilon):
            for weight, change in zip(w, direction, strict=True):
                weight.data.add_(change, alpha=move)
            if len(sides) < 2:
                sides += torch.autograd.grad(self.loss(self.network, 0), self.alpha)
        self.alpha.grad = direct - lr * (sides[0] - sides[1]) / (2 * epsilon)
        self.alpha_optimizer.step()
        self.optimizer.zero_grad()
        self.loss(self.network, 0).backward(inputs=w)
        self.optimizer.step()


def rows() -> Iterator[Row]:
    data = images(5, 44)
    batches = {
        "1 episode of 55 images": ({}, 5),
        "the paper's 4 of 105": ({"episodes_per_step": 4, "episode.shot": 15}, 2),
    }
    with tempfile.TemporaryDirectory() as folder:
        features = StemFeatures(
            PretrainedNetwork(PRETRAIN), data, validation(), 1, Path(folder, "cache")
        )
        for name, (changes, rounds) in batches.items():
            job = SearchJob(features, SEARCH.changed(changes), 0)
            times = in_turns(partial(job.step, 0), Textbook(job, data).step, rounds=rounds)
            yield Row(f"Search step, {name}", "The textbook loop", *times)
        jobs = (SearchJob(features, SEARCH.changed({"compiled": on}), 0) for on in (True, False))
        times = in_turns(*(partial(job.step, 0) for job in jobs), rounds=9)
        yield Row("Search step, 1 episode, compiled", "PyTorch's layers", *times)
