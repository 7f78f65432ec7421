"""From a few photos of each class to a classifier that can ship."""

from shotlab.classifier.estimator import Classifier
from shotlab.inputs.files import image_files

__all__ = ["Classifier", "image_files"]
