"""The rows with α's classes apart, and the controls, as params.yaml names them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from helpers import SEARCH, blobs
from projects import edit_params, make_lab, plan_of, tiny
from torch.nn import functional as F

from shotlab.core.lab import Lab
from shotlab.errors import ShotlabError
from shotlab.methods.baselines import GROUP
from shotlab.methods.metadapt.search import SearchJob
from shotlab.models.loading import load_model
from shotlab.pipeline.freshness import _reasons
from shotlab.pipeline.registry import chosen


def searches(folder, changes):
    """By method, the parameters of the search behind it."""
    scorings = (one for stage in plan_of(make_lab(folder, tiny(changes))) for one in stage.scorings)
    return {
        one.method.name: run.params
        for one in scorings
        for run in one.lineage
        if run.recipe.section == "search" and one.dataset == "glyphs"
    }


def test_a_row_with_classes_apart_differs_from_its_namesake_in_the_folds_alone(tmp_path):
    found = searches(
        tmp_path, {"methods.ablate_with_controllers": ["s_metadapt", "s_metadapt_apart"]}
    )
    apart = [name for name in found if name.endswith("_apart")]
    assert {"metadapt_apart", "dag_uniform_apart", "s_metadapt_apart"} < {*apart}
    for name in apart:
        namesake = found[name.removesuffix("_apart")]
        assert namesake.alpha_fold == "images"
        assert found[name] == namesake.changed({"alpha_fold": "classes", "w_images": "half"})


def test_an_ablation_that_is_described_under_such_a_name_is_as_described(tmp_path):
    found = searches(tmp_path, {"ablate.dag_uniform_apart": {"steps": 9}})["dag_uniform_apart"]
    assert (found.steps, found.alpha_fold) == (9, "images")


def test_a_row_can_take_an_ablations_model(tmp_path):
    row = {"model": "resnet12_continued", "flip": True, "finetune": True}
    changes = {"evaluate.learners.tuned": row, "methods.first_dataset": ["tuned"]}
    assert searches(tmp_path, changes)["tuned"].block.kind == "residual"
    with pytest.raises(ShotlabError, match="model is continued"):
        searches(tmp_path, changes | {"evaluate.learners.tuned.model": "continued"})


def test_a_new_block_may_pool_features_that_pretraining_flattened(features, tmp_path):
    job = SearchJob(features, SEARCH.changed({"pool": True}), 0)
    job.network.save(tmp_path / "model.safetensors", "", 32)
    assert load_model(tmp_path / "model.safetensors").head.pool
    assert not features.pretrained.head.pool


@pytest.mark.slow
def test_the_blurred_stem_is_the_pretrained_stem_under_a_mean(trained_lab, monkeypatch):
    monkeypatch.chdir(trained_lab)
    (scoring,) = (one for one in chosen(Lab.read()) if one.method.name == "blurred_stem")
    images, stem = torch.tensor(blobs().images[:4]), load_model(scoring.runs[0].model_file()).stem
    expected = F.avg_pool2d(stem(images), 3, 1, 1, count_include_pad=False)
    learner = scoring.method.learner(scoring)
    torch.testing.assert_close(learner.vectors(learner(images)), expected.flatten(1))


@pytest.mark.slow
def test_the_centre_prior_reaches_every_row_on_the_stem_and_outdates_its_scores(
    trained_lab, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(trained_lab, tmp_path / "lab"))
    assert any(one.method.commands for one in on_the_stem())
    older = on_the_stem()[0].file  # As a release without the parameter wrote it.
    scores = json.loads(older.read_bytes())
    del scores["origin"]["params"]["method"]["centre_prior"]
    older.write_text(json.dumps(scores))
    edit_params(Path(), {"evaluate.centre_prior": 2.0})
    with pytest.raises(ShotlabError, match=r"needs pretrain\.normalise"):
        on_the_stem()
    edit_params(Path(), {"evaluate.centre_prior": 2.0, "pretrain.normalise": True})
    assert {"resnet12", "blurred_stem", "metadapt"} < {one.method.name for one in on_the_stem()}
    for scoring in on_the_stem():
        learner = scoring.method.learner(scoring)
        assert getattr(learner, "network", learner).head.prior == 2
        assert "method.centre_prior is 2.0, and it was scored with 0.0" in _reasons(scoring, [])
        assert not scoring.method.commands


def on_the_stem():
    return [one for one in chosen(Lab.read()) if one.group == GROUP and one.method.recipes]
