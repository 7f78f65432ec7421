"""Parameters of the evaluation protocol."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from shotlab.core.config import Distinct, Name, Params
from shotlab.data.params import EpisodeShape, Shots, Way

# An interval needs two.
EpisodeCount = Annotated[int, Field(ge=2)]


class ProtocolParams(Params):
    way: Way = 5
    shots: Shots = [1, 5]
    queries: PositiveInt = 15
    test_episodes: EpisodeCount = 2000
    val_episodes: EpisodeCount = 2000
    seed: NonNegativeInt = 0

    def shape(self, shot: int) -> EpisodeShape:
        return EpisodeShape(way=self.way, shot=shot, queries=self.queries)


class AlsoParams(Params):
    """`imbalance` is the concentration of the Dirichlet distribution of the queries' classes.

    `methods` are those to score so, or none for all.
    """

    ways: Distinct[Way] = []
    imbalance: PositiveFloat | None = None
    datasets: Distinct[Name] = []
    methods: Distinct[Name] = []
