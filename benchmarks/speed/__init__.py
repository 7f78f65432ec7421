"""shotlab beside its peers and plain PyTorch, at the sizes of the `laptop` profile."""
