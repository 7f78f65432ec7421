from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import CONTROL, SEARCH, assert_identical, blobs, changed_keys, snapshot

from shotlab.core.hashing import derive_seed
from shotlab.data.episodes import sample_episodes
from shotlab.data.params import EpisodeShape
from shotlab.errors import ShotlabError
from shotlab.evaluation.params import AdaptationParams, FinetuneParams, OracleParams
from shotlab.evaluation.protocol import Benchmark
from shotlab.heads.scaled import ScaledHead, loss_and_accuracy
from shotlab.methods.baselines import Pixels
from shotlab.methods.metadapt import small_maps
from shotlab.methods.metadapt.block import copy_path, residual_path
from shotlab.methods.metadapt.controller_training import ControllerJob
from shotlab.methods.metadapt.learner import AdaptiveLearner
from shotlab.methods.metadapt.search import SearchJob
from shotlab.models.learner import Support
from shotlab.training.device import Hardware
from shotlab.training.loop import Session, train

SHAPE = EpisodeShape(way=3, shot=2, queries=3)
IMAGES = blobs(seed=2)
METHODS = {
    "controllers": {"alpha": "controllers"},
    "flip": {"alpha": "controllers", "flip": True},
    "metadapt": {"alpha": "controllers", "flip": True, "finetune": True},
    "shuffled": {"alpha": "shuffled"},
    "oracle": {"alpha": "oracle"},
}


@pytest.fixture
def searched(features):
    return SearchJob(features, SEARCH.changed({"warm_start": True}), 0).network.eval()


@pytest.fixture
def network(features, searched):
    """With controllers that move α a long way."""
    network = ControllerJob(features, searched, CONTROL, 0).network
    for name, weight in network.controllers.named_parameters():
        if "joint" in name:
            weight.data.normal_()
    return network.eval()


def learner_of(network, method):
    if method in ("pixels", "fixed"):
        return Pixels() if method == "pixels" else network.eval()
    return AdaptiveLearner(
        network,
        AdaptationParams(**METHODS[method]),
        FinetuneParams(steps=2, lr=0.1),
        OracleParams(steps=3, extra_images=4),
    )


@torch.no_grad()
def task(learner, numbers, seed=0):
    """A support and its queries, with every image embedded anew."""

    def support_of(episodes, part, **controls):
        rows, labels = getattr(episodes, part), getattr(episodes, f"{part}_labels")
        images = torch.tensor(IMAGES.images[rows])
        features, mirrored = (
            learner.embed(learner.stem(view.flatten(0, 1))).unflatten(0, rows.shape)
            for view in (images, images.flip(3))
        )
        return Support(features, torch.tensor(labels), 3, mirrored, **controls)

    episodes = sample_episodes(IMAGES.rows, SHAPE, seed, numbers, extra=4)
    others = sample_episodes(IMAGES.rows, SHAPE, seed, [number + 1 for number in numbers])
    controls = {"extra": support_of(episodes, "extra"), "other": support_of(others, "support")}
    return support_of(episodes, "support", **controls), support_of(episodes, "query")


@torch.no_grad()
def logits_of(learner, numbers, seed=0):
    support, query = task(learner, numbers, seed)
    return learner.fit(support)(query.features)


@pytest.mark.parametrize("method", ["pixels", "fixed", *METHODS])
@torch.no_grad()
def test_a_query_is_labelled_the_same_alone_in_a_batch_and_in_any_order(network, method):
    learner = learner_of(network, method)
    support, query = task(learner, [0])
    score, order = learner.fit(support), torch.randperm(9)
    together = score(query.features)
    alone = [score(one) for one in query.features.split(1, dim=1)]
    torch.testing.assert_close(torch.cat(alone, 1), together, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(score(query.features[:, order]), together[:, order])
    assert torch.equal(torch.cat(alone, 1).argmax(2), together.argmax(2))


@pytest.mark.parametrize("method", ["fixed", *METHODS])
def test_an_episode_is_scored_the_same_alone_and_in_a_batch(network, method):
    learner = learner_of(network, method)
    alone = torch.cat([logits_of(learner, [number]) for number in range(2)])
    torch.testing.assert_close(logits_of(learner, [0, 1]), alone, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("method", ["flip", "metadapt"])
def test_merged_kernels_give_the_plain_logits(network, method, monkeypatch):
    plain = torch.cat([logits_of(learner_of(network, method), [number]) for number in range(2)])
    monkeypatch.setattr(small_maps, "LEAST_CHANNELS", 1)
    learner = learner_of(network, method)
    merged = torch.cat([logits_of(learner, [number]) for number in range(2)])
    assert learner.batch == 1
    assert all(edge.last_merged for edge in learner.frozen.edges)
    torch.testing.assert_close(merged, plain, rtol=1e-3, atol=1e-3)


def test_fine_tuning_leaks_nothing_between_episodes(network):
    learner, before = learner_of(network, "metadapt"), snapshot(network)
    first = logits_of(learner, [0])
    logits_of(learner, [1])
    assert torch.equal(logits_of(learner, [0]), first)
    assert_identical(network.state_dict(), before)


def test_each_step_of_the_method_changes_the_logits(network):
    steps = [logits_of(learner_of(network, name), [0]) for name in ("fixed", *METHODS)]
    assert torch.pdist(torch.cat(steps).flatten(1)).min() > 1e-3


@pytest.mark.parametrize("method", ["pixels", "fixed", *METHODS])
def test_the_benchmark_agrees_with_scoring_one_episode_at_a_time(network, method):
    learner, benchmark = learner_of(network, method), Benchmark(IMAGES, 0, Hardware())
    seed = derive_seed(benchmark.identity(SHAPE))
    labels = torch.tensor(sample_episodes(IMAGES.rows, SHAPE, seed, range(5)).query_labels)
    plain = [
        (logits_of(learner, [n], seed).argmax(2) == labels[n]).double().mean() for n in range(5)
    ]
    np.testing.assert_allclose(benchmark.accuracies(learner, [SHAPE], 5)[0], 100 * np.array(plain))


def test_the_flip_doubles_the_support_for_the_head_and_not_for_the_controllers(network):
    learner = learner_of(network, "flip")
    support, query = task(learner, [0])
    _, weights = network.adapt(support.features, support.labels, 3)
    doubled = network.block(torch.cat([support.features, support.mirrored], 1), weights)
    queries = network.block(query.features, weights)
    expected = network.head(doubled, support.labels.repeat(1, 2), queries, 3)
    torch.testing.assert_close(logits_of(learner, [0]), expected, rtol=1e-4, atol=1e-4)


def test_the_shuffled_control_takes_another_tasks_alpha(network):
    own, shuffled = learner_of(network, "controllers"), learner_of(network, "shuffled")
    taken = shuffled.adapted(task(shuffled, [0])[0])[1]
    assert torch.equal(taken, own.adapted(task(own, [1])[0])[1])
    assert not torch.allclose(taken, own.adapted(task(own, [0])[0])[1])


def test_the_oracle_lowers_the_loss_on_its_extra_images(network):
    def loss(method):
        learner = learner_of(network, method)
        support, _ = task(learner, [0, 1])
        return loss_and_accuracy(
            learner.fit(support)(support.extra.features), support.extra.labels
        )[0]

    assert loss("oracle") < loss("fixed")


def test_untrained_controllers_give_the_searched_model(features, searched):
    fresh = ControllerJob(features, searched, CONTROL, 0).network.eval()
    torch.testing.assert_close(
        logits_of(learner_of(fresh, "controllers"), [0, 1]),
        logits_of(searched.eval(), [0, 1]),
        rtol=1e-4,
        atol=1e-4,
    )


@pytest.mark.parametrize("mixing", ["softmax", "gumbel"])
def test_training_the_controllers_changes_nothing_else(features, mixing):
    searched = SearchJob(features, SEARCH.changed({"block.mixing": mixing}), 0).network
    job = ControllerJob(features, searched, CONTROL, 0)
    before = snapshot(job.network)
    train(job, Session())
    changed = changed_keys(before, job.network.state_dict())
    assert changed == {name for name in before if name.startswith("controllers.")}


def test_the_controllers_sort_the_support_by_class(network):
    learner = learner_of(network, "controllers")
    support, query = task(learner, [0])
    order = [4, 0, 2, 1, 5, 3]
    mixed = replace(support, features=support.features[:, order], labels=support.labels[:, order])
    torch.testing.assert_close(learner.fit(mixed)(query.features), logits_of(learner, [0]))


@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 0, 1, 1, 2], [0, 1, 2, 0], [0, 1, 2] * 3])
def test_the_controllers_refuse_another_way_or_shot(network, labels):
    with pytest.raises(ShotlabError, match="take 3 classes"):
        network.adapt(torch.randn(1, len(labels), 6, 4, 4), torch.tensor([labels]), max(labels) + 1)


@pytest.mark.parametrize(("lr", "acts"), [(0.1, True), (1e-9, False)])
def test_the_effect_of_fine_tuning_is_seen_when_there_is_one(network, lr, acts):
    adaptation = AdaptationParams(alpha="controllers", finetune=True)
    learner = AdaptiveLearner(network, adaptation, FinetuneParams(lr=lr), OracleParams())
    tasks = [task(learner, [number]) for number in range(4)]
    falls, changes = zip(*(learner.finetuning_effect(s, q.features) for s, q in tasks), strict=True)
    assert (sum(falls) > 0.04, sum(changes) > 0) == (acts, acts)


@pytest.mark.parametrize("finetune", [False, True])
def test_the_residual_block_gets_the_flip_and_fine_tuning_that_its_path_in_a_graph_gets(
    features, finetune
):
    graph = SearchJob(features, SEARCH.changed({"block.mixing": "gumbel"}), 0).network
    copy_path(graph.block, features.pretrained.block)
    graph.block.alpha.data = residual_path(graph.block)
    tuning = FinetuneParams(steps=2, lr=0.1), OracleParams()
    plain, on_path = (
        AdaptiveLearner(one, AdaptationParams(flip=True, finetune=finetune), *tuning)
        for one in (features.pretrained, graph)
    )
    before, found = snapshot(plain), logits_of(plain, [0, 1])
    torch.testing.assert_close(found, logits_of(on_path, [0, 1]), rtol=1e-3, atol=1e-4)
    assert_identical(plain.state_dict(), before)
    fewer = AdaptiveLearner(features.pretrained, AdaptationParams(flip=finetune), *tuning)
    assert not torch.allclose(found, logits_of(fewer, [0, 1]), atol=1e-4)


def test_mirror_images_do_not_weaken_the_centres_prior(searched):
    """Where each image is its own mirror image, the flip leaves the class means as they were."""
    searched.head = ScaledHead("prototypes", normalise=True, prior=2.0)
    maps, query = torch.randn(2, 1, 3, 6, 4, 4)
    support = Support(maps, torch.arange(3)[None], 3, maps)
    plain, flipped = (
        AdaptiveLearner(searched, AdaptationParams(flip=flip), FinetuneParams(), OracleParams())
        for flip in (False, True)
    )
    torch.testing.assert_close(flipped.fit(support)(query), plain.fit(support)(query))
    assert searched.head.prior == 2
