"""What real `dvc repro` reruns after each kind of change."""

import ast
import json
import re

import pytest
from photos import rows, shotlab
from projects import (
    EXAMPLES,
    MAIN_PATH,
    ROOT,
    command,
    commit_all,
    dvc_stages,
    edit_params,
    new_project,
)

from shotlab.pipeline import history

# These log, store or check. They decide no result, so no stage needs to depend on them.
PLUMBING = re.compile(
    r"src/shotlab/(__init__|config|errors|memory|progress|storage|evaluation/scores|.*params|.*__init__"
    r"|pipeline/(checks|episode_checks|training|bsmall/checks|failures|running|scratch)|plugins/files"
    r"|pipeline/(history|layout|names|params_file|provenance|stage|store"
    r"|ledger|tracker|tracking))\.py"
)
NOT_BEST = r"src/shotlab/(backbones/(dropblock|pretrained)|metadapt|plugins)"
GATE = """
from torch import nn

class Gate(nn.Linear):
    def forward(self, support, labels, way):
        return super().forward(support.amax((1, 3, 4)))
"""


def repro(folder):
    return re.findall(r"Running stage '(\w+)@", command(folder, "dvc", "repro"))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a lab")
    assert shotlab("init", folder).exit_code == 0
    new_project(folder, MAIN_PATH)
    assert repro(folder) == [name.split("@")[0] for name, *_ in dvc_stages(folder)]
    return folder


def test_a_second_run_does_nothing(project):
    assert repro(project) == []


def test_a_change_to_an_evaluation_parameter_reruns_only_evaluate_and_report(project):
    edit_params(project, {"evaluate.test_episodes": 3})
    assert repro(project) == ["evaluate", "report"]


def test_dvc_shows_validation_metrics_and_curves(project):
    files = json.loads(command(project, "dvc", "metrics", "show", "--json"))[""]["data"]
    names = {name for file in files.values() for name in file["data"]}
    assert {"best_val_accuracy", "val_metadapt_5shot"} <= names
    assert not [name for name in names if "test" in name]
    assert len(json.loads(command(project, "dvc", "plots", "show", "--json"))["data"]) == 3


def test_a_push_and_a_pull_leave_a_second_clone_nothing_to_run(project, tmp_path):
    command(project, "dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    commit_all(project)
    command(project, "dvc", "push")
    command(tmp_path, "git", "clone", project, "clone")
    command(tmp_path / "clone", "dvc", "pull")
    assert repro(tmp_path / "clone") == []
    model = "artifacts/demo/glyphs/seed-0/search/model.safetensors"
    assert (tmp_path / "clone" / model).read_bytes() == (project / model).read_bytes()


def test_a_controller_from_outside_is_added_and_edited_with_nothing_else_rerun(
    project, monkeypatch
):
    monkeypatch.chdir(project)
    own = [
        "controller_code",
        "controller_tune",
        "controller_train",
        "controller_evaluate",
        "report",
    ]
    (file := project / "plugins" / "gate.py").write_text(GATE)
    edit_params(project, {"plugins.controllers.gate.use": "plugins.gate.Gate"})
    assert repro(project) == own
    assert re.search(
        r"`gate` +\| controller .*`controllers`", (project / "reports/demo/README.md").read_text()
    )
    found = rows(shotlab("compare", "gate", "controllers", "--format", "csv"))
    assert [(row["method_a"], row["shot"]) for row in found] == [("gate", "1"), ("gate", "5")]

    (project / "plugins" / "another.py").write_text("")
    assert repro(project) == ["controller_code"]
    file.write_text(GATE.replace("amax", "mean"))
    command(project, "dvc", "repro", "controller_code")
    stale = json.loads(command(project, "dvc", "status", "--json"))
    assert {name.partition("@")[0] for name in stale} == {"controller_tune", "controller_train"}
    edit_params(project, {"plugins": {}})


def test_an_experiment_is_compared_although_git_ignores_its_scores(project, monkeypatch, caplog):
    monkeypatch.chdir(project)
    with (project / ".gitignore").open("a") as ignored:
        ignored.write("/results/demo/\n")
    command(project, "git", "rm", "-r", "--cached", "--ignore-unmatch", "results")
    commit_all(project)
    change = ["-S", "evaluate.val_episodes=3", "evaluate"]
    command(project, "dvc", "exp", "run", "--name", "bold", *change)
    for other, episodes in (("workspace", "3"), ("HEAD", "2")):
        found = rows(shotlab("compare", "bold", other, "--format", "csv"))
        assert {(row["episodes"], float(row["difference"])) for row in found} == {(episodes, 0)}
    assert (
        command(project, "git", "ls-tree", "-r", history.commit_of("bold")).count("120000 blob")
        == 2
    )
    assert "out of date" not in caplog.text
    edit_params(project, {"search.steps": 3})
    shotlab("compare", "bold", "workspace")
    assert re.search("In the workspace, .* is out of date", caplog.text)


def imported_files(path, seen):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("shotlab"):
            base = ROOT / "src" / node.module.replace(".", "/")
            for stem in [base, base / "__init__", *(base / name.name for name in node.names)]:
                if (file := stem.with_suffix(".py")).exists() and file not in seen:
                    seen.add(file)
                    if not PLUMBING.fullmatch(file.relative_to(ROOT).as_posix()):
                        imported_files(file, seen)
    return seen


def stages_that_depend_on(stages, file):
    return {
        name.split("@")[0]
        for name, _, dependencies, _ in stages
        if any(f"{file}/".startswith(f"{dependency}/") for dependency in dependencies)
    }


def test_each_stage_depends_on_the_code_that_it_imports_and_little_more(tmp_path):
    own = {"images": "photos", "splits": {}}
    stages = dvc_stages(
        new_project(tmp_path, {"plugins": EXAMPLES, "own_data.mine": own}, dvc=True)
    )
    unwatched = [
        (stage[0], file)
        for stage in stages[:-1]
        for path in imported_files(ROOT / stage[1][0], set())
        if not PLUMBING.fullmatch(file := path.relative_to(ROOT).as_posix())
        and not stages_that_depend_on([stage], file)
        # `best` shares a base class and a loader with the other networks, and none of their parts.
        and not re.match(NOT_BEST if "best" in stage[0] else "src/shotlab/best/", file)
    ]
    assert unwatched == []

    assert stages_that_depend_on(stages, "src/shotlab/report/tables.py") == {"report"}
    assert stages_that_depend_on(stages, "src/shotlab/metadapt/controllers/modules.py") == {
        "tune_controllers",
        "controllers",
        "ablate_controllers",
        "transfer_controllers",
        "evaluate",
        "controller_tune",
        "controller_train",
        *(f"{kind}_evaluate" for kind in ("backbone", "head", "controller", "method")),
    }
    bsmall = {"bsmall", "bsmall_sinusoid", "bsmall_sensors", "evaluate_bsmall", "evaluate_sinusoid"}
    assert stages_that_depend_on(stages, "src/shotlab/bsmall/core/maml.py") == bsmall
