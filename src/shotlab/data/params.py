"""Parameters of episodes and augmentation."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from shotlab.config import Distinct, Fraction, Params

Way = Annotated[int, Field(ge=2)]
Shots = Annotated[Distinct[PositiveInt], Field(min_length=1)]


class AugmentParams(Params):
    crop_padding: NonNegativeInt = 4
    jitter: Fraction = 0.4
    flip: bool = True


class EpisodeShape(Params):
    """`shot` support images and `queries` queries from each of `way` classes."""

    way: Way = 5
    shot: PositiveInt = 15
    queries: PositiveInt = 6


class ValidationParams(Params):
    """The episodes on which training picks its checkpoint, and a study its winner."""

    episodes: PositiveInt = 2000
    way: Way = 5
    shots: Shots = [1, 5]
    queries: PositiveInt = 15
    images_per_class: PositiveInt = 600

    def shape(self, shot: int) -> EpisodeShape:
        return EpisodeShape(way=self.way, shot=shot, queries=self.queries)
