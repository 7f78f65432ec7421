"""MetAdapt's part of the report."""

from shotlab.report.metadapt import published, tables
from shotlab.report.metadapt.claims import claims
from shotlab.report.metadapt.controls import positive_controls
from shotlab.report.metadapt.plots import figures
from shotlab.report.metadapt.tables import headline

__all__ = ["claims", "figures", "headline", "positive_controls", "published", "tables"]
