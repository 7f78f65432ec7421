"""The profile that `shotlab init --images` writes, with episodes that fit the classes."""

import io
import logging
import re
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2
from ruamel.yaml import YAML

from shotlab.core.code import REPOSITORY
from shotlab.core.params_file import read_yaml
from shotlab.core.storage import kind_of, read_header
from shotlab.datasets.table import DATASETS
from shotlab.errors import ShotlabError
from shotlab.models.conv4 import last_cells
from shotlab.models.pretrained import hub
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.models.pretrained.resnet12_weights import read_resnet12, widths_of
from shotlab.pipeline.checks import FOLDERS
from shotlab.pipeline.own_data import splits as class_splits
from shotlab.pipeline.own_data.images import OwnImages, examples_at, usable_counts

log = logging.getLogger(__name__)

DEFAULT_STEM, SCRATCH = "timm/resnet18.a1_in1k", "none"
# The search halves each class, and needs a support image and a query in each half.
LEAST_IMAGES, FULL_IMAGES = 4, 22
HUB_SIZE, SCRATCH_SIZE, WEIGHTS_SIZE = 128, 32, 84


def own_profile(source: Path, splits_file: Path | None, seed: int, stem: str | None) -> str:
    """The text of params.yaml."""
    examples = examples_at(source)
    classes = examples.classes.tolist()
    class_splits.check_enough(classes, source)
    if splits_file:
        splits = class_splits.listed(splits_file, classes)
    else:
        splits = class_splits.as_given(examples, seed) or class_splits.drawn(classes, seed)
    network = _network(stem or DEFAULT_STEM)
    (own := OwnImages(examples, splits, network["size"])).warn_of_leaks()
    smallest, images = Counter(usable_counts(own.examples)).most_common()[-1]
    if images < LEAST_IMAGES:
        raise ShotlabError(
            f'Class "{smallest}" has {images} image(s), and the pipeline needs {LEAST_IMAGES} of '
            "each.\nAdd some, remove the class, or use `shotlab fit`."
        )
    if images < FULL_IMAGES:
        log.warning(
            'Class "%s" has only %d images, so all episodes are made smaller.', smallest, images
        )

    shot, half = min(5, images // 2), images // 2
    search_shot = min(5, half // 2)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["yaml"] = _yaml
    return environment.get_template("own.yaml.jinja").render(
        name=(name := _name(source)),
        own_data={name: {"images": str(source.resolve()), "splits": splits.model_dump()}},
        way=min(class_splits.WAY, *(len(names) for _, names in splits)),
        shots=[1, shot],
        queries=min(15, images - shot),
        search_shot=search_shot,
        search_queries=min(6, half - search_shot),
        bsmall=_bsmall(network["size"]),
        **network,
    )


def _bsmall(size: int) -> dict[str, Any]:
    """B-SMALL's section, switched off, with a short recipe of one inner step.

    An inner step's effect grows with the number of the last layer's inputs. The rate that suits
    32 px overshoots on larger images, so it shrinks by as much.
    """
    section = read_yaml(REPOSITORY / "profiles" / "laptop.yaml")["bsmall"]
    section["classification"] |= {
        "steps": 18000,
        "validate_every": 3000,
        "tasks_per_step": 2,
        "schedule": "cosine",
        "inner_steps": 1,
        "inner_lr": round(0.1 * last_cells(32) / last_cells(max(size, 32)), 5),
        "test_steps": 3,
        "init": "zero_head",
        "queries": 5,
    }
    return section | {"datasets": [], "settings": {}, "sinusoid_seeds": [], "networks": []}


def _name(source: Path) -> str:
    name = re.sub(r"^[^a-z]+|_+$", "", re.sub(r"[^a-z0-9]+", "_", source.resolve().stem.lower()))
    return f"own_{name or 'images'}" if not name or name in {*DATASETS, *FOLDERS} else name


def _network(stem: str) -> dict[str, Any]:
    """Loaded once here, so that a wrong name shows before the project is made."""
    network: dict[str, Any] = {"stem": None, "size": SCRATCH_SIZE, "widths": [16, 48, 96, 96]}
    if stem == SCRATCH:
        return network
    if (path := Path(stem).resolve()).is_file():
        network |= {"stem": {"weights": str(path)}, "widths": widths_of(read_resnet12(path))}
        if kind_of(path) == "model":
            return network | {"size": read_header(path, "model").get("size") or SCRATCH_SIZE}
        log.warning(
            "Set pretrain.stem.mean and .std, and the size under data, in params.yaml to what %s "
            "was trained with.",
            path.name,
        )
        return network | {"size": WEIGHTS_SIZE}
    name, folder = (str(path), path) if path.is_dir() else (stem, hub.download(stem))
    encoder = hub.pretrained(name, folder, None)
    HubStem(encoder)
    size = min(HUB_SIZE, encoder.resolution)
    return network | {
        "stem": {"hub": name if path.is_dir() else encoder.pinned_name},
        "size": size - size % encoder.patch,
    }


def _yaml(values: object) -> str:
    writer, text = YAML(), io.StringIO()
    writer.default_flow_style, writer.width = None, 4096
    writer.dump(values, text)
    return text.getvalue().rstrip()
