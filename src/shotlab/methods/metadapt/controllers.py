"""The controllers (§3.2), one an edge, which predict a task's Δα from its support set."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from shotlab.errors import ShotlabError
from shotlab.methods.metadapt.block import AdaptiveBlock
from shotlab.methods.metadapt.network import SearchedNetwork
from shotlab.methods.metadapt.params import ControllerParams, SearchParams
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.training.pretrain_params import PretrainParams


class Controller(nn.Module):
    """The paper's controller. Its last layer starts at zero, and so at the searched model."""

    def __init__(self, channels: int, operations: int, images: int, bottleneck: int) -> None:
        super().__init__()
        self.each = nn.Linear(channels, bottleneck)
        self.joint = nn.Linear(images * bottleneck, operations)
        nn.init.zeros_(self.joint.weight)
        nn.init.zeros_(self.joint.bias)

    def forward(self, support: Tensor) -> Tensor:
        """(episodes, images, channels, height, width) to Δα as (episodes, operations)."""
        return self.joint(self.each(support.mean((3, 4))).relu().flatten(1))


class Standardise(nn.BatchNorm1d):
    """A batch norm by running statistics alone: a task's own would remove what sets it apart."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, affine=False, momentum=0.03)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            super().forward(x.detach().flatten(0, 1).float())
        assert self.running_mean is not None
        assert self.running_var is not None
        return (x - self.running_mean) * (self.running_var + self.eps).rsqrt()


class ConditionedController(Controller):
    """A controller that computes the same functions, from weights that SGD learns faster.

    Tasks differ little beside what they have in common, so each layer's input is standardised.
    The last layer is a sum of two parts, and all images train the one that they share.
    """

    def __init__(self, channels: int, operations: int, images: int, bottleneck: int) -> None:
        super().__init__(channels, operations, images, bottleneck)
        self.before, self.after = Standardise(channels), Standardise(bottleneck)
        self.shared = nn.Parameter(torch.zeros(bottleneck, operations))

    def forward(self, support: Tensor) -> Tensor:
        hidden = self.after(self.each(self.before(support.mean((3, 4)))).relu())
        return hidden.mean(1) @ self.shared + self.joint(hidden.flatten(1) / hidden.shape[1])


class Controllers(nn.Module):
    """One controller for each edge, from `make(channels, operations)`."""

    def __init__(self, block: AdaptiveBlock, make: Callable[[int, int], nn.Module]) -> None:
        super().__init__()
        self.edges = nn.ModuleList(make(edge.inputs, len(block.names)) for edge in block.edges)  # type: ignore[arg-type]

    def forward(
        self, block: AdaptiveBlock, support: Tensor, *task: object
    ) -> tuple[Tensor, Tensor]:
        """Pass the support through the block, each edge with α = α̂ + Δα (Eq. 3).

        Each controller gets its edge's input, and `task`. Returns the block's output, and the
        (episodes, edges, operations) weights for the queries.
        """

        def mixer(edge: int, x: Tensor) -> Tensor:
            alpha = block.alpha[edge] + self.edges[edge](x, *task)
            return block.mixing_weights(alpha, sample=self.training)

        return block.through_graph(support, mixer)


class ControlledNetwork(SearchedNetwork):
    block: AdaptiveBlock
    adapts = True

    def __init__(
        self,
        pretrain: PretrainParams,
        search: SearchParams,
        control: ControllerParams,
        hub: HubStem | None = None,
    ) -> None:
        super().__init__(pretrain, search, hub)
        self.control = control
        self.requires_grad_(False)
        self.controllers = self.new_controllers()

    def new_controllers(self) -> nn.Module:
        """A set for each shot, which takes the support sorted by class."""
        control = self.control
        kind = ConditionedController if control.conditioned else Controller
        makers = {
            str(shot): partial(kind, images=control.way * shot, bottleneck=control.bottleneck)
            for shot in control.shots
        }
        return nn.ModuleDict({shot: Controllers(self.block, make) for shot, make in makers.items()})

    def configuration(self) -> dict[str, Any]:
        return super().configuration() | {"controllers": self.control.model_dump()}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        return cls(
            PretrainParams.model_validate(configuration["pretrain"]),
            SearchParams.model_validate(configuration["search"]),
            ControllerParams.model_validate(configuration["controllers"]),
            hub,
        )

    def adapt(self, support: Tensor, labels: Tensor, way: int) -> tuple[Tensor, Tensor]:
        """The block's output for the support, and the task's mixing weights.

        support: (episodes, images, channels, height, width). labels: (episodes, images).
        """
        shot = support.shape[1] // way
        in_order, order = labels.sort(stable=True)
        expected = torch.arange(way * shot, device=labels.device) // max(shot, 1)
        if (
            way != self.control.way
            or shot not in self.control.shots
            or (labels.is_cpu and not in_order.equal(expected.expand(len(labels), -1)))
        ):
            raise ShotlabError(
                f"These controllers take {self.control.way} classes with an equal number of images "
                f"each, one of {self.control.shots}.\nTrain others with controllers.way and "
                "controllers.shots in params.yaml, or use a method without controllers."
            )
        each = torch.arange(len(labels), device=labels.device)[:, None]
        features, weights = self.controllers.get_submodule(str(shot))(
            self.block, support[each, order]
        )
        return features[each, order.argsort()], weights

    def classify(self, support: Tensor, labels: Tensor, query: Tensor, way: int) -> Tensor:
        """Stem features to (episodes, Q, way) logits. Support and queries share the task's α."""
        features, weights = self.adapt(support, labels, way)
        return self.head(features, labels, self.block(query, weights), way)
