"""Read a user's own classes, and write their three splits for `download` to take."""

from pathlib import Path

from shotlab.core.step import ImportImages
from shotlab.core.storage import write_json
from shotlab.pipeline.own_data.images import OwnImages, examples_at
from shotlab.pipeline.run.start import run_stage


def main(step: ImportImages) -> None:
    own, size = step.lab.own_data[step.dataset], step.lab.data[step.dataset].size
    images = OwnImages(examples_at(Path(own.images)), own.splits, size)
    splits, whole = images.load()
    for split, part in splits.items():
        part.save(step.folder / f"{split}.safetensors", dataset=step.dataset, fingerprint=whole)
    record = {"fingerprint": whole, "in_two_splits": images.warn_of_leaks()}
    write_json(step.folder / "record.json", "record", record)


if __name__ == "__main__":
    run_stage(main)
