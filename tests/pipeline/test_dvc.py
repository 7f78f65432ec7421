"""What real `dvc repro` reruns after each kind of change. Each test has its own copy of one lab."""

import json
import re
import shutil

import pytest
from photos import rows, shotlab
from projects import (
    MAIN_PATH,
    ONLY_BASELINES,
    command,
    commit_all,
    drop_sections,
    dvc_stages,
    edit_params,
    logged,
    new_project,
    repro,
    run_stage,
    started,
    without_figures,
)

from shotlab.models.network import Network
from shotlab.pipeline.commands import history

pytestmark = pytest.mark.slow
SEED = "artifacts/demo/glyphs/seed-0"
SEARCHING = ["tune", "search", "tune_controllers", "controllers"]
GATE = """
from torch import nn

class Gate(nn.Linear):
    def forward(self, support, labels, way):
        return super().forward(support.amax((1, 3, 4)))
"""


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """With only the baselines listed."""
    folder = tmp_path_factory.mktemp("a lab")
    assert shotlab("init", folder).exit_code == 0
    new_project(folder, ONLY_BASELINES)
    output = command(folder, "dvc", "repro")
    commit_all(folder)
    return folder, output


@pytest.fixture
def project(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_run[0], tmp_path / "a lab", symlinks=True))
    return tmp_path / "a lab"


def refused(folder):
    output, _ = (process := started(folder, "dvc", "repro")).communicate(timeout=900)
    assert process.returncode
    return output


def test_only_what_the_listed_methods_need_is_run(first_run):
    folder, output = first_run
    assert re.findall(r"Running stage '(\w+)@.*\n.*\nSkipped", output) == SEARCHING
    stages = {run.data.tags["stage"] for run in logged(folder)[1]}
    assert stages == {"download", "pretrain", "evaluate", "report"}


def test_a_second_run_does_nothing_and_an_evaluation_parameter_retrains_nothing(project):
    assert repro(project) == []
    edit_params(project, {"evaluate.test_episodes": 3})
    assert repro(project, "evaluate") == ["check_params", "evaluate"]


def test_a_wrong_value_stops_the_run_before_dvc_removes_a_finished_stages_outputs(project):
    edit_params(project, {"pretrain.steps": -1})
    assert "pretrain.steps is -1" in refused(project)
    assert (project / SEED / "pretrain/model.safetensors").exists()
    assert (project / "results/demo/glyphs/seed-0/pretrain.json").exists()


def test_unneeded_stages_and_sections_can_go_and_their_stages_come_back(project):
    whole = (project / "params.yaml").read_text()
    drop_sections(project, "bsmall", "transfer", *SEARCHING)
    assert shotlab("stages").exit_code == 0
    names = [name.partition("@")[0] for name, *_ in dvc_stages(project)]
    assert names == ["check_params", "download", "pretrain", "evaluate", "report"]
    assert repro(project, "evaluate") == ["check_params"]
    (project / "params.yaml").write_text(whole)
    edit_params(project, {"methods.main": ["dag_all_ops"]})
    assert "Run the command again" in refused(project)
    assert "search@demo-glyphs-0" in [name for name, *_ in dvc_stages(project)]


def test_a_stems_file_is_watched_and_may_be_absent_once_read(project):
    network = Network.load(project / SEED / "pretrain/model.safetensors")
    shutil.copyfile(
        project / SEED / "pretrain/model.safetensors", stem := project / "stem.safetensors"
    )
    edit_params(project, {"pretrain.stem": {"weights": stem.name}})
    assert repro(project, "pretrain") == ["check_params", "pretrain"]
    next(network.parameters()).detach().add_(1)
    network.save(stem, "another", 16)
    assert repro(project, "pretrain") == ["check_params", "pretrain"]
    stem.unlink()
    assert repro(project, "pretrain") == ["check_params"]


def test_a_push_and_a_pull_leave_a_second_clone_nothing_to_run(project, tmp_path):
    command(project, "dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    commit_all(project)
    command(project, "dvc", "push")
    command(tmp_path, "git", "clone", project, "clone")
    command(tmp_path / "clone", "dvc", "pull")
    assert repro(tmp_path / "clone") == []
    model = f"{SEED}/pretrain/model.safetensors"
    assert (tmp_path / "clone" / model).read_bytes() == (project / model).read_bytes()


def test_skipped_stages_run_once_listed_and_a_plug_in_then_reruns_nothing_else(project):
    new_project(project, MAIN_PATH)
    assert repro(project, "evaluate") == ["check_params", *SEARCHING, "evaluate"]
    files = json.loads(command(project, "dvc", "metrics", "show", "--json"))[""]["data"]
    names = {name for file in files.values() for name in file["data"]}
    assert {"best_val_accuracy", "val_metadapt_5shot"} <= names
    assert not [name for name in names if "test" in name]
    assert len(json.loads(command(project, "dvc", "plots", "show", "--json"))["data"]) == 3

    (file := project / "plugins" / "gate.py").write_text(GATE)
    edit_params(project, {"plugins.controllers.gate.use": "plugins.gate.Gate"})
    own = [f"controller_{role}" for role in ("code", "tune", "train", "evaluate")]
    assert repro(project, "evaluate", "controller_evaluate") == ["check_params", *own]
    with without_figures():
        run_stage(project, "report@demo")
    page = (project / "reports/demo/README.md").read_text()
    assert re.search(r"`gate` +\| controller .*`controllers`", page)
    found = rows(shotlab("compare", "gate", "controllers", "--format", "csv"))
    assert [(row["method_a"], row["shot"]) for row in found] == [("gate", "1"), ("gate", "5")]

    (project / "plugins" / "another.py").write_text("")
    assert repro(project, "controller_evaluate") == ["controller_code"]
    file.write_text(GATE.replace("amax", "mean"))
    command(project, "dvc", "repro", "controller_code")
    stale = json.loads(command(project, "dvc", "status", "--json"))
    assert {name.partition("@")[0] for name in stale} - {"report"} == {
        "controller_tune",
        "controller_train",
    }


def test_an_experiment_is_compared_although_git_ignores_its_scores(project, caplog):
    with (project / ".gitignore").open("a") as ignored:
        ignored.write("/results/demo/\n")
    command(project, "git", "rm", "-r", "--cached", "--ignore-unmatch", "results")
    commit_all(project)
    change = ["-S", "evaluate.val_episodes=3", "evaluate"]
    command(project, "dvc", "exp", "run", "--name", "bold", *change)
    for other, episodes in (("workspace", "3"), ("HEAD", "2")):
        found = rows(shotlab("compare", "bold", other, "--format", "csv"))
        assert {(row["episodes"], float(row["difference"])) for row in found} == {(episodes, 0)}
    tree = command(project, "git", "ls-tree", "-r", history.commit_of("bold"))
    assert tree.count("120000 blob") == 2
    assert "out of date" not in caplog.text
    edit_params(project, {"pretrain.steps": 3})
    shotlab("compare", "bold", "workspace")
    assert re.search("In the workspace, .* is out of date", caplog.text)
