"""What the stages of a plug-in backbone, head or method share."""

from shotlab.pipeline.plugins.recipes import training_of
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.training import TrainingStage
from shotlab.plugins.files import code_of
from shotlab.plugins.networks import PluginNetwork
from shotlab.plugins.params import PluginTraining
from shotlab.pretraining.job import PretrainJob
from shotlab.pretraining.network import Network


class NetworkStage(TrainingStage):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self.name = stage.plugin
        code = code_of(stage.project.plugins.entry(self.name).use)
        self.written, self.pretrained = training_of(stage.project, self.name, code), None
        if self.written.kind != "backbone":
            self.pretrained = self.layout.model("pretrain", self.seed)
            self.inputs.append(self.pretrained)

    def job(self, params: PluginTraining) -> PretrainJob:
        def build() -> PluginNetwork:
            if self.pretrained is None:
                return PluginNetwork(params)
            start = Network.load(self.pretrained)
            stem = start.pretrain.model_dump(include={"stem"})  # With the scale of its pixels.
            return PluginNetwork(params.changed(stem), start.hub, start)

        return PretrainJob(self.images, self.validation, params, self.seed, build)
