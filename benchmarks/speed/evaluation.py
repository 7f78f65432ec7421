"""Evaluation, beside a loop over episodes. Both must give the same accuracies."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from benchmarks.speed import plain
from benchmarks.speed.setting import (
    CONTROLLERS,
    EVALUATE,
    HARDWARE,
    PRETRAIN,
    SEARCH,
    Row,
    images,
    in_turns,
    seconds,
)
from shotlab.core.hashing import derive_seed
from shotlab.data.episodes import sample_episodes
from shotlab.evaluation.params import AdaptationParams
from shotlab.evaluation.protocol import Benchmark
from shotlab.methods.metadapt.controllers import ControlledNetwork
from shotlab.methods.metadapt.learner import AdaptiveLearner
from shotlab.models.network import PretrainedNetwork

SHAPE, EPISODES, SAMPLE, RUN = EVALUATE.shape(5), 2000, 20, 100


def looped(benchmark: Benchmark, logits_of: Callable[..., Tensor], count: int) -> np.ndarray:
    episodes = sample_episodes(
        benchmark.classes, SHAPE, derive_seed(benchmark.identity(SHAPE)), range(count)
    )
    labels, truth = torch.tensor(episodes.support_labels[:1]), torch.tensor(episodes.query_labels)
    guesses = [
        logits_of(*rows, labels).argmax(2)
        for rows in zip(episodes.support, episodes.query, strict=True)
    ]
    return 100 * (torch.cat(guesses) == truth).double().mean(1).numpy()


def same(ours: np.ndarray, theirs: np.ndarray) -> None:
    assert np.abs(ours[: len(theirs)] - theirs).mean() < 0.2, (ours, theirs)


def fixed() -> Row:
    """FC100's test split has this many images. The loop's time is scaled up from a sample."""
    data, network = images(20, 600), HARDWARE.place(PretrainedNetwork(PRETRAIN)).eval()
    theirs, benchmark, found = plain.plain(network), Benchmark(data, 0, HARDWARE), []

    def logits_of(support: np.ndarray, query: np.ndarray, labels: Tensor) -> Tensor:
        x = plain.scaled(benchmark.images[np.concatenate([support, query])])
        features = plain.residual(theirs.block, plain.stem(theirs, x))[None]
        return theirs.head(
            features[:, : len(support)], labels, features[:, len(support) :], SHAPE.way
        )

    ours = seconds(lambda: found.extend(benchmark.accuracies(network.eval(), [SHAPE], EPISODES)))
    (loop,) = in_turns(lambda: same(found[0], looped(benchmark, logits_of, SAMPLE)), rounds=3)
    return Row(
        "2,000 episodes of a fixed network",
        "Embedding each anew",
        ours,
        loop * EPISODES / SAMPLE,
    )


def controlled() -> Iterator[Row]:
    """Ours has a longer run, since it pays once in a run for the stem and the probe."""
    network = ControlledNetwork(PRETRAIN, SEARCH, CONTROLLERS)
    network.use_compiled()
    for weight in network.controllers.parameters():
        weight.normal_(0, 0.05)
    theirs, benchmark = plain.plain(network.eval()), Benchmark(images(10, 40), 0, HARDWARE)
    cached = plain.stem(theirs, plain.scaled(benchmark.images))
    learner = AdaptiveLearner(
        HARDWARE.place(network),
        AdaptationParams(alpha="controllers"),
        EVALUATE.finetune,
        EVALUATE.oracle,
    )

    def loop(features_of: Callable[[np.ndarray], Tensor]) -> Callable[[], np.ndarray]:
        def logits_of(support: np.ndarray, query: np.ndarray, labels: Tensor) -> Tensor:
            block, controllers, alphas = theirs.block, theirs.controllers["5"].edges, {}

            def predicted(edge: int, x: Tensor) -> Tensor:
                alphas[edge] = block.alpha[edge] + controllers[edge](x[None])[0]
                return alphas[edge]

            fitted = plain.graph(block, features_of(support), predicted)
            scored = plain.graph(block, features_of(query), lambda edge, _: alphas[edge])
            return theirs.head(fitted[None], labels, scored[None], SHAPE.way)

        return lambda: looped(benchmark, logits_of, SAMPLE // 2)

    calls = (
        lambda: benchmark.accuracies(learner, [SHAPE], RUN)[0],
        loop(lambda rows: plain.stem(theirs, plain.scaled(benchmark.images[rows]))),
        loop(lambda rows: cached[rows]),
    )
    same(calls[0](), calls[2]())
    ours, anew, on_cache = np.divide(in_turns(*calls, rounds=3), [RUN, SAMPLE // 2, SAMPLE // 2])
    yield Row("An episode with controllers", "One operation at a time", ours, on_cache)
    yield Row("The same", "That, with the stem recomputed", ours, anew)


@torch.no_grad()
def rows() -> Iterator[Row]:
    yield fixed()
    yield from controlled()
