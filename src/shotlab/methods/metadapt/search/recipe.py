"""The stages that search a block: the main one, the ablations and the transfer."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from torch import Tensor

from shotlab.core.code import code_digest
from shotlab.core.config import Changes
from shotlab.core.draws import Draw
from shotlab.core.hashing import content_digest, digest
from shotlab.core.params_file import explained
from shotlab.core.recipe import Study, Training
from shotlab.core.step import FIRST_DATASET, Axes, Step
from shotlab.methods.baselines.network import NetworkRecipe
from shotlab.methods.baselines.pretrain import Pretrain
from shotlab.methods.metadapt.block.dag import AdaptiveBlock
from shotlab.methods.metadapt.search.features import StemFeatures
from shotlab.methods.metadapt.search.job import SearchJob
from shotlab.methods.metadapt.search.network import SearchedNetwork
from shotlab.methods.metadapt.search.params import FeatureParams, SearchParams
from shotlab.training.device import BATCH

TRANSFERRED = "metadapt_transferred"


class FrozenStemRecipe(NetworkRecipe):
    """Trains on the pre-trained stem's features, which are computed once for all such stages."""

    @property
    def stem_source(self) -> Pretrain:
        return Pretrain(self.lab, self.dataset, self.seed)

    def starts_from(self) -> Sequence[Step]:
        return [self.stem_source]

    @property
    def sections(self) -> list[str]:
        return [*super().sections, "features"]

    @property
    def context(self) -> Changes:
        features = self.lab.section("features", FeatureParams)
        return super().context | {"features": features.model_dump()}

    @cached_property
    def features(self) -> StemFeatures:
        views, machine = self.context["features"]["views"], self.hardware.described()
        sources = content_digest([self.stem_source.inputs[0], self.stem_source.model_file()])
        code = code_digest(StemFeatures.__module__)
        key = digest(sources, code, views, machine["device"], machine["torch"])
        cache = self.lab.work / "features" / f"{key}.npy"
        return StemFeatures(self.stem_source.load(), self.images, self.validation, views, cache)


class Search(FrozenStemRecipe):
    stage = section = "search"
    model, network, tuned_by = SearchParams, SearchedNetwork, "tune"
    memory_advice = (
        "Raise search.micro_batches, or lower search.episode.shot, search.block.width or "
        "validation.images_per_class"
    )

    @property
    def place(self) -> str:
        """Where params.yaml sets it apart from the main search."""
        return f"tune.space ({self.tuned})" if self.tuned else "search"

    def alpha(self) -> Tensor | None:
        return None

    def job(self) -> SearchJob:
        return SearchJob(self.features, self.params, self.training_seed, self.alpha())

    def save(self, training: Training) -> Changes:
        super().save(training)
        if not isinstance(block := training.job.network.block, AdaptiveBlock):
            return {}
        some = self.features.val[:: -(-len(self.features.val) // BATCH)]
        shares = block.eval().loudness(self.hardware.tensor(some))
        large = shares[:, [name.startswith("conv5") for name in block.names]].sum().item()
        found = {"operations": block.names, "alpha": block.alpha.tolist()}
        return found | {"checks": {"large_kernels": large}}

    def problems(self) -> Iterator[str]:
        pretrain, search = self.stem_source.params, self.params
        inputs, outputs = pretrain.backbone.widths[2:]
        width = search.block.width or outputs
        if pretrain.on_hub:
            if search.block.kind != "dag":
                yield f"{self.place}: a Hub model has no residual block to train. Take this out."
        elif search.warm_start and width != outputs:
            yield f"{self.place}: warm_start needs block.width to be the last block's, {outputs}."
        elif search.block.kind == "dag" and width < inputs:
            yield f"{self.place}: the block is {width} wide. Make it at least the stem's {inputs}."

    def draws(self) -> Iterator[Draw]:
        yield from super().draws()
        yield Draw("train", self.params.episode, self.place, halved=self.params.w_images == "half")


class Ablation(Search):
    """The search as written, then the main study's winner, then what the method changes."""

    stage = "ablate"
    over: Axes = {**FIRST_DATASET, "m": "${methods.ablate}"}
    forced: Changes = {}

    @property
    def place(self) -> str:
        return f"ablate.{self.name}"

    @property
    def params(self) -> SearchParams:
        search = super().params
        with explained(self.lab.path, SearchParams, self.place):
            return search.changed(self.lab.at(self.place, {}) | self.forced)

    @property
    def sections(self) -> list[str]:
        return [*super().sections, self.place]

    @property
    def artifact(self) -> str:
        return self.name

    def study(self) -> Study:
        return Study(Search(self.lab, self.dataset))


class ControlledAblation(Ablation):
    """Its controllers are a stage of their own, so that editing them reruns no search."""

    stage = "ablate_search"
    over = {**FIRST_DATASET, "m": "${methods.ablate_with_controllers}"}


class Transfer(Ablation):
    """The block's weights on this data set, under the α that was found on the first."""

    stage, place = "transfer", "transfer.search"
    over = {"d": "${transfer.datasets}", "s": "${seeds}", "m": [TRANSFERRED]}
    forced = {"alpha_update": "none"}

    @property
    def source(self) -> Search:
        return Search(self.lab, self.lab.datasets[0], self.seed)

    def starts_from(self) -> Sequence[Step]:
        return [self.stem_source, self.source]

    def alpha(self) -> Tensor:
        return self.source.load().block.get_parameter("alpha").detach()

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if (block := self.params.block) != self.source.params.block.changed({"width": block.width}):
            yield "transfer.search may change the block's width, but α fixes the rest of its shape."
