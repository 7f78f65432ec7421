"""Optuna studies that choose parameters on the validation classes."""
