"""Parameters that every training stage has."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from shotlab.core.config import Fraction, Params


class HardwareParams(Params):
    """`auto` takes CUDA if there is a GPU, and bfloat16 if the device computes in it natively.

    `precision` is that of training: scores are computed in float32. `compile` puts pre-training
    and `best`'s members through `torch.compile`, unless they are `compiled` in C++.
    """

    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: bool = False


class SGDParams(Params):
    """The rate follows `schedule` from `lr`. The last step is always validated.

    A step's gradient is accumulated over `micro_batches` parts of its batch. `keep` says which
    validated step is the result, and is never step 0. `one_cycle` and `triangle` rise and then
    fall, by cosines and by lines. `metaoptnet` drops the rate three times, as in MetAdapt's paper.
    """

    steps: PositiveInt
    micro_batches: PositiveInt = 1
    validate_every: PositiveInt = 2000
    keep: Literal["best", "last"] = "best"
    lr: PositiveFloat = 0.001
    schedule: Literal["constant", "cosine", "one_cycle", "triangle", "metaoptnet"] = "constant"
    momentum: Fraction = 0.9
    weight_decay: NonNegativeFloat = 5e-4
