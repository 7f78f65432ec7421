"""One score for each episode, on episodes that the images and a seed fix for every method."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.core.hashing import derive_seed, digest
from shotlab.core.progress import Progress
from shotlab.data.augment import mirrored
from shotlab.data.episodes import Episodes, sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.data.params import EpisodeShape
from shotlab.errors import DivergedError, ShotlabError
from shotlab.evaluation.probe import depends_on_others
from shotlab.heads.head import Scorer
from shotlab.models.foreign import preserved
from shotlab.models.learner import Learner, Support
from shotlab.training.device import Hardware


class Task(NamedTuple):
    """Some episodes. `query` is (episodes, Q, ...) features, and `labels` their right answers."""

    support: Support
    query: Tensor
    labels: np.ndarray


class Benchmark:
    """Scores learners on one split. Each image, and its mirror image, meets a stem once.

    A learner whose queries affect each other is refused, unless it says that it is transductive.
    """

    def __init__(self, images: ImageSet, seed: int, hardware: Hardware) -> None:
        self.classes, self.seed, self.hardware = images.rows, seed, hardware
        self.images = hardware.store(images.images)
        self.content = images.content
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
        """For each shape, each episode's `accuracy`, mean cross-entropy `loss`, and `seconds`."""
        with preserved(learner):
            views = self.views(learner, title)
            return [self._score(learner, views, shape, count, title) for shape in shapes]

    @torch.no_grad()
    def views(self, learner: Learner, title: str = "evaluate") -> list[Tensor]:
        """Every image's features and, if the learner asks for them, its mirror image's."""
        some = self.hardware.take(self.images, np.linspace(0, len(self.images) - 1, 8).astype(int))
        if depends_on_others(
            lambda x: learner.embed(learner.stem(x[0]))[None], some[None], 255 - some[None]
        ):
            raise ShotlabError(
                f"{title}: an image's features depend on the other images of its batch, which are "
                "of its own class.\nMake them depend on that image alone: a batch norm must keep "
                "running statistics."
            )
        return [self._features(learner, mirror) for mirror in [False, True][: 1 + learner.mirrors]]

    def tasks(
        self, learner: Learner, views: list[Tensor], shape: EpisodeShape, count: int
    ) -> Iterator[Task]:
        """The first `count` episodes, as many at a time as the learner takes."""
        # One more than is scored, so that the last episode too has a next one.
        seed, numbers = derive_seed(self.identity(shape)), range(count + 1)
        episodes = sample_episodes(self.classes, shape, seed, numbers, learner.extra_images)
        for start in range(0, count, learner.batch):
            some = np.arange(start, min(start + learner.batch, count))
            query = self.hardware.take(views[0], episodes.query[some])
            yield Task(self._support(views, episodes, some), query, episodes.query_labels[some])

    def _features(self, learner: Learner, mirror: bool) -> Tensor:
        if (key := (learner.stem, mirror)) not in self.stem_features:
            self.stem_features[key] = self.hardware.in_batches(
                lambda images: learner.stem(mirrored(images) if mirror else images), self.images
            )
        if type(learner).embed is Learner.embed and isinstance(learner.block, nn.Identity):
            return self.stem_features[key]
        return self.hardware.in_batches(learner.embed, self.stem_features[key])

    def _score(
        self, learner: Learner, views: list[Tensor], shape: EpisodeShape, count: int, title: str
    ) -> dict[str, np.ndarray]:
        scores, losses, seconds, done = [], [], list[float](), 0
        with Progress(f"{title} {shape.shot}-shot", count, unit="episodes") as progress:
            for support, query, labels in self.tasks(learner, views, shape, count):
                started = time.perf_counter()
                logits = (score := learner.fit(support))(query).cpu()
                seconds += [(time.perf_counter() - started) / len(labels)] * len(labels)
                if logits.isnan().any():
                    raise DivergedError(
                        f"{title}: the logits are not finite.\n"
                        "If the method learns at test time, lower that rate in params.yaml."
                    )
                if not (done or learner.transductive):
                    self._check_inductive(score, query, views[0], title)
                scores.append(100 * (logits.argmax(2).numpy() == labels).mean(1))
                loss = F.cross_entropy(logits.mT, torch.tensor(labels), reduction="none")
                losses.append(loss.double().mean(1).numpy())
                progress.update(done := done + len(labels))
        return {
            "accuracy": np.concatenate(scores),
            "loss": np.concatenate(losses),
            "seconds": np.array(seconds),
        }

    def _check_inductive(self, score: Scorer, query: Tensor, features: Tensor, title: str) -> None:
        rows = np.random.default_rng(0).integers(len(features), size=query.shape[:2])
        if depends_on_others(score, query, self.hardware.take(features, rows)):
            raise ShotlabError(
                f"{title}: a query's logits depend on the other queries, and the method does not "
                "say so.\nIf that is meant, give it the attribute `transductive = True`."
            )

    def _support(self, views: list[Tensor], episodes: Episodes, numbers: np.ndarray) -> Support:
        def gather(rows: np.ndarray, labels: np.ndarray, **controls: Support) -> Support:
            plain, *others = (self.hardware.take(view, rows) for view in views)
            mirror = next(iter(others), None)
            return Support(plain, self.hardware.tensor(labels), episodes.way, mirror, **controls)

        return gather(
            episodes.support[numbers],
            episodes.support_labels[numbers],
            extra=gather(episodes.extra[numbers], episodes.extra_labels[numbers]),
            other=gather(episodes.support[numbers + 1], episodes.support_labels[numbers + 1]),
        )
