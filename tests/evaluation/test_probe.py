"""Nothing reaches a method through the order of the queries, or through their company unnoticed."""

import pytest
import torch
from helpers import VALIDATION, blobs
from torch import nn

from shotlab.data.params import EpisodeShape
from shotlab.errors import ShotlabError
from shotlab.evaluation.protocol import Benchmark
from shotlab.heads import prototype_logits
from shotlab.models.learner import Learner
from shotlab.training.device import Hardware
from shotlab.training.validation import Validation

SHAPE = EpisodeShape(way=3, shot=1, queries=9)
IMAGES = blobs(size=4)


def neighbours(logits):
    return logits + logits.roll(1, 1) + logits.roll(-1, 1)


def classify(support, labels, query, way):
    return prototype_logits(support.flatten(2).float(), labels, query.flatten(2).float(), way=way)


class Changed(Learner):
    def __init__(self, change, transductive=False):
        super().__init__()
        self.change, self.transductive = change, transductive

    def fit(self, support):
        return lambda query: self.change(classify(support.features, support.labels, query, 3))


def accuracy(learner):
    return Benchmark(IMAGES, 0, Hardware()).accuracies(learner, [SHAPE], 200)[0].mean()


def test_averaging_over_neighbouring_queries_loses_in_scoring_and_in_validation():
    assert accuracy(Changed(neighbours, transductive=True)) < accuracy(Changed(torch.clone)) - 10
    validation = Validation(IMAGES, VALIDATION.changed({"queries": 9, "episodes": 100}), Hardware())
    plain, smoothed = (
        validation.of(torch.clone, lambda *task, f=change: f(classify(*task)))["val_accuracy"]
        for change in (torch.clone, neighbours)
    )
    assert smoothed < plain - 10


@pytest.mark.parametrize(
    "change",
    [
        neighbours,
        lambda logits: logits + 0.02 * logits.roll(2, 1),
        lambda logits: logits - logits.mean(1, keepdim=True),
        lambda logits: logits / logits.std((1, 2), keepdim=True),
    ],
)
def test_a_method_that_uses_the_other_queries_must_say_so(change):
    with pytest.raises(ShotlabError, match="transductive = True"):
        accuracy(Changed(change))
    assert accuracy(Changed(change, transductive=True)) > 40


def test_noise_at_test_time_is_not_taken_for_a_leak():
    assert accuracy(Changed(lambda logits: logits + 100 * torch.randn_like(logits))) > 60


def test_features_that_depend_on_their_batch_are_refused_even_for_a_transductive_method():
    learner = Changed(torch.clone, transductive=True)
    norm = nn.BatchNorm1d(48, track_running_stats=False).eval()
    learner.stem.forward = lambda images: norm(images.flatten(1).float())
    with pytest.raises(ShotlabError, match="running statistics"):
        accuracy(learner)
