"""The block's graph, and the parameters of its shape."""

from typing import Annotated, Literal, get_args

from pydantic import Field, PositiveInt

from shotlab.core.config import Distinct, Params

Operation = Literal["zero", "skip", "mean3", "max3", "conv1", "conv5+", "conv5", "conv3+", "conv3"]

NODES = 4
# In an order in which every edge's source is complete before the edge is used.
EDGES = [(source, target) for target in range(NODES) for source in range(target)]


class BlockParams(Params):
    """`width` defaults to the last residual block's. `gumbel` mixing is S-MetAdapt's.

    `noise` is not among the paper's operations. It is there to be got rid of, as a control.
    """

    kind: Literal["dag", "residual"] = "dag"
    operations: Annotated[Distinct[Operation | Literal["noise"]], Field(min_length=2)] = list(
        get_args(Operation)
    )
    mixing: Literal["softmax", "gumbel"] = "softmax"
    width: PositiveInt | None = None
