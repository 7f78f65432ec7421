"""Writing the plan's stages into dvc.yaml. Whatever the user added to that file stays."""

import io
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from shotlab.core.code import PACKAGE, PLUGINS, REPOSITORY
from shotlab.core.params_file import read_yaml
from shotlab.core.storage import write_text
from shotlab.errors import ShotlabError
from shotlab.pipeline.plan import Stage
from shotlab.pipeline.settings import own_files, reads_outside, settings_file, settings_folder

Entry = dict[str, Any]
DVC_FILE = Path("dvc.yaml")
# In a lab made by `shotlab init`, this folder has links to the installed code.
LINKS = Path(".shotlab")
FIRST, LAST = "check_params", "report"
HEADER = """\
# Written by `shotlab stages`, with the stages that params.yaml needs. See docs/pipeline.md.
# Stages that you add are kept, and edits to these are not.
# Axes: p is the profile, d the data set, s the training seed, and m the method.
# check_params writes each stage's share of params.yaml into artifacts/PROFILE/settings/.
"""


def renew(stages: Sequence[Stage]) -> list[str]:
    """Write our stages anew if they differ.

    Returns what the user should know of that, which is nothing if a running DVC can go on.
    """
    before = (read_yaml(DVC_FILE) if DVC_FILE.exists() else None) or {}
    present, wanted = before.get("stages") or {}, entries(stages)
    ours = {name: entry for name, entry in present.items() if _is_ours(entry)}
    if clashes := sorted(wanted.keys() & present.keys() - ours.keys()):
        raise ShotlabError(f"{DVC_FILE} has a stage of yours named {clashes[0]}. Rename it.")
    if ours == wanted:
        return []
    notes = []
    if before and ours | {FIRST: None} != wanted | {FIRST: None}:
        copies = (Path(f"{DVC_FILE}.{number}.bak") for number in itertools.count(1))
        copy = next(path for path in copies if not path.exists())
        copy.write_bytes(DVC_FILE.read_bytes())
        notes = [f"{DVC_FILE} now has the stages that params.yaml needs. The last one is {copy}."]
        notes += [
            f"Your stage {name} names files in {LINKS}/, which may have moved. Check it."
            for name, entry in present.items()
            if name not in ours and f"{LINKS}/" in str(entry)
        ]
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    document = (yaml.load(DVC_FILE) if before else None) or {}  # With the user's comments.
    theirs = {name: document["stages"][name] for name in present if name not in ours}
    listed = CommentedMap({name: _styled(entry) for name, entry in wanted.items()} | theirs)
    for name in list(listed)[1:]:
        listed.yaml_set_comment_before_after_key(name, before="\n")
    yaml.dump({**document, "stages": listed}, text)
    write_text(DVC_FILE, HEADER + text.getvalue())
    return notes


def entries(stages: Sequence[Stage]) -> dict[str, Entry]:
    """The content of `stages` in dvc.yaml: the check, an entry for each name, and the report."""
    profile, by_name = stages[0].lab.profile, dict[str, list[Stage]]()
    for stage in stages:
        by_name.setdefault(stage.name, []).append(stage)
    local = {path for stage in stages for path in own_files(stage) if PLUGINS not in path.parents}

    def around(script: str, inputs: list[Path], output: Entry) -> Entry:
        code = [REPOSITORY / "stages" / f"{script}.py", PACKAGE, *[PLUGINS] * PLUGINS.is_dir()]
        return {
            "matrix": {"p": ["${profile}"]},
            "cmd": _command(script),
            "deps": [*map(_in_lab, code), *map(Path.as_posix, inputs)],
            "params": [{"params.yaml": None}],
            "outs": [output],
        }

    first = around(FIRST, sorted(local), {settings_folder(profile).as_posix(): {"persist": True}})
    if any(map(reads_outside, stages)):
        first["always_changed"] = True
    report = {f"reports/{profile}": {"cache": False, "persist": True}}
    last = around(LAST, [Path("results", profile)], report)
    return {FIRST: first, **{name: _entry(same) for name, same in by_name.items()}, LAST: last}


def _entry(stages: list[Stage]) -> Entry:
    """One entry for stages of one name: a matrix if they fill one, or else a list of its cells."""
    first, cells = stages[0], [dict(stage.cell) for stage in stages]
    axes = {axis: list(dict.fromkeys(cell.get(axis) for cell in cells)) for axis in first.cell}
    keys = [stage.address.partition("@")[2] for stage in stages]

    def merged(each: Sequence[Sequence[Path]]) -> list[str]:
        """A shorter list is filled up with its last path, which DVC takes twice as it does once."""
        longest = max(map(len, each))
        filled = ([*paths, *[paths[-1]] * (longest - len(paths))] for paths in each)
        return [_template([*map(_in_lab, paths)], cells) for paths in zip(*filled, strict=True)]

    # DVC must not delete what git keeps: a method that is not listed now keeps its scores, and a
    # stage that fails or is killed keeps its last record.
    kept = {"cache": False, "persist": True}
    outputs: Entry = {kind: merged([one.outputs[kind] for one in stages]) for kind in first.outputs}
    outputs["outs"] += merged([[stage.record] for stage in stages])
    outputs["outs"] = [
        {template: dict(kept)} if path.is_relative_to(first.lab.root / "results") else template
        for template, path in zip(
            outputs["outs"], [*first.outputs["outs"], first.record], strict=True
        )
    ]
    if "plots" in outputs:
        outputs["plots"] = [{path: {"x": "step"}} for path in outputs["plots"]]
    settings = settings_file(first).with_name(f"{first.name}@${{key}}.json").as_posix()
    inputs = merged([stage.inputs or [settings_file(stage)] for stage in stages])
    deps = [*merged([stage.code for stage in stages]), settings]
    deps += inputs if any(stage.inputs for stage in stages) else []
    body = {"cmd": f"{_command(first.script)} {first.name}@${{key}}", "deps": deps, **outputs}
    if len(stages) != math.prod(map(len, axes.values())) or cells[0].keys() != axes.keys():
        return {"foreach": dict(zip(keys, cells, strict=True)), "do": body}
    # So that DVC takes a new seed from params.yaml by itself.
    seeds = {"s": "${seeds}"} if axes.get("s") == first.lab.seeds else {}
    if "s" not in axes:
        seed = f"/seed-{first.lab.seeds[0]}/"
        body["deps"] = [path.replace(seed, "/seed-${seeds[0]}/") for path in deps]
    return {"matrix": axes | seeds, **body}


def _template(paths: list[str], cells: list[dict[str, Any]]) -> str:
    """One text for the paths of all cells, with DVC's placeholders for the parts that differ.

    If the axes do not explain the difference, each cell gets its path as a further value.
    """
    seeded = [
        re.sub(rf"(?<=/)(seed|evaluate)-{cell.get('s')}\b", r"\1-${item.s}", path)
        for path, cell in zip(paths, cells, strict=True)
    ]
    parts = [re.split(r"([/-]|\.json$)", path) for path in seeded]
    names = {tuple(cell.get(axis) for cell in cells): f"${{item.{axis}}}" for axis in "md"}
    columns = list(zip(*parts, strict=False))
    pieces = [one[0] if len(set(one)) == 1 else names.get(one) for one in columns]
    if len({len(one) for one in parts}) == 1 and None not in pieces:
        return "".join(map(str, pieces))
    name = f"path{sum(key.startswith('path') for key in cells[0]) + 1}"
    for path, cell in zip(paths, cells, strict=True):
        cell[name] = path
    return f"${{item.{name}}}"


def _in_lab(path: Path) -> str:
    """A path as dvc.yaml names it, so that shotlab's own code has no path of this machine."""
    prefix = f"{LINKS}/" if (LINKS / "stages").is_symlink() else ""
    for folder, name in ((PACKAGE, "src/shotlab"), (REPOSITORY / "stages", "stages")):
        if path.is_relative_to(folder):
            return prefix + Path(name, path.relative_to(folder)).as_posix()
    return path.as_posix()


def _command(script: str) -> str:
    return f"python {_in_lab(PACKAGE / 'launch.py')} {script}"


def _is_ours(entry: Mapping[str, Any]) -> bool:
    return bool(re.search(r"shotlab[./]launch\b", str(entry.get("do", entry).get("cmd"))))


def _styled(entry: Entry) -> Entry:
    """A line for each path, and one for the matrix or for each cell."""
    styled = dict(entry)
    for key, value in entry.items():
        if key == "do":
            styled[key] = _styled(value)
        elif key == "matrix":
            styled[key] = _inline(value)
        elif key == "foreach":
            styled[key] = {name: _inline(cell) for name, cell in value.items()}
        elif key in ("outs", "plots"):
            styled[key] = [
                {path: _inline(one[path]) for path in one} if isinstance(one, dict) else one
                for one in value
            ]
    return styled


def _inline(values: Mapping[str, Any]) -> CommentedMap:
    inline = CommentedMap(
        {k: CommentedSeq(v) if isinstance(v, list) else v for k, v in values.items()}
    )
    inline.fa.set_flow_style()
    return inline
