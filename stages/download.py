"""Read a local copy of the data set or download one, and write its three splits."""

from shotlab.pipeline.checks import check_episodes
from shotlab.pipeline.layout import shared_root
from shotlab.pipeline.stage import Stage, run_stage
from shotlab.sources.catalogue import load_dataset


def main(stage: Stage) -> None:
    size = stage.project.data[stage.dataset].size
    with stage.working("download", {"size": size}) as work:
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
