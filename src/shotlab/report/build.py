"""Writing reports/<profile>/."""

import re
import shutil
from collections import Counter
from pathlib import Path

import jinja2
import seaborn as sns
from matplotlib import rc_context
from matplotlib.figure import Figure

from shotlab.markup import as_text
from shotlab.report import (
    best,
    budget,
    claims,
    exports,
    findings,
    latex,
    published,
    ranking,
    tables,
)
from shotlab.report.bsmall import claims as sparse_claims
from shotlab.report.bsmall import figures as sparse_figures
from shotlab.report.bsmall import tables as sparse_tables
from shotlab.report.bsmall.results import SparseResults
from shotlab.report.cells import interval
from shotlab.report.figures import architecture, curves, size, studies
from shotlab.report.results import Results
from shotlab.storage import save_figure, write_text


def build(results: Results, sparse: SparseResults, folder: Path) -> None:
    """The page is removed first and written last, so it never shows another run's figures."""
    own = results.datasets[0] in results.project.own_data
    found, sparse_found = claims.findings(results), sparse_claims.findings(sparse)
    named: dict[str, str] = {}
    with (
        sns.axes_style("whitegrid"),
        sns.plotting_context("notebook", font_scale=0.85),
        rc_context({"pdf.fonttype": 42}),  # Publishers refuse the default, Type 3 fonts.
    ):
        drawn = {"training": curves.training(results)} if own else _figures(results, sparse)
        figures = {name: figure for name, figure in drawn.items() if figure}
        page = _template("own" if own else "page", named).render(
            project=results.project,
            results=results,
            findings=found,
            sparse=sparse,
            sparse_findings=sparse_found,
            sparse_tables=sparse_tables,
            claims_table=findings.table,
            in_words=findings.in_words,
            best=best,
            verdicts=lambda some: Counter(finding.verdict for finding in some).most_common(),
            figures=figures,
            synthetic=results.synthetic or sparse.synthetic,
            ranking=ranking,
            interval=interval,
            tables=tables,
            budget=budget,
            published=published,
        )
        (folder / "README.md").unlink(missing_ok=True)
        for part in ("figures", "tables"):
            shutil.rmtree(folder / part, ignore_errors=True)
        for name, figure in figures.items():
            save_figure(figure, folder / "figures" / f"{name}.png")
            figure.set_layout_engine("none")  # The layout is done, and is half of the work.
            save_figure(figure, folder / "figures" / f"{name}.pdf")
    for name, table in named.items():
        write_text(folder / "tables" / f"{name}.tex", latex.from_markdown(table))
    write_text(folder / "results.csv", exports.results_csv(results, sparse))
    write_text(folder / "claims.csv", exports.claims_csv(found + sparse_found))
    write_text(folder / "README.md", re.sub(r"\n{3,}", "\n\n", page).strip() + "\n")


def _figures(results: Results, sparse: SparseResults) -> dict[str, Figure | None]:
    return {
        "headline": best.beside_the_papers(results),
        "model_size": size.model_size(results),
        "architecture": architecture.architecture(results),
        "alpha": architecture.alpha(results),
        "gap": curves.gap(results),
        "training": curves.training(results),
        "tune": studies.studies(results, "tune"),
        "tune_controllers": studies.studies(results, "tune_controllers"),
        **sparse_figures.every_figure(sparse),
    }


def _template(page: str, named: dict[str, str]) -> jinja2.Template:
    """Its filter `named` collects the tables that were run into `named`."""

    def collect(table: str, name: str) -> str:
        if table.startswith("|"):
            named[name] = table
        return table

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shotlab.report"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"named": collect, "as_text": as_text}
    return environment.get_template(f"{page}.md.jinja")
