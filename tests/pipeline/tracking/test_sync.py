"""MLflow as a view of results/: the stages' runs, and the table of methods."""

import json
import shutil
import socket
import sys
from pathlib import Path
from statistics import fmean
from unittest import mock

import pytest
from services import TrackingServer, mlflow_runs, with_database

from shotlab.core.storage import read_json, write_json
from shotlab.errors import ShotlabError
from shotlab.pipeline.commands import ui
from shotlab.pipeline.tracking import store
from shotlab.pipeline.tracking.live import LiveRun
from shotlab.pipeline.tracking.sync import sync
from shotlab.pipeline.tracking.writer import Writer

COMMITTED = Path(__file__).parents[3] / "results"
FOLDER = Path("results/demo/glyphs/seed-0")
CURVE = [{"step": step, "val_accuracy": 10.0 * step} for step in (1, 2, 3)]
CURRENT = "tags.current = 'true'"


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(with_database(tmp_path / "lab"))
    return tmp_path / "lab"


def trained(name, lr=0.1, run=None, section=None, **more):
    """Write a training's record, and return what a score's origin says of it."""
    params, weights = {section or name: {"lr": lr}}, more.pop("sha256", f"{name} at {lr}")
    record = {"stage": name, "title": f"{name} at {lr}", "params": params, "fingerprint": "f" * 64}
    record |= {"commit": "c", "mlflow_run": run, "seconds": 2.0, "sha256": weights}
    record |= {"curve": CURVE, "metrics": {"best_val_accuracy": 30.0}} | more
    write_json(path := FOLDER / f"{name}.json", "record", record)
    return {"record": path.as_posix(), "file": f"{name}.bin", "sha256": weights, "params": params}


def scored(method, accuracy, *models):
    series = [
        {"split": split, "way": way, "shot": 1, "metric": "accuracy", "values": values}
        for split, way, values in [
            ("val", 3, [accuracy - 1, accuracy + 1]),
            ("val", 10, [5]),
            ("test", 3, [99]),
        ]
    ]
    scores = {"dataset": "glyphs", "fingerprint": "f" * 64, "method": method, "seed": 0}
    scores |= {"parameters": 7, "transductive": False, "series": series}
    scores["origin"] = {"params": {"evaluate": {"way": 3}}, "models": models}
    write_json(FOLDER / "scores" / f"{method}.json", "scores", scores)


def steps(run):
    history = store.connect().get_metric_history(run.info.run_id, "val_accuracy")
    return [one.step for one in history]


def table(query=CURRENT):
    runs = mlflow_runs("demo methods", query)
    return {name: run.data.metrics["val_accuracy_1shot"] for name, run in runs.items()}


def test_a_record_that_was_never_logged_gets_one_run_with_its_models(lab):
    trained("search", checks={"moved": 0.5}, models={"small": {"curve": CURVE[:2]}})
    (FOLDER / "left_out.json").write_text('{"skipped": true}\n')
    Path("results/demo/plan.json").write_text("[]")
    for change in range(2):
        Path("results/demo/plan.json").write_text(f"[{change}]")
        sync(["demo"])
    runs = mlflow_runs("demo")
    run, small = runs.pop("search at 0.1"), runs.pop("search at 0.1 small")
    assert (runs, steps(run), steps(small)) == ({}, [1, 2, 3], [1, 2])
    assert run.data.params == {"search.lr": "0.1"}
    assert run.data.metrics == {"val_accuracy": 30, "best_val_accuracy": 30, "check_moved": 0.5}
    assert (run.info.status, run.info.end_time - run.info.start_time) == ("FINISHED", 2000)
    assert small.data.tags["mlflow.parentRunId"] == run.info.run_id


def test_a_run_that_lost_its_store_half_way_is_completed(lab, capsys):
    with LiveRun("demo", "live", {}) as run:
        run.log_metrics(CURVE[0])
        with mock.patch("mlflow.MlflowClient.log_batch", side_effect=ConnectionError) as log:
            run.log_metrics(CURVE[1])
            run.log_metrics(CURVE[2])
        trained("search", run=run.id)
    assert (log.call_count, capsys.readouterr().err.count("MLflow cannot")) == (1, 1)
    sync()
    (found,) = mlflow_runs("demo").values()
    assert (found.info.run_id, found.info.status, steps(found)) == (run.id, "FINISHED", [1, 2, 3])


def test_an_interrupted_sync_is_finished_by_the_next(lab):
    scored("net", 50, trained("search"))
    with (
        mock.patch.object(Writer, "end", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        sync()
    sync()
    (run,) = mlflow_runs("demo").values()
    assert (run.info.status, steps(run), table()) == (
        "FINISHED",
        [1, 2, 3],
        {"net glyphs seed 0": 50},
    )


def test_with_nothing_new_no_result_is_parsed_and_a_deleted_run_stays_deleted(lab):
    trained("search")
    sync()
    with mock.patch("shotlab.pipeline.tracking.views.read_record") as read:
        sync()
    assert not read.called
    store.connect().delete_run(mlflow_runs("demo")["search at 0.1"].info.run_id)
    trained("pretrain")
    sync()
    assert list(mlflow_runs("demo")) == ["pretrain at 0.1"]


def test_a_torn_file_is_named_and_hides_no_other(lab, capsys):
    scored("net", 50, trained("search"))
    for path in (FOLDER / "cut.json", FOLDER / "scores" / "cut.json"):
        path.write_text('{"format": "shot')
    sync()
    assert capsys.readouterr().err.count("cut.json is not shown") == 2
    assert table() == {"net glyphs seed 0": 50}


def test_a_methods_run_has_its_validation_scores_and_all_that_led_to_them(lab):
    models = [trained("left", 0.3, section="member"), trained("right", 0.2, section="member")]
    scored("net", 50, *models, trained("search"))
    sync()
    (run,) = mlflow_runs("demo methods", "tags.method = 'net'").values()
    assert run.data.metrics == {
        "val_accuracy_1shot": 50,
        "val_accuracy_10way_1shot": 5,
        "parameters": 7,
    }
    assert run.data.params == {
        "evaluate.way": "3",
        "search.lr": "0.1",
        "member.lr": "0.2",
        "left/member.lr": "0.3",
    }
    tags, stages = run.data.tags, mlflow_runs("demo")
    assert (tags["model_file"], tags["model_sha256"]) == ("search.bin", "search at 0.1")
    behind = [stages[name].info.run_id for name in ("left at 0.3", "right at 0.2", "search at 0.1")]
    assert tags["training_runs"].split() == behind
    assert all(f"/runs/{number})" in tags["mlflow.note.content"] for number in behind)


def test_only_the_scores_that_results_has_today_are_current(lab):
    for accuracy, lr in [(50, 0.1), (60, 0.2)]:
        scored("net", accuracy, trained("search", lr))
        sync()
    assert table() == {"net glyphs seed 0": 60}
    assert table("") == {"net glyphs seed 0": 60, "net glyphs seed 0 (not current)": 50}
    scored("net", 50, trained("search", 0.1))  # As after `git checkout`.
    sync()
    assert table("") == {"net glyphs seed 0": 50, "net glyphs seed 0 (not current)": 60}
    shutil.rmtree("results")
    sync()
    assert table() == {}


@pytest.mark.parametrize("change", [{"lr": 0.2, "sha256": "search at 0.1"}, {"sha256": "other"}])
def test_scores_whose_model_was_trained_again_are_not_current(lab, change):
    scored("net", 50, trained("search"))
    scored("pixels", 30)
    sync()
    trained("search", **change)
    sync()
    assert table() == {"pixels glyphs seed 0": 30}


def test_an_experiment_in_a_copy_is_shown_and_replaces_nothing_until_applied(lab, tmp_path):
    scored("net", 50, trained("search"))
    sync()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_ROOT", str(lab))
        patch.setenv("DVC_EXP_NAME", "faster")
        patch.chdir(shutil.copytree(lab / "results", tmp_path / "copy" / "results").parent)
        scored("net", 60, trained("search", 0.2))
        sync(["demo"])
    assert list(table().values()) == [50]
    assert list(table("tags.dvc_experiment = 'faster'").values()) == [60]
    shutil.copytree(tmp_path / "copy", lab, dirs_exist_ok=True)
    sync()
    assert table() == {"net glyphs seed 0": 60}


def test_ui_on_a_clone_sorts_the_methods_plots_a_rate_and_shows_a_study(lab, monkeypatch, capsys):
    source, copy = COMMITTED / "laptop/fc100", Path("results/laptop/fc100")
    methods = ["pixels", "resnet12", "dag_all_ops"]
    files = [f"seed-0/{name}" for name in ("pretrain", "search", "evaluate")]
    (copy / "seed-0/scores").mkdir(parents=True)
    for name in [*files, *(f"seed-0/scores/{method}" for method in methods)]:
        shutil.copy(source / f"{name}.json", copy / f"{name}.json")
    tuning = "laptop/bsmall/cifar_fs/tune/maml.json"
    Path("results", tuning).parent.mkdir(parents=True)
    stored = Path(__file__).parents[2] / "support/studies/accuracy.json"
    tuned = read_json(Path(shutil.copy(stored, Path("results", tuning))), "record")
    Path("params.yaml").write_text("profile: demo\n")
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///team.db")
    monkeypatch.setitem(sys.modules, "mlflow.cli", command := mock.Mock())
    ui.serve_runs(0)
    assert "127.0.0.1" in command.cli.main.call_args[0][0]
    assert not Path("team.db").exists()

    client = store.connect()
    experiment = client.get_experiment_by_name("laptop methods")
    page = f"#/experiments/{experiment.experiment_id}/runs?viewStateShareKey=methods"
    assert page in capsys.readouterr().out
    view = json.loads(experiment.tags["mlflow.sharedViewState.methods"])
    assert (view["orderByKey"], view["orderByAsc"]) == ("metrics.`val_accuracy_1shot`", False)
    order = [f"{view['orderByKey']} DESC"]
    runs = mlflow_runs("laptop methods", view["searchFilter"], order_by=order)

    def accuracy(method):
        every = read_json(copy / f"seed-0/scores/{method}.json", "scores")["series"]
        return round(
            fmean(next(s["values"] for s in every if (s["split"], s["shot"]) == ("val", 1))), 4
        )

    rows = [
        (run.data.tags["method"], run.data.metrics["val_accuracy_1shot"]) for run in runs.values()
    ]
    assert rows == [(one, accuracy(one)) for one in sorted(methods, key=accuracy, reverse=True)]
    rate = read_json(copy / "seed-0/search.json", "record")["params"]["search"]["alpha_lr"]
    assert float(runs["dag_all_ops fc100 seed 0"].data.params["search.alpha_lr"]) == rate
    assert "pretrain.lr" in runs["resnet12 fc100 seed 0"].data.params

    (study,) = (
        run.info.run_id
        for run in mlflow_runs("laptop", "tags.stage LIKE 'tune%'").values()
        if "mlflow.parentRunId" not in run.data.tags
    )
    assert [file.path for file in client.list_artifacts(study)] == ["study.png"]
    trials = mlflow_runs("laptop", f"tags.mlflow.parentRunId = '{study}'").values()
    plotted = {(float(t.data.params["lr"]), *t.data.metrics.values()) for t in trials}
    assert plotted == {
        (one["values"]["lr"], *[one["score"]] * (one["state"] == "complete"))
        for one in tuned["trials"]
    }


def test_ui_says_why_it_cannot_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for serve in (ui.serve_runs, ui.serve_studies):
        with pytest.raises(ShotlabError, match=r"There are no .* Run `dvc repro`"):
            serve(0)
    assert not list(tmp_path.iterdir())
    with_database(tmp_path)
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(ShotlabError, match="another --port"),
    ):
        ui.serve_runs(taken.getsockname()[1])
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    store.database().write_text("This is no database.")
    # MLflow tries ten times.
    with mock.patch("time.sleep"), pytest.raises(ShotlabError, match="If it is damaged"):
        ui.serve_runs(0)
    monkeypatch.setitem(sys.modules, "optuna_dashboard", None)
    with pytest.raises(ShotlabError, match="pip install optuna-dashboard"):
        ui.serve_studies(0)


@pytest.mark.slow
def test_a_teams_server_gets_what_it_missed_and_keeps_a_colleagues_rows(lab, tmp_path, monkeypatch):
    store.database().unlink()
    server = TrackingServer(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
    with LiveRun("demo", "missed", {}) as run:
        scored("net", 50, trained("search", run=run.id))
    with server:
        sync(["demo"])
        with LiveRun("demo", "live", {}) as run:
            run.log_folder(FOLDER / "scores")
        runs = mlflow_runs("demo")
        assert (steps(runs["search at 0.1"]), runs["live"].info.status) == ([1, 2, 3], "FINISHED")
        assert [file.path for file in store.connect().list_artifacts(run.id)] == ["net.json"]
        assert not store.database().exists()
        monkeypatch.chdir(with_database(tmp_path / "colleague"))
        scored("pixels", 30)
        sync(["demo"])
        assert table() == {"net glyphs seed 0": 50, "pixels glyphs seed 0": 30}
