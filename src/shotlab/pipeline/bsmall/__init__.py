"""The B-SMALL branch of the pipeline."""
