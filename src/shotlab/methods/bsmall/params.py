"""The `bsmall` section of params.yaml."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from shotlab.core.config import Changes, Distinct, Name, Params
from shotlab.core.space import StudyParams
from shotlab.data.params import Shots
from shotlab.evaluation.params import EpisodeCount
from shotlab.methods.bsmall.core.params import (
    ClassificationParams,
    DropoutParams,
    ImageModel,
    MetaParams,
    SinusoidModel,
)
from shotlab.methods.bsmall.sensors.params import Graph, Scheme, SensorRun

BSMALL, SINUSOID, VARIANTS = "bsmall", "sinusoid", "bsmall_variants"
# The steps of adaptation after which a regression is scored.
STEPS = (1, 5, 10)
# The start of the name of a layer's series.
BY_LAYER = "sparsity of "

Method = Literal["maml", "bsmall"]


class DropoutByMethod(Params):
    """One entry a method, so that changing B-SMALL's does not retrain MAML."""

    maml: None
    bsmall: DropoutParams

    def of(self, method: str) -> DropoutParams | None:
        return getattr(self, method)


class SinusoidParams(Params):
    """Each of `sweep_seeds` also trains B-SMALL at each KL weight of `sweep`."""

    training: MetaParams
    dropout: DropoutParams
    sweep: Distinct[PositiveFloat] = []
    sweep_seeds: Distinct[NonNegativeInt] = []


class SensorParams(Params):
    """`training` and `dropout` list what differs from the sinusoids'."""

    schemes: Annotated[Distinct[Scheme], Field(min_length=1)]
    training: Changes = {}
    dropout: Changes = {}
    prune_every: PositiveInt = 200


class ImageProtocol(Params):
    queries: PositiveInt = 15
    test_episodes: EpisodeCount = 2000
    val_episodes: EpisodeCount = 600
    seed: NonNegativeInt = 0


class SinusoidProtocol(Params):
    shots: Shots = [5, 10, 20]
    points: PositiveInt = 600
    test_tasks: EpisodeCount = 600
    val_tasks: EpisodeCount = 200
    seed: NonNegativeInt = 0

    @property
    def test_episodes(self) -> int:
        return self.test_tasks

    @property
    def val_episodes(self) -> int:
        return self.val_tasks


class BsmallProtocols(Params):
    images: ImageProtocol
    sinusoid: SinusoidProtocol


class Variant(Params):
    """One more Conv-4, as its changes to `classification`, and to its method's `dropout`."""

    method: Method
    datasets: Distinct[Name] | None = None
    seeds: Distinct[NonNegativeInt] | None = None
    changes: Changes = {}
    tune: StudyParams | None = None

    def runs(self, dataset: str, seed: int) -> bool:
        return (self.datasets is None or dataset in self.datasets) and (
            self.seeds is None or seed in self.seeds
        )

    def model(self, bsmall: "BsmallParams") -> ImageModel:
        return bsmall.image_model(self.method).changed(self.changes)


Variants = dict[Name, Variant]


class BsmallParams(Params):
    """Each entry of a data set's `settings` is one model, as its changes to `classification`.

    It may also have changes to B-SMALL's `dropout`, and those of the lab's `seeds` that train it.
    `tune` has the studies, by data set or `sinusoid`, and then by method.
    """

    methods: Annotated[Distinct[Method], Field(min_length=1)]
    datasets: Distinct[Name]
    sinusoid_seeds: Distinct[NonNegativeInt]
    networks: Distinct[Name]
    settings: dict[Name, Annotated[list[Changes], Field(min_length=1)]]
    classification: ClassificationParams
    dropout: DropoutByMethod
    sinusoid: SinusoidParams
    graphs: dict[Name, Graph]
    sensors: SensorParams
    evaluate: BsmallProtocols
    tune: dict[Name, dict[Method, StudyParams]] = {}

    @property
    def compares(self) -> bool:
        return len(self.methods) == 2

    def settings_on(self, dataset: str) -> list[ImageModel]:
        return self.models_on(dataset, "bsmall")

    def models_on(
        self, dataset: str, method: str, seed: int | None = None, winner: Changes | None = None
    ) -> list[ImageModel]:
        """The first entry takes a study's whole `winner`, and the others what they do not set."""
        models, tuned = [], self.image_model(method).changed(winner or {})
        for number, entry in enumerate(self.settings[dataset]):
            others = ("seeds",) if tuned.dropout else ("seeds", "dropout")
            model = tuned.changed({k: v for k, v in entry.items() if k.split(".")[0] not in others})
            if seed is None or seed in entry.get("seeds", [seed]):
                models.append(model if number else model.changed(winner or {}))
        return models

    def image_model(self, method: str) -> ImageModel:
        return ImageModel(**dict(self.classification), dropout=self.dropout.of(method))

    def sweep(self, seed: int) -> dict[float, str]:
        """The name of the seed's model at each KL weight, the main one included."""
        sinusoid = self.sinusoid
        if not (self.compares and sinusoid.sweep and seed in sinusoid.sweep_seeds):
            return {}
        names = {weight: f"bsmall_kl_{weight:g}" for weight in sinusoid.sweep}
        return dict(sorted((names | {sinusoid.dropout.kl_weight: "bsmall"}).items()))

    def sinusoid_model(self, method: str) -> SinusoidModel:
        dropout = self.sinusoid.dropout if method == "bsmall" else None
        return SinusoidModel(**dict(self.sinusoid.training), dropout=dropout)

    def sensor_runs(self, network: str, seed: int) -> dict[str, SensorRun]:
        sensors = self.sensors
        dropout = self.sinusoid.dropout.changed(sensors.dropout)
        return {
            f"{method}-{scheme}": SensorRun(
                scheme=scheme,
                links=self.graphs[network],
                meta=self.sinusoid.training.changed(sensors.training),
                dropout=dropout if method == "bsmall" else None,
                prune_every=sensors.prune_every,
                seed=seed,
            )
            for scheme in sensors.schemes
            for method in self.methods
        }
