"""First-order MAML (Finn et al., 2017, "Model-Agnostic Meta-Learning").

Every layer adapts to the support, so the whole Conv-4 is the head, and its input the pixels.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.core.lab import Lab
from shotlab.errors import ShotlabError
from shotlab.evaluation.method import Method
from shotlab.heads.head import Scorer
from shotlab.methods.anil import InnerLoop, InnerLoopParams, inner_loop_method, inner_loop_recipe
from shotlab.models.conv4 import BLOCKS, Layer, conv4, convolutions
from shotlab.training.from_scratch import FromScratch

EPSILON = 1e-5


def outputs(weights: Sequence[Tensor], images: Tensor, support: int) -> Tensor:
    """(images, RGB, height, width) to logits. The first `support` images give the statistics.

    weights: each block's kernel, gain and shift, then the linear layer's weight and bias.
    """

    def norm(gain: Tensor, shift: Tensor, x: Tensor) -> Tensor:
        if support == len(x):  # The same, in one kernel.
            return F.batch_norm(x, None, None, gain, shift, training=True, eps=EPSILON)
        variance, mean = torch.var_mean(x[:support], (0, 2, 3), correction=0)
        factor = gain * (variance + EPSILON).rsqrt()
        return x * factor[:, None, None] + (shift - mean * factor)[:, None, None]

    def block(kernel: Tensor, gain: Tensor, shift: Tensor) -> list[Layer]:
        convolution = partial(F.conv2d, weight=kernel, padding=1)
        return [convolution, partial(norm, gain, shift), partial(F.max_pool2d, kernel_size=2)]

    blocks = (block(*weights[3 * number : 3 * number + 3]) for number in range(BLOCKS))
    return F.linear(conv4(images, blocks).flatten(1), *weights[-2:])


class WholeNetwork(InnerLoop):
    def __init__(self, params: InnerLoopParams, side: int) -> None:
        super().__init__(params, side)
        self.body, width = nn.ParameterList(), params.filters
        for convolution in convolutions(width, bias=True):
            self.body.extend([convolution.weight, torch.ones(width), torch.zeros(width)])

    def adapted(self, images: Tensor, labels: Tensor, way: int) -> list[Tensor]:
        """The weights after descent on one support. Their change counts as a constant."""
        start = [*self.body, *self.start(way)]
        weights = [weight.detach() for weight in start]
        for _ in range(self.steps):
            with torch.enable_grad():
                weights = [weight.requires_grad_() for weight in weights]
                loss = F.cross_entropy(outputs(weights, images.detach(), len(images)), labels)
            pairs = zip(weights, torch.autograd.grad(loss, weights), strict=True)
            weights = [weight.detach() - self.params.inner_lr * slope for weight, slope in pairs]
        return [end + (first - first.detach()) for first, end in zip(start, weights, strict=True)]

    def fit(self, support: Tensor, labels: Tensor, way: int) -> Scorer:
        adapted = [self.adapted(*one, way) for one in zip(support, labels.long(), strict=True)]
        count = support.shape[1]

        def score(query: Tensor) -> Tensor:
            episodes = zip(adapted, torch.cat([support, query], 1), strict=True)
            return torch.stack([outputs(*one, count)[count:] for one in episodes])

        return score

    def rows(self, maps: Tensor) -> Tensor:
        raise ShotlabError(
            "A fomaml model has no features without a support, since every layer adapts to it.\n"
            "Score it with its own head: leave `head` out."
        )


class Pixels(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.permute(0, 3, 1, 2) / 255


class Fomaml(FromScratch):
    Params = InnerLoopParams

    def __init__(self, params: InnerLoopParams, side: int) -> None:
        super().__init__(params, side, Pixels(), WholeNetwork(params, side))


RECIPE = inner_loop_recipe("fomaml", Fomaml)
SECTIONS = {"fomaml": InnerLoopParams}


def methods(lab: Lab) -> Iterator[Method]:
    return inner_loop_method(lab, RECIPE)
