"""Read a local copy of the data set or download one, and write its three splits."""

from shotlab.core.layout import SPLITS, shared_root
from shotlab.core.step import Download
from shotlab.core.storage import read_json
from shotlab.data.imageset import ImageSet
from shotlab.datasets.table import load_dataset
from shotlab.pipeline.run.start import run_stage
from shotlab.pipeline.run.work import working


def main(step: Download) -> None:
    size = step.lab.data[step.dataset].size
    with working(step, {"size": size}) as work:
        if imported := step.uses():
            folder = imported[0].folder
            splits = {split: ImageSet.load(folder / f"{split}.safetensors") for split in SPLITS}
            work.details |= read_json(folder / "record.json", "record")
            fingerprint = work.details["fingerprint"]
        else:
            splits, fingerprint = load_dataset(step.dataset, shared_root() / "data" / "raw", size)
        for split, images in splits.items():
            images.save(step.layout.split(split), dataset=step.dataset, fingerprint=fingerprint)
            work.run.log_metrics({f"{split}_images": len(images.images)})
        work.run.log_dataset(step.dataset, fingerprint)
        work.details["counts"] = {split: images.counts for split, images in splits.items()}


if __name__ == "__main__":
    run_stage(main)
