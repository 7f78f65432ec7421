"""MetAdapt's parameters: of the block, the search, the controllers and the transfer."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from shotlab.core.config import Changes, Distinct, Fraction, Name, Params
from shotlab.data.params import EpisodeShape, Shots, Way
from shotlab.training.params import SGDParams

Operation = Literal["zero", "skip", "mean3", "max3", "conv1", "conv5+", "conv5", "conv3+", "conv3"]

NODES = 4
# In an order in which every edge's source is complete before the edge is used.
EDGES = [(source, target) for target in range(NODES) for source in range(target)]


class BlockParams(Params):
    """The block. `width` defaults to the last residual block's. `gumbel` mixing is S-MetAdapt's.

    A `+` adds a leaky ReLU to an operation. On a Hub model `width` defaults to 64, and the model's
    last maps are averaged to 4×4.

    `noise` is not among the paper's operations. It is there to be got rid of, as a control.
    """

    kind: Literal["dag", "residual"] = "dag"
    operations: Annotated[Distinct[Operation | Literal["noise"]], Field(min_length=2)] = list(
        get_args(Operation)
    )
    mixing: Literal["softmax", "gumbel"] = "softmax"
    width: PositiveInt | None = None


RESIDUAL_OPERATIONS = {"zero", "conv1", "conv3", "conv3+"}


class SearchParams(SGDParams):
    """The search. `lr` and its companions are w's. α's goes from `alpha_lr` to `alpha_lr_end`.

    `alpha_fold` says what is kept from w for α: half of each class's `images`, or a third of the
    `classes`. With `w_images: all`, nothing is, and α cannot be updated.

    `warm_start` starts from the pre-trained block, and `warm_bias` is α's start on its path.
    `pool` replaces `pretrain.pool` for the new block. `head_scale` is the logits' starting scale:
    set it after pre-training by classification, which learns none. Gumbel mixing's `temperature`
    falls to `temperature_end`.

    `compiled` runs the graph in C++ for the search, the paper's controllers and scoring. It needs
    GCC and widths that are multiples of 16, and acts on float32 maps of 4×4 on a CPU alone.
    """

    ADDED = ("alpha_fold", "pool", "compiled")

    block: BlockParams = BlockParams()
    episode: EpisodeShape = EpisodeShape()
    episodes_per_step: PositiveInt = 4
    alpha_update: Literal["none", "first_order", "second_order"] = "second_order"
    alpha_fold: Literal["images", "classes"] = "images"
    w_images: Literal["half", "all"] = "half"
    alpha_lr: PositiveFloat = 3e-4
    alpha_lr_end: NonNegativeFloat = 0.004
    alpha_beta1: Fraction = 0.5
    alpha_beta2: Fraction = 0.99
    alpha_weight_decay: NonNegativeFloat = 1e-3
    warm_start: bool = False
    warm_bias: NonNegativeFloat = 0.0
    pool: bool | None = None
    head_scale: PositiveFloat | None = None
    temperature: PositiveFloat = 1.0
    temperature_end: PositiveFloat = 0.1
    compiled: bool = False

    @model_validator(mode="after")
    def _fits_the_block(self) -> Self:
        if self.w_images == "all" and self.alpha_update != "none":
            raise ValueError("α learns from images that w does not see, so w_images must be half")
        if self.block.kind == "residual":
            if self.alpha_update != "none":
                raise ValueError("a residual block has no α, so alpha_update must be none")
        elif (self.warm_start or self.warm_bias) and not (
            set(self.block.operations) >= RESIDUAL_OPERATIONS
        ):
            needed = ", ".join(sorted(RESIDUAL_OPERATIONS))
            raise ValueError(f"warm_start and warm_bias need {needed} among block.operations")
        return self

    @property
    def apart(self) -> bool:
        """Whether some classes are kept from w."""
        return self.alpha_fold == "classes" and self.w_images == "half"


class FeatureParams(Params):
    """The stem's cache holds `views` augmented copies of each training image."""

    views: PositiveInt = 4


class TransferParams(Params):
    """The first data set's α goes to each of `datasets`. `search` lists what else differs.

    Each must be in the top-level `datasets` too.
    """

    datasets: Distinct[Name] = []
    search: Changes = {}


class ControllerParams(SGDParams):
    """One set of controllers is trained for each of `shots`.

    `way` and `shots` must cover `evaluate`'s. Each support image is reduced to `bottleneck`
    features. `conditioned` trains them in a form that learns faster, and plug-ins ignore it.
    `validation_episodes` replaces `validation.episodes`. `check_tasks` training tasks, by default
    as many up to 100, show whether a task's own α beats another's.
    """

    way: Way = 5
    shots: Shots = [1, 5]
    queries: PositiveInt = 6
    episodes_per_step: PositiveInt = 4
    bottleneck: PositiveInt = 32
    conditioned: bool = False
    validation_episodes: PositiveInt = 2000
    check_tasks: PositiveInt | None = None

    def shape(self, shot: int) -> EpisodeShape:
        return EpisodeShape(way=self.way, shot=shot, queries=self.queries)
