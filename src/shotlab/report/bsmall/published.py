"""Published results, all from Madan and Prasad, "B-SMALL" (Tables 1 to 3).

`maml` is the paper's own run of MAML, which its claims are set against.
"""

from typing import NamedTuple


class Row(NamedTuple):
    maml: float
    bsmall: float
    sparsity: float

    @property
    def gain(self) -> float:
        return round(self.bsmall - self.maml, 2)


# By data set, way and shot.
IMAGES = {
    ("cifar_fs", 5, 1): Row(59.3, 59.8, 37),
    ("cifar_fs", 5, 5): Row(70.85, 67.53, 34),
    ("cifar_fs", 2, 1): Row(80.20, 85.06, 46),
    ("cifar_fs", 2, 5): Row(88.43, 88.96, 45),
    ("mini_imagenet", 5, 1): Row(46.30, 49.12, 76),
    ("mini_imagenet", 5, 5): Row(66.3, 66.97, 44),
}
# The MAML that Table 2 quotes from Bertinetto et al.
QUOTED_MAML = {("cifar_fs", 5, 1): 58.9, ("cifar_fs", 5, 5): 71.5}
TABLE = {"cifar_fs": "Table 2", "mini_imagenet": "Table 1"}

# By K and method: the mean squared error after 1, 5 and 10 steps.
SINUSOIDS = {
    5: {"maml": (0.8347, 0.5415, 0.5668), "bsmall": (0.7697, 0.4596, 0.4392)},
    10: {"maml": (1.493, 0.8088, 0.7119), "bsmall": (1.2007, 0.3816, 0.3386)},
    20: {"maml": (0.5238, 0.0848, 0.04555), "bsmall": (0.3445, 0.0628, 0.0518)},
}
# The range of B-SMALL's sparsity on sinusoids, from §4.1.
SINUSOID_SPARSITY = (18, 27)

# The side of the paper's images.
SIZE = {"cifar_fs": 32, "mini_imagenet": 84}
