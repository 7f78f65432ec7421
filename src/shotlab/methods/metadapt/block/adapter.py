"""The block on top of a Hub model, which has no last block to give up."""

from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.methods.metadapt.block.dag import AdaptiveBlock, Mixer
from shotlab.methods.metadapt.block.params import BlockParams
from shotlab.models.resnet12 import ConvNorm

WIDTH = 64


class Adapter(AdaptiveBlock):
    """A narrow graph whose output is added to the model's features.

    What it adds starts at zero, so the search starts from the plain model.
    """

    def __init__(self, channels: int, params: BlockParams) -> None:
        width = params.width or WIDTH
        super().__init__(width, width, params, nn.Identity())
        self.narrow = ConvNorm(channels, width, 1)
        self.widen = nn.Conv2d(width, channels, 1, bias=False)
        nn.init.zeros_(self.widen.weight)

    def through_graph(self, x: Tensor, mixer: Mixer) -> tuple[Tensor, Tensor]:
        maps = x.flatten(0, 1)
        added, weights = super().through_graph(self.narrow(maps).unflatten(0, x.shape[:2]), mixer)
        added = self.widen(added.flatten(0, 1))
        output = F.adaptive_avg_pool2d(maps, added.shape[2]) + added
        return output.unflatten(0, x.shape[:2]), weights
