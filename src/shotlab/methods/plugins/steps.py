"""What the stages of all plug-ins share. Each kind has its own, since it needs other things."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from shotlab.core.code import PACKAGE
from shotlab.core.config import Changes, Params, flattened
from shotlab.core.lab import Lab
from shotlab.core.params_file import explained
from shotlab.core.space import StudyParams
from shotlab.core.step import FIRST_DATASET, Step
from shotlab.methods.baselines.network import NetworkRecipe
from shotlab.methods.plugins.building import code_of
from shotlab.methods.plugins.entries import PluginEntry, Plugins
from shotlab.methods.plugins.params import FOLDER, OURS

S = TypeVar("S", bound="PluginStep")


class PluginStep(Step):
    """Its stage is `KIND_ROLE`. With no `kind`, the entry of that name gives it.

    On the data sets after the first it is `more_KIND_ROLE`, which only labs that list some have.
    """

    role = ""

    def __init__(
        self,
        lab: Lab,
        dataset: str = "",
        seed: int | None = None,
        name: str = "",
        kind: str = "",
        more: bool = False,
    ) -> None:
        super().__init__(lab, dataset, seed, name)
        kinds = {} if kind else {n: k for n, k, _ in lab.section("plugins", Plugins).listed()}
        if not (kind or name in kinds):
            raise lab.error(f"{name} is not among plugins.")
        self.kind, self.more = kind or kinds[name], more or dataset in lab.datasets[1:]
        self.stage, self.place = self.stage_of(self.role), f"plugins.{self.kind}s.{name}"
        datasets = {"d": "${plugins.more_datasets}"} if self.more else {}
        self.over = {**FIRST_DATASET, **datasets, "m": f"${{plugins.{self.kind}s}}"}
        self.branch = f"plugins/{name}"

    def stage_of(self, role: str) -> str:
        return f"{'more_' * self.more}{self.kind}_{role}"

    def elsewhere(self, lab: Lab, dataset: str, seed: int | None, name: str) -> Self:
        return type(self)(lab, dataset, seed, name, self.kind, self.more)

    def beside(self, step: type[S]) -> S:
        """Another stage of the same plug-in, data set and seed."""
        return step(self.lab, self.dataset, self.seed, self.name, self.kind, self.more)

    @property
    def entry(self) -> PluginEntry:
        return self.lab.section(self.place, PluginEntry)

    @property
    def label(self) -> str:
        return f"{self.name} {self.artifact}"


class PluginCode(PluginStep):
    """Notes a digest of one plug-in's code, so that editing another's reruns nothing of it."""

    role, script = "code", "plugin_code"
    record = data = None
    inputs = [Path(FOLDER)]

    def __init__(self, *cell: Any, **named: Any) -> None:
        super().__init__(*cell, **named)
        self.over = {axis: values for axis, values in self.over.items() if axis != "s"}

    @property
    def sections(self) -> list[str]:
        return [f"{self.place}.use"]

    @property
    def product(self) -> list[Path]:
        return [self.layout.artifacts("code.txt")]

    @property
    def modules(self) -> list[str]:
        return [*super().modules, *(f"{OURS}.{p.stem}" for p in PACKAGE.glob("plugins/*.py"))]


class PluginRecipe(PluginStep, NetworkRecipe):
    """It trains, and is tuned, as its counterpart among our methods is."""

    role = artifact = "train"
    memory_advice = "Raise micro_batches under the plug-in's training, or make the plug-in smaller"
    # The section of the counterpart's study.
    trials_of = ""

    def counterpart(self) -> Changes:
        """The parameters that its entry's `training` changes."""
        raise NotImplementedError

    @property
    def params(self) -> Any:
        entry = self.entry
        values = self.counterpart() | {"use": entry.use, "options": entry.options}
        with explained(self.lab.path, self.model, f"{self.place}.training"):
            return self.model.model_validate(values).changed(entry.training).changed(self.tuned)

    @property
    def stored(self) -> Params:
        """With the digest of its files, by which a loaded model notices an edit."""
        return self.params.changed({"code": code_of(self.entry.use)})

    @property
    def logged(self) -> Changes:
        return {"plugin": self.params.model_dump(), **self.context}

    @property
    def sections(self) -> list[str]:
        return [*super().sections, self.place]

    @property
    def tuned_by(self) -> str:  # type: ignore[override]
        return self.trials_of and self.stage_of("tune")

    @property
    def study_sections(self) -> list[str]:
        return [self.trials_of, self.place]

    def study_params(self) -> StudyParams:
        """The counterpart's trials, over what the plug-in shares of its space, and its own."""
        study, written = self.lab.section(self.trials_of, StudyParams), self.params.model_dump()
        space = {key: values for key, values in study.space.items() if key in flattened(written)}
        space |= self.entry.space
        return study.model_copy(update={"space": space, "trials": study.trials * bool(space)})

    def starts_from(self) -> Sequence[Step]:
        code = PluginCode(self.lab, self.dataset, None, self.name, self.kind, self.more)
        return [*super().starts_from(), code]

    def problems(self) -> Iterator[str]:
        changed = {key.partition(".")[0] for key in [*self.entry.training, *self.entry.space]}
        if fixed := changed & {"use", "code", "kind", "size", "stem", "backbone"}:
            yield f"{self.place} cannot change {min(fixed)}. Take that out."
        if self.entry.space and not self.trials_of:
            yield f"{self.place}.space: pre-training has no study. Set the values under training."
        yield from super().problems()
