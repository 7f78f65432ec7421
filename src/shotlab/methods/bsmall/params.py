"""B-SMALL's parameters: of one training, of the sensor network, and of the `bsmall` section."""

import math
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from shotlab.core.config import Changes, Distinct, Fraction, Name, Params
from shotlab.core.space import StudyParams
from shotlab.data.params import EpisodeShape, Shots, Way
from shotlab.evaluation.params import EpisodeCount


class Architecture(Params):
    """A network's shape. `size` is the side of `conv4`'s images."""

    kind: Literal["mlp", "conv4"]
    width: PositiveInt
    outputs: PositiveInt = 1
    size: PositiveInt | None = None


class DropoutParams(Params):
    """Variational dropout. The KL's weight rises tenfold over the share `kl_ramp` of the steps.

    It ends at `kl_weight`. With `kl_ramp: stairs` it rises as in the authors' code: from a fifth,
    by a tenth after the first step and after each sixtieth of the steps.

    log σ starts at `log_sigma`, and has its own outer rate, `log_sigma_lr`.
    """

    kl_weight: NonNegativeFloat = 1e-5
    kl_ramp: Annotated[float, Field(gt=0, le=1)] | Literal["stairs"] = 0.15
    log_sigma: float = -8.0
    log_sigma_lr: PositiveFloat = 0.001

    def weight_at(self, done: float) -> float:
        if self.kl_ramp == "stairs":
            return self.kl_weight * min(2 + math.ceil(round(60 * done, 9)), 10) / 10
        return self.kl_weight * min(0.1 + 0.9 * done / self.kl_ramp, 1)


class MetaParams(Params):
    """Meta-training, which takes `inner_steps` on a task. The trained model takes `test_steps`.

    `lr`, `schedule` and `weight_decay` are the outer AdamW's. `first_order` treats the inner
    gradients as constants. `width` counts filters or hidden units, and `zero_head` starts the last
    layer at zero. `compiled` takes the step in C++, on a CPU.

    With `sparsity`, in percent, B-SMALL is pruned that far, by log α. Without it, the weights with
    log α > 3 are pruned. MAML is pruned to `sparsity` too, by magnitude, if `prune_at` says after
    which share of its steps. The rest then retrain it.
    """

    steps: PositiveInt
    validate_every: PositiveInt
    keep: Literal["best", "last"] = "best"
    validation_tasks: PositiveInt = 200
    tasks_per_step: PositiveInt
    micro_batches: PositiveInt = 1
    lr: PositiveFloat = 0.001
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: NonNegativeFloat = 0.0
    inner_steps: PositiveInt
    inner_lr: PositiveFloat = 0.01
    test_steps: PositiveInt = 10
    first_order: bool = False
    compiled: bool = False
    width: PositiveInt
    init: Literal["torch", "kaiming", "zero_head"] = "torch"
    shot: PositiveInt
    queries: PositiveInt
    sparsity: Annotated[float, Field(ge=0, lt=100)] | None = None
    prune_at: Fraction | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.prune_at is not None and self.sparsity is None:
            raise ValueError("prune_at needs a sparsity to prune to")
        if self.compiled and self.width % 8:
            raise ValueError("compiled needs a width that is a multiple of 8")
        return self


class ClassificationParams(MetaParams):
    """Meta-training on images. `shot` and `queries` count the images of each class.

    Training sees only so many `classes`, and `images` of each, if those are given. All seeds get
    the same ones. `unit_dropout` is ordinary dropout after each block.
    """

    way: Way = 5
    shot: PositiveInt = 1
    classes: PositiveInt | None = None
    images: PositiveInt | None = None
    unit_dropout: Fraction = 0.0

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.compiled and self.width % 16:
            raise ValueError("compiled needs a number of filters, width, that is a multiple of 16")
        if self.classes and self.classes < self.way:
            raise ValueError(f"{self.classes} classes are too few for a way of {self.way}")
        if self.images and self.images < self.shot + self.queries:
            raise ValueError(f"{self.images} images are fewer than shot and queries together")
        return self

    @property
    def shape(self) -> EpisodeShape:
        return EpisodeShape(way=self.way, shot=self.shot, queries=self.queries)

    @property
    def name(self) -> str:
        return f"{self.way}way-{self.shot}shot"


class ImageModel(ClassificationParams):
    """One Conv-4's training, with all that a study may change. Without `dropout` it is MAML."""

    dropout: DropoutParams | None = None


class SinusoidModel(MetaParams):
    dropout: DropoutParams | None = None


MAX_NODES = 64

Scheme = Literal["centre", "complete", "neighbours"]
Link = Annotated[list[Annotated[int, Field(ge=0, lt=MAX_NODES)]], Field(min_length=2, max_length=2)]


def neighbours_in(links: list[list[int]]) -> list[list[int]]:
    """Each node's neighbours. Links go both ways, and nodes are numbered from 0."""
    nodes = range(max(map(max, links)) + 1)
    return [[b for b in nodes if [a, b] in links or [b, a] in links] for a in nodes]


def _connected(links: list[list[int]]) -> list[list[int]]:
    if loops := [a for a, b in links if a == b]:
        raise ValueError(f"node {loops[0]} is linked to itself. Take that link out")
    neighbours, reached = neighbours_in(links), [0]
    for node in reached:
        reached += [other for other in neighbours[node] if other not in reached]
    if cut_off := sorted(set(range(len(neighbours))) - set(reached)):
        raise ValueError(
            f"the graph is disconnected: node 0 cannot reach {cut_off}. "
            "Add a link, and number the nodes from 0 without gaps"
        )
    return links


Graph = Annotated[list[Link], Field(min_length=1), AfterValidator(_connected)]


class SensorRun(Params):
    """One training. Every `prune_every` steps, weights with log α > 3 are dropped for good."""

    scheme: Scheme
    links: Graph
    meta: MetaParams
    dropout: DropoutParams | None
    prune_every: PositiveInt
    seed: int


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


class SensorParams(Params):
    """The sensor network. `training` and `dropout` list what differs from the sinusoids'.

    There, `tasks_per_step` counts one node's tasks. Every `prune_every` steps, the weights with
    log α > 3 are dropped for good.
    """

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

    Variants with `classes` or `images` make up the report's table of overfitting, and the others
    that have a `sparsity` make up its curve. A B-SMALL variant gets a claim against each MAML
    variant that has the same task, and the same limits or sparsity.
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
        return self.models_on(dataset, "bsmall")

    def models_on(
        self, dataset: str, method: str, seed: int | None = None, winner: Changes | None = None
    ) -> list[ImageModel]:
        """The first entry takes a study's whole `winner`, and the others what they do not set."""
        models, tuned = [], self.image_model(method).changed(winner or {})
        for number, entry in enumerate(self.settings[dataset]):
            others = ["seeds", "own_stage"] + ["dropout"] * (not tuned.dropout)
            model = tuned.changed({k: v for k, v in entry.items() if k.split(".")[0] not in others})
            if seed is None or seed in entry.get("seeds", [seed]):
                models.append(model if number else model.changed(winner or {}))
        return models

    def by_stage(self, dataset: str) -> dict[str, list[str]]:
        """The settings' names, under their own name or, if they share their stage, under ""."""
        found: dict[str, list[str]] = {}
        for entry, model in zip(self.settings[dataset], self.settings_on(dataset), strict=True):
            found.setdefault(model.name if entry.get("own_stage") else "", []).append(model.name)
        return found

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
