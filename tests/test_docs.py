"""The manual's figures and lists against the committed results, and every page's links."""

import csv
import re

import pytest
from projects import ROOT

import shotlab
from shotlab.core.storage import VERSIONS
from shotlab.report.bsmall.published import IMAGES
from shotlab.report.metadapt.published import ACCURACY

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("reports/*/*-protocol.md")]
PROFILES = "laptop", "best_large", "omniglot"
REPORTS = [ROOT / "reports" / name / "README.md" for name in PROFILES]
DATASETS = {
    "FC100": "fc100",
    "CIFAR-FS": "cifar_fs",
    "miniImageNet at 64 px": "mini_imagenet",
    "miniImageNet": "mini_imagenet_84",
}
ONE_SHOT_ONLY = "maml_one_step", "bsmall_one_step"
# Each method in the README's table, and the profile whose report has it.
OF_PAPERS = "resnet12", "metadapt", "metadapt_apart", "maml", "bsmall", *ONE_SHOT_ONLY
PROFILE_OF = dict.fromkeys(OF_PAPERS, "laptop") | {"best": "best_large"}
SHOTS = 1, 5


def text(path):
    return path.read_text(encoding="utf-8").replace("−", "-")


README = text(ROOT / "README.md")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def results_table():
    """The README's table, and each row's cells by their column."""
    table = re.search(r"^\| Method \|.*?\n\n", README, re.M | re.S)[0]
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in table.strip().splitlines()
    )
    return table, [dict(zip(header, row, strict=True)) for row in rows]


def measured(method, dataset, shot):
    """One row of a committed report, which test_report.py holds to the committed scores."""
    wanted = {"method": method, "dataset": dataset, "shot": str(shot)}
    wanted |= {"way": "5", "metric": "accuracy"}
    with (ROOT / "reports" / PROFILE_OF[method] / "results.csv").open(encoding="utf-8") as rows:
        (row,) = [one for one in csv.DictReader(rows) if wanted.items() <= one.items()]
    return row


def published(method, dataset, shot):
    method = method.removesuffix("_apart").removesuffix("_one_step")
    if method in ("maml", "bsmall"):
        return f"{getattr(IMAGES[dataset.removesuffix('_84'), 5, shot], method):.2f}"
    return "" if method == "best" else f"{ACCURACY[dataset][method][SHOTS.index(shot)]:.2f}"


@pytest.mark.parametrize("shown", results_table()[1])
def test_a_row_of_the_readme_has_the_committed_scores_beside_the_published_ones(shown):
    method, dataset = shown["Method"].split("`")[1], DATASETS[shown["Data set"]]
    shots = (1,) if method in ONE_SHOT_ONLY else SHOTS
    assert shots == tuple(shot for shot in SHOTS if shown[f"{shot}-shot"])
    rows = {shot: measured(method, dataset, shot) for shot in shots}
    for shot, row in rows.items():
        figures = [float(figure) for figure in shown[f"{shot}-shot"].split("±")]
        # The README rounds to two places, and the CSV to four.
        assert figures == pytest.approx([float(row["mean"]), float(row["ci95"])], abs=0.00505)
        assert shown[f"Published {shot}-shot"] == published(method, dataset, shot)
    assert shown["Seeds"] == " and ".join(dict.fromkeys(row["seeds"] for row in rows.values()))


@pytest.mark.parametrize("profile", sorted(set(PROFILE_OF.values())))
def test_the_readme_gives_the_hours_that_a_profile_took(profile):
    budgets = text(ROOT / "reports" / profile / "budgets.md").replace(",", "")
    minutes = sum(map(int, re.findall(r"took (\d+) minutes in all", budgets)))
    assert f"`{profile}` took {round(minutes / 60)} hours" in README


def test_the_readme_has_no_score_that_goes_unchecked():
    table, rows = results_table()
    assert {row["Method"].split("`")[1] for row in rows} == PROFILE_OF.keys()
    prose = re.sub(r"```.*?```|Python [\d.]+", "", README.replace(table, ""), flags=re.S)
    assert re.findall(r"\d+\.\d+", prose) == []


@pytest.mark.slow
def test_the_python_in_the_readme_prints_a_paired_difference(tiny, monkeypatch, capsys):
    load = shotlab.load
    monkeypatch.setattr(shotlab, "load", lambda _, **options: load(tiny, **options))
    (example,) = re.findall(r"```python\n(.*?)```", README, re.S)
    exec(example, {})
    assert re.fullmatch(r"[-+][\d.]+ ± [\d.]+ \(paired, \d+ episodes\)\n", capsys.readouterr().out)


def interface_row(name):
    row = re.search(rf"^\| `{name}` \| (.*?) \|", text(ROOT / "docs/interface.md"), re.M)
    assert row, f"docs/interface.md has no row for {name}"
    return row[1]


@pytest.mark.parametrize("file", ["results.csv", "claims.csv"])
def test_the_interface_lists_the_columns_of_a_report(file):
    header = text(ROOT / "reports/laptop" / file).partition("\n")[0]
    assert re.findall(r"`(\w+)`", interface_row(file)) == header.split(",")


def test_the_interface_lists_the_version_of_each_stored_format():
    assert {name: int(interface_row(name)) for name in VERSIONS} == VERSIONS


@pytest.mark.parametrize(
    "page", sorted(PAGES) + REPORTS, ids=lambda page: str(page.relative_to(ROOT))
)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
