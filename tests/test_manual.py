"""The parts of `make docs` that need no MkDocs."""

import inspect
import pkgutil
import re
from importlib import import_module

import pytest
from linked import reachable
from parameters import reference
from projects import ROOT

from shotlab.core.params_file import read_yaml
from shotlab.methods.bsmall.params import MetaParams


def test_the_site_takes_what_links_lead_to_and_nothing_else(tmp_path):
    files = {
        "docs/page.md": "[a](../report/README.md#scores) [b](gone.md) [c](https://example.org)",
        "report/README.md": "![a figure](figure.png) [back](../docs/page.md) [here](#scores)",
        "report/figure.png": "",
        "report/unlinked.png": "",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    assert reachable([tmp_path / "docs/page.md"]) == [tmp_path / name for name in files][:3]


def test_every_page_is_in_the_navigation():
    listed = re.findall(r": (docs/\S+\.md)$", (ROOT / "mkdocs.yml").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))


def test_the_api_reference_shows_each_public_name_from_its_own_source():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    entries = re.findall(r"^::: (\S+)\n +options:\n +heading: (\S+)", page, re.M)
    interface = (ROOT / "docs/interface.md").read_text(encoding="utf-8")
    for source, public in entries:
        assert pkgutil.resolve_name(source) is pkgutil.resolve_name(public)
        assert re.search(rf"\b{public.rpartition('.')[2]}\b", interface)
    packages = "shotlab", "shotlab.heads", "shotlab.classifier", "shotlab.bsmall.export"
    exported = {f"{one}.{name}" for one in packages for name in import_module(one).__all__}
    assert exported - set(packages) <= {public for _, public in entries}


@pytest.fixture(scope="module")
def tables():
    """Each heading's rows, by the parameter's name."""
    return {
        re.match(r"`?([^`\n]+)", part)[1]: dict(re.findall(r"^\| `(\w+)` \| (.*) \|$", part, re.M))
        for part in re.split(r"^## ", reference(), flags=re.M)[1:]
    }


@pytest.mark.parametrize(
    ("section", "name", "row"),
    [
        ("data.NAME", "size", "integer | required | ≥ 16, ≤ 256"),
        ("search", "momentum", "number | `0.9` | ≥ 0, < 1"),
        ("search.block", "mixing", 'one of `softmax`, `gumbel` | `"softmax"` | '),
        ("search.block", "width", "integer or `null` | `null` | > 0"),
        ("evaluate", "shots", "list, each integer | `[1, 5]` | length ≥ 1, each > 0"),
        ("heads.ridge", "penalty", "number | `1.0` | > 0"),
    ],
)
def test_the_parameter_reference_gives_the_type_the_default_and_the_limits(
    tables, section, name, row
):
    assert tables[section][name] == row


def test_a_section_explains_the_parameters_that_it_inherits():
    section = reference().partition("## `bsmall.classification`")[2].partition("\n## ")[0]
    assert inspect.getdoc(MetaParams) in section


def test_the_parameter_reference_has_every_section_of_a_profile(tables):
    assert set(read_yaml(ROOT / "profiles/laptop.yaml")) <= set(tables["The top level"])
