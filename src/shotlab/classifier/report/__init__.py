"""The page that `fit` writes beside a classifier."""
