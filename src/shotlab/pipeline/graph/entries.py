"""Each stage's entry in dvc.yaml, with the code that it imports as its dependencies."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from shotlab.core.code import DATA, PACKAGE, REPOSITORY, files_of
from shotlab.core.lab import ABSENT
from shotlab.core.recipe import Recipe
from shotlab.core.step import ImportImages, Step
from shotlab.methods.plan import Plan, cells, stages
from shotlab.pipeline.graph.watched import has_hidden_files, note_file, notes_folder

Entry = dict[str, Any]
PROFILE = "${item.p}"
FIRST, LAST = "check_params", "report"
ALWAYS = "always_changed"
MOST = 0.6


def checked_file(profile: str) -> Path:
    return Path("artifacts", profile, "checked.txt")


class Entries:
    """`prefix` leads from the project to the code. Of unneeded stages, only `kept` ones stay.

    One with an empty matrix is written too, so that a first cell changes nothing. But emptying a
    list, such as one of data sets, adds no stage to those that are kept.
    """

    def __init__(self, plan: Plan, prefix: str, kept: Collection[str]) -> None:
        self.plan, self.prefix = plan, prefix
        needed = {step.stage for step in plan.steps}
        sections = ["own_data", *(name for paper in plan.papers for name in paper.empty)]

        def optional(stage: Step) -> bool:
            axes = (axis[2:-1] for axis in stage.over.values() if isinstance(axis, str))
            return any(axis.partition(".")[0] in sections for axis in axes)

        self.stages = {
            stage: found
            for stage in stages()
            if (found := cells(stage, plan.lab)) is not None
            if stage.stage in {*needed, *kept} or not (found or (kept and not optional(stage)))
        }
        steps = (step for found in self.stages.values() for step in found)
        self.written = [path for step in steps for path in step.outputs["outs"]]

    def all(self) -> dict[str, Entry]:
        reports = [paper.report for paper in self.plan.papers if paper.report]
        modules = [module for stage in self.stages for module in stage.modules]
        first = self._around(FIRST, modules, [])
        plan = {f"results/{PROFILE}/plan.json": {"cache": False}}
        last = self._around(LAST, reports, [f"results/{PROFILE}"])
        notes = {notes_folder(PROFILE).as_posix(): {"persist": True}}
        first["outs"] = [checked_file(PROFILE).as_posix(), notes, plan]
        if any(map(has_hidden_files, self.plan.steps)):
            first[ALWAYS] = True
        return {
            FIRST: first,
            **{stage.stage: self._entry(stage, found) for stage, found in self.stages.items()},
            LAST: last | {"outs": [{f"reports/{PROFILE}": {"cache": False}}]},
        }

    def _around(self, script: str, modules: list[str], inputs: list[str]) -> Entry:
        return {
            "matrix": {"p": ["${profile}"]},
            "cmd": self._command(script),
            "deps": [*self._code(["shotlab.launch", f"stages.{script}", *modules]), *inputs],
            "params": [{"params.yaml": None}],
        }

    def _entry(self, stage: Step, found: list[Step]) -> Entry:
        owner = f"{stage.owner.__module__.removeprefix('shotlab.')}:{stage.owner.__name__}"
        flags = {"d": "", "s": "--seed ", "m": "--name "}
        words = [f"{flags[axis]}${{item.{axis}}}" for axis in stage.over]
        present = {one.stage for one in self.stages}
        gone = {
            path for step in stage.needs() if step.stage not in present for path in step.product
        }
        inputs = [
            path
            for place, path in enumerate(stage.inputs)
            if not (path in gone and path.parts[0] == "artifacts")
            if all(map(self._is_there, self._each(path, [s.inputs[place] for s in found], Path)))
        ]
        # Every path through the graph starts at a stage that waits for the check.
        if not any(path.parts[0] == "artifacts" for path in inputs):
            inputs.append(checked_file(PROFILE))
        inputs += [note_file(stage)] * stage.reads_outside
        entry: Entry = {
            "cmd": " ".join([self._command(stage.script), *words, f"--step {owner}"]),
            "deps": [*self._code(stage.modules), *map(Path.as_posix, inputs)],
            "params": [
                name
                for place, name in enumerate(stage.sections)
                if ABSENT
                not in (
                    self.plan.lab.at(one, ABSENT)
                    for one in self._each(name, [step.sections[place] for step in found], str)
                )
            ],
        }
        outputs = stage.outputs | {"outs": [*stage.outputs["outs"], *filter(None, [stage.record])]}
        for kind, paths in outputs.items():
            entry[kind] = [_output(stage, kind, path) for path in paths]
        entry = {key: value for key, value in entry.items() if value}
        if isinstance(stage, ImportImages):
            entry["deps"].append("${item.images}")
            return {"foreach": stage.over["d"], "do": _in_foreach(entry)}
        return {"matrix": {"p": ["${profile}"], **stage.over}, **entry}

    def _each(self, template: object, of_cells: list[Any], kind: type) -> list[Any]:
        """What all cells share counts in an empty matrix too, so a first cell changes nothing."""
        plain = str(template).replace(PROFILE, self.plan.lab.profile)
        return of_cells if "${" in plain else [kind(plain)]

    def _is_there(self, path: Path) -> bool:
        """False for what only a stage that was taken out would write."""
        return path.parts[0] != "artifacts" or any(one.is_relative_to(path) for one in self.written)

    def _command(self, script: str) -> str:
        return f"python {self.prefix}src/shotlab/launch.py {self.prefix}stages/{script}.py"

    def _code(self, modules: Iterable[str]) -> list[str]:
        files = set(files_of(*modules).values())
        scripts = sorted(path for path in files if path.parent == REPOSITORY / "stages")
        paths = [PurePosixPath("stages", path.name) for path in scripts]
        paths += [
            PurePosixPath("src/shotlab", *p.relative_to(PACKAGE).parts)
            for p in _cover(PACKAGE, files)
        ]
        return [f"{self.prefix}{path}" for path in paths]


def _cover(folder: Path, files: set[Path]) -> Iterator[Path]:
    """Those of the files that are in the folder, or the folder if it holds little else.

    A package with none inside it stands for most of its files. Any other must be needed whole.
    """
    held, flat = _held(folder)
    if len(held & files) >= len(held) * (MOST if flat else 1):
        yield from [folder] if held else []
    else:
        for path in sorted(folder.iterdir()):
            yield from _cover(path, files) if path.is_dir() else {path} & files


@cache
def _held(folder: Path) -> tuple[set[Path], bool]:
    """Its code, and whether all of that lies directly in it."""
    held = {path for path in folder.rglob("*") if path.suffix in (".py", *DATA)}
    return held, all(path.parent == folder for path in held)


def _output(stage: Step, kind: str, path: Path) -> object:
    if kind == "plots" and isinstance(stage, Recipe):
        return {path.as_posix(): {"x": "step", "y": stage.score}}
    return {path.as_posix(): {"cache": False}} if path.parts[0] == "results" else path.as_posix()


def _in_foreach(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(PROFILE, "${profile}").replace("${item.d}", "${key}")
    if isinstance(value, list):
        return [*map(_in_foreach, value)]
    return {key: _in_foreach(inner) for key, inner in value.items()}
