"""The stages, on copies of the one trained lab."""

import contextlib
import hashlib
import json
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
    ONLY_BASELINES,
    edit_params,
    logged,
    new_project,
    plan_of,
    run_all,
    run_report,
    run_stage,
)

from shotlab.bsmall.export import SparseModel
from shotlab.core.hashing import content_digest
from shotlab.core.storage import read_json, write_json
from shotlab.evaluation.method import Scoring
from shotlab.evaluation.scores import Scores
from shotlab.methods.metadapt.search import SearchJob
from shotlab.models.loading import load_model
from shotlab.models.resnet12 import Stem
from shotlab.pipeline.freshness import why_stale
from shotlab.report.results import Results
from shotlab.training.pretrain import PretrainJob

pytestmark = pytest.mark.slow
EXPORT = "artifacts/demo/bsmall/sinusoid/seed-0/sinusoid/models/bsmall.safetensors"


@pytest.fixture
def project(trained_lab):
    return trained_lab


@pytest.fixture
def copy(trained_lab, tmp_path):
    left_out = shutil.ignore_patterns("reports", "mlflow.db", "runs")
    return shutil.copytree(trained_lab, tmp_path / "copy", ignore=left_out)


def model(folder, name, dataset="glyphs", seed=0):
    return folder / f"artifacts/demo/{dataset}/seed-{seed}/{name}/model.safetensors"


def test_every_stage_writes_what_the_plan_says_and_no_placeholder(project):
    written = {project / stage.record for stage in plan_of(project)}
    assert {
        path for path in project.glob("results/**/*.json") if "scores" not in path.parts
    } == written
    for stage in plan_of(project):
        assert all((project / path).exists() for paths in stage.outputs.values() for path in paths)


def test_scoring_needs_the_test_classes_which_were_hidden_from_all_training(copy):
    """`run_all` keeps them off the disk while anything is trained or chosen."""
    (copy / "artifacts/demo/glyphs/data/test.safetensors").unlink()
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
        before = load_model(model(copy, name))
        run_stage(copy, stage)
        after = load_model(model(copy, name))
        assert after.search.model_dump(include=set(rates)) == rates
        assert not torch.equal(after.block.alpha, before.block.alpha)
        shown = json.loads(model(copy, name).with_name("metrics.json").read_bytes())
        assert {key: shown[f"used.search.{key}"] for key in rates} == rates
    run_stage(copy, "controllers@demo-glyphs-0")
    assert load_model(model(copy, "controllers")).control.lr == 0.789


def test_the_winner_is_the_best_trial_and_the_first_has_the_papers_rates(project):
    trials = read_json(project / "results/demo/glyphs/tune.json", "record")["trials"]
    assert trials[0]["values"] == {"lr": 0.001, "alpha_lr": 0.0003}
    winner = read_json(project / "artifacts/demo/glyphs/tune/winner.json", "winner")
    assert winner["values"] == max(trials, key=lambda trial: trial["score"])["values"]


def test_more_trials_extend_the_stages_study_and_none_use_the_rates_as_written(copy, monkeypatch):
    record, step, jobs = copy / "results/demo/glyphs/tune.json", SearchJob.step, set()
    earlier = read_json(record, "record")["trials"]
    monkeypatch.setattr(SearchJob, "step", lambda job, n: jobs.add(job) or step(job, n))
    edit_params(copy, {"tune.trials": 3})
    run_stage(copy, "tune@demo-glyphs")
    assert (read_json(record, "record")["trials"][:-1], len(jobs)) == (earlier, 1)

    edit_params(copy, {"tune.trials": 0, "search.lr": 0.5})
    run_stage(copy, "tune@demo-glyphs")
    run_stage(copy, "search@demo-glyphs-0")
    assert load_model(model(copy, "search")).search.lr == 0.5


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
    (copy / "artifacts/demo/glyphs/seed-0").rename(copy / "artifacts/demo/glyphs/seed-1")
    edit_params(copy, {"seeds": [1]})
    monkeypatch.setattr(SearchJob, "step", lambda *_: sys.exit("It tuned again."))
    run_stage(copy, "tune@demo-glyphs")
    assert (winner.read_bytes(), read_json(record, "record")["trials"]) == (first, trials)
    edit_params(copy, {"pretrain.lr": 0.01})
    with pytest.raises(SystemExit, match="It tuned again"):
        run_stage(copy, "tune@demo-glyphs")


def test_the_transfer_keeps_the_sources_alpha_on_the_targets_stem(project):
    source, native = (load_model(model(project, "search", name)) for name in ("glyphs", "symbols"))
    moved = load_model(model(project, "metadapt_transferred", "symbols"))
    assert torch.equal(moved.block.alpha, source.block.alpha)
    assert not torch.equal(moved.block.alpha, native.block.alpha)
    torch.testing.assert_close(moved.stem.state_dict(), native.stem.state_dict())


def test_test_classes_that_the_transfers_source_trained_on_are_counted(copy):
    source, target = (copy / f"results/demo/{name}/download.json" for name in ("glyphs", "symbols"))
    record = read_json(target, "record")
    record["counts"]["test"] = {next(iter(read_json(source, "record")["counts"]["train"])): 9}
    write_json(target, "record", record)
    with contextlib.chdir(copy):
        results = Results(plan_of(copy))
        assert list(map(results.seen_classes, ("glyphs", "symbols"))) == [{"symbols": 1}, {}]


def test_the_uniform_ablation_keeps_alpha_uniform(project):
    assert torch.equal(load_model(model(project, "dag_uniform")).block.alpha, torch.zeros(6, 7))


def pages(folder):
    return "".join(page.read_text("utf-8") for page in sorted(folder.glob("reports/demo/*.md")))


def test_the_report_has_every_method_and_pools_the_seeds(project, copy):
    results = pd.read_csv(project / "reports/demo/results.csv")
    assert (
        ",".join(results.columns[:9]) == "dataset,method,way,shot,metric,mean,ci95,episodes,seeds"
    )
    methods = results.groupby("dataset")["method"].nunique().to_dict()
    assert methods == {"glyphs": 24 + 7, "symbols": 4, "sinusoid": 4 + 4}

    edit_params(copy, ONLY_BASELINES | {"seeds": [0, 1]})
    run_report(run_all(copy, ["pretrain@demo-glyphs-1", "evaluate@demo-glyphs-1"]))
    by_seed = [
        series.values
        for file in sorted(copy.glob("results/demo/glyphs/seed-*/scores/resnet12.json"))
        for series in Scores.load(file).series
        if (series.split, series.shot) == ("test", 5)
    ]
    assert by_seed[0] != by_seed[1]
    results = pd.read_csv(copy / "reports/demo/results.csv")
    row = results.query("method == 'resnet12' and shot == 5").iloc[0]
    assert (row["mean"], row["seeds"]) == (pytest.approx(np.mean(by_seed), abs=1e-3), 2)


def test_the_report_is_whole(project):
    text = pages(project)
    assert "The data is synthetic" in text
    assert not re.search(r"\bnan\b", text)
    checks = pd.read_csv(project / "reports/demo/claims.csv").query("verdict == 'not run'")
    lacking = set(checks.query("way == 5 and dataset != 'mini_imagenet'")["claim"])
    assert lacking == {"second_order_apart", "more_operations_apart"}
    figures = {f"figures/{path.name}" for path in project.glob("reports/demo/figures/*.png")}
    assert set(re.findall(r"\]\((figures/.*?)\)", text)) == figures
    assert len(figures) == len(list(project.glob("reports/demo/figures/*.pdf"))) >= 12
    assert [path.read_text("ascii") for path in project.glob("reports/demo/tables/*.tex")]


def test_what_is_taken_out_loses_its_stages_and_is_marked_not_run(project, tmp_path):
    names = {stage.name for stage in plan_of(new_project(tmp_path, MAIN_PATH))}
    assert not {name for name in names if name.startswith(("ablate", "transfer", "b"))}
    shutil.copytree(project / "results", tmp_path / "results")
    run_report(tmp_path)
    claims = pd.read_csv(tmp_path / "reports/demo/claims.csv")
    ran = set(claims.query("verdict != 'not run'")["claim"])
    names = "metadapt_vs_resnet12", "controllers", "flip", "finetune"
    assert ran == {name + reading for name in names for reading in ("", "_apart")}
    assert set(claims.query("dataset == 'mini_imagenet'")["verdict"]) == {"not run"}


def test_a_new_evaluation_parameter_rescores_only_the_methods_that_use_it(copy, monkeypatch):
    computed, series = {}, Scoring.series
    monkeypatch.setattr(
        Scoring,
        "series",
        lambda one, *more: computed.setdefault(one.method.name) or series(one, *more),
    )
    edit_params(copy, {"evaluate.finetune.steps": 2})
    run_stage(copy, "evaluate@demo-glyphs-0")
    assert list(computed) == ["metadapt", "metadapt_apart", "resnet12_finetune", "s_metadapt"]


def test_scoring_one_method_leaves_the_others_scores_and_checks_alone(copy):
    folder = copy / "results/demo/glyphs/seed-0"
    before = {path: path.read_bytes() for path in folder.glob("scores/*")}
    checks = read_json(folder / "evaluate.json", "record")["checks"]
    edit_params(copy, MAIN_PATH | {"methods.main": ["resnet12"], "methods.first_dataset": []})
    run_stage(copy, "evaluate@demo-glyphs-0")
    assert {path: path.read_bytes() for path in folder.glob("scores/*")} == before
    assert read_json(folder / "evaluate.json", "record")["checks"] == checks


def test_rows_on_one_stem_take_each_image_through_it_once_between_them(copy, monkeypatch):
    def images_for(*rows):
        seen.clear()
        shutil.rmtree(copy / ".work/scores", ignore_errors=True)
        edit_params(copy, MAIN_PATH | {"methods.main": [*rows], "methods.first_dataset": []})
        run_stage(copy, "evaluate@demo-glyphs-0")
        return sum(count for count in seen if count > 8)  # Each row also probes with 8 images.

    seen, forward = [], Stem.forward
    monkeypatch.setattr(Stem, "forward", lambda stem, x: seen.append(len(x)) or forward(stem, x))
    assert images_for("resnet12", "dag_all_ops", "blurred_stem") == images_for("resnet12") > 0


def stale(folder):
    with contextlib.chdir(folder):
        stages = plan_of(folder)
        every = (one for stage in stages for one in stage.scorings if one.dataset == "glyphs")
        return {one.method.name: why for one in every if (why := why_stale(one, stages))}


def test_a_score_names_its_weights_and_is_stale_once_those_or_a_parameter_change(copy):
    origin = Scores.load(copy / "results/demo/glyphs/seed-0/scores/dag_all_ops.json").origin
    stem, search = origin["models"]
    assert (copy / search["file"], search["sha256"]) == (
        model(copy, "search"),
        hashlib.sha256(model(copy, "search").read_bytes()).hexdigest(),
    )
    assert search["params"]["search"] == load_model(model(copy, "search")).search.model_dump()
    assert stem["params"]["pretrain"]["steps"] == 6
    assert stale(copy) == {}

    edit_params(copy, {"pretrain.steps": 3})
    assert stale(copy)["resnet12"] == "pretrain.steps is 3, and its model was trained with 6"
    run_stage(copy, "pretrain@demo-glyphs-0")
    assert {"resnet12", "metadapt", "set_controllers"} < stale(copy).keys()
    assert not stale(copy).keys() & {"pixels", "best", "maml"}
    edit_params(copy, {"pretrain.steps": 6})
    assert stale(copy)["resnet12"] == "pretrain glyphs seed 0 has been trained again since"


@pytest.mark.parametrize(
    ("changes", "method", "why"),
    [
        ({"evaluate.queries": 9}, "pixels", "evaluate.queries is 9, and it was scored with 5"),
        ({"evaluate.finetune.lr": 0.5}, "metadapt", "finetune.lr is 0.5"),
        ({"search.alpha_lr": 0.1}, "dag_uniform", "search.alpha_lr is 0.1, and its study ran"),
        ({"evaluate.learners.resnet12.episodes": 2}, "resnet12", "episodes is 2"),
        ({"data.glyphs.size": 32}, "pixels", "data.glyphs.size is 32"),
        ({"bsmall.classification.lr": 0.5}, "maml", "lr is 0.5"),
    ],
)
def test_a_changed_parameter_is_named_before_anything_runs(
    trained_lab, tmp_path, changes, method, why
):
    (tmp_path / "results").symlink_to(trained_lab / "results")
    assert why in stale(new_project(tmp_path, changes))[method]


def test_a_stages_run_says_where_it_came_from_and_its_record_names_the_processor(copy):
    edit_params(copy, {"tune.steps": 1})
    run_all(copy, ["tune@demo-glyphs", "search@demo-glyphs-0"], mlflow=True)
    client, found = logged(copy)
    assert {run.info.status for run in found} == {"FINISHED"}
    for run in found:
        assert {"stage", "profile", "fingerprint", "mlflow.source.git.commit"} <= set(run.data.tags)
        assert run.data.params
    search, tune = (
        next(run for run in found if run.info.run_name == name)
        for name in ("search glyphs seed 0", "tune glyphs")
    )
    assert [m.step for m in client.get_metric_history(search.info.run_id, "train_loss")] == [1, 2]
    assert {"best_val_accuracy", "check_large_kernels"} < search.data.metrics.keys()
    assert [file.path for file in client.list_artifacts(search.info.run_id)] == ["curves.png"]
    assert len(logged(copy, f"tags.mlflow.parentRunId = '{tune.info.run_id}'")[1]) == 2
    record = read_json(copy / "results/demo/glyphs/seed-0/search.json", "record")
    assert record["mlflow_run"] == search.info.run_id
    assert torch.backends.cpu.get_cpu_capability() in record["machine"]["instructions"]


def test_the_reported_bytes_are_those_of_the_exported_file(project):
    size = (project / EXPORT).stat().st_size
    assert f" {size:,} " in pages(project)


def test_a_layer_that_is_pruned_away_is_reported_beside_its_scores(copy, capsys):
    pruned = SparseModel.load(copy / EXPORT)
    pruned.masks["2.weight"].fill_(False)
    pruned.save(copy / EXPORT, "")
    record = copy / "results/demo/bsmall/sinusoid/seed-0/sinusoid.json"
    as_if_trained = {"sha256": content_digest([(copy / EXPORT).parent])}
    write_json(record, "record", read_json(record, "record") | as_if_trained)
    run_stage(copy, "evaluate_sinusoid@demo-sinusoid-0")
    assert "bsmall on sinusoid: layer 2 is pruned away" in capsys.readouterr().err
    run_report(copy)
    assert "**(pruned away: layer 2)**" in pages(copy)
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
        run_stage(copy, "pretrain@demo-glyphs-0", mlflow=True)
    assert not model(copy, "pretrain").exists()
    assert logged(copy)[1][0].info.status == "KILLED"

    run_stage(copy, "pretrain@demo-glyphs-0", mlflow=True)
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
        run_stage(copy, "pretrain@demo-glyphs-0", mlflow=True)
    assert not model(copy, "pretrain").exists()
    assert len(list(copy.glob(".work/runs/*/checkpoint.pt"))) == 1
    assert logged(copy)[1][0].info.status == "FAILED"


def test_a_stage_refuses_episodes_that_the_downloaded_images_cannot_fill(copy):
    edit_params(copy, {"search.episode.shot": 35})
    with pytest.raises(SystemExit, match=r"40 images in each half of .*\n.*under search"):
        run_stage(copy, "search@demo-glyphs-0")
