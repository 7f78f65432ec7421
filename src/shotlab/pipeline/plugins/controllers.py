"""What the stages of a plug-in controller share."""

from shotlab.metadapt.controllers.job import ControllerJob
from shotlab.metadapt.search.network import SearchedNetwork
from shotlab.pipeline.on_stem import StemStage
from shotlab.pipeline.plugins.recipes import control_of
from shotlab.pipeline.stage import Stage
from shotlab.plugins.controllers import PluginControlled
from shotlab.plugins.files import code_of
from shotlab.plugins.params import PluginControl


class ControllerStage(StemStage):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self.name, source = stage.plugin, self.layout.model("search", self.seed)
        code = code_of(stage.project.plugins.entry(self.name).use)
        self.written = control_of(stage.project, self.name, code)
        self.searched = SearchedNetwork.load(source)
        self.inputs.append(source)

    def job(self, params: PluginControl) -> ControllerJob:
        return ControllerJob(self.features, self.searched, params, self.seed, PluginControlled)
