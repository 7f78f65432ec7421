"""Classifiers that are fitted to a support set in closed form or by a convex solver."""

from shotlab.heads.prototypes import prototype_logits
from shotlab.heads.svm import svm_logits

__all__ = ["prototype_logits", "svm_logits"]
