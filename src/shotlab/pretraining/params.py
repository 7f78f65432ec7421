"""Parameters of pre-training."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from shotlab.backbones.params import ResNetParams
from shotlab.config import Fraction
from shotlab.data.params import AugmentParams, EpisodeShape
from shotlab.training.params import SGDParams


class PretrainParams(SGDParams):
    """A step takes `episodes_per_step` episodes, or `batch_size` images for `classification`."""

    objective: Literal["episodes", "classification"] = "episodes"
    backbone: ResNetParams = ResNetParams()
    head: Literal["svm", "prototypes"] = "svm"
    pool: bool = False
    normalise: bool = False
    augment: AugmentParams = AugmentParams()
    label_smoothing: Fraction = 0.0
    batch_size: Annotated[int, Field(ge=2)] = 128
    classifier_hidden: NonNegativeInt = 0
    episode: EpisodeShape = EpisodeShape()
    episodes_per_step: PositiveInt = 4
