"""α over frozen layers as a method of the pipeline, and its two controls."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import blobs
from projects import ONLY_BASELINES, new_project, plan_of, run_all, run_report

from shotlab.classifier import Classifier
from shotlab.methods.layer_alpha import SOURCES, MixLearner, Parts
from shotlab.models.learner import Support

SIDE = 32


def told_apart_by(part, labels, sizes):
    """One episode's features, in which only that part knows the labels."""
    parts = [torch.randn(len(labels), size) for size in sizes]
    parts[part] = 0.2 * parts[part] + torch.eye(sizes[part])[labels]
    return torch.cat([torch.nn.functional.normalize(one) for one in parts], 1)[None]


def test_the_tasks_own_alpha_beats_an_even_mix_which_beats_another_tasks(pretrained):
    parts, labels, truth = Parts(pretrained, SIDE), torch.arange(15) % 3, torch.arange(600) % 3
    other = Support(told_apart_by(1, labels, parts.sizes), labels[None], 3)
    support = Support(told_apart_by(4, labels, parts.sizes), labels[None], 3, other=other)
    query = told_apart_by(4, truth, parts.sizes)
    own, even, shuffled = (
        (MixLearner(parts, source).fit(support)(query).argmax(2) == truth).float().mean()
        for source in SOURCES.values()
    )
    assert own > 0.95 > even > shuffled + 0.1


@torch.no_grad()
def test_predict_gives_the_labels_that_the_method_was_scored_by(pretrained, tmp_path):
    images, labels = blobs(size=SIDE).images[::3][:45], np.arange(15) % 3
    pretrained.save(tmp_path / "model.safetensors", "f", SIDE)
    classifier = Classifier(tmp_path / "model.safetensors", find_duplicates=False)
    found = classifier.fit(images[:15], labels).predict(images[15:])
    features = (parts := Parts(pretrained, SIDE))(torch.tensor(images))[None]
    score = MixLearner(parts, "own").fit(Support(features[:, :15], torch.tensor(labels)[None], 3))
    assert found.tolist() == score(features[:, 15:])[0].argmax(1).tolist()
    assert len(set(found)) == 3


@pytest.mark.slow
def test_it_is_scored_and_judged_only_where_it_is_listed(tmp_path):
    plain = plan_of(new_project(tmp_path / "plain"))
    assert "evaluate_layers" not in {stage.name for stage in plain}
    folder = new_project(
        tmp_path / "lab", ONLY_BASELINES | {"methods.main": ["resnet12", *SOURCES]}
    )
    run_report(run_all(folder))
    means = pd.read_csv(folder / "reports/demo/results.csv").set_index(["method", "shot"])["mean"]
    claims = pd.read_csv(folder / "reports/demo/claims.csv").set_index("claim")["measured"]
    for claim, control in (("even", "layer_even"), ("shuffled", "layer_shuffled")):
        gains = list(means["layer_alpha"] - means[control])
        assert list(claims[f"layer_alpha_vs_{claim}"]) == pytest.approx(gains, abs=1e-3)
    assert len({tuple(means[name]) for name in SOURCES}) == 3
