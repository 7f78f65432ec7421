"""Every stage of dvc.yaml, run in this process on tiny parameters with two seeds."""

import contextlib
import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from photos import rows, shotlab
from projects import (
    MAIN_PATH,
    dvc_stages,
    edit_params,
    logged,
    new_project,
    run_stage,
    without_figures,
)

from shotlab.bsmall.export import SparseModel
from shotlab.core.method import Method
from shotlab.core.storage import read_json, write_json
from shotlab.evaluation.scores import Scores
from shotlab.methods.metadapt.controllers.modules import ControlledNetwork
from shotlab.methods.metadapt.search.job import SearchJob
from shotlab.methods.metadapt.search.network import SearchedNetwork
from shotlab.training.pretrain import PretrainJob

pytestmark = pytest.mark.slow
SHORT = {"search": {"steps": 1}, "controllers": {"steps": 1}, "test_episodes": 2}
CONTROLS = {"positive_controls.families": SHORT}
EXPORT = "artifacts/demo/bsmall/sinusoid/seed-0/sinusoid/models/bsmall.safetensors"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The test splits are away from the disk while anything is trained or chosen."""
    folder = new_project(tmp_path_factory.mktemp("a lab"), {"seeds": [0, 1]} | CONTROLS, dvc=True)
    hidden = {}
    for name, _, dependencies, outputs in dvc_stages(folder):
        if name.startswith("evaluate"):
            needed = [path for path in hidden if path in dependencies]
            for path in needed:
                (folder / path).write_bytes(hidden.pop(path))
        run_stage(folder, name)
        assert [output for output in outputs if not (folder / output).exists()] == []
        for path in outputs:
            if path.endswith("test.safetensors"):
                hidden[path] = (folder / path).read_bytes()
                (folder / path).unlink()
    return folder


@pytest.fixture
def copy(project, tmp_path):
    shutil.copytree(
        project, tmp_path / "copy", ignore=shutil.ignore_patterns("src", "mlflow.db", "runs")
    )
    return tmp_path / "copy"


def model(folder, name, dataset="glyphs", seed=0):
    return folder / f"artifacts/demo/{dataset}/seed-{seed}/{name}/model.safetensors"


def test_training_and_selection_never_read_a_test_class(project, copy):
    for name, _, dependencies, _ in dvc_stages(project):
        reads_test = any(
            re.search(r"/data(/test.*)?$", d) for d in dependencies if "artifacts" in d
        )
        assert reads_test == name.startswith(
            ("evaluate@", "evaluate_best@", "evaluate_bsmall@", "controller_evaluate@")
        ), name
    (copy / "artifacts/demo/glyphs/data/test.safetensors").unlink()
    run_stage(copy, "search@demo-glyphs-0")
    assert model(copy, "search").read_bytes() == model(project, "search").read_bytes()
    with pytest.raises((SystemExit, FileNotFoundError), match=r"test\.safetensors"):
        run_stage(copy, "evaluate@demo-glyphs-0")


def test_the_search_the_ablations_and_the_controllers_receive_the_winning_rates(copy):
    rates = {"lr": 0.0123, "alpha_lr": 0.0456}
    write_json(copy / "artifacts/demo/glyphs/tune/winner.json", "winner", {"values": rates})
    write_json(
        copy / "artifacts/demo/glyphs/tune_controllers/winner.json",
        "winner",
        {"values": {"lr": 0.789}},
    )
    for name, stage in (
        ("search", "search@demo-glyphs-0"),
        ("dag_first_order", "ablate@demo-glyphs-0-dag_first_order"),
    ):
        before = SearchedNetwork.load(model(copy, name))
        run_stage(copy, stage)
        after = SearchedNetwork.load(model(copy, name))
        assert after.search.model_dump(include=set(rates)) == rates
        assert not torch.equal(after.block.alpha, before.block.alpha)
    run_stage(copy, "controllers@demo-glyphs-0")
    assert ControlledNetwork.load(model(copy, "controllers")).control.lr == 0.789


def test_the_winner_is_the_best_trial_and_the_first_has_the_papers_rates(project):
    trials = read_json(project / "results/demo/glyphs/tune.json", "record")["trials"]
    assert trials[0]["values"] == {"lr": 0.001, "alpha_lr": 0.0003}
    winner = read_json(project / "artifacts/demo/glyphs/tune/winner.json", "winner")
    assert winner["values"] == max(trials, key=lambda trial: trial["score"])["values"]


def test_more_trials_extend_the_stages_study_and_none_use_the_rates_as_written(copy):
    edit_params(copy, {"tune.trials": 2})
    run_stage(copy, "tune@demo-glyphs")
    earlier = len(logged(copy, "tags.trial LIKE '%'")[1])
    edit_params(copy, {"tune.trials": 3})
    run_stage(copy, "tune@demo-glyphs")
    assert len(logged(copy, "tags.trial LIKE '%'")[1]) == earlier + 1

    edit_params(copy, {"tune.trials": 0, "search.lr": 0.5})
    run_stage(copy, "tune@demo-glyphs")
    run_stage(copy, "search@demo-glyphs-0")
    assert SearchedNetwork.load(model(copy, "search")).search.lr == 0.5


def test_a_committed_winner_serves_another_seed_until_a_parameter_changes(copy, monkeypatch):
    edit_params(copy, {"tune.reuse": True})
    run_stage(copy, "tune@demo-glyphs")
    winner, record = (
        copy / "artifacts/demo/glyphs/tune/winner.json",
        copy / "results/demo/glyphs/tune.json",
    )
    first, trials = winner.read_bytes(), read_json(record, "record")["trials"]
    assert (copy / "winners/demo/glyphs-tune.json").exists()
    shutil.rmtree(copy / "tracking")
    edit_params(copy, {"seeds": [1]})
    monkeypatch.setattr(SearchJob, "step", lambda *_: sys.exit("It tuned again."))
    run_stage(copy, "tune@demo-glyphs")
    assert (winner.read_bytes(), read_json(record, "record")["trials"]) == (first, trials)
    edit_params(copy, {"pretrain.lr": 0.01})
    with pytest.raises(SystemExit, match="It tuned again"):
        run_stage(copy, "tune@demo-glyphs")


def test_the_transfer_keeps_the_sources_alpha_on_the_targets_stem(project):
    for seed in (0, 1):
        source = SearchedNetwork.load(model(project, "search", "glyphs", seed))
        native = SearchedNetwork.load(model(project, "search", "symbols", seed))
        moved = SearchedNetwork.load(model(project, "metadapt_transferred", "symbols", seed))
        assert torch.equal(moved.block.alpha, source.block.alpha)
        assert not torch.equal(moved.block.alpha, native.block.alpha)
        torch.testing.assert_close(moved.stem.state_dict(), native.stem.state_dict())


def test_the_uniform_ablation_keeps_alpha_uniform(project):
    assert torch.equal(
        SearchedNetwork.load(model(project, "dag_uniform")).block.alpha, torch.zeros(6, 7)
    )


def test_the_report_pools_the_seeds(project):
    results = pd.read_csv(project / "reports/demo/results.csv")
    assert (
        ",".join(results.columns[:9]) == "dataset,method,way,shot,metric,mean,ci95,episodes,seeds"
    )
    methods = results.groupby("dataset")["method"].nunique().to_dict()
    assert methods == {"glyphs": 15 + 7, "symbols": 4, "sinusoid": 4}
    by_seed = [
        series.values
        for seed in (0, 1)
        for series in Scores.load(
            project / f"results/demo/glyphs/seed-{seed}/scores/flip.json"
        ).series
        if (series.split, series.shot) == ("test", 5)
    ]
    assert by_seed[0] != by_seed[1]
    row = results.query("method == 'flip' and shot == 5").iloc[0]
    assert (row["mean"], row["seeds"]) == (pytest.approx(np.mean(by_seed), abs=1e-3), 2)


def test_the_report_is_whole(project):
    page = (project / "reports/demo/README.md").read_text(encoding="utf-8")
    assert "The data is synthetic" in page
    unrun = [line for line in page.splitlines() if "not run" in line.lower()]
    assert all(re.search("2-way|mini_imagenet|^Of ", line) for line in unrun)
    assert "not measured" not in page
    assert not re.search(r"\bnan\b", page)
    figures = {f"figures/{path.name}" for path in project.glob("reports/demo/figures/*.png")}
    assert set(re.findall(r"\]\((figures/.*?)\)", page)) == figures
    assert len(figures) == len(list(project.glob("reports/demo/figures/*.pdf"))) == 12
    tables = [path.read_text("ascii") for path in project.glob("reports/demo/tables/*.tex")]
    assert len(tables) == page.count("\n|:-") - 1  # The key to the verdicts holds no result.


def test_what_is_taken_out_loses_its_stages_and_is_marked_not_run(project, tmp_path):
    folder = new_project(tmp_path, MAIN_PATH, dvc=True)
    stages = {name.split("@")[0] for name, *_ in dvc_stages(folder)}
    assert not {name for name in stages if name.startswith(("ablate", "transfer", "b"))}
    shutil.copytree(project / "results", folder / "results")
    with without_figures():
        run_stage(folder, "report@demo")
    claims = pd.read_csv(folder / "reports/demo/claims.csv")
    ran = set(claims.query("verdict != 'not run'")["claim"])
    assert ran == {"metadapt_vs_resnet12", "controllers", "flip", "finetune"}
    assert set(claims.query("dataset == 'mini_imagenet'")["verdict"]) == {"not run"}


def test_a_new_evaluation_parameter_rescores_only_the_methods_that_use_it(copy, monkeypatch):
    run_stage(copy, "evaluate@demo-glyphs-0")
    computed, compute = [], Method.measure
    monkeypatch.setattr(
        Method, "measure", lambda m, *more: computed.append(m.name) or compute(m, *more)
    )
    edit_params(copy, {"evaluate.finetune.steps": 2})
    run_stage(copy, "evaluate@demo-glyphs-0")
    assert computed == ["metadapt", "s_metadapt"]


def test_every_stage_has_a_finished_run_that_says_where_it_came_from(project):
    client, found = logged(project)
    stages = [run for run in found if "mlflow.parentRunId" not in run.data.tags]
    assert (
        len({run.info.run_name for run in stages}) == len(stages) == len(dvc_stages(project)) - 2
    )  # `check_params` and `controller_code` have none.
    assert {run.info.status for run in found} == {"FINISHED"}
    for run in found:
        assert {"stage", "profile", "fingerprint", "mlflow.source.git.commit"} <= set(run.data.tags)
        assert run.data.params
        assert not [name for name in run.data.metrics if "test_" in name and "images" not in name]
    search = next(run for run in stages if run.info.run_name == "search glyphs seed 1")
    assert [m.step for m in client.get_metric_history(search.info.run_id, "train_loss")] == [1, 2]
    assert {"best_val_accuracy", "check_large_kernels"} < search.data.metrics.keys()
    report = next(run for run in stages if run.info.run_name == "report")
    assert "check_glyphs_metadapt_labels_change_5shot" in report.data.metrics
    assert [file.path for file in client.list_artifacts(search.info.run_id)] == ["curves.png"]

    tune = next(run for run in stages if run.info.run_name == "tune glyphs")
    assert len(logged(project, f"tags.mlflow.parentRunId = '{tune.info.run_id}'")[1]) == 2


def test_the_reported_bytes_are_those_of_the_exported_file(project):
    size = (project / EXPORT).stat().st_size
    assert f" {size:,} " in (project / "reports/demo/README.md").read_text("utf-8")


def test_a_layer_that_is_pruned_away_is_reported_beside_its_scores(copy, capsys):
    pruned = SparseModel.load(copy / EXPORT)
    pruned.masks["2.weight"].fill_(False)
    pruned.save(copy / EXPORT, "")
    run_stage(copy, "evaluate_sinusoid@demo-sinusoid-0")
    assert "bsmall: layer 2 is pruned away" in capsys.readouterr().err
    with without_figures():
        run_stage(copy, "report@demo")
    assert "**(pruned away: layer 2)**" in (copy / "reports/demo/README.md").read_text("utf-8")
    with contextlib.chdir(copy):
        compared = {
            row["note"] for row in rows(shotlab("compare", "bsmall", "maml", "--format", "csv"))
        }
    assert compared == {"A transductive; B transductive", "A pruned away: layer 2"}
    notes = pd.read_csv(copy / "reports/demo/results.csv").query("dataset == 'sinusoid'")
    assert set(notes.query("method == 'bsmall'")["note"]) == {"pruned away: layer 2"}
    assert notes.query("method == 'maml'")["note"].isna().all()
    assert set(notes.query("method == 'maml'")["parameters"]) == {1761}
    assert notes.query("method == 'bsmall'")["parameters"].max() <= 1761 - 40 * 40
    claims = pd.read_csv(copy / "reports/demo/claims.csv").query("dataset == 'sinusoid'")
    assert set(claims["note"]) == {"pruned away: layer 2"}


def test_an_interrupted_stage_leaves_no_result_and_resumes_its_run(project, copy, monkeypatch):
    step, steps = PretrainJob.step, []

    def interrupted_once(job, number):
        steps.append(number)
        if steps == [0, 1, 2, 3, 4]:
            raise KeyboardInterrupt
        return step(job, number)

    monkeypatch.setattr(PretrainJob, "step", interrupted_once)
    model(copy, "pretrain").unlink()
    with pytest.raises(SystemExit, match="Interrupted"):
        run_stage(copy, "pretrain@demo-glyphs-0")
    assert not model(copy, "pretrain").exists()
    assert logged(copy)[1][0].info.status == "KILLED"

    run_stage(copy, "pretrain@demo-glyphs-0")
    assert steps == [0, 1, 2, 3, 4, 3, 4, 5]
    assert model(copy, "pretrain").read_bytes() == model(project, "pretrain").read_bytes()
    client, (run,) = logged(copy)
    assert run.info.status == "FINISHED"
    history = client.get_metric_history(run.info.run_id, "train_loss")
    assert [metric.step for metric in history] == [1, 2, 3, 4, 5, 6]


def test_a_diverging_stage_stops_with_one_message_and_no_model(copy):
    edit_params(copy, {"pretrain.lr": 1e30})
    model(copy, "pretrain").unlink()
    with pytest.raises(SystemExit, match="not finite"):
        run_stage(copy, "pretrain@demo-glyphs-0")
    assert not model(copy, "pretrain").exists()
    assert len(list(copy.glob(".work/runs/*/checkpoint.pt"))) == 1
    assert logged(copy)[1][0].info.status == "FAILED"


def test_a_stage_refuses_episodes_that_the_downloaded_images_cannot_fill(copy):
    edit_params(copy, {"search.episode.shot": 35})
    with pytest.raises(SystemExit, match=r"40 images in each half of .*\n.*under search"):
        run_stage(copy, "search@demo-glyphs-0")
    assert logged(copy)[1] == []
