"""Parameters of the evaluation protocol."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from shotlab.core.config import Distinct, Fraction, Name, Params
from shotlab.data.params import EpisodeShape, Shots, Way

# An interval needs two.
EpisodeCount = Annotated[int, Field(ge=2)]


class ProtocolParams(Params):
    """The episodes on which methods are scored. `queries` counts those of one class.

    `seed` draws the episodes, apart from any training seed. The training classes are scored on as
    many episodes as the validation classes.
    """

    way: Way = 5
    shots: Shots = [1, 5]
    queries: PositiveInt = 15
    test_episodes: EpisodeCount = 2000
    val_episodes: EpisodeCount = 2000
    seed: NonNegativeInt = 0

    def shape(self, shot: int) -> EpisodeShape:
        return EpisodeShape(way=self.way, shot=shot, queries=self.queries)


class AlsoParams(Params):
    """Further ways to score the same models. Claims and rankings do not use these scores.

    `ways` are other numbers of classes. Methods that take one way only are left out of them.

    With `imbalance`, the classes' shares of the queries follow a Dirichlet distribution of that
    concentration (Veilleux et al., 2021, use 2). One class may then get every query, so each needs
    `shot` + `way` × `queries` images.

    The first data set's models also meet the validation and test classes of each of `datasets`,
    which needs an entry under `data` with the same `size`. The report warns if one of its test
    classes has the name of a training class, and cannot see that two names mean one thing.

    `methods` are those to score so, or none for all but the controls and B-SMALL's.
    """

    ways: Distinct[Way] = []
    imbalance: PositiveFloat | None = None
    datasets: Distinct[Name] = []
    methods: Distinct[Name] = []


class AdaptationParams(Params):
    """How a method adapts to a task. `alpha` says where the task's α comes from.

    `shuffled` and `oracle` are controls. `flip` adds the support's mirror images, and `finetune`
    trains a copy of the last block on them.
    """

    alpha: Literal["fixed", "controllers", "shuffled", "oracle"] = "fixed"
    flip: bool = False
    finetune: bool = False

    @property
    def adapts(self) -> bool:
        return self.alpha != "fixed" or self.flip or self.finetune

    @property
    def needs_controllers(self) -> bool:
        return self.alpha in ("controllers", "shuffled")


class FinetuneParams(Params):
    """The steps of SGD that fine-tune the last block on one task's support set."""

    steps: PositiveInt = 10
    lr: PositiveFloat = 0.001
    momentum: Fraction = 0.9
    weight_decay: NonNegativeFloat = 5e-4


class OracleParams(Params):
    """Adam steps on α, against `extra_images` more labelled images of each class."""

    steps: PositiveInt = 20
    lr: PositiveFloat = 0.3
    extra_images: PositiveInt = 20


class LearnerParams(AdaptationParams):
    """How one method is scored.

    `episodes` is a cap, for a slow method, and `val_episodes` replaces `evaluate.val_episodes`.

    `model` is `pixels`, the stage `pretrain`, `search`, `controllers`, `search_apart` or
    `controllers_apart`, a listed ablation, or `own` for the method's own ablation or transfer.
    A built-in method needs no entry, and an entry without `model` changes only what it names.
    """

    model: Name = "own"
    episodes: EpisodeCount | None = None
    val_episodes: EpisodeCount | None = None


class EvaluateParams(ProtocolParams):
    """`centre_prior` is for `resnet12`, MetAdapt's rows, and plug-in backbones and controllers.

    With `pretrain.normalise` their head centres features on the support's mean, which five images
    give poorly. That mean is taken as if the support had so many more images, at zero. Training and
    stored models keep the plain mean, so the report then advises none of them for `predict`.
    """

    ADDED = ("centre_prior",)

    centre_prior: NonNegativeFloat = 0.0
    finetune: FinetuneParams = FinetuneParams()
    oracle: OracleParams = OracleParams()
    learners: dict[Name, LearnerParams] = {}
