"""The report's figures. Each function returns None where its results are not there."""
