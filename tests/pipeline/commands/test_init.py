"""`shotlab init`. test_dvc.py runs such a project."""

import tomllib

from photos import shotlab
from projects import ROOT, command, dvc_stages

from shotlab.pipeline.commands import init


def test_a_new_project_has_the_repositorys_stages_and_finds_their_code(tmp_path):
    assert shotlab("init", tmp_path / "my lab").exit_code == 0
    ours, theirs = dvc_stages(ROOT), dvc_stages(tmp_path / "my lab")
    assert [(name, outs) for name, *_, outs in theirs] == [(name, outs) for name, *_, outs in ours]
    code = {path for _, _, deps, _ in theirs for path in deps}
    for path in code - {path for path in code if path.startswith(("artifacts", "results"))}:
        assert (tmp_path / "my lab" / path).exists(), path


def test_the_wheel_carries_every_file_that_a_project_is_made_from():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    carried = settings["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    needed = [*init.COPIED, "profiles", "stages"]
    assert carried == {name: f"shotlab/project/{name}" for name in needed}
    assert ".dvcignore" not in carried  # The report depends on the package's folder.
    assert (ROOT / ".dvcignore").read_text() == init.DVCIGNORE


def test_a_second_init_mends_the_links_and_keeps_every_edit(tmp_path):
    shotlab("init", tmp_path)
    for name in (edited := ("params.yaml", "dvc.yaml", "plugins/examples.py")):
        with (tmp_path / name).open("a") as file:
            file.write("# mine\n")
    (link := tmp_path / ".shotlab" / "stages").unlink()
    link.symlink_to(tmp_path / "gone")
    assert "Kept plugins/examples.py" in shotlab("init", tmp_path).stdout
    assert (link / "report.py").exists()
    assert all((tmp_path / name).read_text().endswith("# mine\n") for name in edited)


def test_a_folder_with_other_work_or_a_file_is_refused(tmp_path):
    (tmp_path / "params.yaml").write_text("theirs")
    assert "already has params.yaml" in str(shotlab("init", tmp_path).exception)
    assert "Cannot make" in str(shotlab("init", tmp_path / "params.yaml").exception)
    assert [path.name for path in tmp_path.iterdir()] == ["params.yaml"]


def test_a_new_lab_starts_with_a_commit_of_its_own_files_and_no_others(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "absent"))  # Git knows no author.
    (tmp_path / "notes.txt").touch()
    shotlab("init", tmp_path)
    assert command(tmp_path, "git", "status", "--short") == "?? notes.txt\n"
    shotlab("init", tmp_path)
    assert command(tmp_path, "git", "rev-list", "--count", "HEAD") == "1\n"
