"""Write a data set's three splits, from a user's own classes, a local copy or a download."""

from pathlib import Path

from shotlab.core.layout import shared_root
from shotlab.data.imageset import ImageSet
from shotlab.datasets.table import load_dataset
from shotlab.pipeline.plan import Stage
from shotlab.pipeline.run.start import run_stage
from shotlab.pipeline.run.work import Work, working


def main(stage: Stage) -> None:
    lab, (folder,) = stage.lab, stage.outputs["outs"]
    size = lab.data[stage.dataset].size
    with working(stage, {"size": size}) as work:
        if stage.dataset in lab.own_data:
            splits, work.fingerprint = own_splits(stage, size, work)
        else:
            splits, work.fingerprint = load_dataset(stage.dataset, shared_root() / "data/raw", size)
        work.mlflow.log_dataset(stage.dataset, work.fingerprint)
        for split, images in splits.items():
            file = folder / f"{split}.safetensors"
            images.save(file, dataset=stage.dataset, fingerprint=work.fingerprint)
            work.metrics[f"{split}_images"] = len(images.images)
        work.details["counts"] = {split: images.counts for split, images in splits.items()}


def own_splits(stage: Stage, size: int, work: Work) -> tuple[dict[str, ImageSet], str]:
    from shotlab.pipeline.own_data.images import OwnImages, examples_at

    own = stage.lab.own_data[stage.dataset]
    images = OwnImages(examples_at(Path(own.images)), own.splits, size)
    work.details["in_two_splits"] = images.warn_of_leaks()
    return images.load()


if __name__ == "__main__":
    run_stage(main)
