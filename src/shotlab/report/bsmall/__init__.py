"""B-SMALL's part of the report."""

from shotlab.report.bsmall import budget, models, tables
from shotlab.report.bsmall.claims import claims
from shotlab.report.bsmall.models import note
from shotlab.report.bsmall.plots import figures
from shotlab.report.bsmall.tables import headline

__all__ = ["budget", "claims", "figures", "headline", "models", "note", "tables"]
