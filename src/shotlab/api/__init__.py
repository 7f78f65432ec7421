"""`shotlab.load`, `benchmark`, `evaluate` and `compare`, which need no project."""
