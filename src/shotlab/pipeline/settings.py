"""What each stage takes from params.yaml and from a user's files, as a file for DVC to watch.

`check_params` writes these files, and a stage depends on its own. It thus reruns just when a value
that it uses has changed, wherever that value is written, and dvc.lock stays short.
"""

import ast
import json
import os
from collections.abc import Iterator
from pathlib import Path

from shotlab.core.code import PLUGINS, files_of, parsed
from shotlab.core.config import Changes
from shotlab.core.hashing import content_digest, digest
from shotlab.core.layout import shared_root
from shotlab.core.storage import write_text
from shotlab.pipeline.plan import Stage


def settings_folder(profile: str) -> Path:
    return Path("artifacts", profile, "settings")


def settings_file(stage: Stage) -> Path:
    return settings_folder(stage.lab.profile) / f"{stage.address}.json"


def write_settings(stage: Stage) -> None:
    """While a user's file is missing its last digest stays, and so does what was made from it."""
    file = settings_file(stage)
    earlier = json.loads(file.read_bytes())["files"] if file.exists() else {}
    files = {name: state or earlier.get(name) for name, state in file_states(stage).items()}
    text = json.dumps({"params": params_of(stage), "files": files}, indent=1, sort_keys=True)
    if not file.exists() or file.read_text(encoding="utf-8") != text:
        write_text(file, text)


def params_of(stage: Stage) -> Changes:
    """The parameters that decide its result, as they are before any study's winner."""
    lab, run = stage.lab, stage.run
    if stage.script == "download":
        own = lab.own_data.get(stage.dataset)
        return {"size": lab.data[stage.dataset].size} | ({"own": own.model_dump()} if own else {})
    hardware = lab.hardware.changed(run.recipe.hardware if run else {}).model_dump()
    if run is None:
        methods = {one.method.name: one.recorded_params for one in stage.scorings}
        return {"methods": methods, "hardware": hardware}
    study = {"study": run.study_params.model_dump()} if stage.script == "tune" else {}
    return run.recorded_params | study | {"hardware": hardware}


def file_states(stage: Stage) -> dict[str, str | None]:
    """A digest of each of a user's files that it reads, or None for one that is missing."""
    states: dict[str, str | None] = {
        path.as_posix(): content_digest([path]) for path in own_files(stage)
    }
    # An installed shotlab may be anywhere, so what plug-ins import of it goes by module.
    imported = files_of(*_plugin_modules(stage)).items()
    if ours := [path for _, path in sorted(imported) if path.is_absolute()]:
        states["shotlab"] = content_digest(ours)
    for name in stage.run.recipe.files(stage.run) if stage.run else ():
        path = shared_root() / name
        states[name.as_posix()] = content_digest([path]) if path.exists() else None
    if source := _hidden_images(stage):
        from shotlab.pipeline.own_data.images import examples_at

        # They are too many to read at each run.
        files = [path.stat() for path in examples_at(source).sources if isinstance(path, Path)]
        states["images"] = digest([(file.st_size, file.st_mtime_ns) for file in files])
    return states


def own_files(stage: Stage) -> list[Path]:
    """The lab's code that its plug-ins import, and the files that this code may read.

    Those are all in plugins/ that is no code, and any other that the code names by a relative path.
    """
    code = [path for path in files_of(*_plugin_modules(stage)).values() if not path.is_absolute()]
    beside = [
        path
        for path in (PLUGINS.rglob("*") if code else ())
        if path.is_file() and path.suffix not in (".py", ".pyc", ".md")
        if not any(part.startswith(".") for part in path.parts)
    ]
    return sorted({*code, *beside, *(path for file in code for path in _named_in(file))})


def own_digest(stage: Stage) -> str:
    """A digest of `own_files`, or nothing if it has none."""
    return content_digest(files) if (files := own_files(stage)) else ""


def reads_outside(stage: Stage) -> bool:
    """Whether it reads files that dvc.yaml cannot name, since an experiment's copy lacks them."""
    return bool(_hidden_images(stage) or (stage.run and [*stage.run.recipe.files(stage.run)]))


def _plugin_modules(stage: Stage) -> list[str]:
    return [name for name in stage.modules if name.startswith(f"{PLUGINS}.")]


def _named_in(file: Path) -> Iterator[Path]:
    """The files of the lab's folder that its strings name. What the pipeline writes is left out."""
    written = ("artifacts", "results", "reports", "tracking", "params.yaml", "dvc.lock", "..")
    for node in ast.walk(parsed(file)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            for path in (Path(node.value), Path(os.path.normpath(file.parent / node.value))):
                if os.path.isfile(path) and not path.is_absolute() and path.parts[0] not in written:
                    yield path


def _hidden_images(stage: Stage) -> Path | None:
    """A CSV, or a folder with a link to another folder: DVC looks behind neither."""
    if stage.script != "download" or stage.dataset not in stage.lab.own_data:
        return None
    source = Path(stage.lab.own_data[stage.dataset].images)
    folders = (Path(top, name) for top, names, _ in os.walk(source) for name in names)
    return source if source.is_file() or any(map(Path.is_symlink, folders)) else None
