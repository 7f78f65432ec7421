"""The public way to a trained model: `SparseModel.load(path).adapt(inputs, targets)`."""

from shotlab.methods.bsmall.sparse import SparseModel

__all__ = ["SparseModel"]
