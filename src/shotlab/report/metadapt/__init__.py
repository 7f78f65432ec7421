"""MetAdapt's part of the report. A figure is None where its results are not there."""

from matplotlib.figure import Figure

from shotlab.report.metadapt import architecture, curves, published, size, studies, tables
from shotlab.report.metadapt.controls import positive_controls
from shotlab.report.metadapt.recipe import recipe
from shotlab.report.metadapt.tables import headline
from shotlab.report.results import Results

__all__ = ["figures", "headline", "positive_controls", "published", "recipe", "tables"]


def figures(results: Results) -> dict[str, Figure | None]:
    return {
        "model_size": size.model_size(results),
        "architecture": architecture.architecture(results),
        "alpha": architecture.alpha(results),
        "gap": curves.gap(results),
        "training": curves.training(results),
        "tune": studies.studies(results, "tune"),
        "tune_controllers": studies.studies(results, "tune_controllers"),
    }
