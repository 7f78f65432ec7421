"""What real `dvc repro` reruns after each kind of change."""

import ast
import json
import re

import pytest
from photos import rows, shotlab
from projects import MAIN_PATH, ROOT, command, dvc_stages, edit_params, new_project

from shotlab.pipeline import history

# These log, store or check. They decide no result, so no stage needs to depend on them.
PLUMBING = re.compile(
    r"src/shotlab/(__init__|config|errors|memory|progress|storage|evaluation/scores|.*params|.*__init__"
    r"|pipeline/(checks|training|bsmall/checks)"
    r"|pipeline/(history|layout|names|params_file|provenance|stage|store"
    r"|ledger|tracker|tracking))\.py"
)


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


def test_an_experiment_is_compared_although_git_ignores_its_scores(project, monkeypatch, caplog):
    monkeypatch.chdir(project)
    command(project, "git", "config", "user.name", "a")
    command(project, "git", "config", "user.email", "a@a")
    command(project, "git", "add", "--all")
    command(project, "git", "commit", "-m", "Start")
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
    stages = dvc_stages(new_project(tmp_path, dvc=True))
    for stage in stages[:-1]:
        for path in imported_files(ROOT / stage[1][0], set()):
            file = path.relative_to(ROOT).as_posix()
            assert PLUMBING.fullmatch(file) or stages_that_depend_on([stage], file), (
                stage[0],
                file,
            )

    assert stages_that_depend_on(stages, "src/shotlab/report/tables.py") == {"report"}
    assert stages_that_depend_on(stages, "src/shotlab/metadapt/controllers/modules.py") == {
        "tune_controllers",
        "controllers",
        "ablate_controllers",
        "transfer_controllers",
        "evaluate",
    }
    bsmall = {"bsmall", "bsmall_sinusoid", "bsmall_sensors", "evaluate_bsmall", "evaluate_sinusoid"}
    assert stages_that_depend_on(stages, "src/shotlab/bsmall/core/maml.py") == bsmall
