"""A recipe, which says how a model is trained, and a run, which is one training by it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from pydantic_core import to_jsonable_python

from shotlab.core.config import Changes, Params
from shotlab.core.draws import Draw
from shotlab.core.lab import Lab
from shotlab.core.layout import Layout
from shotlab.core.space import StudyParams
from shotlab.core.storage import read_json
from shotlab.data.imageset import ImageSet, saved_fingerprint
from shotlab.data.params import ValidationParams
from shotlab.training.checkpoints import State
from shotlab.training.device import Hardware
from shotlab.training.loop import SCORE, Point, Session, train
from shotlab.training.validation import Validation

T = TypeVar("T")


class Training(NamedTuple):
    """A job of the training loop, and what becomes of it. Of several, each has a `name`.

    `save` writes the model to the given file, and returns what the report should know of it.
    By default it writes the job's `network`. `score` is the metric that chooses the checkpoint.
    `fit` stands in for the loop, and may run so many `copies` of the job at once.
    """

    job: Any
    name: str = ""
    save: Callable[[Path], Changes] | None = None
    score: str = SCORE
    minimise: bool = False
    fit: Callable[[Any, Session], State] = train
    copies: int = 1


def usual_draws(run: "Run") -> Iterator[Draw]:
    """The episodes under `validation` and, unless it trains by classification, its `episode`."""
    params = run.params
    if hasattr(params, "episode") and getattr(params, "objective", "episodes") == "episodes":
        yield Draw("train", params.episode, f"{run.recipe.section}.episode")
    yield from validation_draws(run.lab)


def validation_draws(lab: Lab) -> Iterator[Draw]:
    validation = lab.validation
    for shot in validation.shots:
        yield Draw("val", validation.shape(shot), "validation", cap=validation.images_per_class)


@dataclass(frozen=True)
class Recipe:
    """How a model is trained. Most recipes need only the first three fields.

    Attributes:
        name: Its stage in dvc.yaml. By default also its section of params.yaml, and its folder.
        params: The type of that section, or a function that reads and checks the parameters.
            A recipe that trains several models returns a mapping of parameters by model.
        job: Makes a job for the training loop, a `Training`, or several of those.
        starts_from: The recipes whose models it reads.
        space: The study that tunes it, or a function that reads that from params.yaml.
        tuned_by: The study's stage, by default `tune_NAME`.
        tuned_as: Other recipes, whose studies' winners it takes.
        variant: Tells apart the recipes that share a stage, such as the ablations.
        dataset: The data set that it trains on, if that is not the one of the method.
        section: The name under which its parameters are read and recorded.
        branch: The folder of the profile that holds its files, with "" for none.
        artifact: The name of its folder and of its record in there.
        reads: Further sections of params.yaml that decide its result, with their types.
        draws: The episodes that it will draw, which are checked against the data before any run.
        code: Modules that it runs without importing them, such as a plug-in's.
        files: A user's files that it reads.
        hardware: What it fixes of the section `hardware`.
        tasks: For a recipe that makes up its tasks and reads no images: a digest of them.
        parallel: Whether several processes can train it together.
        memory_advice: What to lower in params.yaml when memory runs out.
    """

    name: str
    params: "type[Params] | Callable[[Run], Any]"
    job: "Callable[[Run], Any]"
    starts_from: "Sequence[Recipe]" = ()
    space: "StudyParams | Callable[[Run], StudyParams] | None" = None
    tuned_by: str = ""
    tuned_as: "Sequence[Recipe]" = ()
    variant: str = ""
    dataset: str = ""
    section: str = ""
    branch: str | None = None
    artifact: str = ""
    reads: Mapping[str, type[Params]] = field(
        default_factory=lambda: {"validation": ValidationParams}
    )
    draws: "Callable[[Run], Iterable[Draw]]" = usual_draws
    code: Sequence[str] = ()
    files: "Callable[[Run], Iterable[Path]]" = lambda _: ()
    hardware: Changes = field(default_factory=dict)
    tasks: str = ""
    parallel: bool = True
    memory_advice: str = "Raise micro_batches, or lower the size of a step or of the images"

    def __post_init__(self) -> None:
        vars(self).update(
            section=self.section or self.name,
            artifact=self.artifact or self.name,
            branch=self.name if self.branch is None else self.branch,
            tuned_by=self.tuned_by or f"tune_{self.name}",
        )


@dataclass(frozen=True, eq=False)
class Run:
    """A recipe on one data set with one seed. It has no way to the test classes.

    `winners` has the values that studies chose, or that a trial tries, by the tuned variant.
    The trials of a study have one `cache`, for what they all load.
    """

    lab: Lab
    recipe: Recipe
    dataset: str
    seed: int
    winners: Mapping[str, Changes] = field(default_factory=dict)
    cache: dict[str, Any] = field(default_factory=dict)

    def of(self, recipe: Recipe) -> "Run":
        """The run of another recipe, with the same seed and by default the same data set."""
        return Run(self.lab, recipe, recipe.dataset or self.dataset, self.seed)

    @property
    def title(self) -> str:
        words = [self.recipe.name, self.dataset, self.recipe.variant, f"seed {self.seed}"]
        return " ".join(filter(None, words))

    def lineage(self) -> "list[Run]":
        """The runs that it starts from, directly or not, then itself."""
        earlier = (run for one in self.recipe.starts_from for run in self.of(one).lineage())
        return list({run.record: run for run in [*earlier, self]}.values())

    # Parameters

    @cached_property
    def params(self) -> Any:
        if isinstance(model := self.recipe.params, type):
            return self.lab.section(self.recipe.section, model).changed(self.tuned)
        return model(self)

    @property
    def tuned(self) -> Changes:
        """What a study, or one of its trials, changes in the parameters."""
        return next(iter(self.winners.values()), {})

    @property
    def several(self) -> bool:
        """Whether it trains several models."""
        return isinstance(self.params, Mapping)

    @property
    def context(self) -> Changes:
        """The other sections of params.yaml that decide its result. No study changes them."""
        reads = self.recipe.reads.items()
        return {name: self.lab.section(name, model).model_dump() for name, model in reads}

    @property
    def recorded_params(self) -> Changes:
        own = self.params if self.several else {self.recipe.section: self.params}
        return to_jsonable_python(own) | self.context

    # Studies

    @property
    def studies(self) -> "list[Run]":
        """The runs whose studies choose its values. They have the first seed."""
        own = [self.recipe] if self.recipe.space else []
        first = Run(self.lab, self.recipe, self.dataset, self.lab.seeds[0])
        return [first.of(recipe) for recipe in [*own, *self.recipe.tuned_as]]

    @property
    def study_params(self) -> StudyParams:
        assert self.recipe.space
        return self.recipe.space(self) if callable(self.recipe.space) else self.recipe.space

    @property
    def study_name(self) -> str:
        """The name of its study's folder and record. Variants in one branch each have theirs."""
        recipe = self.recipe
        if not recipe.variant:
            return recipe.tuned_by
        return (
            "tune"
            if recipe.variant in str(recipe.branch).split("/")[1:]
            else f"tune/{recipe.variant}"
        )

    @property
    def winner_file(self) -> Path:
        return self.layout.artifacts(self.study_name) / "winner.json"

    def trying(self, values: Changes) -> Self:
        return replace(self, winners={self.recipe.variant: values})

    def with_winners(self) -> Self:
        files = {study.recipe.variant: study.winner_file for study in self.studies}
        return replace(
            self, winners={k: read_json(v, "winner")["values"] for k, v in files.items()}
        )

    # Files

    @property
    def layout(self) -> Layout:
        return Layout(self.lab.profile, self.dataset, str(self.recipe.branch), self.lab.root)

    @property
    def folder(self) -> Path:
        return self.layout.artifacts(self.recipe.artifact, self.seed)

    @property
    def record(self) -> Path:
        return self.layout.record(self.recipe.artifact, self.seed)

    @property
    def product(self) -> Path:
        """Its model's file, or the folder of its models."""
        return self.folder / "models" if self.several else self.model_file()

    def model_file(self, name: str = "") -> Path:
        return self.folder / (f"models/{name}.safetensors" if name else "model.safetensors")

    @property
    def splits(self) -> list[Path]:
        """The files of its training and validation images."""
        return [] if self.recipe.tasks else [*map(self.layout.split, ["train", "val"])]

    @property
    def fingerprint(self) -> str:
        return self.recipe.tasks or saved_fingerprint(self.splits[0])

    # Training

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware.pick(self.lab.hardware.changed(self.recipe.hardware))

    @property
    def size(self) -> int:
        """The side of the images."""
        return self.lab.data[self.dataset].size

    def shared(self, key: str, make: Callable[[], T]) -> T:
        """What `make` gives, once for all the trials that ask with this key."""
        if key not in self.cache:
            self.cache[key] = make()
        return self.cache[key]

    @property
    def images(self) -> ImageSet:
        """The images of the training classes."""
        return self.shared("train", lambda: ImageSet.load(self.splits[0]))

    @property
    def val_images(self) -> ImageSet:
        return self.shared("val", lambda: ImageSet.load(self.splits[1]))

    @property
    def validation(self) -> Validation:
        params = self.lab.validation
        return self.shared("episodes", lambda: Validation(self.val_images, params, self.hardware))

    def trainings(self) -> Iterator[Training]:
        """Each is made only once the one before has been trained."""
        made = self.recipe.job(self)
        for one in made if isinstance(made, Iterator | list) else [made]:
            yield one if isinstance(one, Training) else Training(one)

    def session(
        self, training: Training, title: str, folder: Path, on_point: Callable[[Point], None]
    ) -> Session:
        keep_last = getattr(getattr(training.job, "params", None), "keep", "") == "last"
        chosen = training.score, training.minimise, self.hardware.team, keep_last
        return Session(title, self.seed, folder, on_point, *chosen)

    def save(self, training: Training) -> Changes:
        """Write a trained model. Returns what the report should know of it."""
        if training.save:
            return training.save(self.model_file(training.name))
        training.job.network.save(self.model_file(training.name), self.fingerprint, self.size)
        return {}
