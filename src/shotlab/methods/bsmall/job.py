"""Algorithm 1's outer loop. Without `dropout` it trains MAML."""

from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.optim import Adam, AdamW

from shotlab.core.hashing import derive_seed
from shotlab.core.storage import read_arrays, write_arrays
from shotlab.methods.bsmall.compiled.learner import CompiledLearner, compiles
from shotlab.methods.bsmall.maml import MetaLearner, Tasks
from shotlab.methods.bsmall.networks import build, criterion, kaiming_init
from shotlab.methods.bsmall.params import Architecture, DropoutParams, ImageModel, MetaParams
from shotlab.methods.bsmall.sparse import SparseModel
from shotlab.methods.bsmall.variational import (
    LOG_SIGMA,
    Prunable,
    make_variational,
    noise_of,
    prunable_layers,
    relative_size,
    replace_layers,
    without_lowest,
)
from shotlab.training.device import Hardware
from shotlab.training.loop import Point
from shotlab.training.schedules import cosine, step_at
from shotlab.training.seeding import seeded
from shotlab.training.team import MicroBatches


class Problem(Protocol):
    """A distribution of tasks. `score` is the validation metric that chooses the checkpoint."""

    architecture: Architecture
    hardware: Hardware
    score: str
    minimise: bool

    @property
    def params(self) -> MetaParams: ...

    def network(self) -> nn.Module: ...

    def tasks(self, seed: int) -> Tasks:
        """One step's training tasks."""

    def validate(self, model: SparseModel) -> Point: ...


def meta_learner(
    model: nn.Module, architecture: Architecture, params: MetaParams, hardware: Hardware
) -> MetaLearner:
    return (CompiledLearner if compiles(params, hardware) else MetaLearner)(
        hardware.place(model),
        criterion(architecture),
        params.inner_steps,
        params.inner_lr,
        params.first_order,
        batched=architecture.kind == "mlp",
    )


class MetaJob:
    """Meta-training. With one seed, MAML and B-SMALL start from one θ and meet the same tasks."""

    def __init__(self, problem: Problem, dropout: DropoutParams | None, seed: int) -> None:
        params = self.params = problem.params
        self.problem, self.dropout, self.seed = problem, dropout, seed
        self.steps, self.validate_every = params.steps, params.validate_every
        with seeded(derive_seed(seed, "meta")):
            self.model = problem.network()
            if params.init != "torch":
                kaiming_init(self.model, zero_head=params.init == "zero_head")
        if dropout:
            make_variational(self.model, dropout.log_sigma)
        elif params.prune_at is not None:
            replace_layers(self.model, Prunable)
        self.learner = meta_learner(self.model, problem.architecture, params, problem.hardware)
        self.batch = MicroBatches(
            self.model, problem.hardware.team, params.tasks_per_step, params.micro_batches
        )
        named = list(self.model.named_parameters())
        theta = [weight for name, weight in named if not name.endswith(LOG_SIGMA)]
        self.optimizers: list[Adam] = [AdamW(theta, weight_decay=params.weight_decay, foreach=True)]
        self.rates = [params.lr]
        if dropout:
            self.optimizers.append(
                Adam([w for n, w in named if n.endswith(LOG_SIGMA)], foreach=True)
            )
            self.rates.append(dropout.log_sigma_lr)

    def step(self, step: int) -> dict[str, Tensor]:
        prune_at = None if self.dropout else self.params.prune_at
        if prune_at is not None and step == int(prune_at * self.steps):
            self._prune()
        metrics = self.backward(step)
        self.update(step)
        return metrics

    def backward(self, step: int, node: int = 0) -> dict[str, Tensor]:
        """Leave the meta-gradient of fresh tasks in the weights. Each node has its own stream."""
        tasks = self.problem.tasks(derive_seed(self.seed, "tasks", node, step))
        kl_weight = self.dropout.weight_at(step / self.steps) if self.dropout else 0.0

        def metrics(part: slice) -> tuple[Tensor, Tensor]:
            some = Tasks(*(tensor[part] for tensor in tasks))
            loss, outputs = self.learner.meta_loss(some, kl_weight)
            outputs, targets = outputs.detach().flatten(0, 1), some.query_targets.flatten(0, 1)
            return loss, self.learner.criterion(outputs, targets)

        self.model.train()
        with seeded(derive_seed(self.seed, "dropout", node, step)):
            loss, fit = self.batch.backward(self.optimizers, metrics)
        return {"train_loss": fit, "train_objective": loss}

    def update(self, step: int) -> None:
        share = cosine(1, 0, step / self.steps) if self.params.schedule == "cosine" else 1
        for optimizer, rate in zip(self.optimizers, self.rates, strict=True):
            step_at(optimizer, share * rate)

    def validate(self) -> Point:
        model = self.export()
        return self.problem.validate(model) | {"sparsity": model.sparsity} | noise_of(self.model)

    def export(self, sparsity: float | None = None) -> SparseModel:
        params, architecture = self.params, self.problem.architecture
        if sparsity is None and self.dropout:
            sparsity = params.sparsity
        return SparseModel.of(
            self.model, architecture, params.test_steps, params.inner_lr, sparsity
        )

    def _prune(self) -> None:
        layers = prunable_layers(self.model)
        sizes = {name: relative_size(layer.weight) for name, layer in layers.items()}
        for name, mask in without_lowest(sizes, self.params.sparsity or 0).items():
            layers[name].alive.copy_(mask)


def save_posterior(path: Path, job: MetaJob, fingerprint: str) -> None:
    """Write B-SMALL's network as training left it, with every weight's θ and log σ."""
    header = {"architecture": job.problem.architecture.model_dump(), "fingerprint": fingerprint}
    weights = job.model.named_parameters()
    arrays = {name: weight.detach().cpu().contiguous().numpy() for name, weight in weights}
    write_arrays(path, "posterior", header | {"params": job.params.model_dump()}, arrays)


def load_posterior(path: Path, hardware: Hardware) -> tuple[MetaLearner, Architecture, ImageModel]:
    header, arrays = read_arrays(path, "posterior")
    architecture = Architecture.model_validate(header["architecture"])
    params = ImageModel.model_validate(header["params"])
    make_variational(network := build(architecture), 0)
    for name, weight in network.named_parameters():
        weight.data = torch.tensor(arrays[name])
    return meta_learner(network, architecture, params, hardware), architecture, params
