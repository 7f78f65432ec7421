"""The tutorials' commands, as their pages have them, beside the output that the pages show."""

import csv
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from photos import photo, shotlab
from projects import ROOT, command

from shotlab.classifier import estimator

PAPER, CLASSIFIER = (
    (ROOT / "docs" / f"tutorial-{name}.md").read_text(encoding="utf-8")
    for name in ("paper", "classifier")
)
# The tests of the pipeline run these, on synthetic images.
RUN_ELSEWHERE = {
    "make repro\nsource .venv/bin/activate",
    "shotlab reproduce protonet --profile laptop --seed 0",
}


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


def test_the_claims_that_the_paper_tutorial_quotes_are_in_the_report():
    report = table_rows((ROOT / "reports/laptop/README.md").read_text(encoding="utf-8"))
    _, *quoted = table_rows(PAPER)
    assert quoted
    for row in quoted:
        assert row in [[claim[0], *claim[3:]] for claim in report]


def form(output):
    """The lines without their figures, less those that depend on the photos."""
    lines = [x for x in output.splitlines() if not x.startswith(("new/", "Unlike", "  pile/"))]
    return [re.sub(r"-?\d[\d.]*", "N", line) for line in lines]


def part(path, number, *, cracked):
    image = photo(0, number)
    if cracked:
        image.paste((0, 0, 255), (24, 10, 36, 20))
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


@pytest.mark.slow
def test_the_classifier_tutorial_goes_from_a_pile_to_an_onnx_file_with_its_threshold(
    tiny, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(estimator.DEFAULT_MODELS, "layers", (tiny,))
    for number in range(30):
        part(Path(f"pile/{number}.png"), number, cracked=number < 5)
        kind = "crack" if number < 15 else "good"
        part(Path(f"held-out/{kind}/{number}.png"), 100 + number, cracked=number < 15)
    for number, name in enumerate("abc"):
        part(Path(f"new/{name}.png"), 200 + number, cracked=name != "c")

    printed, most = {}, ""
    for language, code, shown in steps(CLASSIFIER):
        if language == "python":
            exec(code, {})
            name, output = language, capsys.readouterr().out
        else:
            line = re.sub(r"(?<=--most-novelty )\S+", most, code)
            name, output = code.split()[1], printed_by(line)
        assert form(output)[: len(form(shown))] == form(shown)
        printed[name] = output
        if name == "suggest":
            table = pd.read_csv("labels.csv")
            good = table["path"].str.extract(r"(\d+)")[0].astype(int) >= 5
            table[good].assign(label="good").to_csv("labels.csv", index=False)
        elif name == "evaluate":
            most = re.search(r"--most-novelty (\S+)", output)[1]
    assert list(printed) == ["suggest", "fit", "evaluate", "predict", "export", "python"]
    rows = list(csv.DictReader(printed["predict"].splitlines()))
    assert [row["label"] for row in rows] == ["unknown", "unknown", "good"]
    assert printed["python"] == f"unknown 24 10 36 20 at {most}\n"
