"""Heads on a plug-in backbone, and plug-ins on more data sets than the first."""

import shutil

import pytest
import torch
from helpers import assert_identical
from projects import EXAMPLES, ONLY_BASELINES, ROOT, new_project, plan_of, run_stage

import shotlab
from shotlab.evaluation.scores import Scores
from shotlab.pipeline.graph.dvc_file import renew
from shotlab.report.plugins import beside_ours

PLUGINS = {kind: EXAMPLES[kind] for kind in ("backbones", "heads")} | {
    "heads_on": {"conv": ["ridge", "cosine"]},
    "more_datasets": ["symbols"],
}
LAB = ONLY_BASELINES | {"datasets": ["glyphs", "symbols"], "methods.main": [], "plugins": PLUGINS}


def test_every_plug_in_has_the_same_stages_on_each_data_set(tmp_path):
    steps = plan_of(new_project(tmp_path, LAB | {"plugins": PLUGINS | EXAMPLES})).steps
    first, second = (
        {(step.stage, step.name) for step in steps if step.name and step.dataset == dataset}
        for dataset in LAB["datasets"]
    )
    assert {("controller_tune", "mean"), ("backbone_heads_train", "conv")} < first
    assert second == {(f"more_{stage}", name) for stage, name in first}


def test_a_head_of_the_catalogue_adds_no_training(tmp_path):
    plugins = {"backbones": EXAMPLES["backbones"], "heads_on": {"conv": ["tim"]}}
    steps = plan_of(new_project(tmp_path, LAB | {"plugins": plugins})).steps
    assert [step.stage for step in steps if "heads" in step.stage] == ["backbone_heads_evaluate"]


@pytest.mark.slow
def test_heads_are_scored_on_the_frozen_backbone_of_the_second_data_set(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "plugins", new_project(tmp_path, LAB) / "plugins")
    monkeypatch.chdir(tmp_path)
    renew(plan := plan_of(tmp_path))
    for step in plan.steps:
        if step.dataset == "symbols" and (step.name == "conv" or step.stage == "download"):
            run_stage(tmp_path, step.address)
    models = tmp_path / "artifacts/demo/plugins/conv/symbols/seed-0"
    backbone = shotlab.load(models / "train")
    headed = shotlab.load(models / "heads_train/models/cosine.safetensors")
    images = torch.rand(3, 3, 16, 16)
    assert_identical(headed(images), backbone(images))
    assert headed.inner.plugin.weights.std() > 0

    episodes = shotlab.benchmark("symbols", split="test", shot=5, episodes=4)
    for name, result in {
        "conv_ridge": shotlab.evaluate(backbone, episodes, "ridge"),
        "conv_cosine": shotlab.evaluate(headed, episodes),
    }.items():
        file = tmp_path / f"results/demo/plugins/conv/heads/symbols/seed-0/scores/{name}.json"
        (series,) = [s for s in Scores.load(file).series if (s.split, s.shot) == ("test", 5)]
        assert series.values == pytest.approx(result.accuracies, abs=1e-3)
    row = beside_ours(plan.results_of()).rows[-1]
    assert (row["Data set"], row["Method"].text) == ("symbols", "conv_cosine")
    assert (row["Beside"].text, "±" in row["Gain 5-shot"]) == ("conv", True)
