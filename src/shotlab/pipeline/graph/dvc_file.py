"""Bringing dvc.yaml up to date. Whatever the user added to it stays."""

import io
import itertools
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from shotlab.core.params_file import read_yaml
from shotlab.core.storage import write_text
from shotlab.errors import ShotlabError
from shotlab.methods.plan import Plan, stages
from shotlab.pipeline.graph.entries import ALWAYS, FIRST, LAST, Entries

DVC_FILE = Path("dvc.yaml")
LINKS = Path(".shotlab")
HEADER = """\
# Written by `shotlab stages`, which shotlab's docs/pipeline.md describes. Run it again after you
# take a section out of params.yaml. Stages that you add are kept, and edits to these are not.
# Matrix axes: p is the profile, d the data set, s the training seed, and m the method.
# `vars` has the sections that params.yaml may leave out.

"""


def renew(plan: Plan, *, prune: bool = False) -> list[str]:
    """Write our stages anew if they differ, and return what the user should know of that.

    Stages that no listed method needs stay, so that it can be listed again, unless `prune`.
    """
    before = (read_yaml(DVC_FILE) if DVC_FILE.exists() else None) or {}
    present, names = before.get("stages", {}), {FIRST, LAST, *(one.stage for one in stages())}
    ours = {name for name, entry in present.items() if name in names and _is_launched(entry)}
    prefix = f"{LINKS}/" if (LINKS / "stages").is_symlink() else ""
    entries = Entries(plan, prefix, () if prune else ours).all()
    if clashes := sorted(entries.keys() & present.keys() - ours):
        raise ShotlabError(f"{DVC_FILE} has a stage of yours named {clashes[0]}. Rename it.")
    empty: dict[str, Any] = {"own_data": {}} | {
        k: v for paper in plan.papers for k, v in paper.empty.items()
    }
    if (written := {name: present[name] for name in ours}) == entries:
        return []
    # DVC can go on with the stages that it has read, if only this has changed.
    in_step = _but_for(ALWAYS, written) == _but_for(ALWAYS, entries)

    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    theirs = (yaml.load(DVC_FILE) if before else None) or {}
    own = {name: theirs["stages"][name] for name in present if name not in ours}
    own_vars = [
        one for one in before.get("vars", []) if not isinstance(one, dict) or one.keys() - empty
    ]
    rest = {key: value for key, value in theirs.items() if key not in ("vars", "stages")}
    _share_dependencies(styled := {name: _styled(entry) for name, entry in entries.items()})
    listed = CommentedMap(styled | own)
    for name in list(listed)[1:]:
        listed.yaml_set_comment_before_after_key(name, before="\n")
    defaults = {key: _inline(value) for key, value in empty.items()}
    yaml.dump({"vars": [defaults, *own_vars], "stages": listed, **rest}, text)
    notes = []
    if before and not in_step:
        copies = (Path(f"{DVC_FILE}.{number}.bak") for number in itertools.count(1))
        (copy := next(path for path in copies if not path.exists())).write_bytes(
            DVC_FILE.read_bytes()
        )
        notes.append(
            f"{DVC_FILE} now has the stages that params.yaml needs. The last one is {copy}."
        )
    write_text(DVC_FILE, HEADER + text.getvalue())
    for name in own:
        if f"{LINKS}/" in str(present[name]) and not in_step:
            notes.append(
                f"Your stage {name} names files in {LINKS}/, which may have moved. Check it."
            )
    return notes


def _but_for(key: str, entries: dict[str, Any]) -> dict[str, Any]:
    return {name: {**entry, key: None} for name, entry in entries.items()}


def _is_launched(entry: Any) -> bool:
    """As this release's stages are, or an earlier one's."""
    command = str(entry.get("do", entry).get("cmd"))
    return bool(re.search(r"shotlab[./]launch.* \S*stages/\w+\.py", command))


def _styled(entry: dict[str, Any]) -> dict[str, Any]:
    """A line for each path, and one for the matrix and for the parameters."""
    styled: dict[str, Any] = {}
    for key, value in entry.items():
        if key == "do":
            styled[key] = _styled(value)
        elif key == "matrix" or (key == "params" and isinstance(value[0], str)):
            styled[key] = _inline(value)
        elif key in ("outs", "plots"):
            styled[key] = [
                {path: _inline(one[path]) for path in one} if isinstance(one, dict) else one
                for one in value
            ]
        else:
            styled[key] = value
    return styled


def _share_dependencies(listed: dict[str, Any]) -> None:
    """Stages with the same ones get a YAML alias to the first's."""
    first: dict[str, CommentedSeq] = {}
    for name, entry in listed.items():
        if "deps" in entry:
            if (key := str(entry["deps"])) not in first:
                first[key] = CommentedSeq(entry["deps"])
                first[key].yaml_set_anchor(f"{name}_deps")
            entry["deps"] = first[key]


def _inline(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    is_map = isinstance(value, dict)
    inline: Any = (
        CommentedMap({k: _inline(value[k]) for k in value}) if is_map else CommentedSeq(value)
    )
    inline.fa.set_flow_style()
    return inline
