"""One score for each episode, on episodes that the images and a seed fix for every method."""

import hashlib

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.data.augment import mirrored
from shotlab.data.episodes import Episodes, sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.data.params import EpisodeShape
from shotlab.errors import DivergedError
from shotlab.evaluation.learner import Learner, Support
from shotlab.hashing import derive_seed, digest
from shotlab.progress import Progress
from shotlab.training.device import Hardware


class Benchmark:
    """Scores learners on one split. Each image, and its mirror image, meets a stem once."""

    def __init__(self, images: ImageSet, seed: int, hardware: Hardware) -> None:
        self.classes, self.seed, self.hardware = images.rows, seed, hardware
        self.images = hardware.store(images.images)
        self.content = digest(
            hashlib.sha256(images.images.data).hexdigest(), [*images.counts.values()]
        )
        self.stem_features: dict[tuple[nn.Module, bool], Tensor] = {}

    def identity(self, shape: EpisodeShape) -> str:
        """Scores with one identity come from the same episodes, in the same order."""
        return digest(self.content, self.seed, shape.model_dump())

    def accuracies(
        self, learner: Learner, shapes: list[EpisodeShape], count: int, title: str = "evaluate"
    ) -> list[np.ndarray]:
        """For each shape, the percentage of queries that each of `count` episodes gets right."""
        return [metrics["accuracy"] for metrics in self.metrics(learner, shapes, count, title)]

    @torch.no_grad()
    def metrics(
        self, learner: Learner, shapes: list[EpisodeShape], count: int, title: str = "evaluate"
    ) -> list[dict[str, np.ndarray]]:
        """For each shape, each episode's `accuracy` and its `loss`, the mean cross-entropy."""
        views = [self._features(learner, mirror) for mirror in [False, True][: 1 + learner.mirrors]]
        return [self._score(learner, views, shape, count, title) for shape in shapes]

    def _features(self, learner: Learner, mirror: bool) -> Tensor:
        if (key := (learner.stem, mirror)) not in self.stem_features:
            self.stem_features[key] = self.hardware.in_batches(
                lambda images: learner.stem(mirrored(images) if mirror else images), self.images
            )
        if type(learner).embed is Learner.embed:
            return self.stem_features[key]
        return self.hardware.in_batches(learner.embed, self.stem_features[key])

    def _score(
        self, learner: Learner, views: list[Tensor], shape: EpisodeShape, count: int, title: str
    ) -> dict[str, np.ndarray]:
        seed, scores, losses = derive_seed(self.identity(shape)), [], []
        # One more than is scored, so that the last episode too has a next one.
        episodes = sample_episodes(
            self.classes, shape, seed, range(count + 1), learner.extra_images
        )
        with Progress(f"{title} {shape.shot}-shot", count, unit="episodes") as progress:
            for start in range(0, count, learner.batch):
                numbers = np.arange(start, min(start + learner.batch, count))
                query = episodes.query[numbers]
                score = learner.fit(self._support(views, episodes, numbers))
                logits = score(self.hardware.take(views[0], query))
                if logits.isnan().any():
                    raise DivergedError(
                        f"{title}: the logits are not finite.\n"
                        "If the method learns at test time, lower that rate in params.yaml."
                    )
                logits, labels = logits.cpu(), episodes.labels(query)
                scores.append(100 * (logits.argmax(2).numpy() == labels).mean(1))
                loss = F.cross_entropy(logits.mT, torch.tensor(labels), reduction="none")
                losses.append(loss.double().mean(1).numpy())
                progress.update(numbers[-1] + 1)
        return {"accuracy": np.concatenate(scores), "loss": np.concatenate(losses)}

    def _support(self, views: list[Tensor], episodes: Episodes, numbers: np.ndarray) -> Support:
        def gather(rows: np.ndarray, **controls: Support) -> Support:
            labels = self.hardware.tensor(episodes.labels(rows))
            plain, *others = (self.hardware.take(view, rows) for view in views)
            return Support(plain, labels, episodes.way, next(iter(others), None), **controls)

        return gather(
            episodes.support[numbers],
            extra=gather(episodes.extra[numbers]),
            other=gather(episodes.support[numbers + 1]),
        )
