"""A user's network as the stem of a learner: checked, and run once on each image."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from shotlab.api.layout import LAYOUT, from_stored
from shotlab.errors import ShotlabError, plain_message
from shotlab.evaluation.protocol import Benchmark
from shotlab.models.foreign import Evaluating, features_in

PROBES = 8
ROUNDING = 1e-3


class Features(nn.Module):
    """Maps stored images to what `network` makes of them, on the CPU. `probed` is a sample."""

    def __init__(
        self, network: Callable[[Tensor], Tensor], like: Tensor, images: Tensor, held: Evaluating
    ) -> None:
        super().__init__()
        self.networks, self.like = [network], like  # In a list, so that it is no submodule.
        self.run = partial(held.call, network)
        sample = images[:: max(len(images) // PROBES, 1)]
        self.probed = self(sample)
        # In a batch of the same size, which takes the same kernels, but with other companions.
        again = self(torch.cat([sample[:1], sample[1:] // 2]))
        if (again[0] - self.probed[0]).norm() > ROUNDING * self.probed[0].norm():
            raise ShotlabError(
                "The network's features of an image change with the batch, or from one pass to the "
                "next.\nGive its batch norms running statistics, and turn off its noise in "
                "evaluation mode."
            )

    def forward(self, pixels: Tensor) -> Tensor:
        images = from_stored(pixels).to(self.like)
        try:
            output = features_in(self.run(images), "The network")
        except (RuntimeError, ValueError, AssertionError) as error:
            if plain_message(error):
                raise
            raise ShotlabError(
                f"The network fails on images of shape {tuple(images.shape)}: {error}\n"
                f"It gets {LAYOUT}. `size` in `shotlab.benchmark` sets their side."
            ) from error
        if not (isinstance(output, Tensor) and output.ndim >= 2 and len(output) == len(images)):
            given = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise ShotlabError(
                f"The network returned {given} for {len(images)} images. It must return a tensor "
                "of shape (images, features), or (images, channels, height, width)."
            )
        if not output.isfinite().all():
            raise ShotlabError("The network's features hold NaN or infinity. Check its weights.")
        return output.to("cpu", torch.promote_types(output.dtype, torch.float32))


def stem_for(
    network: Callable[[Tensor], Tensor], like: Tensor, protocol: Benchmark, held: Evaluating
) -> Features:
    """The protocol keeps the last network's features. They serve again only if the network still
    gives exactly the same for a sample of the images, so training it in between is safe.
    """
    stem = Features(network, like, protocol.images, held)
    for known, _ in protocol.stem_features:
        assert isinstance(known, Features)
        if known.networks == stem.networks and torch.equal(known.probed, stem.probed):
            known.run = stem.run
            return known
    protocol.stem_features.clear()
    return stem
