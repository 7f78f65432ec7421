"""A searched network under plug-in controllers, which serve every way and shot."""

from functools import partial
from typing import Any, Self, cast

from torch import Tensor, nn

from shotlab.core.config import Changes
from shotlab.errors import ShotlabError
from shotlab.methods.metadapt import recipes
from shotlab.methods.metadapt.controller_training import ControllerJob
from shotlab.methods.metadapt.controllers import ControlledNetwork, Controllers
from shotlab.methods.metadapt.network import SearchedNetwork
from shotlab.methods.metadapt.params import ControllerParams, SearchParams
from shotlab.methods.plugins.classes import build, class_of, refuse_idle, shaped, with_code
from shotlab.methods.plugins.entries import Plugin, PluginEntry
from shotlab.methods.plugins.recipes import plugin_recipe
from shotlab.models.loading import load_model
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.training.pretrain_params import PretrainParams
from shotlab.training.recipe import Recipe, Run, Training


class PluginControl(ControllerParams, Plugin):
    """The parameters of a plug-in controller."""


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

    def use_compiled(self) -> None:
        """A plug-in may take derivatives that the compiled block does not have."""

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


def controller_recipe(name: str, entry: PluginEntry) -> Recipe:
    """The recipe that trains a plug-in controller as the paper's are trained."""
    own = {
        "job": _training,
        "starts_from": recipes.CONTROLLERS.starts_from,
        "reads": recipes.ON_STEM,
        "draws": partial(recipes.controller_draws, place=f"plugins.controllers.{name}"),
    }
    study = "tune_controllers"
    return plugin_recipe("controller", name, entry, _as_controllers, study, PluginControl, **own)


def _as_controllers(run: Run) -> Changes:
    recipes.search_of(run)
    return run.lab.section("controllers", ControllerParams).model_dump()


def _training(run: Run) -> Training:
    refuse_idle(class_of(run.params), run.params)
    searched = cast(SearchedNetwork, load_model(recipes.search_of(run).model_file()))
    features, params = recipes.stem_features(run), with_code(run.params)
    job = ControllerJob(features, searched, params, run.seed, PluginControlled)
    return recipes.controller_training(run, job)
