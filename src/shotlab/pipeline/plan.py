"""From the parameters to the stages that they need.

dvc.yaml, the check of the parameters, `shotlab estimate` and the report all come from that list.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from shotlab.core.code import PACKAGE, REPOSITORY, file_of, files_of
from shotlab.core.lab import Lab
from shotlab.core.layout import Layout
from shotlab.evaluation.method import Scoring
from shotlab.pipeline import registry
from shotlab.training.recipe import Run

TRAINING = ["core", "data", "models", "heads", "training"]
# By script, the parts of the package that decide a stage's result, besides its method's own.
SHARED_CODE = {
    "download": ["core", "data", "inputs", "datasets", "pipeline/own_data/images.py"],
    "train": TRAINING,
    "tune": [*TRAINING, "pipeline/tuning"],
    "evaluate": [*TRAINING, "evaluation"],
}


@dataclass(frozen=True, eq=False)
class Stage:
    """One command of the pipeline, with what it reads and writes.

    `script` is a file of stages/. `tune` and `train` have a `run`, and `evaluate` has `scorings`.
    `label` is what tables call it, and `paper` names the part of the report that first needs it.
    `outputs` are by DVC's keys, and `record` is the small file in results/ that describes the work.
    """

    lab: Lab
    name: str
    script: str
    dataset: str
    label: str
    paper: str
    inputs: Sequence[Path]
    outputs: dict[str, list[Path]]
    record: Path
    seed: int | None = None
    variant: str = ""
    run: Run | None = None
    scorings: Sequence[Scoring] = ()

    @property
    def cell(self) -> dict[str, str | int]:
        """Its profile, data set, seed and variant, as far as it has them, by their axes."""
        every = {"p": self.lab.profile, "d": self.dataset, "s": self.seed, "m": self.variant}
        return {axis: value for axis, value in every.items() if value not in (None, "")}

    @property
    def address(self) -> str:
        """DVC's name for it, such as `search@laptop-fc100-0`."""
        return f"{self.name}@{'-'.join(map(str, self.cell.values()))}"

    @property
    def title(self) -> str:
        seed = "" if self.seed is None else f"seed {self.seed}"
        return " ".join(filter(None, [self.name, self.dataset, self.variant, seed]))

    @property
    def runs(self) -> list[Run]:
        """The run that it trains or tunes, or else all those behind the methods that it scores."""
        behind = (run for one in self.scorings for run in one.lineage)
        return [self.run] if self.run else list({run.record: run for run in behind}.values())

    @property
    def modules(self) -> list[str]:
        """Where its recipes and methods are defined. A partial function counts as what it wraps."""
        recipes = [run.recipe for run in self.runs]
        functions: list[object] = [one for recipe in recipes for one in (recipe.job, recipe.params)]
        functions += [one for s in self.scorings for one in (s.method.learner, s.method.measure)]
        named = [module for recipe in recipes for module in recipe.code]
        named += [one.method.module for one in self.scorings]
        return [*(getattr(one, "func", one).__module__ for one in functions), *named]

    @cached_property
    def code(self) -> list[Path]:
        """Its script, the shared folders, and the folder or file of each method that it imports."""
        theirs = files_of(*self.modules, within=("shotlab.methods.", "shotlab.plugins.", "plugins"))
        parts = (path.relative_to(PACKAGE).parts for path in theirs.values() if path.is_absolute())
        own = sorted({PACKAGE.joinpath(*one[:2]) for one in parts})
        local = [path for path in map(file_of, self.modules) if path and not path.is_absolute()]
        shared = [PACKAGE / name for name in SHARED_CODE[self.script]]
        return [REPOSITORY / "stages" / f"{self.script}.py", *shared, *own, *dict.fromkeys(local)]


def stages_of(lab: Lab) -> list[Stage]:
    """The stages that the listed methods need, each after those that it reads from."""
    return stages_for(registry.chosen(lab))


def stages_for(chosen: Sequence[Scoring]) -> list[Stage]:
    groups: dict[tuple[str, str, str, int], list[Scoring]] = {}
    for scoring in chosen:
        group = scoring.group
        peers = groups.setdefault((group.stage, group.variant, scoring.dataset, scoring.seed), [])
        peers.append(replace(scoring, cache=peers[0].cache) if peers else scoring)
    found: dict[str, Stage] = {}
    for scorings in groups.values():
        for stage in _for_scoring(scorings):
            first = found.setdefault(stage.address, stage)
            if first.record != stage.record:
                raise stage.lab.error(f"two recipes have the stage {stage.name}. Rename one.")
    return list(found.values())


def _for_scoring(every: list[Scoring]) -> Iterator[Stage]:
    first, scorings = every[0], [one for one in every if one.method.learner]
    lab, group, layout = first.lab, first.group, first.layout
    datasets = list(dict.fromkeys(name for one in scorings for name in one.datasets))
    yield from (_download(lab, name, group.paper) for name in datasets)
    runs = {run.record: run for one in every for run in one.lineage}
    for run in runs.values():
        yield from _for_training(run, group.paper)
    if not scorings:
        return
    # The models of its own branch are read through their parent, whichever of them are listed.
    own = layout.artifacts("", first.seed)
    models = (run.product for one in scorings for run in one.runs)
    inputs = [*(_images(lab, name) for name in datasets)]
    inputs += dict.fromkeys(own if path.is_relative_to(own) else path for path in models)
    metrics = layout.artifacts(f"evaluate-{first.seed}") / "metrics.json"
    outputs = {"outs": [first.file.parent], "metrics": [metrics]}
    label, record = f"{group.variant} evaluate".strip(), layout.record("evaluate", first.seed)
    where = lab, group.stage, "evaluate", first.dataset, label, group.paper
    yield Stage(*where, inputs, outputs, record, first.seed, group.variant, None, scorings)


def _for_training(run: Run, paper: str) -> Iterator[Stage]:
    """The stages of its studies, with all that those start from, and then its own."""
    if run.splits:
        yield _download(run.lab, run.dataset, paper)
    for study in run.studies:
        for earlier in study.lineage()[:-1]:
            yield from _for_training(earlier, paper)
        recipe, outputs = study.recipe, {"outs": [study.winner_file]}
        label = f"{recipe.variant} tune" if recipe.variant else recipe.tuned_by
        where = run.lab, recipe.tuned_by, "tune", study.dataset, label, paper
        record = study.layout.record(study.study_name)
        yield Stage(*where, _read_by(study), outputs, record, None, recipe.variant, study)
    recipe, curves = run.recipe, run.folder / ("curves" if run.several else "curves.csv")
    outputs = {"outs": [run.product], "metrics": [run.folder / "metrics.json"], "plots": [curves]}
    named = recipe.variant in ("", *recipe.artifact.replace("-", "/").split("/"))
    label = recipe.artifact if named else f"{recipe.variant} {recipe.artifact}"
    inputs = [*_read_by(run), *(study.winner_file for study in run.studies)]
    where = run.lab, recipe.name, "train", run.dataset, label, paper
    yield Stage(*where, inputs, outputs, run.record, run.seed, recipe.variant, run)


def _download(lab: Lab, dataset: str, paper: str) -> Stage:
    if dataset not in lab.data:
        raise lab.error(f"{dataset} is listed, and has no entry under data. Add one.")
    own = [Path(lab.own_data[dataset].images)] if dataset in lab.own_data else []
    outputs = {"outs": [_images(lab, dataset)]}
    record = Layout(lab.profile, dataset, root=lab.root).record("download")
    return Stage(lab, "download", "download", dataset, "download", paper, own, outputs, record)


def _images(lab: Lab, dataset: str) -> Path:
    return Layout(lab.profile, dataset, root=lab.root).artifacts("data")


def _read_by(run: Run) -> list[Path]:
    images = [_images(run.lab, run.dataset)] if run.splits else []
    return [*images, *(run.of(recipe).product for recipe in run.recipe.starts_from)]
