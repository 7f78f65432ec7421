"""MLflow as a view of results/: `live` logs a stage as it runs, and `sync` adds what is missing."""
