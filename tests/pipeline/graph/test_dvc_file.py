"""The generated dvc.yaml, and labs that hold an earlier release's."""

import json
import shutil
import sys

import pytest
from photos import shotlab
from projects import (
    EXAMPLES,
    OURS,
    ROOT,
    command,
    dvc_stages,
    new_project,
    plan_of,
    started,
    words_of,
)

from shotlab.core.params_file import read_yaml

STORED = ROOT / "tests" / "stored"
OWN_STAGE = """
  # Counts the rows.
  mine:
    cmd: python .shotlab/src/shotlab/launch.py count.py --step 100 > rows.txt
    deps: [reports/demo/results.csv]
    plots:
      - rows.txt: *curve

metrics: [mine.json]
"""
IMPORTS = """
import json, pkgutil, runpy, sys
import shotlab.launch
from shotlab.pipeline.run import skipping
runpy.run_path(sys.argv[1])
if "--step" in sys.argv:
    pkgutil.resolve_name("shotlab." + sys.argv[-1])
print(json.dumps([m.__file__ for n, m in sys.modules.items() if n.startswith("shotlab")]))
"""


def depending_on(file):
    return {
        name
        for name, entry in OURS.items()
        if any(
            f"src/shotlab/{file}/".startswith(f"{path}/") for path in entry.get("do", entry)["deps"]
        )
    }


def test_use_writes_the_profiles_stages_so_that_dvc_repro_need_not_start_twice(
    tmp_path, monkeypatch
):
    shutil.copytree(ROOT / "profiles", tmp_path / "profiles")
    shutil.copy(ROOT / "dvc.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    assert shotlab("use", "laptop", "--seeds", "1").exit_code == 0
    assert "evaluate_trained" in read_yaml(tmp_path / "dvc.yaml")["stages"]
    assert shotlab("stages").stdout == "dvc.yaml is up to date.\n"
    assert shotlab("use", "demo").exit_code == 0
    assert (tmp_path / "dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()


@pytest.mark.parametrize("profile", ["demo", "paper"])
def test_the_committed_dvc_yaml_is_not_stale(tmp_path, monkeypatch, profile):
    """If this fails, run `shotlab stages` and commit dvc.yaml."""
    shutil.copy(ROOT / "profiles" / f"{profile}.yaml", tmp_path / "params.yaml")
    monkeypatch.chdir(tmp_path)
    assert shotlab("stages").exit_code == 0
    assert (tmp_path / "dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()


@pytest.mark.slow
def test_dvc_and_the_plan_have_the_same_stages_with_the_same_files(tmp_path):
    rows = {"best_single.glyphs.steps": 1, "best_trainval.glyphs": {}, "best_fresh.symbols": {}}
    new_project(tmp_path, {"plugins": EXAMPLES, "seeds": [3, 1], **rows}, dvc=True)
    theirs = {name: (inputs, outputs) for name, _, inputs, outputs in dvc_stages(tmp_path)[1:-1]}
    steps = plan_of(tmp_path).steps
    assert theirs.keys() == {step.address for step in steps}
    for step in steps:
        inputs, outputs = theirs[step.address]
        unused = {path for path in step.inputs if "tune" in path.parts and step.branch == "bsmall"}
        assert {*map(str, {*step.inputs} - unused)} - {"artifacts/demo/also_score"} <= set(inputs)
        assert set(map(str, [*step.product, *filter(None, [step.record])])) <= set(outputs)


@pytest.mark.slow
@pytest.mark.parametrize(
    "address", ["download@demo-a", "head_tune@demo-a-b", "evaluate_bsmall@demo-a-0", "report@demo"]
)
def test_a_stage_depends_on_every_module_that_python_loads_for_it(address):
    words = sys.executable, "-c", IMPORTS, *words_of(ROOT, address)
    loaded = json.loads(command(ROOT / "src", *words).splitlines()[-1])
    files = [file.rpartition("src/shotlab/")[2] for file in loaded]
    assert "core/lab.py" in files
    assert [file for file in files if address.partition("@")[0] not in depending_on(file)] == []


def test_an_edit_makes_no_stage_stale_that_has_nothing_to_do_with_it():
    always = {"check_params", "report"}
    assert depending_on("report/build.py") == {"report"}
    assert depending_on("methods/metadapt/report/tables.py") == {"report"}
    assert depending_on("methods/bsmall/report/section.md.jinja") == {"report"}
    assert depending_on("evidence/verdict.py") == always
    always.add("import_images")  # It reads images with the classifier's code.
    assert depending_on("methods/metadapt/controllers/modules.py") - always == {
        *(f"{kind}controllers" for kind in ("", "tune_", "ablate_", "transfer_")),
        *(f"{kind}_evaluate" for kind in ("backbone", "head", "controller", "method")),
        *("evaluate", "controller_tune", "controller_train", "positive_control"),
    }
    bsmall = {"bsmall", "bsmall_sinusoid", "bsmall_sensors", "evaluate_bsmall", "evaluate_sinusoid"}
    bsmall |= {"bsmall_variant", "tune_variant"}
    assert depending_on("methods/bsmall/core/maml.py") - always == bsmall
    assert depending_on("methods/bsmall/core/compiled/meta.hpp") - always == bsmall
    assert not depending_on("methods/metadapt/block/dag.py") & {*bsmall, "pretrain", "best_member"}


@pytest.fixture
def old_lab(tmp_path):
    """As the last release made it, after the package was upgraded."""
    shotlab("init", tmp_path)
    shutil.copy(STORED / "params-2.yaml", tmp_path / "params.yaml")
    (tmp_path / "dvc.yaml").write_text((STORED / "dvc-2.yaml").read_text() + OWN_STAGE)
    return tmp_path


@pytest.mark.slow
def test_wherever_an_old_labs_run_starts_it_stops_with_the_advice(old_lab):
    for name, entry in read_yaml(old_lab / "dvc.yaml")["stages"].items():
        paths = entry.get("do", entry)["deps"]
        if not any(path.startswith(("artifacts", "results", "reports")) for path in paths):
            # DVC refuses to start a stage that lacks a dependency.
            assert all((old_lab / path).exists() for path in paths if "$" not in path), name
    output, _ = started(old_lab, "dvc", "repro").communicate(timeout=360)
    assert "Run `shotlab init .`" in output
    assert "Traceback" not in output


@pytest.mark.slow
def test_init_renews_an_old_labs_stages_and_keeps_all_that_is_the_users(old_lab):
    old, params = ((old_lab / name).read_text() for name in ("dvc.yaml", "params.yaml"))
    theirs = read_yaml(old_lab / "dvc.yaml")
    assert "dvc.yaml.1.bak" in shotlab("init", old_lab).stdout
    assert (old_lab / "dvc.yaml.1.bak").read_text() == old
    assert (old_lab / "params.yaml").read_text() == params
    now = read_yaml(old_lab / "dvc.yaml")
    assert (now["stages"]["mine"], now["metrics"]) == (theirs["stages"]["mine"], ["mine.json"])
    assert now["stages"].keys() == {*OURS, "mine"}
    assert ".shotlab/src/shotlab/launch.py" in now["stages"]["search"]["cmd"]
    assert "bak" not in shotlab("init", old_lab).stdout


def test_a_users_stage_with_a_name_that_we_need_is_not_replaced(old_lab):
    text = (old_lab / "dvc.yaml").read_text().replace("  mine:", "  check_params:")
    (old_lab / "dvc.yaml").write_text(text)
    assert "yours named check_params" in str(shotlab("init", old_lab).exception)
    assert (old_lab / "dvc.yaml").read_text() == text
