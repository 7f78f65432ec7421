"""Writing reports/<profile>/."""

import shutil
from collections import Counter
from importlib import resources
from pathlib import Path

import jinja2
import seaborn as sns
from matplotlib.figure import Figure

from shotlab.report import budget, exports, published, tables
from shotlab.report.claims import findings
from shotlab.report.figures import architecture, curves, size, studies
from shotlab.report.results import Results
from shotlab.storage import atomic, write_text


def build(results: Results, folder: Path) -> None:
    """The page is removed first and written last, so it never shows another run's figures."""
    found = findings(results)
    with sns.axes_style("whitegrid"), sns.plotting_context("notebook", font_scale=0.85):
        figures = _figures(results)
        page = _template().render(
            project=results.project,
            results=results,
            findings=found,
            verdicts=Counter(finding.verdict for finding in found).most_common(),
            figures=figures,
            synthetic=set(published.STAND_INS.values()) & set(results.project.datasets),
            tables=tables,
            budget=budget,
            published=published,
        )
        (folder / "README.md").unlink(missing_ok=True)
        shutil.rmtree(folder / "figures", ignore_errors=True)
        for name, figure in figures.items():
            with atomic(folder / "figures" / f"{name}.png") as scratch:
                figure.savefig(scratch, format="png", dpi=100, metadata={"Software": None})
    write_text(folder / "results.csv", exports.results_csv(results))
    write_text(folder / "claims.csv", exports.claims_csv(found))
    write_text(folder / "README.md", page)


def _figures(results: Results) -> dict[str, Figure]:
    figures = {
        "model_size": size.model_size(results),
        "architecture": architecture.architecture(results),
        "alpha": architecture.alpha(results),
        "gap": curves.gap(results),
        "training": curves.training(results),
        "tune": studies.studies(results, "tune"),
        "tune_controllers": studies.studies(results, "tune_controllers"),
    }
    return {name: figure for name, figure in figures.items() if figure}


def _template() -> jinja2.Template:
    text = (resources.files(__package__) / "report.md.jinja").read_text(encoding="utf-8")
    return jinja2.Template(
        text, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
