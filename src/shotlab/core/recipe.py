"""What is trained: a recipe, and the study that tunes it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from shotlab.core.config import Changes, Params, flattened
from shotlab.core.draws import Draw
from shotlab.core.lab import Lab
from shotlab.core.params_file import explained
from shotlab.core.space import StudyParams
from shotlab.core.step import Download, Step
from shotlab.core.storage import read_json
from shotlab.data.imageset import ImageSet
from shotlab.training.checkpoints import State
from shotlab.training.device import Hardware
from shotlab.training.loop import SCORE, Job, Point, Session, train
from shotlab.training.validation import Validation


class Training(NamedTuple):
    """One model of a recipe. Where there are several, each has a `name`, and `params` to log."""

    job: Any
    name: str = ""
    params: Changes = {}


class Recipe(Step):
    """How one artifact is trained. It has no way to the test split.

    A subclass gives its `stage`, the type of its parameters as `model`, its `job` and how to
    `save` that. With `tuned_by` it gets a study, which is that stage and section of params.yaml.
    """

    script = "train"
    model: type[Params]
    tuned_by = ""
    # What a study, or one of its trials, changes in the parameters.
    tuned: Changes = {}
    # The metric that chooses the checkpoint, and the curves that DVC and MLflow draw.
    score, minimise = SCORE, False
    curves: Sequence[str] = ("train_loss", "train_accuracy", SCORE)
    drawn: Sequence[str] = ("train_accuracy", SCORE)
    # The parameter that counts its validation tasks, if it has its own. `estimate` lowers it.
    own_validation = ""
    # Whether making its job takes every training image through a network. `estimate` scales that.
    prepares_images = False
    # Whether several processes can train it together, and how many copies of its job run at once.
    shared, copies = True, 1

    @property
    def section(self) -> str:
        """Where params.yaml has its parameters."""
        return self.stage

    @property
    def params(self) -> Any:
        return self.lab.section(self.section, self.model).changed(self.tuned)

    def job(self) -> Job:
        """The model, the loss and the optimiser."""
        raise NotImplementedError

    def trainings(self) -> Iterator[Training]:
        yield Training(self.job())

    def session(self, title: str, folder: Path, on_point: Callable[[Point], None]) -> Session:
        chosen = self.score, self.minimise, self.hardware.team
        keep_last = getattr(self.params, "keep", "") == "last"
        return Session(title, self.training_seed, folder, on_point, *chosen, keep_last)

    def fit(self, training: Training, session: Session) -> State:
        return train(training.job, session)

    def save(self, training: Training) -> Changes:
        """Write the model. Returns what the report should know of it."""
        raise NotImplementedError

    def study(self) -> "Study | None":
        return Study(self) if self.tuned_by else None

    def take_winners(self) -> None:
        if study := self.study():
            self.tuned = study.winner()

    def study_params(self) -> StudyParams:
        return self.lab.section(self.tuned_by, StudyParams)

    def starts_from(self) -> Sequence[Step]:
        return []

    def needs(self) -> Sequence[Step]:
        return list(filter(None, [self.data, *self.starts_from(), self.study()]))

    def check(self) -> None:
        _ = self.logged  # Reading the parameters validates them.
        super().check()

    def draws(self) -> Iterator[Draw]:
        validation = self.lab.validation
        for shot in validation.shots:
            yield Draw("val", validation.shape(shot), "validation", cap=validation.images_per_class)

    @property
    def logged(self) -> Changes:
        """All the parameters that decide its result."""
        return {self.section: self.params.model_dump(), **self.context}

    @property
    def context(self) -> Changes:
        """Those of them that no study changes."""
        return {"validation": self.lab.validation.model_dump()}

    @property
    def sections(self) -> list[str]:
        return ["hardware", "validation", self.section]

    @property
    def study_sections(self) -> list[str]:
        return [self.tuned_by]

    @property
    def study_artifact(self) -> str:
        return "tune" if self.name else self.tuned_by

    @property
    def product(self) -> list[Path]:
        return [self.model_file()]

    @property
    def outputs(self) -> dict[str, list[Path]]:
        metrics = [self.folder / "metrics.json"]
        return {"outs": self.product, "metrics": metrics, "plots": [self.curve_file()]}

    def model_file(self, name: str = "") -> Path:
        return self.folder / (f"models/{name}.safetensors" if name else "model.safetensors")

    def curve_file(self, name: str = "") -> Path:
        return self.folder / (f"curves/{name}.csv" if name else "curves.csv")

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware.pick(self.lab.hardware)

    def split(self, name: str) -> ImageSet:
        assert self.data
        return ImageSet.load(self.data.product[["train", "val"].index(name)])

    @cached_property
    def images(self) -> ImageSet:
        return self.split("train")

    @cached_property
    def validation(self) -> Validation:
        return Validation(self.split("val"), self.lab.validation, self.hardware)


class Study(Step):
    """Short trainings of a recipe with the first seed. All seeds take its winner."""

    script = "tune"

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe.lab, recipe.dataset, None, recipe.name)
        self.recipe = recipe.elsewhere(self.lab, self.dataset, self.lab.seeds[0], self.name)
        self.stage, self.branch = recipe.tuned_by, recipe.branch
        self.over = {axis: values for axis, values in recipe.over.items() if axis != "s"}
        self.memory_advice = recipe.memory_advice

    def elsewhere(self, lab: Lab, dataset: str, seed: int | None, name: str) -> Self:
        return type(self)(self.recipe.elsewhere(lab, dataset, seed, name))

    def needs(self) -> Sequence[Step]:
        return [step for step in self.recipe.needs() if not isinstance(step, Study)]

    def problems(self) -> Iterator[str]:
        written = flattened(self.recipe.params.model_dump())
        for recipe in self._at_extremes():
            yield from recipe.problems()
        yield from self.recipe.study_params().problems(written, self.place)

    def draws(self) -> Iterator[Draw]:
        for recipe in self._at_extremes():
            yield from recipe.draws()

    def _at_extremes(self) -> Iterator[Recipe]:
        for tried in self.recipe.study_params().extremes:
            with explained(self.lab.path, self.recipe.model, f"{self.place}.space"):
                self.recipe.params.changed(tried)
            recipe = self.recipe.elsewhere(self.lab, self.dataset, self.recipe.seed, self.name)
            recipe.tuned = tried
            yield recipe

    def winner(self) -> Changes:
        return read_json(self.product[0], "winner")["values"]

    @property
    def data(self) -> Download | None:
        return self.recipe.data

    @property
    def fingerprint(self) -> str:
        return self.recipe.fingerprint

    @property
    def place(self) -> str:
        """Where params.yaml has its space."""
        return self.recipe.study_sections[-1]

    @property
    def sections(self) -> list[str]:
        return list(dict.fromkeys([*self.recipe.sections, *self.recipe.study_sections]))

    @property
    def artifact(self) -> str:
        return self.recipe.study_artifact

    @property
    def label(self) -> str:
        return f"{self.name} tune" if self.name else self.stage

    @property
    def product(self) -> list[Path]:
        return [self.folder / "winner.json"]

    @property
    def owner(self) -> type[Step]:
        return type(self.recipe)
