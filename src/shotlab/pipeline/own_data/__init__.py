"""A user's own classes as a data set."""
