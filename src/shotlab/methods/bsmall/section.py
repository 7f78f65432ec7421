"""The sections `bsmall` and `bsmall_variants` of params.yaml, and the models that they list."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from shotlab.core.config import Changes, Distinct, Name, Params
from shotlab.core.space import StudyParams
from shotlab.data.params import Shots
from shotlab.evaluation.params import EpisodeCount
from shotlab.methods.bsmall.params import (
    ClassificationParams,
    DropoutParams,
    ImageModel,
    MetaParams,
    SinusoidModel,
)
from shotlab.methods.bsmall.sensor_params import Graph, SensorParams, SensorRun

BSMALL, SINUSOID, VARIANTS = "bsmall", "sinusoid", "bsmall_variants"
# The steps of adaptation after which a regression is scored.
STEPS = (1, 5, 10)
# The start of the name of a layer's series.
BY_LAYER = "sparsity of "
ADAPTED_SPARSITY = "adapted_sparsity"

Method = Literal["maml", "bsmall"]


class DropoutByMethod(Params):
    """Each method's dropout. MAML has none."""

    maml: None
    bsmall: DropoutParams

    def of(self, method: str) -> DropoutParams | None:
        return getattr(self, method)


class SinusoidParams(Params):
    """The regression. Each of `sweep_seeds` also trains B-SMALL at each KL weight of `sweep`."""

    training: MetaParams
    dropout: DropoutParams
    sweep: Distinct[PositiveFloat] = []
    sweep_seeds: Distinct[NonNegativeInt] = []


class ImageProtocol(Params):
    queries: PositiveInt = 15
    test_episodes: EpisodeCount = 2000
    val_episodes: EpisodeCount = 600
    seed: NonNegativeInt = 0


class SinusoidProtocol(Params):
    """The tasks on which a model is scored, with `shots` to adapt to and `points` to predict."""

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
    """One more Conv-4, as its changes to `classification`, and to its method's `dropout`.

    It runs on all of B-SMALL's data sets and the lab's seeds, unless it lists some. Its study,
    `tune`, takes no winner from `bsmall.tune`. Once any variant has a study, adding a variant or
    changing a study retrains them all.

    A B-SMALL variant gets a claim against each MAML variant that has the same task, and the same
    limits or sparsity. Variants with `classes` or `images` make up the report's table of
    overfitting, and the others that have a `sparsity` make up its curve. The rest are paired only
    if they have the same `changes`, but for `dropout`. Such a pair gets a row in Tables 1 and 2.
    """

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
    """The `bsmall` section of params.yaml.

    Each entry of a data set's `settings` is one model, as its changes to `classification`.
    It may also have changes to B-SMALL's `dropout`, and those of the lab's `seeds` that train it.
    A seed's models share a stage. One with `own_stage: true` is trained and scored by itself, so
    that a change to the others does not rerun it.

    `tune` has the studies, by data set or `sinusoid`, and then by method. On images a study tunes
    the first setting, and the others take whatever of its winner they do not set themselves.

    `networks` names the sensor `graphs` to run. A graph is a list of links, such as
    `[[0, 1], [1, 2]]`, that connects nodes numbered from 0.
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
        return [model for _, model in self._entries(dataset, "bsmall", {})]

    def first_on(self, dataset: str, method: str, winner: Changes) -> ImageModel:
        return next(self._entries(dataset, method, winner))[1]

    def stages_on(self, dataset: str) -> list[str]:
        """The names of the settings with their own stage, and "" for the one that others share."""
        return list(dict.fromkeys(_stage(*pair) for pair in self._entries(dataset, "bsmall", {})))

    def models_in(
        self, dataset: str, stage: str, method: str, seed: int | None, winner: Changes
    ) -> list[ImageModel]:
        """What one of those stages trains with that seed, or with any."""
        return [
            model
            for entry, model in self._entries(dataset, method, winner)
            if _stage(entry, model) == stage
            and (seed is None or seed in entry.get("seeds", [seed]))
        ]

    def _entries(
        self, dataset: str, method: str, winner: Changes
    ) -> Iterator[tuple[Changes, ImageModel]]:
        """The first entry takes a study's whole `winner`, and the others what they do not set."""
        tuned = self.image_model(method).changed(winner)
        others = ["seeds", "own_stage"] + ["dropout"] * (not tuned.dropout)
        for number, entry in enumerate(self.settings[dataset]):
            model = tuned.changed({k: v for k, v in entry.items() if k.split(".")[0] not in others})
            yield entry, model if number else model.changed(winner)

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


def _stage(entry: Changes, model: ImageModel) -> str:
    return model.name if entry.get("own_stage") else ""
