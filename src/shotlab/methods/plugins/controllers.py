"""A searched network under plug-in controllers, which serve every way and shot."""

from typing import Any, Self

from torch import Tensor, nn

from shotlab.errors import ShotlabError
from shotlab.methods.metadapt.controllers.modules import ControlledNetwork, Controllers
from shotlab.methods.metadapt.search.params import SearchParams
from shotlab.methods.plugins.building import build, class_of, shaped
from shotlab.methods.plugins.params import PluginControl
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.training.pretrain_params import PretrainParams


class PluginControlled(ControlledNetwork):
    control: PluginControl

    def new_controllers(self) -> nn.Module:
        kind, control = class_of(self.control), self.control
        if getattr(kind, "sees_the_block", False):
            return build(
                kind, control, edges=len(self.block.edges), operations=len(self.block.names)
            )

        def make(channels: int, operations: int) -> nn.Module:
            controller = build(kind, control, channels=channels, operations=operations)
            controller.register_forward_pre_hook(
                lambda _, given: (given[0].contiguous(), *given[1:])
            )
            controller.register_forward_hook(
                lambda _, given, change: shaped(
                    change, control, episodes=len(given[0]), operations=operations
                )
            )
            return controller

        controllers = Controllers(self.block, make)
        if not any(weight.requires_grad for weight in controllers.parameters()):
            raise ShotlabError(
                f"{control.use} has nothing to train. Give it a parameter, such as a gain."
            )
        return controllers

    def adapt(self, support: Tensor, labels: Tensor, way: int) -> tuple[Tensor, Tensor]:
        return self.controllers(self.block, support, labels, way)

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        return cls(
            PretrainParams.model_validate(configuration["pretrain"]),
            SearchParams.model_validate(configuration["search"]),
            PluginControl.model_validate(configuration["controllers"]),
            hub,
        )
