"""The stages that train on a frozen stem's cached features."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from torch import Tensor

from shotlab.backbones import resnet12
from shotlab.backbones.pretrained import hub, hub_stem
from shotlab.data import augment
from shotlab.hashing import digest, file_digest
from shotlab.metadapt.block.dag import AdaptiveBlock
from shotlab.metadapt.search import features
from shotlab.metadapt.search.job import SearchJob
from shotlab.metadapt.search.network import SearchedNetwork
from shotlab.pipeline.layout import work_root
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.training import TrainingStage, describe
from shotlab.pretraining.network import Network


class StemStage(TrainingStage):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self.pretrained = self.layout.model("pretrain", self.seed)
        self.params["features"] = stage.project.features.model_dump()
        self.inputs.append(self.pretrained)

    @cached_property
    def features(self) -> features.StemFeatures:
        network, views = Network.load(self.pretrained), self.stage.project.features.views
        code = [
            Path(str(module.__file__)) for module in (features, augment, resnet12, hub, hub_stem)
        ]
        sources = [file_digest(path) for path in [self.inputs[0], self.pretrained, *code]]
        machine = describe(self.hardware)
        key = digest(sources, views, machine["device"], machine["torch"])
        cache = work_root() / "features" / f"{key}.npy"
        return features.StemFeatures(network, self.images, self.validation, views, cache)

    def search(self, alpha: Tensor | None = None, inputs: Sequence[Path] = ()) -> None:
        """Train the stage's method, or the main search, with the study's winning values."""
        method = self.stage.method
        params = self.stage.project.search_for(method, self.tuned("tune"))
        with self.working(method or "search", {"search": params.model_dump()}, inputs) as work:
            job = SearchJob(self.features, params, self.seed, alpha)
            self.train(method or "search", job, work)
            if isinstance(block := job.network.block, AdaptiveBlock):
                work.details |= {"operations": block.names, "alpha": block.alpha.tolist()}


def searched_alpha(path: Path) -> Tensor:
    return SearchedNetwork.load(path).block.get_parameter("alpha").detach()
