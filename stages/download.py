"""Read a local copy of the data set or download one, and write its three splits."""

from shotlab.data.imageset import ImageSet
from shotlab.pipeline.episode_checks import check_episodes
from shotlab.pipeline.layout import SPLITS, shared_root
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage
from shotlab.sources.catalogue import load_dataset
from shotlab.storage import read_json


def main(stage: Stage) -> None:
    size = stage.project.data[stage.dataset].size
    with stage.working("download", {"size": size}) as work:
        if stage.dataset in stage.project.own_data:
            folder = stage.layout.imported()
            splits = {split: ImageSet.load(folder / f"{split}.safetensors") for split in SPLITS}
            work.details |= read_json(folder / "record.json", "record")
            fingerprint = work.details["fingerprint"]
        else:
            splits, fingerprint = load_dataset(stage.dataset, shared_root() / "data" / "raw", size)
        counts = {split: images.counts for split, images in splits.items()}
        check_episodes(stage.project, stage.dataset, counts)
        for split, images in splits.items():
            images.save(stage.layout.split(split), dataset=stage.dataset, fingerprint=fingerprint)
            work.run.log_metrics({f"{split}_images": len(images.images)})
        work.run.log_dataset(stage.dataset, fingerprint)
        work.details["counts"] = counts


if __name__ == "__main__":
    run_stage(main)
