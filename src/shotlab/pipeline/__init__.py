"""What joins the library to DVC, MLflow and Optuna."""
