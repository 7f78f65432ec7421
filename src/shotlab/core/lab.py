"""params.yaml. The parts that every method shares are typed here, and the rest by their owners."""

import copy
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, TypeAdapter, model_validator

from shotlab.core.config import Changes, Distinct, Name, Params
from shotlab.core.layout import work_root
from shotlab.core.params_file import explained, read_yaml
from shotlab.core.space import StudyParams
from shotlab.data.params import ValidationParams
from shotlab.errors import ShotlabError
from shotlab.evaluation.params import AlsoParams, EvaluateParams, ProtocolParams
from shotlab.training.params import HardwareParams

PARAMS = Path("params.yaml")
ABSENT: Any = object()
_adapter = cache(TypeAdapter)


class DataParams(Params):
    """One data set. `size` is the side of its images, in pixels.

    `pretrain` lists what differs on this data set from the top-level `pretrain`.
    """

    size: Annotated[int, Field(ge=16, le=256)]
    pretrain: Changes = {}


class Splits(Params):
    """The names of the classes in each split. A class that is not listed is left out."""

    train: list[str]
    val: list[str]
    test: list[str]

    @model_validator(mode="after")
    def _are_apart(self) -> Self:
        for name, count in Counter(self.train + self.val + self.test).items():
            if count > 1:
                raise ValueError(f'class "{name}" is listed twice, and belongs to one split')
        for split, names in self:
            if len(names) < 2:
                raise ValueError(f"{split} needs two or more classes")
        return self


class OwnData(Params):
    """`images` is a folder of classes or a CSV."""

    images: str
    splits: Splits


class MethodLists(Params):
    """The methods to score: `main` on every data set, and the other lists on the first.

    Those of `first_dataset` use the same models as those of `main`. Those of the last two lists
    each get a search of their own, with the changes that the section `ablate` gives.
    """

    main: Distinct[Name]
    first_dataset: Distinct[Name] = []
    ablate: Distinct[Name] = []
    ablate_with_controllers: Distinct[Name] = []


class ParallelParams(Params):
    """`processes` is for each host. Several `hosts` meet at `rendezvous`, as HOST:PORT."""

    processes: PositiveInt = 1
    hosts: PositiveInt = 1
    rendezvous: str | None = None

    @model_validator(mode="after")
    def _can_meet(self) -> Self:
        if self.hosts > 1 and not re.fullmatch(r"\S+:\d+", self.rendezvous or ""):
            raise ValueError("several hosts need a rendezvous, as HOST:PORT of one of them")
        return self


class ClaimEntry(Params):
    """`method` beats `baseline` by `margin` points or more. `dataset` is the first, unless set."""

    method: Name
    baseline: Name
    margin: PositiveFloat = 0.5
    dataset: Name | None = None


class Shared(Params):
    """The values that every method shares.

    `profile` names the output folders and the MLflow experiment. Each of `seeds` is a separate
    training. The first of `datasets` gets the ablations and the plug-ins.
    """

    profile: Name
    seeds: Annotated[Distinct[NonNegativeInt], Field(min_length=1)]
    datasets: Annotated[Distinct[Name], Field(min_length=1)]
    methods: MethodLists
    data: dict[Name, DataParams]
    hardware: HardwareParams = HardwareParams()
    validation: ValidationParams = ValidationParams()
    own_data: dict[Name, OwnData] = {}
    parallel: ParallelParams = ParallelParams()


class Lab(Shared):
    """`values` is the whole file at `path`. Outputs go under `root`, and caches under `work`."""

    values: Changes = {}
    path: Path = PARAMS
    root: Path = Path()
    work: Path = Field(default_factory=work_root)

    @classmethod
    def read(cls, path: Path = PARAMS) -> Self:
        if not isinstance(values := read_yaml(path), dict):
            raise ShotlabError(f"{path} holds no parameters. Run `shotlab use demo` to write them.")
        with explained(path, Shared):
            shared = Shared.model_validate(
                {k: values[k] for k in Shared.model_fields if k in values}
            )
        return cls(**dict(shared), values=values, path=path)

    def at(self, dotted: str, default: Any = None) -> Any:
        """A value as it is written, such as `search.lr` or `seeds[0]`."""
        value: Any = self.values
        for part in re.findall(r"[^.\[\]]+", dotted):
            if isinstance(value, list) and part.isdigit():
                value = value[int(part)]
            elif isinstance(value, dict) and part in value:
                value = value[part]
            else:
                return default
        return copy.deepcopy(value)

    def section(self, name: str, model: Any, only: bool = False) -> Any:
        """That section as a `model`. With `only`, names that the model lacks are someone else's.

        A section may be left out if nothing asks for it, or if all that it holds has a default.
        """
        values, adapter = self.at(name, ABSENT), _adapter(model)
        if values is ABSENT:
            try:
                return adapter.validate_python({})
            except ValueError:
                raise self.error(
                    f"{name} is missing, and a listed method needs it.\n"
                    "Copy it from a file in profiles/."
                ) from None
        if only and isinstance(values, dict):
            values = {key: value for key, value in values.items() if key in model.model_fields}
        with explained(self.path, model, name):
            return adapter.validate_python(values, strict=True)

    @property
    def protocol(self) -> ProtocolParams:
        return self.section("evaluate", ProtocolParams, only=True)

    @property
    def evaluate(self) -> EvaluateParams:
        return self.section("evaluate", EvaluateParams)

    @property
    def also(self) -> AlsoParams:
        return self.section("also_score", AlsoParams)

    def methods_on(self, dataset: str) -> list[str]:
        lists = self.methods if dataset == self.datasets[0] else [("main", self.methods.main)]
        return [name for _, names in lists for name in names]

    def study(self, place: str) -> StudyParams:
        """The study that is described at this place, such as `tune`."""
        return self.section(place, StudyParams).at(place)

    def describes(self, method: str) -> bool:
        """Whether it gives this name to a model of its own, which a built-in method yields to."""
        own = self.at(f"evaluate.learners.{method}.model") or method in self.at("ablate", {})
        return bool(own)

    def error(self, problem: str) -> ShotlabError:
        return ShotlabError(f"{self.path}: {problem}")
