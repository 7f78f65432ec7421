"""Heads on a plug-in backbone, and plug-ins on more data sets than the first."""

import shutil

import pytest
import torch
from helpers import assert_identical
from projects import EXAMPLES, ONLY_BASELINES, ROOT, new_project, plan_of, run_all

import shotlab
from shotlab.evaluation.scores import Scores
from shotlab.report import plugins as section
from shotlab.report.results import Results

PLUGINS = {kind: EXAMPLES[kind] for kind in ("backbones", "heads")} | {
    "heads_on": {"conv": ["ridge", "cosine"]},
    "more_datasets": ["symbols"],
}
LAB = ONLY_BASELINES | {"datasets": ["glyphs", "symbols"], "methods.main": [], "plugins": PLUGINS}


def test_every_plug_in_has_the_same_stages_on_each_data_set(tmp_path):
    steps = plan_of(new_project(tmp_path, LAB | {"plugins": PLUGINS | EXAMPLES}))
    first, second = (
        {(step.name, step.variant) for step in steps if step.variant and step.dataset == dataset}
        for dataset in LAB["datasets"]
    )
    assert {("controller_tune", "mean"), ("backbone_heads_train", "conv")} < first
    assert second == first


def test_a_head_of_the_catalogue_adds_no_training(tmp_path):
    plugins = {"backbones": EXAMPLES["backbones"], "heads_on": {"conv": ["tim"]}}
    steps = plan_of(new_project(tmp_path, LAB | {"plugins": plugins}))
    assert [step.name for step in steps if "heads" in step.name] == ["backbone_heads_evaluate"]


@pytest.mark.slow
def test_heads_are_scored_on_the_frozen_backbone_of_the_second_data_set(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "plugins", new_project(tmp_path, LAB) / "plugins")
    monkeypatch.chdir(tmp_path)
    plan = plan_of(tmp_path)
    wanted = [s for s in plan if s.variant == "conv" or s.name == "download"]
    run_all(tmp_path, [stage.address for stage in wanted if stage.dataset == "symbols"])
    models = tmp_path / "artifacts/demo/plugins/conv/symbols/seed-0"
    backbone = shotlab.load(models / "train")
    headed = shotlab.load(models / "heads_train/models/cosine.safetensors")
    images = torch.rand(3, 3, 16, 16)
    assert_identical(headed(images), backbone(images))
    assert headed.inner.plugin.weights.std() > 0

    episodes = shotlab.benchmark("symbols", split="test", shot=5, queries=5, episodes=4)
    for name, result in {
        "conv_ridge": shotlab.evaluate(backbone, episodes, "ridge"),
        "conv_cosine": shotlab.evaluate(headed, episodes),
    }.items():
        file = tmp_path / f"results/demo/plugins/conv/heads/symbols/seed-0/scores/{name}.json"
        (series,) = [s for s in Scores.load(file).series if (s.split, s.shot) == ("test", 5)]
        assert series.values == pytest.approx(result.accuracies, abs=1e-3)
    row = section.headline(Results(plan)).rows[-1]
    assert (row["Data set"], row["Method"].text) == ("symbols", "conv_cosine")
    assert (row["Beside"].text, "±" in row["Gain 5-shot"]) == ("conv", True)
