"""B-SMALL's part of the report."""
