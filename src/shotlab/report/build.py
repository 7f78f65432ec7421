"""Writing reports/<profile>/: a first page, and a page for each further topic and each paper."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import jinja2
import seaborn as sns
from matplotlib import rc_context
from matplotlib.figure import Figure

from shotlab.core.code import PACKAGE
from shotlab.core.lab import ClaimEntry, Lab
from shotlab.core.storage import save_figure, write_text
from shotlab.errors import ShotlabError
from shotlab.evaluation.claim import Claim
from shotlab.markup import as_text
from shotlab.pipeline.plan import Stage
from shotlab.report import exports, findings, leaderboard, ranking, studies, tables
from shotlab.report.results import Key, Results, Setting
from shotlab.report.table import Table, interval
from shotlab.report.verdict import Finding, findings_of

# The name of the part that has the claims of params.yaml.
OWN = "own"
# The pages that every report may have, each with a macro in pages.md.jinja.
TOPICS = ("claims", "checks", "controls", "leaderboard", "methods", "studies", "budgets")
# Lists the files that the last run wrote, which are the only ones that the next may remove.
WRITTEN = ".written"


class Part:
    """One paper's part of the report. `own` is its share of the `results`.

    `report` is the package report/NAME/, if there is one. It may have the functions `claims`,
    `figures`, `headline` and `note`. Its section.md.jinja may have the macros `warnings`, `tables`
    for the first page, `page`, `on_claims`, `controls`, `budget` and `on_own_data`.
    """

    def __init__(self, name: str, results: Results, templates: jinja2.Environment) -> None:
        self.name, self.results, self.templates = name, results, templates
        self.own, lab = results.of(name), results.lab
        scorings = [one for one, *_ in results.scorings.values() if one.group.paper == name]
        self.title = next((one.group.title for one in scorings), "This lab")
        packaged = (PACKAGE / "report" / name / "section.md.jinja").exists()
        self.report: Any = import_module(f"shotlab.report.{name}") if packaged else None
        listed = {(c.name, c.dataset): c for one in scorings for c in one.method.claims}
        claims = own_claims(lab) if name == OWN else [*listed.values()]
        claims += self.call("claims") or []
        self.findings = findings_of(claims, results)
        self.measured = any(one.measured for one in self.findings)
        if lab.at("claims") and name != OWN and not self.measured:
            self.findings = []  # The lab has questions of its own.
        # A lab may take only a baseline from a paper, and then has no use for its tables.
        tested = {claim.method for claim in claims} & {one.method.name for one in scorings}
        self.only_baselines = packaged and bool(claims) and not tested
        self.tally = Counter(finding.verdict for finding in self.findings).most_common()

    @property
    def foremost(self) -> list[Finding]:
        """Its findings for the first page: the primary ones, or all if it has none of those."""
        return [one for one in self.findings if one.primary] or self.findings

    def call(self, function: str, *arguments: object) -> Any:
        """What that function of its package gives for the results, or None if it has none."""
        found = getattr(self.report, function, None)
        return found and found(self.results, *arguments)

    def text(self, macro: str) -> str:
        """What that macro of its template gives, or nothing if it has none."""
        found = getattr(self._macros, macro, None)
        return found().strip() if found else ""

    @cached_property
    def _macros(self) -> object:
        template = f"{self.name}/section.md.jinja"
        return self.report and self.templates.get_template(template).make_module(vars(self))


def own_claims(lab: Lab) -> list[Claim]:
    """The claims under `claims` in params.yaml. All are primary, at each shot."""
    return [
        Claim(
            name,
            f"{one.method} beats {one.baseline}",
            one.method,
            one.baseline,
            one.dataset or "",
            margin=one.margin,
            primary=[(lab.protocol.way, shot) for shot in lab.protocol.shots],
        )
        for name, one in lab.section("claims", dict[str, ClaimEntry]).items()
    ]


class Report:
    """The report of these stages, with a part for each paper that has a listed method."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self.lab, self.results = stages[0].lab, (results := Results(stages))
        self.own_data = self.lab.datasets[0] in self.lab.own_data
        self.templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(PACKAGE / "report"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        papers = [OWN] * bool(self.lab.at("claims")) + [*map(results.paper, results.methods)]
        papers += [stage.paper for stage in stages]
        self.parts = [Part(name, results, self.templates) for name in dict.fromkeys(papers)]
        self.parts.sort(key=lambda part: (part.name != OWN, not part.report, not part.findings))
        self.findings = [finding for part in self.parts for finding in part.findings]
        self.judged = [part for part in self.parts if part.measured]
        self.foremost = [finding for part in self.judged for finding in part.foremost]
        self._tables: dict[str, Table] = {}
        self._figures: dict[str, Figure] = {}

    def headlines(self) -> list[str]:
        """The main tables and their caveats, for a terminal."""
        if self.own_data:
            shown = [ranking.table(self.results, self.lab.datasets[0])]
        else:
            own = {
                part.name: part.call("headline") for part in self.parts if not part.only_baselines
            }
            others = self._others([name for name, table in own.items() if table])
            shown = [*own.values(), tables.test_scores(self.results, others)]
        lines = [table.plain() for table in [*shown, findings.table(self.foremost)] if table]
        if left_out := self.results.left_out():
            lines.append("\n".join(["Left out, since they are out of date:", *left_out]))
        if self.results.synthetic:
            lines.append("The images are synthetic, so these figures say nothing about the papers.")
        return lines

    def checked(self) -> dict[str, float]:
        """The value of every check that was measured, for MLflow. The first of a name counts."""
        values: dict[str, float] = {}
        for found in self.findings:
            dataset, way, shot, _ = found.setting
            task = f"{way}way_" * (way not in (0, self.results.protocol.way)) + f"{shot}shot"
            for one in found.checks:
                if one.value is not None:
                    values.setdefault(f"check_{dataset}_{one.check.name}_{task}", one.value)
        return values

    def write(self, folder: Path) -> None:
        """Write the report, and remove what an earlier run wrote and this one does not.

        The first page is removed first and written last, so it never leads to another run's pages.
        """
        with (
            sns.axes_style("whitegrid"),
            sns.plotting_context("notebook", font_scale=0.85),
            rc_context({"pdf.fonttype": 42}),  # Publishers refuse the default, Type 3 fonts.
        ):
            pages = self._pages()
            texts = {f"tables/{name}.tex": table.latex() for name, table in self._tables.items()}
            texts["results.csv"] = exports.results_csv(self.results, self._note)
            texts["claims.csv"] = exports.claims_csv(self.findings)
            texts |= {f"{name}.md": page for name, page in pages.items()}
            drawn = {
                f"figures/{name}.{suffix}": figure
                for name, figure in self._figures.items()
                for suffix in ("png", "pdf")
            }
            _make_room(folder, {*texts, *drawn})
            for name, figure in drawn.items():
                save_figure(figure, folder / name)
                figure.set_layout_engine("none")  # It is done, and is half of the work.
        for name, text in texts.items():
            write_text(folder / name, text)

    def _pages(self) -> dict[str, str]:
        """The pages that have anything to show, by their names, with the first page last."""
        primary = [one for one in self.findings if one.primary]
        figures = {"forest": findings.forest(self.findings), "primary": findings.forest(primary)}
        for part in self.parts:
            figures |= part.call("figures") or {}
        tuned = {}
        for stage, record in self.results.records.items():
            if record.get("trials"):
                name = "_".join(["study", stage.dataset, *re.findall(r"\w+", stage.label)])
                tuned[name] = f"{stage.label} on {stage.dataset}"
                figures[name] = studies.figure(record | {"study": tuned[name]})

        def figure(name: str, words: str) -> str:
            if not (found := figures.get(name)):
                return "Not run."
            self._figures[name] = found
            return f"![{words}](figures/{name}.png)"

        self.templates.filters |= {"named": self._collect, "as_text": as_text}
        self.templates.globals |= {
            "lab": self.lab,
            "own_data": self.own_data,
            "drawn": [name for name, one in figures.items() if one],
            "figure": figure,
            "interval": interval,
            "common": tables,
        }
        first = {part.name: part.text("tables") for part in self.parts if not self.own_data}
        context = vars(self) | {
            "verdicts": findings,
            "ranking": ranking,
            "boards": leaderboard.boards,
            "tuned": tuned,
            "first": [*filter(None, first.values())],
            "others": self._others([name for name, text in first.items() if text]),
        }
        macros = self.templates.get_template("pages.md.jinja").make_module(context)
        pages = {part.name: part.text("page") for part in self.parts}
        pages |= {name: getattr(macros, name)().strip() for name in TOPICS}
        pages = {name: page for name, page in pages.items() if page}
        titles = {name: page.partition("\n")[0].removeprefix("# ") for name, page in pages.items()}
        back = f"\n\nPart of [the results of `{self.lab.profile}`](README.md).\n"
        pages = {name: page.replace("\n", back, 1) for name, page in pages.items()}
        pages["README"] = self.templates.get_template("first.md.jinja").render(
            context, pages=titles
        )
        return {
            name: re.sub(r"\n{3,}", "\n\n", page).strip() + "\n" for name, page in pages.items()
        }

    def _others(self, papers: list[str]) -> list[Key]:
        """The scored methods that are none of these papers'."""
        return [key for key in self.results.scores if self.results.paper(key) not in papers]

    def _note(self, setting: Setting, method: str) -> str:
        paper = self.results.paper((setting.dataset, method))
        part = next(part for part in self.parts if part.name == paper)
        return part.call("note", setting, method) or ""

    def _collect(self, table: Table, name: str) -> Table:
        """The templates' filter `named`: a table that was run is also written as LaTeX."""
        if table:
            self._tables[name] = table
        return table


def _make_room(folder: Path, names: set[str]) -> None:
    """Remove the first page and what is no longer written, and note what is about to be.

    In a folder without that note, files are only written over.
    """
    listing, present = folder / WRITTEN, {*folder.glob("*"), *folder.glob("*/*")}
    earlier = {*listing.read_text(encoding="utf-8").splitlines()} if listing.exists() else names
    for path in sorted(present & {folder / name for name in names - earlier}):
        raise ShotlabError(
            f"The report needs the name {path}, and did not write that file. Rename it."
        )
    for path in present & {folder / name for name in {"README.md", *(earlier - names)}}:
        path.unlink()
    write_text(listing, "".join(f"{name}\n" for name in sorted(names)))
