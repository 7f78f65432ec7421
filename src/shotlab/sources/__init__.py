"""Where each data set's images come from, and which split each class is in."""
