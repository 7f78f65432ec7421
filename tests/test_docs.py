import re

import pytest
from projects import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text(path):
    return path.read_text(encoding="utf-8").replace("−", "-")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_figure_in_the_readme_stands_where_it_was_measured():
    figure = r"[-+]?\d+\.\d+(?: ± \d+\.\d+)?"
    readme = re.sub(r"```.*?```|Python [\d.]+", "", text(PAGES[0]), flags=re.S)
    measured = text(ROOT / "reports/laptop/README.md") + text(ROOT / "docs/estimate.md")
    assert (shown := set(re.findall(figure, readme)))
    assert shown <= {*re.findall(figure, measured), *re.findall(r"\d+\.\d+", measured)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
