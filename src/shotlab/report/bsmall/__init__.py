"""B-SMALL's part of the report."""

from shotlab.report.bsmall import budget, tables
from shotlab.report.bsmall.plots import figures
from shotlab.report.bsmall.tables import headline

__all__ = ["budget", "figures", "headline", "tables"]
