import shutil
import socket
import sys

import pytest
from projects import ROOT, command
from typer.testing import CliRunner

from shotlab.cli import app


@pytest.fixture
def params(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "profiles", tmp_path / "profiles")
    monkeypatch.chdir(tmp_path)
    return shutil.copy(ROOT / "profiles" / "demo.yaml", tmp_path / "params.yaml")


def shotlab(*words, typed=None):
    return CliRunner().invoke(app, words, input=typed)


def test_use_writes_the_profile(params):
    assert shotlab("use", "laptop").exit_code == 0
    assert params.read_bytes() == (ROOT / "profiles" / "laptop.yaml").read_bytes()


@pytest.mark.parametrize(
    ("flags", "typed", "kept"),
    [((), "n\n", True), ((), "", True), ((), "y\n", False), (("--yes",), "", False)],
)
def test_use_asks_before_it_overwrites_edits(params, flags, typed, kept):
    params.write_bytes(params.read_bytes() + b"# mine\n")
    assert shotlab("use", "paper", *flags, typed=typed).exit_code == kept
    assert (b"# mine" in params.read_bytes()) == kept


def test_an_unknown_profile_lists_the_known_ones(params):
    assert "best_large, demo, laptop, omniglot, paper" in str(shotlab("use", "desktop").exception)


def test_ui_says_when_there_are_no_runs_or_the_port_is_taken(params):
    assert "no runs" in str(shotlab("ui").exception)
    (params.parent / "tracking").mkdir()
    (params.parent / "tracking" / "mlflow.db").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in str(shotlab("ui", "--port", str(taken.getsockname()[1])).exception)


@pytest.mark.slow
def test_the_library_imports_without_the_pipelines_tools():
    packages = (ROOT / "src" / "shotlab").rglob("[!_]*.py")
    modules = [".".join(path.relative_to(ROOT / "src").with_suffix("").parts) for path in packages]
    library = ", ".join(name for name in modules if not name.startswith("shotlab.pipeline"))
    blocked = "import sys; sys.modules.update(dvc=None, mlflow=None, optuna=None)"
    assert command(ROOT / "src", sys.executable, "-c", f"{blocked}; import {library}; print(1)")


@pytest.mark.parametrize("written", ["seeds: [4, 2, 9]  # Mine", "seeds:\n- 4\n- 2\n- 9"])
def test_use_keeps_the_first_seeds_and_does_not_take_that_for_an_edit(params, written):
    demo = params.read_text()
    (params.parent / "profiles/mine.yaml").write_text(demo.replace("\nseeds: [0]", f"\n{written}"))
    assert shotlab("use", "mine", "--seeds", "2").exit_code == 0
    assert params.read_text() == demo.replace("\nseeds: [0]", "\nseeds: [4, 2]")
    assert "has 3 seed(s)" in str(shotlab("use", "mine", "--seeds", "4").exception)
    assert shotlab("use", "demo").exit_code == 0


def test_use_replaces_a_link_and_leaves_the_profile_behind_it_alone(params):
    mine = shutil.copy(params, params.parent / "profiles/mine.yaml")
    params.unlink()
    params.symlink_to(mine)
    assert shotlab("use", "omniglot").exit_code == 0
    assert mine.read_bytes() == (ROOT / "profiles/demo.yaml").read_bytes()
    assert params.read_bytes() == (ROOT / "profiles/omniglot.yaml").read_bytes()


@pytest.mark.parametrize(
    ("text", "message"), [("a: [1", "not valid YAML"), ("", "no parameters"), ("seeds: 1", "seeds")]
)
def test_use_refuses_a_profile_that_cannot_run_and_changes_nothing(params, text, message):
    (params.parent / "profiles/mine.yaml").write_text(text)
    assert message in str(shotlab("use", "mine", "--yes").exception)
    assert params.read_bytes() == (ROOT / "profiles/demo.yaml").read_bytes()
