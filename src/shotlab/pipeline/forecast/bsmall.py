"""The costs of B-SMALL's stages."""

import math
from functools import partial

import torch

from shotlab.bsmall.classification import AdaptedLearner, Classification
from shotlab.bsmall.core.job import MetaJob
from shotlab.bsmall.core.params import DropoutParams, MetaParams
from shotlab.bsmall.core.sparse import SparseModel
from shotlab.bsmall.sensors.params import neighbours_in
from shotlab.bsmall.sinusoids import Sinusoids
from shotlab.evaluation.protocol import Benchmark
from shotlab.pipeline.forecast.meter import FEW, Meter, made_up
from shotlab.pipeline.names import SINUSOID
from shotlab.pipeline.params import Project


def on_images(project: Project, dataset: str, train: dict[str, int], meter: Meter) -> None:
    bsmall, size, seeds = project.bsmall, project.data[dataset].size, len(project.seeds)
    settings, protocol = bsmall.settings_on(dataset), bsmall.evaluate.images
    each = max(one.shot + max(one.queries, protocol.queries) for one in settings)
    images = made_up(dict.fromkeys(list(train)[: max(one.way for one in settings)], each), size)
    held, models = sum(train.values()) * size**2 * 3, dict[str, SparseModel]()
    for method in bsmall.methods:
        with meter.stage(method, dataset, seeds, held) as cost:
            for one in settings:
                few = one.changed({"validation_tasks": FEW})
                problem = Classification(images, images, few, meter.hardware)
                job = MetaJob(problem, bsmall.dropout.of(method), 0)
                seconds = meter.training(job, one.validation_tasks / FEW)
                cost.seconds += seconds(one.steps, one.validate_every)
                models[one.name] = job.export()
    episodes = len(bsmall.image_methods) * (protocol.val_episodes + protocol.test_episodes)
    episodes += len(bsmall.methods) * protocol.val_episodes
    with meter.stage("evaluate_bsmall", dataset, seeds, held) as cost:
        benchmark = Benchmark(images, 0, meter.hardware)
        for one in settings:
            learner = AdaptedLearner(models[one.name], transductive=True)
            shapes = [one.shape.changed({"queries": protocol.queries})]
            cost.seconds += (
                episodes / FEW * meter.seconds(partial(benchmark.metrics, learner, shapes, FEW))
            )


def on_sinusoids(project: Project, meter: Meter) -> None:
    """A sensor network's nodes take turns on the cores, and their messages are left out."""
    bsmall = project.bsmall
    if seeds := bsmall.sinusoid_seeds:
        with meter.stage("bsmall_sinusoid", SINUSOID, len(seeds)) as cost:
            dropouts = [one for seed in seeds for one in bsmall.sinusoid_models(seed).values()]
            for sparse, dropout in {one is not None: one for one in dropouts}.items():
                count = sum((one is not None) == sparse for one in dropouts)
                cost.seconds += (
                    count / len(seeds) * _seconds(bsmall.sinusoid.training, dropout, meter)
                )
    for network in bsmall.networks:
        with meter.stage(f"bsmall_sensors {network}", SINUSOID, 1) as cost:
            runs = bsmall.sensor_runs(network, 0).values()
            turns = math.ceil(len(neighbours_in(bsmall.graphs[network])) / torch.get_num_threads())
            for run in {run.dropout is None: run for run in runs}.values():
                cost.seconds += (
                    turns * len(bsmall.sensors.schemes) * _seconds(run.meta, run.dropout, meter)
                )


def _seconds(params: MetaParams, dropout: DropoutParams | None, meter: Meter) -> float:
    job = MetaJob(Sinusoids(params, meter.hardware), dropout, 0)
    return meter.training(job, 1)(params.steps, params.validate_every)
