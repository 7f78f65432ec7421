"""Meta-training's jobs, and the pruned model that they export."""

from itertools import islice

import numpy as np
import pytest
import torch
from helpers import DROPOUT, META, assert_identical, blobs, snapshot
from torch import nn

from shotlab.bsmall.export import SparseModel
from shotlab.methods.bsmall import sinusoids
from shotlab.methods.bsmall.classification import Classification
from shotlab.methods.bsmall.job import MetaJob
from shotlab.methods.bsmall.params import ClassificationParams
from shotlab.methods.bsmall.variational import (
    log_alpha,
    relative_size,
    variational_layers,
    without_lowest,
)
from shotlab.training.device import Hardware
from shotlab.training.loop import Session, train

IMAGES = ClassificationParams(**META.model_dump() | {"way": 3, "shot": 2, "queries": 3})


def waves(params=META):
    return sinusoids.Sinusoids(params, Hardware())


def images():
    return Classification(blobs(size=16), blobs(size=16, seed=1), IMAGES, Hardware())


def half_pruned(problem):
    job = MetaJob(problem, DROPOUT, seed=0)
    with torch.no_grad():
        for layer in variational_layers(job.model).values():
            layer.log_sigma[torch.rand_like(layer.log_sigma) < 0.5] = 2.0
    return job


def first_task(problem):
    return [part[0] for part in problem.tasks(seed=0)]


@pytest.fixture(params=[waves, images])
def job(request):
    return half_pruned(request.param())


def test_pruned_weights_stay_zero_through_adaptation(job):
    model, (support, targets, *_) = job.export(), first_task(job.problem)
    before = snapshot(model.network)
    *_, adapted = islice(model.adapting(support, targets), 6)
    assert 35 < model.sparsity < 65
    for name, kept in model.masks.items():
        assert not adapted[name][~kept].any()
        assert (adapted[name] != before[name])[kept].any()
    assert_identical(snapshot(model.network), before)


def test_the_export_predicts_as_the_model_does(job, tmp_path):
    job.export().save(tmp_path / "model", "fingerprint")
    loaded = SparseModel.load(str(tmp_path / "model"))
    support, targets, query, _ = first_task(job.problem)

    trained = job.model.eval()
    for layer in variational_layers(trained).values():  # The mask is the one before adaptation.
        layer.alive.copy_(layer.kept())
        nn.init.constant_(layer.log_sigma, -30)
    sgd = torch.optim.SGD(trained.parameters(), META.inner_lr)
    for _ in range(META.test_steps):
        sgd.zero_grad()
        job.learner.criterion(trained(support), targets).backward()
        sgd.step()
    predict = loaded.adapt(support, targets, transductive=True)
    torch.testing.assert_close(predict(query), trained(query), rtol=1e-4, atol=1e-4)


def test_a_sparser_model_has_a_smaller_file(tmp_path):
    dense = MetaJob(waves(META.changed({"width": 100})), None, seed=0).export()
    dense.save(tmp_path / "dense", "")
    dense.pruned_by_magnitude(90).save(tmp_path / "sparse", "")
    saved = (tmp_path / "dense").stat().st_size - (tmp_path / "sparse").stat().st_size
    assert saved == pytest.approx(10_200 * (0.9 * 4 - 1 / 8), abs=300)


def test_pruning_by_magnitude_drops_the_smallest_weights_of_all_layers():
    dense = MetaJob(waves(), None, seed=0).export()
    pruned = dense.pruned_by_magnitude(25)
    sizes = torch.cat([dense.network.get_parameter(n).abs().flatten() for n in dense.masks])
    kept = torch.cat([mask.flatten() for mask in pruned.masks.values()])
    assert (dense.sparsity, pruned.sparsity) == (0, 25)
    assert sizes[~kept].max() < sizes[kept].min()
    assert all(not pruned.network.get_parameter(n)[~k].any() for n, k in pruned.masks.items())


def test_only_under_inductive_batch_norm_is_a_query_scored_the_same_alone_and_in_a_batch():
    problem = images()
    model, (support, labels, query, _) = half_pruned(problem).export(), first_task(problem)
    inductive = model.adapt(support, labels)
    transductive = model.adapt(support, labels, transductive=True)
    torch.testing.assert_close(inductive(query[:1]), inductive(query)[:1], rtol=1e-4, atol=1e-5)
    assert (transductive(query[:1]) - transductive(query)[:1]).abs().max() > 0.01
    torch.testing.assert_close(inductive(support), transductive(support), rtol=1e-4, atol=1e-5)


def test_a_task_that_does_not_fit_the_model_is_refused():
    problem = images()
    model, (support, labels, *_) = half_pruned(problem).export(), first_task(problem)
    with pytest.raises(ValueError, match="3-way"):
        model.adapt(support, labels % 2)
    with pytest.raises(ValueError, match=r"shape \(16, 16, 3\)"):
        model.adapt(support.permute(0, 3, 1, 2), labels)
    with pytest.raises(ValueError, match="targets of shape"):
        model.adapt(support, labels[1:])


def test_maml_and_bsmall_start_alike_and_meet_the_same_fresh_tasks(monkeypatch):
    problem, seeds = waves(), []
    draw = problem.tasks
    monkeypatch.setattr(problem, "tasks", lambda seed: seeds.append(seed) or draw(seed))
    jobs = [MetaJob(problem, dropout, seed=0) for dropout in (None, DROPOUT)]
    assert_identical(jobs[0].model[2].weight, jobs[1].model[2].weight)
    for job in jobs:
        for step in range(3):
            job.step(step)
    assert seeds[:3] == seeds[3:]
    assert len(set(seeds)) == 3


def test_validating_more_often_changes_no_step_of_training():
    losses = []
    for every in (1, META.steps):
        job = MetaJob(waves(META.changed({"validate_every": every})), DROPOUT, seed=0)
        curve = train(job, Session(score="val_mse", minimise=True)).curve
        losses.append([point["train_loss"] for point in curve[1:]])
    assert losses[0] == losses[1]


@pytest.mark.slow
def test_meta_training_learns_to_adapt_and_the_kl_makes_it_sparse():
    params = META.changed(
        {"steps": 300, "validate_every": 300, "width": 40, "tasks_per_step": 25, "shot": 10}
        | {"queries": 10, "validation_tasks": 100, "test_steps": 10, "schedule": "cosine"}
    )
    dropout = DROPOUT.changed({"kl_weight": 1e-3, "log_sigma_lr": 0.05})
    job = MetaJob(waves(params), dropout, seed=0)
    start, *_, end = train(job, Session(score="val_mse", minimise=True)).curve
    assert end["val_mse"] < start["val_mse"] / 2
    assert end["sparsity"] > start["sparsity"] + 30


def test_sinusoids_scored_in_a_batch_have_the_errors_of_each_alone():
    model = half_pruned(waves()).export()
    drawn = sinusoids.Waves.draw(4, seed=3)
    tasks = drawn.tasks(5, 20, Hardware())
    alone = [
        (model.adapt(support, targets)(query) - truth).square().mean().item()
        for support, targets, query, truth in zip(*tasks, strict=True)
    ]
    np.testing.assert_allclose(sinusoids.errors(model, tasks, model.steps)[:, -1], alone, 1e-4)
    assert np.array_equal(sinusoids.Waves.draw(9, seed=3).phase[:4], drawn.phase)


def test_kaiming_init_gives_each_layer_a_variance_of_two_over_its_inputs():
    problem = sinusoids.Sinusoids(META.changed({"init": "kaiming", "width": 100}), Hardware())
    layer = MetaJob(problem, None, seed=0).model[2]
    assert layer.weight.var().item() == pytest.approx(2 / 100, rel=0.05)
    assert not layer.bias.any()


def test_maml_is_pruned_once_and_then_retrained_without_those_weights():
    job = MetaJob(waves(META.changed({"sparsity": 75, "prune_at": 0.5})), None, 0)
    exports = [job.step(step) and job.export() for step in range(META.steps)]
    assert [model.sparsity for model in exports] == [0, 0, 0, 75, 75, 75]
    assert_identical(exports[3].masks, exports[5].masks)
    kept = (model.network[2].weight[model.masks["2.weight"]] for model in exports[3::2])
    assert not torch.equal(*kept)
    before = job.learner.meta_loss(tasks := job.problem.tasks(0))[0]
    job.model[2].weight.data[~job.model[2].alive] = 100
    assert job.learner.meta_loss(tasks)[0] == before


def test_a_layer_of_small_weights_loses_no_more_than_one_of_large_ones():
    weights = torch.randn(10, 10, generator=torch.Generator().manual_seed(0))
    sizes = {"small": relative_size(weights / 1024), "large": relative_size(weights)}
    for mask in without_lowest(sizes, 90).values():
        assert torch.equal(mask, weights.abs() >= weights.abs().flatten().topk(10).values[-1])


def test_a_set_sparsity_prunes_the_weights_with_the_highest_log_alpha():
    job = MetaJob(waves(META.changed({"sparsity": 40})), DROPOUT, 0)
    layers = variational_layers(job.model).values()
    for layer in layers:
        layer.log_sigma.data.uniform_(-4, -1)
    rates = torch.cat([log_alpha(one.weight, one.log_sigma).flatten() for one in layers])
    kept = torch.cat([mask.flatten() for mask in job.export().masks.values()])
    assert job.export().sparsity == 40
    assert rates[kept].max() < rates[~kept].min()


@pytest.mark.parametrize("regulariser", [{"weight_decay": 0.5}, {"unit_dropout": 0.5}])
def test_each_regulariser_changes_a_step(regulariser):
    weights = []
    for params in (IMAGES, IMAGES.changed(regulariser)):
        job = MetaJob(Classification(blobs(size=16), blobs(size=16), params, Hardware()), None, 0)
        job.step(0)
        weights.append(job.model.convs[0].weight)
    assert not torch.equal(*weights)


def test_little_data_means_that_training_meets_no_other_image():
    params = IMAGES.changed({"classes": 4, "images": 6})
    problem = Classification(blobs(size=16), blobs(size=16), params, Hardware())
    queries = torch.cat([problem.tasks(seed).query.flatten(0, 1) for seed in range(40)])
    assert len(queries.unique(dim=0)) == 4 * 6
