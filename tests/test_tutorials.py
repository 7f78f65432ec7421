"""The tutorials' commands, as their pages have them, beside the output that the pages show."""

import contextlib
import csv
import re
import runpy
import shlex
import shutil
import sys
from unittest import mock

import pytest
from photos import class_folders, photo, shotlab
from projects import ROOT, command

from shotlab.classifier import estimator

PAPER, CLASSIFIER = (
    (ROOT / "docs" / f"tutorial-{name}.md").read_text(encoding="utf-8")
    for name in ("paper", "classifier")
)
# The tests of the pipeline run the whole of it.
RUN_ELSEWHERE = {"make repro\nsource .venv/bin/activate", "dvc repro"}


def steps(page):
    """Each block of commands or Python, and the output that follows it."""
    blocks = r"```(sh|python)\n(.*?)\n```(?:\n\n```text\n(.*?)```)?"
    return [step for step in re.findall(blocks, page, re.S) if step[1] not in RUN_ELSEWHERE]


def printed_by(line):
    program, *words = shlex.split(line)
    assert program == "shotlab"
    result = shotlab(*words)
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout


def table_rows(text):
    lines = [line for line in text.replace("**", "").splitlines() if re.match(r"\| ", line)]
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]


@pytest.mark.slow
def test_the_paper_tutorial_prints_what_its_page_shows(tmp_path, monkeypatch, capsys):
    for name in ("profiles", "results/laptop"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "profiles/demo.yaml", tmp_path / "params.yaml")
    shutil.copy(ROOT / "dvc.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    for _, line, shown in steps(PAPER):
        if line.startswith("make "):  # Its recipe, in this process and without the installation.
            dry = "--dry-run", "--no-print-directory", "--assume-old=install"
            _, script, *arguments = command(ROOT, *line.split(), *dry).split()
            monkeypatch.setattr(sys, "argv", [script, *arguments])
            with mock.patch("shotlab.report.build.save_figure"):
                runpy.run_path(str(ROOT / script), run_name="__main__")
            assert capsys.readouterr().out == shown
        else:
            assert printed_by(line) == shown
    assert (tmp_path / "reports/laptop/README.md").exists()
    assert "profile: laptop\nseeds: [0]\n" in (tmp_path / "params.yaml").read_text()


def test_the_claims_that_the_paper_tutorial_quotes_are_in_the_report():
    report = table_rows((ROOT / "reports/laptop/README.md").read_text(encoding="utf-8"))
    _, *quoted = table_rows(PAPER)
    assert quoted
    for row in quoted:
        assert row in [[claim[0], *claim[3:]] for claim in report]


def form(output):
    """The output without its figures, its padding and, in a CSV, its rows."""
    lines = [line for line in output.splitlines() if not line.startswith("new/")]
    return [re.sub(r"\d[\d.]*", "N", line).split() for line in lines]


@pytest.mark.slow
def test_the_classifier_tutorial_ends_with_an_export_that_labels_a_new_photo(
    tiny, tmp_path, monkeypatch, capsys
):
    classes = re.findall(r"^  (\w+)/$", CLASSIFIER, re.M)
    class_folders(tmp_path / "photos", classes, range(10))
    class_folders(tmp_path / "held-out", classes, range(10, 20))
    (tmp_path / "new").mkdir()
    answers = dict(re.findall(r"^(new/\S+?),\w+,[\d.]+,(\w+)", CLASSIFIER, re.M))
    for path, name in answers.items():
        photo(classes.index(name), 20).save(tmp_path / path)
    monkeypatch.setitem(estimator.DEFAULT_MODELS, "layers", (tiny,))

    printed = {}
    with contextlib.chdir(tmp_path):
        for language, code, shown in steps(CLASSIFIER):
            if language == "python":
                exec(code, {})
                name, output = language, capsys.readouterr().out
            else:
                name, output = code.split()[1], printed_by(code)
            assert form(output) == form(shown)
            printed[name] = output
    assert list(printed) == ["fit", "predict", "evaluate", "export", "python"]
    rows = csv.DictReader(printed["predict"].splitlines())
    assert {row["path"]: row["best_class"] for row in rows} == answers
    report = (tmp_path / "leaves.report/README.md").read_text(encoding="utf-8")
    assert table_rows(CLASSIFIER)[0] in table_rows(report)
