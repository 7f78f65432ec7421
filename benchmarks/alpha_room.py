"""How much a task's own α can give, on validation classes. Run it where `search` has run."""

import argparse
from pathlib import Path

import torch
from tabulate import tabulate
from torch import Tensor

from shotlab.data.episodes import sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.evaluation.learner import Support
from shotlab.evaluation.statistics import estimate
from shotlab.metadapt.block.dag import AdaptiveBlock, joined
from shotlab.metadapt.block.warm_start import residual_path
from shotlab.metadapt.learners.fitting import oracle_weights
from shotlab.metadapt.search.network import SearchedNetwork
from shotlab.pipeline.checks import load_project
from shotlab.pipeline.layout import Layout
from shotlab.plugins.alpha_fit import AlphaFit
from shotlab.report.cells import interval
from shotlab.training.device import Hardware

SIZES = (0.03, 0.1)


def loudness(block: AdaptiveBlock, features: Tensor) -> str:
    """Each operation's part in the summed root mean squares of what the edges add up."""
    weights, sizes = block.alpha.softmax(1), torch.zeros_like(block.alpha)

    def mixer(number: int, x: Tensor) -> Tensor:
        for name, operation in block.edges[number].operations.items():
            size = operation(x[0], None).square().mean().sqrt()
            sizes[number, block.names.index(name)] = size
        return weights[None, number]

    block.through_graph(features[None], mixer)
    shares = weights * sizes / (weights * sizes).sum()
    path, skip = (shares * residual_path(block)).sum(), shares[:, block.names.index("skip")].sum()
    return (
        f"Mixing weights are from {weights.min():.3f} to {weights.max():.3f}. The residual path "
        f"makes {path:.0%} of the edges' output, and `skip` {skip:.0%}."
    )


def accuracies(network, oracle, support, query, truth, others) -> tuple[dict[str, float], Tensor]:
    """One episode under each source of α, and the oracle's weights. `others` are another task's."""
    block, extra = network.block, support.extra

    def accuracy(weights, images=support.features, labels=support.labels) -> float:
        logits = network.head(block(images, weights), labels, block(query, weights), support.way)
        return 100 * (logits.argmax(2) == truth).double().mean().item()

    own = fixed = block.alpha.softmax(1)[None]
    found = {"fixed": accuracy(fixed)}
    if oracle:
        own = oracle_weights(block, network.head, support, oracle)
        images = joined(support.features, extra.features)
        labels = torch.cat([support.labels, extra.labels], 1)
        found |= {
            "α fitted on the extra labels": accuracy(own),
            "α fitted on another task's extra labels": accuracy(own if others is None else others),
            "A fixed α, and the extra labels given to the head": accuracy(fixed, images, labels),
        }
    for size in SIZES:
        fit = AlphaFit(*block.alpha.shape, size=size)
        _, weights = fit(block, support.features, support.labels, support.way)
        found[f"One step of {size} on the support alone"] = accuracy(weights)
    return found, own


@torch.no_grad()
def main(model: str, count: int, support_only: bool) -> None:
    project, hardware = load_project(Path("params.yaml")), Hardware()
    layout, oracle = Layout(project.profile, project.datasets[0]), project.evaluate.oracle
    network = hardware.place(SearchedNetwork.load(layout.model(model, project.seeds[0])))
    network.requires_grad_(False)
    images = ImageSet.load(layout.split("val")).sample(200)
    features = hardware.in_batches(network.stem, hardware.store(images.images))
    print(loudness(network.block, features[::20]), end="\n\n")

    gains: dict[str, dict[str, str]] = {}
    for shot in project.evaluate.shots:
        shape, found, others = project.evaluate.shape(shot), [], None
        episodes = sample_episodes(images.rows, shape, shot, range(count + 1), oracle.extra_images)
        for number in range(count + 1):
            support, query, extra = (
                (features[rows[number]][None], torch.tensor(episodes.labels(rows)[:1]))
                for rows in (episodes.support, episodes.query, episodes.extra)
            )
            task = Support(*support, shape.way, extra=Support(*extra, shape.way))
            fitting = None if support_only else oracle
            scores, others = accuracies(network, fitting, task, *query, others)
            found.append(scores)
        for name in list(found[0])[1:]:  # The first episode only gives the second another's α.
            gain = torch.tensor([[one[name] - one["fixed"] for one in found[1:]]]).numpy()
            gains.setdefault(name, {})[f"{shot}-shot"] = interval(estimate(gain), "+")
    rows = [{"Gain over the fixed α": name, **cells} for name, cells in gains.items()]
    print(tabulate(rows, "keys", "pipe", disable_numparse=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=40)
    parser.add_argument("--model", default="search", help="or an ablation")
    parser.add_argument("--support-only", action="store_true", help="skip the extra labels")
    arguments = parser.parse_args()
    main(arguments.model, arguments.episodes, arguments.support_only)
