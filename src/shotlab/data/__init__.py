"""Image sets, episodes and batched augmentation."""
