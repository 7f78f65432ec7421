"""Real DVC: a rerun, a kill and an experiment. Each test has its own copy of one small lab."""

import json
import os
import re
import shutil
import signal

import pytest
from photos import rows, shotlab
from projects import (
    ONLY_BASELINES,
    command,
    commit_all,
    edit_params,
    logged,
    new_project,
    repro,
    run_all,
    started,
    wait_for,
    write_dvc_file,
)
from services import with_database

from shotlab.core.params_file import read_yaml
from shotlab.pipeline.commands import history
from shotlab.pipeline.run.lock import keep_copy

pytestmark = pytest.mark.slow
MODEL = "artifacts/demo/glyphs/seed-0/pretrain/model.safetensors"


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a lab")
    assert shotlab("init", folder).exit_code == 0
    write_dvc_file(new_project(folder, ONLY_BASELINES))
    with_database(folder)
    assert repro(folder) == ["check_params", "download", "pretrain", "evaluate", "report"]
    commit_all(folder)
    return folder


@pytest.fixture
def project(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_run, tmp_path / "a lab", symlinks=True))
    return tmp_path / "a lab"


def unbroken(project, changes):
    """The model of an undisturbed run with these changes."""
    folder = project.with_name("unbroken")
    shutil.copytree(project / "artifacts", folder / "artifacts", dirs_exist_ok=True)
    run_all(new_project(folder, ONLY_BASELINES | changes), ["pretrain"])
    return (folder / MODEL).read_bytes()


def test_a_rerun_does_only_what_a_change_calls_for_here_and_in_a_clone(project, tmp_path):
    files = json.loads(command(project, "dvc", "metrics", "show", "--json"))[""]["data"]
    names = {name for file in files.values() for name in file["data"]}
    assert {"best_val_accuracy", "val_resnet12_5shot"} <= names
    assert not [name for name in names if "test" in name]
    assert len(json.loads(command(project, "dvc", "plots", "show", "--json"))["data"]) == 1

    command(project, "dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    commit_all(project)
    command(project, "dvc", "push")
    command(tmp_path, "git", "clone", project, clone := tmp_path / "clone")
    command(clone, "dvc", "pull")
    assert repro(clone) == []
    assert (clone / MODEL).read_bytes() == (project / MODEL).read_bytes()

    # Scoring one method less leaves the other's scores where they are.
    edit_params(project, {"evaluate.test_episodes": 3, "methods.main": ["resnet12"]})
    assert repro(project, "evaluate") == ["check_params", "evaluate"]
    assert (project / "results/demo/glyphs/seed-0/scores/pixels.json").exists()

    edit_params(project, {"pretrain.steps": -1})
    output, _ = (dvc := started(project, "dvc", "repro")).communicate(timeout=900)
    assert dvc.returncode
    assert "pretrain.steps is -1" in output
    assert (project / MODEL).exists()
    assert (project / "results/demo/glyphs/seed-0/pretrain.json").exists()


def test_after_a_kill_and_a_torn_lock_it_ends_with_the_same_model_and_trains_none_twice(project):
    changes = {"pretrain.steps": 120, "pretrain.validate_every": 20}
    edit_params(project, changes)
    shutil.rmtree(project / ".work" / "runs")
    dvc = started(project, "dvc", "repro", "pretrain")
    wait_for(lambda: [*project.glob(".work/runs/*/previous.pt")])
    # The new checkpoint gets its name only after the old one has moved aside.
    wait_for(lambda: [*project.glob(".work/runs/*/checkpoint.pt")])
    os.kill(dvc.pid, signal.SIGKILL)  # DVC alone: its stage must end by itself.
    dvc.communicate(timeout=180)
    assert not (project / MODEL).exists()

    output = command(project, "dvc", "repro", "pretrain")
    assert int(re.search(r"resuming from step (\d+)", output)[1]) >= 20
    assert (model := (project / MODEL).read_bytes()) == unbroken(project, changes)
    client, (run,) = logged(project, "params.`pretrain.steps` = '120'")
    assert run.info.status == "FINISHED"
    steps = [metric.step for metric in client.get_metric_history(run.info.run_id, "train_loss")]
    assert steps == sorted({*range(3, 121, 3), *range(20, 121, 20)})  # Validations log it too.

    # One that is cut between two stages is valid, so DVC removes the model and starts its stage.
    keep_copy()  # As the next stage would.
    lock = (project / "dvc.lock").read_text()
    (project / "dvc.lock").write_text(lock[: lock.index("  pretrain@")])
    output, _ = started(project, "dvc", "repro", "pretrain").communicate(timeout=180)
    assert "Run `shotlab recover`" in output
    (project / ".dvc/tmp/rwlock").write_text('{"rea')
    shutil.rmtree(project / ".work")
    assert shotlab("recover").stdout.count("was torn") == 2
    assert repro(project, "pretrain") == []
    assert (project / MODEL).read_bytes() == model
    assert "Nothing is torn" in shotlab("recover").stdout
    for torn in ("", lock[: lock.index("md5:") + 2]):
        (project / "dvc.lock").write_text(torn)
        assert "was torn" in shotlab("recover").stdout
        assert "pretrain@demo-glyphs-0" in read_yaml(project / "dvc.lock")["stages"]


def test_an_experiment_in_a_copy_is_logged_and_compared_although_git_ignores_its_scores(project):
    with (project / ".gitignore").open("a") as ignored:
        ignored.write("/results/demo/\n")
    command(project, "git", "rm", "-r", "--cached", "--ignore-unmatch", "results")
    commit_all(project)
    change = ["-S", "pretrain.lr=0.3", "evaluate"]
    command(project, "dvc", "exp", "run", "--temp", "--name", "bold", *change)

    _, (run,) = logged(project, "tags.dvc_experiment = 'bold' and tags.stage = 'pretrain'")
    assert (run.info.status, run.data.params["pretrain.lr"]) == ("FINISHED", "0.3")
    lock = project.with_name("lock.yaml")
    lock.write_text(command(project, "git", "show", f"{history.commit_of('bold')}:dvc.lock"))
    outputs = read_yaml(lock)["stages"]["pretrain@demo-glyphs-0"]["outs"]
    (md5,) = (output["md5"] for output in outputs if output["path"] == MODEL)
    cached = project / ".dvc/cache/files/md5" / md5[:2] / md5[2:]
    assert cached.read_bytes() == unbroken(project, {"pretrain.lr": 0.3})

    found = rows(shotlab("compare", "resnet12@bold", "resnet12@workspace", "--format", "csv"))
    assert [row["shot"] for row in found] == ["1", "5"]
    assert any(float(row["difference"]) for row in found)
    tree = command(project, "git", "ls-tree", "-r", history.commit_of("bold"))
    assert tree.count("120000 blob") == 2  # The links to the code, and not what lies behind them.
