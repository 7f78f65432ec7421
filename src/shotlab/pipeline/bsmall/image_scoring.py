"""Scoring Conv-4 on episodes, under both kinds of batch norm."""

from shotlab.bsmall.classification import AdaptedLearner
from shotlab.data.imageset import ImageSet
from shotlab.evaluation.protocol import Benchmark
from shotlab.evaluation.scores import Series
from shotlab.pipeline.bsmall.scoring import SparseScoring, short
from shotlab.pipeline.layout import SPLITS


class ImageScoring(SparseScoring):
    def score(self) -> None:
        protocol, settings = (
            self.params.evaluate.images,
            self.params.settings_on(self.stage.dataset),
        )
        benchmarks = {
            split: Benchmark(ImageSet.load(self.layout.split(split)), protocol.seed, self.hardware)
            for split in SPLITS
        }
        for method in self.params.image_methods:
            counts = {"val": protocol.val_episodes, "test": protocol.test_episodes}
            if method in self.params.methods:  # For the gap between training and validation.
                counts["train"] = protocol.val_episodes
            series: list[Series] = []
            for setting in settings:
                model = self.load(method.partition("_")[0], setting.name)
                if method == "maml_pruned":
                    model = model.pruned_by_magnitude(self.load("bsmall", setting.name).sparsity)
                title = f"{self.stage.title}, {method}, {setting.way}-way"
                series += self.size(model, title, setting.way, setting.shot)
                learner = AdaptedLearner(model, transductive=not method.endswith("_inductive"))
                shape = setting.shape.changed({"queries": protocol.queries})
                for split, count in counts.items():
                    benchmark = benchmarks[split]
                    (metrics,) = benchmark.metrics(learner, [shape], count, title)
                    identity = benchmark.identity(shape)
                    series += [
                        Series(split, shape.way, shape.shot, metric, identity, short(values))
                        for metric, values in metrics.items()
                    ]
            self.save(method, model, series)
