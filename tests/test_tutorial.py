"""docs/tutorial-method.md, with the page's own files and commands, and fewer steps."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from photos import shotlab
from projects import ROOT, edit_params, run_all, run_report

from shotlab.core.storage import read_arrays

PAGE = (ROOT / "docs/tutorial-method.md").read_text(encoding="utf-8")
SHRUNKEN = {
    "pretrain.steps": 2,
    "search.steps": 2,
    "tune.trials": 0,
    "validation.episodes": 2,
    "evaluate": {"val_episodes": 3, "test_episodes": 3},
}


def run(line, monkeypatch):
    """In this process, which saves each stage's imports. Returns what a shotlab command prints."""
    match shlex.split(line):
        case ["cd", folder]:
            monkeypatch.chdir(folder)
        case ["dvc", "repro"]:
            edit_params(Path.cwd(), SHRUNKEN)
            run_report(run_all(Path.cwd()))
        case ["shotlab", *words]:
            done = shotlab(*words)
            assert done.exit_code == 0, done.exception
            return done.stdout
        case _:
            pytest.fail(f"Unknown command: {line}")
    return ""


def form(text):
    """Without what a shorter run changes: the numbers, their widths, and which is best."""
    return re.sub(r"\\textbf|\$-\$|[-+−{}*\d. ]", "", text).strip()


@pytest.mark.slow
def test_the_tutorial_ends_with_its_table_and_a_verdict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, shown = "", []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGE, re.S):
        if language == "sh":
            printed = "".join(run(line, monkeypatch) for line in block.splitlines())
        elif language in ("python", "yaml"):
            Path(block.split()[1]).write_text(block)
        else:
            assert form(printed) == form(block)
            shown.append(language)
    assert shown == ["text", "latex"]

    assert "MetAdapt" not in Path("reports/idea/README.md").read_text()
    claims = pd.read_csv("reports/idea/claims.csv")
    assert list(claims["verdict"]) == ["provisional"] * 2
    ours, plain = (
        read_arrays(
            Path(f"artifacts/idea/plugins/{name}/glyphs/seed-0/train/model.safetensors"), "model"
        )[1]
        for name in ("cotrained", "episodic")
    )
    assert (ours["plugin.classifier.bias"] != plain["plugin.classifier.bias"]).all()
