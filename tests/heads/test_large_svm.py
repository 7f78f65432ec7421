"""The SVM on episodes with many classes."""

import pytest
import torch

from shotlab.errors import ShotlabError
from shotlab.heads import svm, svm_logits


def episodes(count, way, shot, width, scale=1.0):
    labels, centres = torch.arange(way).repeat(count, shot), torch.randn(count, way, width)
    support = (centres.repeat(1, shot, 1) + torch.randn(count, way * shot, width) + 1).relu()
    return scale * support.double(), labels, scale * (centres + 1).relu().double()


@pytest.mark.parametrize("scale", [0.01, 1, 30, 1e4])
def test_the_solver_of_large_episodes_gives_the_exact_logits_and_gradients(scale, monkeypatch):
    support, labels, query = episodes(2, 6, 3, 24, scale)
    support.requires_grad_()
    found, direction = [], torch.randn(2, 6, 6).double()
    for large in (svm.LARGE, 0):
        monkeypatch.setattr(svm, "LARGE", large)
        logits = svm_logits(support, labels, query, way=6)
        found.append([logits, *torch.autograd.grad((logits * direction).sum(), support)])
    for exact, ours in zip(*found, strict=True):
        assert (ours - exact).norm() < 1e-4 * exact.norm()


def test_two_hundred_classes_are_told_apart():
    support, labels, query = episodes(1, 200, 1, 256)
    assert (svm_logits(support, labels, query, way=200).argmax(2) == labels).float().mean() > 0.95


def test_a_large_episode_that_is_not_finite_gets_nan_alone(monkeypatch):
    monkeypatch.setattr(svm, "LARGE", 0)
    support, labels, query = episodes(2, 3, 2, 8)
    support[0, 0, 0] = torch.nan
    logits = svm_logits(support, labels, query, way=3)
    assert logits[0].isnan().all()
    assert logits[1].isfinite().all()


@pytest.mark.parametrize(("way", "shot", "most"), [(1000, 2, 1000), (2, 2501, 5000)])
def test_a_support_past_the_limit_is_refused(way, shot, most):
    with pytest.raises(ShotlabError, match=f"(?s)at most {most} support images.*ridge"):
        svm_logits(*episodes(1, way, shot, 2), way=way)
