"""Read a user's own classes, and write their three splits for `download` to take."""

import sys
from pathlib import Path

from shotlab.data.imageset import ImageSet, fingerprint
from shotlab.pipeline.checks import load_project
from shotlab.pipeline.failures import plain_errors
from shotlab.pipeline.layout import Layout
from shotlab.pipeline.own_data.images import OwnImages, examples_at
from shotlab.storage import write_json


def main(dataset: str) -> None:
    project = load_project(Path("params.yaml"))
    own, folder = project.own_data[dataset], Layout(project.profile, dataset).imported()
    images = OwnImages(examples_at(Path(own.images)), own.splits, project.data[dataset].size)
    classes = images.classes()
    whole = fingerprint(classes)
    for split, names in own.splits:
        part = ImageSet.from_classes({name: classes[name] for name in names})
        part.save(folder / f"{split}.safetensors", dataset=dataset, fingerprint=whole)
    record = {"fingerprint": whole, "in_two_splits": images.warn_of_leaks()}
    write_json(folder / "record.json", "record", record)


if __name__ == "__main__":
    with plain_errors():
        main(*sys.argv[1:])
