"""The lab's own MLflow store: in any folder, after a move, and with runs that waited unsent."""

import json
import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path
from unittest import mock

import pytest
from services import mlflow_runs

from shotlab.core.hashing import digest
from shotlab.core.storage import write_json
from shotlab.pipeline.tracking import store
from shotlab.pipeline.tracking.live import LiveRun
from shotlab.pipeline.tracking.sync import sync
from shotlab.pipeline.tracking.writer import Writer

STORED = Path(__file__).parents[2] / "stored"


def log_a_report(lab, name):
    (lab / "report").mkdir(parents=True, exist_ok=True)
    (lab / "report" / "page.md").write_text(name)
    with chdir(lab), LiveRun("demo", name, {}) as run:
        run.log_folder(lab / "report")


def reports(lab):
    """Each run's file, from where MLflow says that it is, which must be in the lab."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    with chdir(lab):
        places = [run.info.artifact_uri for run in mlflow_runs("demo").values()]
    pages = [Path(get_artifact_repository(one).download_artifacts("page.md")) for one in places]
    assert all(page.is_relative_to(lab) for page in pages)
    return sorted(page.read_text() for page in pages)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):
            patch.delenv(name, raising=False)
        log_a_report(folder := tmp_path_factory.mktemp("labs") / "my%20lab, why? #1", "first")
    return folder


@pytest.fixture
def lab(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "lab"))
    return tmp_path / "lab"


def test_a_new_store_is_made_inside_a_lab_with_any_name(original):
    assert reports(original) == ["first"]
    assert list(original.parent.iterdir()) == [original]


@pytest.mark.parametrize("name", ["my%20lab", "why?", "café 100%"])
def test_a_copied_lab_keeps_all_its_files_to_itself(original, tmp_path, name):
    before = sorted(original.rglob("page.md"))
    log_a_report(lab := shutil.copytree(original, tmp_path / name), "second")
    assert reports(lab) == ["first", "second"]
    assert (sorted(original.rglob("page.md")), list(tmp_path.iterdir())) == (before, [lab])


def test_a_moved_lab_shows_its_earlier_files(lab, tmp_path):
    assert reports(lab) == ["first"]
    assert reports(lab.rename(tmp_path / "moved")) == ["first"]
    assert not lab.exists()


def test_files_that_a_moved_lab_wrote_to_its_old_path_are_fetched(lab):
    shutil.rmtree(lab / "tracking" / "files")
    assert reports(lab) == ["first"]


@pytest.mark.parametrize(
    ("name", "stray"), [("why?", "why"), ("my%20lab", "my lab/tracking/mlflow.db")]
)
def test_runs_that_were_kept_outside_such_a_lab_come_into_it(original, tmp_path, name, stray):
    lab = shutil.copytree(original, tmp_path / name)
    (tmp_path / stray).parent.mkdir(parents=True, exist_ok=True)
    (lab / "tracking" / "mlflow.db").rename(tmp_path / stray)
    (lab / "tracking" / "mlflow.db").touch()
    assert reports(lab) == ["first"]


def test_an_experiment_with_a_place_of_the_users_choice_keeps_it(lab):
    with closing(sqlite3.connect(store.database())) as database, database:
        database.execute("UPDATE experiments SET artifact_location = 's3://team/tracking/files'")
    places = {experiment.artifact_location for experiment in store.connect().search_experiments()}
    assert places == {"s3://team/tracking/files"}


def leave_unsent(lab, version, uri=None):
    """Put a stored sample where its version belongs. Version 1 names its folder in full."""
    text = (STORED / f"unsent-{version}.json").read_text()
    (folder := lab / "tracking" / "unsent" / digest(uri)).mkdir(parents=True)
    (folder / "1.json").write_text(text.replace('"/tmp/lab/report"', json.dumps(f"{lab}/report")))
    return folder / "1.json"


@pytest.mark.parametrize("version", [1, 2])
def test_runs_that_waited_unsent_are_sent_once_although_the_first_try_fails(lab, version):
    waiting = leave_unsent(lab, version)
    record = {"stage": "search", "params": {"search": {"lr": 0.1}}, "fingerprint": "f" * 64}
    record |= {"commit": "c" * 40, "mlflow_run": None, "seconds": 1}
    write_json(Path("results/earlier/glyphs/seed-0/search.json"), "record", record)
    with mock.patch.object(Writer, "log_folder", side_effect=ConnectionError):
        sync()
    assert waiting.exists()
    sync()
    assert not waiting.exists()
    runs, client = mlflow_runs("earlier"), store.connect()
    assert {name: run.info.status for name, run in runs.items()} == {
        "search glyphs seed 0": "FINISHED",
        "trial 0": "KILLED",
    }
    run = runs["search glyphs seed 0"]
    number = run.info.run_id
    assert (run.data.params, run.data.tags["file"][-11:]) == ({"search.lr": "0.1"}, "search.json")
    assert [one.step for one in client.get_metric_history(number, "val_accuracy")] == [1, 2]
    assert [file.path for file in client.list_artifacts(number)] == ["curves.png", "page.md"]
    assert runs["trial 0"].data.tags["mlflow.parentRunId"] == number


def test_runs_that_wait_for_another_store_go_on_waiting(lab):
    waiting = leave_unsent(lab, 2, "sqlite:///team.db")
    sync()
    assert (waiting.exists(), mlflow_runs("earlier")) == (True, {})
