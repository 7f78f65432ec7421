import csv
import re
from functools import partial
from itertools import chain

import pytest
from projects import ROOT

from shotlab.report.metadapt.published import ACCURACY

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PROFILES = "laptop", "best_large", "omniglot", "resnet12"
REPORTS = [ROOT / "reports" / name / "README.md" for name in PROFILES]


def text(path):
    return path.read_text(encoding="utf-8").replace("−", "-")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def measured(file, profile="laptop", **wanted):
    """One row of a committed report, which test_report.py holds to the committed scores."""
    with (ROOT / "reports" / profile / file).open(encoding="utf-8") as rows:
        (row,) = [one for one in csv.DictReader(rows) if wanted.items() <= one.items()]
    return float(row["mean"] if "mean" in row else row["measured"]), float(row["ci95"])


def at_five_shots(table, row):
    """The classifier's accuracy and its gain, each with its interval."""
    line = next(line for line in table.splitlines() if line.startswith(f"| {row} |"))
    return re.findall(r"[\d.]+", line)[4:8]


def test_each_figure_in_the_readme_is_the_measured_one_for_its_place():
    fc100 = partial(measured, "results.csv", dataset="fc100", way="5", metric="accuracy")
    gain = partial(measured, "claims.csv", dataset="fc100", claim="metadapt_vs_resnet12")
    cifar = partial(measured, "results.csv", dataset="cifar_fs", way="5", shot="1")
    photos = partial(at_five_shots, text(ROOT / "docs/estimate.md").partition("### Accuracy")[2])
    report = text(ROOT / "reports/laptop/controls.md")
    rows = ("best", "best_transductive", "best_single")
    large = partial(fc100, profile="best_large", method="best")
    expected = [
        *(large(method=row, shot=k) for row in rows for k in "15"),
        *(fc100(method=row, shot=k) for row in ("resnet12", "metadapt") for k in "15"),
        ACCURACY["fc100"]["metadapt"],
        *(large(dataset="cifar_fs", shot=shot) for shot in "15"),
        *(gain(shot=shot) for shot in "15"),
        re.findall(r"-?\d+\.\d+", report.partition("`metadapt` - `resnet12_continued`")[2])[:4],
        *(cifar(method=name, metric="accuracy") for name in ("bsmall", "maml")),
        measured("claims.csv", claim="few_bsmall_vs_few_maml"),
        photos("Mean")[:2],
        *(photos(name)[:1] for name in ("`tiles`", "`steel`")),
        photos("Mean")[2:],
    ]
    readme = re.sub(r"```.*?```|Python [\d.]+", "", text(PAGES[0]), flags=re.S)
    for shown, value in zip(re.findall(r"-?\d+\.\d+", readme), chain(*expected), strict=True):
        rounding = (
            0.5 * 10 ** -len(shown.partition(".")[2]) + 0.00005
        )  # The README's and the CSV's.
        assert float(shown) == pytest.approx(float(value), abs=rounding)


@pytest.mark.parametrize("page", PAGES + REPORTS, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
