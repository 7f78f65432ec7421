"""`alpha_fit`: MAML's inner loop on MetAdapt's α, with step sizes that are learned."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.methods.metadapt.block import AdaptiveBlock, joined


class AlphaFit(nn.Module):
    """Takes `steps` down the support's own held-out loss, each of about `size` in every α.

    The gradients count as constants, so training learns one step size for each edge and operation.
    """

    sees_the_block = True

    def __init__(
        self, edges: int, operations: int, steps: int = 1, size: float = 0.03, scale: float = 10.0
    ) -> None:
        super().__init__()
        self.steps, self.scale = steps, scale
        self.sizes = nn.Parameter(torch.full((edges, operations), float(size)))

    def forward(
        self, block: AdaptiveBlock, support: Tensor, labels: Tensor, way: int
    ) -> tuple[Tensor, Tensor]:
        """The block's output for the support, and the (episodes, edges, operations) weights."""
        alpha = block.alpha.expand(len(labels), -1, -1)
        for _ in range(self.steps):
            with torch.enable_grad():
                at = alpha.detach().requires_grad_()
                loss = self.held_out_loss(block, at.softmax(2), support, labels, way)
                (slope,) = torch.autograd.grad(loss, at)
            usual = slope.square().mean((1, 2), keepdim=True).sqrt().clamp(min=1e-12)
            alpha = alpha - self.sizes * slope / usual
        weights = block.mixing_weights(alpha, sample=self.training)
        return block(support, weights), weights

    def held_out_loss(
        self, block: AdaptiveBlock, weights: Tensor, support: Tensor, labels: Tensor, way: int
    ) -> Tensor:
        """Each image against the means of the others, by cosine.

        Below an average of two images a class, a copy of each that is moved by one cell joins in.
        """
        if support.shape[1] < 2 * way:
            moved = F.pad(support[..., 1:, 1:], [0, 1, 0, 1])
            support, labels = joined(support, moved), labels.repeat(1, 2)
        points = block(support, weights).mean((3, 4)).float()
        points = F.normalize(points - points.mean(1, keepdim=True), dim=2)
        members = F.one_hot(labels, way).to(points.dtype)
        sums = members.mT @ points
        products, own = points @ sums.mT, members * points.square().sum(2, keepdim=True)
        # Of each class's sum without the image, which is never built.
        squares = sums.square().sum(2)[:, None] - 2 * members * products + own
        cosines = (products - own) * squares.clamp(min=1e-6).rsqrt()
        losses = F.cross_entropy(self.scale * cosines.mT, labels, reduction="none")
        return (losses * (members.sum(1).gather(1, labels) > 1)).sum()
