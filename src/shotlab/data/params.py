"""Parameters of episodes and augmentation."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from shotlab.core.config import Distinct, Fraction, Params

Way = Annotated[int, Field(ge=2)]
Shots = Annotated[Distinct[PositiveInt], Field(min_length=1)]


class AugmentParams(Params):
    """Random changes to a training image: a crop after padding in pixels, colours and a mirror."""

    crop_padding: NonNegativeInt = 4
    jitter: Fraction = 0.4
    flip: bool = True


class EpisodeShape(Params):
    """`shot` support images and `queries` queries from each of `way` classes."""

    way: Way = 5
    shot: PositiveInt = 15
    queries: PositiveInt = 6

    @property
    def most_queries(self) -> int:
        """That one class can have."""
        return self.queries

    def query_counts(self, generator: np.random.Generator) -> np.ndarray:
        return np.full(self.way, self.queries)


class ImbalancedShape(EpisodeShape):
    """As many queries in all. The classes' shares follow a Dirichlet distribution of concentration
    `imbalance` (Veilleux et al., 2021)."""

    imbalance: PositiveFloat

    @property
    def most_queries(self) -> int:
        return self.way * self.queries

    def query_counts(self, generator: np.random.Generator) -> np.ndarray:
        shares = generator.dirichlet(np.full(self.way, self.imbalance))
        return np.diff(np.rint(shares.cumsum() * self.most_queries).astype(int), prepend=0)


class ValidationParams(Params):
    """The episodes on which training picks its checkpoint, and a study its winner.

    They are drawn from at most `images_per_class` images of each validation class.
    """

    episodes: PositiveInt = 2000
    way: Way = 5
    shots: Shots = [1, 5]
    queries: PositiveInt = 15
    images_per_class: PositiveInt = 600

    def shape(self, shot: int) -> EpisodeShape:
        return EpisodeShape(way=self.way, shot=shot, queries=self.queries)
