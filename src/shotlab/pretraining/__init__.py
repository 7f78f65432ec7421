"""Training a ResNet-12 on the training classes, by episodes or by plain classification."""
