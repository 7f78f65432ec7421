"""A few-shot learning lab."""

__version__ = "0.1.0"
