"""The generated dvc.yaml, and which stages a change makes stale."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest
from photos import shotlab
from projects import (
    EXAMPLES,
    MAIN_PATH,
    ONLY_BASELINES,
    ROOT,
    commit_all,
    dvc_stages,
    edit_params,
    make_lab,
    new_project,
    plan_of,
    run_script,
    write_dvc_file,
)

from shotlab.core.code import PACKAGE, files_of
from shotlab.core.params_file import read_yaml
from shotlab.pipeline.checks import load_plan
from shotlab.pipeline.dvc_file import entries
from shotlab.pipeline.settings import params_of, settings_file

OWN_STAGE = """
  # Counts the rows.
  mine:
    cmd: wc -l reports/demo/results.csv > rows.txt
    deps: [reports/demo/results.csv]

metrics: [mine.json]
"""
GATE = """
import json
from pathlib import Path

from torch import nn

import mylib


class Gate(nn.Linear):
    def forward(self, support, labels, way):
        return super().forward(support.amax((1, 3, 4))) * json.loads(Path("gain.json").read_text())
"""
# Where the cells of a stage fill no matrix, or differ in what they read.
UNEVEN = {
    "seeds": [3, 1],
    "plugins": EXAMPLES,
    "best_single.glyphs.steps": 1,
    "best_variants.both": {"datasets": ["glyphs"], "train_on": ["train", "val"]},
    "best.symbols": {"members": ["upright", "wide"]},
    "best_members.wide": {"steps": 1},
    "bsmall.settings.glyphs": [{"shot": 1, "own_stage": True}, {"shot": 5}],
    "bsmall_variants.all": {"method": "maml"},
    "bsmall_variants.one": {
        "method": "bsmall",
        "seeds": [1],
        "tune": {"trials": 0, "steps": 1, "validate_every": 1, "space": {}},
    },
}


@pytest.fixture(scope="module")
def laptop():
    with contextlib.chdir(ROOT):
        return load_plan(Path("profiles/laptop.yaml"))


def test_dvc_leaves_every_record_and_score_to_git_whatever_its_paths_template(laptop):
    written = entries(laptop)
    for name, script in {stage.name: stage.script for stage in laptop}.items():
        outs = written[name].get("do", written[name])["outs"]
        flags = [flag for one in outs if isinstance(one, dict) for flag in one.values()]
        assert flags == [{"cache": False, "persist": True}] * (1 + (script == "evaluate")), name


def lab_with_dvc(folder, changes):
    """With links to the code, which costs less than a copy."""
    assert shotlab("init", folder).exit_code == 0
    write_dvc_file(new_project(folder, changes))
    commit_all(folder)
    return folder


def settings(folder):
    run_script(folder, "check_params")
    files = (folder / "artifacts/demo/settings").iterdir()
    return {path.stem: json.loads(path.read_bytes()) for path in files}


def changed(before, after):
    return {address.partition("@")[0] for address in after if before.get(address) != after[address]}


def test_the_committed_dvc_yaml_is_the_demos_and_a_visitor_can_read_it(tmp_path, monkeypatch):
    """If this fails, run `shotlab stages` and commit dvc.yaml."""
    shutil.copytree(ROOT / "profiles", tmp_path / "profiles")
    shutil.copytree(ROOT / "plugins", tmp_path / "plugins")
    (tmp_path / "dvc.yaml").touch()
    monkeypatch.chdir(tmp_path)
    assert shotlab("use", "omniglot").exit_code == 0
    assert "evaluate_protonet" in read_yaml(tmp_path / "dvc.yaml")["stages"]
    assert shotlab("stages").stdout == "dvc.yaml is up to date.\n"
    assert shotlab("use", "demo").exit_code == 0
    assert (text := (tmp_path / "dvc.yaml").read_text()) == (ROOT / "dvc.yaml").read_text()
    assert len(text.splitlines()) < 600


def test_a_lab_of_resnet12_alone_needs_three_sections_and_has_five_stages(tmp_path):
    values = {
        "profile": "mine",
        "seeds": [0],
        "datasets": ["fc100"],
        "data": {"fc100": {"size": 32}},
    }
    make_lab(tmp_path, values | {"methods": {"main": ["resnet12"]}, "pretrain": {"steps": 9}})
    write_dvc_file(tmp_path)
    names = ["check_params", "download", "pretrain", "evaluate", "report"]
    assert list(read_yaml(tmp_path / "dvc.yaml")["stages"]) == names
    assert len((tmp_path / "dvc.yaml").read_text().splitlines()) < 150


@pytest.mark.slow
def test_dvc_reads_from_it_the_plans_stages_with_the_same_files(tmp_path):
    theirs = {name: rest for name, *rest in dvc_stages(lab_with_dvc(tmp_path, UNEVEN))[1:-1]}
    assert "foreach" in read_yaml(tmp_path / "dvc.yaml")["stages"]["bsmall_variant"]
    stages = plan_of(tmp_path)
    assert theirs.keys() == {stage.address for stage in stages}
    for stage in stages:
        words, inputs, outputs = theirs[stage.address]
        assert words == [stage.script, stage.address]
        with contextlib.chdir(tmp_path):
            wanted = {path.resolve() for path in [*stage.code, *stage.inputs, settings_file(stage)]}
            assert {Path(path).resolve() for path in inputs} == wanted
        written = [stage.record, *(path for paths in stage.outputs.values() for path in paths)]
        assert sorted(outputs) == sorted(map(str, written))


def test_a_new_seed_needs_no_new_file_and_a_new_method_says_to_run_again(tmp_path):
    before = (lab_with_dvc(tmp_path, MAIN_PATH) / "dvc.yaml").read_text()
    edit_params(tmp_path, {"seeds": [4, 2]})
    run_script(tmp_path, "check_params")
    assert (tmp_path / "dvc.yaml").read_text() == before
    edit_params(tmp_path, {"methods.ablate": ["dag_uniform"]})
    with pytest.raises(SystemExit, match="Run the command again"):
        run_script(tmp_path, "check_params")
    assert "ablate@demo-glyphs-2-dag_uniform" in settings(tmp_path)


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("pipeline/tracking/live.py", set()),
        ("report/build.py", set()),
        ("report/metadapt/claims.py", set()),
        ("classifier/estimator.py", set()),
        ("errors.py", set()),
        ("methods/feat.py", {"feat"}),
        (
            "methods/bsmall/recipes.py",
            {"bsmall", "bsmall_variant", "bsmall_sinusoid", "bsmall_sensors"},
        ),
        (
            "methods/best/methods.py",
            {f"best{end}" for end in ("", "_member", "_single", "_trainval", "_trainval_member")},
        ),
        ("plugins/set_controller.py", {"controller_train"}),
    ],
)
def test_an_edit_makes_just_its_own_models_stale(laptop, file, stale):
    path = PACKAGE / file
    assert path.exists()
    depending = [stage for stage in laptop if any(map(path.is_relative_to, stage.code))]
    assert {stage.name for stage in depending if stage.script == "train"} == stale
    assert stale or not depending


def test_a_stage_depends_on_all_the_code_that_its_recipes_and_methods_import(laptop):
    for stage in {stage.name: stage for stage in laptop if stage.script != "download"}.values():
        files = files_of(*stage.modules).values()
        missed = {
            path.relative_to(PACKAGE).parts[0]
            for path in files
            if path.name != "__init__.py" and not any(map(path.is_relative_to, stage.code))
        }
        # A method's file also says how it is scored, which decides no weight.
        allowed = {"errors.py", "evaluation"}
        if any(one.group.paper == "bsmall" for one in stage.scorings):
            allowed |= {"datasets", "inputs"}  # For a check of the data sets' names.
        assert missed <= allowed, stage.name


@pytest.mark.parametrize(
    ("changes", "stale"),
    [
        ({"evaluate.finetune.steps": 2}, {"evaluate"}),
        ({"evaluate.learners.set_controllers.episodes": 2}, {"controller_evaluate"}),
        ({"ablate.dag_uniform.steps": 3}, {"ablate"}),
        ({"data.symbols.pretrain.lr": 0.5}, {"pretrain"}),
        ({"tune.trials": 3}, {"tune"}),
        ({"bsmall.dropout.bsmall.kl_weight": 0.1}, {"bsmall"}),
        ({"parallel.processes": 2, "pretrain.keep": "best"}, set()),
    ],
)
def test_a_value_changes_the_settings_of_just_the_stages_that_use_it(tmp_path, changes, stale):
    before, after = (
        {stage.address: params_of(stage) for stage in plan_of(new_project(tmp_path, one))}
        for one in ({}, changes)
    )
    assert changed(before, after) == stale


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("plugins/gate.py", True),
        ("mylib.py", True),
        ("gain.json", True),
        ("plugins/net.json", True),
        ("plugins/another.py", False),
    ],
)
def test_what_a_plug_in_imports_or_reads_makes_it_stale_and_dvc_sees_that(tmp_path, file, counts):
    (tmp_path / "plugins").mkdir()
    texts = {"plugins/gate.py": GATE, "mylib.py": "", "gain.json": "1", "plugins/net.json": "{}"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    new_project(tmp_path, MAIN_PATH | {"plugins.controllers.gate.use": "plugins.gate.Gate"})
    before = settings(tmp_path)
    with (tmp_path / file).open("a") as edited:
        edited.write("\n")
    own = {"controller_tune", "controller_train", "controller_evaluate"}
    assert changed(before, settings(tmp_path)) == (own if counts else set())
    watched = read_yaml(tmp_path / "dvc.yaml")["stages"]["check_params"]["deps"]
    assert any(map(Path(file).is_relative_to, watched))


def test_a_plug_in_that_only_registers_a_method_is_watched(tmp_path, monkeypatch):
    (tmp_path / "plugins").mkdir()
    monkeypatch.setattr("plugins.__path__", [str(tmp_path / "plugins")])
    (file := tmp_path / "plugins" / "plainly.py").write_text(
        "from shotlab.evaluation.method import Method\n"
        "from shotlab.methods.baselines import PRETRAIN\n"
        "def methods(lab):\n    yield Method('plainly', [PRETRAIN], splits=['val'])\n"
    )
    before = settings(new_project(tmp_path, MAIN_PATH | {"methods.main": ["plainly"]}))
    file.write_text(file.read_text().replace("'val'", "'val', 'test'"))
    assert changed(before, settings(tmp_path)) == {"evaluate_plainly"}


def test_a_stems_file_is_watched_and_may_be_absent_once_read(tmp_path):
    (stem := tmp_path / "stem.safetensors").write_text("one")
    first = settings(new_project(tmp_path, ONLY_BASELINES | {"pretrain.stem.weights": stem.name}))
    assert read_yaml(tmp_path / "dvc.yaml")["stages"]["check_params"]["always_changed"]
    stem.write_text("two")
    assert changed(first, second := settings(tmp_path)) == {"pretrain"}
    stem.unlink()
    assert settings(tmp_path) == second


def test_a_value_that_a_study_would_replace_stops_the_run_until_it_is_used(tmp_path):
    edit_params(lab_with_dvc(tmp_path, MAIN_PATH), {"search.alpha_lr": 0.1, "search.steps": 3})
    with pytest.raises(SystemExit, match=r"(?s)alpha_lr was set to 0.1.*~tune.space.alpha_lr"):
        run_script(tmp_path, "check_params")
    edit_params(tmp_path, {"tune.space": {"lr": {"low": 0.0003, "high": 0.1}}})
    assert settings(tmp_path)["search@demo-glyphs-0"]["params"]["search"]["alpha_lr"] == 0.1


def test_init_renews_our_stages_and_keeps_all_that_is_the_users(tmp_path):
    shotlab("init", tmp_path)
    gone = "\n  gone:\n    cmd: python .shotlab/src/shotlab/launch.py .shotlab/stages/train.py\n"
    (file := tmp_path / "dvc.yaml").write_text(old := file.read_text() + gone + OWN_STAGE)
    theirs = read_yaml(file)
    assert "dvc.yaml.1.bak" in shotlab("init", tmp_path).stdout
    assert (tmp_path / "dvc.yaml.1.bak").read_text() == old
    now = read_yaml(file)
    assert (now["stages"]["mine"], now["metrics"]) == (theirs["stages"]["mine"], ["mine.json"])
    assert now["stages"].keys() == theirs["stages"].keys() - {"gone"}
    assert "bak" not in shotlab("init", tmp_path).stdout


def test_a_users_stage_with_a_name_that_we_need_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(new_project(tmp_path, ONLY_BASELINES))
    (tmp_path / "dvc.yaml").write_text(text := "stages:" + OWN_STAGE.replace("mine:", "pretrain:"))
    assert "yours named pretrain" in str(shotlab("stages").exception)
    assert (tmp_path / "dvc.yaml").read_text() == text
