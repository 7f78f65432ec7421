"""Training a plug-in controller."""

from typing import cast

from shotlab.core.config import Changes
from shotlab.methods.metadapt.controllers.job import ControllerJob
from shotlab.methods.metadapt.controllers.params import ControllerParams
from shotlab.methods.metadapt.controllers.recipe import Controllers
from shotlab.methods.metadapt.search.network import SearchedNetwork
from shotlab.methods.plugins.building import class_of
from shotlab.methods.plugins.controllers import PluginControlled
from shotlab.methods.plugins.hooks import refuse_idle
from shotlab.methods.plugins.params import PluginControl
from shotlab.methods.plugins.steps import PluginRecipe


class ControllerRecipe(PluginRecipe, Controllers):  # type: ignore[override]
    model, network, trials_of = PluginControl, PluginControlled, "tune_controllers"

    def counterpart(self) -> Changes:
        return self.lab.section("controllers", ControllerParams).model_dump()

    def job(self) -> ControllerJob:
        refuse_idle(class_of(self.params), self.params)
        searched, params = (
            cast(SearchedNetwork, self.search.load()),
            cast(PluginControl, self.stored),
        )
        return ControllerJob(self.features, searched, params, self.training_seed, PluginControlled)
