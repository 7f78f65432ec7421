"""How much a task's own α can give, on validation classes. Run it where `search` has run."""

import argparse

import torch
from tabulate import tabulate
from torch import Tensor

from shotlab.core.lab import Lab
from shotlab.core.layout import Layout
from shotlab.data.episodes import sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.evaluation.params import EvaluateParams
from shotlab.methods.metadapt.block import AdaptiveBlock, joined, residual_path
from shotlab.methods.metadapt.learner import oracle_weights
from shotlab.models.learner import Support
from shotlab.models.loading import load_model
from shotlab.plugins.alpha_fit import AlphaFit
from shotlab.report.statistics import estimate
from shotlab.report.table import interval
from shotlab.training.device import Hardware

SIZES = (0.03, 0.1)


def output_shares(block: AdaptiveBlock, features: Tensor) -> str:
    weights, shares = block.alpha.softmax(1), block.output_shares(features)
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
    lab, hardware = Lab.read(), Hardware()
    evaluate = lab.section("evaluate", EvaluateParams)
    layout, oracle = Layout(lab.profile, lab.datasets[0]), evaluate.oracle
    network = hardware.place(load_model(layout.model(model, lab.seeds[0])))
    network.requires_grad_(False)
    images = ImageSet.load(layout.split("val")).sample(200)
    features = hardware.in_batches(network.stem, hardware.store(images.images))
    print(output_shares(network.block, features[::20]), end="\n\n")

    gains: dict[str, dict[str, str]] = {}
    for shot in evaluate.shots:
        shape, found, others = evaluate.shape(shot), [], None
        episodes = sample_episodes(images.rows, shape, shot, range(count + 1), oracle.extra_images)
        for number in range(count + 1):
            support, query, extra = (
                (features[rows[number]][None], torch.tensor(labels[number])[None])
                for rows, labels in (
                    (episodes.support, episodes.support_labels),
                    (episodes.query, episodes.query_labels),
                    (episodes.extra, episodes.extra_labels),
                )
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
