"""Writing reports/<profile>/, with a part for each paper."""

import re
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import jinja2
import seaborn as sns
from matplotlib import rc_context
from matplotlib.figure import Figure

from shotlab.core.code import PACKAGE
from shotlab.core.storage import save_figure, write_text
from shotlab.markup import as_text
from shotlab.methods.paper import Paper
from shotlab.methods.plan import Plan
from shotlab.report import exports, findings, leaderboard, ranking, tables
from shotlab.report.claim import findings_of
from shotlab.report.results import Results
from shotlab.report.table import Table, interval


class Part:
    """`results` has all that was scored as the paper's methods were, and `own` only its share."""

    def __init__(self, paper: Paper, plan: Plan, templates: jinja2.Environment) -> None:
        self.paper, self.results, self.templates = paper, plan.results_of(paper), templates
        self.own = self.results.of(plan.by_paper[paper.name])
        self.findings = findings_of(paper.claims_in(plan.lab), self.results)
        unmeasured = self.findings and not any(one.measured for one in self.findings)
        if paper.steps and unmeasured and plan.lab.at("claims"):
            # The user has questions of their own, and takes at most a baseline from this paper.
            self.paper, self.findings = replace(paper, title="Baselines", report=""), []
        self.report: Any = self.paper.report and import_module(self.paper.report)
        self.tally = Counter(finding.verdict for finding in self.findings).most_common()

    def figures(self) -> Mapping[str, Figure | None]:
        return self.report.figures(self.results) if hasattr(self.report, "figures") else {}

    def headline(self) -> Table:
        if hasattr(self.report, "headline"):
            return self.report.headline(self.results)
        return tables.every_method(self.own)

    def text(self, macro: str) -> str:
        """From the paper's own template or, failing that, the plain one."""
        own = [f"{'/'.join(self.paper.report.split('.')[1:])}/section"] if self.report else []
        names = (f"{name}.md.jinja" for name in [*own, "report/paper"])
        modules = (self.templates.get_template(name).make_module(vars(self)) for name in names)
        return getattr(next(one for one in modules if hasattr(one, macro)), macro)().strip()


class Report:
    """A paper is left out if nothing of it runs, and params.yaml lacks its first section."""

    def __init__(self, plan: Plan) -> None:
        self.lab, self.results, self.named = plan.lab, plan.results_of(), dict[str, Table]()
        self.own_data = self.lab.datasets[0] in self.lab.own_data
        self.templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(PACKAGE),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        self.templates.filters |= {"named": self._collect, "as_text": as_text}
        self.parts = [
            Part(paper, plan, self.templates)
            for paper in plan.papers
            if plan.by_paper[paper.name]
            or (paper.claims_in(self.lab) and any(map(self.lab.at, [*paper.sections][:1])))
        ]
        self.findings = [finding for part in self.parts for finding in part.findings]
        self.all: list[Results] = list(plan.results.values())
        for results in self.all:
            results.check_seeds_agree()
        self.boards = list(leaderboard.boards(plan))
        self.synthetic = any(results.synthetic for results in self.all)

    def headlines(self) -> list[str]:
        """For a terminal."""
        if self.own_data:
            return [ranking.table(self.results, self.lab.datasets[0]).plain(), ""]
        lines = [table.plain() for part in self.parts if (table := part.headline())]
        scored = [scores for results in self.all for scores, *_ in results.scores.values()]
        if names := dict.fromkeys(scores.method for scores in scored if scores.transductive):
            lines.append(
                f"Transductive on images, so seeing all queries at once: {', '.join(names)}."
            )
        if self.synthetic:
            lines.append("The images are synthetic, so these figures say nothing about the papers.")
        return lines

    def with_one_seed(self) -> list[str]:
        """The methods that have just one on a data set of images."""
        scored = (item for results in self.all for item in results.scores.items())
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
        write_text(folder / "results.csv", exports.results_csv(self.all))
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
