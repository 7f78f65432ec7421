"""Writing reports/<profile>/, with a part for each paper."""

import re
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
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
from shotlab.evaluation.claim import Claim
from shotlab.markup import as_text
from shotlab.pipeline.plan import Stage
from shotlab.report import exports, findings, leaderboard, ranking, tables
from shotlab.report.results import Results
from shotlab.report.table import Table, interval
from shotlab.report.verdict import findings_of

OWN = "own"


class Part:
    """One paper's part of the report. `own` is its share of the `results`.

    `report` is the package report/NAME/, if there is one. It has a section.md.jinja, and any of the
    functions `claims`, `figures` and `headline`, which take the results.
    """

    def __init__(self, name: str, results: Results, templates: jinja2.Environment) -> None:
        self.name, self.results, self.templates = name, results, templates
        self.own = results.of(name)
        scorings = [one for one, *_ in results.scorings.values() if one.group.paper == name]
        self.title = next((one.group.title for one in scorings), "This lab")
        packaged = (PACKAGE / "report" / name / "section.md.jinja").exists()
        self.report: Any = import_module(f"shotlab.report.{name}") if packaged else None
        listed = {(c.name, c.dataset): c for one in scorings for c in one.method.claims}
        claims = own_claims(results.lab) if name == OWN else [*listed.values()]
        claims += self.report.claims(results) if hasattr(self.report, "claims") else []
        self.findings = findings_of(claims, results)
        unmeasured = self.findings and not any(one.measured for one in self.findings)
        if name != OWN and unmeasured and results.lab.at("claims"):
            # The user has questions of their own, and takes at most a baseline from this paper.
            self.title, self.report, self.findings = "Baselines", None, []
        self.tally = Counter(finding.verdict for finding in self.findings).most_common()

    def figures(self) -> Mapping[str, Figure | None]:
        return self.report.figures(self.results) if hasattr(self.report, "figures") else {}

    def headline(self) -> Table:
        if hasattr(self.report, "headline"):
            return self.report.headline(self.results)
        return tables.every_method(self.own)

    def text(self, macro: str) -> str:
        """From the paper's own template or, failing that, the plain one."""
        own = [f"report/{self.name}/section"] if self.report else []
        names = (f"{name}.md.jinja" for name in [*own, "report/paper"])
        modules = (self.templates.get_template(name).make_module(vars(self)) for name in names)
        return getattr(next(one for one in modules if hasattr(one, macro)), macro)().strip()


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
        self.lab, self.results, self.named = stages[0].lab, Results(stages), dict[str, Table]()
        self.own_data = self.lab.datasets[0] in self.lab.own_data
        self.templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(PACKAGE),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        self.templates.filters |= {"named": self._collect, "as_text": as_text}
        papers = [OWN] * bool(self.lab.at("claims")) + [
            *map(self.results.paper, self.results.methods)
        ]
        self.parts = [Part(name, self.results, self.templates) for name in dict.fromkeys(papers)]
        self.parts.sort(key=lambda part: (part.name != OWN, not part.findings, not part.report))
        self.findings = [finding for part in self.parts for finding in part.findings]
        self.results.check_seeds_agree()
        self.boards = list(leaderboard.boards(self.results))
        self.synthetic = self.results.synthetic

    def headlines(self) -> list[str]:
        """For a terminal."""
        if self.own_data:
            return [ranking.table(self.results, self.lab.datasets[0]).plain(), ""]
        lines = [table.plain() for part in self.parts if (table := part.headline())]
        scored = [scores for scores, *_ in self.results.scores.values()]
        if names := dict.fromkeys(scores.method for scores in scored if scores.transductive):
            lines.append(
                f"Transductive on images, so seeing all queries at once: {', '.join(names)}."
            )
        if self.synthetic:
            lines.append("The images are synthetic, so these figures say nothing about the papers.")
        return lines

    def with_one_seed(self) -> list[str]:
        """The methods that have just one on a data set of images."""
        scored = self.results.scores.items()
        names = (name for (on, name), seeds in scored if on in self.lab.data and len(seeds) == 1)
        return [*dict.fromkeys(names)]

    def checked(self) -> dict[str, float]:
        """The value of every check that was measured, for MLflow."""
        return {
            f"check_{found.setting.dataset}_{one.check.name}_{found.setting.shot}shot": one.value
            for found in self.findings
            for one in found.checks
            if one.value is not None
        }

    def write(self, folder: Path) -> None:
        """The page is removed first and written last, so it never shows another run's figures."""
        with (
            sns.axes_style("whitegrid"),
            sns.plotting_context("notebook", font_scale=0.85),
            rc_context({"pdf.fonttype": 42}),  # Publishers refuse the default, Type 3 fonts.
        ):
            drawn = [{"forest": findings.forest(self.findings)}, *map(Part.figures, self.parts)]
            figures = {name: one for some in drawn for name, one in some.items() if one}
            page = self._page(figures)
            (folder / "README.md").unlink(missing_ok=True)
            for part in ("figures", "tables"):
                shutil.rmtree(folder / part, ignore_errors=True)
            for name in re.findall(r"\]\(figures/(\w+)\.png\)", page):
                save_figure(figures[name], folder / "figures" / f"{name}.png")
                figures[name].set_layout_engine("none")  # It is done, and is half of the work.
                save_figure(figures[name], folder / "figures" / f"{name}.pdf")
        for name, table in self.named.items():
            write_text(folder / "tables" / f"{name}.tex", table.latex())
        write_text(folder / "results.csv", exports.results_csv(self.results))
        write_text(folder / "claims.csv", exports.claims_csv(self.findings))
        write_text(folder / "README.md", re.sub(r"\n{3,}", "\n\n", page).strip() + "\n")

    def _page(self, figures: Mapping[str, Figure]) -> str:
        shared = self.templates.globals
        shared |= {"lab": self.lab, "figures": figures, "tables": tables, "interval": interval}
        macros = self.templates.get_template("report/macros.md.jinja").module
        shared |= {name: getattr(macros, name) for name in ("coverage", "figure", "provenance")}
        page = self.templates.get_template(f"report/{'own' if self.own_data else 'page'}.md.jinja")
        return page.render(vars(self), claims=findings, ranking=ranking, lone=self.with_one_seed())

    def _collect(self, table: Table, name: str) -> Table:
        """The templates' filter `named`: a table that was run is also written as LaTeX."""
        if table:
            self.named[name] = table
        return table
