"""Sparse variational dropout (Molchanov et al., 2017), and the choice of weights to prune.

Each weight is a Gaussian N(θ, σ²).
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

K1, K2, K3 = 0.63576, 1.87320, 1.48695
PRUNE_ABOVE = 3.0
LOG_SIGMA = "log_sigma"
# In training curves, the percentage of weights whose log α is above `PRUNE_ABOVE`.
ABOVE_THRESHOLD = "drowned"


def log_alpha(theta: Tensor, log_sigma: Tensor) -> Tensor:
    """The dropout rate α = σ² / θ²."""
    return (2 * log_sigma - (theta.square() + 1e-16).log()).clamp(-10, 10)


def kl_of_weight(log_alpha: Tensor) -> Tensor:
    """The approximate KL from the log-uniform prior, which falls to 0 as α grows."""
    return K1 - K1 * (K2 + K3 * log_alpha).sigmoid() + F.softplus(-log_alpha) / 2


def every_log_alpha(weights: Mapping[str, Tensor]) -> Tensor:
    """One for each variational weight among a model's named parameters."""
    layers = [name.removesuffix(LOG_SIGMA) for name in weights if name.endswith(LOG_SIGMA)]
    theta, log_sigma = (
        torch.cat([weights[layer + kind].flatten() for layer in layers])
        for kind in ("weight", LOG_SIGMA)
    )
    return log_alpha(theta, log_sigma)


def total_kl(weights: Mapping[str, Tensor]) -> Tensor:
    """The KL term of Eq. 4, for a model's named parameters."""
    return kl_of_weight(every_log_alpha(weights)).sum()


class Prunable(nn.Module):
    """A linear or convolutional layer. `alive` is False for weights that are gone for good."""

    alive: Tensor

    def __init__(self, layer: nn.Linear | nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.register_buffer("alive", torch.ones_like(layer.weight, dtype=torch.bool))
        self.apply_weight = F.linear if isinstance(layer, nn.Linear) else layer._conv_forward

    def kept(self) -> Tensor:
        return self.alive.clone()

    def forward(self, x: Tensor) -> Tensor:
        return self.apply_weight(x, self.weight * self.kept(), self.bias)


class Variational(Prunable):
    """A layer whose `weight` is θ. In training each output is drawn (local reparameterisation)."""

    def __init__(self, layer: nn.Linear | nn.Conv2d, log_sigma: float) -> None:
        super().__init__(layer)
        self.log_sigma = nn.Parameter(torch.full_like(layer.weight, log_sigma))

    def kept(self) -> Tensor:
        return self.alive & (log_alpha(self.weight, self.log_sigma) <= PRUNE_ABOVE)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        mean = self.apply_weight(x, self.weight * self.alive, self.bias)
        variance = self.apply_weight(x.square(), (2 * self.log_sigma).exp() * self.alive, None)
        # Channels last, as `mean` is. `randn_like` fills that layout far more slowly.
        noise = torch.randn(mean.movedim(1, -1).shape, dtype=x.dtype, device=x.device)
        return mean.addcmul((variance + 1e-8).sqrt(), noise.movedim(-1, 1))


def make_variational(model: nn.Module, log_sigma: float) -> None:
    replace_layers(model, lambda layer: Variational(layer, log_sigma))


def replace_layers(model: nn.Module, make: Callable[[nn.Linear | nn.Conv2d], nn.Module]) -> None:
    """Replace every linear and convolutional layer inside `model`."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear | nn.Conv2d):
            model.set_submodule(name, make(layer))


def variational_layers(model: nn.Module) -> dict[str, Variational]:
    return {name: part for name, part in model.named_modules() if isinstance(part, Variational)}


def prunable_layers(model: nn.Module) -> dict[str, Prunable]:
    return {name: part for name, part in model.named_modules() if isinstance(part, Prunable)}


@torch.no_grad()
def noise_of(model: nn.Module) -> dict[str, float]:
    """The mean log σ, and the percentage of weights with log α > 3. A plain model has neither."""
    if not (layers := variational_layers(model).values()):
        return {}
    log_sigma = torch.cat([layer.log_sigma.flatten() for layer in layers])
    kept = torch.cat([layer.kept().flatten() for layer in layers])
    return {
        LOG_SIGMA: log_sigma.mean().item(),
        ABOVE_THRESHOLD: 100 - 100 * kept.float().mean().item(),
    }


def without_lowest(scores: Mapping[str, Tensor], sparsity: float) -> dict[str, Tensor]:
    """Masks that drop that percentage of all layers' weights: those with the lowest scores."""
    ranks = torch.cat([one.flatten() for one in scores.values()]).argsort().argsort()
    kept = (ranks >= round(sparsity / 100 * len(ranks))).split([s.numel() for s in scores.values()])
    return {name: mask.view(scores[name].shape) for name, mask in zip(scores, kept, strict=True)}


def relative_size(weight: Tensor) -> Tensor:
    """Each weight's square, over the sum of those in its layer that are as large (LAMP).

    From Lee et al., 2021. Plain magnitudes would take a layer of small weights away whole.
    """
    squares, order = weight.detach().flatten().square().sort(descending=True)
    shares = squares / squares.cumsum(0).clamp(min=1e-30)
    return shares[order.argsort()].view(weight.shape)
