import torch
from helpers import CONTROL, SEARCH

from shotlab.methods.metadapt.controller_training import ControllerJob
from shotlab.methods.metadapt.controllers import (
    ConditionedController,
    Controller,
    Standardise,
)
from shotlab.methods.metadapt.search import SearchJob

SIZES = {"channels": 6, "operations": 4, "images": 10, "bottleneck": 3}


def supports(seed, episodes=2):
    return 5 + 2 * torch.randn(episodes, 10, 6, 2, 2, generator=torch.Generator().manual_seed(seed))


def folded(norm, weight, bias):
    """The one linear layer that a standardisation and a linear layer come to."""
    repeats = weight.shape[1] // norm.num_features
    scaled = weight / (norm.running_var + norm.eps).sqrt().repeat(repeats)
    return {"weight": scaled, "bias": bias - scaled @ norm.running_mean.repeat(repeats)}


@torch.no_grad()
def test_it_starts_at_no_change_and_folds_into_the_papers_controller():
    torch.manual_seed(0)
    ours, papers = ConditionedController(**SIZES), Controller(**SIZES)
    assert not any(ours(supports(seed)).any() for seed in range(20))
    for weight in ours.eval().parameters():
        weight.normal_()
    last = (ours.joint.weight + ours.shared.T.repeat(1, 10)) / 10
    papers.each.load_state_dict(folded(ours.before, ours.each.weight, ours.each.bias))
    papers.joint.load_state_dict(folded(ours.after, last, ours.joint.bias))
    torch.testing.assert_close(ours(supports(99)), papers(supports(99)), rtol=1e-4, atol=1e-4)


def test_standardising_keeps_what_sets_one_task_apart():
    norm = Standardise(6)
    for seed in range(300):
        norm(supports(seed)[..., 0, 0])
    usual = supports(0, 200)[..., 0, 0]
    found = norm.eval()(usual)
    assert abs(found.mean()) < 0.1
    assert abs(found.std() - 1) < 0.1
    assert abs(norm.train()(usual + 2).mean() - 1) < 0.1


def test_the_controllers_loss_does_not_depend_on_the_heads_scale(features):
    def job_at(scale):
        searched = SearchJob(features, SEARCH.changed({"head_scale": scale}), 0)
        return ControllerJob(features, searched.network, CONTROL.changed({"shots": [2]}), 0)

    low, high = job_at(0.25), job_at(0.5)
    torch.testing.assert_close(low.sharpness[2], 2 * high.sharpness[2])
    torch.testing.assert_close(low.step(0)["train_loss"], high.step(0)["train_loss"])
