"""B-SMALL's part of the report."""

from shotlab.methods.bsmall.report import budget, tables
from shotlab.methods.bsmall.report.plots import figures
from shotlab.methods.bsmall.report.tables import headline

__all__ = ["budget", "figures", "headline", "tables"]
